"""`--formula`: the same fits as statsmodels, and nothing evaluated but its own functions."""

import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from support import (
    assert_same,
    cli,
    close,
    fit,
    notes,
    refusal,
    simulate,
    sparse_truth,
    terms,
    written,
)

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
        ("y^2 ~ a", "one target"),
        ("y ~ a ~ b", "one ~"),
        ("y ~ a + 2", "no term"),
        ("y ~ (a + b)^0.5", "whole number"),
        ("y ~ -a*b", "one side"),
        ("y ~ log(poly(b, 2))", "needs one"),
        ("poly(y, 2) ~ a", "needs one"),
        ("y ~ poly(a, 2, simple=TRUE)", "poly(x, degree=NUMBER, raw=TRUE)"),
        ("y ~ C(k + 1)", "one column"),
        ("y ~ log(.)", "not a number"),
        ("y ~ I(a + 9^9^9^9)", "I("),
    ],
)
def test_wrong_formulas(formula, word):
    assert word in refusal(BadInput, mlecli.fit, FRAME, formula=formula)


def test_a_new_row_outside_a_transforms_range_is_left_empty():
    model = mlecli.fit(FRAME, formula="y ~ log(b)")
    with pytest.warns(UserWarning, match="1 "):
        assert list(model.predict(NEW[:2].assign(b=[-1, 1])).prediction.isna()) == [True, False]


@pytest.mark.parametrize(
    ("right", "expected"),
    [
        ("(a + b - 1)^2", "a b a:b"),
        ("a + (b + 0)", "a b"),
        ("a - (b - 1)", "1 a"),
        ("0 + a + 1", "1 a"),
        ("-1 + a - 0", "1 a"),
        ("-b + a", "1 a"),
        ("a + (b - a)", "1 a b"),
        ("a + b - a + a", "1 b a"),
        ("a:b + b:a + c", "1 c a:b"),
        ("(a + b)/c", "1 a b a:b:c"),
        ("a/(b + c)", "1 a a:b a:c"),
        ("a*b %in% c", "1 a b:c a:b:c"),
        ("(a + b + c)^1000000000", "1 a b c a:b a:c b:c a:b:c"),
        (". - G - H - `k` - C", "1 a b"),
        ("log(b) + a - log( B )", "1 a"),
        ("C((k)) + h^2", "1 k[1] k[2] h[v]"),
    ],
)
def test_terms_are_those_of_r(right, expected):
    model = mlecli.fit(FRAME, formula=f"y ~ {right}")
    assert terms(model) == ["(intercept)" if term == "1" else term for term in expected.split()]


def test_calls_are_named_in_one_spelling():
    right = "I(a**-1)+I(-a^2*(b+c))+log(`B`)+poly(c,degree=2)"
    assert terms(mlecli.fit(FRAME, formula=f"y~0+{right}")) == [
        "I(a^(-1))",
        "I(-a^2 * (b + c))",
        "log(b)",
        "poly(c, degree=2)[1]",
        "poly(c, degree=2)[2]",
    ]


def random_terms(rng, depth):
    """A random right side, and its terms by the definitions in R's manual."""
    if depth == 0 or rng.random() < 0.15:
        name = str(rng.choice(list("acghj")))
        return name, {frozenset([name])}
    (left, ours), (right, theirs) = random_terms(rng, depth - 1), random_terms(rng, depth - 1)
    joined = {one | other for one in ours for other in theirs}
    choices = {
        "+": ours | theirs,
        "-": ours - theirs,
        ":": joined,
        "*": ours | theirs | joined,
        "/": ours | {frozenset().union(*ours, other) for other in theirs},
        "%in%": {frozenset().union(one, *theirs) for one in ours},
    }
    if len(ours) > 1 and rng.random() < 0.15:
        return f"({left})^2", {one | other for one in ours for other in ours}
    operator = str(rng.choice(list(choices))) if ours != theirs else "+"
    operator = operator if choices[operator] else "+"
    return f"({left}) {operator} ({right})", choices[operator]


@pytest.mark.parametrize("seed", range(60))
def test_a_random_formula_spans_all_the_cells_of_its_terms(seed):
    rng = np.random.default_rng(seed)
    frame = FRAME.assign(h=rng.choice(["u", "v"], 150), j=rng.choice(["s", "t"], 150))
    (right, expected), intercept = random_terms(rng, 3), seed % 3 > 0
    columns = [np.ones((150, int(intercept)))]
    for term in expected:
        cells = frame[sorted(term & set("ghj"))].assign(every="").sum(axis=1)
        product = frame[sorted(term & set("ac"))].prod(axis=1)
        columns.append(pd.get_dummies(cells).mul(product, axis=0))
    x = np.hstack(columns)
    model = mlecli.fit(frame, formula=f"y ~ {right} + {int(intercept)}")
    assert {frozenset(part.name for part in f.parts) for f in model.recipe.features} == expected
    assert model.coefficients.estimate.count() == np.linalg.matrix_rank(x)
    close(model.predict(frame).prediction, x @ np.linalg.lstsq(x, frame.y)[0], 1e-6)


@pytest.mark.parametrize("term", ["a^2", "log(b)^2", "(a - 1)^2", "a*a", "a:a", "2*a", "a/10"])
def test_arithmetic_outside_a_call_is_refused_with_a_remedy_that_works(term):
    remedy = re.search(
        r"write (I\(.*\))\.", refusal(BadInput, mlecli.fit, FRAME, formula=f"y ~ c + {term}")
    )
    assert terms(mlecli.fit(FRAME, formula=f"y ~ c + {remedy[1]}"))[2] == remedy[1]


def test_every_name_must_be_a_column_even_one_that_is_taken_away():
    message = refusal(BadInput, mlecli.fit, FRAME, formula="y ~ . - gg - log(bb):a")
    assert "'gg'; did you mean 'g'" in message and "'bb'; did you mean 'b'" in message


@pytest.mark.parametrize(
    ("right", "word"),
    [
        (".^5", "5,000 terms"),
        ("*".join(f"x{n}" for n in range(40)), "5,000 terms"),
        (":".join(f"poly(x{n}, 9)" for n in range(8)), "5,000 terms"),
        ("(" * 2000 + "x0" + ")" * 2000, "nested"),
        ("I(" + "-".join(["x0"] * 130) + ")", "steps"),
        (":".join(["x0", "x1"] * 1000), "too long"),
    ],
    ids=range(6),
)
def test_a_formula_past_a_limit_is_refused(right, word):
    frame = sparse_truth("gaussian", 30, 60)
    assert word in refusal(BadInput, mlecli.fit, frame, formula=f"y ~ {right}")


def test_a_long_sum_is_fitted_and_saved(tmp_path):
    long_sum, deepest = "+".join(["c"] * 300), "-".join(["a*b"] * 99)
    formula = f"y ~ {'+a-b' * 2000} + I({long_sum}) + scale({deepest})"
    mlecli.fit(FRAME, formula=formula).save(tmp_path / "model.json")
    loaded, plain = (
        mlecli.load(tmp_path / "model.json"),
        mlecli.fit(FRAME, formula="y ~ a + c + a:b"),
    )
    close(loaded.predict(NEW).prediction, plain.predict(NEW).prediction)


@pytest.mark.parametrize("function", ["scale", "center", "poly"])
def test_the_target_may_learn_from_the_rows(function):
    model, plain = (mlecli.fit(FRAME, formula=f"{y} ~ a") for y in (f"{function}(y)", "y"))
    close(model.metrics["r2"], plain.metrics["r2"])
    close(model.predict(FRAME).prediction.mean() + 1, 1)


def test_the_dot_says_what_it_leaves_out():
    frame = FRAME.assign(id=FRAME.index)
    assert "id left out" in notes(mlecli.fit(frame, formula="y ~ ."))
    assert "left out" not in notes(mlecli.fit(frame, formula="y ~ . - id"))


@pytest.mark.filterwarnings("error")
def test_an_undefined_value_in_an_interaction_is_refused_with_no_warning():
    assert "log(k) is not a finite" in refusal(BadInput, mlecli.fit, FRAME, formula="y ~ log(k):g")
