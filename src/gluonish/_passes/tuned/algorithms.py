"""Five ways to compute a convolution and its two gradients, and the choice between them."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from gluonish._ops.nn.windows import LAYOUTS, Sizes
from gluonish._passes.tuned.storing import as_rows, channel_sums, stored
from gluonish._passes.tuned.windows import NO_TAP, Axis, Window

_LANES = 16  # floats in a vector register
_NARROW = 32  # fewer channels than this leave much of a matrix product's registers empty
_MOST_PARTS = 8  # of a batch, in one loop
_MOST_TAPS = 49  # each is a slice to compile


def algorithm_for(window: Window, batch: int, inputs: int, filters: int, groups: int) -> Algorithm:
    """The fastest way for these sizes. ``inputs`` and ``filters`` count those of all groups."""
    sizes = window, batch, inputs, filters, groups
    if groups == inputs == filters > 1 and window.area <= _MOST_TAPS:
        return Depthwise(*sizes)
    if groups > 1:
        divisors = (n for n in range(groups, 0, -1) if groups % n == 0)
        turns = next((n for n in divisors if filters >= _NARROW * n), 1)
        return Grouped(*sizes, algorithm_for(window, batch, inputs // turns, filters // turns, 1))
    if window.area == 1 and not any(map(any, window.edges)):
        return Pointwise(*sizes)
    positions = math.prod(window.counts)
    # With fewer positions than taps, XLA exchanges the operands and takes up to thirty times as long.
    if window.area <= _MOST_TAPS and (batch * positions <= filters or positions < window.area):
        return Columns(*sizes)
    return Algorithm(*sizes)


@dataclasses.dataclass(frozen=True)
class Algorithm:
    """XLA's own convolution. Weights and their gradients have axes (filter, input, *kernel)."""

    window: Window
    batch: int
    inputs: int
    filters: int
    groups: int

    @property
    def image_shape(self) -> tuple[int, ...]:
        return self.batch, *self.window.size, self.inputs

    @property
    def result_shape(self) -> tuple[int, ...]:
        return self.batch, *self.window.counts, self.filters

    @property
    def weight_shape(self) -> tuple[int, ...]:
        return self.filters, self.inputs // self.groups, *self.window.kernel

    def for_any_image(self) -> Self:
        """One that arranges weights as this does, and is the same whatever the image's size."""
        window = Window(Axis(size, size) for size in self.window.kernel)
        return dataclasses.replace(self, window=window, batch=1)

    def arranged(self, weight: Array) -> Array:
        """The weight as ``forward`` reads it."""
        return jnp.moveaxis(weight, (1, 0), (-2, -1))

    def gathered(self, x: Array) -> Array:
        """The image as ``forward`` and ``to_weight`` read it."""
        return x

    def forward(self, x: Array, arranged: Array) -> Array:
        return _convolve(x, arranged, self.window)

    def to_input(self, dy: Array, weight: Array) -> Array:
        """The gradient of the input, which is also the transposed convolution."""
        last = self.window[-1]
        is_narrow = self.inputs < _NARROW and 1 < last.kernel <= _MOST_TAPS
        convolve = self._by_wide_channels if is_narrow else self.forward
        return _transpose(lambda x: convolve(x, self.arranged(weight)), self.image_shape, dy)

    def _by_wide_channels(self, x: Array, arranged: Array) -> Array:
        """The convolution, with the kernel's last axis moved into the channels."""
        *others, last = self.window
        padded = Window([last]).padded(x, first_axis=len(self.window))
        wide = stored(jnp.concatenate(last.taps(padded, len(self.window)), -1))
        rest = Window([*others, Axis(last.count, kernel=1)])
        return _convolve(wide, arranged.reshape(*rest.kernel, -1, self.filters), rest)

    def to_weight(self, x: Array, dy: Array) -> Array:
        """The gradient of the weight."""
        if self.batch < _LANES and self.window[-1].kernel <= _MOST_TAPS:
            return self._to_weight_by_rows(x, dy)
        return _transpose(lambda w: self.forward(x, self.arranged(w)), self.weight_shape, dy)

    def _to_weight_by_rows(self, x: Array, dy: Array) -> Array:
        """XLA vectorizes this sum over the batch. A small batch is lengthened by the last axis."""
        *others, last = self.window
        rank = len(self.window)
        x = jnp.moveaxis(x, (-1, 0), (0, -2))  # (input, *others, batch, last)
        padded = Window([last]).padded(stored(x), first_axis=rank + 1)
        rows = stored(jnp.stack(last.taps(padded, rank + 1), 1))
        rows = rows.reshape(self.inputs * last.kernel, *x.shape[1:-2], -1)
        dy = stored(jnp.moveaxis(dy, 0, -3)).reshape(*dy.shape[1:-2], -1, self.filters)
        # The gradient is the kernel now, so the stride and the dilation change places.
        over = Window(
            axis._replace(kernel=axis.count, stride=axis.dilate, dilate=axis.stride)
            for axis in others
        )
        sums = _convolve(rows, dy, over) if others else rows @ dy
        sums = sums[(slice(None), *(slice(axis.kernel) for axis in others))]
        sums = sums.reshape(self.inputs, last.kernel, *sums.shape[1:])
        return jnp.moveaxis(sums, (-1, 0, 1), (0, 1, -1))


def _transpose(linear: Callable[[Array], Any], shape: Sizes, cotangent: Any) -> Array:
    """The gradient of a linear function's argument, which has this shape."""
    return jax.linear_transpose(linear, jax.ShapeDtypeStruct(shape, np.float32))(cotangent)[0]


def _convolve(x: Array, arranged: Array, window: Window) -> Array:
    layout = LAYOUTS[len(window)][1]
    return lax.conv_general_dilated(
        x,
        arranged,
        [axis.stride for axis in window],
        window.edges,
        rhs_dilation=[axis.dilate for axis in window],
        dimension_numbers=(layout, f"{layout[1:-1]}IO", layout),
    )


class Pointwise(Algorithm):
    """A kernel of one position, as a matrix product."""

    def arranged(self, weight: Array) -> Array:
        return weight.reshape(self.filters, self.inputs).T

    def gathered(self, x: Array) -> Array:
        return as_rows(stored(self.window.taps(x)[0]))

    def forward(self, x: Array, arranged: Array) -> Array:
        return (x @ arranged).reshape(self.result_shape)

    def to_input(self, dy: Array, weight: Array) -> Array:
        sampled = (as_rows(dy) @ self.arranged(weight).T).reshape(*dy.shape[:-1], self.inputs)
        if self.window.counts == self.window.size:
            return sampled
        return self.window.send_back(lambda taps, x: jnp.where(taps == NO_TAP, 0, x), sampled)

    def to_weight(self, x: Array, dy: Array) -> Array:
        return (as_rows(dy).T @ x).reshape(self.weight_shape)


class Columns(Algorithm):
    """A matrix product with a column for each window, for weights that outweigh their images.

    The weight is read, and its gradient written, in the order in which they are stored.
    """

    def arranged(self, weight: Array) -> Array:
        return weight.reshape(self.filters, -1)

    def gathered(self, x: Array) -> Array:
        taps = self.window.taps(self.window.padded(stored(_batch_last(x))))
        return stored(jnp.stack(taps, 1)).reshape(self.inputs * self.window.area, -1)

    def forward(self, x: Array, arranged: Array) -> Array:
        return stored(_batch_last((arranged @ x).reshape(self.filters, *self.window.counts, -1)))

    def to_input(self, dy: Array, weight: Array) -> Array:
        rows = (as_rows(dy) @ self.arranged(weight)).reshape(*dy.shape[:-1], self.inputs, -1)
        by_tap = list(stored(jnp.moveaxis(stored(rows), -1, 0)))
        return _transpose(
            lambda x: self.window.taps(self.window.padded(x)), self.image_shape, by_tap
        )

    def to_weight(self, x: Array, dy: Array) -> Array:
        rows = stored(_batch_last(dy)).reshape(self.filters, -1)
        return (rows @ x.T).reshape(self.weight_shape)


def _batch_last(x: Array) -> Array:
    return x.swapaxes(0, -1)


class Depthwise(Algorithm):
    """One kernel for each channel, as shifted multiply-adds."""

    def arranged(self, weight: Array) -> Array:
        return stored(weight.reshape(self.filters, -1).T)

    def gathered(self, x: Array) -> Array:
        return self.window.padded(x)

    def forward(self, x: Array, arranged: Array) -> Array:
        return stored(functools.reduce(jnp.add, map(jnp.multiply, self.window.taps(x), arranged)))

    def to_input(self, dy: Array, weight: Array) -> Array:
        by_tap = self.arranged(weight)

        def share(taps: np.ndarray, dy: Array) -> Array:
            terms = (jnp.where(taps == i, by_tap[i], 0) for i in np.unique(taps[taps != NO_TAP]))
            return dy * functools.reduce(jnp.add, terms)

        return self.window.send_back(share, dy)

    def to_weight(self, x: Array, dy: Array) -> Array:
        # Each loop adds up several parts of the batch, and so writes that much less.
        parts = max(n for n in range(1, _MOST_PARTS + 1) if self.batch % n == 0)
        part = self.batch // parts
        spans = part, *(axis.span for axis in self.window), self.inputs
        strides = 1, *(axis.stride for axis in self.window), 1

        def product(first: int, start: Array) -> Array:
            region = lax.dynamic_slice(x, (np.uint32(first), *start, np.uint32(0)), spans)
            return lax.slice(region, (0,) * x.ndim, spans, strides) * dy[first : first + part]

        def at(start: Array) -> Array:
            products = (product(first, start) for first in range(0, self.batch, part))
            return channel_sums(as_rows(stored(functools.reduce(jnp.add, products))))

        # A loop compiles once, where slices would compile once for each position.
        starts = np.array(list(np.ndindex(self.window.kernel))) * [x.dilate for x in self.window]
        return lax.map(at, starts.astype(np.uint32)).T.reshape(self.weight_shape)


@dataclasses.dataclass(frozen=True)
class Grouped(Algorithm):
    """A loop over groups. Narrow ones are joined, with zeros between, until they fill a register."""

    part: Algorithm  # for one turn of the loop

    @property
    def _turns(self) -> int:
        return self.filters // self.part.filters

    def for_any_image(self) -> Self:
        return dataclasses.replace(super().for_any_image(), part=self.part.for_any_image())

    def _weights(self, weight: Array) -> Array:
        """For each turn, a weight with its groups along the diagonal."""
        n = self.groups // self._turns
        blocks = weight.reshape(self._turns, n, self.filters // self.groups, 1, -1)
        diagonal = jnp.where(np.eye(n, dtype=bool).reshape(n, 1, n, 1), blocks, 0)
        return diagonal.reshape(self._turns, *self.part.weight_shape)

    def _split(self, x: Array) -> Array:
        return jnp.moveaxis(x.reshape(*x.shape[:-1], self._turns, -1), -2, 0)

    def _merged(self, parts: Array) -> Array:
        return stored(jnp.moveaxis(parts, 0, -2)).reshape(*parts.shape[1:-1], -1)

    def arranged(self, weight: Array) -> Array:
        return jax.vmap(self.part.arranged)(self._weights(weight))

    def gathered(self, x: Array) -> Array:
        return lax.map(self.part.gathered, self._split(x))

    def forward(self, x: Array, arranged: Array) -> Array:
        return self._merged(lax.map(lambda xs: self.part.forward(*xs), (x, arranged)))

    def to_input(self, dy: Array, weight: Array) -> Array:
        operands = self._split(dy), self._weights(weight)
        return self._merged(lax.map(lambda xs: self.part.to_input(*xs), operands))

    def to_weight(self, x: Array, dy: Array) -> Array:
        parts = lax.map(lambda xs: self.part.to_weight(*xs), (x, self._split(dy)))
        return _transpose(self._weights, self.weight_shape, parts)
