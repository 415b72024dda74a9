"""Which noise, which prior? Candidates ranked by log-likelihood on the same held-out rows.

Lambda is chosen apart for each fold, from the held-out loss of the other folds alone. So no
candidate is scored on rows whose loss chose its lambda, at the cost of a single path.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mlecli import progress
from mlecli.arrays import Floats
from mlecli.data import design as designs
from mlecli.data import roles
from mlecli.data.design import Design, Survey
from mlecli.errors import BadInput, MlecliError, counted, listing
from mlecli.estimation.cross_validation import Curve, fold_error, without_prior
from mlecli.likelihoods import LIKELIHOODS, Additive
from mlecli.model.fitting import Fit
from mlecli.model.inspecting import suited_noises
from mlecli.model.parts import finite
from mlecli.options import Names, Options, choice
from mlecli.priors import PRIORS
from mlecli.reading import Source


@dataclass(frozen=True)
class Candidate:
    noise: str
    prior: str
    held_out_log_likelihood: float | None
    difference: float | None
    """From the best candidate."""
    std_error: float | None
    """Of that difference, from its spread over the folds."""
    strength: float | None
    aic: float | None
    bic: float | None
    nonzero: int


@dataclass(frozen=True)
class Compared:
    target: str
    read: int
    used: int
    folds: int
    candidates: tuple[Candidate, ...]
    """The best first."""
    notes: tuple[str, ...]


def compare(
    source: Source, noises: Names | None, priors: Names | None, options: Options
) -> Compared:
    named_noises = _listed("--noise", noises, list(LIKELIHOODS))
    named_priors = _listed("--prior", priors, ["none", *PRIORS])
    _check_comparable(named_noises)
    options = replace(options, noise=next(iter(named_noises), None))
    survey = designs.survey(table := roles.read_table(source, options), options)
    candidates, notes = (named_noises, []) if named_noises else _default_noises(survey)
    pairs = [
        (noise, prior)
        for noise in candidates
        for prior in named_priors or ["none", *PRIORS]
        if prior == "none"
        or named_priors
        or (survey.used.recipe.features and LIKELIHOODS[noise].takes_prior)
    ]
    scores, refusals = [], []
    held: Floats = np.empty(0)
    for done, (noise, prior) in enumerate(pairs):
        progress.advance("comparing", done, len(pairs))
        try:
            design = designs.build(survey, chosen := _options_for(options, noise, prior))
            (candidate, by_fold, held), n = _try(design, chosen), design.totals.n
            scores.append((candidate, by_fold))
        except MlecliError as refusal:
            refusals.append(refusal)
            notes.append(f"Not fitted, {noise} noise with prior {prior}: {refusal.problem}")
    if not scores:
        raise refusals[0]
    if any(candidate.held_out_log_likelihood is None for candidate, _ in scores):
        notes.append("A candidate with no figure gave some held-out row a probability of 0")
    if (unscored := n - held.sum()) > 1e-9 * n:
        notes.append(
            f"{counted(round(unscored, 6), 'row')} never held out: an outcome that occurs only "
            "once stays in every training fold"
        )
    ranked = _ranked(scores, held)
    target, rows = survey.used.recipe.target.name, survey.census.rows
    return Compared(target, table.rows, rows, len(held), ranked, (*survey.notes, *notes))


def _listed(option: str, given: Names | None, allowed: Sequence[str]) -> list[str]:
    items = [given] if isinstance(given, str) else given or ()
    return list(
        dict.fromkeys(choice(option, name, allowed) for i in items for name in i.split(","))
    )


def _family(noise: str) -> str:
    kind = LIKELIHOODS[noise]
    return "density" if issubclass(kind, Additive) else "labels" if kind.labelled else noise


def _check_comparable(noises: list[str]) -> None:
    if len(families := set(map(_family, noises))) > 1:
        why = "a density cannot be ranked against a probability mass"
        raise BadInput(
            f"{listing(noises)} noise cannot be compared: "
            f"{why if 'density' in families else 'they read the target in different ways'}.",
            "Compare gaussian, laplace and uniform noise with one another, and any other alone.",
        )


def _default_noises(survey: Survey) -> tuple[list[str], list[str]]:
    first, *others = suited_noises(survey)
    # Uniform noise almost always finds a held-out row impossible, so it competes only if named.
    alike = [
        n
        for n in others
        if _family(n) == "density" == _family(first) and LIKELIHOODS[n].takes_prior
    ]
    apart = next((noise for noise in others if _family(noise) != _family(first)), None)
    note = (
        f"{apart} noise suits the target too, but a density cannot be ranked against a "
        f"probability mass: compare it apart, with --noise {apart}"
    )
    return [first, *alike], [note] * (apart is not None and _family(first) != "density")


def _options_for(options: Options, noise: str, prior: str) -> Options:
    exempt = options.prior.unpenalized if prior != "none" else ()
    return replace(
        options, noise=noise, prior=replace(options.prior, prior=prior, unpenalized=exempt)
    )


def _try(design: Design, options: Options) -> tuple[Candidate, Floats, Floats]:
    fit, settings = Fit.of(design, options), options.prior
    curve = fit.tuned.curve or without_prior(
        fit.found,
        fit.posed.problem,
        settings.folds,
        settings.seed,
        design.recipe.weights_are == "sampling",
    )
    by_fold = _log_likelihoods(design, curve)
    weights = fit.found.beta[:, design.recipe.intercept :]
    candidate = Candidate(
        design.likelihood.name,
        settings.prior or "none",
        finite(by_fold.sum() + design.totals.best_log_likelihood),
        None,
        None,
        fit.found.strength or None,
        *fit.criteria(),
        int(np.count_nonzero(weights))
        if settings.prior
        else int(fit.posed.flat.sum() - design.recipe.intercept) * max(len(weights) - 1, 1),
    )
    return candidate, by_fold, curve.held


def _log_likelihoods(design: Design, curve: Curve) -> Floats:
    """Of each fold's held-out rows, at the lambda and the noise scale that the others chose."""
    likelihood, figures = design.likelihood, []
    for fold, held in enumerate(curve.held):
        place = np.argmin(np.delete(curve.held_out, fold, axis=1).sum(axis=1))
        scale = likelihood.estimated_scale(curve.training[place, fold], design.totals.n - held)
        figures.append(likelihood.log_likelihood(curve.held_out[place, fold], held, scale))
    return np.array(figures)


def _ranked(scores: list[tuple[Candidate, Floats]], held: Floats) -> tuple[Candidate, ...]:
    scores.sort(key=lambda pair: -np.nan_to_num(sum(pair[1].tolist()), nan=-np.inf))
    best = scores[0][1]
    with np.errstate(invalid="ignore"):
        return tuple(
            replace(
                candidate,
                difference=finite((by_fold - best).sum()),
                std_error=finite(float(fold_error(by_fold - best, held)) * held.sum()),
            )
            for candidate, by_fold in scores
        )
