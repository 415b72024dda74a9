"""What every kind of model can do for its user, given its own pages and its own predictions."""

import warnings
from abc import ABC, abstractmethod
from dataclasses import fields
from typing import TYPE_CHECKING, Any, TextIO, TypeVar

import numpy as np

from mlecli.machine import one_blas_thread
from mlecli.model.predicting import Predicting
from mlecli.reading import ReadOptions, Source
from mlecli.report.records import Records

if TYPE_CHECKING:
    from pandas import DataFrame

    from mlecli.report.terminal.layout import Page

T = TypeVar("T")


def as_frame(rows: Records) -> "DataFrame":
    from pandas import DataFrame

    return DataFrame(rows)


def as_result(kind: type[T], plain: Any, **more: Any) -> T:
    """The `plain` data, as the `kind` that adds the library's methods to it."""
    return kind(**{member.name: getattr(plain, member.name) for member in fields(plain)}, **more)


class Reported(ABC):
    """A result that prints as its report, and that a notebook shows as HTML."""

    @abstractmethod
    def page(self, whole: bool = False) -> "Page":
        """The report. Long tables are folded, unless the `whole` is wanted."""

    def __repr__(self) -> str:
        from mlecli.report.terminal.layout import as_text

        return as_text(self.page())

    def _repr_html_(self) -> str:
        return self._marked_up("html", whole=False)

    def to_markdown(self) -> str:
        return self._marked_up("markdown")

    def to_latex(self) -> str:
        return self._marked_up("latex")

    def to_html(self) -> str:
        return self._marked_up("html")

    def _marked_up(self, form: str, whole: bool = True) -> str:
        from mlecli.report.documents import MARKUPS

        return MARKUPS[form].document(self.page(whole))


class Usable(Reported):
    @abstractmethod
    def derivation(self) -> "Page":
        """What `--explain` adds."""

    @abstractmethod
    def csv_rows(self) -> Records:
        """What `--format csv` prints."""

    @abstractmethod
    def _prediction(self, data: Source, reading: ReadOptions, level: float | None) -> Predicting:
        """With a `level`, intervals are added."""

    def explain(self) -> str:
        """The derivation of the loss, in this model's own numbers."""
        from mlecli.report.terminal.layout import as_text

        return as_text(self.derivation())

    def predict(
        self, data: Source, *, interval: bool = False, level: float = 0.95, **reading: Any
    ) -> "DataFrame":
        """One row for each row of `data`. Any that cannot be predicted is empty, and warns."""
        from pandas import DataFrame

        with one_blas_thread():
            prediction = self._prediction(data, ReadOptions(**reading), level if interval else None)
            parts = list(prediction)
        notes = prediction.finish()
        columns: list[Any] = list(np.hstack([part.numbers for part in parts]))
        if prediction.labels:
            columns.insert(0, prediction.label_column(np.hstack([part.labels for part in parts])))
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
            prediction = self._prediction(data, ReadOptions(**reading), level if interval else None)
            file.writelines(prediction_csv(prediction))
        return prediction.finish()
