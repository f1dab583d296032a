"""Pooling, and upsampling, which is its transpose or else a deconvolution."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from gluonish._core.engine.routine import Routine, maker
from gluonish._core.ir.call import Call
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
    channels = Channels(len(call.inputs[0].shape), axis)
    floats = 2 * (call.inputs[0].size + call.outputs[0].size)

    def forward(saves: bool, x: Any) -> tuple[Any, list[Any]]:
        saved = []
        for step in steps:
            x, winners = step.forward(x, saves)
            saved.append(winners)
        return x, saved

    @Replay
    def backward(dy: Any, *saved: Any) -> Any:
        for step, winners in zip(steps[::-1], saved[::-1], strict=True):
            dy = step.backward(winners, dy)
        return dy

    plainly, recording = (Replay(functools.partial(forward, saves)) for saves in (False, True))

    def run(x: Any, *_: Any) -> list[Any]:
        return [channels.back(plainly(channels.last(x))[0])]

    def saving(x: Any, *_: Any) -> list[Any]:
        y, saved = recording(channels.last(x))
        return [channels.back(y), saved]

    def pull(saved: Any, *rest: Any) -> list[Any]:
        return [channels.back(backward(channels.last(rest[-1]), *saved))]

    pullback = streaming(pull, floats, reads=())
    return streaming(run, floats, saving=saving, pullback=lambda wrt, seeded: pullback)
