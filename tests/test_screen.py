"""The report as a terminal, a pipe, JSON and CSV each receive it."""

import re

import numpy as np
import pandas as pd
import pytest
from rich.cells import cell_len
from scipy import stats
from support import PAIRS, SAMPLES, cli, close, fit, simulate, written

import mlecli

RENTS = SAMPLES / "rents.csv"
NUMBER = re.compile(r"-?\d[\d.,]*\d(?:e[-+]\d+)?")
COLOUR = re.compile(r"\x1b\[(?:\d+;)*(?:3\d|9\d)[;m]")


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    for name in ("NO_COLOR", "FORCE_COLOR", "TTY_COMPATIBLE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "80")


def unstyled(text):
    return re.sub(r"\x1b\[[\d;]*m", "", text)


@pytest.mark.parametrize("terminal", ["0", "1"])
@pytest.mark.parametrize(
    "call",
    [
        "fit --test-terms",
        "fit --prior gaussian --lambda 2 --explain",
        "inspect",
        "compare --prior none",
    ],
)
def test_no_number_is_cut_short_at_any_width(monkeypatch, call, terminal):
    monkeypatch.setenv("TTY_COMPATIBLE", terminal)
    screens = []
    for width in (200, 60, 12):
        monkeypatch.setenv("COLUMNS", str(width))
        path = SAMPLES / "sparse.csv" if call == "inspect" else RENTS  # Labels may be shortened.
        screens.append(unstyled(cli(*call.split(), path).out))
    wide, *narrow = (sorted(NUMBER.findall(screen)) for screen in screens)
    assert len(wide) > 8 and narrow == [wide, wide]
    assert "…" not in "".join(screens)


@pytest.mark.parametrize(("noise", "prior"), PAIRS)
def test_the_report_names_its_equivalences_and_fits_80_columns(noise, prior):
    model = fit(simulate(noise), noise, prior)
    screen = repr(model)
    assert f"{noise.title()} noise = {model.to_dict()['loss']['name'].replace('_', ' ')}" in (
        screen.replace("cross-entropy", "cross entropy")
    )
    assert {None: "", "gaussian": "L2, ridge", "laplace": "L1, lasso"}[prior] in screen
    assert f"{model.log_likelihood:.6g}" in screen and "optimality" in screen
    assert max(map(cell_len, screen.splitlines())) <= 80


def test_choices_made_for_the_user_are_shown():
    screen = cli("fit", SAMPLES / "churn.csv").out
    assert all(word in screen for word in ("last column", "bernoulli", "yes", "annual"))


def test_many_zeros_are_folded_on_the_screen_and_listed_in_json():
    call = "fit", SAMPLES / "sparse.csv", "--prior", "laplace", "--tune", "cv-1se"
    rows = cli(*call, "--format", "json").json["coefficients"]
    kept = [row["term"] for row in rows[1:] if row["estimate"]]
    assert len(rows) == 21 and len(kept) < 12
    assert re.findall(r"^ (s\d\d)  ", cli(*call).out, re.M) == kept


def test_csv_and_json_hold_the_same_full_precision():
    table = cli("fit", RENTS, "--format", "csv")
    rows = cli("fit", RENTS, "--format", "json").json["coefficients"]
    close(table.csv.estimate, [row["estimate"] for row in rows], 0)
    assert list(table.csv.columns) == list(rows[0]) and "floor is missing" in table.err


def test_colour_is_for_terminals_that_want_it(monkeypatch):
    assert "\x1b" not in cli("fit", RENTS).out
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    assert COLOUR.search(cli("fit", RENTS).out)
    monkeypatch.setenv("NO_COLOR", "1")
    assert not COLOUR.search(cli("fit", RENTS).out + cli("fit", RENTS, "-y", "absent").err)


@pytest.mark.parametrize("form", ["table", "csv", "json"])
@pytest.mark.parametrize(
    "call", ["fit --explain", "inspect", "compare --prior none", "fit -y absent"]
)
def test_names_stay_text(tmp_path, call, form):
    names = {"a": "[bold]a[/x]", "b": "b\x1b[2J\x07", "c": ":smile:面积", "y": "y\x9b[/]"}
    frame = simulate("bernoulli").replace({"q": "\x1b]0;title\x07", "yes": "yes\x1b[5m"})
    path = written(frame.rename(columns=names), tmp_path / "data.csv")
    status, out, err = cli(*call.split(), path, "--format", form)
    assert status == (2 if "absent" in call else 0)
    assert not re.search(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", out + err)
    assert call.startswith("compare") or (names["a"] in out + err and names["c"] in out + err)


def many_levels():
    frame = simulate("gaussian", 600)
    return frame.assign(g=[f"s{row % 100:02}" for row in range(600)])


def test_a_long_table_is_folded_but_for_json_csv_and_all(tmp_path):
    path = written(many_levels(), tmp_path / "a.csv")
    screen = cli("fit", path).out
    assert len(screen.splitlines()) < 30 and "96 more terms (96 of g); --all" in screen
    assert "g[s99]" in cli("fit", path, "--all").out
    assert len(cli("fit", path, "--format", "csv").csv) == 103


def test_a_coin_and_a_die_show_each_label_with_its_interval():
    coin = mlecli.fit(pd.DataFrame({"toss": ["heads"] * 7 + ["tails"] * 3}))
    assert re.search(r"p\[heads\] +0\.7 +0\.376\d* +0\.900", repr(coin))
    die = repr(mlecli.fit(pd.DataFrame({"face": list("abcdefaab")})))
    assert "(intercept)" not in die and all(f"p[{face}]" in die for face in "abcdef")


def test_the_intervals_of_a_gaussians_parameters_are_exact():
    y = simulate("gaussian", 12).y
    intervals = mlecli.fit(y.to_frame()).to_dict()["parameter_intervals"]
    close(intervals["mu"], stats.t.interval(0.95, 11, y.mean(), y.sem()))
    close(intervals["sigma"], np.sqrt(11 * y.var() / stats.chi2.ppf([0.975, 0.025], 11)))


def test_figures_are_labelled_for_what_they_are():
    def words(*arguments, **keywords):
        return " ".join(repr(fit(*arguments, **keywords)).split())

    frame = simulate("bernoulli")
    majority = frame.y.value_counts(normalize=True).max()
    assert f"(majority rate {majority:.4g})" in words(frame, "bernoulli")
    assert "prior's scale of 2, as you set it" in words(
        frame, "bernoulli", "gaussian", prior_scale=2
    )
    frame = simulate("gaussian")
    assert "against an intercept alone" in words(frame, "gaussian", intercept=False)
    assert "with -y, or leave them out with --drop" in words(frame.assign(y=frame.a), "gaussian")
