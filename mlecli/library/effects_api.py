"""The library's results that are made from fitted models: effects, and models side by side."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mlecli.errors import BadInput
from mlecli.library.usable import Reported, as_frame
from mlecli.model.effects.answers import Answered
from mlecli.model.fitted import Fitted
from mlecli.report import effects_records, records

if TYPE_CHECKING:
    from pandas import DataFrame

    from mlecli.report.plots.page import Poster
    from mlecli.report.terminal.layout import Page

FIGURES = ("estimate", "std_error", "ci_low", "ci_high", "p_value", "df")


@dataclass(frozen=True, repr=False)
class Effects(Reported, Answered):
    """Average slopes, differences or predictions, on the scale of the target."""

    @property
    def table(self) -> "DataFrame":
        return as_frame(self.csv_rows()).astype(dict.fromkeys(FIGURES, "float64"))

    def to_dict(self) -> dict[str, Any]:
        """What `mlecli effects --format json` prints."""
        return effects_records.effects_document(self)

    def csv_rows(self) -> records.Records:
        return effects_records.effect_rows(self)

    def page(self, whole: bool = False) -> "Page":
        from mlecli.report.terminal.effects_screen import effects_report

        return effects_report(self, whole)

    def plot(self, path: str | PathLike[str]) -> None:
        """Draw the curves, or else the table, as PNG, SVG or PDF."""
        from mlecli.report.plots.drawing import draw_poster

        def poster() -> "Poster":
            from mlecli.report.plots.effects_panels import effects_poster

            return effects_poster(self)

        draw_poster(poster, Path(path))


@dataclass(frozen=True, repr=False)
class SideBySide(Reported):
    """Several fits in one table."""

    models: Mapping[str, Fitted]

    @property
    def table(self) -> "DataFrame":
        """One row for each term of each model."""
        return as_frame(self.csv_rows()).astype(dict.fromkeys(FIGURES, "float64"))

    @property
    def notes(self) -> list[str]:
        from mlecli.report.terminal.side_by_side import side_by_side_notes

        return side_by_side_notes(self.models)

    def to_dict(self) -> dict[str, Any]:
        """What `mlecli show A B --format json` prints."""
        fits = [{"name": name} | records.fit_document(m) for name, m in self.models.items()]
        return {"models": fits, "notes": self.notes}

    def csv_rows(self) -> records.Records:
        rows = [
            {"model": name} | row
            for name, model in self.models.items()
            for row in records.term_rows(model)
        ]
        every = dict.fromkeys(key for row in rows for key in row)
        return [every | row for row in rows]

    def page(self, whole: bool = False) -> "Page":
        from mlecli.report.terminal.side_by_side import side_by_side_report

        return side_by_side_report(self.models, whole)


def side_by_side(
    models: Mapping[str, Fitted] | Sequence[Fitted], *, exponentiate: bool = False
) -> SideBySide:
    """The models of a list are numbered. Ratios are shown if all of the fits asked for them."""
    if not isinstance(models, Mapping):
        models = {f"({place})": model for place, model in enumerate(models, start=1)}
    if not models:
        raise BadInput("There are no models to set side by side.")
    for name, model in models.items():
        if not isinstance(model, Fitted):
            raise BadInput(
                f"{name!r} is no regression, so it has no terms.", "Show it alone, with no ratios."
            )
    return SideBySide(
        {str(name): m.with_ratios() if exponentiate else m for name, m in models.items()}
    )
