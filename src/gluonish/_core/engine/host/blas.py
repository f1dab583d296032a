"""Keeping BLAS to one thread for work that takes a few milliseconds at most.

NumPy and SciPy each bring a BLAS, whose threads spin for a while after a call. Where those two and
the kernels take turns, each waits for cores that the others hold, and a call takes many times as long.
"""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

_LEAST_TO_SHARE = 1 << 27  # multiplications
_NEVER_SHARED = 1 << 13


@functools.cache
def _libraries(has_scipy: bool) -> list[Any]:
    import threadpoolctl

    return threadpoolctl.ThreadpoolController().select(user_api="blas").lib_controllers


@contextlib.contextmanager
def threads_for(work: float) -> Iterator[None]:
    """A ``with`` block in which BLAS has as many threads as so many multiplications deserve."""
    libraries = _libraries("scipy.linalg" in sys.modules) if work < _LEAST_TO_SHARE else ()
    # One that another thread has limited is left for that thread to restore.
    limited = [(x, count) for x in libraries if (count := x.get_num_threads() or 1) > 1]
    try:
        for library, _ in limited:
            library.set_num_threads(1)
        yield
    finally:
        for library, count in limited:
            library.set_num_threads(count)


def matmul(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The product of two stacks of matrices."""
    work = a.shape[-2] * a.shape[-1] * b.shape[-1]
    if work < _NEVER_SHARED:
        return a @ b
    with threads_for(work):
        return a @ b
