"""A small table of houses, and ways to look at what was read."""

import math

import pytest

from mlecli.errors import BadInput
from mlecli.reading import Kind, ReadOptions, read

HEADER = "town,area,rooms,price"
HOUSES = {
    "town": [("Évora", "Faro", "Braga")[i % 3] for i in range(80)],
    "area": [40.25 + 37 * i % 90 for i in range(80)],
    "rooms": [1 + i % 5 for i in range(80)],
    "price": [900.5 + 113 * i % 1700 for i in range(80)],
}
LINES = [",".join(map(str, row)) for row in zip(*HOUSES.values(), strict=True)]


def text(*lines):
    return "".join(line + "\n" for line in lines)


def with_line(number, line):
    """The houses, with `line` as that line of the file."""
    return text(HEADER, *LINES[: number - 2], line, *LINES[number - 2 :])


def values(table):
    """Each column's labels or numbers, `None` where there is none."""
    found, loaded = {}, [handle.load() for handle in table.handles]
    for c in table.columns:
        if c.kind is Kind.TEXT:
            codes = (code for chunk in loaded for code in chunk.codes[c.slot])
            found[c.name] = [c.levels[code] if code >= 0 else None for code in codes]
        else:
            numbers = (x for chunk in loaded for x in chunk.numbers[c.slot].tolist())
            found[c.name] = [None if math.isnan(x) else x for x in numbers]
    return found


def sound(table):
    assert [str(column.fault) for column in table.columns if column.fault] == []
    return values(table)


def refusal(source, **options):
    with pytest.raises(BadInput) as caught:
        read(source, ReadOptions(**options))
    return str(caught.value)
