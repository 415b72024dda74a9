"""The same commands on a Dask cluster: its workers read the files and hold the rows.

Dask is imported only when a scheduler is given.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from mlecli.declaration import Declaration
from mlecli.errors import optional_module
from mlecli.reading import Source

SCHEDULER = Declaration("--scheduler", "ADDRESS", "Let this Dask cluster read and hold the rows.")


@contextmanager
def on_cluster(data: Source, keywords: dict[str, Any]) -> Iterator[Source]:
    """`data` as the cluster reads it, if the `keywords` name a `scheduler`, which is taken out.

    When the block ends, however it does, the cluster holds nothing more of it.
    """
    if (scheduler := keywords.pop("scheduler", None)) is None:
        yield data
        return
    optional_module("distributed", "distributed", "--scheduler")
    from mlecli.cluster.connection import connected
    from mlecli.cluster.shared_files import SharedFiles
    from mlecli.cluster.visibility import shareable_paths

    paths = shareable_paths(data)
    with connected(scheduler) as connection:
        yield SharedFiles(connection, paths)
