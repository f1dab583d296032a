"""Operators that move and resize feature maps, which are all in layout NCHW."""

from __future__ import annotations

import math

import jax
import jax.numpy as jnp
import numpy as np

from gluonish._core.base.errors import MXNetError, check_choice
from gluonish._core.ir.registry import Attrs, op
from gluonish._core.ir.traits import PartialShape, Precision
from gluonish._ops.arithmetic import add_n
from gluonish._ops.common import as_indices, cast, widened
from gluonish._ops.half import gradients_in_float32
from gluonish._ops.nn.checks import check_float, check_layout, check_same_dtype, check_shape
from gluonish._ops.nn.convolution import deconvolution
from gluonish._ops.nn.windows import Sizes, check_at_least
from gluonish._ops.partial_shapes import Shapes, from_data


@gradients_in_float32
def interpolate(x: jax.Array, rows: jax.Array, columns: jax.Array) -> jax.Array:
    """Bilinear samples of each image, zero outside it, at fractional pixels ``(batch, ...)``."""
    batch, channels, height, width = x.shape
    pixels = x.reshape(batch, channels, height * width)

    def neighbours(position: jax.Array, size: int) -> list[tuple[jax.Array, jax.Array]]:
        position = position.reshape(batch, math.prod(position.shape[1:]))
        low = jnp.floor(position)
        return [
            (as_indices(jnp.clip(i, 0, size - 1)), jnp.where((i >= 0) & (i < size), share, 0))
            for i, share in ((low, low + 1 - position), (low + 1, position - low))
        ]

    read = jax.vmap(lambda image, index: jnp.take(image, index, axis=1, mode="clip"))
    corners = [
        read(pixels, row * width + column) * (row_share * column_share)[:, None]
        for row, row_share in neighbours(rows, height)
        for column, column_share in neighbours(columns, width)
    ]
    return cast(sum(corners[1:], corners[0]), x.dtype).reshape(batch, channels, *rows.shape[1:])


@op("BilinearSampler", precision=Precision.FULL)
def bilinear_sampler(x: jax.Array, grid: jax.Array) -> jax.Array:
    check_layout(check_float(x), "NCHW")
    check_same_dtype(x, grid)
    if grid.ndim != 4 or grid.shape[:2] != (x.shape[0], 2):
        expected = f"shape ({x.shape[0]}, 2, height, width)"
        raise MXNetError("bad grid.", expected=expected, got=f"shape {grid.shape}")
    unit = (widened(grid) + 1) / 2
    return interpolate(x, unit[:, 1] * (x.shape[2] - 1), unit[:, 0] * (x.shape[3] - 1))


@op("GridGenerator", precision=Precision.FULL)
def grid_generator(x: jax.Array, *, transform_type: str, target_shape: Sizes) -> jax.Array:
    """Where to sample, as x and then y, from -1 at an image's first pixel to 1 at its last."""
    check_choice("transform_type", transform_type, ("affine", "warp"))
    check_float(x)
    if transform_type == "warp":
        check_layout(x, "NCHW")
        check_shape("flow", x, (x.shape[0], 2, *x.shape[2:]))
        shift, target_shape = widened(x), x.shape[2:]
    else:
        check_shape("affine matrix", x, (*x.shape[:1], 6))
        if len(target_shape) != 2 or min(target_shape) < 1:
            raise MXNetError("bad target_shape.", expected="(height, width)", got=target_shape)
        shift = jnp.zeros((1, 2, 1, 1), widened(x).dtype)
    # An axis of one pixel lies at -1, which the sampler reads as that pixel.
    across, down = (
        (jax.lax.broadcasted_iota(shift.dtype, tuple(target_shape), axis) + shift[:, 1 - axis])
        * (2 / max(target_shape[axis] - 1, 1))
        - 1
        for axis in (1, 0)
    )
    if transform_type == "warp":
        return cast(jnp.stack([across, down], axis=1), x.dtype)
    matrix = x.reshape(x.shape[0], 2, 3, 1, 1)
    return cast(matrix[:, :, 0] * across + matrix[:, :, 1] * down + matrix[:, :, 2], x.dtype)


@op(
    "SpatialTransformer",
    precision=Precision.FULL,
    input_shapes=from_data(lambda data, attrs: {"loc": (data[0], 6)}),
)
def spatial_transformer(
    x: jax.Array, loc: jax.Array, *, target_shape: Sizes, transform_type: str, sampler_type: str
) -> jax.Array:
    check_choice("transform_type", transform_type, ["affine"])
    check_choice("sampler_type", sampler_type, ["bilinear"])
    check_shape("loc", loc, (*x.shape[:1], 6))
    grid = grid_generator(loc, transform_type="affine", target_shape=target_shape)
    return bilinear_sampler(x, grid)


def _is_bilinear(attrs: Attrs) -> bool:
    return attrs.get("sample_type") == "bilinear"


@from_data
def _filter_shape(data: PartialShape, attrs: Attrs) -> Shapes:
    side = 2 * attrs["scale"] - attrs["scale"] % 2
    return {"weight": (data[1], 1, side, side)} if _is_bilinear(attrs) else {}


@op(
    "UpSampling",
    optional_inputs={"data": _is_bilinear, "weight": _is_bilinear},
    input_shapes=_filter_shape,
)
def up_sampling(
    *inputs: jax.Array, scale: int, sample_type: str, num_filter: int, multi_input_mode: str
) -> jax.Array:
    """Nearest takes any number of maps, and brings all to one size; bilinear takes data and weight."""
    check_choice("sample_type", sample_type, ("nearest", "bilinear"))
    check_choice("multi_input_mode", multi_input_mode, ("concat", "sum"))
    check_at_least(1, scale=scale)
    for x in inputs:
        check_layout(x, "NCHW")
    if sample_type == "bilinear":
        return _up_sample_bilinear(inputs, scale, num_filter)
    height, width = (size * scale for size in inputs[0].shape[2:])
    maps = [_repeated(x, height, width) for x in inputs]
    check_same_dtype(*maps)
    if multi_input_mode == "concat":
        return jnp.concatenate(maps, axis=1)
    for x in maps:
        check_shape("input to sum", x, maps[0].shape)
    return add_n(*maps)


def _repeated(x: jax.Array, height: int, width: int) -> jax.Array:
    batch, channels, rows, columns = x.shape
    times = height // rows
    if (rows * times, columns * times) != (height, width):
        expected = f"a whole fraction of the output's {(height, width)}"
        raise MXNetError("an input has the wrong size.", expected=expected, got=(rows, columns))
    blocks = jax.lax.broadcast_in_dim(
        widened(x), (batch, channels, rows, times, columns, times), (0, 1, 2, 4)
    )
    return cast(blocks, x.dtype).reshape(batch, channels, height, width)


def _up_sample_bilinear(inputs: tuple[jax.Array, ...], scale: int, num_filter: int) -> jax.Array:
    if len(inputs) != 2:
        raise MXNetError(
            "bilinear upsampling takes data and a weight.",
            got=f"{len(inputs)} array(s)",
            fix="pass a weight that init.Bilinear() has filled",
        )
    x, weight = inputs
    filters = num_filter or x.shape[1]
    return deconvolution(x, weight, None, num_filter=filters, **bilinear_attrs(scale, x.shape[1]))


def bilinear_attrs(scale: int, channels: int) -> Attrs:
    """Those of the deconvolution that bilinear upsampling is."""
    sides = {
        "kernel": 2 * scale - scale % 2,
        "stride": scale,
        "dilate": 1,
        "pad": scale // 2,
        "adj": 0,
    }
    return {name: (n, n) for name, n in sides.items()} | {"num_group": channels, "layout": "NCHW"}


@op("Correlation", keeps_residuals=True)
def correlation(
    first: jax.Array,
    second: jax.Array,
    *,
    kernel_size: int,
    max_displacement: int,
    stride1: int,
    stride2: int,
    pad_size: int,
    is_multiply: bool,
) -> jax.Array:
    """For each displacement, row by row, the mean product or distance of the two maps' patches."""
    check_layout(check_float(first), "NCHW")
    check_shape("data2", second, first.shape)
    check_same_dtype(first, second)
    check_at_least(1, kernel_size=kernel_size, stride1=stride1, stride2=stride2)
    check_at_least(0, max_displacement=max_displacement, pad_size=pad_size)
    if kernel_size % 2 == 0:
        raise MXNetError("bad kernel_size.", expected="an odd number", got=kernel_size)
    inner = [size + 2 * (pad_size - max_displacement) for size in first.shape[2:]]
    if min(inner) < kernel_size:
        raise MXNetError(
            "the kernel and its displacements do not fit the input.",
            expected=f"a spatial size of at least {kernel_size + 2 * max_displacement}, with padding",
            got=f"{first.shape[2:]}, padded by {pad_size}",
        )
    padding = [(0, 0), (0, 0), (pad_size, pad_size), (pad_size, pad_size)]
    fixed, moving = (jnp.pad(widened(x), padding) for x in (first, second))

    def region(x: jax.Array, top: jax.Array | int, left: jax.Array | int) -> jax.Array:
        rows = jax.lax.dynamic_slice_in_dim(x, top, inner[0], 2)
        return jax.lax.dynamic_slice_in_dim(rows, left, inner[1], 3)

    # There may be hundreds of displacements: take one at a time, and keep no shifted copies.
    @jax.checkpoint
    def compare(corner: jax.Array) -> jax.Array:
        a, b = region(fixed, max_displacement, max_displacement), region(moving, *corner)
        return (a * b if is_multiply else jnp.abs(a - b)).mean(1)

    radius = max_displacement // stride2
    steps = [max_displacement + i * stride2 for i in range(-radius, radius + 1)]
    corners = np.array([(top, left) for top in steps for left in steps], np.int32)
    by_pixel = jax.lax.map(compare, corners).swapaxes(0, 1)
    window, strides = (1, 1, kernel_size, kernel_size), (1, 1, stride1, stride1)
    zero = np.zeros((), by_pixel.dtype)
    sums = jax.lax.reduce_window(by_pixel, zero, jax.lax.add, window, strides, "VALID")
    return cast(sums / kernel_size**2, first.dtype)
