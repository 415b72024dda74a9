"""The options that commands share, in the groups that `--help` shows.

Each is named for the library's keyword. One that is not given is not passed on, so the defaults
live in the library alone.
"""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import wraps
from inspect import Parameter, signature
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from mlecli.errors import BadInput

Command = Callable[..., None]

Files = Annotated[
    list[str] | None,
    typer.Argument(metavar="FILE", help="The data. Give - or nothing for standard input."),
]
ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A file from fit --save.")]
Format = Annotated[
    Literal["table", "json", "csv"],
    typer.Option(
        "--format",
        case_sensitive=False,
        metavar="FORM",
        help="table, json or csv.",
        rich_help_panel="Output",
    ),
]
Whole = Annotated[
    bool,
    typer.Option("--all", metavar=" ", help="Show long tables whole.", rich_help_panel="Output"),
]
Explain = Annotated[
    bool,
    typer.Option(
        "--explain",
        metavar=" ",
        help="Derive the loss and the penalty in your own numbers.",
        rich_help_panel="Output",
    ),
]


@dataclass(frozen=True)
class Option:
    keyword: str
    flags: str
    metavar: str
    help: str
    kind: Any = str
    choices: Sequence[str] = ()
    """For shell completion. The library checks the value."""

    @property
    def negated(self) -> bool:
        return self.flags.startswith("--no-")

    def once(self, given: Any) -> Any:
        if given is None or self.kind in (bool, Many):
            return given
        if len(set(given)) > 1:
            raise BadInput(f"{self.flags.split()[0]} is given {len(given)} times.", "Give it once.")
        return given[0]

    def parameter(self, panel: str) -> Parameter:
        declared = typer.Option(
            *self.flags.split(),
            metavar=self.metavar or " ",
            help=self.help,
            show_default=False,
            rich_help_panel=panel,
            autocompletion=(lambda: list(self.choices)) if self.choices else None,
        )
        # Every value is collected, so that an option given twice is seen and not overwritten.
        several: Any = self.kind if self.kind is Many else list[self.kind]  # type: ignore[name-defined]
        kind, default = (bool, False) if self.kind is bool else (several | None, None)
        annotation = Annotated[kind, declared]  # type: ignore[valid-type]
        return Parameter(
            self.keyword, Parameter.KEYWORD_ONLY, default=default, annotation=annotation
        )


Many = list[str]
NOISES = ("gaussian", "bernoulli", "categorical", "binomial", "poisson", "laplace", "uniform")
PRIORS = ("none", "gaussian", "laplace")

MODEL = [
    Option(
        "noise", "--noise", "NAME", f"{', '.join(NOISES)}. Default: from the target.", str, NOISES
    ),
    Option(
        "prior",
        "--prior",
        "NAME",
        "none (default), gaussian (ridge) or laplace (lasso).",
        str,
        PRIORS,
    ),
    Option("sigma", "--sigma", "S", "Fix the standard deviation of gaussian noise.", float),
]
CANDIDATES = [
    Option("noise", "--noise", "A,B", "The noise models. Default: those that suit.", Many, NOISES),
    Option(
        "prior", "--prior", "A,B", "The priors. Default: none, gaussian and laplace.", Many, PRIORS
    ),
]
MISSING = Option(
    "missing",
    "--missing",
    "HOW",
    "drop rows with gaps, even most; or fill.",
    str,
    ("drop", "fill"),
)
COLUMNS = [
    Option("target", "--target -y", "COL", "The column to model. Default: the last."),
    Option("features", "--features -x", "A,B", "Default: all the others. '' for none.", Many),
    Option("drop", "--drop", "A,B", "Leave these out of the features.", Many),
    Option("formula", "--formula", "TEXT", "As in 'y ~ log(x) + a*b + poly(z, 3)'."),
    Option("categorical", "--categorical", "A,B", "Read these columns as labels.", Many),
    Option("reference", "--reference", "COL=LEVEL", "Measure from this level or class.", Many),
    Option("positive", "--positive", "LABEL", "The label that bernoulli noise models."),
    Option("intercept", "--no-intercept", "", "Fit no intercept.", bool),
    MISSING,
    Option("weights", "--weights", "COL", "How much each row counts."),
    Option(
        "weights_are",
        "--weights-are",
        "KIND",
        "counts or sampling. Default: from their values.",
        str,
        ("counts", "sampling"),
    ),
    Option("trials", "--trials", "COL", "The number of trials, for binomial noise."),
    Option("offset", "--offset", "COL", "Added to the linear predictor as it stands."),
    Option("exposure", "--exposure", "COL", "Time at risk: an offset of its logarithm."),
]
STRENGTH = [
    Option("lambda_", "--lambda", "L", "Minimise loss + L * penalty.", float),
    Option(
        "prior_scale", "--prior-scale", "S", "The prior's scale, from which lambda follows.", float
    ),
    Option(
        "tune",
        "--tune",
        "RULE",
        "cv (default), cv-1se or evidence.",
        str,
        ("cv", "cv-1se", "evidence"),
    ),
]
PENALTY = [
    Option("unpenalized", "--unpenalized", "A,B", "Exempt these features from the prior.", Many),
    Option("standardize", "--no-standardize", "", "Put the prior on the data's own units.", bool),
    Option("folds", "--folds", "N", "Cross-validation folds. Default: 10.", int),
    Option("seed", "--seed", "N", "Picks the folds. Default: 0.", int),
]
LEVEL = Option("level", "--level", "P", "Of the intervals. Default: 0.95.", float)
UNCERTAINTY = [
    Option(
        "se",
        "--se",
        "KIND",
        "model or robust (HC1). Default: as the data need.",
        str,
        ("model", "robust"),
    ),
    Option("cluster", "--cluster", "COL", "Robust errors, clustered by this column."),
    LEVEL,
    Option("exponentiate", "--exponentiate", "", "Show odds ratios or rate ratios.", bool),
    Option("test_terms", "--test-terms", "", "Test each feature as a whole.", bool),
]
READING = [
    Option("sep", "--sep", "CHAR", "The separator. Default: from the file."),
    Option("decimal", "--decimal", "CHAR", "The decimal mark. Default: from the file."),
    Option("dates", "--dates", "ORDER", "day-first or month-first. Default: from the column."),
    Option("encoding", "--encoding", "NAME", "Such as cp1252. Default: utf-8."),
    Option(
        "na", "--na", "A,B", "What stands for a missing value, in place of the usual list.", Many
    ),
    Option("header", "--no-header", "", "The first row is data.", bool),
    Option("sheet", "--sheet", "NAME", "The sheet of a workbook. Default: the first."),
    Option("memory", "--memory", "SIZE", "Rows beyond this go to disk. Default: up to 512M."),
]
EVERY = {
    option.keyword: option
    for option in (*MODEL, *COLUMNS, *STRENGTH, *PENALTY, *UNCERTAINTY, *READING)
}


def taking(**panels: Sequence[Option]) -> Callable[[Command], Command]:
    """Give a command these options, which it receives as `**given`."""

    def declare(command: Command) -> Command:
        own = [p for p in signature(command).parameters.values() if p.kind is not p.VAR_KEYWORD]
        first = [p for p in own if p.kind is not p.KEYWORD_ONLY]
        shared = [option.parameter(panel) for panel, group in panels.items() for option in group]
        declared = signature(command).replace(parameters=[*first, *shared, *own[len(first) :]])
        options = [option for group in panels.values() for option in group]

        @wraps(command)
        def checked(**given: Any) -> None:
            command(**given | {each.keyword: each.once(given[each.keyword]) for each in options})

        checked.__signature__ = declared  # type: ignore[attr-defined]
        checked.__annotations__ = {name: p.annotation for name, p in declared.parameters.items()}
        return checked

    return declare


def keywords(given: dict[str, Any]) -> dict[str, Any]:
    """The options that were given, as the library takes them."""
    chosen: dict[str, Any] = {
        name: not value if EVERY[name].negated else value
        for name, value in given.items()
        if value is not None and value is not False
    }
    if "na" in chosen:
        chosen["na"] = tuple(spelling for item in given["na"] for spelling in item.split(","))
    return chosen


def words(given: Mapping[str, object]) -> Iterator[str]:
    """The options that were given, as they would be typed."""
    for name, value in given.items():
        flag = EVERY[name].flags.split()[0]
        items: list[object] = value if isinstance(value, list) else [value]
        for item in items:
            if item is True:
                yield flag
            elif item is not None and item is not False:
                yield from (flag, str(item))


def source(context: typer.Context, files: list[str] | None) -> list[str]:
    """With no file and a terminal on standard input, show the help rather than wait."""
    if not files and (sys.stdin is None or sys.stdin.isatty()):
        typer.echo(context.get_help())
        raise typer.Exit(2)
    return files or ["-"]
