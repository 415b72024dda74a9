"""Do the data contradict the spread that the likelihood assumes?

Each row has a spread score, whose mean is the same in every row if the model is right. It is tested
for a trend in each column, in the prediction and in the leverage, and for its level where the
likelihood fixes that. Such sums are skewed, so each is referred to a gamma law of the same three
cumulants, and Bonferroni's bound allows for their number.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from mlecli.arrays import Floats
from mlecli.design.recipe import INTERCEPT
from mlecli.likelihoods import Likelihood, Response
from mlecli.rows.block import Block
from mlecli.rows.matrix import Matrix
from mlecli.solvers.problem import Problem
from mlecli.tails import skewed_tail

FALSE_ALARMS = 0.02
"""How often a model that is right may be doubted."""
OVERDISPERSION, UNDERDISPERSION = 0.009, 0.001
"""The parts of that which go to the level of the spread, where the likelihood fixes it."""
EVEN_HARM = 0.2
"""A symmetric column's part of the rest, where a skewed one gets up to 4 more."""
NO_VARIATION = 1e-9
FEWEST_SPARE_ROWS = 4
MOST_LEVERAGE = 0.95
"""The residual of a row past this is too near 0 to be scaled back up."""


def contradiction(
    problem: Problem,
    likelihood: Likelihood,
    beta: Floats,
    terms: Sequence[str],
    diagonal: Floats,
    advice: str,
) -> str | None:
    """In words, with the figure. `diagonal` is the Hessian's, in the free coefficients.

    `advice` is added, unless the data spread less than the likelihood allows.
    """
    no_rows = np.empty((likelihood.outputs, 0))
    kind = likelihood.spread_scores(no_rows, Response(no_rows[0], no_rows[0]), no_rows[0])
    if kind is None:
        return None
    precision = np.zeros(len(beta))
    precision[problem.free] = 1 / diagonal
    centre = float(beta[0]) if INTERCEPT in terms[:1] else 0.0
    work = partial(_sums, likelihood, beta[: problem.width], precision[: problem.width], centre)
    totals, first, second, third = problem.rows.sum(work, problem.rows.shape.dense + 20)
    n, score, variance, cumulant, squares, cubes, ratio = totals
    if n < FEWEST_SPARE_ROWS or not squares > 0 or variance < NO_VARIATION:
        return None

    allowed, pooled = FALSE_ALARMS, (1.0, 1.0)
    if not kind.pooled:
        allowed -= OVERDISPERSION + UNDERDISPERSION
        side = np.sign(score)
        tail = skewed_tail(abs(score) / np.sqrt(variance), side * cumulant / variance**1.5)
        if tail < (OVERDISPERSION if score > 0 else UNDERDISPERSION):
            words = f"the variance is {ratio / n:.3g} times that of {likelihood.name} noise"
            return words + advice if score > 0 else words
    else:
        mean = score / n
        pooled = squares / n - mean**2, cubes / n - 3 * mean * squares / n + 2 * mean**3

    # Each column is centred, so that only a trend counts.
    mean = first[1] / variance
    spread = second[0] - mean * first[1]
    skew = third - 3 * mean * second[1] + 3 * mean**2 * first[2] - mean**3 * cumulant
    places = np.flatnonzero(spread > NO_VARIATION * second[0])
    if not len(places) or pooled[0] <= NO_VARIATION * squares / n:
        return None
    trend, spread, skew = (first[0] - mean * score)[places], spread[places], skew[places]
    deviation = np.sqrt(pooled[0] * spread)
    scores = trend / deviation
    tails = skewed_tail(np.abs(scores), np.sign(scores) * pooled[1] * skew / deviation**3)

    # A spread that grows towards a column's long tail does the most harm, so it gets the most
    # doubt.
    lopsided = np.clip(skew / cumulant / (spread / variance) ** 1.5, -2, 2)
    harm = EVEN_HARM + np.square(np.maximum(lopsided * np.sign(scores), 0))
    chances = tails * (2 * EVEN_HARM + np.square(lopsided)).sum() / harm
    if chances.min() >= allowed:
        return None
    # A column is a plainer cause than the prediction or the leverage, which follow from it.
    worst = np.argmax(np.abs(scores) * (chances < allowed) * np.where(places < len(terms), 1.2, 1))
    causes = [*terms, "the prediction", "the distance from the columns' means"]
    cause = causes[places[worst]] if places[worst] < len(causes) else "a reference level"
    way = "grows" if scores[worst] > 0 else "shrinks"
    chance = f"p = {chances[worst]:.1g}" if chances[worst] > 1e-300 else "p < 1e-300"
    return f"the spread {way} with {cause} ({chance}){advice}"


def _sums(
    likelihood: Likelihood, beta: Floats, precision: Floats, centre: float, block: Block
) -> tuple[Floats, Floats, Floats, Floats]:
    """Totals; and for each column, sums of its first, second and third powers."""
    eta, squares = block.eta(beta[None]), block.x.squared()
    # As if the columns were orthogonal: the true leverage would cost as much as the fit.
    leverage = squares.times(precision) * likelihood.working_curvature(eta, block.response)[0, 0]
    taken = leverage if block.leverage is None else leverage + block.leverage
    left = 1 - np.minimum(taken, MOST_LEVERAGE)
    weight = block.weight * left * (taken < MOST_LEVERAGE)
    spread = likelihood.spread_scores(eta, block.response, left)
    assert spread is not None
    values = weight * np.array([spread.score, spread.variance, spread.third_cumulant])
    square = np.square(spread.score)
    totals = np.array([np.ones(len(block)), square, square * spread.score, spread.ratio]) @ weight

    factors = zip(block.x.codes, block.x.levels, strict=True)
    references = [columns[codes] == block.x.width for codes, columns in factors]
    more = Matrix.of(np.vstack([eta[0] - centre, leverage, *references]))
    sums = [_power_sums(block.x, squares, values), _power_sums(more, more.squared(), values)]
    first, second, third = (np.concatenate(parts, axis=-1) for parts in zip(*sums, strict=True))
    return np.r_[totals[0], values.sum(axis=1), totals[1:]], first, second, third


def _power_sums(x: Matrix, squares: Matrix, values: Floats) -> tuple[Floats, Floats, Floats]:
    cubes = replace(x, dense=x.dense * squares.dense)
    return (
        x.transposed_times(values),
        squares.transposed_times(values[1:]),
        cubes.transposed_times(values[2]),
    )
