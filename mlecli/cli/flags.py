"""The command line's options, made from the fields that declare them.

Each is named for the library's keyword. One that is not given is not passed on, so the defaults
live in the library alone.
"""

import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import fields
from functools import wraps
from inspect import Parameter, signature
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from mlecli.cluster import SCHEDULER
from mlecli.declaration import Declaration
from mlecli.errors import BadInput
from mlecli.reading import ReadOptions

Declared = dict[str, Declaration]
Command = Callable[..., None]

Files = Annotated[
    list[str] | None,
    typer.Argument(metavar="FILE", help="The data. Give - or nothing for standard input."),
]
ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A file from fit --save.")]
Format = Annotated[
    Literal["table", "json", "csv", "markdown", "latex", "html"],
    typer.Option(
        "--format",
        case_sensitive=False,
        metavar="FORM",
        help="table, json, csv, markdown, latex or html.",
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
Save = Annotated[
    Path | None,
    typer.Option(
        metavar="MODEL",
        help="Save the model, for predict, score and show.",
        rich_help_panel="Output",
    ),
]
Plot = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Draw it to a .png, .svg or .pdf.", rich_help_panel="Output"),
]


def of(group: type, *only: str, without: tuple[str, ...] = ()) -> Declared:
    """The options that a dataclass declares, by keyword."""
    return {
        member.name: member.metadata["option"]
        for member in fields(group)
        if member.metadata and member.name not in without and (member.name in only or not only)
    }


READING_ANYWHERE = of(ReadOptions) | {"scheduler": SCHEDULER}
"""For the commands whose every pass over the rows can be spread over a cluster."""


def taking(**panels: Declared) -> Callable[[Command], Command]:
    """Give a command these options. It receives the given ones, as the library takes them."""
    declared = {keyword: each for panel in panels.values() for keyword, each in panel.items()}

    def declare(command: Command) -> Command:
        @wraps(command)
        def with_keywords(**given: Any) -> None:
            own = {name: value for name, value in given.items() if name not in declared}
            chosen = (name for name in declared if given[name] not in (None, False))
            command(**own, **{name: _value(declared[name], given[name]) for name in chosen})

        own = [p for p in signature(command).parameters.values() if p.kind is not p.VAR_KEYWORD]
        first = [p for p in own if p.kind is not p.KEYWORD_ONLY]
        shared = [
            _parameter(title, *item) for title, panel in panels.items() for item in panel.items()
        ]
        whole = signature(command).replace(parameters=[*first, *shared, *own[len(first) :]])
        with_keywords.__signature__ = whole  # type: ignore[attr-defined]
        with_keywords.__annotations__ = {name: p.annotation for name, p in whole.parameters.items()}
        return with_keywords

    return declare


def _parameter(panel: str, keyword: str, declared: Declaration) -> Parameter:
    flag = typer.Option(
        *declared.flags.split(),
        metavar=declared.metavar or " ",
        help=declared.help,
        show_default=False,
        rich_help_panel=panel,
        autocompletion=(lambda: list(declared.choices)) if declared.choices else None,
    )
    # Every value is collected, so that an option given twice is seen and not overwritten.
    values: Any = list[str if declared.kind is list else declared.kind]  # type: ignore[misc]
    kind, default = (values | None, None) if declared.metavar else (bool, False)
    return Parameter(
        keyword, Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, flag]
    )


def _value(declared: Declaration, given: Any) -> Any:
    if not declared.metavar:
        return not declared.flags.startswith("--no-")
    if declared.flags == "--na":  # In Python, a missing code may have a comma in it.
        return tuple(code for item in given for code in item.split(","))
    if declared.kind is list:
        return given
    if len(set(given)) > 1:
        raise BadInput(f"{declared.flags.split()[0]} is given {len(given)} times.", "Give it once.")
    return given[0]


def words(declared: Declared, keywords: Mapping[str, Any]) -> Iterator[str]:
    """The library's keywords, as they would be typed."""
    for name, value in keywords.items():
        flag = declared[name].flags.split()[0]
        if not declared[name].metavar:
            yield flag
            continue
        for item in value if isinstance(value, list | tuple) else [value]:
            yield from (flag, str(item))


def source(context: typer.Context, files: list[str] | None) -> list[str]:
    """With no file and a terminal on standard input, show the help rather than wait."""
    if not files and (sys.stdin is None or sys.stdin.isatty()):
        typer.echo(context.get_help())
        raise typer.Exit(2)
    return files or ["-"]
