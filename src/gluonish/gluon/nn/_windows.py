"""The arguments of layers that slide a window."""

from __future__ import annotations

from typing import Any

from gluonish._core.base.errors import MXNetAssertionError, MXNetValueError, check_choice
from gluonish._core.ir.array_type import Shape, ShapeLike, as_size, as_sizes
from gluonish._ops.nn.checks import check_groups, check_layout
from gluonish._ops.nn.windows import LAYOUTS, check_at_least
from gluonish.gluon.block import Block
from gluonish.gluon.nn._common import check_counts
from gluonish.gluon.parameter import Parameter


def sizes(name: str, value: ShapeLike, rank: int, least: int = 1) -> Any:
    """One number for each spatial axis. A list stays one, since MXNet prints it so."""
    given = () if isinstance(value, str) else as_sizes(value)
    if not hasattr(value, "__len__"):
        given *= rank
    if len(given) != rank:
        expected = f"one number, or a sequence of {rank}"
        raise MXNetAssertionError(f"bad {name}.", expected=expected, got=repr(value))
    check_at_least(least, **{name: given})
    return list(given) if isinstance(value, list) else given


def checked_layout(layout: str, rank: int) -> str:
    """Return ``layout`` if it has ``rank`` spatial axes."""
    return check_choice("layout", layout, LAYOUTS[rank], MXNetAssertionError)


def refuse_adj(adj: ShapeLike) -> None:
    """Refuse an output padding for a convolution that is not transposed."""
    if adj is not None:
        raise MXNetValueError("adj is for transposed convolutions, and this is none.")


def convolution_kwargs(
    rank: int,
    channels: int,
    kernel_size: ShapeLike,
    strides: ShapeLike,
    padding: ShapeLike,
    dilation: ShapeLike,
    groups: int,
    layout: str,
    use_bias: bool,
) -> dict[str, Any]:
    """A layer's arguments, checked, as those of its operator."""
    check_counts(channels=channels, groups=groups)
    check_groups("groups", int(groups), channels, "output channels")
    return {
        "kernel": sizes("kernel_size", kernel_size, rank),
        "stride": sizes("strides", strides, rank),
        "dilate": sizes("dilation", dilation, rank),
        "pad": sizes("padding", padding, rank, 0),
        "num_filter": channels,
        "num_group": groups,
        "no_bias": not use_bias,
        "layout": checked_layout(layout, rank),
    }


def weight_shape(kwargs: dict[str, Any], in_channels: int, transposed: bool = False) -> Shape:
    """The shape of a convolution's weight, with 0 for a number of inputs that is not known."""
    groups, inputs, outputs = (
        int(kwargs["num_group"]),
        max(as_size(in_channels), 0),
        kwargs["num_filter"],
    )
    check_groups("groups", groups, inputs, "input channels")
    whole, grouped = (inputs, outputs) if transposed else (outputs, inputs)
    shape = [whole, *kwargs["kernel"]]
    shape.insert(kwargs["layout"].index("C"), grouped // groups)
    return tuple(shape)


def settle_weight(
    weight: Parameter, kwargs: dict[str, Any], x: Any, transposed: bool = False
) -> None:
    """Give a convolution's weight the shape that fits the input ``x``."""
    layout = kwargs["layout"]
    check_layout(x, layout)
    weight.shape = weight_shape(kwargs, x.shape[layout.index("C")], transposed)


def describe(layer: Block, inputs: int, outputs: int, kwargs: dict[str, Any], act: Any) -> str:
    """A convolution's ``repr``, which leaves out most settings that have their default."""
    rank = len(kwargs["kernel"])
    parts = [
        f"{inputs or None} -> {outputs}",
        "kernel_size={kernel}, stride={stride}".format(**kwargs),
    ]
    for label, value, default in (
        ("padding", kwargs["pad"], (0,) * rank),
        ("dilation", kwargs["dilate"], (1,) * rank),
        ("groups", kwargs["num_group"], 1),
        ("bias", not kwargs["no_bias"], True),
    ):
        if value != default:
            parts.append(f"{label}={value}")
    return f"{type(layer).__name__}({', '.join(parts if act is None else [*parts, repr(act)])})"
