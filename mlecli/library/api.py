"""The library's front: each command is one of these calls, and each result is one of these.

The solvers, and SciPy with them, are imported only by the calls that fit.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mlecli.cluster import on_cluster
from mlecli.design import building, roles
from mlecli.errors import BadInput
from mlecli.library.usable import Reported, Usable, as_frame, as_result
from mlecli.machine import one_blas_thread
from mlecli.model import scoring, storage
from mlecli.model.fitted import Fitted
from mlecli.model.predicting import Prediction
from mlecli.options import Names, Options, take
from mlecli.reading import ReadOptions, Source
from mlecli.report import group_records, records
from mlecli.workflows import inspecting
from mlecli.workflows.ranking import Compared

if TYPE_CHECKING:
    from pandas import DataFrame

    from mlecli.library.effects_api import Effects
    from mlecli.library.mixture_api import Mixture
    from mlecli.report.plots.page import Poster
    from mlecli.report.terminal.layout import Page
    from mlecli.workflows.diagnostics import Diagnostics


@dataclass(frozen=True, repr=False)
class Score(Reported, scoring.Scored):
    """A model's performance on new rows."""

    @property
    def summary(self) -> "DataFrame":
        return as_frame(records.score_rows(self))

    def to_dict(self) -> dict[str, Any]:
        """What `mlecli score --format json` prints."""
        return records.score_document(self)

    def page(self, whole: bool = False) -> "Page":
        from mlecli.report.terminal.other_screens import score_report

        return score_report(self)

    def csv_rows(self) -> records.Records:
        return records.score_rows(self)

    def plot(self, path: str | PathLike[str]) -> None:
        """Draw the ROC and calibration curves, as PNG, SVG or PDF."""
        from mlecli.report.plots.drawing import draw_poster

        def poster() -> "Poster":
            from mlecli.report.plots.score_panels import score_poster

            return score_poster(self)

        if not self.rankings:
            raise BadInput("A plot needs figures from the rows.", "Score with diagnostics=True.")
        draw_poster(poster, Path(path))


@dataclass(frozen=True, repr=False)
class Comparison(Reported, Compared):
    """Candidate models, the best first."""

    @property
    def models(self) -> "DataFrame":
        return as_frame(records.candidate_rows(self))

    def to_dict(self) -> dict[str, Any]:
        """What `mlecli compare --format json` prints, apart from the command."""
        return records.comparison_document(self)

    def page(self, whole: bool = False) -> "Page":
        from mlecli.report.terminal.other_screens import comparison_report

        return comparison_report(self)


@dataclass(frozen=True, repr=False)
class Inspection(Reported, inspecting.Inspected):
    """How each column is read, and the part that it would play."""

    @property
    def table(self) -> "DataFrame":
        return as_frame(records.column_rows(self))

    def to_dict(self) -> dict[str, Any]:
        """What `mlecli inspect --format json` prints."""
        return records.inspection_document(self)

    def page(self, whole: bool = False) -> "Page":
        from mlecli.report.terminal.other_screens import inspection_report

        return inspection_report(self)


@dataclass(frozen=True)
class Model(Fitted, Usable):
    """A certified fit. `print` it for the report."""

    diagnostics: "Diagnostics | None" = field(default=None, compare=False)

    @property
    def coefficients(self) -> "DataFrame":
        """One row for each term."""
        frame = as_frame(records.term_rows(self))
        figures = frame.columns.difference(["term", "class", "status"])
        return frame.astype(dict.fromkeys(figures, "float64"))

    @property
    def summary(self) -> "DataFrame":
        """One row for the whole model."""
        return as_frame([records.model_row(self)])

    @property
    def levels(self) -> "DataFrame":
        """One row for each effect of each level of each group, random or absorbed."""
        groups = group_records.each_group(self)
        rows = ((g.name, row) for g, own in groups for row in group_records.level_rows(g, own))
        return as_frame([{"group": name} | row for name, row in rows])

    @property
    def tests(self) -> "DataFrame":
        """One row for the test of all features together, and one for each under `test_terms`."""
        return as_frame(records.test_rows(self))

    def to_dict(self) -> dict[str, Any]:
        """What `mlecli fit --format json` prints."""
        return records.fit_document(self)

    __repr__ = Usable.__repr__

    def page(self, whole: bool = False) -> "Page":
        from mlecli.report.terminal import posterior_screen, screen, update_screen

        if self.sampling is not None:
            return posterior_screen.posterior_report(self, self.sampling, whole)
        if self.update is not None:
            return update_screen.update_report(self, self.update, whole)
        return screen.fit_report(self, whole)

    def csv_rows(self) -> records.Records:
        return records.table_rows(self)

    def derivation(self) -> "Page":
        from mlecli.report.terminal import explain, posterior_screen, update_screen

        if self.sampling is not None:
            return posterior_screen.posterior_derivation(self, self.sampling)
        if self.update is not None:
            return update_screen.update_derivation(self, self.update)
        return explain.derivation(self)

    def _prediction(self, data: Source, reading: ReadOptions, level: float | None) -> Prediction:
        return Prediction(self, data, reading, level)

    def score(self, data: Source, **keywords: Any) -> Score:
        """The keywords are the options of `mlecli score`. A plot needs `diagnostics=True`."""
        with on_cluster(data, keywords) as data, one_blas_thread():
            options = take(scoring.ScoreOptions, keywords)
            return as_result(Score, scoring.score(self, data, ReadOptions(**keywords), options))

    def effects(self, data: Source, **keywords: Any) -> "Effects":
        """The keywords are the options of `mlecli effects`."""
        from mlecli.library.effects_api import Effects
        from mlecli.model.effects.answers import Asking, answer

        with on_cluster(data, keywords) as data, one_blas_thread():
            asking = take(Asking, keywords)
            return as_result(Effects, answer(self, data, ReadOptions(**keywords), asking))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model as JSON: whole or not at all, and over nothing but another model."""
        storage.save(self, Fitted, "fit", Path(path))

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
    from mlecli.groups import check_clusters, fitter_for

    with on_cluster(data, keywords) as data, one_blas_thread():
        options = Options.of(keywords)
        survey = building.survey(roles.read_table(data, options), options)
        if options.prior.on_chances or options.prior.prior_mean is not None:
            return _without_features(survey, options)
        check_clusters(survey.used.recipe, options)
        fitter = fitter_for(building.build(survey, options), options)
        frozen, diagnostics = fitter.frozen(survey.used), None
        if options.inference.diagnostics:
            from mlecli.workflows.diagnostics import diagnose

            diagnostics = diagnose(fitter, frozen, survey.used)
    return as_result(Model, frozen, diagnostics=diagnostics)


def _without_features(survey: building.Survey, options: Options) -> Model:
    from mlecli.featureless.coin import Coin
    from mlecli.featureless.mean import MeanFit
    from mlecli.workflows.diagnostics import Diagnostics

    fit = (Coin if options.prior.on_chances else MeanFit).of(survey, options)
    frozen, diagnostics = fit.frozen(survey.used), None
    if options.inference.diagnostics:
        diagnostics = Diagnostics(np.ones(1), None, (), None, None, bayes=fit.curves())
    return as_result(Model, frozen, diagnostics=diagnostics)


def mixture(data: Source, **keywords: Any) -> "Mixture":
    """Find Gaussian components in the columns of numbers.

    The keywords are the options of `mlecli mixture`. It raises as `fit` does.
    """
    from mlecli.library.mixture_api import fit_mixture

    with on_cluster(data, keywords) as data:
        return fit_mixture(data, keywords)


def load(path: str | PathLike[str]) -> "Model | Mixture":
    """Open a saved model."""
    content = storage.content_of(path := Path(path))
    if content.get("kind") == "mixture":
        from mlecli.library.mixture_api import build_mixture

        return build_mixture(content, path)
    return as_result(Model, storage.build_fit(content, path))


def compare(
    data: Source,
    *,
    noise: Names | None = None,
    prior: Names | None = None,
    **keywords: Any,
) -> Comparison:
    """Rank the named noise models and priors, or all that suit, by held-out log-likelihood."""
    from mlecli.workflows import comparing

    with on_cluster(data, keywords) as data, one_blas_thread():
        # Each candidate replaces this prior with its own.
        given: Mapping[str, Any] = {**keywords, "prior": "gaussian"}
        return as_result(Comparison, comparing.compare(data, noise, prior, Options.of(given)))


def inspect(data: Source, **keywords: Any) -> Inspection:
    """Say how `fit` would read and use each column."""
    with on_cluster(data, keywords) as data:
        return as_result(Inspection, inspecting.inspect(data, Options.of(keywords)))
