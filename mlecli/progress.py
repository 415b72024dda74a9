"""How long work tells whoever is watching that it is still going. The library never prints."""

from collections.abc import Callable
from contextvars import ContextVar

Watcher = Callable[[str, float, float | None], None]

watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


def advance(stage: str, done: float, total: float | None = None) -> None:
    """`done` of `total` units of `stage` are finished. The stage "reading" counts bytes."""
    if (notify := watcher.get()) is not None:
        notify(stage, done, total)
