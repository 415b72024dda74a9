"""A model's groups on new rows: what their levels add to eta, and to the doubt about it."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from mlecli.arrays import Floats, Ints, Mask
from mlecli.design.encoder import UNSEEN
from mlecli.design.level_codes import cells_of, labels_of
from mlecli.design.recipe import Grouping
from mlecli.likelihoods.likelihood import INFINITELY_FAR
from mlecli.model.fitted import Fitted
from mlecli.model.level_effects import LevelEffects
from mlecli.reading import Chunk, Column
from mlecli.tails import critical_value


@dataclass(frozen=True)
class RowLevels:
    model: Fitted
    codes: Ints
    """(groupings, rows)."""
    z: Floats
    """(terms, rows)."""

    def _each(self) -> Iterator[tuple[Grouping, LevelEffects, Ints, Floats]]:
        groupings = self.model.recipe.groups
        slopes = np.split(self.z, np.cumsum([len(each.terms) for each in groupings])[:-1])
        return zip(groupings, self.model.groups, self.codes, slopes, strict=True)

    def take(self, rows: slice) -> "RowLevels":
        return RowLevels(self.model, self.codes[:, rows], self.z[:, rows])

    @property
    def parts(self) -> Floats:
        """(groupings, rows): what each adds to eta. A new level adds 0, the prior's mean."""
        return np.array(
            [
                np.where(codes == UNSEEN, 0, (z * levels.values[:, codes]).sum(axis=0))
                for _, levels, codes, z in self._each()
            ]
        )

    @property
    def relation(self) -> Floats:
        """Their part in `Training.across_levels`."""
        return np.asarray(sum(levels.relations[codes] for _, levels, codes, _ in self._each()))

    def rule_out_unknown(
        self,
        columns: Mapping[str, Column],
        chunk: Chunk,
        usable: Mask,
        rule_out: Callable[[Mask, str], None],
    ) -> Counter[tuple[str, str]]:
        """Rule out the rows whose absorbed effects are not known. Returns the other new levels."""
        new, parts = Counter[tuple[str, str]](), self.parts
        for (grouping, _, codes, _), part in zip(self._each(), parts, strict=True):
            name, rows = grouping.name, (codes == UNSEEN) & usable
            own = [columns[column] for column in grouping.columns]
            labels = map(labels_of, own, cells_of(own, chunk)[:, rows])
            names = list(map(":".join, zip(*labels, strict=True)))
            if not grouping.absorbed:
                new.update((name, label) for label in names)
                continue
            if names:
                rule_out(rows, f"{name} has a level that is new to the model, such as {names[0]!r}")
            rule_out(np.isnan(part), f"{name} has a level whose rows were all left out of the fit")
        both = (parts.max(axis=0) >= INFINITELY_FAR) & (parts.min(axis=0) <= -INFINITELY_FAR)
        rule_out(both, "infinite effects pull both ways")
        return new

    def with_doubt(self, moves: Floats, level: float) -> Floats:
        """`moves` are the weights', as (any, 1 + shapes, rows). The effects move with them, and
        have a doubt of their own: for a new level the prior's, widened as few levels call for."""
        moves = np.pad(moves, ((0, 1), (0, 0), (0, 0)))
        for grouping, levels, codes, z in self._each():
            known = codes != UNSEEN
            if levels.moves:
                moves[:-1, 0] += known * np.einsum("ktr,tr->kr", levels.movements[..., codes], z)
            own = np.einsum("sr,str,tr->r", z, levels.posterior[..., codes], z)
            prior = np.einsum("sr,st,tr->r", z, np.array(levels.covariance), z)
            widening = critical_value(level, grouping.count - 1) / critical_value(level, None)
            moves[-1, 0] += np.where(known, own, widening**2 * prior)
        moves[-1, 0] = np.sqrt(np.maximum(moves[-1, 0], 0))
        return moves
