"""What is timed: one `Job` for each row of the tables."""

from dataclasses import dataclass, replace

from datasets import Data


@dataclass(frozen=True)
class Job:
    name: str
    data: Data
    peers: tuple[str, ...] = ()  # functions of peer.py, or "R " and a function of peer.R
    prior: str = "none"
    strength: float | None = None  # lambda; None under a prior means cross-validation
    command: str = "fit"  # of mlecli, or "frame" for the library on a DataFrame
    options: tuple[str, ...] = ()
    piped: bool = False
    asides: tuple[str, ...] = ()  # peers that are shown, but left out of the ratio

    @property
    def cross_validated(self) -> bool:
        return self.prior != "none" and self.strength is None

    @property
    def checkable(self) -> bool:
        """Whether the result is a set of coefficients of the file's own columns."""
        return self.command == "fit" and "--formula" not in self.options

    def tenth(self) -> "Job":
        """The same job with a tenth of the longer side of its table."""
        side = "rows" if self.data.rows > self.data.columns else "columns"
        return replace(self, data=replace(self.data, **{side: getattr(self.data, side) // 10}))


def _lasso(name: str, noise: str, rows: int, columns: int, peer: str) -> Job:
    return Job(name, Data(noise, rows, columns, sparse=True), (peer,), prior="laplace")


MILLION = Job("bernoulli", Data("bernoulli", 1_000_000, 30), ("glum",))
TEN_MILLION = Data("bernoulli", 10_000_000, 30)
SMALL = Job("small gaussian", Data("gaussian", 1000, 10), ("sklearn",), asides=("R base",))

# The rows of the geometric mean.
HEADLINE = [
    Job("gaussian", Data("gaussian", 1_000_000, 30), ("glum", "R lm")),
    MILLION,
    Job("categorical, 7 classes", Data("categorical", 200_000, 30, classes=7), ("sklearn",)),
    _lasso("lasso with 10-fold CV", "gaussian", 200_000, 100, "sklearn"),
    _lasso("wide lasso with CV", "gaussian", 500, 5000, "R glmnet"),
    _lasso("logistic lasso with CV", "bernoulli", 50_000, 100, "R glmnet"),
    Job(
        "logistic ridge, text columns",
        Data("bernoulli", 500_000, 10, levels=(1000, 400, 100)),
        ("glum", "R glmnet"),
        prior="gaussian",
        strength=5.0,
    ),
    Job("laplace noise", Data("laplace", 300_000, 20), ("R quantreg",)),
]
SPEED = [*HEADLINE, _lasso("small lasso with CV", "gaussian", 450, 12, "R glmnet"), SMALL]

# Name: the prior, and whether its strength is cross-validated.
PRIORS = {
    "no prior": ("none", False),
    "ridge": ("gaussian", False),
    "ridge CV": ("gaussian", True),
    "lasso": ("laplace", False),
    "lasso CV": ("laplace", True),
}

# Layout: rows at a fixed lambda, rows with cross-validation, numeric columns, text levels.
LAYOUTS = {
    "tall": (200_000, 30_000, 20, ()),
    "wide": (200, 200, 3000, ()),
    "text": (100_000, 20_000, 5, (100, 20, 5)),
}

# The best peer for each of PRIORS, in order; "" where there is none, None for a job not run.
NET, RQ = "R glmnet", "R quantreg"
GRID = {
    ("tall", "gaussian"): ("R lm", NET, NET, NET, NET),
    ("tall", "bernoulli"): ("glum", NET, NET, NET, NET),
    ("tall", "categorical"): ("sklearn", "sklearn", NET, NET, NET),
    ("tall", "binomial"): ("glum", NET, NET, NET, NET),
    ("tall", "poisson"): ("glum", NET, NET, NET, NET),
    ("tall", "laplace"): (RQ, "", "", RQ, ""),
    ("tall", "uniform"): ("highs", None, None, None, None),
    ("wide", "gaussian"): (None, "sklearn", "sklearn", NET, NET),
    ("wide", "bernoulli"): (None, NET, NET, NET, NET),
    ("wide", "categorical"): (None, "sklearn", NET, NET, NET),
    ("wide", "binomial"): (None, NET, NET, NET, NET),
    ("wide", "poisson"): (None, NET, NET, NET, NET),
    ("wide", "laplace"): (None, "", "", "highs", ""),
    ("text", "gaussian"): ("glum", NET, NET, NET, NET),
    ("text", "bernoulli"): ("glum", NET, NET, NET, NET),
    ("text", "categorical"): ("sklearn", "sklearn", NET, NET, NET),
    ("text", "binomial"): ("glum", NET, NET, NET, NET),
    ("text", "poisson"): ("glum", NET, NET, NET, NET),
    ("text", "laplace"): (RQ, "", "", RQ, ""),
    ("text", "uniform"): ("highs", None, None, None, None),
}


def _grid_job(layout: str, noise: str, label: str, peer: str) -> Job:
    prior, tuned = PRIORS[label]
    fixed_rows, tuned_rows, columns, levels = LAYOUTS[layout]
    rows = tuned_rows if tuned else fixed_rows
    classes = 4 if noise == "categorical" else 1
    data = Data(noise, rows, columns, levels, classes, sparse=prior == "laplace")
    # A lasso's lambda grows as the noise in the gradient does, so that it zeroes some weights.
    fixed = {"none": None, "gaussian": 10.0, "laplace": round(1.5 * rows**0.5, 1)}[prior]
    peers = (peer,) if peer else ()
    return Job(f"{layout} {noise}, {label}", data, peers, prior, None if tuned else fixed)


_GAUSSIAN = Data("gaussian", 200_000, 20)
_BERNOULLI = Data("bernoulli", 200_000, 20)
_CLASSES = Data("categorical", 50_000, 20, classes=40)
FORMULA = "y ~ x1 * x2 + poly(x3, 3) + x4 + x5"

WIDE = [
    *(
        _grid_job(layout, noise, label, peer)
        for (layout, noise), peers in GRID.items()
        for label, peer in zip(PRIORS, peers, strict=True)
        if peer is not None
    ),
    Job("40 classes, no prior", _CLASSES, ("sklearn",)),
    Job("40 classes, ridge", _CLASSES, ("sklearn",), prior="gaussian", strength=10.0),
    Job("100 classes, no prior", Data("categorical", 20_000, 30, classes=100), ("sklearn",)),
    Job("predict", _BERNOULLI, ("polars predict",), command="predict"),
    Job("score", _BERNOULLI, ("polars score",), command="score"),
    Job("compare", Data("gaussian", 30_000, 20), command="compare"),
    Job("inspect", _BERNOULLI, ("polars describe",), command="inspect"),
    Job("--formula", _GAUSSIAN, ("R formula",), options=("--formula", FORMULA)),
    Job(
        "--cluster",
        replace(_GAUSSIAN, levels=(500,)),
        ("R sandwich",),
        options=("--cluster", "g1"),
    ),
    Job("piped", _BERNOULLI, ("glum",), piped=True),
    Job("gzipped", replace(_BERNOULLI, gzipped=True), ("glum",)),
    Job("mlecli.fit(frame), the call alone", MILLION.data, ("glum",), command="frame"),
]

_TWO_MILLION = Data("bernoulli", 2_000_000, 20)
OTHER_COMMANDS = [
    Job("predict", _TWO_MILLION, ("polars predict",), command="predict"),
    Job("score", _TWO_MILLION, ("polars score",), command="score"),
    Job("inspect", _TWO_MILLION, ("polars describe",), command="inspect"),
    Job("score --memory 200M", _TWO_MILLION, command="score", options=("--memory", "200M")),
    Job("compare", Data("gaussian", 30_000, 20), command="compare"),
    Job(
        "compare --memory 100M",
        Data("gaussian", 1_000_000, 30),
        command="compare",
        options=("--memory", "100M"),
    ),
]
EVERY_COMMAND = ("fit", "sample", "mixture", "compare", "inspect", "predict", "score", "effects")
UNTUNED = [Data("gaussian", rows, 7, levels=(13,)) for rows in (2_500, 250_000)]
