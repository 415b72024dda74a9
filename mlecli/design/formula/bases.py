"""R's `bs` and `ns`: the columns of a spline, with knots at quantiles of the rows used."""

import numpy as np

from mlecli.arrays import Floats
from mlecli.design.expressions import Expression
from mlecli.design.formula.arguments import Argument
from mlecli.design.formula.syntax import refusal
from mlecli.design.quantiles import quantiles
from mlecli.design.splines import spline
from mlecli.errors import BadInput

MOST_COLUMNS, MOST_SPLINE_DEGREE = 100, 10
CUBIC = 3
Numbers = tuple[float, ...]


def b_spline(
    x: Argument,
    df: float | None = None,
    knots: Numbers | None = None,
    degree: float = CUBIC,
    intercept: bool = False,
    boundary_knots: Numbers | None = None,
) -> list[Expression]:
    if degree not in range(1, MOST_SPLINE_DEGREE + 1):
        raise refusal(
            f"the degree in {x.term} must be a whole number from 1 to {MOST_SPLINE_DEGREE}"
        )
    every = _knots(x, df, knots, boundary_knots, int(degree), int(degree + intercept))
    singles = np.eye(len(every) - int(degree) - 1)[0 if intercept else 1 :]
    return [Expression.of("spline", x.expression, degree, *every, *row) for row in singles]


def natural_basis(
    x: Argument,
    df: float | None = None,
    knots: Numbers | None = None,
    intercept: bool = False,
    boundary_knots: Numbers | None = None,
) -> list[Expression]:
    """The combinations of cubic B-splines that have no curvature at the boundary knots."""
    every = _knots(x, df, knots, boundary_knots, CUBIC, int(1 + intercept))
    singles = np.eye(len(every) - CUBIC - 1)[0 if intercept else 1 :]
    curvatures = [spline(every[[0, -1]], CUBIC, *every, *row, derivative=2) for row in singles]
    straight = np.linalg.qr(curvatures, mode="complete").Q[:, 2:].T @ singles
    return [Expression.of("natural spline", x.expression, CUBIC, *every, *row) for row in straight]


def _knots(
    x: Argument,
    df: float | None,
    knots: Numbers | None,
    boundary: Numbers | None,
    degree: int,
    fewest: int,
) -> Floats:
    """All of them, with the boundary knots repeated. With no others there are `fewest` columns."""
    if df is not None and knots is not None:
        raise refusal(f"{x.term} has both df and knots", "Give one of them.")
    columns = fewest + len(knots or ()) if df is None else df
    if columns not in range(fewest, MOST_COLUMNS + 1):
        raise refusal(f"{x.term} must have a whole number of columns, {fewest} to {MOST_COLUMNS}")
    if boundary is not None and not (len(boundary) == 2 and np.isfinite(boundary).all()):
        raise refusal(f"the Boundary.knots of {x.term} must be two numbers")
    shares = np.linspace(0, 1, 2 if knots else int(columns) - fewest + 2)
    within = (min(boundary), max(boundary)) if boundary else (-np.inf, np.inf)
    learnt = quantiles(x.used, x.expression, shares, within)
    low, high = within if boundary else learnt[[0, -1]]
    if not low < high or np.isnan(learnt).any():
        raise BadInput(f"{x.term} has no range of values to work with.", "Leave it out.")
    inner = np.sort(knots) if knots else _off_the_ends(x, learnt[1:-1], low, high)
    if len(inner) and not low < inner[0] <= inner[-1] < high:
        raise BadInput(
            f"The knots of {x.term} must lie strictly between {low:g} and {high:g}.",
            "Move them, or give Boundary.knots=c(LOW, HIGH).",
        )
    return np.concatenate([[low] * (degree + 1), inner, [high] * (degree + 1)])


def _off_the_ends(x: Argument, knots: Floats, low: float, high: float) -> Floats:
    """As from R 4.3, a quantile that ties with an end moves an eighth of the way to the next."""
    if not len(knots):
        return knots
    if knots[-1] == low or knots[0] == high:
        raise BadInput(
            f"So many rows have the value {knots[0]:g} that every knot of {x.term} falls on it.",
            "Place the knots yourself, with knots=c(A, B) in place of df.",
        )
    knots = np.where(knots == low, low + (knots[knots > low][0] - low) / 8, knots)
    return np.where(knots == high, high - (high - knots[knots < high][-1]) / 8, knots)
