"""Turning the many ways to call a neural operator into its one set of attributes."""

from __future__ import annotations

from typing import Any

from gluonish._core.base.errors import MXNetError
from gluonish._ops.nn.windows import layout_for, per_axis


def optional_input(name: str, given: Any, flag: str, wanted: bool | None) -> Any:
    """An input that MXNet also announces with a flag. An unset flag lets the input decide."""
    if wanted is not None and bool(wanted) != (given is not None):
        raise MXNetError(
            f"{flag} contradicts the arguments.",
            expected=f"a {name}" if wanted else f"no {name}",
            fix=f"leave {flag} out, and pass a {name} or not",
        )
    return given


def checked_bias(bias: Any, no_bias: bool | None) -> Any:
    """The bias, if ``no_bias`` agrees."""
    return optional_input("bias", bias, "no_bias", None if no_bias is None else not no_bias)


def window(data: Any, kernel: Any, stride: Any, pad: Any, layout: str | None) -> dict[str, Any]:
    """The attributes of a sliding window, with one number for each spatial axis."""
    if isinstance(kernel, tuple | list) and kernel:
        rank = len(kernel)
    else:
        rank = len(layout) - 2 if layout else data.ndim - 2
    layout = layout_for(layout, rank)
    return {
        "kernel": None if kernel is None else per_axis("kernel", kernel, rank, 0),
        "stride": per_axis("stride", stride, rank, 1),
        "pad": per_axis("pad", pad, rank, 0),
        "layout": layout,
    }


def dilated_window(
    data: Any, kernel: Any, stride: Any, dilate: Any, pad: Any, layout: str | None
) -> dict[str, Any]:
    """The same, for a window whose taps may lie apart."""
    attrs = window(data, kernel, stride, pad, layout)
    attrs["dilate"] = per_axis("dilate", dilate, len(attrs["stride"]), 1)
    return attrs
