"""Depthwise convolution: each channel with a kernel of its own."""

from __future__ import annotations

import dataclasses
from typing import Any

from gluonish._kernels.common import movement
from gluonish._kernels.common.epilogues import NO_EPILOGUE, Activation, Epilogue
from gluonish._kernels.images.stencils import Form, Stencil, walk
from gluonish._kernels.images.windows import Window
from gluonish._kernels.language import (
    Float,
    Int,
    Pointer,
    fma,
    lane_numbers,
    lanes,
    parallel,
    where,
    zeros,
)
from gluonish._kernels.runtime import Out, kernel

_TILE = 8  # sums in flight, which is what it takes to keep two multipliers busy
_LONGEST_RUN = 7  # weights in the registers that are left


@dataclasses.dataclass(frozen=True)
class Depthwise:
    """The convolution and its gradients, for a window that ``stencils.fits``.

    Images have their channels last, and the weight's axes are ``(channel, 1, *kernel)``.
    """

    window: Window
    batch: int
    channels: int

    def _walk(self, is_back: bool) -> tuple[Stencil, Form]:
        sizes = self.window, self.batch, self.channels
        return walk(*sizes, _TILE, is_back=is_back, longest_run=_LONGEST_RUN)

    def prepacked(self, weight: Any) -> Any:
        """The weight with a row for each tap."""
        taps = self.window.area
        return movement.transposed(weight, self.channels, taps, (taps, self.channels))

    def forward_prepacked(
        self, x: Any, packed: Any, epilogue: Epilogue, activation: Activation | None
    ) -> Any:
        y = Out(self.batch, *self.window.counts, self.channels)
        stencil, form = self._walk(is_back=False)
        return _convolve(x, packed, y, epilogue, stencil, form=form, activation=activation)

    def forward(
        self, x: Any, weight: Any, epilogue: Epilogue, activation: Activation | None
    ) -> Any:
        return self.forward_prepacked(x, self.prepacked(weight), epilogue, activation)

    def to_input(self, dy: Any, weight: Any) -> Any:
        dx, packed = Out(self.batch, *self.window.size, self.channels), self.prepacked(weight)
        stencil, form = self._walk(is_back=True)
        return _convolve(dy, packed, dx, NO_EPILOGUE, stencil, form=form, activation=None)

    def to_weight(self, x: Any, dy: Any) -> Any:
        (stencil, form), taps = self._walk(is_back=False), self.window.area
        sums = _correlate(x, dy, Out(stencil.turns, taps, self.channels), taps, stencil, form=form)
        shape = self.channels, 1, *self.window.kernel
        return movement.transposed(movement.total(sums), taps, self.channels, shape)


@kernel
def _convolve(
    x: Pointer,
    weight: Pointer,
    y: Pointer,
    epilogue: Epilogue,
    stencil: Stencil,
    *,
    form: Form,
    activation: Activation | None,
) -> None:
    for turn in parallel(stencil.turns):
        for tile in stencil.tiles(turn, form, (x, 0.0)):
            for i, count in tile.vectors():
                totals = [zeros() for _ in range(form.tile)]
                for line, taps in tile.lines():
                    weights = [weight[tap * stencil.channels + i, count] for tap in taps]
                    for column in range(form.span):
                        pixel = tile.pixel(line, column)[i, count]
                        for t, total in enumerate(totals):
                            if 0 <= (k := column - t * form.stride) < form.run:
                                total.value = fma(pixel, weights[k], total.value)
                for t, at in tile.results():
                    found = epilogue.applied(activation, totals[t].value, i, at + i, count)
                    y[at + i, count] = found


@kernel
def _correlate(
    x: Pointer, dy: Pointer, sums: Pointer, area: Int, stencil: Stencil, *, form: Form
) -> None:
    for turn in parallel(stencil.turns):
        own = sums + turn * area * stencil.channels
        movement.clear(own, area * stencil.channels)
        for tile in stencil.tiles(turn, form, (x, 0.0)):
            for i, count in tile.vectors():
                is_new = lane_numbers() >= (-i & lanes() - 1).to("i32")  # past any overlap
                for line, taps in tile.lines():
                    totals = [zeros() for _ in taps]
                    pixels: list[Float] = []
                    for t, at in tile.results():
                        first, gradient = t * form.stride, dy[at + i, count]
                        unread = range(len(pixels), first + form.run)
                        pixels += [tile.pixel(line, column)[i, count] for column in unread]
                        for total, pixel in zip(totals, pixels[first:], strict=True):
                            total.value = fma(pixel, gradient, total.value)
                    for tap, total in zip(taps, totals, strict=True):
                        own[tap * stencil.channels + i, count] += where(is_new, total.value, 0.0)
