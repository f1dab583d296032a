"""Convolution in one to three dimensions, and its transpose.

A weight's axes follow the data's ``layout``. Stride, dilation and padding have one number for each
spatial axis. ``kernel`` and ``num_filter`` repeat the weight's shape, and are checked if given.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp

from gluonish._core.base.errors import MXNetError
from gluonish._core.ir.array_type import Shape, as_sizes
from gluonish._core.ir.registry import Attrs, op
from gluonish._core.ir.traits import PartialShape, Precision
from gluonish._ops.half import broadcast_half, gradients_in_float32
from gluonish._ops.nn.checks import (
    check_channels,
    check_float,
    check_groups,
    check_layout,
    check_same_dtype,
    check_shape,
)
from gluonish._ops.nn.windows import (
    Sizes,
    check_at_least,
    count_windows,
    extents,
    spatial_axes,
    spatial_shape,
    with_batch_and_channels,
)
from gluonish._ops.partial_shapes import Shapes, computed, from_data

_FEW_WINDOWS = 50  # each window is a slice to compile


def check_operands(
    x: jax.Array,
    weight: jax.Array,
    bias: jax.Array | None,
    kernel: Sizes | None,
    num_filter: int | None,
    num_group: int,
    layout: str,
    *,
    transposed: bool = False,
) -> Shape:
    """Refuse operands that do not fit each other or the attributes; give the kernel's size."""
    check_layout(x, layout)
    check_same_dtype(x, weight, bias)
    check_float(x)
    if weight.ndim != x.ndim:
        raise MXNetError("bad weight.", expected=f"{x.ndim} axes", got=f"shape {weight.shape}")
    axis = layout.index("C")
    check_groups("groups", num_group, weight.shape[0], "inputs" if transposed else "filters")
    filters, channels = weight.shape[0], weight.shape[axis] * num_group
    if transposed:
        filters, channels = channels, filters
    size = spatial_shape(weight.shape, layout)
    if num_filter not in (None, filters) or kernel not in (None, size):
        raise MXNetError(
            "the weight does not fit the attributes.",
            expected=f"{num_filter or filters} filters of size {kernel or size}",
            got=f"{filters} of size {size}, from a weight of shape {weight.shape}",
        )
    check_channels(x, axis, channels)
    if bias is not None:
        check_shape("bias", bias, (filters,))
    return size


def add_bias(y: jax.Array, bias: jax.Array | None, layout: str) -> jax.Array:
    """Add one number to each channel."""
    if bias is None:
        return y
    return y + broadcast_half(jnp.expand_dims(bias, (0, *spatial_axes(layout))), y.shape)


def with_norm_folded(
    weight: jax.Array,
    bias: jax.Array | None,
    norm: Sequence[jax.Array],
    eps: float = 0,
    fix_gamma: bool = False,
) -> tuple[jax.Array, jax.Array]:
    """The weight and the bias that also do the work of a BatchNorm, if ``norm`` has its four arrays."""
    bias = jnp.zeros(len(weight), weight.dtype) if bias is None else bias
    if not norm:
        return weight, bias
    gamma, beta, mean, var = (x.astype(jnp.promote_types(x.dtype, weight.dtype)) for x in norm)
    scale = (1 if fix_gamma else gamma) / jnp.sqrt(var + eps)
    scale, beta, mean = (x.astype(weight.dtype) for x in (scale, beta, mean))
    return weight * jnp.expand_dims(scale, range(1, weight.ndim)), (bias - mean) * scale + beta


def has_few_windows(windows: Shape, kernel: Shape, num_group: int) -> bool:
    """Whether a result has fewer positions than the kernel, as in the last layers on small pictures.

    XLA then exchanges a convolution's operands, and on a CPU takes up to thirty times as long.
    """
    is_known = all(type(size) is int for size in windows)
    return num_group == 1 and is_known and math.prod(windows) < min(math.prod(kernel), _FEW_WINDOWS)


@gradients_in_float32
def _window_by_window(
    x: jax.Array,
    weight: jax.Array,
    *,
    windows: Shape,
    stride: Sizes,
    dilate: Sizes,
    pad: Sizes,
    layout: str,
) -> jax.Array:
    """A convolution as one matrix product, with a row for each window."""
    padded = jnp.pad(x, with_batch_and_channels([(p, p) for p in pad], layout, (0, 0)))
    reach = extents(spatial_shape(weight.shape, layout), dilate)
    rows = []
    for position in itertools.product(*map(range, windows)):
        window = padded
        for axis, i, s, r, d in zip(
            spatial_axes(layout), position, stride, reach, dilate, strict=True
        ):
            window = jax.lax.slice_in_dim(window, i * s, i * s + r, d, axis)
        rows.append(jax.lax.collapse(window, 1))
    y = jnp.stack(rows, 1) @ jax.lax.collapse(weight, 1).T
    return jnp.moveaxis(y.reshape(x.shape[0], *windows, weight.shape[0]), -1, layout.index("C"))


def _dimension_numbers(layout: str) -> tuple[str, str, str]:
    return layout, layout.replace("N", "O").replace("C", "I"), layout


def _filter_shapes(data: PartialShape, attrs: Attrs, transposed: bool = False) -> Shapes:
    filters, groups = attrs["num_filter"], attrs.get("num_group", 1)
    kernel, is_last = as_sizes(attrs["kernel"]), (attrs.get("layout") or "").endswith("C")
    channels = data[-1 if is_last else 1]
    first, second = (channels, filters) if transposed else (filters, channels)
    second = second if groups == 1 else computed(lambda size: size // groups, second)
    weight = (first, *kernel, second) if is_last else (first, second, *kernel)
    return {"weight": weight, "bias": (filters,)}


@op("Convolution", precision=Precision.HALF, input_shapes=from_data(_filter_shapes))
def convolution(
    x: jax.Array,
    weight: jax.Array,
    bias: jax.Array | None,
    *,
    stride: Sizes,
    dilate: Sizes,
    pad: Sizes,
    num_group: int,
    layout: str,
    kernel: Sizes | None = None,
    num_filter: int | None = None,
) -> jax.Array:
    """Cross-correlation. The weight has filters for N, and the inputs of one group for C."""
    kernel = check_operands(x, weight, bias, kernel, num_filter, num_group, layout)
    windows = count_windows(spatial_shape(x.shape, layout), kernel, stride, dilate, pad)
    if has_few_windows(windows, kernel, num_group):
        y = _window_by_window(
            x, weight, windows=windows, stride=stride, dilate=dilate, pad=pad, layout=layout
        )
        return add_bias(y, bias, layout)
    y = jax.lax.conv_general_dilated(
        x,
        weight,
        stride,
        [(p, p) for p in pad],
        rhs_dilation=dilate,
        dimension_numbers=_dimension_numbers(layout),
        feature_group_count=num_group,
    )
    return add_bias(y, bias, layout)


@op(
    "Deconvolution",
    precision=Precision.HALF,
    optional_inputs={"bias": lambda attrs: not attrs.get("no_bias", True)},
    input_shapes=from_data(lambda data, attrs: _filter_shapes(data, attrs, transposed=True)),
)
def deconvolution(
    x: jax.Array,
    weight: jax.Array,
    bias: jax.Array | None,
    *,
    stride: Sizes,
    dilate: Sizes,
    pad: Sizes,
    adj: Sizes,
    num_group: int,
    layout: str,
    target_shape: Sizes = (),
    kernel: Sizes | None = None,
    num_filter: int | None = None,
) -> jax.Array:
    """Convolution's gradient by its input. The weight has inputs for N, one group's filters for C."""
    kernel = check_operands(x, weight, bias, kernel, num_filter, num_group, layout, transposed=True)
    pad, adj = cropping(
        spatial_shape(x.shape, layout), kernel, stride, dilate, pad, adj, target_shape
    )
    reach = extents(kernel, dilate)
    y = jax.lax.conv_general_dilated(
        x,
        _transposed_weight(weight, num_group, layout),
        (1,) * len(kernel),
        [(k - 1 - p, k - 1 - p + a) for k, p, a in zip(reach, pad, adj, strict=True)],
        lhs_dilation=stride,
        rhs_dilation=dilate,
        dimension_numbers=_dimension_numbers(layout),
        feature_group_count=num_group,
    )
    return add_bias(y, bias, layout)


def cropping(
    sizes: Sizes, kernel: Sizes, stride: Sizes, dilate: Sizes, pad: Sizes, adj: Sizes, target: Sizes
) -> tuple[Sizes, Sizes]:
    """A deconvolution's padding and output padding, which a target shape overrides."""
    check_at_least(1, stride=stride, dilation=dilate)
    reach = extents(kernel, dilate)
    uncropped = tuple((n - 1) * s + k for n, s, k in zip(sizes, stride, reach, strict=True))
    if any(target):
        return _cropping_to(target, uncropped)
    _check_cropping(uncropped, stride, pad, adj)
    return pad, adj


def _cropping_to(target_shape: Sizes, uncropped: Shape) -> tuple[Sizes, Sizes]:
    """The padding and output padding that leave ``target_shape``."""
    excess = [n - target for n, target in zip(uncropped, target_shape, strict=True)]
    if min(excess) < 0 or min(target_shape) < 1:
        raise MXNetError("bad target_shape.", expected=f"1 to {uncropped}", got=target_shape)
    return [(n + 1) // 2 for n in excess], [n % 2 for n in excess]


def _check_cropping(uncropped: Shape, stride: Sizes, pad: Sizes, adj: Sizes) -> None:
    check_at_least(0, padding=pad, output_padding=adj)
    if any(a >= s for a, s in zip(adj, stride, strict=True)):
        raise MXNetError("bad output padding.", expected=f"less than the stride, {stride}", got=adj)
    left = tuple(n - 2 * p + a for n, p, a in zip(uncropped, pad, adj, strict=True))
    if any(isinstance(n, int) and n < 1 for n in left):
        raise MXNetError(
            "the padding crops away the whole output.",
            expected=f"less than half of {uncropped}",
            got=pad,
        )


def _transposed_weight(weight: jax.Array, groups: int, layout: str) -> jax.Array:
    """The kernels reversed, with inputs and filters exchanged within each group."""
    grouped = jnp.flip(weight, spatial_axes(layout)).reshape(groups, -1, *weight.shape[1:])
    swapped = grouped.swapaxes(1, 1 + layout.index("C"))
    return swapped.reshape(-1, *swapped.shape[2:])
