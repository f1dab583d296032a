"""Convolution and its transpose."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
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
from gluonish._kernels.images.winograd import Winograd, flags_listed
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
from gluonish._routines.products import multiply

Shapes = tuple[tuple[int, ...], ...]  # of an image, a weight and a result
# Channels from which Winograd's kernels soon repay their compiling: in whole vectors, and any.
_WIDE, _VERY_WIDE = 16, 64
_TERMS_PER_MICROSECOND = 80_000


def _times(direct: Direct, *algorithms: Any) -> list[float]:
    """Roughly how many microseconds each of a convolution's three products takes by each."""
    image, weight, result = map(math.prod, direct.shapes)
    multiplying = result * (weight // direct.filters) / _TERMS_PER_MICROSECOND
    moving = (image + weight + result) / FLOATS_PER_MICROSECOND
    # The direct one's tiles span two vectors of a group's filters.
    unfilled = max(2 * lanes() * direct.groups / direct.filters, 1)
    efforts = {Winograd: 0.5, Depthwise: 0.5, Direct: unfilled}
    return [efforts.get(type(x), 1) * multiplying + moving for x in algorithms]


def _frugal(algorithm: Any, direct: Direct) -> Any:
    """An algorithm, or the direct one if that saves more compiling than it loses. Sizes play no part."""
    least = _VERY_WIDE if direct.inputs % lanes() or direct.filters % lanes() else _WIDE
    is_usual = direct.window.kernel == (3, 3) and min(direct.inputs, direct.filters) >= least
    return direct if isinstance(algorithm, Winograd) and not is_usual else algorithm


@maker(convolution, deconvolution)
def _convolution(call: Call) -> Routine | None:
    return convolving(call, call.attrs) if suits_kernels(call) else None


def convolving(call: Call, attrs: Attrs) -> Routine:
    """The routine of a call that takes an image, a weight and maybe a bias, as ``attrs`` say."""
    return _Convolving(call, attrs).routine()


class _Convolving:
    """One object in the place of closures, of which the garbage collector would visit a score."""

    __slots__ = ("_channels", "_inputs", "_layer", "_no_bias", "_result", "_times")

    def __init__(self, call: Call, attrs: Attrs) -> None:
        direct = direct_for(call, attrs)
        algorithm = _frugal(best := fastest(direct), direct)
        self._times = tuple(_times(direct, algorithm, best))
        axis, rank = attrs["layout"].index("C"), len(attrs["layout"])
        self._channels = Channels.at(rank, axis)
        self._inputs = Channels.at(rank, 1 if axis > 1 else -1)
        # So that one kernel serves convolutions with a bias and without.
        self._no_bias = None if "adj" in attrs else np.zeros(direct.filters, np.float32)
        shapes, is_transposed = direct.shapes, "adj" in attrs
        if is_transposed:
            shapes = shapes[::-1]
        self._result = shapes[-1]
        self._layer: _Pointwise | _Sliding
        if isinstance(algorithm, Dense):
            self._layer = _Pointwise(shapes, is_transposed)
        else:
            self._layer = _Sliding(algorithm, shapes, is_transposed)

    def routine(self) -> Routine:
        time, fused_time = self._times
        return Routine(self._run, OVERHEAD + time, fused_time, pullback=self._pullback)

    def _run(self, x: Any, weight: Any, bias: Any = None) -> list[Any]:
        x, weight = self._channels.last(x), self._inputs.back(weight)
        y = self._layer.forward(x, weight, self._no_bias if bias is None else bias)
        return [self._channels.back(y)]

    def _pullback(self, wrt: Positions, seeded: Positions) -> Routine:
        backward = self._layer.backward(0 in wrt, 1 in wrt)
        to_bias = Replay(_channel_sums).expecting(self._result) if 2 in wrt else None
        run = functools.partial(self._pull, wrt, backward, to_bias)
        reads = tuple([1 - i for i in wrt if i < 2])
        time, fused_time = (x * len(reads) for x in self._times)
        return Routine(run, OVERHEAD + time, fused_time, reads=reads)

    def _pull(self, wrt: Positions, backward: Any, to_bias: Any, *operands: Any) -> list[Any]:
        (_, x, weight, *_, dy), channels, inputs = operands, self._channels, self._inputs
        x, dy = channels.last(x) if 1 in wrt else None, channels.last(dy)
        found = backward(x, inputs.back(weight) if 0 in wrt else None, dy)
        views = channels.back, inputs.last_view
        return [views[i](found[i]) if i < 2 else to_bias(dy) for i in wrt]


def _channel_sums(x: Any) -> Any:
    return pulled_back(x, None, (), None)[1]


class _Sliding:
    """A kernel that slides over the image, by an algorithm."""

    __slots__ = ("_algorithm", "_shapes", "forward")

    def __init__(self, algorithm: Linear, shapes: Shapes, is_transposed: bool) -> None:
        self._algorithm = Transposed(algorithm) if is_transposed else algorithm
        self._shapes = image, weight, result = shapes
        self.forward = _Launches(
            self._forward, image, weight, None if is_transposed else result[-1:]
        )

    def backward(self, to_input: bool, to_weight: bool) -> Callable[..., Any]:
        return _Launches(functools.partial(self._gradients, to_input, to_weight), *self._shapes)

    def _forward(self, x: Any, weight: Any, bias: Any) -> Any:
        return self._algorithm.forward(x, weight, Epilogue(bias), None)

    def _gradients(self, to_input: bool, to_weight: bool, x: Any, weight: Any, dy: Any) -> Any:
        dx = self._algorithm.to_input(dy, weight) if to_input else None
        return dx, self._algorithm.to_weight(x, dy) if to_weight else None


class _Launches:
    """Replays an algorithm on one tile. What Winograd does about a NaN is planned only if it meets one."""

    __slots__ = ("_function", "_replay")

    def __init__(self, function: Callable[..., Any], *shapes: tuple[int, ...] | None) -> None:
        self._function, self._replay = function, Replay(self._with_flags).expecting(*shapes)

    def _with_flags(self, *arrays: Any) -> tuple[Any, list[Any]]:
        with one_tile(), flags_listed() as flags:
            return self._function(*arrays), flags

    def __call__(self, *arrays: Any) -> Any:
        found, flags = self._replay(*arrays)
        if not any(flags):
            return found
        with one_tile():
            return self._function(*arrays)


class _Pointwise:
    """A kernel of one pixel, by the dense layers' product, which is the quicker to plan."""

    __slots__ = ("_image", "_is_transposed", "_result", "_weight")

    def __init__(self, shapes: Shapes, is_transposed: bool) -> None:
        self._image, self._weight, self._result = shapes
        self._is_transposed = is_transposed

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
