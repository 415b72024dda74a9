"""Find the columns that earlier ones determine, and a well-conditioned basis for the others.

A Gram matrix sees only half the digits. So a column that it cannot tell from earlier ones is
replaced with its residual on them, computed from the rows, and the question is put again. A column
is aliased when that residual is no larger than the rounding of the values that went into it.
"""

from dataclasses import dataclass, field
from operator import attrgetter

import numpy as np

from mlecli.arrays import Floats, Ints
from mlecli.design.building import ROUNDING, Design
from mlecli.rows.passes import Rows
from mlecli.solvers import many_levels
from mlecli.solvers.basis import Basis
from mlecli.solvers.linalg import MOST_GROWTH, dependencies, invert, uncertified

MOST_ROUNDS = 60
MANY_COLUMNS = 500
NO_VARIATION = 1e-10
"""Of a column's sum of squares: as near to 0 as a Gram matrix can tell."""


@dataclass(frozen=True)
class Aliasing:
    basis: Basis = field(default_factory=Basis)
    aliases: dict[int, Floats] = field(default_factory=dict)
    """For each aliased column, the combination of it and earlier columns that is 0."""


def find(design: Design, rows: Rows, columns: Ints) -> Aliasing:
    """Among `columns` alone. `rows` are the design's.

    Schooling beside a person's indicators is what goes, wherever it stands. Losing one person's
    indicator instead would give it an estimate that means nothing.
    """
    found = _in_order(design, rows, columns)
    order = columns
    for feature, span in zip(design.recipe.features, design.recipe.spans, strict=True):
        if len(feature.parts) == 1 and feature.factors and found.aliases.keys() & set(span):
            late = np.isin(order, _constant_within(design, rows, columns, span))
            early = np.arange(len(order)) <= np.flatnonzero(np.isin(order, span)).max()
            order = np.r_[order[early & ~late], order[late], order[~early & ~late]]
    return found if (order == columns).all() else _in_order(design, rows, order)


def _constant_within(design: Design, rows: Rows, columns: Ints, span: range) -> Ints:
    """The earlier columns that a text column's levels seem to determine."""
    recipe = design.recipe
    own = np.isin(columns, span) | (columns < recipe.intercept)
    earlier = (columns < span.start) & ~own
    for feature, other in zip(recipe.features, recipe.spans, strict=True):
        if feature.factors and not feature.numbers and len(other) >= len(span):
            earlier &= ~np.isin(columns, other)  # Of two that say the same, the first stays.
    gram = rows.gram(columns)
    explained = invert(gram[np.ix_(own, own)]).root @ gram[np.ix_(own, earlier)]
    within = 1 - np.square(explained).sum(axis=0) / (gram.diagonal()[earlier] + 1e-300)
    return np.asarray(columns[earlier][within < NO_VARIATION])


def _in_order(design: Design, rows: Rows, columns: Ints) -> Aliasing:
    shape = rows.shape
    if len(columns) <= design.recipe.intercept or _plainly_sound(design, rows, columns):
        return Aliasing()
    rounding = (
        ROUNDING * np.sqrt(shape.weight) * np.maximum(design.size / design.scaling.scale, 0.1)
    )
    if shape.width - shape.dense > MANY_COLUMNS and _sound(rows, columns, rounding[columns]):
        return Aliasing()
    basis, aliases = Basis(), {}
    for _ in range(MOST_ROUNDS):
        gram = basis.of(rows).gram(columns)
        noise = rounding.copy()
        if basis:
            noise[basis.columns] = np.abs(basis.combinations) @ rounding
        while len(columns):
            suspects, combinations, residuals = dependencies(gram, MOST_GROWTH)
            # A suspect's residual is unreliable, but the column's own length bounds it.
            residuals[suspects] = np.sqrt(gram.diagonal()[suspects])
            aliased = residuals <= noise[columns]
            if not aliased.any():
                break
            for column in columns[aliased]:
                aliases[int(column)] = basis.original(np.eye(1, shape.width, column)[0])
            columns, gram = columns[~aliased], gram[np.ix_(~aliased, ~aliased)]
        if not len(columns) or not len(suspects):
            kept = np.isin(basis.columns, columns)
            return Aliasing(Basis(basis.columns[kept], basis.combinations[kept]), aliases)
        widened = np.zeros((len(suspects), shape.width))
        lengths = np.sqrt(gram.diagonal()[suspects] / shape.weight)
        widened[:, columns] = combinations / lengths[:, None]
        basis = basis.further(columns[suspects], widened)
    raise uncertified("the columns are too close to being combinations of one another")


def _sound(rows: Rows, columns: Ints, noise: Floats) -> bool:
    """Whether no column is near a combination of all the others, which is quick for levels."""
    inverse = many_levels.invert_arrow(
        many_levels.summed_arrow(rows, columns, attrgetter("weight"))
    )
    variances, squares = inverse.variances, inverse.diagonal
    modest = variances @ squares <= MOST_GROWTH**2
    return bool(modest and (np.minimum(1 / variances, squares) > np.square(noise)).all())


def _plainly_sound(design: Design, rows: Rows, columns: Ints) -> bool:
    """Columns that are far from dependent in a sample of the rows are so in all of them."""
    shape = rows.shape
    size = max(shape.rows // 50, 20 * len(columns), 2_000)
    if shape.factors or size > shape.rows // 5 or design.recipe.weights is not None:
        return False
    sample = rows.sample(size)
    spread = design.spread if design.recipe.intercept else design.size
    distinct = (spread > 1e4 * ROUNDING * design.size)[columns][design.recipe.intercept :].all()
    variances = invert(sample.gram(columns)).variances
    return bool(distinct and variances.max() * sample.shape.rows < 1e3)
