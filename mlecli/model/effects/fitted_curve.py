"""For a model of one column: its curve, and a sample of the rows to draw beneath it."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from mlecli.arrays import Floats, Ints, Mask
from mlecli.design.encoder import Encoder, Gaps
from mlecli.design.used_rows import UsedRows
from mlecli.model.effects.answers import Answered, Asking, answer_on
from mlecli.model.fitted import Fitted
from mlecli.reading import Chunk
from mlecli.rows.block import in_sample
from mlecli.rows.subset import filtered

CURVE_ROWS, CURVE_POINTS, MOST_LEVELS = 10_000, 121, 30


@dataclass(frozen=True)
class FittedCurve:
    means: Answered
    x: Floats
    """Each row's number, or the place of its level."""
    y: Floats
    """A number or a share, or the place of a class. A rate is brought to the mean exposure."""
    weight: Floats


def fitted_curve(model: Fitted, used: UsedRows) -> FittedCurve | None:
    recipe, ranges = model.recipe, model.training.ranges if model.training else {}
    names = {name for f in recipe.features for part in f.parts for name in part.columns()}
    if len(names) != 1 or all(each.status == "aliased" for each in model.estimates):
        return None
    (name,) = names
    if name in ranges:
        values = np.unique(np.linspace(*ranges[name], CURVE_POINTS))
    elif name not in recipe.factors or len(recipe.factors[name].levels) > MOST_LEVELS:
        return None
    table = filtered(used.table, partial(_sampled, used.gaps, CURVE_ROWS / model.rows.used))
    table = replace(table, columns=[c for c in table.columns if c.name in recipe.columns])
    sample = UsedRows(table, recipe)
    asking = Asking(at={name: values if name in ranges else None}, missing="drop")
    parts = sample.map(partial(_points, Encoder(recipe, sample.columns), name))
    x, y, weight, offset = np.hstack(list(parts))
    if model.likelihood.link_function.of_rates:
        exposure = np.exp(offset - offset.max())
        mean = np.average(exposure, weights=weight)
        y, weight = y * mean / exposure, weight * exposure
    drawn = np.isfinite(x + y)
    return FittedCurve(
        answer_on(model, table, recipe.weights, asking), x[drawn], y[drawn], weight[drawn]
    )


def _sampled(gaps: Gaps, share: float, chunk: Chunk) -> Mask:
    return gaps.kept(chunk) & in_sample(chunk.start + np.arange(len(chunk)), share)


def _points(encoder: Encoder, name: str, chunk: Chunk, index: Ints) -> Floats:
    values, trials, offset = encoder.values, encoder.trials(chunk), encoder.offset(chunk)
    x = encoder.level_positions(chunk, name) if name in values.text else values.cells(chunk, name)
    y, weight = encoder.target(chunk), values.weights(chunk)
    if trials is not None:
        y, weight = y / np.where(trials > 0, trials, np.nan), weight * trials
    return np.array([x, y, weight, np.zeros(len(y)) if offset is None else offset[0]])
