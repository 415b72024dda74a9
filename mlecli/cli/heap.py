"""Tune glibc's allocator for a short process that fills and frees many large arrays.

Faulting fresh pages in is a fifth of the work of a large fit. So freed arrays stay in the heap, and
a spare core touches its pages while the libraries load. The library leaves its caller's heap alone.
"""

import ctypes
import os
import sys
import threading
from collections.abc import Iterable

TRIM_THRESHOLD, TOP_PAD, MMAP_THRESHOLD, ARENA_MAX = -1, -2, -3, -8
"""The parameters of mallopt(3)."""
SETTINGS = {ARENA_MAX: 1, TRIM_THRESHOLD: 256 << 20, TOP_PAD: 16 << 20, MMAP_THRESHOLD: 32 << 20}
BLOCK = 16 << 20
MOST_BLOCKS = 14

_glibc: ctypes.CDLL | None = None


def prepare() -> None:
    global _glibc
    os.environ.setdefault("NUMPY_MADVISE_HUGEPAGE", "0")  # A virtual machine is slow to give them.
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "gnu_get_libc_version"):
        for parameter, value in SETTINGS.items():
            libc.mallopt(parameter, value)
        libc.malloc.restype = ctypes.c_void_p
        _glibc = libc


def expect(paths: Iterable[str]) -> None:
    """The rows of these files will be held in memory, where with the parser they take more room."""
    from mlecli.machine import cores, memory_limit

    size = sum(os.path.getsize(path) for path in paths if os.path.isfile(path))  # noqa: PTH113, PTH202
    blocks = min(2 * size // BLOCK, memory_limit() // 16 // BLOCK, MOST_BLOCKS)
    if _glibc is not None and blocks and cores() > 1:
        threading.Thread(target=_touch, args=(_glibc, blocks), daemon=True).start()


def _touch(libc: ctypes.CDLL, blocks: int) -> None:
    for block in filter(None, [libc.malloc(BLOCK) for _ in range(blocks)]):
        ctypes.memset(block, 0, BLOCK)
        libc.free(ctypes.c_void_p(block))
