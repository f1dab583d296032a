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
_AS_IT_IS = contextlib.nullcontext()


@functools.cache
def _libraries(has_scipy: bool) -> list[Any]:
    import threadpoolctl

    return threadpoolctl.ThreadpoolController().select(user_api="blas").lib_controllers


def threads_for(work: float) -> contextlib.AbstractContextManager[None]:
    """A ``with`` block in which BLAS has as many threads as so many multiplications deserve."""
    return _one_thread() if _NEVER_SHARED <= work < _LEAST_TO_SHARE else _AS_IT_IS


@contextlib.contextmanager
def _one_thread() -> Iterator[None]:
    libraries = _libraries("scipy.linalg" in sys.modules)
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
    if a.shape[-1] == 1:  # NumPy would take a slow loop
        return a * b
    with threads_for(a.shape[-2] * a.shape[-1] * b.shape[-1]):
        return a @ b
