"""Operators that make arrays, or rearrange their elements."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as onp

from gluonish import ndarray as nd, numpy as np
from gluonish._core.ir.sizes import is_dimension, max_dim, min_dim
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops import shapes
from gluonish._ops.common import broadcast_shape, check_axis
from gluonish.symbol._onnx.rules import DTYPES, dtype_for, in_jax, lone, rule

_FAR = 2**31 - 2  # exporters write "to the end" as the largest integer of 32 or 64 bits


@in_jax
def _from_sizes(*numbers: jax.Array, shape: Sequence[int], dtype: Any) -> jax.Array:
    return jnp.stack([x.astype(dtype) for x in numbers]).reshape(shape)


@rule("Constant")
def constant(*sized: Any, elements: Sequence[Any], shape: Sequence[int], dtype: str) -> Any:
    """The inputs are the arrays whose sizes the elements are worked out from."""
    if any(map(is_dimension, elements)):
        return _from_sizes(*elements, shape=shape, dtype=onp.dtype(dtype), kind=nd.NDArray)
    return np.array(onp.array(elements, dtype).reshape(shape), dtype).as_nd_ndarray()


@rule("Shape")
def _shape(x: Any, *, start: int = 0, end: int | None = None) -> Any:
    sizes = x.shape[start:end]
    return constant(elements=sizes, shape=(len(sizes),), dtype="int64")


rule("Size")(lambda x: constant(elements=[math.prod(x.shape)], shape=(), dtype="int64"))


@rule("ConstantOfShape", values="shape")
def _filled(shape: Sequence[int], *, value: Sequence[Any] = (0, "float32")) -> Any:
    return np.full(shape, value[0], value[1]).as_nd_ndarray()


@rule("Range", values="start limit delta")
def _range(start: Any, limit: Any, delta: Any, *, dtype: str, stash_type: int = 1) -> Any:
    start, limit, delta = map(lone, (start, limit, delta))
    if onp.dtype(dtype).kind in "iu":
        count = (limit - start + delta - (1 if delta > 0 else -1)) // delta
    else:
        count = math.ceil((limit - start) / delta)
    return _steps(start, delta, count=max_dim(count, 0), dtype=onp.dtype(dtype), kind=nd.NDArray)


@in_jax
def _steps(start: jax.Array, delta: jax.Array, *, count: int, dtype: Any) -> jax.Array:
    wide = jnp.promote_types(dtype, "int32" if dtype.kind in "iu" else "float32")
    return (start.astype(wide) + jnp.arange(count, dtype=wide) * delta.astype(wide)).astype(dtype)


@rule("EyeLike", dtype=DTYPES)
@in_jax
def _eye(x: jax.Array, *, dtype: int = 0, k: int = 0) -> jax.Array:
    return jnp.eye(x.shape[0], x.shape[1], k, dtype=dtype_for(dtype) if dtype else x.dtype)


def reshaped(x: Any, shape: Sequence[Any]) -> Any:
    """``x.reshape(shape)``, where no size is a code."""
    return np.reshape(x, tuple(shape))


@rule("Reshape", values="shape")
def _reshape(x: Any, shape: Sequence[Any], *, allowzero: int = 0) -> Any:
    is_copied = [type(size) is int and size == 0 and not allowzero for size in shape]
    return reshaped(x, [x.shape[i] if is_copied[i] else size for i, size in enumerate(shape)])


@rule("Flatten")
def _flatten(x: Any, *, axis: int = 1) -> Any:
    return reshaped(x, (math.prod(x.shape[:axis]), math.prod(x.shape[axis:])))


@rule("Squeeze", values="axes")
def _squeeze(x: Any, axes: Sequence[int] | None = None) -> Any:
    return np.squeeze(x, axes)


@rule("Unsqueeze", values="axes")
def _unsqueeze(x: Any, axes: Any) -> Any:
    axes, sizes = axes if type(axes) is tuple else (axes,), iter(x.shape)
    places = {check_axis(axis, x.ndim + len(axes)) for axis in axes}
    return reshaped(x, [1 if i in places else next(sizes) for i in range(x.ndim + len(places))])


rule("Transpose")(lambda x, *, perm=None: invoke(shapes.transpose, x, axes=perm))
rule("Concat")(lambda *xs, axis: np.concatenate(xs, axis))
rule("Tile", values="repeats")(lambda x, repeats: np.tile(x, repeats))


@rule("Expand", values="shape")
def _expand(x: Any, shape: Sequence[Any]) -> Any:
    return np.broadcast_to(x, broadcast_shape(x.shape, tuple(shape)))


@in_jax
def sliced(x: jax.Array, *, bounds: Sequence[Sequence[Any]]) -> jax.Array:
    """``x`` with each of ``(axis, first, count, step)`` cut out."""
    for axis, first, count, step in bounds:
        if type(count) is int and count == 0:
            x = jax.lax.slice_in_dim(x, 0, 0, axis=axis)
            continue
        last = first + (count - 1) * step
        low, high = (first, last) if step > 0 else (last, first)
        x = jax.lax.slice_in_dim(x, low, high + 1, abs(step), axis)
        x = x if step > 0 else jnp.flip(x, axis)
    return x


def _clamped(position: Any, size: Any, least: int, most: Any) -> Any:
    if type(position) is int and abs(position) >= _FAR:
        return most if position > 0 else least
    position = position + size if position < 0 else position
    return min_dim(max_dim(position, least), most)


@rule("Slice", values="starts ends axes steps")
def _slice(x: Any, starts: Any, ends: Any, axes: Any = None, steps: Any = None) -> Any:
    axes, steps, bounds = axes or range(len(starts)), steps or [1] * len(starts), []
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        size, back = x.shape[axis], int(step < 0)
        first, stop = _clamped(start, size, 0, size - back), _clamped(end, size, -back, size - back)
        count = max_dim((stop - first + step - (1 - 2 * back)) // step, 0)
        bounds.append((axis % x.ndim, first, count, max(min(step, _FAR), -_FAR)))
    return sliced(x, bounds=tuple(bounds))


@rule("Split", values="split")
def _split(x: Any, split: Any = None, *, outputs: int, axis: int = 0, num_outputs: int = 0) -> Any:
    size = x.shape[axis]
    each = (size + outputs - 1) // outputs
    split = split or [*[each] * (outputs - 1), size - each * (outputs - 1)]
    if sum(split) != size:
        raise ValueError(f"the parts {split} do not make {size}")
    parts = zip(itertools.accumulate(split, initial=0), split, strict=False)
    return [sliced(x, bounds=((axis % x.ndim, first, count, 1),)) for first, count in parts]


@rule("Pad", values="pads axes", mode=("constant", "reflect", "edge", "wrap"))
def _pad(
    x: Any, pads: Sequence[Any], value: Any = None, axes: Any = None, *, mode: str = "constant"
) -> Any:
    axes, widths = axes or range(x.ndim), [(0, 0)] * x.ndim
    for axis, *ends in zip(axes, pads[: len(axes)], pads[len(axes) :], strict=True):
        widths[axis] = tuple(ends)  # type: ignore[call-overload]
    return padded(x, value, widths=tuple(widths), mode=mode)


@in_jax
def padded(x: jax.Array, value: Any, *, widths: Any, mode: str = "constant") -> jax.Array:
    """``x`` with so many elements before and after along each axis. Negative counts cut."""
    value = jnp.asarray(0 if value is None else value).astype(x.dtype).reshape(())
    if mode == "constant":
        return jax.lax.pad(x, value, [(a, b, 0) for a, b in widths])
    x = jax.lax.pad(x, value, [(min_dim(a, 0), min_dim(b, 0), 0) for a, b in widths])
    return jnp.pad(x, [(max_dim(a, 0), max_dim(b, 0)) for a, b in widths], mode)


@rule("Trilu")
@in_jax
def _triangle(x: jax.Array, k: Any = None, *, upper: int = 1) -> jax.Array:
    beyond = jnp.arange(x.shape[-1]) - jnp.arange(x.shape[-2])[:, None]
    k = 0 if k is None else k.reshape(())
    return jnp.where(beyond >= k if upper else beyond <= k, x, jnp.zeros_like(x))


@rule("DepthToSpace", mode=("DCR", "CRD"))
@in_jax
def _depth_to_space(x: jax.Array, *, blocksize: int, mode: str = "DCR") -> jax.Array:
    (n, channels, h, w), b = x.shape, blocksize
    if mode == "DCR":
        x = x.reshape(n, b, b, channels // b**2, h, w).transpose(0, 3, 4, 1, 5, 2)
    else:
        x = x.reshape(n, channels // b**2, b, b, h, w).transpose(0, 1, 4, 2, 5, 3)
    return x.reshape(n, channels // b**2, h * b, w * b)


@rule("SpaceToDepth", mode=("DCR", "CRD"))
@in_jax
def _space_to_depth(x: jax.Array, *, blocksize: int, mode: str = "DCR") -> jax.Array:
    (n, channels, h, w), b = x.shape, blocksize
    order = (0, 3, 5, 1, 2, 4) if mode == "DCR" else (0, 1, 3, 5, 2, 4)
    x = x.reshape(n, channels, h // b, b, w // b, b).transpose(order)
    return x.reshape(n, channels * b * b, h // b, w // b)
