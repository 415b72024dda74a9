"""The names of the columns, and how a later file's line up with the first's."""

from collections import Counter
from collections.abc import Sequence
from itertools import count

from mlecli.errors import BadInput, listing
from mlecli.reading.cells.labels import clean

NO_NAME = ("", "Unnamed: 0")
"""The second is what pandas calls row labels that it has saved and read back."""


def column_names(header: Sequence[str]) -> list[str]:
    """The cleaned names. A column without one is called `V` and its position."""
    names = list(map(clean, header))
    taken = Counter(names)
    if not names:
        raise BadInput("the input has no columns.", "Give a table with at least one.")
    if twice := next((name for name in names if name and taken[name] > 1), None):
        positions = listing(str(j) for j, name in enumerate(names, 1) if name == twice)
        raise BadInput(f"columns {positions} have the same name, {twice!r}.", "Rename all but one.")
    return [
        name or next(spare for n in count() if (spare := f"V{j}" + "_" * n) not in taken)
        for j, name in enumerate(names, 1)
    ]


def positions(names: Sequence[str], theirs: Sequence[str]) -> list[int]:
    """Where each of `names` stands among `theirs`, the names in a later file."""
    position = {name: j for j, name in enumerate(theirs)}
    differences = [
        f"{verb} {listing(map(repr, sorted(odd)))}"
        for verb, odd in (("lacks", {*names} - {*theirs}), ("adds", {*theirs} - {*names}))
        if odd
    ]
    if differences:
        raise BadInput(
            f"it has other columns than the first file: it {' and '.join(differences)}.",
            "Files read together need the same columns, in any order.",
        )
    return [position[name] for name in names]
