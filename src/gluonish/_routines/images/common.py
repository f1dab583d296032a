"""What the routines for images share: moving the channels, and what is worth a kernel."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gluonish._core.engine.routine import Routine
from gluonish._core.ir.call import Call
from gluonish._kernels.common.movement import transposed
from gluonish._kernels.language import lanes
from gluonish._routines.common import are_floats, has_kernels

_TINY = 2048  # floats, over which NumPy takes hardly longer than a kernel takes to start
OVERHEAD = 12  # microseconds of a routine that a fused program does not have
FLOATS_PER_MICROSECOND = 10_000  # that are read or written


def suits_kernels(call: Call) -> bool:
    """Whether a call is of floats, and of enough to compile a kernel for."""
    arrays = *call.inputs, *call.outputs
    return are_floats(*arrays) and max(x.size for x in arrays) > _TINY and has_kernels()


def streaming(run: Callable[..., Sequence[Any]], floats: float, **fields: Any) -> Routine:
    """A routine that takes as long as it takes to read and write so many floats, fused or not."""
    time = floats / FLOATS_PER_MICROSECOND
    return Routine(run, OVERHEAD + time, time, **fields)


def directly(call: Call, floats: float, **parts: Any) -> Routine:
    """The routine of an operator whose code runs on NumPy's arrays, of which it moves so many floats."""

    @np.errstate(all="ignore")
    def run(*inputs: Any) -> Sequence[Any]:
        found = call.op(*inputs, **call.attrs, **parts)
        return [found] if call.is_bare else found

    time = floats / FLOATS_PER_MICROSECOND
    return Routine(run, 5 * OVERHEAD + time, time / 2)


class Channels:
    """Moves the channels, at ``axis`` of arrays of this ``rank``, to the end and back."""

    def __init__(self, rank: int, axis: int = 1) -> None:
        axes, self._axis = tuple(range(rank)), axis % rank
        self._to_last = *axes[: self._axis], *axes[self._axis + 1 :], self._axis
        self._back = *axes[: self._axis], rank - 1, *axes[self._axis : -1]

    @classmethod
    @functools.cache
    def at(cls, rank: int, axis: int = 1) -> Channels:
        """The one that all routines share."""
        return cls(rank, axis)

    def last_shape(self, shape: Sequence[int]) -> tuple[int, ...]:
        return tuple([shape[axis] for axis in self._to_last])

    def last_view(self, x: np.ndarray) -> np.ndarray:
        return x.transpose(self._to_last)

    def last(self, x: np.ndarray) -> np.ndarray:
        """``x`` with its channels last. It is a view, unless ``x`` lies in the order of its axes."""
        view = x.transpose(self._to_last)
        if view.flags.c_contiguous or not x.flags.c_contiguous:
            return view
        if (channels := view.shape[-1]) >= lanes():
            return transposed(x, channels, math.prod(x.shape[self._axis + 1 :]), view.shape)
        moved = np.empty(view.shape, x.dtype)
        for channel in range(channels):  # NumPy would loop over the few channels innermost
            moved[..., channel] = view[..., channel]
        return moved

    def back(self, x: np.ndarray) -> np.ndarray:
        """A view that undoes ``last``."""
        return x.transpose(self._back)
