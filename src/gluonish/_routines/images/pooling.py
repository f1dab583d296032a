"""Pooling, and upsampling, which is its transpose or else a deconvolution."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from gluonish._core.engine.routine import Routine, maker
from gluonish._core.ir.call import Call
from gluonish._core.ir.derivatives import Positions
from gluonish._kernels.runtime import Replay
from gluonish._ops.nn.pooling import pooling
from gluonish._ops.nn.resampling import bilinear_attrs, up_sampling
from gluonish._passes.tuned import pooling as tuned
from gluonish._routines.images.common import Channels, streaming, suits_kernels
from gluonish._routines.images.convolution import convolving


@maker(pooling)
def _pooling(call: Call) -> Routine | None:
    # NumPy sums a whole image as fast, and that sum's gradient is a view.
    is_plain_sum = call.attrs.get("global_pool") and call.attrs.get("pool_type", "max") != "max"
    if is_plain_sum or tuned.power_of(call) != 1:
        return None
    if not (suits_kernels(call) and tuned.has_kernel(call)):
        return None
    return in_steps(call, tuned.pooling_steps(call), call.attrs["layout"].index("C"))


@maker(up_sampling)
def _up_sampling(call: Call) -> Routine | None:
    if not suits_kernels(call):
        return None
    if call.attrs["sample_type"] == "bilinear":
        return convolving(call, bilinear_attrs(call.attrs["scale"], call.inputs[0].shape[1]))
    step = tuned.repeating_step(call)
    return in_steps(call, [step]) if step else None


def in_steps(call: Call, steps: Sequence[tuned.Step], axis: int = 1) -> Routine:
    """The routine of a call that takes these steps with its first input, whose channels are at ``axis``."""
    return _Stepping(call, steps, axis).routine()


class _Stepping:
    __slots__ = ("_channels", "_floats", "_plainly", "_recording", "_steps")

    def __init__(self, call: Call, steps: Sequence[tuned.Step], axis: int) -> None:
        self._steps, self._channels = steps, Channels.at(len(call.inputs[0].shape), axis)
        self._floats = 2 * (call.inputs[0].size + call.outputs[0].size)
        self._plainly, self._recording = Replay(self._result), Replay(self._forward)

    def routine(self) -> Routine:
        return streaming(self._run, self._floats, saving=self._saving, pullback=self._pullback)

    def _forward(self, x: Any, saves: bool = True) -> tuple[Any, list[Any]]:
        saved = []
        for step in self._steps:
            x, winners = step.forward(x, saves)
            saved.append(winners)
        return x, saved

    def _result(self, x: Any) -> Any:
        return self._forward(x, saves=False)[0]

    def _backward(self, dy: Any, *saved: Any) -> Any:
        for step, winners in zip(self._steps[::-1], saved[::-1], strict=True):
            dy = step.backward(winners, dy)
        return dy

    def _run(self, x: Any, *_: Any) -> list[Any]:
        return [self._channels.back(self._plainly(self._channels.last(x)))]

    def _saving(self, x: Any, *_: Any) -> list[Any]:
        y, saved = self._recording(self._channels.last(x))
        return [self._channels.back(y), saved]

    def _pullback(self, wrt: Positions, seeded: Positions) -> Routine:
        run = functools.partial(self._pull, Replay(self._backward))
        return streaming(run, self._floats, reads=())

    def _pull(self, backward: Replay, saved: Any, *rest: Any) -> list[Any]:
        return [self._channels.back(backward(self._channels.last(rest[-1]), *saved))]
