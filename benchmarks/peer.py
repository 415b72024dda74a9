"""The Python peers: `peer.py NAME FILE NOISE PRIOR LAMBDA [MODEL]`, LAMBDA a number or `cv`.

Each imports only what it needs and runs at its library's default tolerance. A fit prints lines of
`term,class,estimate` in the data's units, and its lambda in mlecli's.
"""

import sys
import time

import polars as pl


class Problem:
    """Standardised numeric columns `x`, text columns, the target `y`, and a prior."""

    def __init__(self, frame, noise, prior, strength):
        import numpy as np

        self.noise, self.prior = noise, prior
        self.strength = None if strength == "cv" else float(strength)
        self.y = None if noise == "categorical" else frame["y"].to_numpy()
        self.trials = frame["trials"].to_numpy() if noise == "binomial" else None
        self.terms = [name for name in frame.columns if name.startswith("x")]
        self.x = frame.select(self.terms).to_numpy(writable=True)
        self.mean = np.average(self.x, axis=0, weights=self.trials)
        self.x -= self.mean
        self.n = len(frame) if self.trials is None else self.trials.sum()
        weighted = self.x if self.trials is None else self.x * self.trials[:, None]
        self.sd = np.sqrt(np.einsum("ij,ij->j", weighted, self.x) / self.n)
        self.x /= self.sd
        self.first_level = int(prior == "none")
        self.text = []
        for name in (name for name in frame.columns if name.startswith("g")):
            levels = frame[name].unique().sort()
            self.text.append((frame[name].cast(pl.Enum(levels)).to_physical().to_numpy(), levels))
            self.terms += [f"{name}[{level}]" for level in levels[self.first_level :]]

    def matrix(self):
        """The design: dense, or sparse if there are text columns."""
        if not self.text:
            return self.x
        from scipy import sparse

        blocks = [
            sparse.eye_array(len(levels), format="csr")[codes][:, self.first_level :]
            for codes, levels in self.text
        ]
        return sparse.hstack([sparse.csr_array(self.x), *blocks], format="csr")

    def report(self, intercepts, weights, classes=("",)):
        print(f"(lambda),,{self.strength}")
        numeric = len(self.sd)
        for label, intercept, w in zip(classes, intercepts, weights, strict=True):
            w[:numeric] /= self.sd
            print(f"(intercept),{label},{intercept - w[:numeric] @ self.mean}")
            for term, weight in zip(self.terms, w, strict=True):
                print(f"{term},{label},{weight}")


def glum(frame, *model):
    import tabmat
    from glum import GeneralizedLinearRegressor

    start = time.perf_counter()
    p = Problem(frame, *model)
    x = p.x
    if p.text:
        blocks = [
            tabmat.CategoricalMatrix(
                codes.astype("int32"), categories=levels.to_numpy(), drop_first=bool(p.first_level)
            )
            for codes, levels in p.text
        ]
        x = tabmat.SplitMatrix([tabmat.DenseMatrix(x), *blocks])
    alpha = p.strength / p.n * (1 if p.noise == "gaussian" else 2)
    lasso = p.prior == "laplace"
    fit = GeneralizedLinearRegressor(
        family="binomial" if p.noise == "bernoulli" else p.noise,
        alpha=alpha / 2 if lasso else alpha,
        l1_ratio=float(lasso),
    ).fit(x, p.y if p.trials is None else p.y / p.trials, sample_weight=p.trials)
    print(f"(seconds),,{time.perf_counter() - start}")
    p.report([fit.intercept_], [fit.coef_])


def sklearn(frame, *model):
    import numpy as np
    from sklearn import linear_model

    p = Problem(frame, *model)
    if p.noise == "categorical":
        classes = frame["y"].unique().sort()
        codes = frame["y"].cast(pl.Enum(classes)).to_physical().to_numpy()
        c = np.inf if p.prior == "none" else 1 / (2 * p.strength)
        fit = linear_model.LogisticRegression(C=c, max_iter=1000).fit(p.matrix(), codes)
        p.report(fit.intercept_, fit.coef_, classes)
        return
    if p.prior == "none":
        fit = linear_model.LinearRegression().fit(p.matrix(), p.y)
    elif p.prior == "laplace":
        fit = linear_model.LassoCV(cv=10, copy_X=False).fit(p.matrix(), p.y)
        p.strength = 2 * p.n * fit.alpha_
    elif p.strength is None:
        fit = linear_model.RidgeCV(np.geomspace(1e-2, 1e6, 100)).fit(p.matrix(), p.y)
        p.strength = fit.alpha_
    else:
        fit = linear_model.Ridge(p.strength).fit(p.matrix(), p.y)
    p.report([fit.intercept_], [fit.coef_])


def highs(frame, *model):
    """Maximum error, or absolute error with a lasso, as a linear programme."""
    import numpy as np
    from scipy import sparse
    from scipy.optimize import linprog

    p = Problem(frame, *model)
    ones = np.ones((p.n, 1))
    x = sparse.hstack([ones, sparse.csr_array(p.matrix())], format="csr")
    width = x.shape[1]
    if p.noise == "uniform":
        rows = sparse.block_array([[x, -ones], [-x, -ones]])
        cost = np.r_[np.zeros(width), 1]
        w = linprog(cost, rows, np.r_[p.y, -p.y], bounds=(None, None)).x[:width]
    else:
        limits = np.r_[0, np.full(width - 1, p.strength)]
        dual = linprog(-p.y, sparse.vstack([x.T, -x.T]), np.r_[limits, limits], bounds=(-1, 1))
        w = dual.ineqlin.marginals[width:] - dual.ineqlin.marginals[:width]
    p.report(w[:1], [w[1:]])


def _probability(model):
    """The prediction of a bernoulli fit, as an expression, from a CSV of terms and estimates."""
    weights = dict(pl.read_csv(model).iter_rows())
    intercept = weights.pop("(intercept)")
    eta = intercept + pl.sum_horizontal(pl.col(term) * w for term, w in weights.items())
    return 1 / (1 + (-eta).exp())


def polars_predict(frame, *model):
    p = _probability(model[-1])
    added = {"prediction": (p > 0.5).cast(int), "p[0]": 1 - p, "p[1]": p}
    frame.with_columns(**added).write_csv(sys.stdout.buffer)


def polars_score(frame, *model):
    p, y = pl.col("p"), pl.col("y")
    positives = y.sum().cast(float)
    ranks = (p.rank() * y).sum() - positives * (positives + 1) / 2
    scores = frame.select("y", p=_probability(model[-1])).select(
        log_loss=-pl.when(y == 1).then(p).otherwise(1 - p).log().mean(),
        accuracy=((p > 0.5) == (y == 1)).mean(),
        auc=ranks / positives / (pl.len() - positives),
    )
    print(scores)


def polars_describe(frame, *_):
    print(frame.describe(percentiles=None))


PEERS = [glum, sklearn, highs, polars_predict, polars_score, polars_describe]

if __name__ == "__main__":
    name, path, *arguments = sys.argv[1:]
    peer = {peer.__name__.replace("_", " "): peer for peer in PEERS}[name]
    peer(pl.read_csv(sys.stdin.buffer.read() if path == "-" else path), *arguments)
