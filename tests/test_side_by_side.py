"""Several models in one table."""

import re

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from support import SAMPLES, assert_same, cli, close, fit, simulate

import mlecli

FRAME = simulate("bernoulli", 200)


def row(table, term):
    (line,) = (line for line in repr(table).splitlines() if line.startswith(f" {term} "))
    return line.removeprefix(f" {term}").split()


def figures(cells):
    return [float(cell.strip("(),")) for cell in cells]


def test_terms_references_and_fit_figures_line_up():
    crude = fit(FRAME, "bernoulli", features="g")
    full = fit(FRAME, "bernoulli", features="a,g", reference="g=q")
    table = mlecli.side_by_side({"crude": crude, "full": full})
    terms = re.findall(r"^ (\S+)", repr(table).partition("─\n")[2], re.M)
    assert terms[:6] == ["(intercept)", "g[p]", "g[q]", "g[r]", "a", "rows"]
    assert row(table, "g[p]")[0] == row(table, "g[q]")[-1] == "reference"
    expected = [
        m.coefficients.set_index("term").loc["g[r]", ["estimate", "std_error"]]
        for m in (crude, full)
    ]
    assert figures(row(table, "g[r]")) == pytest.approx(np.ravel(expected), abs=0.005)
    close(figures(row(table, "AIC")), [crude.aic, full.aic], 1e-5)
    assert table.notes == [] and list(table.table.model) == ["crude"] * 3 + ["full"] * 4


def test_ratios_have_intervals_and_a_curve_is_one_row():
    models = [mlecli.fit(FRAME, formula=f"y ~ a + {more}") for more in ("g", "ns(b, 3)")]
    table = mlecli.side_by_side(models, exponentiate=True)
    expected = [m.coefficients.loc[1, ["estimate", "ci_low", "ci_high"]] for m in models]
    close(figures(row(table, "a")), np.exp(np.array(expected, float)).ravel(), 5e-3)
    assert row(table, "ns(b, 3)") == ["included"]


def test_likelihoods_of_different_things_are_not_set_against_each_other():
    counts = simulate("poisson")
    models = [fit(counts, "poisson"), fit(counts, "gaussian", where="a > 0")]
    (note,) = mlecli.side_by_side(models).notes
    assert "rows and kinds of likelihood differ" in note


def test_the_command(tmp_path):
    paths = [tmp_path / "linear.json", tmp_path / "mode.json"]
    cli("fit", SAMPLES / "commute.csv", "-y", "km", "--prior", "laplace", "--save", paths[0])
    cli("fit", SAMPLES / "commute.csv", "--save", paths[1])
    models = cli("show", *paths, "--format", "json").json["models"]
    assert models[1] == {"name": "mode"} | mlecli.load(paths[1]).to_dict()
    assert set(cli("show", *paths, "--format", "csv").csv.model) == {"linear", "mode"}
    assert cli("show", *paths, "--format", "latex").out.count(r"\begin{tabular}") == 1
    assert "odds ratio" in cli("show", paths[1], "--exponentiate").out
    for option in "--explain", "--exponentiate":
        refused = cli("show", *paths, option)
        assert refused.status == 2 and option in refused.err


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.table])
def test_any_arrow_frame_serves_every_call(convert):
    def results(frame):
        model = mlecli.fit(frame, formula="y ~ ns(a, 2) + g", where="b > 40")
        others = model.score(frame), model.effects(frame), mlecli.inspect(frame)
        return [each.to_dict() for each in (model, *others)], model.predict(frame).to_dict("list")

    assert_same(results(convert(FRAME)), results(FRAME))
