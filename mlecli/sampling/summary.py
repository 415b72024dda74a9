"""From certified draws to the model that is reported and saved."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mlecli.arrays import Floats, Ints
from mlecli.design.used_rows import UsedRows
from mlecli.errors import counted
from mlecli.fitting.fitter import as_json
from mlecli.likelihoods import Likelihood
from mlecli.likelihoods.figures import Parameter
from mlecli.model.draws import Draws, LeftOut, Sampling, summarise
from mlecli.model.fitted import Fitted
from mlecli.model.parts import Estimate, Uncertainty, as_vectors
from mlecli.sampling.certificate import Diagnosis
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
    def kept(self) -> Drawn:
        numbers = self.unknowns.shape[2] + self.quantities.coefficient_count
        return self.thinned(int(np.clip(2 * KEPT_CELLS // numbers, FEWEST_KEPT, KEPT_DRAWS)))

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

    @cached_property
    def _typical(self) -> Likelihood:
        """With the mean of the noise scale and of the shapes."""
        everyone = self.thinned(self.count).likelihoods
        scale = float(np.mean([each.scale for each in everyone]))
        return replace(everyone[0], scale=scale, shapes=np.mean([e.shapes for e in everyone], 0))

    def frozen(self, used: UsedRows, loo: bool) -> Fitted:
        fit, typical, count = self.fit, self._typical, self.quantities.coefficient_count
        spreads = {
            each.term: each for each in self._summaries[count + len(self.quantities.parameters) :]
        }
        scale = spreads[PRIOR_SCALE].estimate if PRIOR_SCALE in spreads else None
        mode = fit.frozen(used, typical, scale or fit.unit)
        by_key = {(each.term, each.label): each for each in self._summaries[:count]}
        parameters = [each for each, _ in self._parameters()]
        plain = [Parameter(p.term, p.estimate or 0.0, label=p.label) for p in parameters]
        sampling = self._sampling(mode, tuple(spreads.values()), self._left_out() if loo else None)
        contradiction = mode.uncertainty.contradiction if mode.uncertainty else None
        return replace(
            mode,
            estimates=tuple(by_key[each.term, each.label] for each in mode.estimates),
            parameters=as_json(typical.in_json(plain)),
            distribution=tuple(parameters),
            prior=mode.prior and replace(mode.prior, log_evidence=None),
            aic=None,
            bic=None,
            uncertainty=Uncertainty("posterior", mode.level, None, 0, False, contradiction),
            model_test=None,
            notes=(*fit.design.notes, *self._notes(sampling)),
            predictor=replace(
                mode.predictor,
                coefficients=as_vectors(self.kept.beta.mean(axis=0)),
                noise_scale=typical.scale,
                shapes=tuple(typical.shapes.tolist()),
                covariance_root=None,
                direction=None,
            ),
            draws=Draws(
                tuple(map(as_vectors, self.kept.beta)),
                tuple(tuple(each.shapes.tolist()) for each in self.kept.likelihoods),
                tuple(each.scale for each in self.kept.likelihoods),
            ),
            sampling=sampling,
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
            dict(self._assumed(mode)),
            tuple(each.estimate for each in mode.estimates),
            spreads,
            left,
        )

    def _assumed(self, mode: Fitted) -> Iterator[tuple[str, str]]:
        fit, density = self.fit, self.quantities.interpreter.density
        yield from fit.coefficient_priors(mode)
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
