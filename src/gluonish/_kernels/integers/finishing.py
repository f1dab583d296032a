"""From a product's exact sums to its results."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gluonish._kernels.common.movement import clear, copy
from gluonish._kernels.integers.conversion import narrowed, widened
from gluonish._kernels.language import Int, Pointer, elementwise, fma, local, when, where
from gluonish._ops.quantized.products import Activation, activated
from gluonish._ops.quantized.ranges import INT32, UINT8


class Finish(NamedTuple):
    """The arrays that the operator ``_integer_product`` takes after its weight."""

    sums: Any
    row_steps: Any
    offset: Any
    multiplier: Any
    residual: Any
    residual_factor: Any
    last_factor: Any


class Finishing(NamedTuple):
    """What the code that applies those is specialized on.

    Attributes:
        zero: what 0 has become in the input, which so adds multiples of the weights' sums.
    """

    zero: int
    residual: np.dtype | None
    activation: Activation | None
    dtype: np.dtype

    def storer(
        self, arrays: Finish, y: Pointer, channels: Int, channel: Int, count: Int, width: int
    ) -> Callable[[Int, Int], None]:
        """Inside a kernel, a function that finishes a row's ``width`` sums from ``channel`` on.

        Only the first ``count`` are stored.
        """
        is_partial = count < width

        def read(x: Pointer) -> Any:
            room = local(width, x.items)
            with when(is_partial):
                clear(room, width)
                copy(room, x, count)
            return where(is_partial, room, x).item(0, width)

        excess = read(arrays.sums + channel) * self.zero
        by_channel: list[Any] = [None if x is None else read(x + channel) for x in arrays[2:4]]
        offset, multiplier = by_channel
        residual_factor, last_factor = (1.0 if x is None else x.item() for x in arrays[-2:])

        def result(sums: Int, row: Int, position: Int) -> Any:
            if multiplier is None:
                return sums + narrowed(offset, INT32)
            x = sums.to("float") * (1.0 if arrays.row_steps is None else arrays.row_steps.item(row))
            x = (x if offset is None else x + offset) * multiplier
            if self.residual is not None:
                x = fma(
                    widened(read(arrays.residual + position), self.residual), residual_factor, x
                )
            if self.activation and (self.activation, self.dtype) != (("relu",), UINT8):
                x = elementwise(_function(self.activation), x)
            return narrowed(x * last_factor, self.dtype)

        def store(sums: Int, row: Int) -> None:
            room, position = local(width, y.items), row * channels + channel
            where(is_partial, room, y + position).put(0, result(sums - excess, row, position))
            with when(is_partial):
                copy(y + position, room, count)

        return store


@functools.cache
def _function(activation: Activation) -> Callable[..., Any]:
    return functools.partial(activated, activation=activation)
