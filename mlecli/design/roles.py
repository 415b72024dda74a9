"""Which column plays which part, from the options and from what the columns hold."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from mlecli.design.filtering import read_where
from mlecli.design.formula import Formula
from mlecli.design.groupings import merged
from mlecli.design.identifiers import numbered_identifiers
from mlecli.design.recipe import NO_TARGET, Feature, Grouping, Number, Recipe, part_of
from mlecli.design.refusals import find_all
from mlecli.design.used_rows import UsedRows
from mlecli.design.weights import Weights
from mlecli.errors import BadInput, listing
from mlecli.options import ColumnOptions, Names, Options
from mlecli.reading import Column, Kind, Source, Supplier, Table

ROLES = ("target", "weights", "trials", "offset", "exposure")


@dataclass(frozen=True)
class Roles:
    recipe: Recipe
    """A draft: its levels, its fills and what its functions learn depend on the rows used."""
    left_out: Mapping[str, str]
    """The columns that would have a part by default, and why they have none."""

    @property
    def notes(self) -> list[str]:
        by_reason: dict[str, list[str]] = {}
        for name, reason in self.left_out.items():
            by_reason.setdefault(reason, []).append(name)
        return [f"{listing(names)} left out: {reason}" for reason, names in by_reason.items()]


def named(given: Names, names: Sequence[str]) -> list[str]:
    """The columns that an option names."""
    return list(dict.fromkeys(find_all(split_names(given, names), names).values()))


def split_names(given: Names, names: Sequence[str]) -> list[str]:
    """Commas divide names, unless a column has one in it."""
    known = set(names)
    items = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    wanted = [
        part for item in map(str, items) for part in ([item] if item in known else item.split(","))
    ]
    return list(filter(str.strip, wanted))


def _groupings(given: Names, names: Sequence[str], absorbed: bool) -> list[Grouping]:
    """In `a:b`, each pair of labels is a level."""
    keys = ([item] if item in names else item.split(":") for item in split_names(given, names))
    found = (dict.fromkeys(find_all(key, names).values()) for key in keys)
    return [Grouping(tuple(columns), absorbed=absorbed) for columns in found]


@dataclass(frozen=True)
class _Request:
    """The options, with their names matched to a header."""

    given: Mapping[str, str]
    """The column named for each of the `ROLES`."""
    features: list[str] | None
    formula: Formula | None
    labels: list[str]
    """The columns to be read as labels, whatever they hold."""
    spare: list[str]
    """The columns from which the defaults are taken, if any are needed."""
    groups: list[Grouping]
    """Those that are not in the formula."""
    clusters: list[str]
    keys: set[str]
    """The columns that make groups or clusters."""

    @classmethod
    def of(cls, options: ColumnOptions, names: Sequence[str]) -> "_Request":
        written = {r: str(name) for r in ROLES if (name := getattr(options, r)) is not None}
        columns = find_all(written.values(), names)
        given = {role: columns[name] for role, name in written.items()}
        dropped = set(named(options.drop, names))
        labels = named(options.categorical, names)
        groups = _groupings(options.groups, names, False) + _groupings(options.absorb, names, True)
        clusters = named(() if options.cluster is None else options.cluster, names)
        if len(clusters) > 2:
            raise BadInput(f"--cluster takes one or two columns, not {len(clusters)}.")
        keys = {*clusters, *(name for grouping in groups for name in grouping.columns)}
        features, formula = None, None
        if options.formula is not None:
            formula = Formula.of(options.formula, names)
            labels += formula.labelled
            keys |= formula.keys.keys()
            if formula.offsets and (both := given.keys() & {"offset", "exposure"}):
                raise BadInput(
                    f"--{both.pop()} and offset() in --formula each give an offset.",
                    "Give one of them. A formula may have several offsets.",
                )
            needs_defaults = formula.has_dot
        else:
            if options.features is not None:
                features = [name for name in named(options.features, names) if name not in dropped]
            needs_defaults = features is None or "target" not in given
        taken = {*given.values(), *dropped, *keys}
        spare = [name for name in names if name not in taken] if needs_defaults else []
        return cls(given, features, formula, labels, spare, groups, clusters, keys)

    @property
    def mentioned(self) -> list[str]:
        """The columns that are given a part by name, other than that of a key."""
        in_formula = () if self.formula is None else self.formula.variables
        return [*self.given.values(), *(self.features or ()), *in_formula]


def read_table(source: Source, options: Options, every_column: bool = False) -> Table:
    unused = None if every_column else partial(_unused, options.columns)
    kinds = partial(
        _forced_kinds, options.columns, isinstance(source, Supplier) and not every_column
    )
    return read_where(options.columns.where, source, options.reading, kinds, unused)


def _forced_kinds(
    options: ColumnOptions, on_cluster: bool, names: Sequence[str]
) -> dict[str, Kind]:
    """Called with the header alone, so a misspelt column is refused before the file is read."""
    request = _Request.of(options, names)
    if on_cluster and (request.groups or (request.formula and request.formula.keys)):
        raise BadInput(
            "A fit with groups needs all its rows in one process, so --scheduler cannot spread it.",
            "Leave out --scheduler, or name the columns in --categorical instead.",
        )
    # As labels, long codes keep every digit. A key with another part keeps its kind.
    keys = request.keys - set(request.mentioned)
    return dict.fromkeys([*request.labels, *keys], Kind.TEXT)


def _unused(options: ColumnOptions, kinds: Mapping[str, Kind]) -> set[str]:
    """The columns that can get no part, whatever the later rows hold."""
    request = _Request.of(options, list(kinds))
    candidates = [name for name in request.spare if kinds[name] is not Kind.DATE]
    return kinds.keys() - {*request.mentioned, *request.keys, *candidates}


def assign(table: Table, options: ColumnOptions) -> Roles:
    columns = {column.name: column for column in table.columns}
    request = _Request.of(options, list(columns))
    weights = request.given.get("weights")
    counted = weights is not None and options.weights_are != "sampling"
    roles = _assign(table, request, options, counted)
    if (
        weights is not None
        and options.weights_are is None
        and columns[weights].kind is Kind.NUMBER
        and any(columns[name].nearly_all_different for name in request.spare)
    ):  # Only here does the kind of the weights bear on the roles.
        bare = Recipe(roles.recipe.target, weights=weights)
        if Weights.of(UsedRows(table, bare)).apparent_kind != "counts":
            return _assign(table, request, options, counted=False)
    return roles


def _assign(table: Table, request: _Request, options: ColumnOptions, counted: bool) -> Roles:
    """`counted` says that the weights are counts."""
    columns, given = {column.name: column for column in table.columns}, request.given
    grouped = counted or not given.keys().isdisjoint(["trials", "offset", "exposure"])
    grouped |= request.formula is not None and bool(request.formula.offsets)
    insisted = set(request.labels)
    judged = [columns[name] for name in request.spare if name not in insisted]
    unfit = _unfit(table, judged, grouped)
    usable = [name for name in request.spare if name not in unfit]
    if request.formula is not None:
        recipe = request.formula.recipe(columns, usable, named(options.categorical, list(columns)))
        passed_over = set(request.spare) - set(request.mentioned)
    else:
        # Even where a row stands for a group, its name is a target only in a table of frequencies.
        names = {column.name for column in judged if column.nearly_all_different and not counted}
        targets = [name for name in usable if name not in names]
        target = given.get("target") or _default_target(targets, unfit)
        if request.features is None:
            chosen, passed_over = [name for name in usable if name != target], set(request.spare)
        else:
            chosen = _checked_features(request.features, target)
            later = list(columns)[list(columns).index(target) :]
            passed_over = set(later) - set(chosen)
        features = tuple(Feature(name, (part_of(columns[name]),)) for name in chosen)
        recipe = Recipe(Number.of(target), features)
    recipe = replace(
        recipe,
        intercept=recipe.intercept and options.intercept,
        weights=given.get("weights"),
        trials=given.get("trials"),
        offset=recipe.offset or given.get("offset") or given.get("exposure"),
        exposure=recipe.exposure or "exposure" in given,
        cluster=next(iter(request.clusters), None),
        second_cluster=next(iter(request.clusters[1:]), None),
        where=options.where,
        groups=merged([*recipe.groups, *request.groups]),
        dates=tuple(name for name in recipe.columns if columns[name].kind is Kind.DATE),
    )
    if not options.reml and (recipe.absorbs or not recipe.groups):
        raise BadInput("--no-reml needs random effects.", "Add --groups, or leave it out.")
    if options.missing == "fill":
        recipe = replace(recipe, fills=dict.fromkeys(recipe.fillable, 0.0))
    return Roles(recipe, {name: why for name, why in unfit.items() if name in passed_over})


def assign_numbers(table: Table, options: ColumnOptions) -> Roles:
    """For a model with no target, whose features are all numbers."""
    columns = {column.name: column for column in table.columns}
    request = _Request.of(options, list(columns))
    chosen, unfit, weights = request.features, {}, request.given.get("weights")
    if chosen is None:
        texts = [name for name in request.spare if columns[name].kind is Kind.TEXT]
        unfit = dict.fromkeys(texts, "text, where numbers are needed")
        unfit |= _unfit(table, [columns[name] for name in request.spare], grouped=False)
        chosen = [name for name in request.spare if name not in unfit]
    for name in chosen:
        if name == weights:
            raise BadInput(f"{name!r} cannot be both in --features and --weights.")
        if columns[name].kind is Kind.TEXT:
            held = listing(map(repr, columns[name].levels), 3)
            raise BadInput(f"--features needs numbers, but {name!r} holds {held}.", "Take it out.")
    features = tuple(Feature(name, (Number.of(name),)) for name in chosen)
    dates = tuple(name for name in chosen if columns[name].kind is Kind.DATE)
    recipe = Recipe(NO_TARGET, features, False, weights, dates=dates, where=options.where)
    return Roles(recipe, unfit)


def _default_target(candidates: Sequence[str], unfit: Mapping[str, str]) -> str:
    if not candidates:
        why = listing(f"{name} ({reason})" for name, reason in unfit.items())
        passed_over = f", after leaving out {why}" if why else ""
        raise BadInput(
            f"No column is left to be the target{passed_over}.", "Name one with --target."
        )
    return candidates[-1]


def _checked_features(features: list[str], target: str) -> list[str]:
    if target in features:
        raise BadInput(
            f"{target!r} is the target, so it cannot also be a feature.",
            "Take it out of --features, or name another target with --target.",
        )
    return features


def _unfit(table: Table, columns: Sequence[Column], grouped: bool) -> dict[str, str]:
    """Why columns have no part by default. If `grouped`, a row stands for a group, with a name."""
    numbered, reasons = numbered_identifiers(table, columns), {}
    for column in columns:
        if column.kind is Kind.EMPTY:
            reasons[column.name] = "it is empty"
        elif column.unnamed and column is table.columns[0]:
            reasons[column.name] = "an unnamed first column holds row labels"
        elif column.kind is Kind.DATE:
            reasons[column.name] = "it holds dates"
        elif column.name in numbered:
            reasons[column.name] = "whole numbers, named as an identifier"
        elif column.nearly_all_different and not grouped:
            every = "every" if column.all_different else "nearly every"
            reasons[column.name] = f"{every} value differs, as in an identifier"
    return reasons
