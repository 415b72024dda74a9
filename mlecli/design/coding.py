"""From labels to numbers: the target's classes, and which levels of a text column get a term."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from mlecli.arrays import Mask
from mlecli.design import ordering
from mlecli.design.ordering import match_level
from mlecli.design.recipe import Factor, Feature, Recipe
from mlecli.design.refusals import leave_out, together
from mlecli.design.tabulation import MOST_CLASSES, Tabulation
from mlecli.design.used_rows import UsedRows
from mlecli.design.values import Values
from mlecli.errors import BadInput, NoEstimate, listing, shell_word
from mlecli.likelihoods import LIKELIHOODS, Likelihood, support, usual_noise
from mlecli.options import ColumnOptions, Options
from mlecli.reading import Chunk, Kind, find

MOST_LEVELS = 20_000
FEW_CLASSES = 20
"""This many are fitted however few rows each has."""


def default_noise(tabulation: Tabulation, recipe: Recipe) -> str:
    if recipe.trials is not None:
        return usual_noise(support.SUCCESSES)
    two_values = (
        len(tabulation.labels) == 2 and recipe.target.expression.column == recipe.target.name
    )
    if two_values or recipe.target.expression.labels:
        return usual_noise(support.TWO_LABELS)
    if tabulation.counts_with_offset:
        return usual_noise(support.COUNTS)
    return usual_noise(
        support.LABELS if recipe.target.name in tabulation.levels else support.NUMBERS
    )


def references(options: ColumnOptions, used: UsedRows) -> dict[str, str]:
    """The level that each --reference puts first, by column or by a formula's bands."""
    given, names = options.reference, list({**used.columns, **used.recipe.factors})
    if isinstance(given, Mapping):
        return {names[find(str(name), names)]: str(level) for name, level in given.items()}
    pairs = {}
    for item in [given] if isinstance(given, str) else given:
        several = all("=" in part for part in item.split(","))
        for pair in item.split(",") if several else [item]:
            name, equals, level = pair.partition("=")
            if not equals:
                raise BadInput(f"--reference takes column=level, not {pair!r}.")
            pairs[names[find(name, names)]] = level
    return pairs


def _ordered(name: str, levels: Sequence[str], first: Mapping[str, str]) -> tuple[str, ...]:
    if name not in first:
        return tuple(levels)
    chosen = match_level("--reference", first[name], name, levels)
    return (chosen, *(level for level in levels if level != chosen))


def code_target(
    used: UsedRows, tabulation: Tabulation, noise: str, options: Options, dropped: Sequence[str]
) -> Likelihood:
    """`dropped` says which rows are not used, which may be why the target cannot be."""
    kind, name, labels = LIKELIHOODS[noise], used.recipe.target.name, list(tabulation.labels)
    if kind.support.has_trials != (used.recipe.trials is not None):
        raise BadInput(
            f"{noise} noise {'needs' if kind.support.has_trials else 'does not take'} --trials.",
            "--noise binomial --trials COL fits successes out of the trials in COL.",
        )
    if options.columns.positive is not None and kind.support.class_count != 2:
        raise BadInput(f"--positive picks one of two labels, so it does not suit {noise} noise.")
    if options.columns.order is not None and not kind.support.labelled:
        raise BadInput(
            f"--order puts labels in order, so it does not suit {noise} noise.",
            f"Add --noise {usual_noise(support.ORDERED_LABELS)}.",
        )
    if not kind.support.labelled:
        if name in tabulation.levels:
            raise BadInput(
                f"{noise} noise needs numbers, but {name!r} holds {listing(map(repr, labels), 3)}.",
                f"Give it as numbers, {_other_ways(used, tabulation)}.",
            )
        return kind.of((), options.likelihood.settings)
    _check_classes(used, tabulation, kind, dropped)
    first = references(options.columns, used)
    if kind.support.ordered:
        ordering.check_request(used.recipe, first, noise)
    if kind.support.ordered or options.columns.order is not None:
        labels = ordering.in_order(used, labels, options.columns.order, noise)
    classes = _ordered(name, labels, first)
    if options.columns.positive is not None:
        positive = match_level("--positive", options.columns.positive, name, classes)
        classes = tuple(sorted(classes, key=lambda label: label == positive))
    likelihood = kind.of(classes, options.likelihood.settings)
    if likelihood.reference_outputs and used.recipe.offset is not None:
        option = "--exposure" if used.recipe.exposure else "--offset"
        raise BadInput(f"{option} would move every class alike, so it does not suit {noise} noise.")
    return likelihood


def _check_classes(
    used: UsedRows, tabulation: Tabulation, kind: type[Likelihood], dropped: Sequence[str]
) -> None:
    name, counts = used.recipe.target.name, tabulation.labels
    if len(counts) == 1:
        after = f" ({'; '.join(dropped)})" if dropped else ""
        keep = "Keep the dropped rows, add" if dropped else "Add"
        is_coin = not (used.recipe.features or used.recipe.groups or kind.support.ordered)
        coin = " For a coin, --prior beta gives an estimate." if is_coin else ""
        raise NoEstimate(
            f"The target {name!r} has a single class: every row used is "
            f"{next(iter(counts))!r}{after}.",
            f"{keep} rows of another class, or choose another --target.{coin}",
        )
    if used.recipe.target.expression.labels:  # A condition, which can only be 0 or 1.
        return
    if name not in used.columns:
        raise BadInput(f"{kind.name} noise needs a column of labels, not {name!r}.")
    column = used.columns[name]
    if kind.support.class_count is not None and len(counts) > kind.support.class_count:
        common = sorted(counts, key=lambda label: -counts[label])[: kind.support.class_count]
        if column.kind is Kind.TEXT:
            known = [float(column.levels.index(label)) for label in common]
        else:
            known = [float(label) for label in common]
        used.refuse(
            name,
            partial(_none_of, used.values, name, known),
            f"{kind.name} noise takes two labels, here {listing(map(repr, common))}",
            f"Mend the value, {_other_ways(used, tabulation)}.",
        )
    if _too_many_classes(used, tabulation):
        count = f"over {MOST_CLASSES}" if len(counts) > MOST_CLASSES else str(len(counts))
        raise BadInput(
            f"The target {name!r} has {count} different values in {tabulation.rows:,} rows: "
            "too many classes.",
            f"Merge rare classes, {_other_ways(used, tabulation)}.",
        )


def _none_of(values: Values, name: str, known: list[float], chunk: Chunk) -> Mask:
    return ~np.isin(values.cells(chunk, name), known)


def _too_many_classes(used: UsedRows, tabulation: Tabulation) -> bool:
    """More than the limit, or so many that most have a single row."""
    counted = used.recipe.weights is not None and used.recipe.weights_are == "counts"
    sparse = len(tabulation.labels) > max(FEW_CLASSES, tabulation.rows / 2) and not counted
    return sparse or len(tabulation.labels) > MOST_CLASSES


def _other_ways(used: UsedRows, tabulation: Tabulation) -> str:
    """The ways to fit a target that its likelihood refuses: only those that would be accepted."""
    ways = []
    if len(tabulation.labels) == 2:
        ways.append(f"use --noise {usual_noise(support.TWO_LABELS)}")
    elif (
        len(tabulation.labels) > 2
        and used.recipe.offset is None
        and not _too_many_classes(used, tabulation)
    ):
        ways.append(f"use --noise {usual_noise(support.LABELS)} for labels")
    if used.recipe.target.name not in tabulation.levels:
        ways.append(f"use --noise {usual_noise(support.NUMBERS)} for a measurement")
    return ", ".join([*ways, "or choose another --target"])


def code_features(
    recipe: Recipe, tabulation: Tabulation, first: Mapping[str, str], penalised: Container[str]
) -> tuple[Feature, ...]:
    """Give each factor its levels, and say whether its first level goes without an indicator.

    With no prior it does wherever the model already holds the feature without that factor; for a
    column alone, that is the intercept. A prior treats all levels alike, so a `penalised`
    feature leaves none out, except that a column of two levels is one indicator.
    """
    labelled = {*recipe.factors, recipe.target.name} if recipe.classes else set(recipe.factors)
    if name := next((name for name in first if name not in labelled), None):
        raise BadInput(
            f"--reference needs a text feature or a target of labels, and {name!r} is neither.",
            f"To treat its numbers as labels, add --categorical {shell_word(name)}."
            if name in {feature.plain_column for feature in recipe.features}
            else "Leave it out of --reference.",
        )
    if not recipe.factors:
        return recipe.features
    levels = {name: _ordered(name, tabulation.levels[name], first) for name in recipe.factors}
    present: set[frozenset[str]] = {frozenset()} if recipe.intercept else set()
    coded = []
    for feature in recipe.features:
        names = frozenset(part.name for part in feature.parts)
        parts = list(feature.parts)
        for place, part in enumerate(parts):
            if isinstance(part, Factor):
                margin = names - {part.name}
                reduced = margin in present
                if feature.name in penalised:
                    reduced &= len(parts) == 1 and len(levels[part.name]) <= 2
                if not reduced:
                    present.add(margin)
                parts[place] = replace(part, levels=levels[part.name], reduced=reduced)
        present.add(names)
        coded.append(replace(feature, parts=tuple(parts)))
    return tuple(coded)


def check_widths(features: Sequence[Feature], formula: str | None) -> None:
    faults = {
        feature.name: BadInput(
            f"{feature.name!r} would need {feature.width:,} coefficients, one for each level; "
            f"the limit is {MOST_LEVELS:,}.",
            f"{leave_out([feature.name], formula)}, or merge its rare levels.{as_groups(feature)}",
        )
        for feature in features
        if feature.width > MOST_LEVELS
    }
    if faults:
        raise together(faults)


def as_groups(feature: Feature) -> str:
    """The other ways to fit a feature of many levels, to follow a sentence."""
    if feature.numbers or any(factor.expression for factor in feature.factors):
        return ""
    word = shell_word(":".join(factor.name for factor in feature.factors))
    return (
        f" In its place, --absorb {word} fits every level without listing them, "
        f"and --groups {word} gives them a prior."
    )
