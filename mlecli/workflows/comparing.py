"""Which noise, which prior? Candidates ranked by log-likelihood on the same held-out rows.

Lambda is chosen apart for each fold, from the held-out loss of the other folds alone. So no
candidate is scored on rows whose loss chose its lambda, at the cost of a single path.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

import numpy as np

from mlecli import progress
from mlecli.arrays import Floats
from mlecli.design import building as designs
from mlecli.design import roles
from mlecli.design.building import Design, Survey
from mlecli.errors import BadInput, MlecliError, counted, listing
from mlecli.groups import RefitsEffects, fitter_for
from mlecli.likelihoods import LIKELIHOODS, usual_noise
from mlecli.likelihoods.support import NOT_NEGATIVE, ORDERED_LABELS
from mlecli.model.parts import finite
from mlecli.options import Names, NoiseOptions, Options, choice
from mlecli.priors import PRIORS
from mlecli.reading import Source
from mlecli.tuning.cross_validation import Curve, fold_error, without_prior
from mlecli.workflows.ranking import Candidate, Compared
from mlecli.workflows.suitability import Suited

TIE = 1.0
"""In log-likelihood: too little to tell two candidates apart, however steady it is."""
USUAL_PRIORS = ("none", "gaussian", "laplace")
CLOSE = 2.0
"""In standard errors."""


@dataclass
class _Standings:
    survey: Survey
    options: Options
    scores: list[tuple[Candidate, Floats]] = field(default_factory=list)
    """Each candidate's held-out log-likelihood, by fold."""
    refusals: dict[tuple[str, str], MlecliError] = field(default_factory=dict)
    held: Floats = field(default_factory=lambda: np.empty(0))
    n: float = 0.0
    limits: set[tuple[str, str]] = field(default_factory=set)
    """The noises and priors whose fit to all the rows is that of the special case."""

    def enter(self, noises: Sequence[str], priors: Sequence[str]) -> None:
        pairs = list(product(noises, priors))
        for done, (noise, prior) in enumerate(pairs):
            progress.advance("comparing", done, len(pairs))
            try:
                options = _options_for(self.options, noise, prior)
                design = designs.build(self.survey, options)
                candidate, by_fold, self.held, at_limit = _try(design, options)
            except MlecliError as refusal:
                self.refusals[noise, prior] = refusal
            else:
                self.scores.append((candidate, by_fold))
                self.n = design.totals.n
                if at_limit:
                    self.limits.add((noise, prior))

    def merge_limits(self) -> Iterator[str]:
        """One model must not beat itself by the chance of the folds. Gives notes."""
        folds = {(each.noise, each.prior): by_fold for each, by_fold in self.scores}
        merged = {}
        for place, (each, _) in enumerate(self.scores):
            simpler = LIKELIHOODS[each.noise].special_case or ""
            if (each.noise, each.prior) in self.limits and (simpler, each.prior) in folds:
                by_fold, merged[each.noise] = folds[simpler, each.prior], simpler
                total = finite(by_fold.sum())
                self.scores[place] = replace(each, held_out_log_likelihood=total), by_fold
        for noise, simpler in merged.items():
            yield f"Where {noise} noise runs to its limit, {simpler}, it has that one's figure"

    def narrow_down(self, noises: Sequence[str]) -> list[str]:
        """Try the priors on the noise models in contention alone, and return the others."""
        first, *others = USUAL_PRIORS
        self.enter(noises, [first])
        if not self.scores:  # As with more columns than rows.
            self.enter(noises, [others.pop(0)])
        ranked = _ranked(self.scores, self.held)
        behind = {c.noise for c in ranked if not _is_close(c)}
        # A likelihood that has hardly left its special case would only repeat that one's fits.
        close = {c.noise for c in ranked} - behind
        behind |= {noise for noise in close if LIKELIHOODS[noise].special_case in close}
        self.enter([noise for noise in noises if noise not in behind], others)
        return [noise for noise in noises if noise in behind]


def compare(
    source: Source, noises: Names | None, priors: Names | None, options: Options
) -> Compared:
    named_noises = _listed("--noise", noises, list(LIKELIHOODS))
    named_priors = _listed("--prior", priors, ["none", *PRIORS])
    if options.prior.prior_mean is not None:
        raise BadInput("--prior-mean does not suit compare.", "Leave it out.")
    Suited([]).check_comparable(named_noises)
    labelled = usual_noise(ORDERED_LABELS) if options.columns.order is not None else None
    reading = _options_for(options, next(iter(named_noises), labelled), "gaussian")
    survey = designs.survey(table := roles.read_table(source, reading), reading)
    if survey.used.recipe.second_cluster is not None:
        raise BadInput("Folds can keep the clusters of one column whole, not two.", "Name one.")
    suited = Suited.to(survey, options.columns)
    suited.check_comparable(named_noises)

    standings, notes = _Standings(survey, options), list(survey.notes)
    rivals, *apart = [named_noises] if named_noises else suited.rivals()
    notes += _run(standings, rivals, named_priors, narrow=not named_noises)
    if not standings.scores and apart and LIKELIHOODS[rivals[0]].support == NOT_NEGATIVE:
        rivals, *apart = apart
        notes += _run(standings, rivals, named_priors, narrow=True)
    if not standings.scores:
        raise next(iter(standings.refusals.values()))
    if apart and not LIKELIHOODS[rivals[0]].support.continuous:
        notes.append(
            f"{listing(each[0] for each in apart)} noise would suit too, but a density cannot be "
            f"ranked against a probability mass: compare apart, with --noise {','.join(apart[-1])}"
        )
    notes += [*standings.merge_limits(), *_remarks(standings)]
    ranked = _ranked(standings.scores, standings.held)
    target, rows = survey.used.recipe.target.name, survey.tabulation.rows
    random = bool(survey.used.recipe.groups) and not survey.used.recipe.absorbs
    folds = len(standings.held)
    return Compared(target, table.rows_read, rows, folds, ranked, tuple(notes), random)


def _run(standings: _Standings, noises: list[str], priors: list[str], narrow: bool) -> list[str]:
    """With no `priors` named, it takes the usual ones where they can act."""
    if priors or not standings.survey.used.recipe.features:
        standings.enter(noises, priors or USUAL_PRIORS[:1])
    elif not narrow:
        for noise in noises:
            standings.enter(
                [noise], USUAL_PRIORS if LIKELIHOODS[noise].summed else USUAL_PRIORS[:1]
            )
    elif behind := standings.narrow_down(noises):
        return [
            f"Not tried with priors, as behind or no better than a simpler one: {listing(behind)}"
        ]
    return []


def _remarks(standings: _Standings) -> Iterator[str]:
    causes: dict[tuple[str, str], list[str]] = {}
    for (noise, prior), refusal in standings.refusals.items():
        causes.setdefault((noise, refusal.problem), []).append(prior)
    for (noise, problem), priors in causes.items():
        yield f"Not fitted, {noise} noise with prior {listing(priors)}: {problem}"
    if any(candidate.held_out_log_likelihood is None for candidate, _ in standings.scores):
        yield "A candidate with no figure gave some held-out row a probability of 0"
    if (unscored := standings.n - standings.held.sum()) > 1e-9 * standings.n:
        yield (
            f"{counted(round(unscored, 6), 'row')} never held out: an outcome that occurs only "
            "once stays in every training fold"
        )


def _is_close(candidate: Candidate) -> bool:
    behind, error = candidate.difference, candidate.std_error
    return behind is not None and -behind <= CLOSE * (error or 0.0) + TIE


def _listed(option: str, given: Names | None, allowed: Sequence[str]) -> list[str]:
    items = [given] if isinstance(given, str) else given or ()
    return list(
        dict.fromkeys(choice(option, name, allowed) for i in items for name in i.split(","))
    )


def _options_for(options: Options, noise: str | None, prior: str) -> Options:
    """Each candidate takes the settings that are its own."""
    exempt = options.prior.unpenalized if prior != "none" else ()
    own = LIKELIHOODS[noise].setting_names() if noise else []
    settings = {name: value for name, value in options.likelihood.settings.items() if name in own}
    taken = PRIORS[prior]().settings if prior in PRIORS else {}
    unused: dict[str, Any] = dict.fromkeys(options.prior.settings.keys() - taken)
    return replace(
        options,
        likelihood=NoiseOptions(noise, **settings),
        prior=replace(options.prior, prior=prior, unpenalized=exempt, **unused),
    )


def _try(design: Design, options: Options) -> tuple[Candidate, Floats, Floats, bool]:
    """Also each fold's log-likelihood and weight, and whether the fit is its special case."""
    if not design.likelihood.has_density:
        raise BadInput("It is a loss alone, with no likelihood to rank.", "Leave out --shape.")
    fit, settings = fitter_for(design, options), options.prior
    design = fit.design
    if isinstance(fit, RefitsEffects):
        by_fold, held = fit.held_out()
    else:
        sampling = design.recipe.weights_are == "sampling"
        curve = fit.tuned.curve or without_prior(
            fit.optimum, fit.setup.problem, settings.folds, settings.seed, sampling
        )
        by_fold, held = _log_likelihoods(design, curve), curve.held
    weights = fit.optimum.beta[:, design.recipe.intercept :]
    candidate = Candidate(
        design.likelihood.name,
        settings.prior or "none",
        finite(by_fold.sum()),
        None,
        None,
        fit.optimum.strength or None,
        *fit.criteria(),
        int(np.count_nonzero(weights))
        if settings.prior
        else int(fit.setup.flat.sum() - design.recipe.intercept) * max(len(weights) - 1, 1),
    )
    return candidate, by_fold, held, fit.optimum.likelihood.at_special_case


def _log_likelihoods(design: Design, curve: Curve) -> Floats:
    """Of each fold's held-out rows, at the lambda and the noise scale that the others chose."""
    likelihood, figures = design.likelihood, []
    for fold, held in enumerate(curve.held):
        place = curve.choice_without(fold)
        scaled = likelihood.scaled_to(curve.training[place, fold], design.totals.n - held)
        figures.append(scaled.log_likelihood(curve.held_out[place, fold], held))
    return curve.constants + figures


def _ranked(scores: list[tuple[Candidate, Floats]], held: Floats) -> tuple[Candidate, ...]:
    # Of two that tie, the special case comes first.
    scores.sort(key=lambda pair: LIKELIHOODS[pair[0].noise].special_case is not None)
    scores.sort(key=lambda pair: -np.nan_to_num(sum(pair[1].tolist()), nan=-np.inf))
    best = scores[0][1] if scores else held
    with np.errstate(invalid="ignore"):
        return tuple(
            replace(
                candidate,
                difference=finite((by_fold - best).sum()),
                std_error=finite(float(fold_error(by_fold - best, held)) * held.sum()),
            )
            for candidate, by_fold in scores
        )
