"""The labels that the rows of a model hold, and how often."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from mlecli.arrays import Ints
from mlecli.design.expressions import Expression
from mlecli.design.recipe import Factor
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
    recipe, target = used.recipe, used.recipe.target
    numeric = target.expression.column not in used.values.text
    factors = [*recipe.factors.values(), *([] if numeric else [Factor(target.name)])]
    known = [used.values.labels(factor) for factor in factors]
    counts = [np.zeros(len(labels), dtype=np.int64) for labels in known]
    most = MOST_CLASSES if labelled else 2
    counter = _Counter(
        used.values,
        factors,
        target.expression if numeric else None,
        most,
        recipe.offset is not None,
    )
    values: Counter[float] = Counter()
    rows, all_counts = 0, True
    for size, tallies, targets, are_counts in used.map(counter):
        rows, all_counts = rows + size, all_counts and are_counts
        for total, (codes, tally) in zip(counts, tallies, strict=True):
            total[codes] += tally
        if len(values) <= most:
            values.update(targets)
    seen = {
        factor.name: {labels[i]: int(tally[i]) for i in np.flatnonzero(tally).tolist()}
        for factor, labels, tally in zip(factors, known, counts, strict=True)
    }
    # Computed labels, such as bands, come in an order of their own.
    levels = {f.name: (list if f.expression else sort_labels)(seen[f.name]) for f in factors}
    for name, fill in recipe.fills.items():
        if isinstance(fill, str) and name in levels:
            levels[name].append(fill)
    if numeric:
        labels = {number_label(value): values[value] for value in sorted(values)}
    else:
        labels = {label: seen[target.name][label] for label in levels[target.name]}
    return Tabulation(rows, levels, labels, all_counts)


@dataclass(frozen=True)
class _Counter:
    values: Values
    factors: list[Factor]
    target: Expression | None
    """None if it is text, and so among the factors."""
    most: int
    has_offset: bool

    def __call__(
        self, chunk: Chunk, index: Ints
    ) -> tuple[int, list[tuple[Ints, Ints]], dict[float, int], bool]:
        tallies: list[tuple[Ints, Ints]] = []
        for factor in self.factors:
            # A gap to be filled has the code -1.
            tally = np.bincount(self.values.codes(factor, chunk) + 1)[1:]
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
