"""`--formula`: the same fits as statsmodels, and nothing evaluated but its own functions."""

import numpy as np
import pytest
import statsmodels.formula.api as smf
from support import assert_same, cli, close, fit, notes, refusal, simulate, terms, written

import mlecli
from mlecli import BadInput

FRAME, NEW = (
    simulate("gaussian", n, seed).assign(h=["u", "v"] * (n // 2), k=np.arange(n) % 3)
    for n, seed in [(150, 0), (20, 1)]
)
PEERS = {
    "y ~ a + g": None,
    "y ~ a*b": None,
    "y ~ a*g": None,
    "y ~ a:g": None,
    "y ~ g*h": None,
    "y ~ g:h": None,
    "y ~ g + g:h": None,
    "y ~ g/a": None,
    "y ~ a*g*h": None,
    "y ~ 0 + g + h": None,
    "y ~ a:g + h - 1": None,
    "y ~ (a + b + c)**2 - a:b": None,
    "y ~ C(k) + a": None,
    "y ~ 1": None,
    "y ~ center(a):c + I(b / 2 - a)": None,
    "y ~ log(b) + sqrt(b) + exp(-a)": "y ~ np.log(b) + np.sqrt(b) + np.exp(-a)",
    "y ~ I(2 * a^2) + abs(c)": "y ~ I(2 * a**2) + np.abs(c)",
    "y ~ poly(b, 3) + scale(a)": "y ~ b + I(b**2) + I(b**3) + a",
    "log(b) ~ a": "np.log(b) ~ a",
    "y ~ . - k - h": "y ~ a + b + c + g",
}


@pytest.mark.parametrize("formula", PEERS)
def test_fits_and_remembered_transforms_equal_statsmodels(formula):
    model = mlecli.fit(FRAME, formula=formula)
    theirs = smf.ols(PEERS[formula] or formula, FRAME).fit()
    close([model.log_likelihood, model.aic], [theirs.llf, theirs.aic + 2])
    close(model.predict(NEW).prediction, theirs.predict(NEW), 1e-6)
    assert model.coefficients.estimate.count() == len(theirs.params)


def test_poly_and_scale_are_rs():
    q, r = np.linalg.qr(np.vander(FRAME.a, 3, increasing=True))
    q = q * np.sign(np.diag(r))
    built = FRAME[["y"]].assign(
        p1=q[:, 1], p2=q[:, 2], s=(FRAME.b - FRAME.b.mean()) / FRAME.b.std()
    )
    model = mlecli.fit(FRAME, formula="y ~ poly(a, 2) + scale(b)")
    close(model.coefficients.estimate, fit(built, "gaussian").coefficients.estimate)


@pytest.mark.parametrize("prior", [None, "gaussian", "laplace"])
def test_terms_gaps_levels_and_priors_are_as_without_a_formula(prior):
    frame = FRAME.assign(a=FRAME.a.where(FRAME.index > 3)).rename(columns={"b": "net size"})
    model = fit(frame, "gaussian", prior, target=None, formula="y ~ a + `net size` + g + h")
    plain = fit(frame, "gaussian", prior, features="a,net size,g,h")
    assert_same(model.to_dict(), plain.to_dict())
    assert "4 rows dropped" in notes(model)


def test_a_term_inside_an_interaction_is_not_dropped_alone():
    model = mlecli.fit(FRAME, formula="y ~ a*g + b", test_terms=True)
    assert terms(model)[-2:] == ["a:g[q]", "a:g[r]"]
    assert list(model.tests.term) == ["(all features)", "b", "a:g"]


@pytest.mark.parametrize(
    "term",
    [
        "open('ran', 'w')",
        "I(open('ran', 'w').write('x'))",
        "{open('ran', 'w')}",
        "log(__import__('os').mkdir('ran'))",
        "C(open('ran', 'w'))",
        "poly(a, open('ran', 'w'))",
        "I((lambda: open('ran', 'w'))())",
        "I([open('ran', 'w') for _ in a])",
        "a.to_csv('ran')",
        "log(a)(open('ran', 'w').close())",
        "{open('ran', 'w').close()}",
        "a %open('ran', 'w').close()% b",
        "`a`.x(open('ran', 'w').close())",
        "np.log(b)",
        "I(a.__class__)",
        "I(a[0])",
    ],
)
def test_code_is_refused_and_not_run(tmp_path, monkeypatch, term):
    monkeypatch.chdir(tmp_path)
    path = written(FRAME, tmp_path / "data.csv")
    for formula in (f"y ~ {term}", f"{term} ~ a"):
        assert cli("fit", path, "--formula", formula)[:2] == (2, "")
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("formula", "word"),
    [
        ("a + b", "~"),
        ("y ~ a +* (", "parse"),
        ("~ a", "--formula"),
        ("y ~ a | g", "--formula"),
        ("y + b ~ a", "one target"),
        ("y ~ y", "target"),
        ("y ~ aa", "'aa'"),
        ("y ~ log(g)", "labels"),
        ("y ~ log(a)", "log(a)"),
        ("y ~ poly(k, 3)", "different values"),
        ("y ~ poly(a, 99)", "degree"),
        ("y ~ I(a + 9^9^9^9)", "I("),
    ],
)
def test_wrong_formulas(formula, word):
    assert word in refusal(BadInput, mlecli.fit, FRAME, formula=formula)


def test_a_new_row_outside_a_transforms_range_is_left_empty():
    model = mlecli.fit(FRAME, formula="y ~ log(b)")
    with pytest.warns(UserWarning, match="1 "):
        assert list(model.predict(NEW[:2].assign(b=[-1, 1])).prediction.isna()) == [True, False]


def test_nesting_by_in_is_refused_since_formulaic_reads_it_unlike_r():
    with pytest.raises(mlecli.BadInput, match="write a:b"):
        mlecli.fit(FRAME, formula="y ~ a %in% g")
