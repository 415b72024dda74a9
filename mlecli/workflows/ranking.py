"""The result of a comparison, as plain data."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Candidate:
    noise: str
    prior: str
    held_out_log_likelihood: float | None
    difference: float | None
    """From the best candidate."""
    std_error: float | None
    """Of that difference, from its spread over the folds."""
    strength: float | None
    aic: float | None
    bic: float | None
    nonzero: int


@dataclass(frozen=True)
class Compared:
    target: str
    read: int
    used: int
    folds: int
    candidates: tuple[Candidate, ...]
    """The best first."""
    notes: tuple[str, ...]
    random_effects: bool = False
    """Beside them, clusters only make folds."""
