"""What the columns can support: their spreads, their rounding, and those that add nothing.

A column that is constant, or that the others determine, makes every covariance singular. So does
one that is so up to its rounding, once a component has narrowed to that.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from mlecli.arrays import Floats
from mlecli.design.building import ROUNDING
from mlecli.mixtures.em import NARROWEST_SPREAD
from mlecli.rows.block import Block
from mlecli.rows.passes import Rows

DISTINCT_VALUES = 2_000
"""The rounding of a column is the least gap among this many of its values, the lowest."""
DECILE_ROWS = 2_000
DECILE_RANGE = 2.563
"""From the first decile of a Gaussian to the last, in standard deviations."""
COLLINEAR = 1e-5
"""Of a column's typical spread: what the other columns may leave of it, and determine it."""
NEARLY_DETERMINED, ROUNDED_SUM = 0.1, 0.6
"""If they leave less than the first of its spread, the second of a step is put down to rounding:
a total of three rounded parts is off by 0.58 steps."""


@dataclass(frozen=True)
class ColumnProfile:
    """Of the columns, over all the rows."""

    mass: float
    effective_rows: float
    """Kish's: the rows of equal weight that would give as precise a mean."""
    mean: Floats
    root: Floats
    """R, with R'R the covariance. Unlike that, it keeps the digits of nearly collinear columns."""
    steps: Floats
    centre: Floats
    typical_spread: Floats
    """These two are from the first and last deciles, which no outlier moves."""

    @property
    def spread(self) -> Floats:
        return np.asarray(np.hypot.reduce(self.root, axis=0, initial=0.0))

    @property
    def size(self) -> Floats:
        """The root mean square."""
        return np.hypot(self.mean, self.spread)


@dataclass(frozen=True)
class _Sketch:
    """Of (1, x - origin). Its size does not grow with the rows, and two of them add up."""

    triangle: Floats
    lowest: list[Floats]

    def __add__(self, other: "_Sketch") -> "_Sketch":
        pairs = zip(self.lowest, other.lowest, strict=True)
        return _Sketch(
            _triangle(np.vstack([self.triangle, other.triangle])),
            [np.union1d(*pair)[:DISTINCT_VALUES] for pair in pairs],
        )


@np.errstate(all="ignore")
def profile_of(rows: Rows) -> ColumnProfile:
    # Measuring from the middle keeps the digits of a spread of 1 about a mean of 1e9.
    sample = rows.sample(DECILE_ROWS).gathered()
    low, high = np.quantile(
        sample.x.dense, [0.1, 0.9], axis=1, weights=sample.weight, method="inverted_cdf"
    )
    origin = (low + high) / 2
    sketch, mass, squares = rows.sum(partial(_sketch, origin))
    triangle = sketch.triangle / sketch.triangle[0, 0]
    mean, root = origin + triangle[0, 1:], triangle[1:, 1:]
    steps = np.array([_step(values) for values in sketch.lowest])
    steps = np.maximum(steps, 2 * ROUNDING * np.hypot(mean, np.linalg.norm(root, axis=0)))
    typical_spread = (high - low) / DECILE_RANGE
    return ColumnProfile(mass, mass**2 / squares, mean, root, steps, origin, typical_spread)


def _triangle(rows: Floats) -> Floats:
    return np.asarray(np.linalg.qr(rows, mode="r"))


@np.errstate(all="ignore")
def _sketch(origin: Floats, block: Block) -> tuple[_Sketch, float, float]:
    x, weight = block.x.dense, block.weight
    rooted = np.vstack([np.ones(len(block)), x - origin[:, None]]) * np.sqrt(weight)
    lowest = [np.unique(column)[:DISTINCT_VALUES] for column in x]
    sketch = _Sketch(_triangle(rooted.T), lowest)
    return sketch, float(weight.sum()), float(weight @ weight)


def _step(values: Floats) -> float:
    """The least gap between sorted `values`, apart from those of 0.1 + 0.2 and 0.3."""
    gaps = np.diff(values)
    gaps = gaps[gaps > ROUNDING * np.maximum(np.abs(values[1:]), np.abs(values[:-1]))]
    return float(gaps.min()) if len(gaps) else 0.0


def redundant(columns: ColumnProfile) -> dict[int, str]:
    """The columns to leave out, and why. Of those that say the same, the first stays."""
    spread, reasons = columns.spread, {}
    kept: list[int] = []
    for column in range(len(spread)):
        if spread[column] <= ROUNDING * abs(columns.mean[column]):
            reasons[column] = "it is constant"
        elif spread[column] <= NARROWEST_SPREAD * columns.steps[column]:
            reasons[column] = "its spread is within half a step of its values, as with 0 and 1"
        elif _is_determined(columns, kept, column):
            reasons[column] = "it is a linear combination of earlier columns, up to rounding"
        else:
            kept.append(column)
    return reasons


def _is_determined(columns: ColumnProfile, earlier: list[int], column: int) -> bool:
    """Whether a combination of it and the `earlier` ones is as near to 0 as rounding allows."""
    if not earlier:
        return False
    spread, together = columns.spread, [*earlier, column]
    root = columns.root[:, together] / spread[together]
    slopes = np.linalg.lstsq(root[:, :-1], root[:, -1])[0]
    residual = np.linalg.norm(root[:, -1] - root[:, :-1] @ slopes)
    coarsest = (np.abs(np.r_[slopes, 1]) * columns.steps[together] / spread[together]).max()
    rounding = (ROUNDED_SUM if residual < NEARLY_DETERMINED else NARROWEST_SPREAD) * coarsest
    return bool(
        residual <= max(rounding, COLLINEAR * columns.typical_spread[column] / spread[column])
    )
