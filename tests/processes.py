"""Partitions behind a process pool: whatever cannot be pickled fails here."""

from functools import partial

from mlecli.rows.partitions import Threads, piece_total, total


def on_loaded(task, handle):
    return task(handle.load())


class Processes:
    def __init__(self, pool, handles):
        self.pool, self.handles = pool, handles

    def __len__(self):
        return len(self.handles)

    def map(self, task):
        return self.pool.map(partial(on_loaded, task), self.handles, chunksize=len(self))

    def reduce(self, split, task, parts, huge):
        return total(self.map(partial(piece_total, split, task)))

    def persist(self, split, regroup):
        return Threads(list(regroup(part for parts in self.map(split) for part in parts)))
