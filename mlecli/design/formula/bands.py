"""R's `cut`: a number as a label for the band that it falls in."""

import sys
from functools import partial
from itertools import pairwise

import numpy as np

from mlecli.arrays import Floats, Mask
from mlecli.design.expressions import Expression
from mlecli.design.formula.arguments import LONGEST_SEQUENCE, Argument
from mlecli.design.formula.syntax import refusal
from mlecli.design.quantiles import quantiles
from mlecli.design.values import Values
from mlecli.errors import BadInput, counted
from mlecli.reading import Chunk, number_label

OVERHANG = 1e-3
"""Bands of equal width reach this share of the range past the least and greatest values."""


def bands(
    x: Argument,
    breaks: tuple[float, ...] = (),
    labels: tuple[str, ...] | None = None,
    include_lowest: bool = False,
    right: bool = True,
) -> list[Expression]:
    edges, names = _equal_edges(x, breaks[0]) if len(breaks) == 1 else _given_edges(x, breaks)
    intervals = [f"({a},{b}]" if right else f"[{a},{b})" for a, b in pairwise(names)]
    # Moving an edge by the least amount that there is puts a value on its other side.
    edges = edges if right else np.nextafter(edges, -np.inf)
    if include_lowest and right:
        edges[0], intervals[0] = np.nextafter(edges[0], -np.inf), f"[{intervals[0][1:]}"
    elif include_lowest:
        edges[-1], intervals[-1] = np.nextafter(edges[-1], np.inf), f"{intervals[-1][:-1]}]"
    if labels is not None and not len(set(labels)) == len(labels) == len(intervals):
        raise refusal(f"{x.term} needs {counted(len(intervals), 'different label')}")
    finite = edges.clip(-sys.float_info.max, sys.float_info.max)  # A saved model has no infinity.
    band = Expression.of("band", x.expression, *finite, labels=labels or intervals)
    x.used.refuse(
        next(x.expression.columns()),
        partial(_in_no_band, x.used.values, band),
        f"no band of {x.term} holds it: they run from {intervals[0]} to {intervals[-1]}",
        "Widen the breaks (-Inf and Inf may be among them), or leave such rows out with --where.",
    )
    return [band]


def _given_edges(x: Argument, breaks: tuple[float, ...]) -> tuple[Floats, list[str]]:
    edges = np.unique(np.array(breaks, dtype=np.float64))
    if not breaks or len(edges) < len(breaks):
        raise refusal(f"{x.term} needs breaks that all differ", "Write cut(x, c(0, 18, 65, Inf)).")
    shown = [float(f"{edge:.15g}") for edge in edges]  # Less the rounding error of a quantile.
    shown = shown if len(set(shown)) == len(edges) else edges.tolist()
    return edges, [number_label(edge).replace("inf", "Inf") for edge in shown]


def _equal_edges(x: Argument, count: float) -> tuple[Floats, list[str]]:
    """Their names have three digits, or as many more as tell them apart."""
    if count not in range(2, LONGEST_SEQUENCE + 1):
        raise refusal(f"{x.term} must have a whole number of bands, 2 to {LONGEST_SEQUENCE:,}")
    low, high = quantiles(x.used, x.expression, np.array([0.0, 1.0]))
    edges = np.linspace(low, high, int(count) + 1)
    edges[[0, -1]] += OVERHANG * (high - low) * np.array([-1, 1])
    for digits in range(max(3, len(f"{np.abs(edges).max():.0f}")), 18):
        if len(set(names := [f"{edge:.{digits}g}" for edge in edges])) == len(edges):
            return edges, names
    raise BadInput(f"{x.term} has no range of values to work with.", "Leave it out.")


def _in_no_band(values: Values, band: Expression, chunk: Chunk) -> Mask:
    return np.isnan(values.of(band, chunk))
