"""Random designs have two outcomes: an optimum that is confirmed here, or a refusal that is due.

Nothing below uses mlecli's own mathematics. Set MLECLI_EXAMPLES for a longer run.
"""

import os

import numpy as np
from hypothesis import HealthCheck, event, example, given, seed, settings
from random_cases import ADDITIVE, CASES, Case
from scipy.linalg import null_space
from scipy.optimize import linprog, lsq_linear, minimize, nnls
from scipy.special import expit, log_softmax, softmax

import mlecli


def independent(x):
    ranks = [0, *(np.linalg.matrix_rank(x[:, : j + 1], 1e-8) for j in range(x.shape[1]))]
    return np.diff(ranks) > 0


def outcomes(case, x):
    """One row a for each outcome that did not, or did, happen: a @ beta is its margin."""
    if case.noise == "categorical":
        label = np.unique(case.y, return_inverse=True)[1]
        classes = np.eye(label.max() + 1)[:, 1:]
        rows = [
            np.kron(classes[own] - classes[other], row)
            for own, row in zip(label, x, strict=True)
            for other in range(len(classes))
            if other != own
        ]
        return np.array(rows)
    if case.noise in ("poisson", "negative-binomial", "tweedie"):
        return np.vstack([-x, x[case.y > 0]])
    return np.vstack([x[case.y > 0], -x[case.y < case.trials]])


def separated(margins):
    """The most margins that one direction can open while it closes none."""
    count, width = margins.shape
    bounds = [(None, None)] * width + [(0, 1)] * count
    cost = np.r_[np.zeros(width), -np.ones(count)]
    found = linprog(cost, np.c_[-margins, np.eye(count)], np.zeros(count), bounds=bounds)
    return found.x[width:] > 0.5


def slopes(case, eta):
    """The derivative of each row's loss, as (rows, sets)."""
    if case.noise == "categorical":
        full = np.c_[np.zeros((len(eta), len(set(case.y)) - eta.shape[1])), eta]
        return (softmax(full, 1) - (case.y[:, None] == np.unique(case.y)))[:, -eta.shape[1] :]
    mean = {"gaussian": lambda eta: eta, "poisson": np.exp}.get(case.noise, expit)(eta)
    return (case.trials[:, None] * mean - case.y[:, None]) * (2 if case.noise == "gaussian" else 1)


def confirm_optimum(case, model, x, beta):
    l1, l2 = case.penalty(model)
    ridge = 2 * l2 * beta
    eta, size = x @ beta.T, np.abs(x).T @ case.weight + 1e-9
    rounding = 1e-7 * (1 + np.abs(beta).max())
    residual = case.y - eta[:, 0]
    if case.noise == "uniform":
        assert abs(np.abs(residual).max() - model.loss) <= rounding
        worst = np.abs(residual) >= model.loss - rounding
        sides = np.vstack([(x[worst].T * np.sign(residual[worst])), np.ones(worst.sum())])
        assert model.loss < rounding or nnls(sides, np.eye(len(sides))[-1])[1] < 1e-6
    elif case.noise == "laplace":
        tilt = 2 * case.settings.get("quantile", 0.5) - 1
        loss = case.weight @ (np.abs(residual) + tilt * residual)
        assert abs(loss - model.loss) <= rounding * case.weight.sum()
        touching = np.abs(residual) <= rounding
        pull = x.T @ (case.weight * (np.sign(residual) * ~touching + tilt))
        fixed = ridge[0] + l1 * np.sign(beta[0]) - pull
        loose = np.c_[
            (x.T * case.weight)[:, touching], np.diag(np.minimum(l1, 2 * size) * (beta[0] == 0))
        ]
        found = lsq_linear(loose / size[:, None], fixed / size, (-1, 1), method="bvls", tol=1e-14)
        assert np.abs(found.fun).max() < 1e-5
    else:
        gradient = (x.T @ (case.weight[:, None] * slopes(case, eta))).T + ridge
        violation = np.where(
            beta == 0, np.abs(gradient) - l1, np.abs(gradient + l1 * np.sign(beta))
        )
        assert (violation <= rounding * size * (1 + np.abs(case.y).max())).all()


def limit_of_the_loss(case, x):
    """By a trust-region method, which needs no knowledge of the separation."""
    sets = len(set(case.y)) - 1 if case.noise == "categorical" else 1
    basis = np.linalg.qr(x)[0]

    def loss(beta):
        eta = basis @ beta.reshape(sets, -1).T
        if case.noise == "categorical":
            own = case.y[:, None] == np.unique(case.y)
            return -case.weight @ log_softmax(np.c_[np.zeros(len(eta)), eta], 1)[own]
        with np.errstate(over="ignore"):
            mean = np.exp(eta) if case.noise == "poisson" else np.logaddexp(0, eta)
        return case.weight @ (case.trials * mean[:, 0] - case.y * eta[:, 0])

    def gradient(beta):
        eta = basis @ beta.reshape(sets, -1).T
        return (basis.T @ (case.weight[:, None] * slopes(case, eta))).T.ravel()

    def hessian(beta):
        rows = np.array([gradient(beta + d) - gradient(beta - d) for d in 1e-4 * np.eye(len(beta))])
        return (rows + rows.T) / 4e-4

    start, limits = np.zeros(sets * x.shape[1]), {"gtol": 1e-10, "max_trust_radius": 1e9}
    return minimize(loss, start, (), "trust-exact", gradient, hessian, options=limits).fun


def confirm_limit(case, model, x, status):
    margins = outcomes(case, x)
    apart = separated(margins)
    assert not apart.all()
    unseen = null_space(margins[~apart], 1e-10)
    assert list(status.ravel() == "diverges") == list(np.abs(unseen).max(1, initial=0) > 1e-8)
    if not apart.any():
        return
    directions = model.coefficients.query("status != 'aliased'")["direction"].fillna(0)
    for place, direction in enumerate(directions):
        if status.flat[place] == "diverges":
            aim = np.eye(margins.shape[1])[place]
            up, down = (
                linprog(side * aim, -margins, np.zeros(len(margins)), bounds=(-1, 1)).fun < -1e-8
                for side in (-1, 1)
            )
            assert direction == int(up) - int(down)
    assert abs(model.loss - limit_of_the_loss(case, x)) < 1e-4 * (1 + abs(model.loss))


def confirm_refusal(case, refusal):
    message, (x, units) = str(refusal), case.design()
    rank = independent(x).sum()
    if "single class" in message:
        assert len(set(case.y)) == 1
    elif "has no" in message and "target" in refusal.problem:
        assert not case.y.any() or (case.noise == "binomial" and (case.y == case.trials).all())
    elif "no feature weights" in message:
        assert not units.any()
    elif "Every feature is 0" in message:
        assert rank == 0
    elif "any target would be fitted exactly" in message:
        assert case.prior == "none" and rank >= case.weight.sum()
    elif "no joint maximum" in message:
        assert np.abs(case.y - x @ np.linalg.lstsq(x, case.y)[0]).max() < 1e-9
    else:
        assert "Complete separation" in message and case.prior == "none"
        assert separated(outcomes(case, x)).all()


def check(case):
    try:
        model = case.fit()
    except mlecli.MlecliError as refusal:
        confirm_refusal(case, refusal)
        return "refused"
    x, units = case.design()
    status = model.coefficients["status"].to_numpy().reshape(-1, x.shape[1])
    if case.prior == "none":
        # A number that is constant within the levels goes in place of a level.
        numeric = np.isin(np.arange(x.shape[1]), case.intercept + np.arange(case.z.shape[1]))
        first = np.unique(case.level, return_index=True, return_inverse=True)
        late = numeric & (x == x[first[1][first[2]]]).all(axis=0)
        kept = status[0] != "aliased"
        assert independent(x[:, kept]).all() and kept.sum() == independent(x).sum()
        assert late.any() or (kept == independent(x)).all()
        assert ((status != "aliased") == kept).all()
        assert kept.sum() < case.weight.sum() or case.noise in ("binomial", "poisson")
        if case.noise not in ADDITIVE and not (status == "ok")[:, kept].all():
            # The intercept's direction depends on the shifts, so they go for this part.
            case.shift = np.zeros_like(case.shift)
            unshifted = case.fit()
            assert np.isclose(unshifted.loss, model.loss, rtol=1e-6, atol=1e-6)
            status = unshifted.coefficients["status"].to_numpy().reshape(status.shape)
            confirm_limit(case, unshifted, x[:, kept], status[:, kept])
            return "a limit"
        assert case.noise in ADDITIVE or not separated(outcomes(case, x)).any()
    elif (status == "diverges").any():
        # With no intercept a constant column has no prior on it, so it can diverge.
        assert not case.intercept and not units[(status == "diverges").any(axis=0)].any()
        return "a limit"
    confirm_optimum(case, model, x, np.nan_to_num(case.coefficients(model)))
    return "an optimum"


@seed(1)
@settings(
    max_examples=int(os.environ.get("MLECLI_EXAMPLES", 300)),
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
@given(CASES)
# Tied targets under a huge ridge, and a faint lasso on dependent columns.
@example(Case("laplace", "gaussian", {"lambda_": 1e6}, 8, 2, 1, 0, 0, 1, 1, False, 3562142647))
@example(Case("laplace", "laplace", {"lambda_": 1e-6}, 15, 12, 2, 0, 1, 0, 0, True, 343431464))
@example(Case("laplace", "laplace", {"lambda_": 1e-6}, 8, 1, 3, 0, 0, 0, 1, True, 0))
# As many columns as rows, with zeros among the counts, and with weights.
@example(Case("poisson", "none", {}, 8, 5, 3, 20, 1, 0, 0, False, 0))
@example(Case("binomial", "none", {}, 8, 12, 2, 20, 1, 0, 0, True, 951131961))
@example(Case("uniform", "none", {}, 8, 12, 4, 1, 0, 0, 1, True, 113208859))
# A saturated table, whose robust covariance is 0.
@example(Case("poisson", "none", {}, 3, 2, 1, 0, 1, 0, 1, True, 709))
def test_a_fit_is_optimal_or_its_refusal_is_due(case):
    outcome = check(case)
    event(outcome)
    assert outcome in {"an optimum", "a limit", "refused"}
