"""The geometry of sliding windows: layouts, and settings with one number for each spatial axis."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from gluonish._core.base.errors import MXNetError, MXNetValueError, check_choice
from gluonish._core.ir.array_type import Shape, as_sizes

Sizes = Sequence[int]

# By the number of spatial axes: channels first, then channels last.
LAYOUTS = {1: ("NCW", "NWC"), 2: ("NCHW", "NHWC"), 3: ("NCDHW", "NDHWC")}


def layout_for(layout: str | None, rank: int) -> str:
    """The layout of data with ``rank`` spatial axes: the given one, or else channels first."""
    if rank not in LAYOUTS:
        raise MXNetError(
            "wrong number of spatial axes.",
            expected="1, 2 or 3, besides those of the batch and the channels",
            got=max(rank, 0),
        )
    choices = LAYOUTS[rank]
    return layout if layout in choices else check_choice("layout", layout or choices[0], choices)


def per_axis(name: str, value: Any, rank: int, default: int) -> tuple[int, ...]:
    """A setting as one number for each spatial axis; None and ``()`` stand for ``default``."""
    if type(value) is tuple and len(value) == rank:
        return value
    sizes = as_sizes(() if value is None else value) or (default,)
    if len(sizes) not in (1, rank):
        raise MXNetValueError(
            f"bad {name}.", expected=f"one number, or one for each of {rank} axes", got=value
        )
    return sizes * (rank // len(sizes))


def spatial_axes(layout: str) -> tuple[int, ...]:
    """The positions of the axes that windows slide along."""
    return tuple(axis for axis, letter in enumerate(layout) if letter not in "NC")


def spatial_shape(shape: Shape, layout: str) -> Shape:
    """The sizes of the axes that windows slide along."""
    return tuple(shape[axis] for axis in spatial_axes(layout))


def with_batch_and_channels(spatial: Sequence[Any], layout: str, filler: Any) -> tuple[Any, ...]:
    """One item for each axis of ``layout``, from those for its spatial axes."""
    items = iter(spatial)
    return tuple(filler if letter in "NC" else next(items) for letter in layout)


def check_at_least(least: int, **settings: Sizes | int) -> None:
    """Refuse settings that are not whole numbers from ``least`` up."""
    for name, sizes in settings.items():
        if any(size < least for size in ([sizes] if isinstance(sizes, int) else as_sizes(sizes))):
            raise MXNetValueError(f"bad {name}.", expected=f"{least} or more", got=sizes)


def extents(kernel: Sizes, dilate: Sizes) -> tuple[int, ...]:
    """How far a dilated kernel reaches along each axis."""
    return tuple(d * (k - 1) + 1 for k, d in zip(kernel, dilate, strict=True))


def count_windows(sizes: Shape, kernel: Sizes, stride: Sizes, dilate: Sizes, pad: Sizes) -> Shape:
    """How many whole windows fit along each axis, which must be at least one."""
    check_at_least(1, kernel=kernel, stride=stride, dilation=dilate)
    check_at_least(0, padding=pad)
    padded = tuple(n + 2 * p for n, p in zip(sizes, pad, strict=True))
    reach = extents(kernel, dilate)
    if any(isinstance(n, int) and n < k for n, k in zip(padded, reach, strict=True)):
        raise MXNetValueError(
            "the kernel is larger than the input.",
            expected=f"a spatial size of at least {reach}, padding included",
            got=f"{sizes}, or {padded} with padding",
            fix="use a larger input, more padding or a smaller kernel, and check the layout",
        )
    return tuple((n - k) // s + 1 for n, k, s in zip(padded, reach, stride, strict=True))
