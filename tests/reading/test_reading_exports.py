"""What Parquet, Stata, workbooks, archives and JSON Lines declare is believed."""

import bz2
import gzip
import io
import json
import lzma
import tarfile
import zipfile
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from reading_helpers import HEADER, HOUSES, LINES, refusal, sound, text, values

from mlecli.reading import Kind, ReadOptions, Spelling, read
from mlecli.reading.delimited import pieces

FRAME = pd.DataFrame(HOUSES)


def written(write, **options):
    write(buffer := io.BytesIO(), **options)
    return buffer.getvalue()


def workbook(rows, change=lambda sheet: None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    change(book.active)
    return written(book.save)


def repacked(content, change):
    with zipfile.ZipFile(io.BytesIO(content)) as old:
        with zipfile.ZipFile(buffer := io.BytesIO(), "w") as new:
            for name in old.namelist():
                new.writestr(change(name.encode()).decode(), change(old.read(name)))
        return buffer.getvalue()


def test_parquet_decimals_and_far_dates(save):
    far = [datetime(1, 1, 1), datetime(9999, 12, 31)]
    table = pa.table({"d": [Decimal("1.234"), None], "t": far, "w": ["1,5", "2,5"]})
    content = written(lambda f: pq.write_table(table, f, use_deprecated_int96_timestamps=True))
    days = [(moment - datetime(1970, 1, 1)).days for moment in far]
    for decimal in (None, ","):
        found = sound(read(save(content), ReadOptions(decimal=decimal)))
        assert found == {"d": [1.234, None], "t": days, "w": [1.5, 2.5]}


@pytest.mark.parametrize("make", [pl.DataFrame, pa.table])
def test_frames_with_the_arrow_interface(cut, make):
    assert sound(read(make(HOUSES))) == HOUSES


def test_the_types_of_polars():
    frame = pl.DataFrame(
        {
            "size": pl.Series(["low", None], dtype=pl.Enum(["low", "high"])),
            "code": pl.Series(["1", "2"], dtype=pl.Categorical),
            "day": [date(1970, 1, 3), None],
            "sold": [None, True],
        }
    )
    expected = {"size": ["low", None], "code": ["1", "2"], "day": [2, None], "sold": [None, "true"]}
    assert sound(read(frame)) == expected
    assert "cannot read a table from this Series" in refusal(frame["day"])


def stata(values, labels):
    frame = pd.DataFrame({"x": values})
    return written(frame.to_stata, write_index=False, value_labels={"x": labels})


@pytest.mark.parametrize("labels", [{-9: "refused"}, {1: "never", 7: "always"}, {7: "7 or more"}])
def test_a_few_stata_labels_leave_a_number_a_number(save, labels):
    assert sound(read(save(stata(range(1, 8), labels)))) == {"x": [*range(1, 8)]}


@pytest.mark.parametrize("code", [-1, 99])
def test_a_labelled_code_off_the_scale_is_no_measurement(save, code):
    path = save(stata([code, *range(20)], {code: "refused"}))
    assert "'refused' on row 1" in str(read(path).columns[0].fault)
    for na in ("refused", str(code)):
        assert sound(read(path, ReadOptions(na=(na,)))) == {"x": [None, *range(20)]}


def test_stata_labels_for_most_values_are_levels(save):
    content = stata([3, 1, np.nan, 2, 4], {1: "low", 2: "mid", 3: "high"})
    assert sound(read(save(content))) == {"x": ["high", "low", None, "mid", "4"]}


def test_merged_cells_fill_what_they_cover(save):
    def merge(sheet):
        for cells in ("A1:C1", "A3:A4", "A5:A6", "B4:C4"):
            sheet.merge_cells(cells)

    rows = [["Trial"], ["site", "x", "y"], ["a", 1, 2], [None, 3], ["b", 5, 6], [None, 7, 8]]
    found = sound(read(save(workbook(rows, merge))))
    assert found == {"site": list("aabb"), "x": [1, 3, 5, 7], "y": [2, 3, 6, 8]}


@pytest.mark.parametrize("engine", ["openpyxl", "xlsxwriter"])
def test_a_formula_that_was_never_calculated_is_refused(save, engine):
    with pd.ExcelWriter(buffer := io.BytesIO(), engine=engine) as book:
        FRAME.to_excel(book, sheet_name="Houses", index=False)
        pd.DataFrame({"x": [1, 2], "y": [3, "=A3*2"]}).to_excel(book, sheet_name="F", index=False)
    path = save(buffer.getvalue())
    assert "cell B3 of sheet 'F' has a formula" in refusal(path, sheet="F")
    assert sound(read(path)) == HOUSES


def test_stored_values_and_errors_of_formulas(save):
    def calculated(part):
        part = part.replace(b"<f>A2*2</f><v></v>", b"<f>A2*2</f><v>2</v>")
        part = part.replace(b"<f>A2*2</f><v />", b"<f>A2*2</f><v>2</v>")
        return part.replace(b'<c r="B3"', b'<c r="B3" t="str"')

    content = workbook([["x", "y"], [1, "=A2*2"], [2, '=""'], [3, "#DIV/0!"]])
    assert sound(read(save(repacked(content, calculated)))) == {
        "x": [1, 2, 3],
        "y": [2, None, None],
    }


def test_parts_outside_the_usual_folder(save):
    content = repacked(written(FRAME.to_excel, index=False), lambda x: x.replace(b"xl/", b""))
    assert sound(read(save(content))) == HOUSES


def test_a_cell_far_from_the_table(save):
    rows = [["x", "y"], [1, 2], [3, 4]]
    formatted = workbook(rows, lambda sheet: setattr(sheet["XFD20000"], "number_format", "0.0"))
    assert sound(read(save(formatted))) == {"x": [1, 3], "y": [2, 4]}
    filled = workbook(rows, lambda sheet: sheet.cell(20000, 16384, "note"))
    assert "column XFD and row 20000" in refusal(save(filled))


@pytest.mark.parametrize("module", [gzip, bz2, lzma])
def test_every_stream_of_a_compressed_file_is_read(save, module):
    first = module.compress(text(HEADER, *LINES[:40]).encode())
    second = module.compress(text(*LINES[40:]).encode())
    for padding in (b"", bytes(4), bytes(1 << 17)):
        assert sound(read(save(first + padding + second + padding))) == HOUSES
    for damaged in (b"?" + second[1:], second[:20] + b"????" + second[24:], second[:-9]):
        assert "damaged" in refusal(save(first + damaged))


def test_a_zip_entry_in_the_current_folder(save):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("./a.csv", text(HEADER, *LINES))
        archive.writestr("./.DS_Store", "")
    assert sound(read(save(buffer.getvalue()))) == HOUSES


def test_json_lines_in_utf_16(save):
    path = save(text(*map(json.dumps, FRAME.to_dict("records"))).encode("utf-16"))
    assert sound(read(path, ReadOptions(encoding="utf-16"))) == HOUSES
    assert "--encoding" in refusal(path)


def test_json_numbers_are_numbers_under_any_decimal_mark(save):
    path = save(text('{"x": 1.234, "y": "1,5"}', "", '{"y": 1.234, "x": 2}', '{"y": "no"}'))
    table = read(path, ReadOptions(decimal=",", na=("no",)))
    assert sound(table) == {"x": [1.234, 2, None], "y": [1.5, 1.234, None]}
    assert table.locate(1) == "line 3"


def test_a_json_line_has_a_limit(save, monkeypatch):
    monkeypatch.setattr(pieces, "LONGEST_RECORD", 1000)
    assert "line 41 does not end" in refusal(save('{"x": 1}\n' * 40 + '{"x": "' + "a" * 2000))


def test_formats_that_cannot_be_read_are_named(save):
    with tarfile.open(fileobj=(tar := io.BytesIO()), mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("a.csv"))
    assert "tar archive" in refusal(save(tar.getvalue()))
    assert "SAS" in refusal(save(bytes(12) + b"\xc2\xea\x81\x60" + bytes(300)))
    assert "SAS" in refusal(save(b"HEADER RECORD*******LIBRARY HEADER RECORD!!!!!!!"))
    assert "R data" in refusal(save(gzip.compress(b"X\n\0\0\0\3")))


def test_a_saved_index_is_row_labels(save):
    columns = read(save(written(FRAME.set_index("rooms").to_parquet))).columns
    assert [(c.name, c.unnamed) for c in columns[::3]] == [("rooms", True), ("price", False)]


def test_a_declared_order_of_labels_is_kept(save):
    content = stata([3, 1, 2], {1: "low", 2: "mid", 3: "high"})
    assert read(save(content)).columns[0].order == ("low", "mid", "high")


def test_a_workbook_keeps_its_types_among_titles_and_totals(save):
    rows = [["Trial"], ["x", "mixed", "day"], [1.234, 1.234, date(1970, 1, 3)], [2, "n/a", None]]
    path = save(workbook([*rows, [3, 2.345, date(1970, 1, 4)], ["Total", 3.579]]))
    comma = dict.fromkeys(["x", "mixed"], Spelling(Kind.NUMBER, ","))
    table = read(path, kinds=lambda _: comma)
    assert sound(table) == {"x": [1.234, 2, 3], "mixed": [1.234, None, 2.345], "day": [2, None, 3]}
    assert (table.locate(2), len(table.notes)) == ("row 5", 2)


def test_typed_fractions_are_not_a_model_s_percentages():
    table = read(
        pd.DataFrame({"x": [0.05]}), kinds=lambda _: {"x": Spelling(Kind.NUMBER, ".", "%")}
    )
    assert "its numbers are in '%'" in str(table.columns[0].fault)


@pytest.mark.parametrize("saved", [None, ".", ","])
def test_typed_numbers_among_text_need_no_decimal_mark_and_prove_none(saved):
    kinds = {"x": Spelling(Kind.NUMBER, saved)}
    frame = pd.DataFrame({"x": [2.26, 1.234, "7,5", None, 0]})
    table = read(frame, kinds=lambda _: kinds)
    assert sound(table) == {"x": [2.26, 1.234, 7.5, None, 0]}
    table = read(pd.DataFrame({"x": [2.26, float("inf")]}), kinds=lambda _: kinds)
    assert values(table) == {"x": [2.26, None]}


def test_a_model_s_order_of_day_and_month_holds_until_a_cell_proves_the_other(save):
    kinds = {"day": Spelling(Kind.DATE, dates="day-first")}
    assert sound(read(save("day\n01/02/1970\n"), kinds=lambda _: kinds)) == {"day": [31]}
    table = read(save("day\n01/02/1970\n01/13/1970\n"), kinds=lambda _: kinds)
    assert sound(table) == {"day": [1, 12]}


def test_frames_and_parquet_keep_their_types_and_declared_order(save):
    order, grades = ["low", "mid", "high"], ["high", None, "low"]
    columns = {"n": [2**53, None, 3], "x": [0.1 + 0.2, 1.234, None], "day": [date(1970, 1, 2)] * 3}
    in_polars = pl.DataFrame(columns).with_columns(g=pl.Series(grades, dtype=pl.Enum(order)))
    in_pandas = pd.DataFrame(columns).assign(g=pd.Categorical(grades, order, ordered=True))
    files = save(written(in_pandas.to_parquet), "a"), save(written(in_polars.write_parquet), "b")
    for source in in_polars, in_polars.to_arrow(), in_pandas, *files:
        table = read(source)
        assert sound(table) == columns | {"day": [1] * 3, "g": grades}
        assert table.columns[-1].order == tuple(order)
    assert read(pd.DataFrame({"g": pd.Categorical(grades)})).columns[0].order == ()


@pytest.mark.parametrize("above", ["```json", "// exported"])
def test_json_lines_below_a_remark_are_not_taken_for_csv(save, above):
    assert "line 1 is not a JSON object" in refusal(save(above + '\n{"x":1,"y":2}' * 3))
