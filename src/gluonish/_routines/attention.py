"""``DotProductAttention`` from the products, the softmax and the dropout, so with no kernel of its own."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from gluonish._core.engine.call_state import numpy_routine
from gluonish._core.engine.routine import Routine, maker
from gluonish._core.ir.array_type import ABSENT, Shape
from gluonish._core.ir.call import Call, specialize
from gluonish._core.ir.derivatives import Positions
from gluonish._core.ir.registry import Op
from gluonish._kernels.arrays.dropout import MOST_ELEMENTS
from gluonish._ops.nn import attention as plain
from gluonish._routines.common import FLOAT32, are_floats, has_kernels, streaming
from gluonish._routines.drawing import Dropping
from gluonish._routines.lines import Softmax
from gluonish._routines.products import duration, multiply


def _limits(mask: Any, valid_length: Any, *, causal: bool, shape: Shape) -> list[jax.Array]:
    """Which scores count, and then what is added to them, if anything."""
    bias = [plain.score_bias(mask, FLOAT32)] if mask is not None and plain.is_numeric(mask) else []
    return [plain.visible_pairs(mask, valid_length, causal, shape), *bias]  # type: ignore[list-item]


_LIMITS = Op("_attention_limits", _limits)


@maker(plain.attention)
def _attention(call: Call) -> Routine | None:
    (queries, keys, values, *others), heads = call.operands, call.attrs["num_heads"]
    (batch, steps, units), causal = queries.shape, bool(call.attrs["causal"])
    shape, limits = (batch, heads, steps, keys.shape[1]), None
    if (
        not are_floats(queries, keys, values)
        or math.prod(shape) > MOST_ELEMENTS
        or not has_kernels()
    ):
        return None
    if causal or others != [ABSENT, ABSENT]:
        attrs = {"causal": causal, "shape": shape}
        if (limits := numpy_routine(specialize(_LIMITS, attrs, others, call.device))) is None:
            return None
    scale, softmax = (units // heads) ** -0.5, Softmax(-1, log=False)
    dropping = Dropping(shape, call.attrs["dropout"])

    def split(x: np.ndarray) -> np.ndarray:
        return x.reshape(batch, -1, heads, units // heads).swapaxes(1, 2)

    def joined(x: np.ndarray) -> np.ndarray:
        return x.swapaxes(1, 2).reshape(batch, -1, units)

    def saving(q: Any, k: Any, v: Any, mask: Any, valid_length: Any, *key: Any) -> Sequence[Any]:
        scores, visible = multiply(split(q), split(k).mT), None
        scores *= scale
        if limits is not None:
            visible, *bias = limits.run(mask, valid_length)
            visible = np.ascontiguousarray(np.broadcast_to(visible, shape))
            scores = scores + bias[0] if bias else scores
        weights = softmax.forward(scores, visible, None)
        left, kept = dropping(weights, *key) if key else (weights, None)
        return joined(multiply(left, split(v))), (weights, visible, left, kept)

    def pull(saved: Any, q: Any, k: Any, v: Any, *rest: Any) -> Sequence[Any]:
        (weights, visible, left, kept), dy = saved, split(rest[-1])
        slopes = multiply(dy, split(v).mT)
        slopes = slopes if kept is None else dropping.applied(slopes, kept)
        slopes = softmax.backward(slopes, weights, visible, None)
        slopes *= scale
        pairs = (slopes, split(k)), (slopes.mT, split(q)), (left.mT, dy)
        return [joined(multiply(*pair)) for pair in pairs]

    def pullback(wrt: Positions, seeded: Positions) -> Routine | None:
        def run(*operands: Any) -> Sequence[Any]:
            gradients = pull(*operands)
            return [gradients[i] for i in wrt]

        return Routine(run, 50 + 2.6 * work, 2 * work, reads=(0, 1, 2)) if max(wrt) < 3 else None

    work = duration(2 * queries.size * keys.shape[1], 4 * queries.size) + streaming(
        6 * math.prod(shape)
    )
    return Routine(lambda *xs: saving(*xs)[:1], 40 + 1.4 * work, work, saving, pullback)
