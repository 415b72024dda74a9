"""Files read by the workers, each share with a copy of the pass that would read them all here.

The copies' counts and labels are merged in the order of the rows. Each share is then told where
its rows start in the table, and what its codes have become.
"""

from copy import copy
from dataclasses import replace
from functools import partial
from itertools import accumulate

from mlecli import progress
from mlecli.arrays import Ints
from mlecli.cluster.byte_ranges import Share, shares
from mlecli.cluster.connection import Connection, Future
from mlecli.cluster.holdings import Holding, Holdings
from mlecli.cluster.visibility import SharedFile, seen_by_all
from mlecli.reading import ReadOptions
from mlecli.reading.assembly import Assembly
from mlecli.reading.batch import Part
from mlecli.reading.places import Places
from mlecli.reading.sources.inputs import Supplier


class SharedFiles(Supplier):
    def __init__(self, connection: Connection, paths: list[str]) -> None:
        self._connection, self._files = connection, seen_by_all(connection, paths)
        self._shares: list[Share] = []
        self._rows: list[int] = []
        """In each share, subtotals included."""

    def open(self, options: ReadOptions) -> Part:
        return self._connection.result("head", partial(_head, self._files[0], options))

    def keep(self, assembly: Assembly) -> Holdings:
        connection = self._connection
        self._shares = self._shares or shares(connection, self._files, assembly.options)
        starts = accumulate(self._rows or [0] * len(self._shares), initial=0)
        pairs = zip(self._shares, starts, strict=False)
        tasks = (partial(_read, _copy_for(assembly, share, at), share) for share, at in pairs)
        read = connection.submit_all("read", tasks)
        connection.wait(read)  # A worker with other tasks waiting would be given fewer shares.
        findings = connection.results(connection.each("findings", _findings, read))
        placed: list[Future] = []
        pieces, done, total, rows = 0, 0, sum(share.size for share in self._shares), []
        for at, (found, chunks) in enumerate(findings):
            start = assembly.places.rows
            recoding = assembly.absorb(found, partial(self._locate, placed, at))
            # Dropping the first future keeps Dask from counting the share's memory twice.
            placed.append(
                connection.submit("place", partial(_placed, start, recoding), read.pop(0))
            )
            pieces, done = pieces + chunks, done + self._shares[at].size
            rows.append(found.places.rows)
            progress.advance("reading", done, total)
        self._rows = self._rows or rows
        assembly.places.check_rows()
        return Holdings(connection, placed, pieces)

    def close(self) -> None:
        """The rows outlive the reading. They go with the connection."""

    def _locate(self, placed: list[Future], share: int, row: int) -> str:
        return self._connection.result("locate", partial(_located, row), placed[share])


def _copy_for(assembly: Assembly, share: Share, start: int) -> Assembly:
    number = share.source.file.number
    plans = {number: assembly.plans[number]} if number in assembly.plans else {}
    return replace(assembly, plans=plans, places=Places(assembly.places.subtotals, start))


def _head(file: SharedFile, options: ReadOptions) -> Part:
    with file.opened(options) as part:
        return replace(part, batches=iter)  # type: ignore[arg-type]  # An open file cannot be sent.


def _read(assembly: Assembly, share: Share) -> Holding:
    with share.opened(assembly.options) as part:
        chunks = [chunk for chunk, _ in assembly.chunks(share.source.file, part)]
    return Holding(chunks, assembly)


def _findings(holding: Holding) -> tuple[Assembly, int]:
    """The rows' line numbers stay behind, since they can take as much room as a column."""
    places = copy(holding.about.places)
    places.runs = []
    return replace(holding.about, places=places), len(holding)


def _placed(start: int, recoding: dict[int, Ints], holding: Holding) -> Holding:
    chunks = (replace(chunk, start=start + chunk.start) for chunk in holding.pieces)
    return Holding([chunk.recoded(recoding) for chunk in chunks], holding.about.places)


def _located(row: int, holding: Holding) -> str:
    return str(holding.about.locate(row))
