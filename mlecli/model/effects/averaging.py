"""The pass over the rows: for each scenario, a sum of predictions m(eta) or of slopes m' eta'.

With draws, each sum is taken at every draw. Otherwise it comes with its gradient in the weights,
the shapes and the noise scale, for the delta method. The derivatives of m are central differences,
so a likelihood need only say what it predicts.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from mlecli.arrays import Floats
from mlecli.design.expressions import Expression
from mlecli.likelihoods import Likelihood
from mlecli.model.applying import UNSEEN_COMBINATION, Applied, Applier, Remarks
from mlecli.model.draws import of_levels
from mlecli.model.effects.grid import Point
from mlecli.model.effects.questions import Scenario
from mlecli.model.effects.scenarios import Altered, Gradient
from mlecli.model.fitted import Fitted
from mlecli.model.row_levels import RowLevels
from mlecli.reading import Chunk, Table
from mlecli.rows.matrix import drift
from mlecli.rows.partitions import chunks_of

STEP = 2.0**-13
"""In the natural unit of eta. First and second differences then keep about eight digits."""
SLICE_ROWS, SLICE_CELLS = 30_000, 2_000_000
INFINITE_SLOPE = "the slope is infinite"
UNSURE = "it rests on an infinite coefficient"


class Averages(NamedTuple):
    """Sums over the rows, until they are divided by the `weight`."""

    rows: int
    weight: float
    values: Floats
    """(scenarios, draws or 1, predictions): each label has a prediction of its own."""
    gradients: Floats
    """(scenarios, predictions, coefficients + shapes + 1); empty if they are not wanted."""
    faults: Counter[tuple[int, str]]
    """By scenario and reason, the rows for which it has no value, or is `UNSURE`."""
    remarks: list[Remarks]


def average(
    applier: Applier, table: Table, scenarios: Sequence[Scenario], with_gradients: bool
) -> Averages:
    model, by_point = applier.model, dict[Point, list[tuple[int, str | None]]]()
    for place, scenario in enumerate(scenarios):
        by_point.setdefault(scenario.point, []).append((place, scenario.along))
    users: dict[str, list[int]] = {}
    for place, feature in enumerate(model.recipe.features):
        for name in {name for number in feature.numbers for name in number.columns()}:
            users.setdefault(name, []).append(place)
    outputs, predictions = model.likelihood.outputs, len(model.recipe.classes) or 1
    cells = predictions * (outputs + model.likelihood.shape_count + 1) * outputs**with_gradients
    size = min(SLICE_ROWS, SLICE_CELLS // cells + 1)
    task = _Averager(applier, by_point, users, len(scenarios), with_gradients)
    return Averages(
        *chunks_of(table).reduce(partial(_slices, size), task, table.rows / size, False)
    )


def _slices(size: int, chunk: Chunk) -> list[Chunk]:
    rows = (slice(start, start + size) for start in range(0, len(chunk), size))
    return [Chunk(chunk.start + r.start, chunk.numbers[:, r], chunk.codes[:, r]) for r in rows]


@dataclass(frozen=True)
class _Response:
    """The prediction as a function of eta. Both lack the target's shift, to keep digits."""

    likelihood: Likelihood
    step: float

    @classmethod
    def of(cls, model: Fitted, likelihood: Likelihood) -> "_Response":
        unit = likelihood.unit(model.target_spread) or 1.0
        return cls(likelihood, STEP * unit)

    def __call__(self, eta: Floats) -> Floats:
        return self.likelihood.expected(eta)

    def in_eta(self, function: Callable[[Floats], Floats], eta: Floats) -> Floats:
        """The derivatives of `function`, on a new axis before the rows."""
        moves = self.step * np.eye(len(eta))[..., None]
        changes = [function(eta + move) - function(eta - move) for move in moves]
        return np.stack(changes, axis=-2) / (2 * self.step)

    def slopes(self, eta: Floats) -> Floats:
        """(predictions, outputs, rows)."""
        return self.in_eta(self.likelihood.expected, eta)

    def jacobian(self, eta: Floats) -> Floats:
        """(predictions, outputs + shapes + 1, rows). The last is in the noise scale's logarithm."""
        parts = [self.slopes(eta)]
        for move in STEP * np.eye(self.likelihood.shape_count + 1):
            above, below = (self._moved(way * move).expected(eta) for way in (1, -1))
            parts.append((above - below)[:, None] / (2 * STEP))
        return np.concatenate(parts, axis=1)

    def _moved(self, move: Floats) -> Likelihood:
        own = self.likelihood
        return replace(own, shapes=own.shapes + move[:-1], scale=own.scale * np.exp(move[-1]))


@dataclass(frozen=True)
class _Averager:
    applier: Applier
    by_point: dict[Point, list[tuple[int, str | None]]]
    """Each scenario's place, and the column along which its slope is taken."""
    users: dict[str, list[int]]
    """The features that use each column of numbers."""
    count: int
    with_gradients: bool

    @np.errstate(all="ignore")
    def __call__(self, chunk: Chunk) -> Averages:
        model, base = self.applier.model, self.applier(chunk)
        weight = self.applier.encoder.values.weights(chunk)
        rows = np.flatnonzero(base.usable & (weight > 0))
        chunk, weight = (
            Chunk(0, chunk.numbers.take(rows, 1), chunk.codes.take(rows, 1)),
            weight[rows],
        )
        predictions = len(model.recipe.classes) or 1
        draws = 1 if model.draws is None else len(model.draws.beta)
        width = (model.predictor.beta.size + model.likelihood.shape_count + 1) * self.with_gradients
        sums = Averages(
            len(rows),
            float(weight.sum()),
            np.zeros((self.count, draws, predictions)),
            np.zeros((self.count, predictions, width)),
            Counter(),
            [base.remarks],
        )
        known: dict[Expression, Floats] = {}
        for point, wanted in self.by_point.items() if len(rows) else ():
            altered = Altered.of(self.applier, chunk, point, known)
            applied = altered.applied()
            faults = applied.remarks.reasons.copy()
            faults[UNSURE] = int((base.sure[rows] & applied.usable & ~applied.sure).sum())
            along = {
                place: None
                if name is None
                else altered.gradient(applied, name, self.users.get(name, []))
                for place, name in wanted
            }
            for place, gradient in along.items():
                own = self._faults(applied, gradient) if gradient else Counter()
                sums.faults.update({(place, why): n for why, n in (faults + own).items()})
            self._add_values(sums, applied, along, weight)
            if self.with_gradients:
                self._add_gradients(sums, applied, along, weight)
        return sums

    def _faults(self, applied: Applied, gradient: Gradient) -> Counter[str]:
        model, x = self.applier.model, gradient.x
        if infinite := int((~np.isfinite(x.dense.sum(axis=0) + gradient.rest)).sum()):
            return Counter({INFINITE_SLOPE: infinite})
        # Whether a move is open to the rows does not depend on its size.
        x = replace(x, dense=x.dense / (np.abs(x.dense).max(initial=0) or 1.0))
        faults = Counter({UNSEEN_COMBINATION: int(self.applier.is_unseen_move(x).sum())})
        if model.predictor.direction is not None:
            limit = model.likelihood.limit(*drift(x, np.array(model.predictor.direction)))
            faults[INFINITE_SLOPE] = int((limit.any(axis=0) & applied.sure).sum())
        return faults

    def _estimates(self, applied: Applied) -> Iterator[tuple[_Response, Floats, Floats]]:
        """The response, the coefficients and eta: of the fit, or of each draw."""
        model = self.applier.model
        if model.draws is None:
            yield _Response.of(model, model.likelihood), model.predictor.beta, applied.eta
            return
        pairs = zip(model.drawn_likelihoods, model.draws.beta, strict=True)
        for draw, (likelihood, beta) in enumerate(pairs):
            eta = applied.eta + applied.x.times(beta - model.predictor.beta)
            yield _Response.of(model, likelihood), beta, eta + self._drawn(applied.levels, draw)

    def _drawn(self, levels: RowLevels | None, draw: int) -> Floats | float:
        """What the levels add at this draw, beyond what their mean effects do."""
        if levels is None or (draws := self.applier.model.draws) is None:
            return 0.0
        moves = [each[draw, None] for each in draws.effect_moves]
        return np.squeeze(of_levels(moves, levels.codes, levels.z), axis=0)

    def _add_values(
        self, sums: Averages, applied: Applied, along: dict[int, Gradient | None], weight: Floats
    ) -> None:
        for draw, (response, beta, eta) in enumerate(self._estimates(applied)):
            slopes = response.slopes(eta) * weight if any(along.values()) else np.empty(0)
            for place, gradient in along.items():
                if gradient is None:
                    sums.values[place, draw] = response(eta) @ weight
                else:
                    rest = gradient.rest + self._drawn(gradient.levels, draw)
                    sums.values[place, draw] = np.tensordot(slopes, gradient.x.times(beta) + rest)

    def _add_gradients(
        self, sums: Averages, applied: Applied, along: dict[int, Gradient | None], weight: Floats
    ) -> None:
        ((response, beta, eta),) = self._estimates(applied)
        outputs, first = len(eta), response.jacobian(eta) * weight
        second = response.in_eta(response.jacobian, eta) * weight if any(along.values()) else first
        for place, gradient in along.items():
            by_row = first
            direct: Floats | float = 0.0
            if gradient is not None:
                by_row = np.einsum("kzor,or->kzr", second, gradient.x.times(beta) + gradient.rest)
                direct = gradient.x.transposed_times(first[:, :outputs])
            in_weights = applied.x.transposed_times(by_row[:, :outputs]) + direct
            in_shapes = by_row[:, outputs:].sum(axis=-1)
            sums.gradients[place] = np.hstack([in_weights.reshape(len(by_row), -1), in_shapes])
