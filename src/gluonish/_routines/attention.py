"""``DotProductAttention`` on its kernels, with the rotary positions and the cache around it."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gluonish._core.engine.call_state import numpy_routine
from gluonish._core.engine.routine import Routine, maker
from gluonish._core.ir.array_type import ABSENT
from gluonish._core.ir.call import Call, specialize
from gluonish._core.ir.derivatives import Positions
from gluonish._core.ir.registry import Op
from gluonish._kernels.runtime import Replay
from gluonish._kernels.sequences.attention import MOST_KEYS, Arrays
from gluonish._ops.nn import attention as plain, decoding
from gluonish._passes.tuned.attention import Attention, readable_limits
from gluonish._routines.common import FLOAT32, are_floats, has_kernels, moving_cost, streaming
from gluonish._routines.products import duration, summed_to

_BIAS = 5  # its position among the inputs
_LIMITS = Op(
    "_attention_limits",
    lambda *operands, **attrs: [x for x in readable_limits(*operands, **attrs) if x is not None],
)


def _limits(call: Call, algorithm: Attention) -> Any:
    """A function from the operands after the values to the kernels' limits, if NumPy can run it."""
    mask, lengths, bias, _ = others = call.operands[3:]
    causal, window = call.attrs["causal"], call.attrs["window"]
    is_given = (
        bias is not ABSENT or (mask is not ABSENT and plain.is_numeric(mask)),
        mask is not ABSENT,
        window is not None,
        causal or window is not None or lengths is not ABSENT,
    )
    if not any(is_given):
        return lambda *operands: [None] * len(is_given)
    attrs = {"causal": causal, "window": window, "shape": algorithm.scores_shape}
    if (routine := numpy_routine(specialize(_LIMITS, attrs, others, call.device))) is None:
        return None

    def limits(*operands: Any) -> list[Any]:
        found = iter(routine.run(*operands))
        return [next(found) if flag else None for flag in is_given]

    return limits


@maker(plain.attention)
def _attention(call: Call) -> Routine | None:
    queries, keys, values = call.operands[:3]
    if not are_floats(queries, keys, values) or keys.shape[1] > MOST_KEYS or not has_kernels():
        return None
    algorithm = Attention.of(call)
    if (limits := _limits(call, algorithm)) is None:
        return None
    scale = np.array(algorithm.views.queries.shape[-1] ** -0.5, FLOAT32)

    def attending(saves: bool) -> Any:
        replay = Replay(lambda key, *xs: algorithm.run(Arrays(*xs), scale, key, saves))

        def run(q: Any, k: Any, v: Any, *others: Any) -> Sequence[Any]:
            given, key = limits(*others[:4]), others[4] if call.draws else None
            y, weights = replay(key, q, k, v, None, *given)
            return (y, (key, weights, given)) if saves else (y,)

        return run

    def pullback(wrt: Positions, seeded: Positions) -> Routine | None:
        is_learnt = _BIAS in wrt
        replay = Replay(
            lambda key, saved, *xs: algorithm.gradients(Arrays(*xs), scale, key, saved, is_learnt)
        )

        def run(saved: Any, q: Any, k: Any, v: Any, *rest: Any) -> Sequence[Any]:
            key, weights, given = saved
            found = dict(enumerate(replay(key, weights, q, k, v, rest[-1], *given)))
            if is_learnt:
                scores = found[3].reshape(algorithm.scores_shape)
                found[_BIAS] = summed_to(scores, call.inputs[_BIAS].shape)
            return [found[i] for i in wrt]

        suits = {*wrt} <= {0, 1, 2, _BIAS} and are_floats(*(call.inputs[i] for i in wrt))
        return Routine(run, 15 + 2 * work, 2 * work, reads=(0, 1, 2)) if suits else None

    work = duration(2 * queries.size * keys.shape[1], 4 * queries.size)
    work += streaming(2 * math.prod(algorithm.scores_shape))
    return Routine(attending(False), 25 + work, work, attending(True), pullback)


@functools.lru_cache(maxsize=2)  # all layers of a step ask for the same
def _turns(frequencies: Sequence[float], starts: Sequence[int], steps: int) -> Sequence[np.ndarray]:
    """What multiplies each feature, and what multiplies its partner."""
    step = np.add.outer(starts, np.arange(steps)).astype(FLOAT32)[:, :, None, None, None]
    angles = step * np.array(frequencies, FLOAT32)
    return np.cos(angles).repeat(2, 3), np.sin(angles) * np.array([[-1], [1]], FLOAT32)


@maker(decoding.rotary)
def _rotary(call: Call) -> Routine | None:
    (x, start), heads, frequencies = call.inputs, call.attrs["num_heads"], call.attrs["frequencies"]
    if not are_floats(x) or x.shape[2] != 2 * heads * len(frequencies):
        return None
    if start is not ABSENT and start.dtype.kind != "i":
        return None

    def turned(combine: np.ufunc, data: np.ndarray, start: Any) -> Sequence[np.ndarray]:
        cos, sin = _turns(frequencies, (0,) if start is None else tuple(start.tolist()), x.shape[1])
        halves = data.reshape(*x.shape[:2], heads, 2, -1)
        y = halves * cos
        return [combine(y, halves[:, :, :, ::-1] * sin, y).reshape(x.shape)]

    cost = streaming(2 * x.size)
    pull = lambda saved, x, start, dy: turned(np.subtract, dy, start)  # noqa: E731
    backward = Routine(pull, 8 + 8 * cost, cost, reads=(1,))
    return Routine(functools.partial(turned, np.add), 8 + 8 * cost, cost, None, lambda *_: backward)


@maker(decoding.reserve)
def _reserve(call: Call) -> Routine | None:
    def run(length: np.ndarray, steps: int, room: int) -> Sequence[np.ndarray]:
        if max(length.tolist(), default=0) + steps > room:
            return refusing.run(length, steps, room)  # type: ignore[union-attr]
        return length, length + steps

    return (refusing := numpy_routine(call)) and Routine(run, 2, 0)


@maker(decoding.append)
def _append(call: Call) -> Routine:
    def run(cache: np.ndarray, new: np.ndarray, start: np.ndarray) -> Sequence[np.ndarray]:
        for row, first in enumerate(start.tolist()):
            cache[row, first : first + new.shape[1]] = new[row]
        return [cache]

    new = call.inputs[1]
    return Routine(run, 1 + new.shape[0] + (cost := moving_cost(new.bytes)), cost, overwrites=(0,))
