"""The labels that the rows of a model hold, and how often."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from mlecli.arrays import Ints
from mlecli.design.expressions import Expression
from mlecli.design.used_rows import UsedRows
from mlecli.design.values import Values
from mlecli.likelihoods.counts import not_a_count
from mlecli.reading import Chunk, number_label, sort_labels

MOST_CLASSES = 500


@dataclass(frozen=True)
class Tabulation:
    rows: int
    levels: Mapping[str, list[str]]
    """Of each text column among the features and the target, in order."""
    labels: Mapping[str, int]
    """How many rows have each value of the target, in order. Cut short if there are very many."""
    counts_with_offset: bool
    """Whether there is an offset, and every value of the target is a count."""


def tabulate(used: UsedRows, labelled: bool) -> Tabulation:
    """Unless the target is to be `labelled`, only whether it has two values or more is learnt."""
    recipe, columns, target = used.recipe, used.columns, used.recipe.target
    numeric = target.expression.column not in used.values.text
    text = [columns[name] for name in [*recipe.factors, *([] if numeric else [target.name])]]
    counts = {column.name: np.zeros(len(column.levels), dtype=np.int64) for column in text}
    most = MOST_CLASSES if labelled else 2
    counter = _Counter(
        used.values,
        [column.slot for column in text],
        target.expression if numeric else None,
        most,
        recipe.offset is not None,
    )
    values: Counter[float] = Counter()
    rows, all_counts = 0, True
    for size, tallies, targets, are_counts in used.map(counter):
        rows, all_counts = rows + size, all_counts and are_counts
        for total, (codes, tally) in zip(counts.values(), tallies, strict=True):
            total[codes] += tally
        if len(values) <= most:
            values.update(targets)
    seen = {
        column.name: {column.levels[i]: int(tally[i]) for i in np.flatnonzero(tally).tolist()}
        for column, tally in zip(text, counts.values(), strict=True)
    }
    levels = {name: sort_labels(labels) for name, labels in seen.items()}
    for name, fill in recipe.fills.items():
        if isinstance(fill, str):
            levels[name].append(fill)
    if numeric:
        labels = {number_label(value): values[value] for value in sorted(values)}
    else:
        labels = {label: seen[target.name][label] for label in levels[target.name]}
    return Tabulation(rows, levels, labels, all_counts)


@dataclass(frozen=True)
class _Counter:
    values: Values
    text_slots: list[int]
    target: Expression | None
    """None if it is text, and so among the slots."""
    most: int
    has_offset: bool

    def __call__(
        self, chunk: Chunk, index: Ints
    ) -> tuple[int, list[tuple[Ints, Ints]], dict[float, int], bool]:
        tallies: list[tuple[Ints, Ints]] = []
        for slot in self.text_slots:
            tally = np.bincount(chunk.codes[slot] + 1)[1:]  # A gap to be filled has the code -1.
            codes = np.flatnonzero(tally)
            tallies.append((codes, tally[codes]))
        if self.target is None:
            return len(index), tallies, {}, False
        y = self.values.of(self.target, chunk)
        distinct, counts = np.unique(y[: 4 * self.most], return_counts=True)
        if len(distinct) <= self.most:
            distinct, counts = np.unique(y, return_counts=True)
        targets = dict(zip(distinct[: self.most + 1].tolist(), counts.tolist(), strict=False))
        return len(index), tallies, targets, self.has_offset and not not_a_count(y).any()
