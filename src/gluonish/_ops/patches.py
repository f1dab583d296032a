"""Operators that move patches of images between the spatial axes and the channels."""

from __future__ import annotations

import itertools
import math
from typing import Any

import jax
import jax.numpy as jnp

from gluonish._core.base.errors import MXNetError, MXNetValueError
from gluonish._core.ir.array_type import Shape
from gluonish._core.ir.registry import op
from gluonish._ops.common import check_whole_number
from gluonish._ops.half import gradients_in_float32, in_float32


def _image_shape(x: jax.Array, block_size: int) -> Shape:
    check_whole_number("block_size", block_size, 1)
    if x.ndim != 4:
        raise MXNetError("bad shape.", expected="(batch, channels, height, width)", got=x.shape)
    return x.shape


@op("depth_to_space")
def depth_to_space(x: jax.Array, *, block_size: int) -> jax.Array:
    batch, channels, height, width = _image_shape(x, block_size)
    if channels % block_size**2 != 0:
        raise MXNetError(
            "the channels do not fill whole blocks.",
            expected=f"a multiple of {block_size**2} channels",
            got=f"shape {x.shape}",
        )
    channels //= block_size**2
    x = x.reshape(batch, block_size, block_size, channels, height, width)
    x = x.transpose(0, 3, 4, 1, 5, 2)
    return x.reshape(batch, channels, height * block_size, width * block_size)


@op("space_to_depth")
def space_to_depth(x: jax.Array, *, block_size: int) -> jax.Array:
    batch, channels, height, width = _image_shape(x, block_size)
    if height % block_size != 0 or width % block_size != 0:
        raise MXNetError(
            "the image is not made of whole blocks.",
            expected=f"a height and width that are multiples of {block_size}",
            got=f"shape {x.shape}",
        )
    height, width = height // block_size, width // block_size
    x = x.reshape(batch, channels, height, block_size, width, block_size)
    x = x.transpose(0, 3, 5, 1, 2, 4)
    return x.reshape(batch, channels * block_size**2, height, width)


def _per_axis(name: str, values: Shape, least: int, rank: int) -> Shape:
    values = values or (least,) * rank
    if len(values) != rank:
        raise MXNetValueError(
            f"bad {name}.", expected=f"one number for each of {rank} spatial axes", got=values
        )
    return tuple(check_whole_number(name, value, least) for value in values)


@op("im2col")
@gradients_in_float32
def im2col(
    x: jax.Array, *, kernel: Shape, stride: Shape = (), dilate: Shape = (), pad: Shape = ()
) -> jax.Array:
    rank = x.ndim - 2
    if rank < 1:
        raise MXNetError("bad shape.", expected="(batch, channels, spatial axes...)", got=x.shape)
    kernel, pad = _per_axis("kernel", kernel, 1, rank), _per_axis("pad", pad, 0, rank)
    stride, dilate = _per_axis("stride", stride, 1, rank), _per_axis("dilate", dilate, 1, rank)
    x = jax.lax.pad(x, jnp.zeros((), x.dtype), [(width, width, 0) for width in (0, 0, *pad)])
    spans = [n - (k - 1) * d for n, k, d in zip(x.shape[2:], kernel, dilate, strict=True)]
    if any(span < 1 for span in spans):
        raise MXNetError(
            "the kernel is larger than the padded image.",
            got=f"kernel {kernel} with dilation {dilate}, on {x.shape[2:]}",
        )
    taps = []
    offsets = [range(0, k * d, d) for k, d in zip(kernel, dilate, strict=True)]
    for corner in itertools.product(*offsets):
        ends = [start + span for start, span in zip(corner, spans, strict=True)]
        taps.append(jax.lax.slice(x, (0, 0, *corner), (*x.shape[:2], *ends), (1, 1, *stride)))
    places = math.prod(taps[0].shape[2:])
    return jnp.stack(taps, 2).reshape(x.shape[0], x.shape[1] * len(taps), places)


@op("col2im")
@in_float32
def col2im(x: jax.Array, *, output_size: Shape, kernel: Shape, **window: Any) -> jax.Array:
    """The transpose of ``im2col``: patches are added where they overlap."""

    def unfold(image: jax.Array) -> jax.Array:
        return im2col(image, kernel=kernel, **window)

    if x.ndim != 3:
        raise MXNetError("bad shape.", expected="(batch, patch elements, patches)", got=x.shape)
    channels = x.shape[1] // math.prod(_per_axis("kernel", kernel, 1, len(output_size)))
    image = jax.ShapeDtypeStruct((x.shape[0], channels, *output_size), x.dtype)
    if (shape := jax.eval_shape(unfold, image).shape) != x.shape:
        raise MXNetError(
            f"the patches do not make an image of size {output_size}.",
            expected=f"shape {shape}",
            got=f"shape {x.shape}",
        )
    return jax.linear_transpose(unfold, image)(x)[0]
