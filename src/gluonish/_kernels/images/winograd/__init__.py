"""Convolutions of stride 1 by Winograd's method, which for 3×3 needs a quarter of the multiplications.

An image is cut into patches of 6×6 that overlap. At each of the 36 points of their transforms, the
convolution is a product of matrices. Images and weights are transformed block by block into a
thread's scratch memory, so no transform is ever stored whole.

The transforms would smear a NaN or an infinity over a patch. So a kernel reports any that it meets,
and the direct convolution then takes its result's place.
"""

from __future__ import annotations

import contextlib
import contextvars
import dataclasses
import functools
import math
from collections.abc import Callable, Iterator
from typing import Any

from gluonish._kernels.common import movement
from gluonish._kernels.common.epilogues import NO_EPILOGUE, Activation, Epilogue
from gluonish._kernels.images.convolution import Direct
from gluonish._kernels.images.windows import Slide, Window
from gluonish._kernels.images.winograd.forward import Layout, convolved
from gluonish._kernels.images.winograd.gradient import weight_gradient
from gluonish._kernels.images.winograd.problem import MOST_CHANNELS, Problem
from gluonish._kernels.images.winograd.transforms import POINTS
from gluonish._kernels.language import ceil_div, lanes
from gluonish._kernels.products.tiles import tile_for
from gluonish._kernels.runtime import only_if

_LEAST_GAIN = 1.1
_NEGLIGIBLE = 150_000  # cycles, which are not worth compiling the direct convolution for
_flags: contextvars.ContextVar[list[Any] | None] = contextvars.ContextVar("flags", default=None)


@contextlib.contextmanager
def flags_listed() -> Iterator[list[Any]]:
    """A ``with`` block that does without the direct convolution. If a flag is set, its work is void."""
    token = _flags.set(flags := list[Any]())
    try:
        yield flags
    finally:
        _flags.reset(token)


@dataclasses.dataclass(frozen=True)
class Winograd(Direct):
    """A convolution whose three products are each by Winograd's method where that is the quicker."""

    @staticmethod
    def covers(direct: Direct) -> bool:
        """Whether the method can compute this convolution."""
        is_dense = all(x.stride == x.dilate == 1 and x.kernel < POINTS for x in direct.window)
        fits = len(direct.window) <= 2 and max(direct.inputs, direct.filters) <= MOST_CHANNELS
        return is_dense and fits and direct.groups == 1 and direct.window.area > 1

    def forward(
        self, x: Any, weight: Any, epilogue: Epilogue, activation: Activation | None
    ) -> Any:
        return self._forward(super().forward, Layout.PLAIN, x, weight, epilogue, activation)

    def forward_prepacked(
        self, x: Any, packed: Any, epilogue: Epilogue, activation: Activation | None
    ) -> Any:
        direct = super().forward_prepacked
        return self._forward(direct, Layout.PREPACKED, x, packed, epilogue, activation)

    def _forward(
        self, method: Any, layout: Layout, x: Any, weight: Any, epilogue: Epilogue, activation: Any
    ) -> Any:
        direct = functools.partial(method, x, weight, epilogue, activation)
        if problem := self._if_quicker(self.window, self.inputs, self.filters):
            found = convolved(problem, x, weight, self.result_shape, epilogue, activation, layout)
            return _unless_flagged(*found, direct=direct)
        return direct()

    def to_input(self, dy: Any, weight: Any) -> Any:
        direct = functools.partial(super().to_input, dy, weight)
        back = Window(
            Slide(x.count, x.kernel, before=x.kernel - 1 - x.before, after=x.kernel - 1 - x.after)
            for x in self.window
        )
        if problem := self._if_quicker(back, self.filters, self.inputs):
            found = convolved(
                problem, dy, weight, self.image_shape, NO_EPILOGUE, None, Layout.MIRRORED
            )
            return _unless_flagged(*found, direct=direct)
        return direct()

    def to_weight(self, x: Any, dy: Any) -> Any:
        direct = functools.partial(super().to_weight, x, dy)
        if problem := self._if_quicker(self.window, self.inputs, self.filters, sums_patches=True):
            return _unless_flagged(
                *weight_gradient(problem, x, dy, self.weight_shape), direct=direct
            )
        return direct()

    def _if_quicker(
        self, window: Window, inputs: int, filters: int, sums_patches: bool = False
    ) -> Problem | None:
        problem = Problem.of(window, self.batch, inputs, filters, sums_patches)
        steps = self.batch * math.prod(self.window.counts) * self.window.area * inputs
        tile = tile_for(steps, vectors := ceil_div(filters, lanes()))
        direct = steps / tile.rows * ceil_div(vectors, tile.vectors) * tile.cycles
        ours = problem.estimator()(problem.patches.total, inputs, filters)
        allowance = 0 if _flags.get() is None else _NEGLIGIBLE
        return problem if ours * _LEAST_GAIN < direct + allowance else None


def _unless_flagged(result: Any, flag: Any, *, direct: Callable[[], Any]) -> Any:
    if (flags := _flags.get()) is not None:
        flags.append(flag)
        return result
    with only_if(flag):
        return movement.overwritten(result, direct())
