"""Refusals that concern several columns, so that one run names them all."""

from collections.abc import Iterable, Sequence

from mlecli.errors import BadInput, listing, shell_word
from mlecli.reading import find

MOST_EXPLAINED = 8
"""Further columns are only named."""


def find_all(wanted: Iterable[str], names: Sequence[str]) -> dict[str, str]:
    """The column that each of the `wanted` names means."""
    known, columns = set(names), {}
    faults: dict[str, BadInput] = {}
    for name in dict.fromkeys(wanted):
        try:
            columns[name] = name if name in known else names[find(name, names)]
        except BadInput as fault:
            faults[name] = fault
            if len(faults) > MOST_EXPLAINED:  # Each search for a near match takes time.
                break
    if len(faults) == 1:
        raise next(iter(faults.values()))
    if faults:
        problems = " ".join(_sentence(fault.problem) for fault in faults.values())
        raise BadInput(problems, " ".join(dict.fromkeys(f.remedy for f in faults.values())).strip())
    return columns


def together(faults: dict[str, BadInput], remedy: str = "") -> BadInput:
    """One refusal from those of the columns, with a `remedy` for them all."""
    distinct = list(dict.fromkeys(faults.values()))
    if len(distinct) == 1:
        return distinct[0]
    lines = [f"- {_sentence(f.problem)} {f.remedy}".strip() for f in distinct[:MOST_EXPLAINED]]
    return BadInput(
        f"{len(faults):,} columns cannot be used: {listing(map(repr, faults), 40)}.",
        "\n".join([*lines, remedy]).strip(),
    )


def leave_out(columns: Sequence[str], formula: str | None) -> str:
    """How to do without some features, to begin a sentence."""
    if formula is not None:
        return f"Leave {listing(map(repr, columns))} out of --formula"
    words = columns if any("," in name for name in columns) else [",".join(columns)]
    options = " ".join(f"--drop {shell_word(word)}" for word in words)
    return f"Leave {'it' if len(columns) == 1 else 'them'} out with {options}"


def _sentence(problem: str) -> str:
    starts_with_a_word = problem.partition(" ")[0].isalpha()
    return problem[0].upper() + problem[1:] if starts_with_a_word else problem
