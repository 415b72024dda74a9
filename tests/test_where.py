"""`--where` gives what a file of only those rows would, in every command that fits or scores."""

import pandas as pd
import pytest
from support import assert_same, cli, notes, refusal, simulate, written

import mlecli
from mlecli import BadInput

FRAME = simulate("gaussian", 200).assign(
    k=lambda frame: frame.index % 4,
    ok=lambda frame: frame.index % 3 > 0,
    day=pd.date_range("2024-01-01", periods=200),
    gap=lambda frame: frame.a.mask(frame.index % 10 == 0),
)


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        ("g == 'p' & k >= 1", (FRAME.g == "p") & (FRAME.k >= 1)),
        ("!(G %in% c('p', 'q')) | log(b) > 4", (FRAME.g == "r") | (FRAME.b > 54.59815)),
        ("!(pmax(gap, 0) %in% 0)", ~(FRAME.gap <= 0)),
        ("ok", FRAME.ok),
        ("ok == FALSE", ~FRAME.ok),
        ("day >= '2024-03-01'", FRAME.day >= "2024-03-01"),
        ("!(gap > 0)", FRAME.gap <= 0),
        ("gap > 0 | k == 0", (FRAME.gap > 0) | (FRAME.k == 0)),
        ("is.na(gap) | !is.na(g) & k == 1", FRAME.gap.isna() | (FRAME.k == 1)),
        ("abs(scale(gap)) < 1", (FRAME.gap - FRAME.gap.mean()).abs() < FRAME.gap.std()),
    ],
)
def test_a_fit_is_that_of_the_rows_kept(where, kept):
    keywords = {"formula": "y ~ ns(a, 2) + factor(k)", "prior": "gaussian", "folds": 3}
    got = mlecli.fit(FRAME, where=where, **keywords).to_dict()
    expected = mlecli.fit(FRAME[kept], **keywords).to_dict()
    assert_same(got, expected, ignore=("optimizer", "read", "notes", "where"))
    assert (got["rows"]["read"], got["where"]) == (200, where)


def test_rows_that_it_cannot_judge_are_counted():
    assert "leaves out 20 rows that a gap" in notes(
        mlecli.fit(FRAME, target="y", features="a", where="gap > 0")
    )


def test_every_command_takes_it(tmp_path):
    whole, part = (written(f, tmp_path / f"{len(f)}.csv") for f in (FRAME, FRAME[FRAME.k != 0]))
    model, columns = tmp_path / "model.json", ["-y", "y", "-x", "a,g"]
    assert "k != 0" in cli("fit", whole, *columns, "--where", "k != 0", "--save", model).out
    for before, after in [
        (["score", model], []),
        (["effects", model], []),
        (["compare"], [*columns, "--prior", "none"]),
        (["inspect"], columns),
        (["mixture"], ["-x", "a,y", "--components", "1"]),
    ]:
        got = cli(*before, whole, *after, "--where", "k != 0", "--format", "json").json
        expected = cli(*before, part, *after, "--format", "json").json
        assert_same(got, expected, ignore=("read", "where", "notes", "command", "optimizer"))
        assert got["rows"] == {"read": 200, "used": 150}
    assert "The fit had --where 'k != 0'" in cli("effects", model, whole).out


def test_a_fault_keeps_its_line(tmp_path):
    frame = FRAME.assign(y=1).astype({"y": float})
    frame.loc[[4, 41], "y"] = 0.5
    keywords = {"formula": "y ~ a", "noise": "poisson", "where": "k == 1"}
    assert "line 43" in refusal(
        BadInput, mlecli.fit, written(frame, tmp_path / "a.csv"), **keywords
    )


@pytest.mark.parametrize(
    ("where", "words"),
    [
        ("g = 'p'", "Write == to compare"),
        ("a > 0 and b > 0", "Write & for and"),
        ("g == p", "A label goes in quotes"),
        ("g != 'pp'", "It holds 'p', 'q' and 'r'"),
        ("a > 99", "keeps none of the 200 rows"),
        ("a + 1", "is no condition"),
        ("1 < 2", "is no condition"),
        ("0 < a < 1", "Write & "),
        ("day > 'soon'", "such as '2024-01-31'"),
        ("__import__('os') == 1", "no function '__import__'"),
        ("", "--where cannot be used"),
    ],
)
def test_wrong_conditions(where, words):
    assert words in refusal(BadInput, mlecli.fit, FRAME, formula="y ~ a", where=where)


def test_a_column_that_it_empties_is_left_out():
    model = mlecli.fit(FRAME[["gap", "a", "y"]], where="is.na(gap)")
    assert "gap left out: it is empty" in notes(model)
