"""Predictions for new rows, one chunk at a time."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from mlecli.arrays import Floats, Ints
from mlecli.errors import BadInput, counted
from mlecli.model.applying import Applied, Applier, Remarks
from mlecli.model.fitted import Fitted
from mlecli.model.matching import (
    Trained,
    columns_for,
    kinds_for,
    reading_for,
    without_idle_features,
)
from mlecli.model.parts import LARGEST_SAVED_COVARIANCE
from mlecli.model.predictive import Predictive
from mlecli.options import check_level
from mlecli.reading import Chunk, Column, ReadOptions, Scan, Source
from mlecli.tails import critical_value

INTERVAL_CELLS = 1_000_000


@dataclass(frozen=True)
class Predicted:
    labels: Ints
    """The likeliest class, where the target has labels; -1 where there is no prediction."""
    numbers: Floats
    """(columns, rows): every other column. NaN where there is no value."""


class Predicting(ABC):
    """One pass of any kind of model over the input. `finish` must follow it."""

    def __init__(self, model: Trained, source: Source, reading: ReadOptions) -> None:
        self._trained, self._remarks = model, Remarks()
        kinds = partial(kinds_for, model, model.recipe.predictors)
        self.scan = Scan(source, reading_for(model, reading), kinds, every_row=True)

    @property
    @abstractmethod
    def names(self) -> list[str]:
        """Of the new columns. The first holds the `labels`, if there are any."""

    @property
    def labels(self) -> Sequence[str]:
        return self._trained.recipe.classes

    def label_column(self, labels: Ints) -> Any:
        """For a DataFrame."""
        return np.array([*self.labels, None], dtype=object)[labels]

    @abstractmethod
    def predict(self, chunk: Chunk) -> Predicted: ...

    def __iter__(self) -> Iterator[Predicted]:
        return map(self.predict, self.scan)

    def finish(self) -> list[str]:
        """The notes on the whole input, or its refusal if no row could be predicted."""
        faults = [column.fault for column in self._columns().values() if column.fault]
        if self._remarks.reasons.total() == self.scan.rows:
            raise BadInput(
                f"No row can be predicted: {self._remarks.why_unusable()}.",
                str(faults[0]) if faults else "Check that the input is like the fitted rows.",
            )
        notes = [*self.scan.notes, *self._remarks.notes(self.scan.rows, "predicted")]
        return notes + [" ".join(str(fault).splitlines()) for fault in faults]

    def _columns(self) -> dict[str, Column]:
        return columns_for(self._trained, self._trained.recipe.predictors, self.scan.columns)


class Prediction(Predicting):
    """Of a fit's target."""

    def __init__(
        self, model: Fitted, source: Source, reading: ReadOptions, level: float | None
    ) -> None:
        """With a `level`, intervals are added."""
        if level is not None:
            check_level(level)
            if model.draws is None:
                _check_intervals(model)
        self.model, self.level, self._unsure = without_idle_features(model), level, 0
        self._predictive = model.draws and Predictive(self.model, level)
        super().__init__(self.model, source, reading)

    @property
    def names(self) -> list[str]:
        classes = self.model.recipe.classes
        names = ["prediction", *(f"p[{label}]" for label in classes)]
        if self.level is not None:
            suffixes = [f"[{label}]" for label in classes] or [""]
            names += [f"{end}{suffix}" for end in ("lower", "upper") for suffix in suffixes]
        return names

    def finish(self) -> list[str]:
        notes = super().finish()
        if self._unsure:
            rows = counted(self._unsure, "row")
            notes.append(f"No interval for {rows} with an unseen level or an infinite coefficient")
        return notes

    def predict(self, chunk: Chunk) -> Predicted:
        model, likelihood = self.model, self.model.likelihood
        applied = Applier(model, self._columns())(chunk)
        self._remarks.add(applied.remarks)
        eta = applied.eta + model.predictor.target_shift
        with np.errstate(all="ignore"):
            if self._predictive:
                expected, ends = self._predictive.figures(applied)
                labels = expected.argmax(axis=0)
            else:
                labels, expected = likelihood.likeliest(eta), likelihood.expected(eta)
                ends = np.vstack(self._interval(applied, eta, self.level)) if self.level else eta
        numbers = np.where(applied.usable, expected, np.nan)
        if self.level is not None:
            self._unsure += int((applied.usable & ~applied.sure).sum())
            numbers = np.vstack([numbers, np.where(applied.sure & np.isfinite(ends), ends, np.nan)])
        return Predicted(np.where(applied.usable, labels, -1), numbers)

    def _interval(self, applied: Applied, eta: Floats, level: float) -> tuple[Floats, Floats]:
        model, root = self.model, self.model.predictor.root
        assert model.uncertainty is not None
        critical, widening = critical_value(level, model.uncertainty.freedom), 1.0
        spare = model.rows.n - sum(estimate.status == "ok" for estimate in model.estimates)
        if model.prior is None and not model.groups and model.likelihood.error_freedom(spare):
            # The scale was estimated: Student's t, and n - rank for n.
            widening = critical / critical_value(level, None) * np.sqrt(model.rows.n / spare)
        size, ends = INTERVAL_CELLS // root[..., 0].size + 1, []
        for start in range(0, eta.shape[1], size):
            rows = slice(start, start + size)
            moves = applied.x.take(rows).times(root)
            if model.predictor.shape_root:
                of_shapes = np.array(model.predictor.shape_root)[..., None]
                moves = np.hstack([moves, of_shapes.repeat(moves.shape[-1], axis=-1)])
            if applied.levels is not None:
                moves = applied.levels.take(rows).with_doubt(moves, level)
            moves *= critical
            ends.append(model.likelihood.prediction_interval(eta[:, rows], moves, level, widening))
        low, high = map(np.hstack, zip(*ends, strict=True))
        return low, high


def _check_intervals(model: Fitted) -> None:
    rootless = not model.predictor.covariance_root
    large = model.predictor.beta.size > LARGEST_SAVED_COVARIANCE
    if model.recipe.absorbs:
        raise BadInput(
            "--interval needs the errors of the levels' effects, and absorbed ones have none.",
            "Leave out --interval, or fit with --groups in place of --absorb.",
        )
    if model.uncertainty is None:
        raise BadInput(
            "--interval needs valid standard errors, and this fit has none.",
            "Fit with no prior, or with --prior gaussian and a smooth likelihood.",
        )
    if rootless and not large:
        raise BadInput(
            "--interval needs a standard error for every coefficient, and this fit lacks some.",
            "Leave out --interval, or fit without the terms that have none.",
        )
    if rootless:
        raise BadInput(
            "--interval needs the covariance, which is not kept for a model of more than "
            f"{LARGEST_SAVED_COVARIANCE} coefficients; this one has {model.predictor.beta.size:,}.",
            "Leave out --interval, or fit a smaller model.",
        )
