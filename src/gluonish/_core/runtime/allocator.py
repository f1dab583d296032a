"""A large program's working memory: asking for it in time, and keeping it between runs.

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
_WORTH_ASKING = 1 << 20  # with less than this left, Python itself fails
_malloc = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_size_t)(("PyMem_RawMalloc", ctypes.pythonapi))
_free = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)(("PyMem_RawFree", ctypes.pythonapi))


def expect(size: int) -> None:
    """Prepare for ``size`` bytes that are taken and freed again and again."""
    global _served
    if size > _served and (mallopt := _mallopt()) is not None:
        _served = size
        mallopt(_M_MMAP_THRESHOLD, min(2 * size, _LARGEST))
        mallopt(_M_TRIM_THRESHOLD, min(4 * size, _LARGEST))


def expect_many(total: int) -> None:
    """``expect`` for the first tier's arrays, which come and go one by one and add up to ``total``."""
    if total > _WORTH_ASKING:
        expect(2 * _WORTH_KEEPING if total < 4 * _WORTH_KEEPING else 8 * _WORTH_KEEPING)


def tidy(size: int) -> None:
    """Give the heap's free pages back, around the first runs of a program that takes ``size`` bytes.

    The compiler leaves many, and the program's block moves until the holes around it have settled.
    """
    if size > _WORTH_KEEPING and _mallopt() is not None:
        ctypes.CDLL(None).malloc_trim(0)


def check_room(size: int) -> None:
    """Raise MemoryError if ``size`` bytes cannot be had now. No page is touched.

    XLA would find that out only after it has taken the donated arguments, and would raise nothing
    until a result is read, which can then hang.
    """
    if size >= _WORTH_ASKING:
        block = _malloc(size + size // 8)  # XLA's libraries take some more of their own
        if not block:
            raise MemoryError(f"cannot allocate {size / 2**20:,.0f} MB")
        _free(block)


@functools.cache
def _mallopt() -> Callable[[int, int], int] | None:
    """glibc's function, unless there is none or the user has tuned the allocator."""
    is_tuned = "glibc.malloc" in os.environ.get("GLIBC_TUNABLES", "") or any(
        name in os.environ for name in ("MALLOC_MMAP_THRESHOLD_", "MALLOC_TRIM_THRESHOLD_")
    )
    if is_tuned or platform.libc_ver()[0] != "glibc":
        return None
    return ctypes.CDLL(None).mallopt
