"""Which likelihoods suit a target, and which of them can be ranked against one another."""

from dataclasses import dataclass
from functools import partial

from mlecli.arrays import Ints
from mlecli.design.building import Survey
from mlecli.design.expressions import Expression
from mlecli.design.values import Values
from mlecli.errors import BadInput, listing
from mlecli.likelihoods import LIKELIHOODS, Response, usual_noise
from mlecli.likelihoods.support import COUNTS, LABELS, NOT_NEGATIVE, NUMBERS, ORDERED_LABELS
from mlecli.options import ColumnOptions
from mlecli.reading import Chunk

MANY_ZEROS = 0.02
"""Of the rows. Among amounts, so many exact zeros are no accident of rounding."""


@dataclass(frozen=True)
class Suited:
    noises: list[str]
    """Those of the likeliest measure first."""
    has_zeros: bool = False

    @classmethod
    def to(cls, surveyed: Survey, options: ColumnOptions) -> "Suited":
        """Whole numbers are taken for counts if some are 0, or by an offset."""
        used, default = surveyed.used, surveyed.default_noise
        labels = surveyed.tabulation.labels
        column = used.columns.get(used.recipe.target.name)
        if len(labels) > 2 and (options.order is not None or (column and column.order)):
            return cls([usual_noise(ORDERED_LABELS), usual_noise(LABELS)])
        if not LIKELIHOODS[default].support.plain_numbers:
            return cls([default])
        check = partial(_zeros_and_noises, used.values, used.recipe.target.expression)
        counts, taking = zip(*used.map(check), strict=True)
        noises, zeros = [n for n in LIKELIHOODS if all(n in names for names in taking)], sum(counts)
        order = [NUMBERS.measure]
        if zeros > max(1, MANY_ZEROS * surveyed.tabulation.rows):
            order.insert(0, NOT_NEGATIVE.measure)
        if usual_noise(COUNTS) in noises:
            first = zeros or used.recipe.offset is not None
            order.insert(0 if first else len(order), COUNTS.measure)
        noises = [noise for noise in noises if _measure(noise) in order]
        return cls(sorted(noises, key=lambda noise: order.index(_measure(noise))), zeros > 0)

    def rivals(self) -> list[list[str]]:
        """In sets that share a measure. Uniform noise nearly always finds a held-out row
        impossible, so it is in none."""
        sets: dict[str, list[str]] = {}
        for noise in self.noises:
            if LIKELIHOODS[noise].summed:
                sets.setdefault(_measure(noise), []).append(noise)
        return list(sets.values())

    def check_comparable(self, noises: list[str]) -> None:
        measures = [_measure(noise) for noise in noises]
        if not self.has_zeros:  # With nothing at 0, only the density counts.
            measures = [NUMBERS.measure if m == NOT_NEGATIVE.measure else m for m in measures]
        if len(set(measures)) > 1:
            why = "they read the target in different ways"
            if {NUMBERS.measure, NOT_NEGATIVE.measure} & set(measures):
                why = "a density cannot be ranked against a probability mass"
            alike = [noise for noise, m in zip(noises, measures, strict=True) if m == measures[0]]
            raise BadInput(
                f"{listing(noises)} noise cannot be compared: {why}.",
                f"Compare them apart, as with --noise {','.join(alike)}.",
            )


def _measure(noise: str) -> str:
    return LIKELIHOODS[noise].support.measure


def _zeros_and_noises(
    values: Values, target: Expression, chunk: Chunk, index: Ints
) -> tuple[int, set[str]]:
    response = Response(values.of(target, chunk))
    supports = {kind.support for kind in LIKELIHOODS.values() if kind.support.plain_numbers}
    taking = {support for support in supports if not support.excludes(response).any()}
    names = {name for name, kind in LIKELIHOODS.items() if kind.support in taking}
    return int((response.y == 0).sum()), names
