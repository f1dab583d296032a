"""Random words, keys, classes, orders and dropout, with the bits that the plain operators draw."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gluonish._core.engine.call_state import numpy_routine
from gluonish._core.engine.routine import Routine, maker
from gluonish._core.ir.call import Call, specialize
from gluonish._kernels.arrays import running_sums
from gluonish._kernels.arrays.dropout import MOST_ELEMENTS, mask, masked
from gluonish._kernels.arrays.threefry import DRAWING_COST, FEWEST_WORDS, counted_bits
from gluonish._kernels.runtime import Replay
from gluonish._ops import choosing
from gluonish._ops.common import check_axes
from gluonish._ops.nn.dropping import dropout, mask_shape, scale_for
from gluonish._routines.common import are_floats, has_kernels, streaming

_FEWEST_CHANCES = 1 << 14  # fewer do not repay compiling a kernel
_FEWEST_TICKETS = 1 << 10


@functools.lru_cache(maxsize=256)
def _drawing(count: int, bit_width: int) -> Replay:
    return Replay(lambda key: counted_bits(key, (count,), bit_width))


def words_from(key: np.ndarray, count: int, bit_width: int) -> np.ndarray:
    """The first words of 32 or 64 bits that a key makes of their positions."""
    return _drawing(max(count, FEWEST_WORDS), bit_width)(key)[:count]


def keys_from(key: np.ndarray, count: int) -> np.ndarray:
    """The first keys that one is split into. Each is also that one with its position folded in."""
    return words_from(key, count, 64).astype(">u8").view(">u4").astype(np.uint32).reshape(count, 2)


class Dropping:
    """Dropout for float32 arrays of one shape, with one mask along the ``shared`` axes.

    Attributes:
        applied: from an array or a gradient, and a mask, what is left of it.
    """

    def __init__(self, shape: tuple[int, ...], rate: float, shared: Sequence[int] = ()) -> None:
        self._shape = shape
        self._draw = Replay(lambda key: mask(key, mask_shape(shape, shared), rate))
        self.applied = Replay(lambda x, kept: masked(x, kept, scale_for(rate)))

    def __call__(self, x: np.ndarray, key: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The result and the mask."""
        kept = self._draw(key)
        kept = kept if kept.shape == self._shape else np.broadcast_to(kept, self._shape)
        return self.applied(x, kept), kept


@maker(dropout)
def _dropout(call: Call) -> Routine | None:
    x = call.inputs[0]
    if not call.draws or not are_floats(x) or x.size > MOST_ELEMENTS or not has_kernels():
        return None
    drop = Dropping(x.shape, call.attrs["p"], check_axes(call.attrs["axes"], len(x.shape)))
    applying, drawing = streaming(2 * x.size), streaming(DRAWING_COST * x.size)

    def pull(kept: Any, *operands: Any) -> Sequence[Any]:
        return (drop.applied(operands[-1], kept),)

    backward, cost = Routine(pull, 4 + applying, applying, reads=()), applying + drawing
    return Routine(lambda *xs: drop(*xs)[:1], 8 + cost, cost, drop, lambda wrt, seeded: backward)


@maker(choosing.categorical)
def _classes(call: Call) -> Routine | None:
    """One pass over the chances, where the operator's running sums make six."""
    weights, result = call.inputs[0], call.outputs[0]
    if call.attrs["get_prob"] or not (are_floats(weights) and has_kernels()):
        return None
    *rows, classes = weights.shape
    is_worth_it = 0 < result.size <= weights.size and weights.size >= _FEWEST_CHANCES
    if not is_worth_it or classes > running_sums.MOST_CLASSES:
        return None
    attrs = {"shape": (*rows, math.prod(call.attrs["shape"])), "classes": classes}
    if (draw := numpy_routine(specialize(choosing.SHARES, attrs, [], call.device))) is None:
        return None
    search = Replay(running_sums.quantiles)

    def run(weights: Any, key: Any) -> Sequence[Any]:
        found = search(np.ascontiguousarray(weights), *draw.run(key))
        return (found.astype(result.dtype).reshape(result.shape),)

    cost = weights.size / 1000
    return Routine(run, draw.cost + 8 + cost, cost)


@maker(choosing.shuffle)
def _shuffled(call: Call) -> Routine | None:
    """NumPy sorts the operator's tickets ten times as fast as XLA does."""
    given = call.inputs[0]
    count = given.shape[0]
    if not _FEWEST_TICKETS <= count <= choosing.MOST_PACKED or not has_kernels():
        return None
    owners = np.uint64(2 ** count.bit_length() - 1)

    def run(x: Any, key: Any) -> Sequence[Any]:
        tickets = words_from(key, count, 64) & ~owners | np.arange(count, dtype=np.uint64)
        tickets.sort()
        return (x.take((tickets & owners).view(np.int64), 0),)

    moving = streaming(2 * given.size)
    return Routine(run, 10 + count / 50 + moving, count / 5 + moving)
