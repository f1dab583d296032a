"""Convolution and its transpose."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from gluonish._core.engine.routine import Routine, maker
from gluonish._core.ir.call import Call
from gluonish._core.ir.derivatives import Positions
from gluonish._core.ir.registry import Attrs
from gluonish._kernels.common.epilogues import Epilogue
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
from gluonish._routines.products import multiply, total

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
    layer: _Pointwise | _Sliding
    if isinstance(algorithm, Dense):
        layer = _Pointwise(algorithm, "adj" in attrs)
    else:
        layer = _Sliding(Transposed(algorithm) if "adj" in attrs else algorithm)
    # So that one kernel serves convolutions with a bias and without.
    no_bias = None if "adj" in attrs else np.zeros(direct.filters, np.float32)

    def run(x: Any, weight: Any, bias: Any = None) -> list[Any]:
        y = layer.forward(channels.last(x), inputs.back(weight), no_bias if bias is None else bias)
        return [channels.back(y)]

    def pullback(wrt: Positions, seeded: Positions) -> Routine:
        backward = layer.backward(0 in wrt, 1 in wrt)
        views = channels.back, inputs.last_view

        def run(_: None, x: Any, weight: Any, *rest: Any) -> list[Any]:
            x, dy = channels.last(x) if 1 in wrt else None, channels.last(rest[-1])
            found = backward(x, inputs.back(weight) if 0 in wrt else None, dy)
            return [views[i](found[i]) if i < 2 else total(dy, range(rank - 1)) for i in wrt]

        reads = [1 - i for i in wrt if i < 2]
        return Routine(run, OVERHEAD + time * len(reads), fused_time * len(reads), reads=reads)

    return Routine(run, OVERHEAD + time, fused_time, pullback=pullback)


class _Sliding:
    """An algorithm's launches, which are planned at their first run."""

    def __init__(self, algorithm: Linear) -> None:
        @Replay
        @one_tile()
        def forward(x: Any, weight: Any, bias: Any) -> Any:
            return algorithm.forward(x, weight, Epilogue(bias), None)

        self._algorithm, self.forward = algorithm, forward

    def backward(self, to_input: bool, to_weight: bool) -> Callable[..., Any]:
        algorithm = self._algorithm

        @Replay
        @one_tile()
        def gradients(x: Any, weight: Any, dy: Any) -> tuple[Any, Any]:
            dx = algorithm.to_input(dy, weight) if to_input else None
            return dx, algorithm.to_weight(x, dy) if to_weight else None

        return gradients


class _Pointwise:
    """A kernel of one pixel, by the dense layers' product, which is the quicker to plan."""

    def __init__(self, shapes: Dense, is_transposed: bool) -> None:
        self._image, self._weight, self._result = shapes
        self._is_transposed = is_transposed
        if is_transposed:
            self._image, self._result = self._result, self._image

    def _matrix(self, weight: Any) -> Any:
        """The weight with a row for each of the image's channels."""
        return (
            weight.reshape(self._weight[:2])
            if self._is_transposed
            else weight.reshape(self._weight[:2]).T
        )

    def forward(self, x: Any, weight: Any, bias: Any) -> Any:
        return multiply(_rows(x), self._matrix(weight), bias).reshape(self._result)

    def backward(self, to_input: bool, to_weight: bool) -> Callable[..., Any]:
        def gradients(x: Any, weight: Any, dy: Any) -> tuple[Any, Any]:
            dx = (
                multiply(_rows(dy), self._matrix(weight).T).reshape(self._image)
                if to_input
                else None
            )
            a, b = (x, dy) if self._is_transposed else (dy, x)
            return dx, multiply(_rows(a).T, _rows(b)).reshape(self._weight) if to_weight else None

        return gradients


def _rows(image: np.ndarray) -> np.ndarray:
    return image.reshape(-1, image.shape[-1])
