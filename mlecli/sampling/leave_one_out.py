"""The leave-one-out log-likelihood, by Pareto-smoothed importance sampling.

Leaving a row out divides the posterior by that row's likelihood, so the draws are reweighted and
nothing is refitted. The Pareto shape k of the weights' tail tells when that cannot be trusted. Of a
row that stands for several, one repeat is left out.
"""

import math
from functools import partial

import numpy as np
from arviz_stats.base import array_stats

from mlecli.arrays import Floats
from mlecli.model.draws import LeftOut
from mlecli.model.parts import finite
from mlecli.model.predictive import log_densities, log_mean
from mlecli.rows.block import Block
from mlecli.rows.passes import Rows
from mlecli.sampling.reported import Drawn

LARGEST_K = 0.7
EVEN = 0.5
"""If a row's log-likelihood varies less than this, its weights have no tail to smooth."""


def left_out(rows: Rows, drawn: Drawn, efficiency: float) -> LeftOut:
    """`efficiency` is the effective share of the draws."""
    limit = min(1 - 1 / math.log10(len(drawn.beta)), LARGEST_K)
    work = partial(_of_block, drawn, efficiency, limit)
    (n, total, squares, within), unreliable, worst = rows.sum(work, drawn.beta[..., 0].size // 4)
    error = math.sqrt(max(squares - total * total / n, 0) * n / max(n - 1, 1))
    return LeftOut(
        float(total), error, float(within - total), finite(max(worst)), limit, unreliable
    )


@np.errstate(all="ignore")
def _of_block(
    drawn: Drawn, efficiency: float, limit: float, block: Block
) -> tuple[Floats, int, list[float]]:
    densities = log_densities(drawn.likelihoods, drawn.eta(block), block.response)
    each, shapes = -log_mean(-densities), np.full(len(block), -np.inf)
    if (uneven := np.ptp(densities, axis=0) > EVEN).any():
        rough = densities[:, uneven].T
        weights, shapes[uneven] = array_stats.psislw(rough, efficiency)
        each[uneven] = np.logaddexp.reduce(weights + rough, axis=1)
    sums = np.array([np.ones(len(block)), each, each * each, log_mean(densities)]) @ block.weight
    return sums, int((~(shapes <= limit)).sum()), [float(np.nanmax(shapes, initial=-np.inf))]
