"""An option is declared once, as a field of a dataclass. The command line is made from those."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Declaration:
    flags: str
    metavar: str
    """Empty for a switch, which turns the field's default over."""
    help: str
    kind: type = str
    """`list` for an option that may be repeated, and given several values with commas."""
    choices: Sequence[str] = ()
    """For shell completion."""


def option(default: Any, *declaration: Any, **more: Any) -> Any:
    """A field with this default, and the arguments of its `Declaration`."""
    return field(default=default, metadata={"option": Declaration(*declaration, **more)})
