"""The rows of a fit with groups, held in memory, and the prior on their listed weights."""

from dataclasses import dataclass, replace

import numpy as np

from mlecli.arrays import Floats, Ints
from mlecli.design.building import Design
from mlecli.design.recipe import Grouping
from mlecli.errors import NoEstimate
from mlecli.groups.algebra.indicators import Indicators, Membership
from mlecli.likelihoods import Likelihood, Response
from mlecli.machine import reserve
from mlecli.rows.block import Block
from mlecli.rows.matrix import Matrix, as_slice
from mlecli.rows.partitions import Threads
from mlecli.rows.passes import Rows
from mlecli.solvers.linalg import invert
from mlecli.solvers.newton import active_set
from mlecli.solvers.problem import Problem

COPIES = 5
"""Of the columns, at the most that a fit holds at once."""
OTHER_ROW_CELLS = 20


def unsettled(why: str) -> NoEstimate:
    return NoEstimate(
        f"The optimiser could not certify an optimum: {why}.",
        "Use fewer slopes or groupings, or ones with more rows a level. If the likelihood has a "
        "shape, fix it with --shape.",
    )


def in_memory(design: Design) -> Design:
    shape, groups = design.rows.shape, design.recipe.groups
    terms = sum(len(grouping.terms) for grouping in groups)
    reserve(
        shape.rows * (COPIES * (shape.width + 2 * terms) + OTHER_ROW_CELLS),
        f"A fit with groups holds {shape.rows:,} rows of {shape.width:,} columns at once, which",
        "Fit fewer rows, or move a text column of many levels to --groups or --absorb.",
    )
    return replace(design, rows=as_rows(design.rows.gathered(), design.rows))


def as_rows(block: Block, like: Rows) -> Rows:
    """One piece, so that `gathered` gives it back with no copy."""
    shape = replace(like.shape, rows=len(block), weight=float(block.weight.sum()))
    return Rows(
        Threads([block]),
        replace(shape, width=block.x.width, dense=len(block.x.at), factors=len(block.x.levels)),
    )


def escape_ways(likelihood: Likelihood, response: Response) -> Floats:
    """For each row, 1 or -1 if its loss falls for ever as eta goes that way, and otherwise 0."""
    ones = np.ones((1, len(response.y)))
    if not likelihood.may_separate:
        return np.asarray(0 * ones[0])
    return np.asarray((likelihood.margins(ones, response) * likelihood.escapes(response))[0])


def largest_first(groups: tuple[Grouping, ...]) -> list[int]:
    return sorted(range(len(groups)), key=lambda at: -groups[at].count * len(groups[at].terms))


def with_effects(rows: Rows, by_index: Floats) -> Rows:
    """The rows with their levels' effects in the offset, less those for which that is NaN."""

    def conditional(block: Block) -> Block:
        part = by_index[None, block.index]
        block = replace(block, offset=part if block.offset is None else block.offset + part)
        return block.take(np.flatnonzero(~np.isnan(part))) if np.isnan(part).any() else block

    return rows.then(conditional)


@dataclass(frozen=True)
class PanelData:
    x: Floats
    """(columns, rows): those of a problem's columns that are fitted."""
    columns: Ints
    """Which they are."""
    offset: Floats
    weight: Floats
    z: Indicators
    block: Block
    """The same rows, with an intercept as their one column."""

    @classmethod
    def of(cls, block: Block, columns: Ints, members: list[Membership]) -> "PanelData":
        offset = np.zeros(len(block)) if block.offset is None else block.offset[0]
        bare = replace(block, x=Matrix.of(np.ones((1, len(block)))), groups=None, z=None)
        x = block.x.to_array()[as_slice(columns)]
        return cls(x, columns, offset, block.weight, Indicators(members), bare)

    @property
    def response(self) -> Response:
        return self.block.response

    def by_index(self, values: Floats, last: int) -> Floats:
        """At each row's position in the table, up to the `last`; NaN at the others."""
        spread = np.full(last + 1, np.nan)
        spread[self.block.index] = values
        return spread


@dataclass(frozen=True)
class Charge:
    """A penalty on some coefficients: sum(l1 |b|) + b' ridge b / 2."""

    l1: Floats
    ridge: Floats

    @classmethod
    def of(cls, problem: Problem, columns: Ints) -> "Charge":
        """At lambda 1."""
        ridge, diagonal = problem.penalty.added_to(np.zeros((len(columns),) * 2), columns)
        return cls(problem.penalty.l1[columns], ridge + diagonal * np.eye(len(columns)))

    @classmethod
    def none(cls, size: int) -> "Charge":
        return cls(np.zeros(size), np.zeros((size, size)))

    def times(self, strength: float) -> "Charge":
        return Charge(strength * self.l1, strength * self.ridge)

    def padded(self, size: int) -> "Charge":
        """With further coefficients, which are free of it."""
        more = (0, size - len(self.l1))
        return Charge(np.pad(self.l1, more), np.pad(self.ridge, more))

    def value(self, beta: Floats) -> float:
        return float(np.abs(beta) @ self.l1 + beta @ self.ridge @ beta / 2)

    def step(self, hessian: Floats, gradient: Floats, beta: Floats) -> tuple[Floats, float]:
        """To the least of a quadratic loss plus this penalty; and the Newton decrement."""
        if not len(beta):
            return beta, 0.0
        hessian, gradient = hessian + self.ridge, gradient + self.ridge @ beta
        if not self.l1.any():
            step = -invert(hessian).times(gradient)
            return step, float(-step @ gradient)
        step = active_set.minimise(hessian[None], gradient[None], beta[None], self.l1)[0] - beta
        return step, float(step @ hessian @ step)
