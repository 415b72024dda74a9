"""The order of the rows, and how they are split into files, change nothing."""

import io
import random
import sys
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reading_helpers import sound, text, values

from mlecli.reading import Kind, OtherUnit, batch, read
from mlecli.reading.delimited import opening, pieces

RUNS = [
    [""],
    ["NA", "na"],
    ["0"],
    ["1", "7", "999"],
    ["1.000", "2.500"],
    ["1,000", "2,500"],
    ["0.5", "12.25"],
    ["0,5", "12,25"],
    ["1,234.5"],
    ["1.234,5"],
    ["$82", "$5"],
    ["¥900"],
    ["12%"],
    [f"{n} kg" for n in range(1, 30)],
    ["A", "B"],
    ["north", "North", "NORTH"],
    ["DE", "NO", "FR"],
    ["2024-01-31"],
    ["01/02/2024"],
    ["13/02/2024"],
]
COLUMN = st.lists(st.sampled_from(RUNS), min_size=1, max_size=3)


def outcome(folder, rows, sep, cuts):
    """For each column its kind and each row's value, or else only that it is at fault."""
    paths = []
    for start, stop in zip([0, *cuts], [*cuts, len(rows)], strict=True):
        lines = (sep.join(f'"{c}"' if sep in c else c for c in row) for row in rows[start:stop])
        paths.append(folder / f"order{len(paths)}")
        paths[-1].write_text(text(f"sep={sep}", sep.join(["row", "n", "m", "a", "b"]), *lines))
    table = read(paths)
    found = values(table)
    return [
        "fault" if c.fault else (c.kind, dict(zip(found["row"], found[c.name], strict=True)))
        for c in table.columns
    ]


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(a=COLUMN, b=COLUMN, sep=st.sampled_from(",;\t"), seed=st.integers(0, 999))
def test_order_and_split_change_nothing(tmp_path_factory, a, b, sep, seed):
    draw, folder = random.Random(seed), tmp_path_factory.getbasetemp()
    rows = [
        [str(i), str(i % 7), str(i % 5), *(draw.choice(r[i * len(r) // 60]) for r in (a, b))]
        for i in range(60)
    ]
    shuffled, cuts = draw.sample(rows, 60), sorted(draw.sample(range(5, 55), 2))
    expected = outcome(folder, shuffled, sep, [])
    with (
        patch.multiple(pieces, HEAD_BYTES=16, PIECE_BYTES=200),
        patch.object(opening, "BYTES_A_COLUMN", 1),
        patch.object(batch, "SAMPLE_CELLS", 0),
    ):
        assert outcome(folder, rows, sep, []) == expected
        assert outcome(folder, rows[::-1], sep, []) == expected
        if "fault" not in expected:  # Files may differ in their decimal marks; one file may not.
            assert outcome(folder, rows, sep, cuts) == expected


@pytest.mark.parametrize(
    ("early", "late", "kind", "first", "last"),
    [
        ("", "b", Kind.TEXT, None, "b"),
        ("0", "$82", Kind.NUMBER, 0, 82),
        ("0", "12%", Kind.NUMBER, 0, 12),
        ("1", "A", Kind.TEXT, "1", "A"),
        ("1.000", "2.000,5", Kind.NUMBER, 1000, 2000.5),
    ],
)
def test_late_rows_decide_even_in_a_pipe(cut, monkeypatch, early, late, kind, first, last):
    content = text("n\tx", *(f"{i}\t{early if i < 40 else late}" for i in range(100)))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content.encode())))
    table = read("-")
    assert table.columns[1].kind is kind
    assert sound(table)["x"] == [first] * 40 + [last] * 60


def test_999_and_then_1_000(save):
    numbers = [f"{n:,}".replace(",", ".") for n in range(950, 1050)]
    table = read(save(text("x\ty", *(f"{x}\t7" for x in numbers))))
    assert "'1.000' on line 52, which could be 1 or 1000" in str(table.columns[0].fault)
    table = read(save(text("x\ty", *(f"{x}\t7,5" for x in numbers))))
    assert sound(table)["x"] == list(range(950, 1050))


def test_two_files_in_two_currencies(save):
    dollars, yen = text("x,y", *["$5,1"] * 9), text("x,y", *["¥500,1"] * 3)
    fault = read([save(dollars, "a.csv"), save(yen, "b.csv")]).columns[0].fault
    assert isinstance(fault, OtherUnit)
    assert "'¥500' on line 2 of" in str(fault)


def test_two_files_may_each_prove_their_own_mark(save):
    paths = [save(text("x;y", "1.5;1.234"), "a.csv"), save(text("x;y", "1,5;1.234"), "b.csv")]
    assert sound(read(paths)) == {"x": [1.5, 1.5], "y": [1.234, 1234]}
