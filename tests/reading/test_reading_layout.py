import random

import pytest
from reading_helpers import HEADER, HOUSES, LINES, refusal, sound, text, values, with_line

from mlecli.reading import ReadOptions, Scan, read

CLEAN = text(HEADER, *LINES)
TOTALS = ",".join(str(sum(HOUSES[name])) for name in ("area", "rooms", "price"))


def each_line(change):
    return text(*(change(line) for line in (HEADER, *LINES)))


SAME = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "aligned": each_line(lambda line: "".join(f"{cell:>9}" for cell in line.split(","))),
    "excel": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "doubled returns": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.rstrip(),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "quoted after spaces": each_line(lambda line: '"' + line.replace(",", '", "') + '"'),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "trailing separators in rows": text(HEADER, *(line + "," for line in LINES)),
    "empty row": with_line(45, ",,,"),
    "row of spaces": with_line(45, " , , , "),
    "blank line": with_line(45, ""),
    "empty rows below": CLEAN + ",,,\n" * 50,
    "commented header": "# " + CLEAN,
}
NOTED = {
    "title": ("Sales,,,\n,,,\n" + CLEAN, "line 1 skipped above the header: 'Sales'"),
    "comments": ("# a, b\n# c\n" + CLEAN, "lines 1 to 2 skipped"),
    "details": ("Made by,Ana\nRows,80\n\n" + CLEAN, "lines 1 to 2 skipped"),
    "groups": (",Size,Size,Money\n" + CLEAN, "line 1 skipped"),
    "units": (with_line(2, ",m2,count,EUR"), "line 2 skipped below the header"),
    "rule": (with_line(2, "----,----,----,----"), "line 2 skipped below the header"),
    "repeated header": (with_line(45, "\ufeff" + HEADER), "line 45 skipped as a repeat"),
    "comment in the rows": (with_line(45, "# later"), "line 45 skipped as a comment"),
    "totals": (f"{CLEAN}Total,{TOTALS}\n", "line 82 skipped as totals"),
    "totals and mean": (f"{CLEAN}\nSum,1,NA,2\nAverage,1,2,3\n,,,\n", "line 84 skipped as totals"),
    "average": (f"{CLEAN}Average,84.5,3,1700\n", "line 82 skipped as totals"),
    "row count": (f"{CLEAN}(80 rows)\n", "line 82 skipped as a footnote"),
    "footnote": (f"{CLEAN}\nSource: survey, 2024\n", "line 83 skipped as a footnote"),
}


@pytest.mark.parametrize("form", SAME)
def test_the_same_table_however_it_is_saved(save, form):
    table = read(save(SAME[form]))
    assert (sound(table), table.notes) == (HOUSES, ())


@pytest.mark.parametrize("form", NOTED)
def test_what_is_skipped_gets_a_note(save, form):
    content, note = NOTED[form]
    table = read(save(content))
    assert sound(table) == HOUSES
    assert note in "\n".join(table.notes)


def test_totals_without_a_label_are_a_fault(save):
    area = read(save(f"{CLEAN},{TOTALS}\n")).columns[1]
    assert "line 82 holds the totals" in str(area.fault)


@pytest.mark.parametrize("last", ["Porto,50.5,2,900", "Faro,5000,200,90000"])
def test_an_ordinary_last_row_is_kept(save, last):
    assert len(sound(read(save(CLEAN + last)))["town"]) == 81


def test_a_level_called_total_is_kept_with_a_note(save):
    table = read(save(text(HEADER, *LINES, *["Total,1,2,3"] * 30)))
    assert table.rows == 110
    assert "'town' has the label 'Total'" in table.notes[0]


@pytest.mark.parametrize("header", ['"",' + HEADER, HEADER])
def test_row_labels(save, header):
    table = read(save(text(header, *(f'"{i}",{line}' for i, line in enumerate(LINES)))))
    assert [column.unnamed for column in table.columns] == [True, False, False, False, False]
    assert sound(table) == {"V1": list(range(80)), **HOUSES}


def test_a_short_row_is_padded(save):
    table = read(save(with_line(50, "Faro,3.5")))
    assert [cells[48] for cells in sound(table).values()] == ["Faro", 3.5, None, None]
    assert table.notes == ("line 50 short of fields, which are taken as missing",)


def test_a_row_of_missing_values_is_a_row(save):
    assert [c.missing for c in read(save(with_line(2, "NA,NA,NA,NA"))).columns] == [1] * 4


@pytest.mark.parametrize("line", range(40, 52))
def test_a_long_row_is_refused_wherever_a_piece_starts(save, line):
    assert f"line {line} has 5 fields" in refusal(save(with_line(line, "Faro,81,5,3,1744")))


def test_a_gap_between_aligned_cells_is_refused(save):
    assert "line 50 has 3 fields" in refusal(save(with_line(50, "Faro,2,3").replace(",", "  ")))


def test_aligned_cells_may_hold_single_spaces(save):
    content = CLEAN.replace(",", "   ").replace("Faro", "Vila Real")
    assert sound(read(save(content)))["town"][:3] == ["Évora", "Vila Real", "Braga"]


def test_quoted_line_breaks_and_stray_quotes_keep_lines_true(save):
    rows = ['"two\n""lines"", here",1', '5" nail,2', '"",3'] * 30
    table = read(save(text("item,n", *rows)))
    assert sound(table)["item"] == ['two "lines", here', '5" nail', None] * 30
    assert table.locate(89) == "line 121"


@pytest.mark.parametrize("closed_later", ["", 'Faro",1,2,3\n'])
def test_a_quote_may_not_swallow_rows(save, closed_later):
    content = with_line(50, '"Faro,1,2,3') + closed_later
    assert "quote opened on line 50" in refusal(save(content))


@pytest.mark.parametrize("lines", [LINES, ["1.5,2", "2.5,3", "0,1"], list("HTTHHTHT")])
def test_a_first_row_of_data_is_not_taken_for_names(save, lines):
    assert "--no-header" in refusal(save(text(*lines)))
    table = read(save(text(*lines)), ReadOptions(header=False))
    assert (table.rows, table.columns[0].name, table.columns[0].unnamed) == (
        len(lines),
        "V1",
        False,
    )


@pytest.mark.parametrize(
    "header", ["town,1990,2000,2010", "town,400,410,y", "town,1,2,3", "town,5%,50%,95%"]
)
def test_numbers_can_be_names(save, header):
    assert list(sound(read(save(text(header, *LINES))))) == header.split(",")


def test_a_slip_in_the_first_row_is_not_a_units_row(save):
    table = read(save(text("town,y", "Faro,unknown", "Faro,1", "Braga,2", "Faro,4")))
    assert "'unknown' on line 2" in str(table.columns[1].fault)


@pytest.mark.parametrize(
    "between", [["", "Yearly", HEADER], ["Yearly,,,", HEADER], ["", "year,low,mid,high"]]
)
@pytest.mark.parametrize("rows", range(40, 46))
def test_a_second_table_is_refused(save, between, rows):
    content = text(HEADER, *LINES[:rows], *between, *LINES[rows:])
    assert f"second table starts on line {rows + 2 + (between[0] == '')}" in refusal(save(content))


def test_a_table_is_not_taken_for_details_above_a_header(save):
    assert "second table" in refusal(save(text("a,b", "1,2", "3,4", "", "c,d", "5,6")))


def test_files_with_one_title_may_be_joined(save):
    assert read(save(("Sales\n\n" + CLEAN) * 2)).rows == 160


@pytest.mark.parametrize(
    "above",
    [
        ["# run 7 b"],
        ["Hill farm weather station", "Readings were taken at nine each morning."],
        ["Station 12 in 2024", ""],
        ["# made today", "Prices of houses"],
    ],
)
def test_titles_above_a_table_that_spaces_separate(save, above):
    assert sound(read(save(text(*above) + CLEAN.replace(",", " ")))) == HOUSES


@pytest.mark.parametrize("filled", [range(64), range(62, 64), [30]])
def test_a_world_bank_download(save, filled):
    years = [str(1960 + j) for j in range(64)]
    rows = [
        [f"Land {i}", f"L{i}", "Life, total", "SP.LE"]
        + [f"{40 + i + j / 4}" if j in filled else "" for j in range(64)]
        for i in range(30)
    ]
    lines = [["Data Source", "Indicators"], [], ["Last Updated Date", "2024-06-28"], []]
    lines += [["Country Name", "Country Code", "Indicator Name", "Indicator Code", *years], *rows]
    found = sound(read(save(text(*("".join(f'"{c}",' for c in line) for line in lines)))))
    assert list(found)[4:] == years
    assert found[years[filled[0]]] == [40 + i + filled[0] / 4 for i in range(30)]


def with_subtotals(label):
    lines = [HEADER]
    for start in range(0, 80, 20):
        sums = (sum(HOUSES[name][start : start + 20]) for name in ("area", "rooms", "price"))
        lines += [*LINES[start : start + 20], ",".join([label.format(start), *map(str, sums)])]
    return text(*lines)


@pytest.mark.parametrize("label", ["Subtotal", "Total", "Block {} total"])
def test_subtotals_are_skipped(save, label):
    table = read(save(with_subtotals(label) + f"Grand total,{TOTALS}\n"))
    assert (sound(table), len(table.columns[0].levels)) == (HOUSES, 3)
    assert any("line 22 and" in note and "adding up other rows" in note for note in table.notes)
    assert table.locate(20) == "line 23"


@pytest.mark.parametrize("label", ["", "Block {}"])
def test_subtotals_without_the_word_are_a_fault(save, label):
    assert "line 22 holds the totals" in str(read(save(with_subtotals(label))).columns[1].fault)


def test_a_label_with_the_word_total_keeps_its_rows(save):
    draw = random.Random(0)
    rows = [
        [draw.choice(["Total hip", "Knee", "Foot"]), *draw.choices("01", k=20)] for _ in range(90)
    ]
    header = ["operation", *(f"q{j}" for j in range(20))]
    table = read(save(text(*map(",".join, [header, *rows]))))
    assert (table.rows, table.notes) == (90, ())
    assert sound(table)["operation"] == [row[0] for row in rows]


def test_max_is_a_name_unless_its_numbers_are_the_greatest(save):
    assert read(save(CLEAN + "Max,50.25,2,1000.5\n")).rows == 81
    assert read(save(text("who,x,y", "a,1,9", "b,5,2", "c,3,4", "Max,5,9"))).rows == 3


def test_a_scan_can_keep_every_row(save):
    scan = Scan(save(with_line(2, ",,,") + f"\nTotal,{TOTALS}\n\n"), every_row=True)
    records = [record for _, part in scan.with_records() for record in part]
    assert records == [",,,", *LINES, f"Total,{TOTALS}"]
    scan = Scan(save(text("x", "1", "", "2", '""', "")), every_row=True)
    assert [record for _, part in scan.with_records() for record in part] == ["1", "", "2", ""]


def test_a_separator_that_ends_the_file_adds_no_cell(save):
    scan = Scan(save(CLEAN + "Faro,1,2,3,"))
    assert [record for _, part in scan.with_records() for record in part][-1] == "Faro,1,2,3"


def test_text_that_starts_like_compressed_bytes(save):
    assert sound(read(save(text("f,n", "x^2,1", "x^3,2")))) == {"f": ["x^2", "x^3"], "n": [1, 2]}


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,5", "2,25", "3,5"], [1.5, 2.25, 3.5]),
        (["12 kg", "13 kg", "14 kg"], [12, 13, 14]),
        (["Vila Real", "Porto Santo", "Faro"], ["Vila Real", "Porto Santo", "Faro"]),
    ],
)
def test_one_column_is_not_split(save, cells, expected):
    assert values(read(save(text("x", *cells)))) == {"x": expected}


@pytest.mark.parametrize(
    ("content", "says"),
    [
        ("", "empty"),
        ("\n \n", "empty"),
        (HEADER, "no rows"),
        ('"a,b"\n"1,2"\n"3,4"\n', "each line is read as a single cell"),
        ("g,y\na,2,5\nb,4,5\n", "line 2 has 3 fields"),
        ("a,b, a\n1,2,3\n", "columns 1 and 3 have the same name, 'a'"),
    ],
)
def test_no_table(save, content, says):
    assert says in refusal(save(content))


def test_small_counts_that_happen_to_add_up_are_data(save):
    counts = [0, 1, 1, 2, 1, 0, 3, 4, 0, 2]
    assert sound(read(save(text("x,y", *(f"{n},{-n}" for n in counts)))))["x"] == counts
