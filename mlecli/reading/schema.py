"""What the columns of a source hold, as far as its cells have shown.

The first pass reads each column as its first cells suggest, and tallies them all. Where the whole
tells another story than the head, `revise` prepares a further pass.
"""

from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import replace
from typing import TypeAlias

from mlecli.arrays import Ints
from mlecli.reading.assembly import Assembly, Reader, sampled
from mlecli.reading.batch import Part
from mlecli.reading.cells import levels
from mlecli.reading.cells.labels import clean
from mlecli.reading.cells.levels import Levels
from mlecli.reading.cells.quantities import Quantities, tally_of
from mlecli.reading.cells.spelling import judge, pooled, surprise
from mlecli.reading.names import NO_NAME, column_names
from mlecli.reading.places import Places
from mlecli.reading.plan import Plan, shared_evidence
from mlecli.reading.read_options import ReadOptions
from mlecli.reading.table import Column, Kind, Spelling

Kinds: TypeAlias = Callable[[Sequence[str]], Mapping[str, Kind | Spelling]]
Unused: TypeAlias = Callable[[Mapping[str, Kind]], Set[str]]


class Schema:
    """`kinds` is given the names and returns the kinds to force, or a model's saved spellings. A
    column forced to `Kind.EMPTY` is passed over. `unused` is given the kinds seen, and returns the
    columns that need be read only for what they say of the whole table.
    """

    def __init__(
        self, first: Part, options: ReadOptions, kinds: Kinds | None, unused: Unused | None = None
    ) -> None:
        self.options, self._first, self._unused = options, first, unused
        self.names = column_names(first.header)
        forced = kinds(self.names) if kinds else {}
        stated = {j: kind for j, kind in first.declared.items() if kind is Kind.TEXT}
        self._forced = [forced.get(name) or stated.get(j) for j, name in enumerate(self.names)]
        self._repeating: set[int] = set()
        """The text columns that began like identifiers and are none."""
        self._evidence = sampled(first, range(len(self.names)), options)
        self._spellings = self._judge()
        self._plans = {0: Plan.of(first.sep, self._evidence, self._spellings, options.decimal)}
        self.restart(())

    def restart(self, subtotals: Sequence[int]) -> None:
        """Make ready for a pass, which leaves out the rows `subtotals`."""
        seen = {
            name: spelling.kind if tally.rows else Kind.EMPTY
            for name, spelling, tally in zip(
                self.names, self._spellings, self._evidence, strict=True
            )
        }
        unused = self._unused(seen) if self._unused else set()
        readers = [self._reader(j, name not in unused) for j, name in enumerate(self.names)]
        self.assembly = Assembly(
            self.names, self._spellings, readers, self.options, self._plans, Places(subtotals)
        )

    def revise(self) -> bool:
        """After a pass, judge the columns by all their cells. Whether they must be read again."""
        files, used = list(self.assembly.tallies.values()), list(self._plans.values())
        texts = {j: r for j, r in enumerate(self.assembly.readers) if isinstance(r, Levels)}
        for j, reader in texts.items():
            tally = tally_of(reader.commonest(), self.options.missing)
            for tallies in files:
                tallies[j] = tally
        self._evidence = pooled(files)
        self._spellings = self._judge()
        seps = [plan.sep for plan in used]
        self._plans = {
            file: Plan.of(seps[file], evidence, self._spellings, self.options.decimal)
            for file, evidence in enumerate(shared_evidence(seps, files))
        }
        repeating = {j for j, reader in texts.items() if reader.misjudged}
        self._repeating |= repeating
        return bool(repeating) or not all(map(Plan.agrees, used, self._plans.values(), files))

    @property
    def columns(self) -> list[Column]:
        """What is known of the columns so far."""
        return [self._column(j) for j in range(len(self.names))]

    def finish(self) -> tuple[list[Column], dict[int, Ints]]:
        """All that is known of the columns, and for each slot whose codes change, the new ones."""
        columns, recoding, places = self.columns, {}, self.assembly.places
        for j, (column, reader) in enumerate(zip(columns, self.assembly.readers, strict=True)):
            if isinstance(reader, Levels):
                columns[j], codes = reader.finish(column, self._forced[j], places.locate)
                if len(columns[j].levels) < len(column.levels):
                    recoding[column.slot] = codes
            elif column.missing == places.rows and not self._forced[j]:
                columns[j] = replace(column, kind=Kind.EMPTY)
            elif column.kind is Kind.NUMBER:
                files = zip(self.assembly.tallies.values(), self._plans.values(), strict=True)
                notes = (surprise(tallies[j], plan.spellings[j]) for tallies, plan in files)
                if note := next(filter(None, notes), None):
                    columns[j] = replace(column, notes=(f"in {column.name!r}, {note}",))
        return columns, recoding

    def _judge(self) -> list[Spelling]:
        pairs = zip(self._evidence, self._forced, strict=True)
        return [judge(tally, forced, self.options.dates) for tally, forced in pairs]

    def _reader(self, j: int, used: bool) -> Reader:
        name, kind, missing = self.names[j], self._spellings[j].kind, self.options.missing
        if kind is Kind.EMPTY or (kind is Kind.DATE and not used):
            return None
        if kind is not Kind.TEXT:
            return Quantities(name, missing)
        if not used:
            return Levels(name, missing, levels.UNUSED_LEVELS)
        if self._forced[j]:
            return Levels(name, missing, levels.MOST_FORCED_LEVELS)
        return Levels(name, missing, levels.MOST_LEVELS if j in self._repeating else None)

    def _column(self, j: int) -> Column:
        reader, spelling = self.assembly.readers[j], self._spellings[j]
        marks = {plan.spellings[j].decimal for plan in self._plans.values()} - {None}
        return Column(
            self.names[j],
            spelling.kind,
            self.assembly.slots[j],
            missing=reader.gaps if reader else 0,
            levels=reader.labels if isinstance(reader, Levels) else (),
            unnamed=clean(self._first.header[j]) in NO_NAME or j in self._first.row_labels,
            fault=reader.fault(self.assembly.places.locate) if reader else None,
            spelling=spelling.marked(marks.pop() if len(marks) == 1 else None),
            order=tuple(self._first.orders.get(j, ())),
        )
