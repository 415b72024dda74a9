"""Which kind of point fit a call has, and the kinds that differ from the usual one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import stats

from mlecli.arrays import Floats
from mlecli.design import building
from mlecli.design.building import Survey
from mlecli.design.used_rows import UsedRows
from mlecli.featureless import mean
from mlecli.featureless.coin import Coin
from mlecli.likelihoods import Likelihood
from mlecli.model.fitted import Fitted
from mlecli.optimum import formulation
from mlecli.optimum.formulation import Formulation
from mlecli.options import Options
from mlecli.rows.passes import Rows
from mlecli.sampling.point_fit import PointFit, check_request


def point_fit(surveyed: Survey, options: Options) -> PointFit:
    if options.prior.on_chances:
        return CoinFit.of_coin(Coin.of(surveyed, options))
    if options.prior.prior_mean is not None:
        design, setup = mean.formulated(surveyed, options)
        check_request(design, options)
        return PointFit(design, options, setup)
    return PointFit.of(building.build(surveyed, options), options)


@dataclass(frozen=True)
class CoinFit(PointFit):
    """A beta or Dirichlet prior is, in the log-odds, a flat one beside its counts as more data."""

    coin: Coin

    @classmethod
    def of_coin(cls, coin: Coin) -> "CoinFit":
        design, shares = coin.design, coin.posterior / coin.posterior.sum()
        check_request(design, coin.options)
        rows = Rows.of([coin.as_rows(coin.posterior)], design.rows.shape.budget)
        totals = replace(design.totals, mean=shares[-design.likelihood.outputs :])
        problem = formulation.intercept_only(replace(design, intercept_rows=rows, totals=totals))
        setup = Formulation(problem, np.zeros(1), np.ones(1, dtype=bool), {})
        return cls(design, coin.options, setup, coin)

    def start(self) -> tuple[Floats, Likelihood]:
        return self.setup.problem.start.copy(), self.design.likelihood

    def frozen(self, used: UsedRows, typical: Likelihood, scale: float) -> Fitted:
        return replace(self.coin.frozen(used), update=None)

    def penalty(self, beta: Floats) -> float:
        extra = self.coin.as_rows(self.coin.prior_counts - 1)
        return float(
            self.design.likelihood.deviance(extra.eta(beta), extra.response) @ extra.weight
        )

    def notes(self) -> Iterator[str]:
        yield "This posterior is conjugate, so mlecli fit gives it exactly"

    def coefficient_priors(self) -> Iterator[tuple[str, str]]:
        yield "p", self.coin.words(self.coin.prior_counts)

    def featureless_priors(
        self, keys: Sequence[tuple[str, str | None]]
    ) -> dict[int, tuple[Floats, Floats]]:
        grid, counts = np.linspace(0, 1, 2001), self.coin.prior_counts
        places = range(self.design.likelihood.outputs, len(keys))
        return {
            place: (grid, stats.beta.pdf(grid, count, counts.sum() - count))
            for place, count in zip(places, counts[-len(places) :], strict=True)
        }
