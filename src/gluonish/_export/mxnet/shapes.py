"""Rules for operators that move, pick and order elements."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from gluonish._export.errors import InexpressibleError
from gluonish._export.mxnet.builder import FLOAT32, INT32, INT64, Builder
from gluonish._export.mxnet.primitives import gathered, position
from gluonish._export.mxnet.rules import Types, direct, is_fixed_number, rule, same
from gluonish._export.sizes import is_dynamic
from gluonish._export.tensor import Tensor
from gluonish._ops import (
    creation,
    gathering,
    joining,
    patches,
    reductions,
    reshaping,
    sequences,
    shapes,
    sorting,
    subscripts,
)
from gluonish._ops.nn import recurrent
from gluonish._ops.reshaping import resized
from gluonish._ops.subscripts import INDICES, WHOLE, Run

_CLASSIC_CODES = {-2: 0, -4: -2, -5: -3, -6: -4}  # for those of ``npx.reshape``

for _operator in (
    shapes.batch_flatten,
    patches.depth_to_space,
    patches.space_to_depth,
    shapes.slice_like,
):
    same(_operator, floats_only=False)
for _operator in (patches.im2col, patches.col2im):
    same(_operator)


def _along(b: Builder, x: Tensor, axis: int | None) -> tuple[Tensor, int]:
    """``x`` and an axis of it from 0; with no axis, all its elements lie along one."""
    if axis is None or not x.ndim:
        return b.flatten(x), 0
    return x, axis % x.ndim


@rule(reshaping.classic_reshape)
def _classic_reshape(b: Builder, out: Types, x: Any, *, shape: Any, reverse: bool = False) -> Any:
    """Codes are kept where they can be, so that the graph takes whatever sizes the block does."""
    x = b.tensor(x, out[0].dtype)
    if x.ndim and out[0].shape and x.number is None and not any(map(is_dynamic, shape)):
        return b.call("Reshape", [x], out[0].shape, x.dtype, shape=shape, reverse=reverse or None)
    return b.reshape(x, out[0].shape)


@rule(reshaping.reshape)
def _reshape(
    b: Builder, out: Types, x: Any, *, newshape: Any, reverse: bool = False, order: str = "C"
) -> Any:
    if order == "F":
        return None
    if -3 in newshape or 0 in newshape:
        return b.reshape(b.tensor(x, out[0].dtype), out[0].shape)
    codes = [_CLASSIC_CODES.get(code, code) for code in newshape]
    return _classic_reshape(b, out, x, shape=codes, reverse=reverse)


@rule(reshaping.reshape_like)
def _reshape_like(b: Builder, out: Types, lhs: Tensor, rhs: Tensor, **ends: Any) -> Any:
    for side, x in (("lhs", lhs), ("rhs", rhs)):
        if not x.shape[ends.get(f"{side}_begin") : ends.get(f"{side}_end")]:
            return None  # MXNet's needs at least one axis of each
    return direct(b, out, "reshape_like", [lhs, rhs], **ends)


@rule(joining.stack)
def _stack(b: Builder, out: Types, *parts: Any, axis: int = 0, rules: str = "") -> Any:
    if len(out[0].shape) == 1:
        return None
    operands = [b.tensor(x, out[0].dtype) for x in parts]
    return direct(b, out, "stack", operands, axis=axis, num_args=len(parts))


@rule(recurrent.pack)
def _pack(b: Builder, out: Types, *matrices: Tensor) -> Any:
    flat = [b.flatten(x) for x in matrices]
    return direct(b, out, "_rnn_param_concat", flat, dim=0, num_args=len(flat))


@rule(joining.split)
def _split(
    b: Builder,
    out: Types,
    x: Tensor,
    *,
    cuts: Any,
    axis: int = 0,
    squeeze_axis: bool = False,
    uneven: bool = False,
) -> Any:
    if type(cuts) is not int or uneven or not out[0].shape:
        return None
    return direct(
        b, out, "SliceChannel", [x], num_outputs=cuts, axis=axis, squeeze_axis=squeeze_axis
    )


@rule(shapes.tile)
def _tile(b: Builder, out: Types, x: Any, *, reps: Any) -> Any:
    if (
        not isinstance(x, Tensor)
        or not x.ndim
        or any(map(is_dynamic, reps))
        or len(out[0].shape) > 2
    ):
        return None  # MXNet's works on twice as many axes, and has five at most
    return direct(b, out, "tile", [x], reps=reps) if reps else x


@rule(creation.full_like)
def _full_like(b: Builder, out: Types, like: Any, value: Any, *, dtype: Any) -> Any:
    if not (isinstance(like, Tensor) and is_fixed_number(value)) or dtype == bool:
        return None
    zeros = b.cast(b.unary("zeros_like", like), dtype)
    return b.binary("add", zeros, value) if value else zeros


@rule(creation.arange_like)
def _arange_like(
    b: Builder,
    out: Types,
    like: Tensor,
    start: Any,
    step: Any,
    *,
    axis: Any = None,
    repeat: int = 1,
) -> Any:
    if axis is None or repeat != 1 or like.dtype != FLOAT32:
        return None
    positions = b.positions(like, axis % like.ndim)
    positions = positions if step == 1 else b.binary("mul", positions, step)
    return positions if start == 0 else b.binary("add", positions, start)


@rule(creation.shape_array)
def _shape(b: Builder, out: Types, x: Tensor) -> Any:
    return b.call("shape_array", [x], out[0].shape, INT64)


@rule(creation.size_array)
def _size(b: Builder, out: Types, x: Tensor) -> Any:
    return b.call("size_array", [x], out[0].shape, INT64)


@rule(shapes.pad)
def _pad(
    b: Builder, out: Types, x: Any, value: Any, *, mode: str, pad_width: Any, **options: Any
) -> Any:
    """MXNet pads the pixels of images, by less than their size if it reflects them."""
    is_plain = options.get("reflect_type", "even") == "even" and not isinstance(value, Tensor)
    if not (is_plain and mode in ("constant", "edge", "reflect") and out[0].is_float):
        return None
    if (
        x.ndim not in (4, 5)
        or any(pad_width[:4])
        or any(map(is_dynamic, pad_width))
        or min(pad_width) < 0
    ):
        return None
    sizes = [size for size in x.shape for _ in range(2)]
    if mode == "reflect" and any(
        not is_dynamic(n) and w >= n for w, n in zip(pad_width, sizes, strict=True)
    ):
        return None
    return direct(b, out, "Pad", [x], mode=mode, pad_width=pad_width, constant_value=value)


def _window(b: Builder, x: Tensor, starts: Sequence[Any], runs: Sequence[Run]) -> Tensor:
    for start, (axis, length, step) in zip(starts, runs, strict=False):
        x = b.slice(x, axis, start, length, step)
    return x


@rule(subscripts.read_slice)
def _slice(b: Builder, out: Types, x: Tensor, *starts: Any, runs: Any, shape: Any) -> Any:
    return b.reshape(_window(b, x, starts, runs), shape)


@rule(gathering.take)
def _take(
    b: Builder, out: Types, x: Tensor, index: Any, *, axis: Any = 0, mode: str = "clip"
) -> Any:
    (x, axis), index = _along(b, x, axis), _indices(b, index)
    shape = resized(x.shape, axis, *(index.shape or (1,)))
    # MXNet's "raise" refuses the negative positions that NumPy's takes.
    taken = b.call(
        "take", [x, index], shape, x.dtype, axis=axis, mode="clip" if mode == "clip" else "wrap"
    )
    return b.reshape(taken, out[0].shape)


def _indices(b: Builder, index: Any) -> Tensor:
    return index if getattr(index, "dtype", None) == INT64 else b.tensor(index, INT32)


@rule(subscripts.read_indexed)
def _index(b: Builder, out: Types, x: Tensor, *inputs: Any, runs: Any, pattern: Any) -> Any:
    if any(type(item) is bool for item in pattern):
        raise InexpressibleError("it cannot index by True or False")
    x, indices = _window(b, x, inputs, runs), [b.tensor(i, INT32) for i in inputs[len(runs) :]]
    skipped = x.ndim - sum(item in (INDICES, WHOLE) for item in pattern)
    widths = [0 if item is None else skipped if item is ... else 1 for item in pattern]
    places = [i for i, item in enumerate(pattern) if item == INDICES]
    axes = [sum(widths[:i]) for i in places]
    if len(axes) == 1:
        return _take(b, out, x, indices[0], axis=axes[0], mode="wrap")
    others = [i for i in range(x.ndim) if i not in axes]
    found = gathered(b, b.transpose(x, [*axes, *others]), indices)
    if places[-1] - places[0] < len(places):  # side by side, they keep their place
        count, order = found.ndim - len(others), list(range(found.ndim))
        found = b.transpose(
            found, [*order[count:][: axes[0]], *order[:count], *order[count:][axes[0] :]]
        )
    return b.reshape(found, out[0].shape)


@rule(gathering.take_along_axis)
def _take_along_axis(b: Builder, out: Types, x: Tensor, index: Tensor, *, axis: Any) -> Any:
    x, axis = _along(b, x, axis)
    indices = [
        b.cast(index, INT32) if i == axis else b.iota(x.shape, i, INT32).compact
        for i in range(x.ndim)
    ]
    return gathered(b, x, indices)


@rule(gathering.gather_nd)
def _gather_nd(b: Builder, out: Types, x: Tensor, index: Tensor) -> Any:
    index = _indices(b, index if index.ndim > 1 else b.reshape(index, (*index.shape, 1)))
    shape = (*index.shape[1:], *x.shape[index.shape[0] :])
    return b.reshape(b.call("gather_nd", [x, index], shape, x.dtype), out[0].shape)


@rule(gathering.scatter_nd)
def _scatter_nd(b: Builder, out: Types, values: Tensor, index: Tensor, *, shape: Any) -> Any:
    if index.ndim < 2 or values.shape != (*index.shape[1:], *shape[index.shape[0] :]):
        return None
    return direct(b, out, "scatter_nd", [values, _indices(b, index)], shape=shape)


@rule(gathering.pick)
def _pick(
    b: Builder, out: Types, x: Tensor, index: Any, *, axis: int, mode: str, keepdims: bool
) -> Any:
    kept = resized(x.shape, axis % x.ndim, 1)
    index = b.reshape(_indices(b, index), kept)
    picked = b.call("pick", [x, index], kept, x.dtype, axis=axis, mode=mode, keepdims=True)
    return b.reshape(picked, out[0].shape)


@rule(gathering.one_hot)
def _one_hot(
    b: Builder, out: Types, index: Any, on: Any, off: Any, *, depth: Any, dtype: Any
) -> Any:
    if is_dynamic(depth) or len(out[0].shape) == 1 or dtype == bool:
        return None
    attrs = {"depth": depth, "on_value": on, "off_value": off, "dtype": np.dtype(dtype)}
    return direct(b, out, "one_hot", [_indices(b, index)], **attrs)


def _position(
    op: str, b: Builder, out: Types, x: Tensor, *, axis: Any = None, **shaping: Any
) -> Any:
    x, axis = _along(b, x, axis)
    return position(op, b, out[0], x, axes=[axis])


rule(reductions.argmax)(functools.partial(_position, "argmax"))
rule(reductions.argmin)(functools.partial(_position, "argmin"))


def _sortable(b: Builder, x: Tensor, axis: int | None) -> tuple[Tensor, int]:
    return _along(b, x if x.dtype.itemsize >= 4 else b.cast(x, FLOAT32), axis)


@rule(sorting.sort)
def _sort(b: Builder, out: Types, x: Tensor, *, axis: Any = -1, is_ascend: bool = True) -> Any:
    x, axis = _sortable(b, x, axis)
    return b.cast(
        b.call("sort", [x], x.shape, x.dtype, axis=axis, is_ascend=is_ascend), out[0].dtype
    )


@rule(sorting.argsort)
def _argsort(
    b: Builder, out: Types, x: Tensor, *, axis: Any = -1, is_ascend: bool = True, dtype: Any = None
) -> Any:
    x, axis = _sortable(b, x, axis)
    order = b.call("argsort", [x], x.shape, INT32, axis=axis, is_ascend=is_ascend, dtype=INT32)
    return b.cast(order, out[0].dtype)


@rule(sorting.topk)
def _top(b: Builder, out: Types, x: Tensor, *, axis: Any, dtype: Any, **attrs: Any) -> Any:
    if x.dtype.itemsize < 4 or (axis is None and attrs["ret_typ"] == "mask"):
        return None
    x, axis = _along(b, x, axis)
    return direct(b, out, "topk", [x], axis=axis, dtype=np.dtype(dtype), **attrs)


def _sequences(op: str, b: Builder, out: Types, x: Tensor, lengths: Any, **attrs: Any) -> Any:
    if lengths is not None:
        lengths = b.reshape(b.tensor(lengths, INT32), [x.shape[1 - attrs["axis"]]])
    return direct(b, out, op, [x, lengths], use_sequence_length=lengths is not None, **attrs)


@rule(sequences.sequence_mask)
def _mask(b: Builder, out: Types, x: Tensor, lengths: Any, value: Any, *, axis: int = 0) -> Any:
    if not is_fixed_number(value):
        return None
    return _sequences("SequenceMask", b, out, x, lengths, value=value, axis=axis)


@rule(sequences.sequence_last)
def _last(b: Builder, out: Types, x: Tensor, lengths: Any, *, axis: int = 0) -> Any:
    return _sequences("SequenceLast", b, out, x, lengths, axis=axis)


@rule(sequences.sequence_reverse)
def _reversed(b: Builder, out: Types, x: Tensor, lengths: Any, *, axis: int = 0) -> Any:
    order = [axis, 1 - axis, *range(2, x.ndim)]  # MXNet's takes time on the first axis only
    x = b.transpose(x, order)
    return b.transpose(_sequences("SequenceReverse", b, [x], x, lengths, axis=0)[0], order)
