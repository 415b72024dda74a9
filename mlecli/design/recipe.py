"""How a model's columns are made from a table's. It is saved with the model, for prediction."""

import math
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product

from mlecli.design.expressions import Expression
from mlecli.reading import Column, Kind

INTERCEPT = "(intercept)"


@dataclass(frozen=True)
class Number:
    name: str
    expression: Expression

    @classmethod
    def of(cls, column: str) -> "Number":
        return cls(column, Expression(column))

    def columns(self) -> list[str]:
        return list(self.expression.columns())

    def terms(self) -> list[str]:
        return [self.name]


NO_TARGET = Number("", Expression.of("constant", 0))
"""For a model of the features themselves. It needs no column."""


@dataclass(frozen=True)
class Factor:
    """A text column, or labels that a formula computes, as one indicator for each level."""

    name: str
    levels: tuple[str, ...] = ()
    reduced: bool = False
    """Whether the first level, the reference, goes without an indicator."""
    expression: Expression | None = None
    """What computes the labels, if they are no column."""

    def columns(self) -> list[str]:
        return [self.name] if self.expression is None else list(self.expression.columns())

    def terms(self) -> list[str]:
        return [f"{self.name}[{level}]" for level in self.levels[self.reduced :]]


def part_of(column: Column) -> Number | Factor:
    return Factor(column.name) if column.kind is Kind.TEXT else Number.of(column.name)


@dataclass(frozen=True)
class Feature:
    """A column, or a product of columns in a formula."""

    name: str
    """Shared by the features that are tested and exempted together, such as a polynomial's."""
    parts: tuple[Number | Factor, ...]

    @property
    def numbers(self) -> list[Number]:
        return [part for part in self.parts if isinstance(part, Number)]

    @property
    def factors(self) -> list[Factor]:
        return [part for part in self.parts if isinstance(part, Factor)]

    @property
    def plain_column(self) -> str | None:
        """The column of numbers that the feature is, if it is no more than that."""
        part = self.parts[0]
        return part.expression.column if len(self.parts) == 1 and type(part) is Number else None

    @property
    def width(self) -> int:
        if self.plain_column is not None:
            return 1
        return math.prod(len(factor.levels) - factor.reduced for factor in self.factors)

    @property
    def stays_codes(self) -> bool:
        """Indicators of three or more levels are never centred, scaled or written out."""
        return not self.numbers and math.prod(len(factor.levels) for factor in self.factors) > 2

    def terms(self) -> list[str]:
        if len(self.parts) == 1:
            return self.parts[0].terms()
        return [":".join(names) for names in product(*(part.terms() for part in self.parts))]


def _terms(features: tuple[Feature, ...], intercept: bool) -> list[str]:
    names = [term for feature in features for term in feature.terms()]
    return [INTERCEPT, *names] if intercept else names


@dataclass(frozen=True)
class Bar:
    """What stands before a bar, as in (1 + x | g): the effects that each level has."""

    features: tuple[Feature, ...] = ()
    intercept: bool = True
    correlated: bool = True

    def terms(self) -> list[str]:
        return _terms(self.features, self.intercept)


@dataclass(frozen=True)
class Grouping:
    """Levels whose effects are not among the coefficients: random ones, or absorbed ones."""

    columns: tuple[str, ...]
    bars: tuple[Bar, ...] = (Bar(),)
    absorbed: bool = False
    """Whether the effects have no prior."""
    labels: tuple[tuple[str, ...], ...] = field(default=(), hash=False, repr=False)
    """For each column, its label in each level."""

    @property
    def name(self) -> str:
        return ":".join(self.columns)

    @property
    def count(self) -> int:
        return len(self.labels[0])

    def level_name(self, level: int) -> str:
        return ":".join(labels[level] for labels in self.labels)

    @cached_property
    def terms(self) -> list[str]:
        """The effects that each level has."""
        return [term for bar in self.bars for term in bar.terms()]

    @cached_property
    def sets(self) -> list[range]:
        """The terms that may be correlated with one another, and with no others."""
        sets: list[range] = []
        for bar in self.bars:
            start, count = sets[-1].stop if sets else 0, len(bar.terms())
            size = count if bar.correlated and count else 1
            sets += [range(at, at + size) for at in range(start, start + count, size)]
        return sets


@dataclass(frozen=True)
class Recipe:
    target: Number
    features: tuple[Feature, ...] = ()
    intercept: bool = True
    weights: str | None = None
    trials: str | None = None
    offset: str | None = None
    cluster: str | None = None
    classes: tuple[str, ...] = ()
    """The target's labels, if it has any."""
    dates: tuple[str, ...] = ()
    """The columns that are read as days since 1970."""
    weights_are: str = "counts"
    """Or "sampling". With no weights, each row counts once."""
    weight_unit: float = 1.0
    """What the weights are divided by: for sampling weights, their mean in the rows fitted."""
    exposure: bool = False
    """Whether the offset is the logarithm of its column."""
    fills: dict[str, float | str] = field(default_factory=dict, hash=False)
    """What stands in the gaps of these columns: a mean, or the label of a level."""
    offset_formula: Number | None = None
    """An offset that is more than a column or its logarithm. `offset` is then its first column."""
    where: str | None = None
    """The condition that the rows fitted were chosen by. New rows need not meet it."""
    groups: tuple[Grouping, ...] = ()
    second_cluster: str | None = None

    @property
    def clusters(self) -> tuple[str, ...]:
        return tuple(filter(None, [self.cluster, self.second_cluster]))

    @property
    def absorbs(self) -> bool:
        return any(grouping.absorbed for grouping in self.groups)

    @property
    def group_columns(self) -> list[str]:
        return list(dict.fromkeys(name for grouping in self.groups for name in grouping.columns))

    @property
    def group_features(self) -> list[Feature]:
        """Those whose slopes vary from level to level."""
        return [f for grouping in self.groups for bar in grouping.bars for f in bar.features]

    @property
    def _parts(self) -> list[Number | Factor]:
        return [part for f in (*self.features, *self.group_features) for part in f.parts]

    @property
    def offset_term(self) -> Number | None:
        if self.offset is None or self.offset_formula is not None:
            return self.offset_formula
        if self.exposure:
            return Number(f"log({self.offset})", Expression.of("log", Expression(self.offset)))
        return Number.of(self.offset)

    @property
    def offset_name(self) -> str | None:
        return None if self.offset_term is None else self.offset_term.name

    @cached_property
    def terms(self) -> list[str]:
        return _terms(self.features, self.intercept)

    @cached_property
    def basis_terms(self) -> set[str]:
        """Those of a spline or a polynomial, whose weights mean nothing one by one."""
        counts = Counter(feature.name for feature in self.features)
        return {term for f in self.features if counts[f.name] > 1 for term in f.terms()}

    @cached_property
    def spans(self) -> list[range]:
        """Each feature's places among the terms."""
        spans, end = [], int(self.intercept)
        for feature in self.features:
            spans.append(range(end, end := end + feature.width))
        return spans

    @property
    def width(self) -> int:
        return self.spans[-1].stop if self.features else int(self.intercept)

    @cached_property
    def factors(self) -> dict[str, Factor]:
        return {part.name: part for part in self._parts if isinstance(part, Factor)}

    @cached_property
    def predictors(self) -> list[str]:
        """The columns that a prediction needs."""
        names = [name for part in self._parts for name in part.columns()]
        return list(dict.fromkeys([*names, *self.group_columns, *self._offset_columns]))

    @property
    def _offset_columns(self) -> list[str]:
        return [] if self.offset_term is None else self.offset_term.columns()

    @property
    def expressions(self) -> list[Expression]:
        """All that are evaluated, in fitting or predicting."""
        parts = [self.target, self.offset_term, *self._parts]
        return [part.expression for part in parts if part and part.expression]

    @property
    def columns(self) -> list[str]:
        """Every column that a fit needs."""
        roles = filter(None, [self.weights, self.trials, *self.clusters])
        return list(dict.fromkeys([*self.predictors, *self.target.columns(), *roles]))

    @property
    def fillable(self) -> list[str]:
        """The columns that serve only in features."""
        others = {
            *self.target.columns(),
            *self._offset_columns,
            self.weights,
            self.trials,
            *self.clusters,
            *self.group_columns,
        }
        return [name for name in self.predictors if name not in others]

    @property
    def required(self) -> list[str]:
        """The columns in which a gap drops its row."""
        return [name for name in self.columns if name not in self.fills]
