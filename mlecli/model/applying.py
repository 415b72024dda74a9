"""A fitted model on new rows: their eta, and which of them it has nothing to say about."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from mlecli.arrays import Floats, Mask
from mlecli.design.building import ROUNDING
from mlecli.design.encoder import UNSEEN, Encoder
from mlecli.errors import counted, listing
from mlecli.likelihoods.likelihood import INFINITELY_FAR
from mlecli.model.fitted import Fitted
from mlecli.model.matching import Trained
from mlecli.model.row_levels import RowLevels
from mlecli.reading import Chunk, Column, Kind
from mlecli.rows.matrix import Matrix, drift

OFF_ALIAS = 1e-6
"""In standard deviations: a row further than this from a relation among the columns breaks it."""
WORST_ROUNDING = 100 * ROUNDING
"""Of one value. An alias is judged on the average of its rows, so single ones may be worse."""
UNSEEN_COMBINATION = "the fitted rows had no such combination of values"


@dataclass
class Remarks:
    """What there is to say about new rows, with the number of rows to which each applies."""

    reasons: Counter[str] = field(default_factory=Counter)
    """Why rows are not usable, each counted once."""
    unseen: Counter[tuple[str, str]] = field(default_factory=Counter)
    """By column and level: those that were new, and were given the prior's mean."""
    outside: Counter[str] = field(default_factory=Counter)
    """By column: the values further outside the fitted range than it is wide."""

    def add(self, other: "Remarks") -> None:
        self.reasons += other.reasons
        self.unseen += other.unseen
        self.outside += other.outside

    def why_unusable(self) -> str:
        return listing(f"{reason} ({count:,})" for reason, count in self.reasons.most_common())

    def notes(self, rows: int, done: str) -> list[str]:
        notes = []
        if self.reasons:
            share = f"{self.reasons.total():,} of {counted(rows, 'row')}"
            notes.append(f"{share} could not be {done}: {self.why_unusable()}")
        if self.unseen:
            levels = listing(
                f"{name}[{level}] in {counted(count, 'row')}"
                for (name, level), count in self.unseen.most_common()
            )
            notes.append(f"Levels that are new to the model get the prior's mean, 0: {levels}")
        if self.outside:
            columns = listing(
                f"{name} in {counted(count, 'row')}" for name, count in self.outside.most_common()
            )
            notes.append(f"Far outside the range that was fitted: {columns}")
        return notes


class Sieve:
    """The rows of a chunk that a model can use. Those with a gap are ruled out from the start."""

    def __init__(self, model: Trained, columns: Mapping[str, Column], chunk: Chunk) -> None:
        self.model, self.columns, self.chunk = model, columns, chunk
        self.usable, self.remarks = np.ones(len(chunk), dtype=bool), Remarks()
        for name, column in columns.items():
            if name in model.recipe.fills:
                if column.fault:  # A cell that could not be read must not be filled in.
                    raise column.fault
            elif column.missing or column.fault:
                how = "missing or unreadable" if column.fault else "missing"
                self.rule_out(_gaps(chunk, column), f"{name} is {how}")

    def rule_out(self, rows: Mask, reason: str) -> None:
        if count := int((rows & self.usable).sum()):
            self.remarks.reasons[reason] += count
            self.usable[rows] = False

    def count_far_outside(self) -> None:
        ranges = self.model.training.ranges if self.model.training else {}
        numbers = self.chunk.numbers
        least, most = np.fmin.reduce(numbers, 1).tolist(), np.fmax.reduce(numbers, 1).tolist()
        for name in filter(ranges.__contains__, self.model.recipe.predictors):
            (low, high), slot = ranges[name], self.columns[name].slot
            low, high = low - (high - low), high + (high - low)
            if least[slot] < low or most[slot] > high:
                far = ((numbers[slot] < low) | (numbers[slot] > high)) & self.usable
                self.remarks.outside += Counter({name: int(far.sum())})


@dataclass(frozen=True)
class Applied:
    x: Matrix
    eta: Floats
    """(outputs, rows), less the target's shift. 0 in the rows that are not `usable`."""
    usable: Mask
    sure: Mask
    """The usable rows for which the saved covariance tells the whole uncertainty."""
    remarks: Remarks
    levels: RowLevels | None = None
    """If the model has groups."""


class Applier:
    def __init__(self, model: Fitted, columns: Mapping[str, Column]) -> None:
        self.model, self.columns = model, columns
        self.encoder = Encoder(model.recipe, columns, model.predictor.scaling)
        exempt = model.prior.unpenalized if model.prior else ()
        self.closed = {
            factor.name
            for feature in model.recipe.features
            for factor in feature.factors
            if model.prior is None or factor.reduced or feature.name in exempt
        } | {factor.name for feature in model.recipe.group_features for factor in feature.factors}
        """The text columns that have a level with no prior on it: an unseen level has no value."""

    def __call__(self, chunk: Chunk) -> Applied:
        model, encoder, sieve = self.model, self.encoder, Sieve(self.model, self.columns, chunk)
        usable, rule_out, remarks = sieve.usable, sieve.rule_out, sieve.remarks
        sure = np.ones(len(chunk), dtype=bool)
        unseen = {
            name: encoder.level_positions(chunk, name) == UNSEEN for name in model.recipe.factors
        }
        for name, rows in unseen.items():
            sure &= ~rows
            if (factor := model.recipe.factors[name]).expression is not None:
                rule_out(encoder.values.codes(factor, chunk) < 0, f"{name} is undefined")
            if name in self.closed and (labels := self._labels(chunk, name, rows & usable)):
                example = next(iter(labels))
                rule_out(rows, f"{name} has a level that is new to the model, such as {example!r}")
        with np.errstate(all="ignore"):
            x, offset = encoder.matrix(chunk), encoder.offset(chunk)
            eta = x.times(model.predictor.beta) + (0 if offset is None else offset)
            rule_out(self._breaks_aliases(x), UNSEEN_COMBINATION)
            levels, new_levels = None, Counter[tuple[str, str]]()
            if model.groups:
                levels = RowLevels(model, encoder.groups(chunk), encoder.z(chunk))
                new_levels = levels.rule_out_unknown(self.columns, chunk, usable, rule_out)
                rule_out(self._breaks_relation(x, levels), UNSEEN_COMBINATION)
                eta += levels.parts.sum(axis=0)
            if model.predictor.direction is not None:
                limit = self._limit(x, np.array(model.predictor.direction))
                eta, sure = eta + limit, sure & ~limit.any(axis=0)
                rule_out(self._has_other_limits(x, limit), "infinite coefficients pull both ways")
            infinite = ~np.isfinite(eta).all(axis=0) | ~np.isfinite(model.likelihood.mean(eta)[0])
        rule_out(infinite, "the prediction is infinite or the formula undefined")
        eta[:, ~usable] = 0
        for name, rows in unseen.items():
            labels = self._labels(chunk, name, rows & usable)
            remarks.unseen.update({(name, label): count for label, count in labels.items()})
        remarks.unseen |= new_levels
        sieve.count_far_outside()
        return Applied(x, eta, usable, sure & usable, remarks, levels)

    def _labels(self, chunk: Chunk, name: str, rows: Mask) -> Counter[str]:
        values, factor = self.encoder.values, self.model.recipe.factors[name]
        labels = values.labels(factor)
        return Counter(labels[code] for code in values.codes(factor, chunk)[rows].tolist())

    def is_unseen_move(self, change: Matrix) -> Mask:
        """Whether no fitted row could so change its columns, while it stayed in its levels."""
        training, broken = self.model.training, self._breaks_aliases(change)
        if training is not None and training.across_levels:
            broken |= self._breaks(change, np.array([training.across_levels]), 0.0)
        return broken

    def _breaks_aliases(self, x: Matrix) -> Mask:
        if (training := self.model.training) is None or not training.aliases:
            return np.zeros(len(x), dtype=bool)
        return self._breaks(x, np.array(training.aliases), 0.0)

    def _breaks_relation(self, x: Matrix, levels: RowLevels) -> Mask:
        """A row whose effect is infinite has its prediction whatever else it holds."""
        if (training := self.model.training) is None or not training.across_levels:
            return np.zeros(len(x), dtype=bool)
        finite = np.abs(levels.parts).max(axis=0) < INFINITELY_FAR
        broken = self._breaks(x, np.array([training.across_levels]), levels.relation)
        return np.asarray(broken & finite)

    def _breaks(self, x: Matrix, aliases: Floats, added: Floats | float) -> Mask:
        scaling = self.model.predictor.scaling
        size = np.sqrt(x.squared().times(np.square(aliases)))
        rounding = WORST_ROUNDING * np.abs(aliases) @ np.abs(scaling.shift / scaling.scale)
        allowed = OFF_ALIAS * (1 + size) + rounding[:, None]
        return np.asarray((np.abs(x.times(aliases) + added) > allowed).any(axis=0))

    def _limit(self, x: Matrix, direction: Floats) -> Floats:
        return self.model.likelihood.limit(*drift(x, direction))

    def _has_other_limits(self, x: Matrix, limit: Floats) -> Mask:
        training, disputed = self.model.training, np.zeros(len(x), dtype=bool)
        if training is None or not training.rivals:
            return disputed
        rivals = np.reshape(training.rivals, (-1, *self.model.predictor.beta.shape))
        # Few rows are moved by any rival, and an uneven mixture of them all finds those.
        mixture = np.tensordot(np.geomspace(1, np.pi, len(rivals)), rivals, 1)
        rows = np.flatnonzero((self._limit(x, mixture) != 0).any(axis=0) | limit.any(axis=0))
        x, limit = x.take(rows), limit[:, rows]
        for rival in rivals:
            other = self._limit(x, rival)
            disputed[rows] |= ((other != 0) & (other != limit)).any(axis=0)
        return disputed


def _gaps(chunk: Chunk, column: Column) -> Mask:
    if column.kind is Kind.TEXT:
        return np.asarray(chunk.codes[column.slot] < 0)
    return np.asarray(np.isnan(chunk.numbers[column.slot]))
