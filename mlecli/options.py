"""A fit's options, in a few groups. Each refuses the calls that are wrong whatever the data."""

import difflib
import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, TypedDict, TypeVar

from mlecli.errors import BadInput, listing
from mlecli.likelihoods import LIKELIHOODS
from mlecli.priors import PRIORS
from mlecli.reading import ReadOptions

Group = TypeVar("Group")
Names = str | Sequence[str]
"""Columns: a list, or one string with commas between the names."""

TUNING_RULES = ("cv", "cv-1se", "evidence")
MOST_FOLDS = 1_000


def choice(option: str, given: str, allowed: Collection[str]) -> str:
    if (value := str(given).strip().lower()) in allowed:
        return value
    known_as = {prior.nickname: name for name, prior in PRIORS.items()} | {"normal": "gaussian"}
    close = difflib.get_close_matches(known_as.get(value, value), list(allowed), 1)
    hint = f"; did you mean {close[0]!r}?" if close else "."
    raise BadInput(f"{option} cannot be {given!r}{hint}", f"It takes {', '.join(allowed)}.")


def check_level(level: float) -> None:
    if not 0 < level < 1:
        raise BadInput(f"--level must lie between 0 and 1, not {level:g}.", "For 95%, give 0.95.")


def _check_positive(option: str, value: float | None) -> None:
    if value is not None and not (math.isfinite(value) and value > 0):
        raise BadInput(f"{option} must be a number above 0, not {value:g}.")
    if value is not None and not 1e-100 <= value <= 1e100:
        raise BadInput(f"{option} must lie between 1e-100 and 1e100, not {value:g}.")


@dataclass(frozen=True)
class ColumnOptions:
    target: str | None = None
    features: Names | None = None
    drop: Names = ()
    categorical: Names = ()
    formula: str | None = None
    intercept: bool = True
    positive: str | None = None
    reference: Names | Mapping[str, str] = ()
    weights: str | None = None
    weights_are: str | None = None
    trials: str | None = None
    offset: str | None = None
    exposure: str | None = None
    cluster: str | None = None
    missing: str | None = None

    def __post_init__(self) -> None:
        if self.weights_are is not None:
            kind = choice("--weights-are", self.weights_are, ("counts", "sampling"))
            object.__setattr__(self, "weights_are", kind)
            if self.weights is None:
                raise BadInput("--weights-are needs --weights.", "Name their column, or omit it.")
        if self.missing is not None:
            object.__setattr__(self, "missing", choice("--missing", self.missing, ("drop", "fill")))
        if self.offset is not None and self.exposure is not None:
            raise BadInput("--exposure and --offset each give an offset.", "Give one of them.")
        if self.formula is not None and (self.target is not None or self.features is not None):
            raise BadInput(
                "--formula already names the target and the features.",
                "Leave out --target and --features.",
            )


@dataclass(frozen=True)
class PriorOptions:
    prior: str | None = None
    lambda_: float | None = None
    prior_scale: float | None = None
    standardize: bool = True
    unpenalized: Names = ()
    tune: str | None = None
    folds: int = 10
    seed: int = 0

    def __post_init__(self) -> None:
        name = choice("--prior", self.prior or "none", ["none", *PRIORS])
        object.__setattr__(self, "prior", None if name == "none" else name)
        if self.tune is not None:
            object.__setattr__(self, "tune", choice("--tune", self.tune, TUNING_RULES))
        _check_positive("--lambda", self.lambda_)
        _check_positive("--prior-scale", self.prior_scale)
        ways = {"--lambda": self.lambda_, "--prior-scale": self.prior_scale, "--tune": self.tune}
        given = [option for option, value in ways.items() if value is not None]
        if len(given) > 1:
            raise BadInput(f"{listing(given)} each set the prior's strength.", "Give one of them.")
        if self.prior is None and (given := given + ["--unpenalized"] * bool(self.unpenalized)):
            raise BadInput(f"{given[0]} needs a prior.", "Add --prior gaussian or --prior laplace.")
        if not 2 <= self.folds <= MOST_FOLDS:
            raise BadInput(f"--folds must be from 2 to {MOST_FOLDS:,}, not {self.folds}.")


@dataclass(frozen=True)
class InferenceOptions:
    sigma: float | None = None
    se: str | None = None
    level: float = 0.95
    exponentiate: bool = False
    test_terms: bool = False
    diagnostics: bool = False

    def __post_init__(self) -> None:
        _check_positive("--sigma", self.sigma)
        check_level(self.level)
        if self.se is not None:
            object.__setattr__(self, "se", choice("--se", self.se, ("model", "robust")))


@dataclass(frozen=True)
class Options:
    noise: str | None = None
    reading: ReadOptions = field(default_factory=ReadOptions)
    columns: ColumnOptions = field(default_factory=ColumnOptions)
    prior: PriorOptions = field(default_factory=PriorOptions)
    inference: InferenceOptions = field(default_factory=InferenceOptions)

    @classmethod
    def of(cls, noise: str | None, keywords: Mapping[str, Any]) -> "Options":
        """Sort keywords into their groups."""
        rest = dict(keywords)
        options = cls(
            None if noise is None else choice("--noise", noise, LIKELIHOODS),
            _take(ReadOptions, rest),
            _take(ColumnOptions, rest),
            _take(PriorOptions, rest),
            _take(InferenceOptions, rest),
        )
        if rest:
            raise TypeError(f"unexpected keyword argument {next(iter(rest))!r}")
        return options


def _take(group: type[Group], keywords: dict[str, Any]) -> Group:
    names = [member.name for member in fields(group)]  # type: ignore[arg-type]
    return group(**{name: _plain(keywords.pop(name)) for name in names if name in keywords})


def _plain(value: Any) -> Any:
    """Any collection of names, such as a frame's columns, as a tuple."""
    is_collection = isinstance(value, Iterable) and not isinstance(value, str | Mapping)
    return tuple(value) if is_collection else value


class ReadKeywords(TypedDict, total=False):
    sep: str | None
    decimal: str | None
    dates: str | None
    encoding: str
    na: tuple[str, ...] | None
    header: bool
    sheet: str | None
    memory: int | str | None


class ColumnKeywords(ReadKeywords, total=False):
    target: str | None
    features: Names | None
    drop: Names
    categorical: Names
    formula: str | None
    intercept: bool
    positive: str | None
    reference: Names | Mapping[str, str]
    weights: str | None
    trials: str | None
    offset: str | None
    weights_are: str | None
    exposure: str | None
    missing: str | None


class CompareKeywords(ColumnKeywords, total=False):
    standardize: bool
    unpenalized: Names
    folds: int
    seed: int


class FitKeywords(CompareKeywords, total=False):
    prior: str | None
    lambda_: float | None
    prior_scale: float | None
    tune: str | None
    sigma: float | None
    se: str | None
    cluster: str | None
    level: float
    exponentiate: bool
    test_terms: bool
    diagnostics: bool
