"""Where EM begins. A start is a division of a sample's rows, and each kind finds other groups.

- k-means: on standardised columns for round groups, and on whitened ones for thin parallel groups.
- Random rows as centres: on ranks, which no outlier can sway.
- A split of one component of the best smaller mixture, where its rows fall most clearly in two.
- That mixture's worst-fitted rows as a new component, for a small group far from the others.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mlecli.arrays import Floats, Ints, Mask
from mlecli.mixtures.gaussians import Gaussians

LLOYD_STEPS = 4
SPLIT_SHARE = 1 / 3
"""Of the starts."""
REGROWN_SPLITS = 2
"""For each component that is taken away. The clearest split often just puts it back."""
MISFIT_SHARE = 0.02
"""Of the rows."""
BLUR = 1e-3
"""The share of the pooled covariance in each first one, which keeps that from being singular."""
THINNEST = 1e-12
"""Of the largest variance: directions with less are not stretched any further by whitening."""


@dataclass(frozen=True)
class Points:
    """Distinct rows of standardised columns, sorted, so that the file's order changes no start."""

    x: Floats
    """(columns, rows)"""
    weight: Floats

    @cached_property
    def whitened(self) -> Floats:
        return _whitened(self.x, self.weight)

    @cached_property
    def ranks(self) -> Floats:
        return np.array(
            [np.searchsorted(np.sort(column), column) for column in self.x], dtype=float
        )


def starts(
    sample: Points,
    components: int,
    forms: Sequence[int],
    smaller: Gaussians | None,
    count: int,
    seed: int,
) -> Gaussians:
    """`count` starts for each of the `forms`. `smaller` has one component fewer."""
    if components == 1:
        return _from_labels(sample, [np.zeros(len(sample.weight), dtype=np.intp)], 1, forms)
    random = np.random.default_rng([seed % 2**64, components])
    divisions: list[Ints] = []
    if smaller is not None and count > 1:
        divisions += _grown(sample, smaller.log_terms(sample.x)[0], int(SPLIT_SHARE * count))
    for turn in range(count - len(divisions)):
        if turn % 3 == 2:
            divisions.append(_around_random_rows(sample, components, random))
        else:
            x = sample.whitened if turn % 3 else sample.x
            divisions.append(_k_means(x, sample.weight, components, random))
    return _from_labels(sample, divisions, components, forms)


def rearranged(sample: Points, mixture: Gaussians) -> Gaussians:
    """Starts that take one component away and grow it elsewhere, which EM itself cannot do."""
    log_terms = mixture.log_terms(sample.x)[0]
    divisions = [
        division
        for component in range(mixture.components)
        for division in _grown(sample, np.delete(log_terms, component, axis=0), REGROWN_SPLITS)
    ]
    return _from_labels(sample, divisions, mixture.components, mixture.forms.tolist())


def _from_labels(
    sample: Points, divisions: list[Ints], components: int, forms: Sequence[int]
) -> Gaussians:
    columns, shape = len(sample.x), (len(divisions), components)
    masses, means = np.zeros(shape), np.zeros((*shape, columns))
    covariances = np.zeros((*shape, columns, columns))
    for start, component in np.ndindex(shape):
        if len(rows := np.flatnonzero(divisions[start] == component)):
            x, weight = sample.x.take(rows, axis=1), sample.weight[rows]
            masses[start, component] = weight.sum()
            means[start, component], covariances[start, component] = _moments(x, weight)
    pooled = np.einsum("mk,mkij->mij", masses / sample.weight.sum(), covariances)
    covariances += BLUR * (pooled[:, None] - covariances)
    each = [Gaussians(np.full(len(divisions), form), masses, means, covariances) for form in forms]
    return Gaussians.joined(each).constrained()


def _moments(x: Floats, weight: Floats) -> tuple[Floats, Floats]:
    shares = weight / weight.sum()
    mean = x @ shares
    deviations = x - mean[:, None]
    return mean, (deviations * shares) @ deviations.T


def _whitened(x: Floats, weight: Floats) -> Floats:
    """Along the principal axes, the longest last."""
    mean, covariance = _moments(x, weight)
    variances, axes = np.linalg.eigh(covariance)
    spreads = np.sqrt(np.maximum(variances, THINNEST * variances[-1]))
    return np.asarray((axes / spreads).T @ (x - mean[:, None]))


def _nearest(x: Floats, centres: Floats) -> Ints:
    """For `centres` as (columns, components)."""
    return np.asarray((x.T @ centres - np.square(centres).sum(axis=0) / 2).argmax(axis=1))


def _draw(chances: Floats, count: int, random: np.random.Generator) -> Ints:
    cumulative = np.cumsum(chances)
    return np.asarray(np.searchsorted(cumulative, random.random(count) * cumulative[-1]))


def _around_random_rows(sample: Points, components: int, random: np.random.Generator) -> Ints:
    rows = random.choice(len(sample.weight), components, replace=False)
    return _nearest(sample.ranks, sample.ranks[:, rows])


def _k_means(x: Floats, weight: Floats, components: int, random: np.random.Generator) -> Ints:
    """Arthur and Vassilvitskii's seeding, with the best of a few draws for each centre."""
    squares, draws = np.square(x).sum(axis=0), 2 + int(np.log(components))
    chosen: list[int] = []
    distances = np.full(len(weight), np.inf)
    for _ in range(components):
        rows = _draw(weight * distances, draws, random) if chosen else _draw(weight, 1, random)
        to_each = (squares[rows, None] + squares - 2 * x[:, rows].T @ x).clip(0, distances)
        best = (to_each @ weight).argmin()
        chosen.append(rows[best])
        distances = to_each[best]
    labels = _nearest(x, x[:, chosen])
    for _ in range(LLOYD_STEPS):
        members = (labels == np.arange(components)[:, None]) * weight
        if not (masses := members.sum(axis=1)).all():
            break
        labels = _nearest(x, x @ members.T / masses)
    return labels


def _grown(sample: Points, log_terms: Floats, splits: int) -> Iterator[Ints]:
    """Divisions that give some rows to a new component, beside those with these `log_terms`."""
    labels, fewest = log_terms.argmax(axis=0), len(sample.x) + 2
    cuts: list[tuple[float, Ints]] = []
    for component in range(len(log_terms)):
        if len(rows := np.flatnonzero(labels == component)) >= 2 * fewest:
            weight = sample.weight[rows]
            for positions in _telling_projections(sample.x.take(rows, axis=1), weight):
                clarity, beyond = _clearest_cut(positions, weight, fewest)
                if not any(np.array_equal(rows[beyond], known) for _, known in cuts):
                    cuts.append((clarity, rows[beyond]))
    cuts.sort(key=lambda cut: -cut[0])
    misfits = np.argsort(log_terms.max(axis=0))[: max(int(MISFIT_SHARE * len(labels)), 2 * fewest)]
    for moved in [*(rows for _, rows in cuts[:splits]), misfits]:
        division = labels.copy()
        division[moved] = len(log_terms)
        yield division


def _telling_projections(x: Floats, weight: Floats) -> Floats:
    """The rows along the longest axis, and those of least kurtosis and of most skew."""
    whitened = _whitened(x, weight)
    weighted = whitened * (weight * np.square(whitened).sum(axis=0))
    flattest = np.linalg.eigh(weighted @ whitened.T).eigenvectors[:, 0]
    return np.array([whitened[-1], flattest @ whitened, weighted.sum(axis=1) @ whitened])


def _clearest_cut(positions: Floats, weight: Floats, fewest: int) -> tuple[float, Mask]:
    """The cut of centred `positions` that explains the largest share of their variance.

    Gives that share, and the side of the cut that does not hold the first row.
    """
    order = np.argsort(positions)
    allowed = slice(fewest - 1, len(order) - fewest)
    below, sums = np.cumsum(weight[order])[allowed], np.cumsum((weight * positions)[order])[allowed]
    with np.errstate(all="ignore"):
        between = np.square(sums) / (below * (1 - below / weight.sum()))
        explained = np.nan_to_num(between / (weight @ np.square(positions)))
    beyond = np.zeros(len(order), dtype=bool)
    beyond[order[fewest + explained.argmax() :]] = True
    return float(explained.max()), beyond != beyond[0]
