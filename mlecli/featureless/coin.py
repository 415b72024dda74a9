"""A coin or a die under a beta or Dirichlet prior. The two are conjugate, so all is exact.

With counts n in the data and a in the prior, the posterior has the counts n + a. Its mode is in
proportion to n + a - 1, its mean to n + a, and the evidence is B(n + a) / B(a).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from mlecli.arrays import Floats
from mlecli.design import building
from mlecli.design.building import Design, Survey
from mlecli.design.recipe import INTERCEPT
from mlecli.design.used_rows import UsedRows
from mlecli.errors import BadInput, counted, listing
from mlecli.featureless.bayes_curves import BayesCurves, counts_of, of_chances
from mlecli.featureless.request import check_bare
from mlecli.fitting import training
from mlecli.inference.covariance import check_request
from mlecli.likelihoods.figures import Parameter
from mlecli.model.fitted import Fitted
from mlecli.model.parts import (
    Certificate,
    Counts,
    Estimate,
    Predictor,
    PriorFit,
    Uncertainty,
    as_vectors,
    by_name,
)
from mlecli.model.update import Update, Updated
from mlecli.options import Options
from mlecli.priors.pseudo_counts import COUNT_PRIORS, USUAL_COUNT
from mlecli.reading import Kind, clean_label
from mlecli.rows.block import Block
from mlecli.rows.matrix import Matrix
from mlecli.tails import critical_value

KNOWN_PAIRS = (("0", "1"), ("-1", "1"), ("no", "yes"), ("false", "true"))
"""Labels of which one implies the other. The second is the one that is modelled."""


def _with_both_labels(surveyed: Survey, positive: str | None) -> Survey:
    """Ten heads in ten leave the other side unnamed."""
    labels, column = surveyed.tabulation.labels, surveyed.used.columns
    if len(labels) != 1 or (name := surveyed.used.recipe.target.name) not in column:
        return surveyed
    (seen,), is_text = labels, column[name].kind is Kind.TEXT
    pair = next((pair for pair in KNOWN_PAIRS if seen in pair), None)
    if is_text and positive is not None and clean_label(positive).casefold() != seen.casefold():
        pair = seen, clean_label(positive)
    if pair is None and not is_text:
        return surveyed
    both = {label: labels.get(label, 0) for label in pair or (f"not {seen}", seen)}
    return replace(surveyed, tabulation=replace(surveyed.tabulation, labels=both))


@dataclass(frozen=True)
class Coin:
    """Each array has the outcomes in the likelihood's order, in which a modelled one is last."""

    design: Design
    options: Options
    outcomes: Sequence[str]
    counts: Floats
    prior_counts: Floats

    @classmethod
    def of(cls, surveyed: Survey, options: Options) -> "Coin":
        prior = COUNT_PRIORS[str(options.prior.prior)]
        check_bare(surveyed.used.recipe, f"--prior {prior.name}")
        if options.inference.exponentiate:
            raise BadInput(
                f"--exponentiate does not suit a {prior.name} prior, which is on probabilities.",
                "Leave it out.",
            )
        if prior.two_sided:
            surveyed = _with_both_labels(surveyed, options.columns.positive)
        design = building.build(surveyed, options)
        likelihood = design.likelihood
        check_request(design, options)
        two_sided = likelihood.support.has_trials or likelihood.support.class_count == 2
        if not (two_sided if prior.two_sided else likelihood.reference_outputs):
            raise BadInput(
                f"--prior {prior.name} does not suit {likelihood.name} noise.",
                "Use beta for bernoulli or binomial noise, and dirichlet for categorical.",
            )
        outcomes, counts = counts_of(design)
        given = np.array(options.prior.prior_counts or (USUAL_COUNT,), dtype=np.float64)
        coin = cls(
            design,
            options,
            outcomes,
            counts,
            np.resize(given[::-1] if two_sided else given, len(counts)),
        )
        if len(given) not in (1, len(counts)):
            names = listing(outcomes[k] for k in coin.order)
            raise BadInput(
                f"--prior-counts gives {counted(len(given), 'count')} for {len(counts)} outcomes.",
                f"Give one for all, or one for each of {names}.",
            )
        return coin

    @property
    def order(self) -> list[int]:
        """In which the outcomes are reported, and their prior counts given."""
        outputs = self.design.likelihood.outputs
        return [1, 0] if outputs == 1 else list(range(outputs))

    @property
    def posterior(self) -> Floats:
        return self.counts + self.prior_counts

    @cached_property
    def mode(self) -> Floats:
        return np.asarray((self.posterior - 1) / (self.posterior - 1).sum())

    def as_rows(self, counts: Floats) -> Block:
        """A row for each outcome, which stands for so many of it."""
        places, ones = np.arange(len(counts)), np.ones(len(counts))
        trials = ones if self.design.likelihood.support.has_trials else None
        return Block(Matrix.of(ones[None]), places.astype(np.float64), counts, places, trials)

    def words(self, counts: Floats) -> str:
        figures = [f"{count:.10g}" for count in counts[self.order]]
        shown = figures if len(figures) <= 12 else [*figures[:10], "…"]
        return f"{str(self.options.prior.prior).capitalize()}({', '.join(shown)})"

    def _updated(self, k: int) -> Updated:
        own, total, level = self.posterior[k], self.posterior.sum(), self.options.inference.level
        low, high = special.betaincinv(own, total - own, [(1 - level) / 2, (1 + level) / 2])
        figures = (
            self.prior_counts[k] / self.prior_counts.sum(),
            self.counts[k] / self.counts.sum(),
            self.mode[k],
            own / total,
            np.sqrt(own * (total - own) / (total + 1)) / total,
            low,
            high,
            self.counts[k],
            self.prior_counts[k],
        )
        return Updated(f"p[{self.outcomes[k]}]", *map(float, figures))

    def curves(self) -> tuple[BayesCurves, ...]:
        return of_chances(self.outcomes, self.counts, self.prior_counts)

    def frozen(self, used: UsedRows) -> Fitted:
        design, options, totals = self.design, self.options, self.design.totals
        likelihood, level = design.likelihood, options.inference.level
        rows = [self._updated(k) for k in range(len(self.counts))]
        labels = design.recipe.classes or (None,)
        named = list(zip(labels, rows[-len(labels) :], strict=True))
        loss = -float(special.xlogy(self.counts, self.mode).sum())
        constant = totals.best_log_likelihood + totals.least_loss
        evidence = _log_beta(self.posterior) - _log_beta(self.prior_counts) + constant
        penalty = -float(special.xlogy(self.prior_counts - 1, self.mode).sum())
        predictor = self._predictor()
        prior = PriorFit(str(options.prior.prior), 1.0, None, penalty + 0.0, False, "user", 0)
        chosen = {"target": options.columns.target is None and options.columns.formula is None}
        return Fitted(
            noise=likelihood.name,
            recipe=design.recipe,
            rows=Counts(used.table.rows_read, design.rows.shape.rows, totals.n, totals.trials),
            estimates=self._estimates(predictor),
            parameters=by_name(
                likelihood.in_json([Parameter("p", r.map, label=k) for k, r in named])
            ),
            log_likelihood=constant - loss,
            loss=loss + 0.0,
            prior=replace(prior, log_evidence=evidence),
            aic=None,
            bic=None,
            metrics={},
            uncertainty=None if predictor.direction else Uncertainty("posterior", level, None, 0),
            model_test=None,
            term_tests=(),
            optimizer=Certificate("closed form", 0, 0.0),
            notes=design.notes,
            defaults=tuple(name for name, default in chosen.items() if default),
            exponentiate=False,
            target_spread=design.target_spread,
            predictor=predictor,
            level=level,
            distribution=tuple(
                Estimate("p", k, r.map, None, r.ci_low, r.ci_high) for k, r in named
            ),
            training=training.remember(used, options.reading.na, [], None),
            settings=likelihood.settings,
            update=Update(
                tuple(rows[k] for k in self.order),
                self.words(self.prior_counts),
                self.words(self.posterior),
                exact=True,
            ),
        )

    def _predictor(self) -> Predictor:
        """Its covariance is the inverse curvature at the mode, as under any other prior."""
        likelihood, outputs = self.design.likelihood, self.design.likelihood.outputs
        plain = Predictor((0.0,), (1.0,), 0.0, 0.0, ((0.0,),), 1.0, (0.0,), 1.0)
        if not self.mode.all():  # A count of 1, and an outcome that was never seen.
            return replace(plain, direction=((1.0 if self.mode[1] else -1.0,),))
        eta = likelihood.first_intercepts(self.mode[-outputs:])
        eta = eta - eta.mean() if likelihood.reference_outputs else eta
        rows = self.as_rows(self.posterior - 1)
        if likelihood.reference_outputs:  # Independent log counts, less their mean.
            root = (np.eye(outputs) - 1 / outputs) / np.sqrt(rows.weight)[:, None]
        else:
            curvature = likelihood.working_curvature(rows.eta(eta[:, None]), rows.response)
            root = (curvature @ rows.weight) ** -0.5
        return replace(
            plain,
            coefficients=as_vectors(eta),
            baseline=tuple(eta.tolist()),
            covariance_root=as_vectors(root),
        )

    def _estimates(self, predictor: Predictor) -> tuple[Estimate, ...]:
        if predictor.direction is not None:
            way = int(predictor.direction[0][0])
            return (Estimate(INTERCEPT, None, None, status="diverges", direction=way),)
        values, errors = predictor.beta[:, 0], np.linalg.norm(predictor.root[..., 0], axis=0)
        reach = critical_value(self.options.inference.level, None) * errors
        figures = np.c_[values, errors, values - reach, values + reach].tolist()
        labels = self.design.likelihood.output_labels
        return tuple(Estimate(INTERCEPT, k, *row) for k, row in zip(labels, figures, strict=True))


def _log_beta(counts: Floats) -> float:
    """As a product of two-sided beta functions, which keep their digits at large counts."""
    return float(special.betaln(counts.cumsum()[:-1], counts[1:]).sum())
