"""Which column plays which part, from the options and from what the columns hold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from mlecli.data.recipe import Factor, Feature, Number, Recipe
from mlecli.errors import BadInput, listing
from mlecli.options import ColumnOptions, Names, Options
from mlecli.reading import Column, Kind, Source, Table, find, read


@dataclass(frozen=True)
class Roles:
    recipe: Recipe
    """Its factors have no levels yet: those depend on the rows used."""
    left_out: Mapping[str, str]
    """The columns that would be features by default, and why they are not."""


def named(given: Names, names: Sequence[str]) -> list[str]:
    """The columns that an option names. Commas divide names, unless a column has one in it."""
    known = set(names)
    items = [given] if isinstance(given, str) else [str(item) for item in given]
    wanted = [part for item in items for part in ([item] if item in known else item.split(","))]
    found = (name if name in known else names[find(name, names)] for name in wanted if name.strip())
    return list(dict.fromkeys(found))


def read_table(source: Source, options: Options, every_column: bool = False) -> Table:
    unused = None if every_column else partial(_unused, options.columns)
    return read(source, options.reading, partial(_forced_kinds, options.columns), unused)


def _unused(options: ColumnOptions, kinds: Mapping[str, Kind]) -> set[str]:
    """The columns that `assign` is sure to give no part, whatever the later rows hold."""
    if options.formula is not None:
        return set()
    names, dropped = list(kinds), set(named(options.drop, list(kinds)))
    given = set(_given_roles(options, names).values())
    spare = [name for name in names if name not in given and name not in dropped]
    if options.features is None:
        used = {name for name in spare if kinds[name] is not Kind.DATE}
    else:
        used = set(named(options.features, names))
    if options.target is None:
        filled = [place for place, name in enumerate(spare) if kinds[name] is not Kind.EMPTY]
        used.update(spare[max(filled, default=0) :])
    return set(names) - used - given


def _given_roles(options: ColumnOptions, names: Sequence[str]) -> dict[str, str]:
    return {
        role: names[find(name, names)]
        for role in ("target", "weights", "trials", "offset", "cluster")
        if (name := getattr(options, role)) is not None
    }


def _forced_kinds(options: ColumnOptions, names: Sequence[str]) -> dict[str, Kind]:
    """Called with the header alone, so a misspelt column is refused before the file is read."""
    given, features = _given_roles(options, names), named(options.features or (), names)
    named(options.drop, names)
    labels = named(options.categorical, names)
    cluster = given.pop("cluster", None)
    in_formula = (cluster or "").casefold() in (options.formula or "").casefold()
    if cluster is not None and cluster not in [*given.values(), *features] and not in_formula:
        labels.append(cluster)
    if options.formula is not None:
        from mlecli.data import formula

        labels += formula.categorical_columns(options.formula, names)
    return dict.fromkeys(labels, Kind.TEXT)


def assign(table: Table, options: ColumnOptions) -> Roles:
    columns = {column.name: column for column in table.columns}
    names = list(columns)
    given = _given_roles(options, names)
    taken = {*given.values(), *named(options.drop, names)}
    spare = [column for column in table.columns if column.name not in taken]
    grouped = bool(given.keys() & {"weights", "trials", "offset"})
    insisted = named(options.categorical, names)
    reasons = {
        column.name: reason
        for column in spare
        if column.name not in insisted and (reason := _unfit(column, table, grouped))
    }
    if options.formula is not None:
        from mlecli.data import formula

        usable = [column.name for column in spare if column.name not in reasons]
        recipe, reasons = formula.recipe(options.formula, columns, usable), {}
    else:
        target = given["target"] = given.get("target") or _default_target(spare)
        chosen = [column.name for column in spare if column.name not in reasons]
        if options.features is not None:
            chosen, reasons = _named_features(options, names, given), {}
        reasons.pop(target, None)
        features = (Feature(name, (part_of(columns[name]),)) for name in chosen if name != target)
        recipe = Recipe(Number.of(target), tuple(features))
    recipe = replace(
        recipe,
        intercept=recipe.intercept and options.intercept,
        weights=given.get("weights"),
        trials=given.get("trials"),
        offset=given.get("offset"),
        cluster=given.get("cluster"),
        dates=tuple(name for name in recipe.columns if columns[name].kind is Kind.DATE),
    )
    return Roles(recipe, reasons)


def part_of(column: Column) -> Number | Factor:
    return Factor(column.name) if column.kind is Kind.TEXT else Number.of(column.name)


def _default_target(spare: Sequence[Column]) -> str:
    for column in reversed(spare):
        if column.kind is not Kind.EMPTY:
            return column.name
    raise BadInput("No column is left to be the target.", "Name one with --target.")


def _named_features(options: ColumnOptions, names: list[str], given: dict[str, str]) -> list[str]:
    dropped = set(named(options.drop, names))
    chosen = [name for name in named(options.features or (), names) if name not in dropped]
    if given["target"] in chosen:
        raise BadInput(
            f"{given['target']!r} is the target, so it cannot also be a feature.",
            "Take it out of --features, or name another target with --target.",
        )
    return chosen


def _unfit(column: Column, table: Table, grouped: bool) -> str | None:
    if column.kind is Kind.EMPTY:
        return "it is empty"
    if column.unnamed and column is table.columns[0]:
        return "an unnamed first column holds row labels"
    if column.kind is Kind.DATE:
        return "it holds dates"
    if column.all_different and not grouped:
        return "every value differs, as in an identifier"
    return None


def check_usable(recipe: Recipe, columns: Mapping[str, Column]) -> None:
    """Raise the first fault of a column that the model uses."""
    for name in recipe.columns:
        if columns[name].kind is Kind.EMPTY:
            raise BadInput(f"Column {name!r} has no values.", "Leave it out, or fill it in.")
        if (fault := columns[name].fault) is not None:
            raise fault
    roles = {"--weights": recipe.weights, "--trials": recipe.trials, "--offset": recipe.offset}
    for option, role in roles.items():
        if role is not None and columns[role].kind is not Kind.NUMBER:
            held = listing(map(repr, columns[role].levels), 3) or "dates"
            raise BadInput(f"{option} needs numbers, but {role!r} holds {held}.")
        if role == recipe.target.name:
            raise BadInput(f"{role!r} cannot be both the target and {option}.")
    if not recipe.features and not recipe.intercept:
        raise BadInput(
            "With no features and no intercept there is nothing to estimate.",
            "Name some features, or leave out --no-intercept.",
        )
