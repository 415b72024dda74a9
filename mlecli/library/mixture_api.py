"""The library's front for mixtures. It is imported only when one is fitted or opened."""

from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mlecli.cluster import on_cluster
from mlecli.design import roles
from mlecli.errors import BadInput
from mlecli.library.usable import Reported, Usable, as_frame, as_result
from mlecli.machine import one_blas_thread
from mlecli.mixtures import estimating, new_rows
from mlecli.mixtures.fitted_mixture import FittedMixture
from mlecli.mixtures.measurements import measurements_in
from mlecli.mixtures.mixture_options import COLUMN_KEYWORDS, MixtureOptions
from mlecli.mixtures.starts import Points
from mlecli.model import storage
from mlecli.options import ColumnOptions, Options, choice, take
from mlecli.reading import ReadOptions, Source
from mlecli.report import mixture_records
from mlecli.report.records import Records

if TYPE_CHECKING:
    from pandas import DataFrame

    from mlecli.report.plots.page import Poster
    from mlecli.report.terminal.layout import Page


@dataclass(frozen=True, repr=False)
class MixtureScore(Reported, new_rows.ScoredMixture):
    """A mixture's likelihood on new rows."""

    @property
    def summary(self) -> "DataFrame":
        return as_frame(self.csv_rows())

    def to_dict(self) -> dict[str, Any]:
        """What `mlecli score --format json` prints."""
        return mixture_records.mixture_score_document(self)

    def page(self, whole: bool = False) -> "Page":
        from mlecli.report.terminal.mixture_screen import mixture_score_report

        return mixture_score_report(self)

    def csv_rows(self) -> Records:
        return mixture_records.mixture_score_rows(self)


@dataclass(frozen=True)
class Mixture(FittedMixture, Usable):
    """Gaussian components at a peak of their likelihood. `print` it for the report."""

    points: Points | None = field(default=None, compare=False)
    """Some of the rows, for the plot. They are never saved."""

    @property
    def table(self) -> "DataFrame":
        """One row for each component."""
        return as_frame(self.csv_rows())

    @property
    def candidates(self) -> "DataFrame":
        """One row for each number of components and covariance that was tried, the best first."""
        return as_frame(mixture_records.rival_rows(self))

    def to_dict(self) -> dict[str, Any]:
        """What `mlecli mixture --format json` prints."""
        return mixture_records.mixture_document(self)

    __repr__ = Usable.__repr__

    def page(self, whole: bool = False) -> "Page":
        from mlecli.report.terminal.mixture_screen import mixture_report

        return mixture_report(self, whole)

    def csv_rows(self) -> Records:
        return mixture_records.component_rows(self)

    def derivation(self) -> "Page":
        from mlecli.report.terminal.mixture_explain import mixture_derivation

        return mixture_derivation(self)

    def _prediction(
        self, data: Source, reading: ReadOptions, level: float | None
    ) -> new_rows.Classifying:
        if level is not None:
            raise BadInput(
                "A mixture has no intervals: p[k] says how sure each component is.",
                "Leave out --interval and --level.",
            )
        return new_rows.Classifying(self, data, reading)

    def score(
        self, data: Source, *, missing: str | None = None, where: str | None = None, **reading: Any
    ) -> MixtureScore:
        if reading.keys() & {"threshold", "diagnostics"}:
            raise BadInput("--threshold and --plot judge a target, and a mixture has none.")
        with on_cluster(data, reading) as data, one_blas_thread():
            scored = new_rows.score_mixture(self, data, ReadOptions(**reading), missing, where)
        return as_result(MixtureScore, scored)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model as JSON: whole or not at all, and over nothing but another model."""
        storage.save(self, FittedMixture, "mixture", Path(path))

    def plot(self, path: str | PathLike[str]) -> None:
        """Draw one page, as PNG, SVG or PDF."""
        from mlecli.report.plots.drawing import draw_poster

        if (points := self.points) is None:
            raise BadInput("A plot needs the rows, and a saved model has none.", "Fit it again.")

        def poster() -> "Poster":
            from mlecli.report.plots.mixture_panels import mixture_poster

            return mixture_poster(self, points)

        draw_poster(poster, Path(path))


def fit_mixture(data: Source, keywords: dict[str, Any]) -> Mixture:
    search, reading = take(MixtureOptions, keywords), take(ReadOptions, keywords)
    if unknown := [name for name in keywords if name not in COLUMN_KEYWORDS]:
        raise TypeError(f"unexpected keyword argument {unknown[0]!r}")
    if keywords.get("missing") is not None:  # Filled gaps would be a component of their own.
        choice("--missing", keywords["missing"], ["drop"])
    options = Options(reading=reading, columns=take(ColumnOptions, keywords))
    with one_blas_thread():
        table = roles.read_table(data, options)
        # One component cannot collapse onto an outlier.
        measured = measurements_in(table, options.columns, every_row=search.numbers == range(1, 2))
        fitted = estimating.estimate(measured, search, reading.na)
        return as_result(Mixture, fitted, points=estimating.rows_to_plot(measured))


def build_mixture(content: storage.Content, path: Path) -> Mixture:
    return as_result(Mixture, storage.build(FittedMixture, FittedMixture.check, content, path))
