"""A picture of a fit, as a file. Matplotlib is an extra, so only drawing imports it."""

import logging
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from mlecli import files
from mlecli.errors import BadInput
from mlecli.model.fitted import Fitted
from mlecli.workflows.diagnostics import Diagnostics

if TYPE_CHECKING:
    from mlecli.report.plots.page import Poster

FORMATS: dict[str, dict[str, None]] = {
    ".png": {},
    ".svg": {"Date": None},
    ".pdf": {"CreationDate": None},
}
"""Each with the metadata to leave out, so that the same fit gives the same file."""
_DRAWING = threading.Lock()
"""Matplotlib's settings are the whole process's. Two drawings at once would mix them up."""


def check_request(path: Path) -> None:
    """Refuse, before any fitting, a picture that cannot be drawn."""
    if path.suffix.lower() not in FORMATS:
        raise BadInput(
            f"Cannot tell what kind of picture {str(path)!r} should be.",
            "End its name with .png, .svg or .pdf.",
        )
    if find_spec("matplotlib") is None:
        raise BadInput(
            "Drawing needs matplotlib, which is not installed.",
            'Run `pip install ".[plot]"` in a clone of mlecli, or `pip install matplotlib`.',
        )


def draw(model: Fitted, diagnostics: Diagnostics, path: Path) -> None:
    def poster() -> "Poster":
        from mlecli.report.plots.page import fit_poster

        return fit_poster(model, diagnostics)

    draw_poster(poster, path)


def draw_poster(poster: Callable[[], "Poster"], path: Path) -> None:
    """`poster` is called once matplotlib is known to be there, and may import it."""
    check_request(path)
    suffix = path.suffix.lower()
    with _DRAWING, _quietly():
        from mlecli.report.plots import page

        content = page.render(poster, suffix[1:], FORMATS[suffix])
    files.write_whole(path, content, files.PICTURE)


@contextmanager
def _quietly() -> Iterator[None]:
    """Without matplotlib's remarks on its font cache and on letters that no font has."""
    logger = logging.getLogger("matplotlib")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", r"Glyph \d+|Matplotlib currently does not support")
            yield
    finally:
        logger.setLevel(level)
