"""From a table and the options to the rows of a fit, checked, coded, shifted and scaled."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from mlecli.arrays import Floats, Ints, Mask
from mlecli.design import checks, coding, formula, gaps, groupings, offsets, ordering, roles
from mlecli.design.encoder import Encoder, Gaps, Scaling
from mlecli.design.expressions import Expression
from mlecli.design.moments import Moments, Totals, measure
from mlecli.design.recipe import Recipe
from mlecli.design.tabulation import Tabulation, tabulate
from mlecli.design.used_rows import UsedRows
from mlecli.design.weights import settle_weights
from mlecli.errors import listing
from mlecli.likelihoods import LIKELIHOODS, Likelihood
from mlecli.machine import reserve
from mlecli.options import Options
from mlecli.reading import Chunk, Table
from mlecli.rows.block import Block
from mlecli.rows.partitions import chunks_of
from mlecli.rows.passes import Builder, Dimensions, Rows

ROUNDING = 16 * float(np.finfo(np.float64).eps)
"""The relative error of a value that was written out with 15 digits and read back."""


@dataclass(frozen=True)
class Design:
    recipe: Recipe
    likelihood: Likelihood
    scaling: Scaling
    rows: Rows
    intercept_rows: Rows
    """The same rows, with an intercept and no features."""
    totals: Totals
    spread: Floats
    """What standardising divides each column by: 1 for indicators that stay 0/1."""
    size: Floats
    """Each column's root mean square, which sets its rounding error."""
    target_spread: float
    target_size: float
    clusters: int
    """With two cluster columns, the fewer."""
    notes: tuple[str, ...]
    dropped: tuple[str, ...]
    """Those of the notes that say which rows are not used. A refusal may be due to that."""
    cluster_ways: tuple[Ints, ...] = ()
    """For each cluster column, the cluster of each code that a block holds."""

    @property
    def constant(self) -> Mask:
        return np.asarray(self.spread <= ROUNDING * self.size)


@dataclass(frozen=True)
class Survey:
    """What is known of a table before a noise model and a prior are chosen."""

    used: UsedRows
    tabulation: Tabulation
    notes: tuple[str, ...]
    dropped: tuple[str, ...]
    """Those of the notes that say which rows are not used."""

    @property
    def default_noise(self) -> str:
        return coding.default_noise(self.tabulation, self.used.recipe)


def survey(table: Table, options: Options) -> Survey:
    """The draft of the recipe is completed step by step, each from the rows that are used."""
    assigned = roles.assign(table, options.columns)
    used = UsedRows(table, assigned.recipe)
    checks.check_columns(used, options.columns.formula)
    groupings.check_declared(used.recipe)
    dropped = gaps.account_for_rows(used, options.columns)
    recipe = settle_weights(used, options.columns.weights_are)
    recipe, filled = gaps.learn_fills(UsedRows(table, recipe))
    if options.columns.formula is not None:
        recipe = formula.learn(UsedRows(table, recipe))
    used = UsedRows(table, gaps.with_indicators(recipe, filled))
    tabulation = tabulate(
        used, options.noise is not None and LIKELIHOODS[options.noise].support.labelled
    )
    read = [note for name in recipe.columns for note in used.columns[name].notes]
    notes = (*table.notes, *read, *assigned.notes, *dropped, *gaps.fill_notes(recipe, filled))
    return Survey(used, tabulation, notes, dropped)


def build(surveyed: Survey, options: Options) -> Design:
    used, tabulation = surveyed.used, surveyed.tabulation
    noise = options.noise or surveyed.default_noise
    likelihood = coding.code_target(used, tabulation, noise, options, surveyed.dropped)
    recipe = replace(used.recipe, classes=likelihood.classes)
    first = coding.references(options.columns, used)
    names = [feature.name for feature in recipe.features] if options.prior.prior else []
    exempt = roles.named(options.prior.unpenalized, names)
    features = coding.code_features(recipe, tabulation, first, set(names) - set(exempt))
    coding.check_widths(features, options.columns.formula)
    recipe = replace(recipe, features=features, groups=groupings.coded(used, tabulation, first))
    clustering = groupings.Clustering.of(used, recipe.groups)
    clusters = clustering.coder if clustering else None
    encoder = Encoder(replace(recipe, groups=()), used.columns)
    raw = _rows(surveyed, encoder, tabulation.rows)
    moments, totals = measure(raw, likelihood)
    checks.check_values(used, encoder, likelihood, moments, totals)
    if not options.prior.on_chances:
        checks.check_outcomes(recipe, likelihood, totals)
    if recipe.weights_are == "sampling":  # The sum of the scaled weights, without its rounding.
        totals = replace(totals, n=float(tabulation.rows))
    scaling = _scaling(encoder, likelihood, moments)
    spread, size = np.ones(recipe.width), np.zeros(recipe.width)
    spread[encoder.at], size[encoder.at] = moments.spread[:-2], moments.size[:-2]
    bare = replace(recipe, features=(), intercept=True, groups=())
    notes = list(surveyed.notes)
    if single := [feature.name for feature in features if not feature.width]:
        notes.append(f"{listing(single)} left out: a single level")
    notes += ordering.notes(recipe, options.columns.order)
    if likelihood.quadratic and likelihood.link_function.in_target_units:
        notes += _about_a_logged_target(recipe)
    if not (link := likelihood.link_function).in_target_units:
        notes += offsets.check_logged(used, encoder, link.of_rates)
    elif recipe.exposure:
        notes.append(
            f"Under {noise} noise {recipe.offset_name} is added to the mean: it is no rate"
        )
    return Design(
        recipe,
        likelihood,
        scaling,
        _rows(surveyed, Encoder(recipe, used.columns, scaling, clusters), totals.n),
        _rows(surveyed, Encoder(bare, used.columns, _for_intercept(scaling), clusters), totals.n),
        totals,
        spread,
        size,
        float(moments.spread[-2]),
        float(moments.size[-2]),
        min(clustering.counts) if clustering else 0,
        tuple(notes),
        surveyed.dropped,
        tuple(clustering.ways) if clustering else (),
    )


def _about_a_logged_target(recipe: Recipe) -> list[str]:
    columns, expression = recipe.target.columns(), recipe.target.expression
    if len(columns) != 1 or expression not in [
        Expression.of(logarithm, Expression(columns[0])) for logarithm in ("log", "log2", "log10")
    ]:
        return []
    return [
        f"Predictions are of {recipe.target.name}. With {columns[0]} as the target, --noise "
        "lognormal fits the same line and predicts in its own units"
    ]


def _for_intercept(scaling: Scaling) -> Scaling:
    return replace(scaling, shift=np.zeros(1), scale=np.ones(1))


def _rows(surveyed: Survey, encoder: Encoder, weight: float) -> Rows:
    table = surveyed.used.table
    chunks = chunks_of(table)
    dense, factors = len(encoder.at), len(encoder.coded)
    reserve(
        6 * dense * table.rows / len(chunks),
        f"Writing out {dense:,} columns",
        "Use fewer features, or fewer levels in the formula's interactions.",
    )
    shape = Dimensions(
        surveyed.tabulation.rows, weight, encoder.recipe.width, dense, factors, table.budget
    )
    return Rows(chunks, shape, Builder(partial(_encode, surveyed.used.gaps, encoder)))


def _encode(gaps: Gaps, encoder: Encoder, chunk: Chunk, share: float) -> Block:
    return encoder.block(*gaps.without(chunk, share))


def _scaling(encoder: Encoder, likelihood: Likelihood, moments: Moments) -> Scaling:
    recipe, at = encoder.recipe, encoder.at
    shift, scale = np.zeros(recipe.width), np.ones(recipe.width)
    if not recipe.intercept:
        scale[at] = moments.size[:-2]
        return Scaling(shift, _power_of_two(scale))
    shift[at], scale[at] = moments.mean[:-2], moments.spread[:-2]
    shift[0] = 0
    # A mean's last digits depend on how the rows were cut into blocks. With them cleared, the
    # columns do not, and nor does the choice among equal optima.
    grid = _power_of_two(scale) * 2.0**-36
    shift = np.where(scale > 0, np.rint(shift / grid) * grid, shift)
    # Shifting by a mean that one outlier has dragged away would cost the other rows their digits.
    far = abs(moments.mean[-2]) > 10 * moments.spread[-2]
    target_shift = (
        float(moments.mean[-2]) if far and likelihood.link_function.in_target_units else 0.0
    )
    return Scaling(shift, _power_of_two(scale), target_shift, float(moments.mean[-1]))


def _power_of_two(values: Floats) -> Floats:
    return np.exp2(np.rint(np.log2(np.where(values > 0, values, 1.0))))
