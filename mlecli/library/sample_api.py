"""The library's front for the sampler. It is imported only when a posterior is drawn."""

from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mlecli.cluster import on_cluster
from mlecli.design import building, roles
from mlecli.errors import BadInput
from mlecli.library.api import Model
from mlecli.library.usable import as_result
from mlecli.machine import one_blas_thread
from mlecli.options import Options, take
from mlecli.reading import Source
from mlecli.sampling.sampler_options import SamplerOptions, check_options

if TYPE_CHECKING:
    from pandas import DataFrame

    from mlecli.report.plots.page import Poster
    from mlecli.sampling.pictured import Pictured


@dataclass(frozen=True, repr=False)
class Sample(Model):
    """Certified draws from a posterior. `print` it for the report."""

    columns: dict[str, Any] = field(default_factory=dict, compare=False)
    """Of the table of all the draws. A saved model keeps only enough to predict with."""
    pictured: "Pictured | None" = field(default=None, compare=False)

    @property
    def posterior(self) -> "DataFrame":
        """One row for each draw: `chain`, `draw`, and then all that is reported."""
        from pandas import DataFrame

        return DataFrame(self.columns)

    def write_draws(self, path: str | PathLike[str]) -> None:
        """Write that table as CSV or Parquet: whole or not at all, and over nothing but draws."""
        from mlecli.report.draws_file import write_draws

        write_draws(self.columns, Path(path))

    def plot(self, path: str | PathLike[str]) -> None:
        """Draw one page, as PNG, SVG or PDF. The call must have had `diagnostics=True`."""
        from mlecli.report.plots.drawing import draw_poster

        if (pictured := self.pictured) is None or (sampling := self.sampling) is None:
            raise BadInput("A plot needs figures from the rows.", "Sample with diagnostics=True.")

        def poster() -> "Poster":
            from mlecli.report.plots.posterior_panels import posterior_poster

            return posterior_poster(self, sampling, pictured)

        draw_poster(poster, Path(path))


def sample(data: Source, **keywords: Any) -> Sample:
    """Draw from the posterior, until the draws are certified.

    The keywords are the options of `mlecli sample`. It raises as `fit` does, and warns at the start
    of a run that will be long.
    """
    from mlecli.sampling import sampler
    from mlecli.sampling.pictured import pictured
    from mlecli.sampling.point_fits import point_fit

    wishes = take(SamplerOptions, keywords)
    with on_cluster(data, keywords) as data, one_blas_thread():
        check_options(options := Options.of(keywords))
        survey = building.survey(roles.read_table(data, options), options)
        run = sampler.run(point_fit(survey, options), wishes.ess)
        figures = pictured(run) if options.inference.diagnostics else None
        frozen = run.frozen(survey.used, wishes.loo)
    return as_result(Sample, frozen, columns=run.table(), pictured=figures)
