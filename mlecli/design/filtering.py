"""`--where`: only the rows at which a condition holds, in the language of a formula's calls."""

import re
from collections.abc import Iterator, Mapping, Sequence, Set
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from mlecli.arrays import Mask
from mlecli.design.expressions import Expression
from mlecli.design.formula import syntax
from mlecli.design.formula.learning import Learner
from mlecli.design.formula.syntax import Call, Name, Node, Unusable, refusal, walk
from mlecli.design.formula.translation import Translator, check_call, is_condition
from mlecli.design.recipe import NO_TARGET, Feature, Number, Recipe
from mlecli.design.refusals import find_all
from mlecli.design.used_rows import UsedRows
from mlecli.design.values import Values
from mlecli.errors import BadInput, counted
from mlecli.reading import Chunk, Column, Kind, Kinds, ReadOptions, Source, Spelling, Table, read
from mlecli.reading.schema import Unused
from mlecli.rows.partitions import chunks_of
from mlecli.rows.subset import filtered

REMEDY = """Write it as in --where "group == 'a' & (age >= 18 | is.na(age))"."""
SLIPS = {
    r"(?<![=!<>])=(?!=)": "Write == to compare.",
    r"(?i)\b(and|or|not|in)\b": "Write & for and, | for or, ! for not, and x %in% c('a', 'b').",
}
"""What those who know other languages write, and the remedy."""


def read_where(
    where: str | None,
    source: Source,
    options: ReadOptions,
    kinds: Kinds,
    unused: Unused | None = None,
) -> Table:
    """As `read`, but as if the input had only the rows `where` a condition holds."""
    if where is None:
        return read(source, options, kinds, unused)
    with _blaming_where(where):
        condition = _Condition(syntax.parse(where))
        for call in (node for node in walk(condition.tree) if isinstance(node, Call)):
            check_call(call)
    spare = None if unused is None else partial(condition.unused, unused)
    table = read(source, options, partial(condition.kinds, kinds), spare)
    with _blaming_where(where):
        expression = condition.expression(table)
    values = Values(Recipe(NO_TARGET), {column.name: column for column in table.columns})
    kept = filtered(table, partial(_holds, values, expression))
    if not kept.rows:
        raise BadInput(
            f"--where keeps none of the {counted(table.rows, 'row')}.",
            "Check the condition. mlecli inspect shows each column's range and levels.",
        )
    kept = replace(kept, columns=[_emptied(column, kept.rows) for column in kept.columns])
    if not any(column.missing and column.name in expression.columns() for column in table.columns):
        return kept
    unknown = sum(chunks_of(table).map(partial(_count_unknown, values, expression)))
    notes = [f"--where leaves out {counted(unknown, 'row')} that a gap keeps it from judging"]
    return replace(kept, notes=(*kept.notes, *notes)) if unknown else kept


def _emptied(column: Column, rows: int) -> Column:
    """Numbers of which none is left are no default feature, as an empty column is none."""
    none_left = column.kind is Kind.NUMBER and column.missing == rows
    return replace(column, kind=Kind.EMPTY) if none_left else column


@contextmanager
def _blaming_where(where: str) -> Iterator[None]:
    try:
        yield
    except Unusable as error:
        remedy = error.remedy
        if remedy == syntax.USUAL_REMEDY:
            remedy = next((SLIPS[slip] for slip in SLIPS if re.search(slip, where)), REMEDY)
        raise BadInput(f"--where cannot be used: {error.why}.", remedy) from None


@dataclass(frozen=True)
class _Condition:
    tree: Node

    def columns(self, names: Sequence[str]) -> dict[str, str]:
        try:
            return find_all((n.text for n in walk(self.tree) if isinstance(n, Name)), names)
        except BadInput as error:
            remedy = f"{error.remedy} A label goes in quotes, as in group == 'a'."
            raise BadInput(f"--where: {error.problem}", remedy.strip()) from None

    def kinds(self, kinds: Kinds, names: Sequence[str]) -> Mapping[str, Kind | Spelling]:
        """Its columns are read, though nothing else need them."""
        needed = set(self.columns(names).values())
        forced = kinds(names).items()
        return {name: kind for name, kind in forced if kind is not Kind.EMPTY or name not in needed}

    def unused(self, unused: Unused, kinds: Mapping[str, Kind]) -> Set[str]:
        return unused(kinds) - set(self.columns(list(kinds)).values())

    def expression(self, table: Table) -> Expression:
        columns = {column.name: column for column in table.columns}
        translator = Translator(self.columns(list(columns)), columns)
        for name in translator.names.values():
            if (fault := columns[name].fault) is not None:
                raise fault
        text = translator.spelt(self.tree)
        if not translator.names or not (is_condition(self.tree) or isinstance(self.tree, Name)):
            raise refusal(f"{text} is no condition on a column")
        # What scale() or the like learns, it learns from the rows that have all of these columns.
        number = Number(text, translator.condition(self.tree))
        used = UsedRows(table, Recipe(NO_TARGET, (Feature(text, (number,)),)))
        return Learner(used).single(number.expression, text)


def _holds(values: Values, condition: Expression, chunk: Chunk) -> Mask:
    return np.asarray(values.of(condition, chunk) == 1)


def _count_unknown(values: Values, condition: Expression, chunk: Chunk) -> int:
    return int(np.isnan(values.of(condition, chunk)).sum())
