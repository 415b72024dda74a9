"""The cone of directions z with A z >= 0: those along which no row's loss ever rises."""

from dataclasses import dataclass, field

import numpy as np

from mlecli.arrays import Floats, Mask
from mlecli.solvers.linalg import uncertified

CLEARLY = 1e-7
"""A margin that is not rounding. Rows and directions both have a largest entry of 1."""


def normalised(rows: Floats) -> Floats:
    """The distinct directions among these rows."""
    rows = rows[rows.any(axis=1)]
    rows /= np.abs(rows).max(axis=1, keepdims=True, initial=0.0)
    return rows.take(list({key: place for place, key in enumerate(_keys(rows))}.values()), axis=0)


def _keys(rows: Floats) -> list[bytes]:
    return [row.tobytes() for row in np.round(rows, 12) + 0.0]


@dataclass
class Cone:
    rows: Floats
    working: Mask = field(init=False)
    """The rows that the linear programmes have needed so far."""

    def __post_init__(self) -> None:
        self.working = np.zeros(len(self.rows), dtype=bool)
        self.working[:: len(self.rows) // (200 + 4 * self.rows.shape[1]) + 1] = True

    def furthest(self, aim: Floats) -> Floats:
        """The direction in the cone, within the unit cube, that goes furthest along `aim`."""
        from scipy.optimize import linprog

        aim = aim / (np.abs(aim).max() or 1.0)
        while True:
            rows = self.rows[self.working]
            for tolerance in (1e-10, 1e-9, 1e-8):  # Rows that nearly cancel can defeat the first.
                tight = {"primal_feasibility_tolerance": tolerance}
                found = linprog(-aim, -rows, np.zeros(len(rows)), bounds=(-1, 1), options=tight)  # type: ignore[call-overload]
                if not found.status:
                    break
            else:
                raise uncertified("the test for separation failed")
            margins = np.where(self.working, 0.0, self.rows @ found.x)
            if margins.min(initial=0.0) > -1e-10:
                return np.asarray(found.x)
            worst = np.argsort(margins)[: 50 + len(aim)]
            self.working[worst[margins[worst] < 0]] = True

    def interior(self, guess: Floats) -> tuple[Floats, Mask]:
        """A direction that opens every margin that can be opened, and which those are."""
        guess = guess / (np.abs(guess).max() or 1.0)
        if (opened := self.rows @ guess > CLEARLY).all():
            return guess, opened
        direction, opened = np.zeros_like(guess), np.zeros(len(self.rows), dtype=bool)
        while not opened.all():
            further = self.furthest(self.rows[~opened].sum(axis=0))
            newly = (self.rows @ further > CLEARLY) & ~opened
            if not newly.any():
                break
            direction, opened = direction + further, opened | newly
        return direction, opened

    def signs(self, functions: Floats, inside: Floats) -> list[int | None]:
        """For each linear function, its sign if that is the same all over the cone's interior."""
        functions = functions / np.abs(functions).max(axis=1, keepdims=True)
        sides = np.sign(functions @ inside)
        functions = functions * sides[:, None]
        holds = dict.fromkeys(_keys(self.rows), True)
        witnesses = [np.zeros_like(inside)]
        keys = _keys(functions)
        for function, key in zip(functions, keys, strict=True):
            if key not in holds:
                if function.any() and (np.array(witnesses) @ function).min() >= -CLEARLY:
                    witnesses.append(self.furthest(-function))
                holds[key] = function.any() and (np.array(witnesses) @ function).min() >= -CLEARLY
        return [int(side) if holds[key] else None for side, key in zip(sides, keys, strict=True)]
