"""Any convolution and its two gradients, as products over the windows of an image where they lie."""

from __future__ import annotations

import dataclasses
import functools
import math
from typing import Any

from gluonish._kernels.common import movement
from gluonish._kernels.common.epilogues import Activation, Epilogue
from gluonish._kernels.common.indexing import Axis, strides
from gluonish._kernels.images.windows import Window
from gluonish._kernels.language import LINE
from gluonish._kernels.products.product import Loops, add_product, prepacked, product
from gluonish._kernels.runtime import threads


@dataclasses.dataclass(frozen=True)
class Direct:
    """Images have their channels last, and weights the axes (filter, input, *kernel).

    ``inputs`` and ``filters`` count those of all groups.
    """

    window: Window
    batch: int
    inputs: int
    filters: int
    groups: int = 1

    @functools.cached_property
    def shapes(self) -> tuple[tuple[int, ...], ...]:
        """Those of the image, the weight and the result."""
        return (
            (self.batch, *self.window.size, self.inputs),
            (self.filters, self.inputs // self.groups, *self.window.kernel),
            (self.batch, *self.window.counts, self.filters),
        )

    @property
    def image_shape(self) -> tuple[int, ...]:
        return self.shapes[0]

    @property
    def weight_shape(self) -> tuple[int, ...]:
        return self.shapes[1]

    @property
    def result_shape(self) -> tuple[int, ...]:
        return self.shapes[2]

    def _windows(self, *framed: int) -> tuple[list[Axis], list[Axis]]:
        """The axes of the windows, and those within one, for a padded image of this shape.

        Their strides are ``a`` in that image, ``b`` in the weight and ``c`` in the result.
        """
        image, *steps = strides(*framed)[: len(self.window) + 1]
        result, *places, _ = strides(*self.result_shape)
        windows, taps = [Axis(self.batch, image, c=result)], []
        for x, step, place, tap in zip(
            self.window, steps, places, strides(*self.window.kernel), strict=True
        ):
            windows.append(Axis(x.count, step * x.stride, c=place))
            taps.append(Axis(x.kernel, step * x.dilate, tap))
        return windows, taps

    def _framed(self, x: Any) -> tuple[Any, Loops]:
        """The padded image, and the loops of its product with the weight."""
        # Pixels a power of two apart would compete for the same few places in the cache.
        spare = LINE if self.window.area > 1 and self.inputs % (4 * LINE) == 0 else 0
        shape = self.batch, *(axis.padded for axis in self.window), self.inputs + spare
        windows, taps = self._windows(*shape)
        inputs, filters = self.inputs // self.groups, self.filters // self.groups
        depth = inputs * self.window.area
        loops = Loops(
            rows=windows,
            columns=[Axis(filters, b=depth, c=1)],
            depth=[Axis(inputs, 1, self.window.area), *taps],
            batch=[Axis(self.groups, inputs, filters * depth, filters)],
        )
        return movement.reframed(x, shape, (0, *(axis.before for axis in self.window), 0)), loops

    def forward(
        self, x: Any, weight: Any, epilogue: Epilogue, activation: Activation | None
    ) -> Any:
        framed, loops = self._framed(x)
        return product(framed, weight, self.result_shape, loops, epilogue, activation)

    def prepacked(self, weight: Any) -> Any:
        """The weight as ``forward_prepacked`` reads it, whatever the image's size."""
        return prepacked(weight, self.groups)

    def forward_prepacked(
        self, x: Any, packed: Any, epilogue: Epilogue, activation: Activation | None
    ) -> Any:
        framed, loops = self._framed(x)
        loops = loops._replace(batch=[loops.batch[0]._replace(b=packed.size // self.groups)])
        shape = self.result_shape
        return product(framed, packed, shape, loops, epilogue, activation, is_prepacked=True)

    def to_weight(self, x: Any, dy: Any) -> Any:
        """The gradient of the weight: the same loops, with the result and the weight exchanged."""
        framed, loops = self._framed(x)
        windows, filters, taps, groups = ([Axis(n, a, c, b) for n, a, b, c in x] for x in loops)
        return product(framed, dy, self.weight_shape, Loops(taps, filters, windows, groups))

    def to_input(self, dy: Any, weight: Any) -> Any:
        """The gradient of the image: each result's share of its window, added into the padded image."""
        area, groups = self.window.area, self.groups
        inputs, filters = self.inputs // groups, self.filters // groups
        by_tap = movement.transposed(weight, inputs, area, (self.filters, area, inputs))
        shape = self.batch, *(axis.padded for axis in self.window), self.inputs
        windows, taps = self._windows(*shape)
        part = inputs // (parts := self._channel_parts())
        loops = Loops(
            rows=[Axis(x.size, a=x.c, c=x.a) for x in windows],
            columns=[*(Axis(x.size, b=x.b * inputs, c=x.a) for x in taps), Axis(part, b=1, c=1)],
            depth=[Axis(filters, 1, area * inputs)],
            batch=[
                Axis(groups, filters, filters * area * inputs, inputs),
                Axis(parts, 0, part, part),
            ],
        )
        blank, pixels = movement.zeros(*shape, after=dy), math.prod(self.window.counts)
        framed = add_product(blank, dy, by_tap, loops, rows_together=pixels)
        return movement.reframed(
            framed, self.image_shape, (0, *(-x.before for x in self.window), 0)
        )

    def _channel_parts(self) -> int:
        """Threads cannot share an image's windows, which overlap. With few images they share channels."""
        lines, rest = divmod(self.inputs // self.groups, LINE)
        is_even = self.batch * self.groups % threads() == 0 or self.batch >= 4 * threads()
        return 1 if is_even or rest else math.gcd(lines, 2 * threads())
