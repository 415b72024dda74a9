"""Labels as the user types them, and the order of a target's labels."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from mlecli.design.recipe import Recipe
from mlecli.design.used_rows import UsedRows
from mlecli.errors import BadInput, listing, shell_word
from mlecli.options import Names
from mlecli.reading import clean_label, number_label


def _meant(given: str, levels: Sequence[str]) -> str | None:
    """The level as it was typed, else as it would be read, else in another letter case."""
    typed = str(given).strip()
    spellings = [typed, clean_label(typed)]
    with suppress(ValueError):
        spellings.append(number_label(float(given)))
    for spelling in spellings:
        if spelling in levels:
            return spelling
    close = [level for level in levels if level.casefold() == clean_label(typed).casefold()]
    return close[0] if len(close) == 1 else None


def match_level(option: str, given: str, name: str, levels: Sequence[str]) -> str:
    if (level := _meant(given, levels)) is None:
        raise BadInput(
            f"{option}: no row that is used has {given!r} in column {name!r}.",
            f"It holds {listing(map(repr, levels))}.",
        )
    return level


def _typed(order: Names, labels: Sequence[str]) -> list[str]:
    """Commas divide the labels, unless one has a comma in it."""
    items = map(str, [order] if isinstance(order, str) else order)
    return [
        part for item in items for part in ([item] if _meant(item, labels) else item.split(","))
    ]


def in_order(used: UsedRows, labels: Sequence[str], order: Names | None, noise: str) -> list[str]:
    """By `order`, else as the file declares, else by value. `labels` are those of the rows used."""
    name = used.recipe.target.name
    declared = used.columns[name].order if name in used.columns else ()
    if order is None and set(labels) <= set(declared):
        return [label for label in declared if label in labels]
    example = " ".join(
        f"--order {shell_word(word)}"
        for word in (labels if any("," in label for label in labels) else [",".join(labels)])
    )
    if order is None:
        with suppress(ValueError):
            return sorted(labels, key=float)
        raise BadInput(
            f"{noise} noise needs an order for the labels of {name!r}, and words have none.",
            f"List them from low to high, rearranging {example}",
        )
    ordered = [label for typed in _typed(order, labels) if (label := _meant(typed, labels))]
    for label in labels:
        if ordered.count(label) != 1:
            fault = "lists it more than once" if label in ordered else "leaves it out"
            raise BadInput(
                f"{name!r} holds {label!r}, and --order {fault}.",
                f"List each label once, from low to high, rearranging {example}",
            )
    return ordered


def check_request(recipe: Recipe, references: Mapping[str, str], noise: str) -> None:
    if recipe.target.name in references:
        raise BadInput(f"{noise} noise has no reference class.", "To turn it round, use --order.")
    if not recipe.intercept:
        raise BadInput(
            f"{noise} noise has no intercept to leave out: its cuts take that place.",
            "Leave out --no-intercept, or the formula's 0 or - 1.",
        )


def notes(recipe: Recipe, order: Names | None) -> list[str]:
    typed = _typed(order or (), recipe.classes)
    if empty := [label.strip() for label in typed if _meant(label, recipe.classes) is None]:
        return [f"No row used has {listing(map(repr, empty))}, so the model has no such level"]
    return []
