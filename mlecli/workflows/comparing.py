"""Which noise, which prior? Candidates ranked by log-likelihood on the same held-out rows.

Lambda is chosen apart for each fold, from the held-out loss of the other folds alone. So no
candidate is scored on rows whose loss chose its lambda, at the cost of a single path.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mlecli import progress
from mlecli.arrays import Floats
from mlecli.design import building as designs
from mlecli.design import roles
from mlecli.design.building import Design, Survey
from mlecli.errors import BadInput, MlecliError, counted, listing
from mlecli.fitting.fitter import Fitter
from mlecli.likelihoods import LIKELIHOODS
from mlecli.likelihoods.support import NUMBERS
from mlecli.model.parts import finite
from mlecli.options import Names, Options, choice
from mlecli.priors import PRIORS
from mlecli.reading import Source
from mlecli.tuning.cross_validation import Curve, fold_error, without_prior
from mlecli.workflows.inspecting import suited_noises
from mlecli.workflows.ranking import Candidate, Compared


def compare(
    source: Source, noises: Names | None, priors: Names | None, options: Options
) -> Compared:
    named_noises = _listed("--noise", noises, list(LIKELIHOODS))
    named_priors = _listed("--prior", priors, ["none", *PRIORS])
    _check_comparable(named_noises)
    options = _options_for(options, next(iter(named_noises), None), "gaussian")
    survey = designs.survey(table := roles.read_table(source, options), options)
    candidates, notes = (named_noises, []) if named_noises else _default_noises(survey)
    pairs = [
        (noise, prior)
        for noise in candidates
        for prior in named_priors or ["none", *PRIORS]
        if prior == "none"
        or named_priors
        or (survey.used.recipe.features and LIKELIHOODS[noise].summed)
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
    target, rows = survey.used.recipe.target.name, survey.tabulation.rows
    return Compared(target, table.rows, rows, len(held), ranked, (*survey.notes, *notes))


def _listed(option: str, given: Names | None, allowed: Sequence[str]) -> list[str]:
    items = [given] if isinstance(given, str) else given or ()
    return list(
        dict.fromkeys(choice(option, name, allowed) for i in items for name in i.split(","))
    )


def _measure(noise: str) -> str:
    return LIKELIHOODS[noise].support.measure


def _check_comparable(noises: list[str]) -> None:
    if len(measures := set(map(_measure, noises))) > 1:
        why = "they read the target in different ways"
        if NUMBERS.measure in measures:
            why = "a density cannot be ranked against a probability mass"
        alike = [noise for noise in noises if _measure(noise) == _measure(noises[0])]
        raise BadInput(
            f"{listing(noises)} noise cannot be compared: {why}.",
            f"Compare them apart, as with --noise {','.join(alike)}.",
        )


def _default_noises(survey: Survey) -> tuple[list[str], list[str]]:
    first, *others = suited_noises(survey)
    # Uniform noise almost always finds a held-out row impossible, so it competes only if named.
    alike = [n for n in others if _measure(n) == _measure(first) and LIKELIHOODS[n].summed]
    apart = [noise for noise in others if _measure(noise) != _measure(first)]
    if not apart or LIKELIHOODS[first].support.continuous:
        return [first, *alike], []
    note = (
        f"{apart[0]} noise suits the target too, but a density cannot be ranked against a "
        f"probability mass: compare it apart, with --noise {apart[0]}"
    )
    return [first, *alike], [note]


def _options_for(options: Options, noise: str | None, prior: str) -> Options:
    exempt = options.prior.unpenalized if prior != "none" else ()
    return replace(
        options,
        likelihood=replace(options.likelihood, noise=noise),
        prior=replace(options.prior, prior=prior, unpenalized=exempt),
    )


def _try(design: Design, options: Options) -> tuple[Candidate, Floats, Floats]:
    fit, settings = Fitter.of(design, options), options.prior
    curve = fit.tuned.curve or without_prior(
        fit.optimum,
        fit.setup.problem,
        settings.folds,
        settings.seed,
        design.recipe.weights_are == "sampling",
    )
    by_fold = _log_likelihoods(design, curve)
    weights = fit.optimum.beta[:, design.recipe.intercept :]
    candidate = Candidate(
        design.likelihood.name,
        settings.prior or "none",
        finite(by_fold.sum() + design.totals.best_log_likelihood),
        None,
        None,
        fit.optimum.strength or None,
        *fit.criteria(),
        int(np.count_nonzero(weights))
        if settings.prior
        else int(fit.setup.flat.sum() - design.recipe.intercept) * max(len(weights) - 1, 1),
    )
    return candidate, by_fold, curve.held


def _log_likelihoods(design: Design, curve: Curve) -> Floats:
    """Of each fold's held-out rows, at the lambda and the noise scale that the others chose."""
    likelihood, figures = design.likelihood, []
    for fold, held in enumerate(curve.held):
        place = np.argmin(np.delete(curve.held_out, fold, axis=1).sum(axis=1))
        scaled = likelihood.scaled_to(curve.training[place, fold], design.totals.n - held)
        figures.append(scaled.log_likelihood(curve.held_out[place, fold], held))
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
