"""Operators that normalize each line of an array: softmaxes, LayerNorm and RMSNorm.

They take their kernels at any size, since NumPy needs a dozen calls for each.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from gluonish._core.engine.routine import Routine, maker
from gluonish._core.ir.array_type import ABSENT, ArrayType
from gluonish._core.ir.call import Call
from gluonish._core.ir.derivatives import Positions
from gluonish._kernels.runtime import Replay
from gluonish._kernels.sequences import layer_norm, softmaxes as kernels
from gluonish._kernels.sequences.layer_norm import Statistics
from gluonish._kernels.sequences.lines import LONGEST
from gluonish._ops.nn import normalization, softmaxes
from gluonish._ops.reshaping import resized
from gluonish._passes.lines import LOGARITHMS, MASKED
from gluonish._routines.common import FLOAT32, are_floats, has_kernels, streaming


def has_lines(x: ArrayType) -> bool:
    """Whether the kernels can walk along any axis of such an array."""
    return bool(x.shape) and are_floats(x) and max(x.shape) < LONGEST and has_kernels()


def costs(x: ArrayType, passes: int) -> tuple[float, float]:
    """The two costs of a kernel that is as slow as so many passes over an array."""
    fused_cost = streaming(passes * x.size)
    return 7 + fused_cost, fused_cost


class Softmax:
    """A softmax, or its logarithm, and its gradient, for arrays of one shape.

    ``mask`` is None or booleans of that shape, and ``temperature`` is None or a float.
    """

    def __init__(self, axis: int, log: bool) -> None:
        self.forward = Replay(functools.partial(kernels.softmax, axis=axis, log=log))
        self.backward = Replay(functools.partial(kernels.softmax_gradient, axis=axis, log=log))


@maker(softmaxes.softmax, softmaxes.log_softmax, *MASKED)
def _softmax(call: Call) -> Routine | None:
    x, _, temperature = (*call.inputs, ABSENT, ABSENT)[:3]
    if temperature.device is not None or call.outputs[0].dtype != FLOAT32 or not has_lines(x):
        return None
    axis, is_masked = call.attrs.get("axis", -1) % len(x.shape), call.op in MASKED
    own = Softmax(axis, call.op in LOGARITHMS)

    def settings(limit: Any = None, temperature: Any = None) -> tuple[Any, Any]:
        if is_masked:
            limit = np.broadcast_to(np.asarray(limit).astype(bool, copy=False), x.shape)
        elif limit is not None:
            counts = np.arange(1, x.shape[axis] + 1).reshape(-1, *[1] * (len(x.shape) - 1 - axis))
            limit = counts <= limit.reshape(resized(x.shape, axis, 1))
        return limit, None if temperature is None else float(temperature)

    def saving(x: Any, *others: Any) -> Sequence[Any]:
        y = own.forward(x, *(given := settings(*others)))
        return y, (y, *given)

    def pullback(wrt: Positions, seeded: Positions) -> Routine | None:
        run = lambda saved, *rest: (own.backward(rest[-1], *saved),)  # noqa: E731
        return Routine(run, *costs(x, 4), reads=()) if wrt == (0,) else None

    return Routine(lambda *xs: saving(*xs)[:1], *costs(x, 6), saving, pullback)


@maker(normalization.layer_norm, normalization.rms_norm)
def _layer_norm(call: Call) -> Routine | None:
    x, eps = call.inputs[0], call.attrs.get("eps", 1e-5)
    is_last = call.attrs.get("axis", -1) in (-1, len(x.shape) - 1)
    if not is_last or len(call.outputs) > 1 or not all(map(has_lines, call.inputs)):
        return None
    forward = Replay(lambda x, gamma, beta=None: layer_norm.normalize(x, gamma, beta, eps))
    backward = Replay(lambda dy, x, gamma, *xs: layer_norm.gradients(dy, x, gamma, Statistics(*xs)))

    def pullback(wrt: Positions, seeded: Positions) -> Routine:
        def run(statistics: Any, x: Any, gamma: Any, *rest: Any) -> Sequence[Any]:
            gradients = backward(rest[-1], x, gamma, *statistics)
            return [gradients[i].reshape(call.inputs[i].shape) for i in wrt]

        return Routine(run, *costs(x, 6), reads=(0, 1))

    return Routine(lambda *xs: forward(*xs)[:1], *costs(x, 4), forward, pullback)
