import shlex

import numpy as np
import pytest
from reading_helpers import HEADER, LINES, sound, text, values, with_line

from mlecli.errors import BadInput
from mlecli.reading import (
    Kind,
    OtherUnit,
    ReadOptions,
    Spelling,
    clean_label,
    find,
    number_label,
    read,
    sort_labels,
)
from mlecli.reading.cells import levels


@pytest.fixture
def column(save):
    """Read `cells` as the column x, and give it with its values."""

    def column(cells, sep=",", kind=None, **options):
        content = text(f"x{sep}n", *(f'"{cell}"{sep}{i % 7}' for i, cell in enumerate(cells)))
        table = read(save(content), ReadOptions(**options), lambda _: {"x": kind} if kind else {})
        return table.columns[0], values(table)["x"]

    return column


@pytest.mark.parametrize(
    ("sep", "cells", "expected"),
    [
        (",", ["1,234.5", "12,34,567", "1 000", "1'000.25"], [1234.5, 1234567, 1000, 1000.25]),
        (";", ["1.234,5", "1\xa0234,5", "2.000", ",5"], [1234.5, 1234.5, 2000, 0.5]),
        (",", ["1,234", "250,000"], [1234, 250000]),
        (",", ["1.234", "2.500"], [1.234, 2.5]),
        (",", ["$5", "-$1,200.50", "($3)", "7"], [5, -1200.5, -3, 7]),
        (";", ["5,5 €", "\u22122 €", "3,5-"], [5.5, -2, -3.5]),
        (",", ["12%", "7.5 %", "0"], [12, 7.5, 0]),
        (",", ["1e3", "+2", " 3 ", "\uff14"], [1000, 2, 3, 4]),
        (",", ["1", "2", "na", "Null", " ? ", "#DIV/0!", "."], [1, 2, *[None] * 5]),
    ],
)
def test_spellings_of_numbers(column, sep, cells, expected):
    x, found = column(cells * 30, sep)
    assert (x.kind, x.fault, found) == (Kind.NUMBER, None, expected * 30)
    assert x.missing == 30 * expected.count(None)


def test_floats_are_correctly_rounded(column):
    random = np.random.default_rng(0)
    numbers = (random.normal(size=300) * 10.0 ** random.integers(-300, 300, 300)).tolist()
    assert column(map(repr, numbers))[1] == numbers


@pytest.mark.parametrize(
    "cell", ["7o.5", "Infinity", "1e999", "True", "1_0", "12%", "5 kg", "12,5", "5²", "1-2"]
)
def test_a_bad_cell_is_a_fault_with_its_line(column, cell):
    x, found = column(["1.5"] * 60 + [cell] * 30)
    assert f"column 'x' has {cell!r} on line 62" in str(x.fault)
    assert (found, x.missing) == ([1.5] * 60 + [None] * 30, 0)


def test_an_ambiguous_mark_needs_the_option(column):
    cells = ["12"] * 60 + ["1.234"] * 30
    assert "could be 1.234 or 1234" in str(column(cells, ";")[0].fault)
    assert column(cells, ";", decimal=",")[1][-1] == 1234
    assert column(cells, ";", decimal=".")[1][-1] == 1.234


def test_other_columns_settle_the_mark(save):
    table = read(save("a;b\n1.234;0,5\n2.000;1,5\n"))
    assert sound(table) == {"a": [1234, 2000], "b": [0.5, 1.5]}
    assert table.columns[0].notes == ("in 'a', '1.234' is read as 1234",)


def test_na_replaces_the_spellings(column):
    assert column(["1", "-999", "-999.0", "Gone", ""] * 20, na=("-999", "gone"))[0].missing == 80
    assert "'NA' on line 4" in str(column(["1", "2", "NA"], na=("-",))[0].fault)


def test_numbers_are_never_quietly_labels(column):
    x, _ = column(["unknown"] * 40 + [f"{i}.5" for i in range(60)])
    assert "'unknown' on line 2" in str(x.fault)
    assert "--categorical" in str(x.fault)


@pytest.mark.parametrize(
    ("cell", "kind", "value"),
    [
        ("2.5", Kind.NUMBER, 2.5),
        ("b", Kind.TEXT, "b"),
        ("1970-01-03", Kind.DATE, 2),
        ("NA", Kind.EMPTY, None),
    ],
)
def test_a_column_that_starts_empty(column, cell, kind, value):
    x, found = column([""] * 70 + [cell] * 5)
    assert (x.kind, found) == (kind, [None] * 70 + [value] * 5)
    assert x.missing == found.count(None)


def test_spellings_of_labels(column):
    x, found = column([" E\u0301vora ", "Évora", "YES", "Yes", "None", "aa", "Aa", "n/a"] * 12)
    assert found[:8] == ["Évora", "Évora", "yes", "yes", "None", "aa", "Aa", None]
    assert x.notes == ("in 'x', 'Aa' and 'aa' differ only in case and are kept apart",)
    assert (x.missing, x.all_different) == (12, False)


def test_a_late_label_longer_than_any_before(column):
    cells = ["a"] * 60 + ["a" * 8, "a" * 9, "é" * 100] + ["b"] * 30
    assert column(cells)[1] == cells


def test_na_among_codes(column):
    cells = ["DE", "FR", "NO"] * 20 + ["NA"] + ["DE"] * 30
    assert "'NA' on line 62" in str(column(cells)[0].fault)
    x, found = column(cells, na=("",))
    assert (x.fault, found) == (None, cells)
    assert column(cells, na=("NA",))[0].fault is None


def test_numbers_forced_to_be_labels(column):
    cells = ["1", "1,0", "+1", "2,50", "007", "7", "12345678901234567891", "odd"] * 12
    x, found = column(cells, ";", Kind.TEXT)
    assert x.fault is None
    assert found == ["1", "1", "1", "2.5", "007", "7", "12345678901234567891", "odd"] * 12


@pytest.mark.parametrize("kind", list(Kind))
def test_a_forced_kind_holds_in_an_empty_column(column, kind):
    x, found = column([""] * 60, kind=kind)
    assert (x.kind, found) == (kind, [None] * 60)


def test_an_identifier_is_tracked_only_so_far(column, monkeypatch):
    names = [f"id{i}" for i in range(90)]
    assert column(names)[0].all_different
    monkeypatch.setattr(levels, "IDENTIFIER_LEVELS", 50)
    assert column(names * 2)[1] == names * 2
    assert column(["id0", *names])[0].nearly_all_different
    x, found = column(names)
    assert (x.all_different, found) == (True, names[:50] + [None] * 40)
    assert "more than 50 different labels" in str(x.fault)


@pytest.mark.parametrize(
    ("cell", "days"),
    [
        ("2024-01-31", 19753),
        ("2024/1/31", 19753),
        ("31 Jan 2024", 19753),
        ("January 31, 2024 6:00 PM", 19753.75),
        ("2024-01-31T12:00:00Z", 19753.5),
        ("2024-01-31 12:00:00+06:00", 19753.25),
    ],
)
def test_dates_are_days(column, cell, days):
    x, found = column([cell] * 70 + ["NA"])
    assert (x.kind, x.fault, found) == (Kind.DATE, None, [days] * 70 + [None])


@pytest.mark.parametrize(
    ("cell", "says"),
    [("01/02/2024", "ambiguous"), ("1-Feb-24", "ambiguous"), ("2023-02-30", "not a date")],
)
def test_a_bad_date_is_a_fault(column, cell, says):
    x, _ = column([cell] * 60)
    assert (x.kind, x.missing) == (Kind.DATE, 0)
    assert says in str(x.fault)


def test_a_fault_spares_the_other_columns(save):
    table = read(save("\n\n" + with_line(70, "Faro,7o,2,3")))
    assert [bool(column.fault) for column in table.columns] == [False, True, False, False]
    assert "line 72" in str(table.columns[1].fault)


def test_a_wide_file_with_labels(save):
    numbers = np.random.default_rng(0).normal(size=(60, 510)).round(2)
    rows = [[f'"r, {i}"', *map(str, row), "ab"[i % 2]] for i, row in enumerate(numbers.tolist())]
    rows[30][5], rows[45][7] = "NA", "oops"
    header = ["id", *(f"g{j}" for j in range(510)), "y"]
    table = read(save(text(*map(",".join, [header, *rows]))))
    found = values(table)
    assert (found["id"][31], found["y"]) == ("r, 31", ["a", "b"] * 30)
    assert (found["g509"], found["g4"][30]) == (numbers[:, 509].tolist(), None)
    assert "'oops' on line 47" in str(table.columns[7].fault)


def test_names_are_cleaned(save):
    table = read(save(text(HEADER.replace("town", " cite\u0301 "), *LINES)))
    assert table.columns[0].name == "cité"


def test_find():
    names = ["cité", "Area", "area", "price"]
    assert [find(name, names) for name in (" CITE\u0301", "Area", "area", "PRICE")] == [0, 1, 2, 3]
    for name, says in [
        ("AREA", "'Area' and 'area'"),
        ("prise", "did you mean 'price'"),
        ("z", "are 'cité'"),
    ]:
        with pytest.raises(BadInput, match=says):
            find(name, names)


def test_labels_of_numbers():
    assert [number_label(x) for x in (1.0, -0.0, 0.1, np.float64(2.5))] == ["1", "0", "0.1", "2.5"]
    assert [clean_label(x) for x in ("1e+05", "12e3", "-0", " TRUE")] == [
        "100000",
        "12e3",
        "0",
        "true",
    ]
    assert sort_labels(["10", "-1", "9.5"]) == ["-1", "9.5", "10"]
    assert sort_labels(["b", "10", "B", "9"]) == ["10", "9", "B", "b"]


def test_too_many_labels_are_a_fault(column, monkeypatch):
    monkeypatch.setattr(levels, "MOST_LEVELS", 50)
    monkeypatch.setattr(levels, "IDENTIFIER_LEVELS", 20)
    x, _ = column([f"id{i // 2}" for i in range(120)])
    assert not x.all_different and "more than 50 different labels" in str(x.fault)


def test_a_nul_does_not_end_a_number(column):
    assert column(["1.5"] * 80 + ["1.5\x007"] + ["2.5"] * 40)[1][80] == 1.57


@pytest.mark.parametrize(
    ("cells", "options", "order"),
    [
        (["01/02/2024"] * 70 + ["13/02/2024"], {}, "day-first"),
        (["2-1-2024"] * 70 + ["2-13-2024"], {}, "month-first"),
        (["01.02.2024"] * 70, {"dates": "day-first"}, "day-first"),
        (["2/1/24"] * 70, {"dates": "month-first"}, "month-first"),
        (["1-Feb-24"] * 70, {"dates": "day-first"}, "day-first"),
    ],
)
def test_the_column_or_an_option_settles_the_order_of_a_date(column, cells, options, order):
    x, found = column(cells, **options)
    assert (x.fault, found[0], x.spelling.dates) == (None, 19754, order)


def test_dates_in_no_one_order(column):
    assert "--dates day-first" in str(column(["13/02/24"] * 5)[0].fault)
    fault = column(["13/02/2024"] * 5 + ["02/13/2024"])[0].fault
    assert "'02/13/2024' on line 7, which is no day-first date" in str(fault)
    with pytest.raises(BadInput, match="day-first or month-first"):
        ReadOptions(dates="dmy")


@pytest.mark.parametrize("releases", [["1.1", "1.10", "2"], ["1.9", "1.10", "1.11"]])
def test_releases_keep_their_final_zero(column, releases):
    x, found = column(releases * 30, kind=Kind.TEXT)
    assert found == releases * 30
    assert column(["1.10"] * 3, kind=x.spelling)[1] == ["1.10"] * 3
    assert column(["1.10"] * 3, kind=Spelling(Kind.TEXT))[1] == ["1.1"] * 3


@pytest.mark.parametrize("memory", [None, 1])
def test_a_word_is_one_level_in_any_case(column, memory):
    x, found = column(["NORTH", "north", "South", "North", "north"] * 20, memory=memory)
    assert (found, x.levels) == (
        ["north", "north", "South", "north", "north"] * 20,
        ["north", "South"],
    )
    assert "'NORTH' is read as 'north'" in x.notes[0]


def test_case_counts_among_mixed_forms_and_for_a_model(column):
    genotypes = ["AABB", "aabb", "AaBb"] * 9
    assert column(genotypes)[1] == genotypes
    assert column(["abc", "ABC"] * 9, kind=Spelling(Kind.TEXT))[1] == ["abc", "ABC"] * 9


@pytest.mark.parametrize("cell", ["it's $(rm x)", "-", "a b"])
def test_a_suggested_na_is_one_word_and_keeps_the_usual_codes(column, cell):
    cells = ["1", "2", "3", cell, "NA", "#N/A"] * 9
    words = shlex.split(column(cells)[0].fault.remedy)
    x, found = column(cells, na=words[words.index("--na") + 1].split(","))
    assert (x.fault, found) == (None, [1, 2, 3, None, None, None] * 9)


def test_missing_codes_may_be_numbers(column):
    assert column(["1", "-999", "-9.5"] * 9, na=[-999, -9.5])[1] == [1, None, None] * 9


def test_a_long_run_of_spaces_in_a_cell(column):
    cell = "é" + " " * 20_000 + "b"
    assert column([cell, "c", "c"])[1] == [cell, "c", "c"]
    assert len(str(column(["1" + " " * 20_000 + "x", "1", "2"])[0].fault)) < 300


def test_units_that_differ_by_a_digit(column):
    x, _ = column([f"{i} m2" for i in range(60)] + ["5 m3"])
    assert (type(x.fault), x.spelling.unit) == (OtherUnit, "m2")


def test_a_saved_spelling_holds_unless_the_file_shows_another(column):
    comma = Spelling(Kind.NUMBER, ",")
    assert column(["1,250"] * 3, kind=comma)[1] == [1.25] * 3
    assert column(["1,250", "2.5"], kind=comma)[1] == [1250, 2.5]
    assert column(["01/02/2024"] * 2, kind=Spelling(Kind.DATE, dates="day-first"))[1][0] == 19754


def test_another_unit_is_told_from_an_unreadable_cell(column):
    kilograms = Spelling(Kind.NUMBER, ".", "kg")
    assert type(column(["1 kg", "x", "2"], kind=kilograms)[0].fault) is BadInput
    assert type(column(["1 kg", "x"] * 40 + ["2 g"], kind=kilograms)[0].fault) is OtherUnit
