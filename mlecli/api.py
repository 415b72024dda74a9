"""The library's front: each command is one of these calls, and each result is one of these.

The solvers, and SciPy with them, are imported only by the calls that fit.
"""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO, TypeVar

import numpy as np

from mlecli.design import building, roles
from mlecli.errors import BadInput
from mlecli.machine import one_blas_thread
from mlecli.model import scoring, storage
from mlecli.model.fitted import Fitted
from mlecli.model.predicting import Prediction
from mlecli.options import Names, Options
from mlecli.reading import ReadOptions, Source
from mlecli.report import records
from mlecli.workflows import inspecting
from mlecli.workflows.ranking import Compared

if TYPE_CHECKING:
    from pandas import DataFrame

    from mlecli.workflows.diagnostics import Diagnostics

T = TypeVar("T")


def _frame(rows: records.Records) -> "DataFrame":
    from pandas import DataFrame

    return DataFrame(rows)


def _as(kind: type[T], result: Any, **more: Any) -> T:
    return kind(**{member.name: getattr(result, member.name) for member in fields(result)}, **more)


@dataclass(frozen=True, repr=False)
class Score(scoring.Scored):
    """A model's performance on new rows."""

    @property
    def summary(self) -> "DataFrame":
        return _frame(records.score_rows(self))

    def to_dict(self) -> dict[str, Any]:
        """What `mlecli score --format json` prints."""
        return records.score_document(self)


@dataclass(frozen=True, repr=False)
class Comparison(Compared):
    """Candidate models, the best first."""

    @property
    def models(self) -> "DataFrame":
        return _frame(records.candidate_rows(self))

    def to_dict(self) -> dict[str, Any]:
        """What `mlecli compare --format json` prints, apart from the command."""
        return records.comparison_document(self)


@dataclass(frozen=True, repr=False)
class Inspection(inspecting.Inspected):
    """How each column is read, and the part that it would play."""

    @property
    def table(self) -> "DataFrame":
        return _frame(records.column_rows(self))

    def to_dict(self) -> dict[str, Any]:
        """What `mlecli inspect --format json` prints."""
        return records.inspection_document(self)


@dataclass(frozen=True)
class Model(Fitted):
    """A certified fit. `print` it for the report."""

    diagnostics: "Diagnostics | None" = field(default=None, compare=False)

    @property
    def coefficients(self) -> "DataFrame":
        """One row for each term."""
        frame = _frame(records.term_rows(self))
        figures = frame.columns.difference(["term", "class", "status"])
        return frame.astype(dict.fromkeys(figures, "float64"))

    @property
    def summary(self) -> "DataFrame":
        """One row for the whole model."""
        return _frame([records.model_row(self)])

    @property
    def tests(self) -> "DataFrame":
        """One row for the test of all features together, and one for each under `test_terms`."""
        return _frame(records.test_rows(self))

    def to_dict(self) -> dict[str, Any]:
        """What `mlecli fit --format json` prints."""
        return records.fit_document(self)

    def __repr__(self) -> str:
        from mlecli.report.terminal import layout, screen

        return layout.as_text(screen.fit_report(self))

    def explain(self) -> str:
        """The derivation of the loss and the penalty, in this fit's own numbers."""
        from mlecli.report.terminal import explain, layout

        return layout.as_text(explain.derivation(self))

    def predict(
        self,
        data: Source,
        *,
        interval: bool = False,
        level: float = 0.95,
        **reading: Any,
    ) -> "DataFrame":
        """One row for each row of `data`. Any that cannot be predicted is empty, and warns."""
        from pandas import DataFrame

        with one_blas_thread():
            prediction = Prediction(self, data, ReadOptions(**reading), level if interval else None)
            parts = list(prediction)
        notes = prediction.finish()
        columns: list[Any] = list(np.hstack([part.numbers for part in parts]))
        if self.recipe.classes:
            labels = np.array([*self.recipe.classes, None], dtype=object)
            columns.insert(0, labels[np.hstack([part.labels for part in parts])])
        for note in notes:
            warnings.warn(note, stacklevel=2)
        index = data.index if isinstance(data, DataFrame) else None
        return DataFrame(dict(zip(prediction.names, columns, strict=True)), index=index)

    def write_predictions(
        self,
        data: Source,
        file: TextIO,
        *,
        interval: bool = False,
        level: float = 0.95,
        **reading: Any,
    ) -> list[str]:
        """Write what `mlecli predict` prints, a piece at a time, and return its notes."""
        from mlecli.report.machine_readable import prediction_csv

        with one_blas_thread():
            prediction = Prediction(self, data, ReadOptions(**reading), level if interval else None)
            file.writelines(prediction_csv(prediction))
        return prediction.finish()

    def score(self, data: Source, *, missing: str | None = None, **reading: Any) -> Score:
        with one_blas_thread():
            return _as(Score, scoring.score(self, data, ReadOptions(**reading), missing))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model as JSON: whole or not at all, and over nothing but another model."""
        storage.save(self, Path(path))

    def plot(self, path: str | PathLike[str]) -> None:
        """Draw one page, as PNG, SVG or PDF. The fit must have had `diagnostics=True`."""
        from mlecli.report.plots.drawing import draw

        if self.diagnostics is None:
            raise BadInput("A plot needs figures from the rows.", "Fit with diagnostics=True.")
        draw(self, self.diagnostics, Path(path))


def fit(data: Source, **keywords: Any) -> Model:
    """Fit a likelihood, and perhaps a prior, to a DataFrame, a path or several paths.

    The keywords are the options of `mlecli fit`. Raises `BadInput` where the command exits with 2,
    and `NoEstimate` where it exits with 3.
    """
    from mlecli.fitting.fitter import Fitter

    options = Options.of(keywords)
    with one_blas_thread():
        survey = building.survey(roles.read_table(data, options), options)
        fitter = Fitter.of(building.build(survey, options), options)
        diagnostics = None
        if options.inference.diagnostics:
            from mlecli.workflows.diagnostics import diagnose

            diagnostics = diagnose(fitter)
        frozen = fitter.frozen(survey.used)
    return _as(Model, frozen, diagnostics=diagnostics)


def load(path: str | PathLike[str]) -> Model:
    """Open a saved model."""
    return _as(Model, storage.load(Path(path)))


def compare(
    data: Source,
    *,
    noise: Names | None = None,
    prior: Names | None = None,
    **keywords: Any,
) -> Comparison:
    """Rank the named noise models and priors, or all that suit, by held-out log-likelihood."""
    from mlecli.workflows import comparing

    # Each candidate replaces this prior with its own.
    given: Mapping[str, Any] = {**keywords, "prior": "gaussian"}
    with one_blas_thread():
        return _as(Comparison, comparing.compare(data, noise, prior, Options.of(given)))


def inspect(data: Source, **keywords: Any) -> Inspection:
    """Say how `fit` would read and use each column."""
    return _as(Inspection, inspecting.inspect(data, Options.of(keywords)))
