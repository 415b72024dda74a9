"""A fit's options, in a few groups. Each refuses the calls that are wrong whatever the data."""

import difflib
import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, TypeVar

from mlecli.declaration import option
from mlecli.errors import BadInput, listing
from mlecli.likelihoods import LIKELIHOODS, support, usual_noise
from mlecli.likelihoods.links import CHANCE_LINKS
from mlecli.priors import PRIORS
from mlecli.priors.pseudo_counts import COUNT_PRIORS, parse_counts
from mlecli.reading import ReadOptions

Group = TypeVar("Group")
Names = str | Sequence[str]
"""Columns: a list, or one string with commas between the names."""

MOST_FOLDS = 1_000
LEAST_QUANTILE = 1e-4
PRIOR_NAMES = ("none", *PRIORS)


def choice(flag: str, given: str, allowed: Collection[str]) -> str:
    if (value := str(given).strip().lower().replace("_", "-")) in allowed:
        return value
    known_as = {prior.nickname: name for name, prior in PRIORS.items()} | {"normal": "gaussian"}
    close = difflib.get_close_matches(known_as.get(value, value), list(allowed), 1)
    hint = f"; did you mean {close[0]!r}?" if close else "."
    raise BadInput(f"{flag} cannot be {given!r}{hint}", f"It takes {', '.join(allowed)}.")


def check_level(level: float) -> None:
    if not 0 < level < 1:
        raise BadInput(f"--level must lie between 0 and 1, not {level:g}.", "For 95%, give 0.95.")


def check_positive(flag: str, value: float | None) -> None:
    if value is not None and not (math.isfinite(value) and value > 0):
        raise BadInput(f"{flag} must be a number above 0, not {value:g}.")
    if value is not None and not 1e-100 <= value <= 1e100:
        raise BadInput(f"{flag} must lie between 1e-100 and 1e100, not {value:g}.")


def settle_choices(group: Any) -> None:
    """Hold each field that has choices to them, in any letter case."""
    for member in fields(group):
        declared, value = member.metadata.get("option"), getattr(group, member.name)
        if declared and declared.choices and value is not None:
            object.__setattr__(group, member.name, choice(declared.flags, value, declared.choices))


@dataclass(frozen=True)
class NoiseOptions:
    """The likelihood, and its settings."""

    noise: str | None = option(
        None,
        "--noise",
        "NAME",
        f"{', '.join(LIKELIHOODS)}. Default: from the target.",
        choices=tuple(LIKELIHOODS),
    )
    sigma: float | None = option(None, "--sigma", "S", "Fix the spread of gaussian noise.", float)
    shape: float | None = option(None, "--shape", "V", "Fix theta, shape, df or power.", float)
    link: str | None = option(
        None, "--link", "NAME", "logit (default), probit or cloglog.", choices=tuple(CHANCE_LINKS)
    )
    quantile: float | None = option(
        None, "--quantile", "Q", "Of laplace noise: 0.5 by default.", float
    )

    def __post_init__(self) -> None:
        settle_choices(self)
        check_positive("--sigma", self.sigma)
        check_positive("--shape", self.shape)
        if self.quantile is not None and not LEAST_QUANTILE <= self.quantile <= 1 - LEAST_QUANTILE:
            raise BadInput(
                f"--quantile must lie between {LEAST_QUANTILE:g} and {1 - LEAST_QUANTILE:g}, "
                f"not {self.quantile:g}.",
                "For the 90th percentile, give 0.9.",
            )

    @property
    def settings(self) -> dict[str, Any]:
        given = {k: value for k, value in vars(self).items() if value is not None and k != "noise"}
        return {k: value if isinstance(value, str) else float(value) for k, value in given.items()}


@dataclass(frozen=True)
class ColumnOptions:
    target: str | None = option(None, "--target -y", "COL", "What to model. Default: the last.")
    features: Names | None = option(
        None, "--features -x", "A,B", "Default: all the others. '' for none.", list
    )
    drop: Names = option((), "--drop", "A,B", "Leave these out of the features.", list)
    formula: str | None = option(None, "--formula", "TEXT", "As in 'y ~ log(x) + a*b'.")
    where: str | None = option(None, "--where", "TEST", "Keep these rows, as in 'age >= 18'.")
    categorical: Names = option((), "--categorical", "A,B", "Read these as labels.", list)
    reference: Names | Mapping[str, str] = option(
        (), "--reference", "COL=LEVEL", "Measure from this level or class.", list
    )
    positive: str | None = option(None, "--positive", "LABEL", "What bernoulli noise models.")
    order: Names | None = option(None, "--order", "A,B", "The target's labels, low to high.", list)
    intercept: bool = option(True, "--no-intercept", "", "Fit no intercept.")
    missing: str | None = option(
        None,
        "--missing",
        "HOW",
        "drop rows with gaps, even most; or fill.",
        choices=("drop", "fill"),
    )
    weights: str | None = option(None, "--weights", "COL", "How much each row counts.")
    weights_are: str | None = option(
        None,
        "--weights-are",
        "KIND",
        "counts or sampling. Default: from their values.",
        choices=("counts", "sampling"),
    )
    trials: str | None = option(None, "--trials", "COL", "Their number, for binomial noise.")
    offset: str | None = option(None, "--offset", "COL", "Added to the linear predictor as it is.")
    exposure: str | None = option(None, "--exposure", "COL", "An offset of its logarithm.")
    cluster: Names | None = option(
        None, "--cluster", "A[,B]", "Allow for its clusters, in errors and folds.", list
    )
    groups: Names = option((), "--groups", "A,B", "Give their levels random effects.", list)
    absorb: Names = option((), "--absorb", "A,B", "Fit every level, and list none.", list)
    reml: bool = option(True, "--no-reml", "", "Fit the groups' spreads by plain likelihood.")

    def __post_init__(self) -> None:
        settle_choices(self)
        if self.weights_are is not None and self.weights is None:
            raise BadInput("--weights-are needs --weights.", "Name their column, or omit it.")
        if self.offset is not None and self.exposure is not None:
            raise BadInput("--exposure and --offset each give an offset.", "Give one of them.")
        if self.formula is not None and (self.target is not None or self.features is not None):
            raise BadInput(
                "--formula already names the target and the features.",
                "Leave out --target and --features.",
            )


@dataclass(frozen=True)
class PriorOptions:
    prior: str | None = option(
        None,
        "--prior",
        "NAME",
        f"none (default), {', '.join(f'{p.name} ({p.nickname})' for p in PRIORS.values())}. "
        f"With no features, also {' and '.join(COUNT_PRIORS)}.",
        choices=(*PRIOR_NAMES, *COUNT_PRIORS),
    )
    lambda_: float | None = option(None, "--lambda", "L", "Minimise loss + L * penalty.", float)
    prior_scale: float | None = option(
        None, "--prior-scale", "S", "The prior's scale, from which lambda follows.", float
    )
    prior_mean: float | None = option(
        None, "--prior-mean", "M", "With no features, the prior's guess at the mean.", float
    )
    prior_counts: Sequence[float] | None = option(
        None, "--prior-counts", "A,B", "Of a beta or dirichlet prior. Default: 2 each.", list
    )
    l1_share: float | None = option(
        None, "--l1-share", "A", "Of an elastic net: 0.5 by default.", float
    )
    tune: str | None = option(
        None,
        "--tune",
        "RULE",
        "cv (default), cv-1se or evidence.",
        choices=("cv", "cv-1se", "evidence"),
    )
    unpenalized: Names = option((), "--unpenalized", "A,B", "Exempt these from the prior.", list)
    standardize: bool = option(True, "--no-standardize", "", "Put it on the data's own units.")
    folds: int = option(10, "--folds", "N", "Cross-validation folds. Default: 10.", int)
    seed: int = option(0, "--seed", "N", "Picks the folds. Default: 0.", int)

    def __post_init__(self) -> None:
        settle_choices(self)
        if self.prior == "none":
            object.__setattr__(self, "prior", None)
        check_positive("--lambda", self.lambda_)
        check_positive("--prior-scale", self.prior_scale)
        ways = {"--lambda": self.lambda_, "--prior-scale": self.prior_scale, "--tune": self.tune}
        given = [flag for flag, value in ways.items() if value is not None]
        if len(given) > 1:
            raise BadInput(f"{listing(given)} each set the prior's strength.", "Give one of them.")
        if self.unpenalized:
            given.append("--unpenalized")
        if self.l1_share is not None and not 0 <= self.l1_share <= 1:
            raise BadInput(f"--l1-share must be from 0 to 1, not {self.l1_share:g}.")
        if self.prior is None and self.l1_share is not None:
            raise BadInput("--l1-share needs a prior.", "Add --prior elastic-net.")
        if self.prior is None and given:
            raise BadInput(f"{given[0]} needs a prior.", "Add --prior gaussian or --prior laplace.")
        if not 2 <= self.folds <= MOST_FOLDS:
            raise BadInput(f"--folds must be from 2 to {MOST_FOLDS:,}, not {self.folds}.")
        self._check_featureless(given)

    def _check_featureless(self, given: list[str]) -> None:
        """`given` are the options that set a strength, or exempt a weight."""
        if self.prior_counts is not None:
            object.__setattr__(self, "prior_counts", parse_counts(self.prior_counts))
            if not self.on_chances:
                raise BadInput("--prior-counts needs --prior beta or --prior dirichlet.")
        others = {
            "--prior-mean": self.prior_mean is not None,
            "--l1-share": self.l1_share is not None,
            "--no-standardize": not self.standardize,
        }
        if self.on_chances and (unsuited := [*given, *filter(others.get, others)]):
            raise BadInput(
                f"{unsuited[0]} does not suit a {self.prior} prior.",
                "Set its strength with --prior-counts.",
            )
        if self.prior_mean is not None:
            if not abs(self.prior_mean) <= 1e100:
                raise BadInput(f"--prior-mean must be a number, not {self.prior_mean:g}.")
            if given not in (["--prior-scale"], ["--lambda"]):
                raise BadInput(
                    "--prior-mean takes a prior and its scale, and no other strength.",
                    "Give it with --prior gaussian --prior-scale S.",
                )

    @property
    def on_chances(self) -> bool:
        """Whether the prior is on the probabilities of a coin or a die."""
        return self.prior in COUNT_PRIORS

    @property
    def cross_validates(self) -> bool:
        given = self.lambda_ is not None or self.prior_scale is not None
        return self.prior in PRIORS and not given and self.tune != "evidence"

    @property
    def settings(self) -> dict[str, Any]:
        """Those that belong to one prior or another."""
        names = {member.name for prior in PRIORS.values() for member in fields(prior)}
        return {k: float(v) for k, v in vars(self).items() if v is not None and k in names}


@dataclass(frozen=True)
class InferenceOptions:
    se: str | None = option(
        None,
        "--se",
        "KIND",
        "model or robust (HC1). Default: as the data need.",
        choices=("model", "robust"),
    )
    level: float = option(0.95, "--level", "P", "Of the intervals. Default: 0.95.", float)
    exponentiate: bool = option(False, "--exponentiate", "", "Show odds ratios or rate ratios.")
    test_terms: bool = option(False, "--test-terms", "", "Test each feature as a whole.")
    diagnostics: bool = False
    brief: bool = False
    """Whether only the folded screen is wanted, so that errors which are dear may be left out."""

    def __post_init__(self) -> None:
        settle_choices(self)
        check_level(self.level)


@dataclass(frozen=True)
class Options:
    likelihood: NoiseOptions = field(default_factory=NoiseOptions)
    reading: ReadOptions = field(default_factory=ReadOptions)
    columns: ColumnOptions = field(default_factory=ColumnOptions)
    prior: PriorOptions = field(default_factory=PriorOptions)
    inference: InferenceOptions = field(default_factory=InferenceOptions)

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> "Options":
        """Sort keywords into their groups."""
        rest = dict(keywords)
        options = cls(*(take(member.type, rest) for member in fields(cls)))  # type: ignore[arg-type]
        if rest:
            raise TypeError(f"unexpected keyword argument {next(iter(rest))!r}")
        return options

    @property
    def noise(self) -> str | None:
        """As given, or as a prior on probabilities implies."""
        if self.likelihood.noise or not self.prior.on_chances:
            return self.likelihood.noise
        if not COUNT_PRIORS[str(self.prior.prior)].two_sided:
            return usual_noise(support.LABELS)
        return usual_noise(support.SUCCESSES if self.columns.trials else support.TWO_LABELS)


def take(group: type[Group], keywords: dict[str, Any]) -> Group:
    """Make a group from its keywords, which are removed."""
    names = [member.name for member in fields(group)]  # type: ignore[arg-type]
    return group(**{name: _plain(keywords.pop(name)) for name in names if name in keywords})


def _plain(value: Any) -> Any:
    """Any collection of names, such as a frame's columns, as a tuple."""
    is_collection = isinstance(value, Iterable) and not isinstance(value, str | Mapping)
    return tuple(value) if is_collection else value
