"""From certified draws to the model that is reported and saved."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from mlecli.arrays import Floats, Ints
from mlecli.design.used_rows import UsedRows
from mlecli.errors import counted
from mlecli.likelihoods.figures import Parameter
from mlecli.model.draws import Draws, LeftOut, Sampling, summarise
from mlecli.model.fitted import Fitted
from mlecli.model.parts import Estimate, Uncertainty, as_vectors, by_name
from mlecli.rows.block import Block
from mlecli.sampling.certificate import Diagnosis
from mlecli.sampling.group_terms import effect_moves, level_effects
from mlecli.sampling.leave_one_out import left_out
from mlecli.sampling.point_fit import PRIOR_SCALE, PointFit
from mlecli.sampling.reported import Drawn, Reportables

METHOD = "Hamiltonian Monte Carlo"
KEPT_DRAWS, KEPT_CELLS, FEWEST_KEPT = 1_000, 2_000_000, 200
"""A saved model keeps the first, unless they would take more numbers than the second."""
LEFT_OUT_DRAWS = 4_000
HEAVY_TAIL = 0.15
"""Draws have no stable mean if their largest hundredth has this share of their sum."""


@dataclass(frozen=True)
class Certified:
    """The first two axes of each array are (draws, chains)."""

    fit: PointFit
    quantities: Reportables
    values: Floats
    unknowns: Floats
    diagnosis: Diagnosis
    divergences: int

    @property
    def count(self) -> int:
        return int(self.values.shape[0] * self.values.shape[1])

    def table(self) -> dict[str, Floats | Ints]:
        """Every draw of all that varies, one chain after another."""
        chain, draw = np.indices(self.values.shape[1::-1]).reshape(2, -1)
        named = {name: self.values[..., j].T.ravel() for j, name in self.quantities.names.items()}
        return {"chain": chain, "draw": draw, **named}

    def thinned(self, count: int) -> Drawn:
        """At most so many draws, evenly spaced along every chain."""
        each_chain = self.unknowns.swapaxes(0, 1).reshape(self.count, -1)
        places = np.linspace(0, self.count - 1, min(count, self.count)).astype(np.intp)
        return self.quantities.interpreter(each_chain[places])

    @cached_property
    def _summaries(self) -> list[Estimate]:
        level, columns = self.fit.options.inference.level, self.values.reshape(self.count, -1).T
        return [
            summarise(*key, column, level)
            if place in self.quantities.names
            else Estimate(*key, float(column[0]))
            for place, (key, column) in enumerate(zip(self.quantities.keys, columns, strict=True))
        ]

    def _parameters(self) -> Iterator[tuple[Estimate, bool]]:
        """Each with whether its median stands in for its mean."""
        start = self.quantities.coefficient_count
        for place in range(start, start + len(self.quantities.parameters)):
            column, summary = np.sort(self.values[..., place], axis=None), self._summaries[place]
            heavy = column[0] > 0 and column[-self.count // 100 :].sum() > HEAVY_TAIL * column.sum()
            if heavy:
                summary = replace(summary, estimate=float(np.median(column)), std_error=None)
            yield summary, bool(heavy)

    def frozen(self, used: UsedRows, loo: bool) -> Fitted:
        fit, count, drawn = self.fit, self.quantities.coefficient_count, self.thinned(self.count)
        mean = drawn.mean()
        (typical,), parameters = mean.likelihoods, [each for each, _ in self._parameters()]
        mode = fit.frozen(used, typical, float(mean.spreads.get(PRIOR_SCALE, [fit.unit])[0]))
        by_key = {(each.term, each.label): each for each in self._summaries[:count]}
        plain = [
            Parameter(each.term, each.estimate or 0.0, label=each.label) for each in parameters
        ]
        spreads = tuple(self._summaries[count + len(parameters) :])
        sampling = self._sampling(mode, spreads, self._left_out() if loo else None)
        contradiction = mode.uncertainty.contradiction if mode.uncertainty else None
        deviance, least = fit.design.rows.sum(partial(_loss, mean))
        totals = fit.design.totals
        return replace(
            mode,
            estimates=tuple(by_key[each.term, each.label] for each in mode.estimates),
            parameters=by_name(typical.in_json(plain)),
            distribution=tuple(parameters),
            log_likelihood=typical.log_likelihood(deviance, totals.n) + totals.best_log_likelihood,
            loss=deviance + least,
            prior=mode.prior
            and replace(mode.prior, penalty=fit.penalty(mean.beta[0]), log_evidence=None),
            aic=None,
            bic=None,
            metrics={},
            uncertainty=Uncertainty("posterior", mode.level, None, 0, False, contradiction),
            model_test=None,
            notes=(*fit.design.notes, *self._notes(sampling)),
            predictor=replace(
                mode.predictor,
                coefficients=as_vectors(mean.beta[0]),
                noise_scale=typical.scale,
                shapes=tuple(typical.shapes.tolist()),
                covariance_root=None,
                shape_root=(),
                direction=None,
            ),
            draws=self._kept(mean),
            sampling=sampling,
            groups=tuple(level_effects(fit.design, drawn.effects, drawn.roots)),
        )

    def _kept(self, mean: Drawn) -> Draws:
        numbers = self.quantities.coefficient_count + sum(each.size for each in mean.effects)
        kept = self.thinned(int(np.clip(KEPT_CELLS // numbers, FEWEST_KEPT, KEPT_DRAWS)))
        moved = partial(effect_moves, random=self.quantities.interpreter.random)
        moves = map(moved, kept.effects, kept.roots, mean.effects)
        return Draws(
            tuple(map(as_vectors, kept.beta)),
            tuple(tuple(each.shapes.tolist()) for each in kept.likelihoods),
            tuple(each.scale for each in kept.likelihoods),
            tuple(tuple(map(as_vectors, each)) for each in moves),
        )

    def _sampling(
        self, mode: Fitted, spreads: tuple[Estimate, ...], left: LeftOut | None
    ) -> Sampling:
        diagnosis = self.diagnosis
        return Sampling(
            METHOD,
            self.values.shape[1],
            self.count,
            self.divergences,
            float(diagnosis.r_hat.max()),
            float(diagnosis.bulk.min()),
            float(diagnosis.tail.min()),
            self.fit.options.prior.seed,
            dict(self._assumed()),
            tuple(each.estimate for each in mode.estimates),
            spreads,
            left,
        )

    def _assumed(self) -> Iterator[tuple[str, str]]:
        fit, density = self.fit, self.quantities.interpreter.density
        yield from fit.coefficient_priors()
        spreads = [each for _, each in density.hyperparameters.assumptions()]
        for assumption in [*spreads, *density.assumptions]:
            yield assumption.name, assumption.words

    def _left_out(self) -> LeftOut:
        drawn = self.thinned(LEFT_OUT_DRAWS)
        efficiency = min(1.0, float(self.diagnosis.bulk.min()) / len(drawn.beta))
        return left_out(self.fit.design.rows, drawn, efficiency)

    def _notes(self, sampling: Sampling) -> Iterator[str]:
        yield from self.fit.notes()
        for parameter, heavy in self._parameters():
            if heavy:
                yield (
                    f"The draws of {parameter.term} reach towards infinity and have no stable "
                    "mean, so its estimate is their median"
                )
        if self.divergences:
            yield (
                f"{self.divergences:,} of {self.count:,} trajectories diverged and were rejected, "
                "so the far tails may be drawn too seldom"
            )
        if sampling.left_out is not None and (rows := sampling.left_out.unreliable_rows):
            yield (
                f"The leave-one-out figure is unreliable: Pareto's k is over "
                f"{sampling.left_out.pareto_limit:.2g} for {counted(rows, 'row')}. "
                "mlecli compare refits without the rows that it scores"
            )


def _loss(mean: Drawn, block: Block) -> tuple[float, float]:
    """Above the least, and the least."""
    (likelihood,), response = mean.likelihoods, block.response
    deviance = likelihood.deviance(mean.eta(block)[0], response)
    return float(deviance @ block.weight), float(likelihood.least_loss(response) @ block.weight)
