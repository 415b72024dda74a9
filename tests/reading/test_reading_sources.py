import bz2
import csv
import gzip
import io
import json
import lzma
import multiprocessing
import os
import pickle
import subprocess
import sys
import tempfile
import threading
import zipfile
from functools import partial

import numpy as np
import pandas as pd
import pytest
from reading_helpers import HEADER, HOUSES, LINES, refusal, sound, text, values, with_line

from mlecli import progress
from mlecli.errors import BadInput
from mlecli.reading import Chunk, Kind, ReadOptions, Scan, read
from mlecli.reading.batch import Request
from mlecli.reading.delimited.parser import parse
from mlecli.reading.delimited.pieces import Piece
from mlecli.reading.delimited.placement import find_placement
from mlecli.rows.subset import filtered

CLEAN = text(HEADER, *LINES)
FRAME = pd.DataFrame(HOUSES)


def written(write, **options):
    buffer = io.BytesIO()
    write(buffer, **options)
    return buffer.getvalue()


def zipped(buffer, names=("a.csv", "__MACOSX/._a.csv")):
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in names:
            archive.writestr(name, CLEAN)


FORMATS = {
    "csv": CLEAN.encode,
    "gzip": lambda: gzip.compress(CLEAN.encode()),
    "bz2": lambda: bz2.compress(CLEAN.encode()),
    "xz": lambda: lzma.compress(CLEAN.encode()),
    "zip": lambda: written(zipped),
    "xlsx": lambda: written(FRAME.to_excel, index=False, startrow=2),
    "parquet": lambda: written(FRAME.to_parquet),
    "stata": lambda: written(FRAME.to_stata, write_index=False),
    "jsonl": lambda: text(*map(json.dumps, FRAME.to_dict("records"))).encode(),
}


@pytest.mark.parametrize("form", FORMATS)
def test_formats_from_a_file_and_from_standard_input(save, monkeypatch, form):
    content = FORMATS[form]()
    assert sound(read(save(content))) == HOUSES
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    assert sound(read("-")) == HOUSES


@pytest.mark.parametrize("form", ["gzip", "bz2", "xz", "zip", "xlsx", "parquet", "stata", "jsonl"])
def test_a_file_cut_short_is_refused(save, form):
    assert refusal(save(FORMATS[form]()[:200]))


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_named_pipe(tmp_path, cut):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[FORMATS["parquet"]()], daemon=True).start()
    assert sound(read(pipe)) == HOUSES


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_other_encodings_need_the_option(save, encoding):
    path = save(CLEAN.encode(encoding))
    assert sound(read(path, ReadOptions(encoding=encoding))) == HOUSES
    assert "--encoding" in refusal(path)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_bad_byte_gets_its_line(save, encoding):
    content = with_line(60, "@,1,2,3").encode(encoding).replace(b"@", b"\x81")
    assert "line 60 has bytes" in refusal(save(content), encoding=encoding)


def test_sheets(save):
    with pd.ExcelWriter(buffer := io.BytesIO()) as workbook:
        pd.DataFrame({"a": [1.234, 2.5], "b": ["1,5", "2"]}).to_excel(
            workbook, sheet_name="One", index=False
        )
        FRAME.to_excel(workbook, sheet_name="Houses", index=False)
    path = save(buffer.getvalue())
    assert sound(read(path, ReadOptions(decimal=","))) == {"a": [1.234, 2.5], "b": [1.5, 2]}
    assert "--sheet" in read(path).notes[0]
    assert sound(read(path, ReadOptions(sheet="houses"))) == HOUSES
    assert "'One' and 'Houses'" in refusal(path, sheet="Three")


def test_a_missing_extra_gets_its_command(save, monkeypatch):
    path = save(FORMATS["xlsx"]())
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    assert "pip install python-calamine" in refusal(path)


def test_sources_that_cannot_be_read(tmp_path, save):
    assert "no such file" in refusal(tmp_path / "none.csv")
    assert "cannot read" in refusal(tmp_path)
    assert "a list of paths" in refusal([])
    assert "2 files" in refusal(save(written(zipped, names=["a.csv", "b.csv"])))
    assert "JSON Lines" in refusal(save('[{"a": 1}, {"a": 2}]'))
    assert "--sheet" in refusal(save(CLEAN), sheet="One")


@pytest.mark.parametrize(
    "option",
    [{"sep": "ab"}, {"decimal": ";"}, {"encoding": "hex"}, {"memory": "lots"}, {"memory": 0}],
)
def test_bad_options(option):
    with pytest.raises(BadInput, match=f"--{next(iter(option))}"):
        ReadOptions(**option)


def test_good_options():
    assert [ReadOptions(memory=m).budget for m in ("200M", "1.5GB", 9)] == [200 << 20, 3 << 29, 9]
    assert ReadOptions(sep="\\t").separator == "\t"


def test_several_files_in_any_order_and_dialect(save):
    turned = FRAME[["price", "town", "rooms", "area"]].to_csv(index=False, sep=";", decimal=",")
    paths = [save(CLEAN, "a.csv"), save(HEADER, "none.csv"), save(turned, "b.csv")]
    table = read(paths)
    assert sound(table) == {name: cells * 2 for name, cells in HOUSES.items()}
    assert table.locate(81) == f"line 3 of {paths[2]}"
    records = [record for _, part in Scan(paths).with_records() for record in part]
    assert records[80] == 'Évora,"40,25",1,"900,5"'


def test_the_file_at_fault_is_named(save):
    first = save(CLEAN, "a.csv")
    message = refusal([first, save(CLEAN.replace("rooms", "beds"), "b.csv")])
    assert (
        "b.csv: it has other columns than the first file: it lacks 'rooms' and adds 'beds'"
        in message
    )
    assert "c.csv: line 60" in refusal([first, save(with_line(60, "a,1,2,3,4"), "c.csv")])


def test_a_data_frame(cut):
    frame = pd.DataFrame(
        {
            0: pd.array([1, None, 3], "Int64"),
            "size": pd.Categorical([2.0, None, 1.0]),
            "sold": [True, False, True],
            "when": pd.to_datetime(["1970-01-02 06:00+06:00", None, "1970-01-03 06:00+06:00"]),
            "mixed": [1, "2.5", None],
            "id": pd.array([2**62 + 1, None, 7], "Int64"),
            "void": np.nan,
        }
    )
    before = frame.copy()
    table = read(frame, ReadOptions(memory=1), lambda _: {"id": Kind.TEXT})
    assert sound(table) == {
        "0": [1, None, 3],
        "size": ["2", None, "1"],
        "sold": ["true", "false", "true"],
        "when": [1, None, 2],
        "mixed": [1, 2.5, None],
        "id": [str(2**62 + 1), None, "7"],
        "void": [None] * 3,
    }
    assert (type(table.handles[0]), table.columns[-1].kind) == (Chunk, Kind.EMPTY)
    pd.testing.assert_frame_equal(frame, before)
    assert "'inf' on row 2" in str(read(pd.DataFrame({"x": [1, np.inf]})).columns[0].fault)


def test_rows_over_the_budget_go_to_a_file_with_no_name(save, tmp_path, monkeypatch):
    path = save(CLEAN)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    table = read(path, ReadOptions(memory=1000))
    assert not any(isinstance(handle, Chunk) for handle in table.handles)
    assert (values(table), list(tmp_path.iterdir())) == (HOUSES, [path])
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "gone"))
    assert "TMPDIR" in refusal(path, memory=1000)


@pytest.mark.parametrize("sep", [",", ";"])
@pytest.mark.parametrize("odd", [[], [["", "NA", "x"], ['a, "b"\nc', "1.50", "y"], ["9", "1"]]])
def test_records_hold_the_cells_as_they_were(save, sep, odd):
    rows = [[f"{i:05}", f"{i}.0", "YES"] for i in range(90)]
    rows[50:50] = odd
    csv.writer(buffer := io.StringIO(), delimiter=sep).writerows([["id", "x", "y"], *rows])
    scan = Scan(save(buffer.getvalue()), kinds=lambda _: {"id": Kind.EMPTY})
    records = [scan.header_record]
    for chunk, part in scan.with_records():
        assert (chunk.start, len(chunk)) == (len(records) - 1, len(part))
        assert chunk.codes.max() < len(scan.columns[2].levels)
        records += part
    assert list(csv.reader(records)) == [["id", "x", "y"], *([*row, ""][:3] for row in rows)]


def test_progress_ends_at_the_size_of_the_file(save):
    path, calls = save(CLEAN), []
    token = progress.watcher.set(lambda *call: calls.append(call))
    read(path)
    progress.watcher.reset(token)
    assert calls[-1] == ("reading", path.stat().st_size, path.stat().st_size)


def test_a_small_file_needs_no_pandas(tmp_path):
    (path := tmp_path / "small.csv").write_bytes(CLEAN.encode())
    code = "import sys, mlecli.reading as r; r.read(sys.argv[1]); sys.exit('pandas' in sys.modules)"
    subprocess.run([sys.executable, "-c", code, path], check=True)


@pytest.mark.parametrize("memory", [None, 1])
def test_some_rows_are_a_table_of_their_own(save, memory):
    table = read(save(with_line(70, "FARO,,5,")), ReadOptions(memory=memory))
    some = filtered(table, lambda chunk: (chunk.numbers[1] == 5) & ~(chunk.numbers[0] > 100))
    rows = zip(*values(table).values(), strict=True)
    kept = {line: row for line, row in enumerate(rows, 2) if row[2] == 5 and (row[1] or 0) <= 100}
    assert list(zip(*values(some).values(), strict=True)) == list(kept.values())
    assert kept[70] == ("Faro", None, 5, None)
    assert [some.locate(row) for row in range(some.rows)] == [f"line {line}" for line in kept]
    assert ([c.missing for c in some.columns], some.rows_read) == ([0, 1, 0, 1], 81)
    starts, sizes = zip(*some.map(lambda chunk: (chunk.start, len(chunk))), strict=True)
    assert min(sizes) > 0
    assert list(starts) == [0, *np.cumsum(sizes)[:-1]]


def test_a_pattern_stands_for_the_files_that_it_matches(save, tmp_path):
    save(text(HEADER, *LINES[40:]), "b.csv")
    save(text(HEADER, *LINES[:40]), "a.csv")
    assert sound(read(tmp_path / "*.csv")) == HOUSES
    assert read(save(text(HEADER, LINES[0]), "[ab].csv")).rows == 1
    assert "no such file" in refusal(tmp_path / "*.tsv")


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_can_still_read(save):
    expected = sound(read(path := save(CLEAN)))
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(sound(read(path)) != expected), daemon=True
    )
    child.start()
    child.join(30)
    assert child.exitcode == 0


def test_a_piece_is_parsed_by_a_function_that_can_be_sent_elsewhere():
    piece = Piece(CLEAN.encode(), 1)
    placement = find_placement(piece.records(","), ",", ReadOptions(), every_row=False)
    task = partial(parse, placement, Request(1, {1: 0}, ".", set(), {2, 3}))
    sent = pickle.loads(pickle.dumps(task))
    batch = pickle.loads(pickle.dumps(sent(piece.since(piece.offset_of(41)))))
    assert (batch.lines[0], batch.numbers[0].tolist()) == (41, HOUSES["area"][39:])
    assert batch.cells[0].each() == HOUSES["town"][39:]


def test_a_scan_knows_of_a_gap_as_soon_as_it_yields_its_row(save):
    scan = Scan(save(with_line(2, "Faro,NA,1,2")))
    assert {scan.columns[1].missing for _ in scan} == {1}
