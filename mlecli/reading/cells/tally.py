"""How many of a column's cells are written in each way.

A tally is a sum over rows. What is judged from it cannot depend on their order, nor on how they
were shared among files and pieces.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from mlecli.reading.cells.dates import date_parts
from mlecli.reading.cells.numerals import Numeral, is_measure, numeral
from mlecli.reading.table import Kind

MANY = 10
"""More different numbers than this are measurements, not the names of groups."""
BARE = re.compile(r"[-+]?[0-9]*[.,]?[0-9]*(?:[eE][-+]?[0-9]+)?")
LEADING_ZERO = re.compile(rb"0(?<![0-9.,]0)")
SHAPES = bytes.maketrans(b"0123456789\xff", b"11111111110")
"""Every digit becomes 1. A leading zero is kept, by way of a byte that UTF-8 never holds."""
ZEROS = frozenset(f"0{mark}{'0' * digits}" for mark in ".," for digits in range(20))


class Form(NamedTuple):
    """What one cell says about its column."""

    kind: Kind
    proves: str = ""
    """A decimal mark, or the order of day and month."""
    doubt: str = ""
    """The point or comma of a cell such as 1.234."""
    unit: str = ""
    dressed: bool = False
    """Whether it has more than a sign, digits, one point or comma and an exponent."""
    zero: bool = False
    """Whether it is a bare 0, which goes with any unit."""
    odd_sign: bool = False
    """Whether it is negative as `(3)` and `3-` are."""


GAP = Form(Kind.EMPTY)
WHOLE = Form(Kind.NUMBER)
ZERO = Form(Kind.NUMBER, zero=True)
UNSEEN = Form(Kind.NUMBER, doubt="unseen")
"""A number that a source converted itself, with or without a decimal mark in it."""


@dataclass
class Tally:
    rows: Counter[Form] = field(default_factory=Counter)
    examples: dict[Form, str] = field(default_factory=dict)
    measures: set[str] = field(default_factory=set)
    """The different cells that are measures, until there are more than `MANY`."""

    def add(self, cells: Sequence[str], forms: Sequence[Form], counts: Iterable[int]) -> None:
        for cell, form, count in zip(cells, forms, counts, strict=True):
            if form not in self.examples:
                self.examples[form] = cell
            self.rows[form] += count
        if len(self.measures) <= MANY and (units := {f for f in self.rows if is_measure(f.unit)}):
            self.measures.update(c for c, form in zip(cells, forms, strict=True) if form in units)
        self.rows.pop(GAP, None)

    def __add__(self, other: "Tally") -> "Tally":
        examples = self.examples | other.examples | self.examples  # The earlier, in their order.
        return Tally(self.rows + other.rows, examples, self.measures | other.measures)

    def proofs(self, kind: Kind) -> list[str]:
        """What the cells of that kind prove, the commonest first."""
        rows: dict[str, int] = {}
        for form, count in self.rows.items():
            if form.proves and form.kind is kind:
                rows[form.proves] = rows.get(form.proves, 0) + count
        return sorted(rows, key=lambda proof: (-rows[proof], proof))


def survey(cells: Sequence[str], missing: Set[str]) -> list[tuple[Form, Numeral | None]]:
    """How each cleaned cell is written.

    Cells that differ only in their digits have one shape, and a shape is examined only once.
    """
    text = LEADING_ZERO.sub(b"\xff", "\n".join(cells).encode()).translate(SHAPES)
    shapes = text.decode().split("\n")[: len(cells)]
    exact = {shape for shape in set(shapes) if "1" in _examine(shape)[0].unit}  # m2 is not m3.
    return [
        (GAP, None)
        if cell.lower() in missing
        else _examine(cell if cell in ZEROS or shape in exact else shape)
        for cell, shape in zip(cells, shapes, strict=True)
    ]


@lru_cache(maxsize=4096)
def _examine(shape: str) -> tuple[Form, Numeral | None]:
    if (number := numeral(shape)) is None:
        return Form(Kind.DATE if date_parts(shape) else Kind.TEXT), None
    return Form(
        Kind.NUMBER,
        number.proves,
        number.doubt,
        number.unit,
        dressed=bool(number.groupings) and not BARE.fullmatch(shape),
        zero=shape == "0" or shape in ZEROS,
        odd_sign=shape.endswith((")", "-")),
    ), number
