"""Keeping a large program's working memory between its runs.

XLA on a CPU takes one block from ``malloc`` for each run. glibc maps a large block afresh each time,
and the page faults can cost a third of a step. So once such a program exists, and not before,
glibc is asked to serve blocks of that size from its heap and to keep them there.
"""

from __future__ import annotations

import ctypes
import functools
import os
import platform
from collections.abc import Callable

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_WORTH_KEEPING = 16 << 20
_LARGEST = 2**31 - 1
_served = _WORTH_KEEPING


def expect(size: int) -> None:
    """Prepare for ``size`` bytes that are taken and freed again and again."""
    global _served
    if size > _served and (mallopt := _mallopt()) is not None:
        _served = size
        mallopt(_M_MMAP_THRESHOLD, min(2 * size, _LARGEST))
        mallopt(_M_TRIM_THRESHOLD, min(4 * size, _LARGEST))


@functools.cache
def _mallopt() -> Callable[[int, int], int] | None:
    """glibc's function, unless there is none or the user has tuned the allocator."""
    is_tuned = "glibc.malloc" in os.environ.get("GLIBC_TUNABLES", "") or any(
        name in os.environ for name in ("MALLOC_MMAP_THRESHOLD_", "MALLOC_TRIM_THRESHOLD_")
    )
    if is_tuned or platform.libc_ver()[0] != "glibc":
        return None
    return ctypes.CDLL(None).mallopt
