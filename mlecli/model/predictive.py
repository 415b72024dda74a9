"""The posterior predictive distribution: the likelihood of a new row, averaged over the draws.

Rows are taken a few at a time, so that memory never holds draws times rows.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from mlecli.arrays import Floats
from mlecli.likelihoods import Likelihood, Response
from mlecli.model.applying import Applied
from mlecli.model.draws import of_levels
from mlecli.model.fitted import Fitted

SLAB_CELLS = 2_000_000


def log_densities(likelihoods: Sequence[Likelihood], etas: Floats, response: Response) -> Floats:
    """(draws, rows), from (draws, outputs, rows). Constants are included."""
    pairs = zip(likelihoods, etas, strict=True)
    own = [each.log_likelihood(each.deviance(eta, response), 1) for each, eta in pairs]  # type: ignore[arg-type]
    return np.asarray(own + likelihoods[0].best_log_likelihood(response))


def log_mean(logarithms: Floats) -> Floats:
    """Over the first axis."""
    return np.asarray(np.logaddexp.reduce(logarithms) - math.log(len(logarithms)))


class Predictive:
    def __init__(self, model: Fitted, level: float | None = None) -> None:
        assert model.draws is not None
        self.model, self.level, self.likelihoods = model, level, model.drawn_likelihoods
        self.moves = model.draws.beta - model.predictor.beta
        self.effect_moves = model.draws.effect_moves

    def _slabs(self, applied: Applied) -> Iterator[tuple[slice, Floats]]:
        """Some rows, and their (draws, outputs, rows) etas, less the target's shift."""
        depth = len(self.moves) * max(len(self.model.recipe.classes), 1)
        size = SLAB_CELLS // depth + 1
        for start in range(0, len(applied.usable), size):
            rows = slice(start, start + size)
            moves = applied.x.take(rows).times(self.moves)
            if (levels := applied.levels) is not None:
                moves += of_levels(self.effect_moves, levels.codes[:, rows], levels.z[:, rows])
            yield rows, applied.eta[:, rows] + np.where(applied.usable[rows], moves, 0.0)

    def _expected(self, etas: Floats) -> Floats:
        pairs = zip(self.likelihoods, etas + self.model.predictor.target_shift, strict=True)
        return np.array([each.expected(eta) for each, eta in pairs])

    @np.errstate(all="ignore")  # Rows that are not usable may hold anything.
    def scores(self, applied: Applied, response: Response) -> tuple[Floats, Floats]:
        """What is expected, as (any, rows), and each row's log-likelihood."""
        means, logarithms = [], []
        for rows, etas in self._slabs(applied):
            trials = None if response.trials is None else response.trials[rows]
            some = Response(np.where(applied.usable[rows], response.y[rows], 0.0), trials)
            means.append(self._expected(etas).mean(axis=0))
            logarithms.append(log_mean(log_densities(self.likelihoods, etas, some)))
        return np.hstack(means), np.hstack(logarithms)

    def figures(self, applied: Applied) -> tuple[Floats, Floats]:
        """What is expected, as (any, rows); and at a level, the lower and then the upper ends."""
        means, ends = [], [np.empty((0, 0))] * (self.level is None)
        for _, etas in self._slabs(applied):
            expected = self._expected(etas)
            means.append(expected.mean(axis=0))
            if self.level is not None:
                # A label or a share of trials has its probability's interval.
                is_number = self.model.likelihood.support.plain_numbers
                spread = self._targets(etas) if is_number else expected
                tails = [(1 - self.level) / 2, (1 + self.level) / 2]
                ends.append(np.vstack([*np.quantile(spread, tails, axis=0, method="inverted_cdf")]))
        return np.hstack(means), np.hstack(ends)

    @cached_property
    def _shares(self) -> Floats:
        """For each draw, the quantile of the noise that it gets. They are evenly spaced, and the
        same for every row, so that a row's interval depends on nothing but the row."""
        count = len(self.likelihoods)
        return (np.random.default_rng(0).permutation(count) + 0.5) / count

    @cached_property
    def _noise(self) -> Floats:
        """Where eta only shifts or scales the target: what those quantiles add to eta."""
        at_zero = self._quantiles(np.zeros((len(self.likelihoods), 1, 1)))
        return self.model.likelihood.link_function.eta(at_zero)

    def _quantiles(self, etas: Floats) -> Floats:
        nothing = Response(np.zeros(etas.shape[-1]))
        each = zip(self.likelihoods, etas, self._shares, strict=True)
        return np.array([[drawn.law(eta, nothing).ppf(share)] for drawn, eta, share in each])

    def _targets(self, etas: Floats) -> Floats:
        """A new target for each draw and row."""
        likelihood, etas = self.model.likelihood, etas + self.model.predictor.target_shift
        if likelihood.support.continuous:
            return likelihood.link_function.mean(etas + self._noise)
        return self._quantiles(etas)
