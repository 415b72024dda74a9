"""Random effects, against dense algebra and plain numerical integration."""

import json

import numpy as np
import pandas as pd
import pytest
from grouped_cases import NOISES, figures, grouped, indicators, noise_options
from scipy import linalg, special, stats
from support import close, notes, refusal

import mlecli
from mlecli.groups.algebra import tiling
from mlecli.likelihoods import Response


def random_design(frame, model):
    """Z written out, level by level, and the effects' prior covariance."""
    columns, blocks = [], []
    for grouping, levels in zip(model.recipe.groups, model.groups, strict=True):
        own = indicators(frame[list(grouping.columns)].agg(":".join, axis=1))
        z = frame.assign(**{"(intercept)": 1.0})[grouping.terms].to_numpy()
        columns.append((own[:, :, None] * z[:, None, :]).reshape(len(frame), -1))
        blocks.append(np.kron(np.eye(own.shape[1]), levels.covariance))
    return np.hstack(columns), blocks


def dense_gaussian(frame, z, blocks, sigma, reml):
    x = np.c_[np.ones(len(frame)), frame[["a", "b", "w"]]]
    v = z @ linalg.block_diag(*blocks) @ z.T + sigma**2 * np.eye(len(frame))
    solved = np.linalg.solve(v, np.c_[x, frame.y])
    information = x.T @ solved[:, :-1]
    beta = np.linalg.solve(information, x.T @ solved[:, -1])
    pull = solved @ np.r_[-beta, 1]
    height = -(np.linalg.slogdet(2 * np.pi * v)[1] + frame.y @ pull) / 2
    height -= reml * np.linalg.slogdet(information / (2 * np.pi))[1] / 2
    return height, beta, np.linalg.inv(information), linalg.block_diag(*blocks) @ z.T @ pull


@pytest.mark.parametrize("reml", [True, False])
@pytest.mark.parametrize(
    ("bars", "levels"),
    [
        ("(1 + a | g)", (15, 6)),
        ("(1 + a || g) + (1 | h)", (15, 6)),
        ("(1 | h) + (1 + a | g/k)", (10, 4)),
        ("(1 | g) + (1 | h)", (70, 45)),
        ("(a | g) + (b | h)", (40, 25)),
    ],
)
def test_a_gaussian_fit_is_the_peak_of_the_dense_likelihood(bars, levels, reml):
    frame = grouped(n=220, levels=levels, slope=0.5)
    model = mlecli.fit(frame, formula=f"y ~ a + b + w + {bars}", reml=reml)
    (z, blocks), sigma = random_design(frame, model), model.parameters["sigma"]
    height, beta, covariance, effects = dense_gaussian(frame, z, blocks, sigma, reml)
    close(model.log_likelihood, height)
    close(model.coefficients.estimate, beta, 1e-6)
    close(model.coefficients.std_error, np.sqrt(covariance.diagonal()), 1e-6)
    assert np.allclose(model.levels.estimate, effects, atol=1e-7)
    rng = np.random.default_rng(0)
    for _ in range(4):
        moved = [block * np.exp(rng.normal(0, 1e-3)) for block in blocks]
        assert (
            dense_gaussian(frame, z, moved, sigma * np.exp(rng.normal(0, 1e-3)), reml)[0] < height
        )


def test_a_balanced_design_has_the_degrees_of_freedom_of_its_anova():
    frame = grouped(n=60).assign(g=np.repeat(list("abcdef"), 10), w=np.repeat([0, 1], 30))
    frame["y"] += np.repeat([0, 3, -2, 1, 4, -1], 10)
    frame["a"] -= frame.groupby("g").a.transform("mean")
    model = mlecli.fit(frame, formula="y ~ a + w + (1 | g)", test_terms=True)
    close(figures(model, "df", ["a", "w"]), [53, 4], 1e-3)
    close(model.tests.df_error[1:], [53, 4], 1e-3)


def test_the_models_own_errors_are_normal_beside_other_noise():
    options = {"formula": "y ~ a + w + (1 | h)", "noise": "poisson", "test_terms": True}
    default, plain = (mlecli.fit(grouped("poisson"), se=se, **options) for se in (None, "model"))
    table = plain.coefficients
    close(table.std_error, default.coefficients.std_error)
    close(table.p_value, 2 * stats.norm.sf(abs(table.estimate / table.std_error)))
    close(plain.tests.p_value[1:], table.p_value[1:], 1e-6)
    assert default.coefficients.ci_high[0] > table.ci_high[0]
    assert "degrees of freedom" in str(default)
    assert "degrees of freedom" not in str(plain)


def test_the_levels_cap_the_freedom_at_a_correlation_of_one_only_by_default():
    a, noise = np.tile([-1, 0, 1, 2], 12), np.tile([1, -1, -1, 1], 12)
    effects = np.repeat(np.arange(12) - 5.5, 4)
    frame = pd.DataFrame({"g": effects.astype(str), "a": a, "y": effects * (1 - a / 30) + noise})
    default, plain = (mlecli.fit(frame, formula="y ~ a + (a | g)", se=se) for se in (None, "model"))
    assert figures(default, "df", "a") == 11 < figures(plain, "df", "a")
    assert "--se model" in notes(default)
    assert "--se model" not in notes(plain)


def row_log_likelihoods(model, frame, eta):
    likelihood, y = model.likelihood, frame.y.to_numpy(float)
    response = Response(y, frame.m.to_numpy(float) if "m" in frame else None)
    constant = likelihood.log_likelihood(0.0, 1) + likelihood.best_log_likelihood(response)
    return constant - likelihood.deviance(eta[..., None, :], response) / likelihood.factor


def fixed_part(model, frame):
    predictor = model.predictor
    x = (np.c_[np.ones(len(frame)), frame[["a", "b"]]] - predictor.shift) / predictor.scale
    return x @ predictor.beta[0]


@pytest.mark.parametrize(
    "noise", [noise for noise in NOISES if noise not in ("gaussian", "lognormal")]
)
def test_quadrature_finds_the_peak_of_the_integral(noise):
    frame = grouped(noise, n=150, levels=(30, 1))
    model = mlecli.fit(frame, formula="y ~ a + b + (1 | g)", **noise_options(noise))
    grid, own = np.linspace(-8, 8, 401), indicators(frame.g)

    def integral(moves):
        eta = fixed_part(model, frame) + moves[0] + moves[1] * frame.a.to_numpy()
        effects = (model.groups[0].spreads[0] + moves[2]) * grid
        logs = row_log_likelihoods(model, frame, eta + effects[:, None]) @ own
        return special.logsumexp(
            logs + stats.norm.logpdf(grid)[:, None], 0, grid[1] - grid[0]
        ).sum()

    close(model.log_likelihood, integral(np.zeros(3)), 1e-6)
    slopes = [(integral(step) - integral(-step)) / 2e-4 for step in 1e-4 * np.eye(3)]
    assert np.abs(slopes).max() < 5e-3


@pytest.mark.parametrize("noise", ["bernoulli", "negative-binomial", "gamma", "ordinal"])
def test_laplace_s_approximation_peaks_at_the_fit(noise):
    frame = grouped(noise, n=300, levels=(10, 6), slope=0.6)
    model = mlecli.fit(frame, formula="y ~ a + b + (1 + a || g) + (1 | h)", noise=noise)
    z, blocks = random_design(frame, model)

    def approximation(moves):
        spreads = np.r_[np.tile(moves[1:3], 10), np.full(6, moves[3])]
        scaled = z * (np.sqrt(linalg.block_diag(*blocks).diagonal()) + spreads)
        fixed, u = fixed_part(model, frame) + moves[0] * frame.a.to_numpy(), np.zeros(z.shape[1])
        for _ in range(12):
            eta = fixed + scaled @ u + 1e-3 * np.arange(-1, 2)[:, None]
            below, here, above = row_log_likelihoods(model, frame, eta)
            hessian = scaled.T * (2 * here - above - below) / 1e-6 @ scaled + np.eye(len(u))
            u += np.linalg.solve(hessian, scaled.T @ (above - below) / 2e-3 - u)
        return here.sum() - (u @ u + np.linalg.slogdet(hessian)[1]) / 2

    close(model.log_likelihood, approximation(np.zeros(4)), 1e-6)
    slopes = [(approximation(step) - approximation(-step)) / 2e-3 for step in 1e-3 * np.eye(4)]
    assert np.abs(slopes).max() < 5e-3


@pytest.mark.parametrize("noise", ["gaussian", "poisson"])
def test_weights_are_repeats_and_units_change_nothing(noise):
    frame = grouped(noise, n=150, slope=0.5).assign(times=np.tile([1, 2, 3], 50))
    options = {"formula": "y ~ a + b + (1 + a | g)", "noise": noise}
    weighted = mlecli.fit(frame, weights="times", **options)
    repeated = frame.loc[frame.index.repeat(frame.times)]
    moved = mlecli.fit(repeated.assign(a=1e4 * repeated.a + 1e9), **options)
    close(figures(moved) * [1e4, 1], figures(weighted), 1e-5)
    close(figures(moved, "std_error") * [1e4, 1], figures(weighted, "std_error"), 1e-3)
    close(1e4 * moved.groups[0].spreads[1], weighted.groups[0].spreads[1], 1e-5)


def test_boundaries_are_reported_as_what_they_are():
    frame = grouped(n=200)
    frame["y"] -= frame.groupby("h").y.transform("mean")
    model = mlecli.fit(frame, formula="y ~ (1 | h)")
    assert model.to_dict()["groups"]["h"]["sd"] == {"(intercept)": 0}
    assert "The spread of h is 0" in notes(model)
    a, noise = np.tile([-1, 0, 1, 2], 12), np.tile([1, -1, -1, 1], 12)
    effects = np.repeat(np.arange(12) - 5.5, 4)
    frame = pd.DataFrame({"g": effects.astype(str), "a": a, "y": effects * (1 - a / 3) + noise})
    model = mlecli.fit(frame, formula="y ~ a + (1 + a | g)")
    assert model.to_dict()["groups"]["g"]["correlations"]["a"] == {"(intercept)": -1}
    assert "correlation of exactly -1" in notes(model)


def test_aliases_and_separation_are_as_without_groups():
    frame = grouped("bernoulli")
    frame = frame.assign(twin=2 * frame.a, y=np.where(frame.k == "r", 0, frame.y))
    model = mlecli.fit(frame, formula="y ~ a + twin + b + k + (1 | g)")
    assert list(model.coefficients.status) == ["ok", "ok", "aliased", "ok", "ok", "diverges"]
    rest = mlecli.fit(frame[frame.k != "r"], formula="y ~ a + b + k + (1 | g)")
    close(figures(model), figures(rest), 1e-5)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"groups": "one"}, "one level"),
        ({"groups": "row"}, "one row a level"),
        ({"groups": "row", "target": "yes"}, "one row a level"),
        ({"groups": "g,same"}, "the same groups"),
        ({"groups": "y"}, "is the target"),
        ({"groups": "g", "noise": "laplace"}, "smooth likelihood"),
        ({"groups": "g", "se": "robust"}, "--se robust"),
        ({"groups": "g", "cluster": "h"}, "--cluster"),
        ({"groups": "g", "absorb": "h"}, "cannot be combined"),
        ({"groups": "g", "weights": "share"}, "sampling weights"),
        ({"groups": "g", "target": "yes", "reml": False}, "--no-reml"),
        ({"reml": False}, "--no-reml"),
        ({"formula": "y ~ g + (1 | g)"}, "already fit every level"),
        ({"formula": "y ~ a + (1 + unit | g)"}, "unit cannot vary"),
        ({"formula": "y ~ a + (1 | g) + (a | g)"}, "more than once"),
        ({"formula": "y ~ a | g"}, "--absorb g"),
        ({"formula": "y ~ a:(1 | g)"}, "crosses a random effect"),
        ({"formula": "y ~ (1 | log(a))"}, "only columns"),
    ],
)
def test_what_has_no_spread_is_refused(options, words):
    frame = grouped(n=90)
    frame = frame.assign(
        one="x", row=range(90), same=frame.g + "x", yes=frame.y > 0, unit=2, share=0.5
    )
    usual = {} if "formula" in options else {"target": "y", "features": "a"}
    assert words in refusal(mlecli.BadInput, mlecli.fit, frame, **usual | options)


@pytest.mark.parametrize("noise", ["gaussian", "bernoulli"])
def test_a_target_that_is_constant_within_levels_has_no_estimate(noise):
    frame = grouped(n=90).assign(y=lambda f: f.w if noise == "gaussian" else f.w > 0)
    assert "one row of each level" in refusal(
        mlecli.NoEstimate, mlecli.fit, frame, formula="y ~ a + (1 | g)"
    )


def test_the_limit_is_on_crossing_and_not_on_nesting(monkeypatch):
    monkeypatch.setattr(tiling, "MOST_CROSSED", 5)
    frame = grouped()
    assert len(mlecli.fit(frame, formula="y ~ a + (1 | g/k)").groups) == 2
    assert "limit of 5" in refusal(
        mlecli.BadInput, mlecli.fit, frame, formula="y ~ (1 | g) + (1 | h)"
    )


def test_predictions_use_a_level_s_effect_and_widen_for_a_new_one(tmp_path):
    frame = grouped(slope=0.5)
    model = mlecli.fit(frame, formula="y ~ a + b + w + (1 + a | g)")
    model.save(tmp_path / "model.json")
    opened, (z, blocks) = mlecli.load(tmp_path / "model.json"), random_design(frame, model)
    assert opened.to_dict() == model.to_dict() and str(opened) == str(model)
    design, sigma = np.c_[np.ones(len(frame)), frame[["a", "b", "w"]], z], model.parameters["sigma"]
    known = opened.predict(frame.assign(g=frame.g.str.upper()), interval=True)
    close(known.prediction, design @ np.r_[model.coefficients.estimate, model.levels.estimate])
    hessian = design.T @ design / sigma**2 + linalg.block_diag(
        np.zeros((4, 4)), linalg.inv(blocks[0])
    )
    variances = np.vecdot(design @ linalg.inv(hessian), design) + sigma**2
    close(known.upper - known.prediction, stats.norm.ppf(0.975) * np.sqrt(variances), 1e-6)
    with pytest.warns(UserWarning, match=r"g\[new\] in 360 rows"):
        new = opened.predict(frame.assign(g="new"), interval=True)
    close(new.prediction, design[:, :4] @ model.coefficients.estimate)
    assert (new.upper - new.lower > known.upper - known.lower).all()
    close(opened.score(frame).fit.loss, model.loss)

    content = json.loads((tmp_path / "model.json").read_text())
    content["model"]["groups"][0]["effects"][0].pop()
    (tmp_path / "model.json").write_text(json.dumps(content))
    assert "damaged" in refusal(mlecli.BadInput, mlecli.load, tmp_path / "model.json")


@pytest.mark.parametrize("noise", ["gaussian", "poisson"])
def test_the_explained_shrinkage_is_the_fit_s_own(noise, tmp_path):
    frame = grouped(noise)
    model = mlecli.fit(frame, formula="y ~ a + (1 | g)", noise=noise, diagnostics=True)
    (levels,), variance = model.groups, model.parameters.get("sigma", 1) ** 2
    for each in levels.shrinkages:
        kept = each.weight / (each.weight + variance / levels.spreads[0] ** 2)
        close(kept * each.own[0], levels.effects[0][each.level], 1e-6)
    if noise == "gaussian":
        means = (
            (frame.y - np.polyval(model.coefficients.estimate[::-1], frame.a))
            .groupby(frame.g)
            .mean()
        )
        close(
            [s.own[0] for s in levels.shrinkages], means.iloc[[s.level for s in levels.shrinkages]]
        )
    assert "lambda" in model.explain() and "furthest out" in str(model)
    model.plot(tmp_path / "fit.svg")
    assert "Levels of g" in (tmp_path / "fit.svg").read_text()


@pytest.mark.parametrize("prior", ["gaussian", "laplace"])
def test_a_prior_on_the_weights_gives_their_mode_at_the_fitted_spreads(prior):
    frame = grouped(n=150)
    model = mlecli.fit(
        frame, formula="y ~ a + b + w + (1 | g)", prior=prior, lambda_=40, standardize=False
    )
    z, blocks = random_design(frame, model)
    v = z @ blocks[0] @ z.T / model.parameters["sigma"] ** 2 + np.eye(len(frame))
    x, beta = (
        np.c_[np.ones(len(frame)), frame[["a", "b", "w"]]],
        model.coefficients.estimate.to_numpy(),
    )
    pull = 2 * x.T @ np.linalg.solve(v, frame.y - x @ beta) / 40
    wanted = (
        2 * beta if prior == "gaussian" else np.where(beta == 0, pull.clip(-1, 1), np.sign(beta))
    )
    assert np.allclose(pull, np.r_[0, wanted[1:]], atol=1e-5)


def test_the_evidence_chooses_lambda_as_it_does_a_spread():
    frame = grouped()
    frame["y"] += frame.k.map({"p": 0.0, "q": 0.5, "r": -0.3})
    ridge = mlecli.fit(frame, formula="y ~ k + (1 | g)", prior="gaussian", tune="evidence")
    both = mlecli.fit(frame, formula="y ~ (1 | k) + (1 | g)")
    close(ridge.prior.scale, both.groups[0].spreads[0], 1e-3)
    close(ridge.groups[0].spreads, both.groups[1].spreads, 1e-4)


def test_huge_counts_and_huge_spreads_are_certified():
    rng, g = np.random.default_rng(0), np.repeat(np.arange(200), 3)
    a, effects = rng.normal(size=600), rng.normal(size=200)[g]
    frame = pd.DataFrame({"g": g, "a": a, "y": rng.poisson(np.exp(15 + 0.3 * a + effects))})
    model = mlecli.fit(frame, groups="g", noise="poisson")
    close(model.groups[0].spreads, effects.std(), 1e-3)
    labels = a + 15 * effects + rng.logistic(size=600) > 0
    assert "its most nodes" in notes(mlecli.fit(frame.assign(y=labels), groups="g"))
