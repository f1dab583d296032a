"""Operators that mix an image's rows, and then its columns: resizing, adaptive pooling and padding."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gluonish._core.engine.routine import Routine, maker
from gluonish._core.ir.call import Call
from gluonish._kernels.images.mixing import Mixture, mixed
from gluonish._ops.nn.resizing import adaptive_average, bilinear_resize, neighbours, shares_of_bins
from gluonish._ops.shapes import pad
from gluonish._routines.images.common import suits_kernels
from gluonish._routines.images.pooling import in_steps


class _Mixing(NamedTuple):
    axis: int
    mixture: Mixture

    def forward(self, x: Any, saves: bool) -> tuple[Any, None]:
        return mixed(x, self.axis, self.mixture), None

    def backward(self, winners: None, dy: Any) -> Any:
        return mixed(dy, self.axis, self.mixture.transposed())


def _separable(call: Call, terms: Callable[[int, int, int], Any]) -> Routine:
    """``terms(axis, length, size)`` gives the targets, sources and shares along each axis that changes."""
    old, new = call.inputs[0], call.outputs[0]
    steps = [
        _Mixing(axis - 1, Mixture(size, length, *terms(axis, length, size)))
        for axis, (length, size) in enumerate(zip(old.shape, new.shape, strict=True))
        if length != size
    ]
    # Whole rows fill vectors best, so they are mixed where the image is larger.
    return in_steps(call, steps[::-1] if new.size > old.size else steps)


@maker(bilinear_resize)
def _bilinear_resize(call: Call) -> Routine | None:
    def terms(axis: int, length: int, size: int) -> Any:
        low, high, share = neighbours(length, size, call.attrs["align_corners"], np.float32)
        return np.arange(2 * size) % size, np.append(low, high), np.append(1 - share, share)

    return _separable(call, terms) if suits_kernels(call) else None


@maker(adaptive_average)
def _adaptive_average(call: Call) -> Routine | None:
    def terms(axis: int, length: int, size: int) -> Any:
        shares = shares_of_bins(length, size)
        return *shares.nonzero(), shares[shares != 0]

    return _separable(call, terms) if suits_kernels(call) else None


@maker(pad)
def _pad(call: Call) -> Routine | None:
    mode, widths = call.attrs["mode"], call.attrs["pad_width"]
    repeats = mode in ("edge", "reflect", "symmetric", "wrap")
    if not repeats or call.attrs.get("reflect_type") == "odd" or len(widths) < 6 or any(widths[:4]):
        return None

    def terms(axis: int, length: int, size: int) -> Any:
        sources = np.pad(np.arange(length), widths[2 * axis : 2 * axis + 2], mode)
        return np.arange(size), sources, np.ones(size)

    return _separable(call, terms) if suits_kernels(call) else None
