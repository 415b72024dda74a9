"""How one file's columns are read, given what is known of their cells."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mode

from mlecli.reading.cells.spelling import decimal_marks, pooled
from mlecli.reading.cells.tally import UNSEEN, WHOLE, Form, Tally
from mlecli.reading.table import Kind, Spelling


@dataclass(frozen=True)
class Plan:
    sep: str
    evidence: Sequence[Tally]
    spellings: Sequence[Spelling]
    decimal: str
    """The mark of most columns of numbers."""
    settled: bool
    """Whether it is that of them all, so that there is no more to learn from a bare number."""

    @classmethod
    def of(
        cls,
        sep: str,
        evidence: Sequence[Tally],
        spellings: Sequence[Spelling],
        given: str | None,
    ) -> "Plan":
        """A decimal mark in `spellings` is one that a model has saved."""
        saved = [spelling.decimal for spelling in spellings]
        marks = [given] * len(saved) if given else decimal_marks(evidence, sep, saved)
        used = [m for m, s in zip(marks, spellings, strict=True) if s.kind is Kind.NUMBER]
        known = given or sep == "," or any(tally.proofs(Kind.NUMBER) for tally in evidence)
        for_labels = "," if sep == ";" else None
        marked = [
            spelling.marked(mark or (for_labels if spelling.kind is Kind.TEXT else None))
            for mark, spelling in zip(marks, spellings, strict=True)
        ]
        decimal = mode(used or [None]) or "."
        return cls(sep, evidence, marked, decimal, bool(known) and set(used) == {decimal})

    def bare_form(self, column: int, declared: Kind | None) -> Form | None:
        """What a value counts as that the source has converted itself, if it may do that."""
        spelling, tally = self.spellings[column], self.evidence[column]
        if spelling.kind is Kind.TEXT or spelling.unit == "%":
            return None
        if declared or spelling.kind is not Kind.NUMBER:
            return Form(spelling.kind) if declared is spelling.kind else None
        if any(f.dressed or f.doubt not in ("", self.decimal, UNSEEN.doubt) for f in tally.rows):
            return None
        if spelling.decimal == self.decimal and self.decimal in tally.proofs(Kind.NUMBER):
            return Form(Kind.NUMBER, proves=self.decimal)
        if self.settled:
            return UNSEEN
        return None if _has_marks(tally) else WHOLE

    def agrees(self, better: "Plan", tallies: Sequence[Tally]) -> bool:
        """Whether `better` would make the same of the cells that `tallies` count."""
        for old, new, tally in zip(self.spellings, better.spellings, tallies, strict=True):
            if (old.kind, old.unit, old.dates) != (new.kind, new.unit, new.dates):
                return False
            in_doubt = old.decimal != new.decimal or (UNSEEN in tally.rows and not better.settled)
            if old.kind is Kind.NUMBER and in_doubt and _has_marks(tally):
                return False
        return True


def _has_marks(tally: Tally) -> bool:
    return any(form.proves or form.doubt for form in tally.rows)


def shared_evidence(seps: Sequence[str], files: Sequence[Sequence[Tally]]) -> list[Sequence[Tally]]:
    """Files with one separator are judged together, unless they prove different decimal marks."""
    pools = {}
    for sep in set(seps):
        pool = pooled([file for other, file in zip(seps, files, strict=True) if other == sep])
        if all(len(tally.proofs(Kind.NUMBER)) < 2 for tally in pool):
            pools[sep] = pool
    return [pools.get(sep, file) for sep, file in zip(seps, files, strict=True)]
