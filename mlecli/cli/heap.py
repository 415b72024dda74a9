"""Tune glibc's allocator for a short process that fills and frees many large arrays.

By default it gives each such array back to the system and faults the next one in, page by page,
which is a tenth of the time of a large fit. The library leaves its caller's allocator alone.
"""

import ctypes
import sys

TRIM_THRESHOLD, TOP_PAD, MMAP_THRESHOLD, ARENA_MAX = -1, -2, -3, -8
"""The parameters of mallopt(3)."""
SETTINGS = {ARENA_MAX: 1, TRIM_THRESHOLD: 256 << 20, TOP_PAD: 16 << 20, MMAP_THRESHOLD: 32 << 20}


def prepare() -> None:
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "gnu_get_libc_version"):
        for parameter, value in SETTINGS.items():
            libc.mallopt(parameter, value)
