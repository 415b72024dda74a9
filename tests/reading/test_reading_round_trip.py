"""Tables written in random dialects are read back the same, however the text is cut."""

import csv
import gzip
import io
import random
from datetime import date, timedelta
from unittest.mock import patch

from hypothesis import given, settings
from hypothesis import strategies as st
from reading_helpers import sound

from mlecli.errors import BadInput
from mlecli.reading import ReadOptions, Scan, read
from mlecli.reading.delimited import opening, parser, pieces

LABELS = [
    "north",
    "Évora",
    "New York",
    "a,b",
    "c;d",
    'say "hi"',
    "None",
    "日本",
    "x|y",
    "two\nlines",
]
DIALECTS = st.fixed_dictionaries(
    {
        "sep": st.sampled_from(",;\t|"),
        "newline": st.sampled_from(["\n", "\r\n", "\r"]),
        "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        "marks": st.sampled_from([".,", ",."]),
        "grouping": st.sampled_from(["", ","]),
        "gap": st.sampled_from(["", "NA", "n/a", "#N/A", "?"]),
        "pad": st.sampled_from(["", " "]),
        "title": st.sampled_from([[], [["Export"], []], [["# made today"]]]),
        "trailing": st.sampled_from([[], [""]]),
        "insert": st.sampled_from(["nothing", "blank", "header"]),
        "encoding": st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
        "gzip": st.booleans(),
    }
)


def cell(kind, draw, dialect):
    """A value, and how the dialect writes it."""
    if kind == "label":
        label = draw.choice(LABELS[: draw.choice([4, 4, 4, 10])])
        return label.replace("\n", " "), label
    if kind == "date":
        days = draw.randrange(-5000, 25000)
        return days, str(date(1970, 1, 1) + timedelta(days))
    digits = 2 if kind == "decimal" else 0
    number = round(draw.uniform(-1, 1) * 10 ** draw.randrange(1, 7), digits)
    spelt = f"{number:{dialect['grouping'] * bool(digits)}.{digits}f}"
    return number, spelt.translate(str.maketrans(".,", dialect["marks"]))


def write(kinds, count, draw, dialect):
    header = [f"{kind} {j}" for j, kind in enumerate(kinds)]
    expected, rows = {name: [] for name in header}, []
    for i in range(count):
        gap = draw.randrange(5 * len(kinds)) if i > 1 else None
        pairs = [
            (None, dialect["gap"]) if j == gap else cell(k, draw, dialect)
            for j, k in enumerate(kinds)
        ]
        for name, (value, _) in zip(header, pairs, strict=True):
            expected[name].append(value)
        rows.append([dialect["pad"] + spelt + dialect["pad"] for _, spelt in pairs])
    if dialect["insert"] != "nothing":
        rows.insert(draw.randrange(2, count), header if dialect["insert"] == "header" else [])
    lines = [*dialect["title"], *(row + dialect["trailing"] for row in (header, *rows))]
    text = ""
    for line in lines:
        csv.writer(
            buffer := io.StringIO(), delimiter=dialect["sep"], quoting=dialect["quoting"]
        ).writerow(line)
        text += buffer.getvalue().removesuffix("\r\n") + dialect["newline"]
    data = text.encode(dialect["encoding"])
    return expected, gzip.compress(data) if dialect["gzip"] else data


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(
    kinds=st.lists(st.sampled_from(["label", "date", "decimal", "whole"]), min_size=2, max_size=6),
    count=st.sampled_from([4, 9, 40, 120]),
    seed=st.integers(0, 999),
    dialect=DIALECTS,
    size=st.sampled_from([50, 700, 1 << 20]),
)
def test_round_trip(tmp_path_factory, kinds, count, seed, dialect, size):
    expected, data = write(kinds, count, random.Random(seed), dialect)
    (path := tmp_path_factory.getbasetemp() / "round_trip").write_bytes(data)
    options = ReadOptions(encoding=dialect["encoding"].removesuffix("-sig"))
    with (
        patch.multiple(pieces, HEAD_BYTES=size, PIECE_BYTES=size),
        patch.object(opening, "BYTES_A_COLUMN", 1),
    ):
        assert sound(read(path, options)) == expected


ODD_CELLS = [
    "",
    " ",
    "NA",
    " 3 ",
    '"4"',
    "nan",
    "inf",
    "1e3",
    '"a,b"',
    ' "c"',
    '5" x',
    '"d\ne"',
    '""',
]
ODD_LINES = ["", " ", ",,", "# note", "a,1", "a,1,2,3", "a,1,2,", "g,x,y", '"open,1,2']


def scanned(path, every_row):
    try:
        scan = Scan(path, every_row=every_row)
        ((chunk, records),) = scan.with_records()
    except BadInput as error:
        return str(error)
    labels = [scan.columns[0].levels[code] if code >= 0 else None for code in chunk.codes[0]]
    return (
        labels,
        str(chunk.numbers.tolist()),
        list(csv.reader(records, skipinitialspace=True)),
        [scan.assembly.places.locate(row) for row in range(len(chunk))],
        [(column.missing, str(column.fault)) for column in scan.columns],
        scan.notes,
    )


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(seed=st.integers(0, 10**6), end=st.sampled_from(["\n", "\r\n", "\r"]), every=st.booleans())
def test_polars_finds_the_rows_that_screening_does(tmp_path_factory, seed, end, every):
    draw = random.Random(seed)
    rows = [["ab"[i % 2], str(i), f"{i}.5"] for i in range(30)]
    for _ in range(draw.randrange(3)):
        draw.choice(rows)[draw.randrange(3)] = draw.choice(ODD_CELLS)
    lines = ["g,x,y", *map(",".join, rows)]
    for _ in range(draw.randrange(2)):
        lines.insert(draw.randrange(1, 32), draw.choice(ODD_LINES))
    (path := tmp_path_factory.getbasetemp() / "odd").write_bytes(end.join([*lines, ""]).encode())
    with patch.object(parser, "IMPORTING_PROCESS", 0):
        expected = scanned(path, every)
    assert scanned(path, every) == expected
