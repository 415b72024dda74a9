"""`--explain` for a mixture: the density, the two steps of EM, BIC and k-means, in its numbers."""

from collections.abc import Iterator

import numpy as np

from mlecli.arrays import Floats
from mlecli.errors import listing
from mlecli.mixtures.fitted_mixture import FittedMixture
from mlecli.mixtures.gaussians import to_responsibilities
from mlecli.report.terminal.layout import Grid, GridColumn, Page, number, step_facts, title

Lines = Iterator[tuple[str, str]]
COVARIANCE_STEPS = {
    "full": "S[k]",
    "tied": "the sum of weight[k] S[k], the same for all",
    "diagonal": "the diagonal of S[k]",
    "spherical": "the mean of S[k]'s diagonal on standardised columns, in every direction",
}


def mixture_derivation(model: FittedMixture) -> Page:
    yield title("1. The likelihood")
    yield step_facts(_likelihood(model))
    yield ""
    yield title("2. E step: each component's responsibility for a row")
    yield from _expectation(model)
    yield ""
    yield title("3. M step: each component from the rows, weighted by that")
    yield step_facts(_maximisation(model))
    yield ""
    yield title("4. Equal spherical components = the k-means loss")
    yield step_facts(_k_means(model))


def _likelihood(model: FittedMixture) -> Lines:
    n, log_likelihood = model.rows.n, number(model.log_likelihood, 9)
    yield "this fit", f"n = {n:.10g}, d = {len(model.columns)}, K = {model.k}"
    yield "density", "p(x) = sum over k of weight[k] Normal(x; mean[k], covariance[k])"
    yield "log-likelihood", f"sum over rows of log p(x) = {log_likelihood}"
    if model.bic is not None:
        arithmetic = (
            f"-2 * ({log_likelihood}) + {model.rivals[0].parameters} * {number(np.log(n), 9)}"
        )
        yield "BIC", "-2 * log-likelihood + parameters * log n"
        yield "", f"= {arithmetic} = {number(model.bic, 9)}"


def _contested_point(model: FittedMixture) -> Floats:
    """Halfway between the two nearest means. A model keeps no row of the data to show."""
    means = model.gaussians.means[0]
    if model.k == 1:
        return np.asarray(means[0])
    distances = np.square((means[:, None] - means) / model.single.spreads).sum(axis=-1)
    np.fill_diagonal(distances, np.inf)
    return np.asarray(means[list(np.unravel_index(distances.argmin(), distances.shape))].mean(0))


def _expectation(model: FittedMixture) -> Page:
    gaussians, point = model.gaussians, _contested_point(model)
    log_terms, weights = gaussians.log_terms(point[:, None])[0], gaussians.weights[0]
    shares = log_terms.copy()
    log_density = to_responsibilities(shares)[0]
    where = listing(f"{name} = {number(x)}" for name, x in zip(model.columns, point, strict=True))
    formula = "r[k] = weight[k] Normal(x; mean[k], covariance[k]) / p(x)"
    yield step_facts([("Bayes' rule", formula), ("for example", f"at {where}:")])
    yield ""
    columns = {
        "log weight": np.log(weights),
        "+ log Normal": log_terms[:, 0] - np.log(weights),
        "- log p(x)": np.full(model.k, -log_density),
        "= log r": log_terms[:, 0] - log_density,
    }
    yield Grid(
        [
            GridColumn("k", [str(k) for k in range(1, model.k + 1)], "cyan"),
            *(
                GridColumn(name, [f"{x + 0:.4f}" for x in values])
                for name, values in columns.items()
            ),
            GridColumn("r", [f"{share:.4f}" for share in shares[:, 0]], "bold"),
        ]
    )


def _maximisation(model: FittedMixture) -> Lines:
    first, name, n = model.components[0], model.columns[0], model.rows.n
    mass = n * first.weight

    def average(value: float) -> str:
        return f"{number(mass * value, 9)} / {number(mass, 9)} = {number(value, 9)}"

    yield "weight[k]", "sum of r[k] / n; for k = 1:"
    yield "", f"= {number(mass, 9)} / {n:.10g} = {number(first.weight, 9)}"
    yield "mean[k]", f"sum of r[k] x / sum of r[k]; for {name}:"
    yield "", f"= {average(first.mean[0])}"
    yield "S[k]", "sum of r[k] (x - mean[k]) (x - mean[k])' / sum of r[k]"
    yield "covariance[k]", f"{COVARIANCE_STEPS[model.covariance]}; for {name}:"
    yield "", f"= {number(first.covariance[0][0], 9)} = {number(first.spreads[0], 9)}^2"
    yield "so", "neither step can lower the likelihood, and here they change nothing"


def _k_means(model: FittedMixture) -> Lines:
    cells = model.rows.n * len(model.columns)
    yield "suppose", "every weight is 1/K, and every covariance s^2 I"
    yield "as s -> 0", "r[k] -> 1 for the nearest mean and 0 for the others, and"
    yield "", "-2 s^2 * log-likelihood -> sum of |x - nearest mean|^2"
    yield "k-means loss", f"{number(model.k_means_loss, 9)} at these means, on standardised columns"
    yield "", f"against n * d = {cells:.10g} at a single mean"
    yield "so", "k-means is this fit with round groups of one size, and no doubt"
