"""Convolution and its transpose."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from gluonish._core.engine.routine import Routine, maker
from gluonish._core.ir.call import Call
from gluonish._core.ir.derivatives import Positions
from gluonish._core.ir.registry import Attrs
from gluonish._kernels.common.epilogues import Epilogue
from gluonish._kernels.common.pointwise import pulled_back
from gluonish._kernels.images.convolution import Direct
from gluonish._kernels.images.depthwise import Depthwise
from gluonish._kernels.images.winograd import Winograd
from gluonish._kernels.language import lanes
from gluonish._kernels.products.matrices import Dense
from gluonish._kernels.products.tiles import one_tile
from gluonish._kernels.runtime import Replay
from gluonish._ops.nn.convolution import convolution, deconvolution
from gluonish._passes.tuned.convolution import Transposed, direct_for, fastest
from gluonish._passes.tuned.linear import Linear
from gluonish._routines.images.common import (
    FLOATS_PER_MICROSECOND,
    OVERHEAD,
    Channels,
    suits_kernels,
)

_WIDE = 64  # channels, from which Winograd's kernels soon repay their compiling
_TERMS_PER_MICROSECOND = 80_000


def _time(algorithm: Any, direct: Direct) -> float:
    """Roughly how many microseconds each of a convolution's three products takes."""
    shapes = direct.image_shape, direct.weight_shape, direct.result_shape
    terms = math.prod(direct.result_shape) * math.prod(direct.weight_shape[1:])
    effort = {Winograd: 0.5, Depthwise: 0.5}.get(type(algorithm), 1)
    if type(algorithm) is Direct:  # whose tiles span two vectors of a group's filters
        effort = max(2 * lanes() * direct.groups / direct.filters, 1)
    floats = sum(map(math.prod, shapes))
    return effort * terms / _TERMS_PER_MICROSECOND + floats / FLOATS_PER_MICROSECOND


def _frugal(algorithm: Any, direct: Direct) -> Any:
    """An algorithm, or the direct one if that saves more compiling than it loses. Sizes play no part."""
    is_usual = direct.window.kernel == (3, 3) and min(direct.inputs, direct.filters) >= _WIDE
    return direct if isinstance(algorithm, Winograd) and not is_usual else algorithm


@maker(convolution, deconvolution)
def _convolution(call: Call) -> Routine | None:
    return convolving(call, call.attrs) if suits_kernels(call) else None


def convolving(call: Call, attrs: Attrs) -> Routine:
    """The routine of a call that takes an image, a weight and maybe a bias, as ``attrs`` say."""
    direct = direct_for(call, attrs)
    algorithm = _frugal(best := fastest(direct), direct)
    time, fused_time = _time(algorithm, direct), _time(best, direct)
    axis, rank = attrs["layout"].index("C"), len(attrs["layout"])
    channels, inputs = Channels(rank, axis), Channels(rank, 1 if axis > 1 else -1)
    layer: Linear
    if "adj" in attrs:
        layer = algorithm = Transposed(algorithm)
        no_bias = None
    else:
        # A product of matrices would choose its kernel by the number of pixels.
        layer = direct if isinstance(algorithm, Dense) else algorithm
        no_bias = np.zeros(direct.filters, np.float32)  # so that one kernel serves with or without

    @Replay
    @one_tile()
    def forward(x: Any, weight: Any, bias: Any) -> Any:
        return layer.forward(x, weight, Epilogue(bias), None)

    def run(x: Any, weight: Any, bias: Any = None) -> list[Any]:
        y = forward(channels.last(x), inputs.back(weight), no_bias if bias is None else bias)
        return [channels.back(y)]

    def pullback(wrt: Positions, seeded: Positions) -> Routine:
        @Replay
        @one_tile()
        def backward(x: Any, weight: Any, dy: Any) -> tuple[Any, ...]:
            return (
                algorithm.to_input(dy, weight) if 0 in wrt else None,
                algorithm.to_weight(x, dy) if 1 in wrt else None,
                pulled_back(dy, None, (), None)[1] if 2 in wrt else None,
            )

        views = channels.back, inputs.last_view, np.asarray

        def run(_: None, x: Any, weight: Any, *rest: Any) -> list[Any]:
            x = channels.last(x) if 1 in wrt else None
            found = backward(x, inputs.back(weight) if 0 in wrt else None, channels.last(rest[-1]))
            return [views[i](found[i]) for i in wrt]

        reads = [1 - i for i in wrt if i < 2]
        return Routine(run, OVERHEAD + time * len(reads), fused_time * len(reads), reads=reads)

    return Routine(run, OVERHEAD + time, fused_time, pullback=pullback)
