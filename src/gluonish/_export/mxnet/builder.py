"""Typed array algebra in the classic operators that every MXNet has.

Those know no 0-d or bool arrays, so here the first have shape ``(1,)`` and the second are float32.
They know no sizes either: a dynamic dimension is read from an array that has it.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gluonish._core.ir.array_type import DTypeLike, Shape
from gluonish._core.ir.graph import Node
from gluonish._core.tracing import nests
from gluonish._export.errors import InexpressibleError
from gluonish._export.mxnet.nodes import Entry, MXNetNode, Names
from gluonish._export.sizes import compute, is_dynamic
from gluonish._export.tensor import Tensor
from gluonish._formats.attributes import show
from gluonish._formats.symbol_json import VARIABLE
from gluonish._ops.common import broadcast_shape
from gluonish._ops.reshaping import resized

FLOAT32, INT32, INT64, BOOL = map(np.dtype, ("float32", "int32", "int64", "bool"))
DTYPES = ("float32", "float64", "float16", "uint8", "int32", "int8", "int64", "bool")  # by flag
_MAX_BROADCAST_AXES = 5
_MAX_TRANSPOSE_AXES = 6

# For each operation: the operators for two arrays, a number on the right, and one on the left.
_BINARY = {
    "add": ("broadcast_add", "_plus_scalar", "_plus_scalar"),
    "sub": ("broadcast_sub", "_minus_scalar", "_rminus_scalar"),
    "mul": ("broadcast_mul", "_mul_scalar", "_mul_scalar"),
    "div": ("broadcast_div", "_div_scalar", "_rdiv_scalar"),
    "mod": ("broadcast_mod", "_mod_scalar", "_rmod_scalar"),
    "pow": ("broadcast_power", "_power_scalar", "_rpower_scalar"),
    "max": ("broadcast_maximum", "_maximum_scalar", "_maximum_scalar"),
    "min": ("broadcast_minimum", "_minimum_scalar", "_minimum_scalar"),
    "hypot": ("broadcast_hypot", "_hypot_scalar", "_hypot_scalar"),
}
COMPARISONS = {
    "eq": ("broadcast_equal", "_equal_scalar", "_equal_scalar"),
    "ne": ("broadcast_not_equal", "_not_equal_scalar", "_not_equal_scalar"),
    "lt": ("broadcast_lesser", "_lesser_scalar", "_greater_scalar"),
    "le": ("broadcast_lesser_equal", "_lesser_equal_scalar", "_greater_equal_scalar"),
    "gt": ("broadcast_greater", "_greater_scalar", "_lesser_scalar"),
    "ge": ("broadcast_greater_equal", "_greater_equal_scalar", "_lesser_equal_scalar"),
}


def known(value: Any, dtype: DTypeLike = None) -> Tensor:
    """A number or a NumPy array as a tensor."""
    with np.errstate(all="ignore"):
        array = np.asarray(value) if dtype is None else np.asarray(value).astype(dtype, copy=False)
    return Tensor(None, array.shape, array.dtype, literal=array)


def broadcast(x: Tensor, shape: Shape) -> Tensor:
    """``x`` for a shape of as many axes. No node is made until some operator needs all of it."""
    core, shape = x.compact, tuple(shape)
    return core if core.shape == shape else Tensor(None, shape, x.dtype, core=core)


def _retyped(x: Tensor, dtype: np.dtype) -> Tensor:
    """``x`` taken for another dtype that is stored alike."""
    return broadcast(dataclasses.replace(x.compact, dtype=dtype), x.shape)


def _stored(dtype: np.dtype) -> np.dtype:
    return FLOAT32 if dtype == BOOL else dtype


class Builder:
    """Makes the nodes of one graph for MXNet ``version``."""

    def __init__(self, version: str, names: Names) -> None:
        self.version, self.names = version, names
        self.origin: Node | None = None  # the typed node that is being translated
        self.depth = 0
        self.refusals = 0
        # For each dynamic dimension, a tensor and the axis that has it.
        self.rulers: dict[Any, tuple[Tensor, int]] = {}
        self._constants: dict[Any, Entry] = {}

    def node(self, op: str, inputs: Sequence[Entry], /, **attrs: Any) -> MXNetNode:
        """A new node. Attributes that are None are left to their defaults."""
        if any(map(is_dynamic, nests.leaves(attrs))):
            raise InexpressibleError(f"{op} takes no dynamic dimension")
        texts = {key: show(value) for key, value in attrs.items() if value is not None}
        return MXNetNode(op, inputs, texts, origin=self.origin, depth=self.depth)

    def result(self, entry: Entry, shape: Sequence[Any], dtype: DTypeLike) -> Tensor:
        """An entry with its type."""
        x = Tensor(entry, tuple(shape), np.dtype(dtype))
        if x.dtype.name not in DTYPES:
            raise InexpressibleError(f"MXNet does not compute in {x.dtype}")
        if 0 in x.shape:
            raise InexpressibleError("it makes an empty array")
        for axis, size in enumerate(shape):
            if is_dynamic(size):
                self.rulers.setdefault(size, (x, axis))
        return x

    def call(
        self,
        op: str,
        inputs: Sequence[Tensor],
        shape: Sequence[Any],
        dtype: DTypeLike,
        /,
        **attrs: Any,
    ) -> Tensor:
        """The first output of an operator, whose type the caller knows."""
        return self.result(Entry(self.node(op, [*map(self.entry, inputs)], **attrs)), shape, dtype)

    def unary(self, op: str, x: Tensor, /, **attrs: Any) -> Tensor:
        """An elementwise operator that keeps the dtype."""
        return broadcast(self.call(op, [x.compact], x.compact.shape, x.dtype, **attrs), x.shape)

    def refuse(self, reason: str, inputs: Sequence[Any], types: Sequence[Any]) -> list[Tensor]:
        """Placeholders for what cannot be computed, so that all such places are found in one go."""
        self.refusals += 1
        sources = [x.compact.source for x in inputs if isinstance(x, Tensor)]
        node = self.node("", [x for x in sources if x is not None])
        node.refusal = reason
        return [Tensor(Entry(node), x.shape, x.dtype) for x in types]

    def received(self, entry: Entry, shape: Shape, dtype: np.dtype) -> Tensor:
        """An entry that may truly be 0-d or bool, converted to how those are held here."""
        if dtype == BOOL:
            entry = Entry(self.node("Cast", [entry], dtype=FLOAT32))
        if not shape:
            entry = Entry(self.node("Reshape", [entry], shape=(1,)))
        return self.result(entry, shape, dtype)

    def delivered(self, x: Tensor, np_shape: bool) -> Entry:
        """The reverse of ``received``. Only with ``np_shape`` are there 0-d arrays."""
        entry = self.entry(x)
        if np_shape and not x.shape:
            entry = Entry(self.node("_npx_reshape", [entry], newshape=()))
        return Entry(self.node("Cast", [entry], dtype=BOOL)) if x.dtype == BOOL else entry

    def entry(self, x: Tensor) -> Entry:
        """The entry that holds all of ``x``."""
        entry: Entry = x.compact.source or self._constant(x.compact)
        pending = [i for i in range(x.ndim) if x.compact.shape[i] != x.shape[i]]
        fixed = [i for i in pending if not is_dynamic(x.shape[i])]
        for axes in [fixed] if fixed and x.ndim <= _MAX_BROADCAST_AXES else [[i] for i in fixed]:
            sizes = [x.shape[i] for i in axes]
            entry = Entry(self.node("broadcast_axis", [entry], axis=axes, size=sizes))
        for i in pending:
            if i not in fixed:
                ruler, axis = self._ruler(x.shape[i])
                inputs = [entry, self.entry(ruler)]
                entry = Entry(self.node("broadcast_like", inputs, lhs_axes=[i], rhs_axes=[axis]))
        return entry

    def _constant(self, x: Tensor) -> Entry:
        dtype, shape = _stored(x.dtype), x.shape or (1,)
        if (x.number is not None and float(x.number) == x.number) or x.number != x.number:
            value = float(x.number)
            return self.entry(
                self.call("_full", [], shape, dtype, shape=shape, value=value, dtype=dtype)
            )
        array = np.ascontiguousarray(x.literal, dtype).reshape(shape)
        key = (shape, dtype, array.tobytes())
        if key not in self._constants:
            self.result(Entry(node := MXNetNode(VARIABLE, array=array)), shape, dtype)
            node.attrs = {"__shape__": show(shape), "__dtype__": str(DTYPES.index(dtype.name))}
            node.attrs.update(__lr_mult__="0.0", __wd_mult__="0.0")
            self._constants[key] = Entry(MXNetNode("BlockGrad", [Entry(node)], origin=self.origin))
        return self._constants[key]

    def tensor(self, x: Any, dtype: DTypeLike) -> Tensor:
        """A tensor, a number or a dynamic dimension, as a tensor of ``dtype``."""
        if is_dynamic(x):
            x = compute(x, self._size, self._on_sizes)
        return self.cast(x, dtype) if isinstance(x, Tensor) else known(x, dtype)

    def _size(self, leaf: str | int) -> Tensor:
        if isinstance(leaf, int):
            return known(leaf, INT64)
        return self.call("size_array", [self._vector(leaf)], (), INT64)

    def _on_sizes(self, operation: str, a: Tensor, b: Tensor) -> Tensor:
        if operation == "floordiv":
            return self.binary("div", self.binary("sub", a, self.binary("mod", a, b)), b)
        return self.binary(operation, a, b)

    def _vector(self, leaf: str | int) -> Any:
        """A vector as long as the dynamic dimension of this name. A number stays a number."""
        if isinstance(leaf, int):
            return leaf
        return self.positions(*next(x for size, x in self.rulers.items() if str(size) == leaf))

    def _ruler(self, size: Any) -> tuple[Tensor, int]:
        if size not in self.rulers:
            self.rulers[size] = compute(size, self._vector, self._on_lengths), 0
        return self.rulers[size]

    def _on_lengths(self, operation: str, a: Any, b: Any) -> Tensor:
        """A vector whose length is an operation on the lengths of two, or of one and a number."""
        if operation in ("add", "mul"):
            a, b = (broadcast(known([0], FLOAT32), (x,)) if type(x) is int else x for x in (a, b))
            if operation == "add":
                return self.concatenate([a, b], 0)
            (m,), (n,) = a.shape, b.shape
            return self.reshape(self.binary("add", self.reshape(a, (m, 1)), b), (m * n,))
        if operation in ("sub", "floordiv") and isinstance(a, Tensor) and type(b) is int:
            begin, step = (b, 1) if operation == "sub" else (b - 1, b)
            length = a.shape[0] - b if operation == "sub" else a.shape[0] // b
            return self.call(
                "slice", [a], [length], a.dtype, begin=[begin], end=[None], step=[step]
            )
        raise InexpressibleError("it needs an array of a size that MXNet cannot work out")

    def positions(self, x: Tensor, axis: int) -> Tensor:
        """0, 1, 2... in float32, for the elements along an axis of ``x``."""
        shape = x.shape[axis : axis + 1]
        if _stored(x.dtype) != FLOAT32:  # it counts in the dtype of its input
            x = self.cast(
                self.call("_contrib_arange_like", [x], shape, x.dtype, axis=axis), FLOAT32
            )
            axis = 0
        return self.call("_contrib_arange_like", [x], shape, FLOAT32, axis=axis)

    def iota(self, shape: Shape, axis: int, dtype: DTypeLike) -> Tensor:
        """Each element's position along ``axis``."""
        if is_dynamic(size := shape[axis]):
            line = self.cast(self.positions(*self._ruler(size)), dtype)
        else:
            line = self.call(
                "_arange", [], [size], dtype, start=0, stop=size, dtype=np.dtype(dtype)
            )
        return broadcast(self.reshape(line, resized((1,) * len(shape), axis, size)), shape)

    def cast(self, x: Tensor, dtype: DTypeLike) -> Tensor:
        """``x`` in another dtype."""
        dtype = np.dtype(dtype)
        if x.dtype == dtype:
            return x
        if (data := x.compact.literal) is not None:
            return broadcast(known(data, dtype), x.shape)
        if dtype == BOOL:
            return self.binary("ne", x, 0)
        if _stored(x.dtype) == dtype:
            return _retyped(x, dtype)
        return broadcast(
            self.call("Cast", [x.compact], x.compact.shape, dtype, dtype=dtype), x.shape
        )

    def binary(self, operation: str, a: Any, b: Any) -> Tensor:
        """An operation of ``_BINARY`` or ``COMPARISONS`` on tensors of one dtype, or on numbers."""
        dtype = (a if isinstance(a, Tensor) else b).dtype
        a, b = self.tensor(a, dtype), self.tensor(b, dtype)
        both, on_right, on_left = _BINARY.get(operation) or COMPARISONS[operation]
        shape = broadcast_shape(a.shape, b.shape)
        for op, x, number in ((on_right, a, b.number), (on_left, b, a.number)):
            # MXNet parses a scalar as a double, and rounds some to float32.
            if number is not None and (dtype.kind == "f" or abs(number) <= 2**24):
                x = broadcast(self.aligned(x, len(shape)), shape)
                y = self.unary(op, x, scalar=float(number))
                break
        else:
            held = broadcast_shape(a.compact.shape, b.compact.shape)
            operands = [a.compact, b.compact]
            if len(shape) > _MAX_BROADCAST_AXES:
                operands = [broadcast(self.aligned(x, len(shape)), held) for x in operands]
            y = broadcast(self.call(both, operands, held, dtype), shape)
        if operation in COMPARISONS:
            return _retyped(self.cast(y, FLOAT32), BOOL)
        return y

    def where(self, condition: Tensor, a: Tensor, b: Tensor) -> Tensor:
        """``a`` where the condition holds, and ``b`` elsewhere."""
        operands = [condition, a, b]
        shape = broadcast_shape(*(x.shape for x in operands))
        if condition.number is not None:
            return broadcast(self.aligned(a if condition.number else b, len(shape)), shape)
        operands = [self.aligned(x, len(shape)).compact for x in operands]
        held = broadcast_shape(*(x.shape for x in operands))
        whole = next((x for x in operands if x.shape == held), None)
        if whole is not None and len(shape) <= _MAX_BROADCAST_AXES:  # this fixes no size
            operands = [
                x if x.shape == held else self.call("broadcast_like", [x, whole], held, x.dtype)
                for x in operands
            ]
        return broadcast(
            self.call("where", [broadcast(x, held) for x in operands], held, a.dtype), shape
        )

    def aligned(self, x: Tensor, ndim: int) -> Tensor:
        """``x`` with axes of length 1 in front, until it has so many."""
        return self.reshape(x, (1,) * (ndim - x.ndim) + x.shape)

    def flatten(self, x: Tensor) -> Tensor:
        """The elements of ``x`` as a vector."""
        return self.reshape(x, [math.prod(x.shape)])

    def reshape(self, x: Tensor, shape: Sequence[Any]) -> Tensor:
        """``x`` in another shape."""
        shape = tuple(shape)
        if x.shape == shape:
            return x
        if x.core:
            kept = [held for held, size in zip(x.compact.shape, x.shape, strict=True) if size != 1]
            if math.prod(x.compact.shape) == 1:
                return broadcast(self.reshape(x.compact, (1,) * len(shape)), shape)
            if _without_ones(x.shape) == _without_ones(shape):
                held = [1 if size == 1 else kept.pop(0) for size in shape]
                return broadcast(self.reshape(x.compact, held), shape)
        elif x.literal is not None:
            return known(x.literal.reshape(shape))
        elif (x.shape or (1,)) == (shape or (1,)):
            return dataclasses.replace(x, shape=shape)
        return self._reshape(x, shape)

    def _reshape(self, x: Tensor, shape: Shape) -> Tensor:
        old, new = x.shape or (1,), shape or (1,)
        for axis in range(max(len(old), len(new))):
            if old == resized(new, axis) and new[axis : axis + 1] == (1,):
                return self.call("expand_dims", [x], shape, x.dtype, axis=axis)
            if new == resized(old, axis) and old[axis : axis + 1] == (1,):
                return self.call("squeeze", [x], shape, x.dtype, axis=axis)
        for way in (1, -1):
            # 0 copies the size in the same place, and -1 is worked out.
            pairs = zip(new[::way], (*old[::way], *[None] * len(new)), strict=False)
            codes = [0 if n == was and n != 1 else -1 if is_dynamic(n) else n for n, was in pairs]
            if codes.count(-1) <= 1:
                reverse = way < 0 or None
                return self.call(
                    "Reshape", [x], shape, x.dtype, shape=codes[::way], reverse=reverse
                )
        like = broadcast(self.aligned(known(0, x.dtype), len(shape)), shape)
        return self.call("reshape_like", [x, like], shape, x.dtype)

    def transpose(self, x: Tensor, order: Sequence[int]) -> Tensor:
        """``x`` with its axes in this order."""
        shape, held = (tuple(sizes[i] for i in order) for sizes in (x.shape, x.compact.shape))
        if (moved := [i for i in order if x.compact.shape[i] != 1]) == sorted(moved):
            return broadcast(self.reshape(x.compact, held), shape)
        if (data := x.compact.literal) is not None:
            return broadcast(known(data.transpose(order)), shape)
        if x.ndim <= _MAX_TRANSPOSE_AXES:
            return broadcast(self.call("transpose", [x.compact], held, x.dtype, axes=order), shape)
        y, now = x.compact, list(range(x.ndim))
        for i, wanted in enumerate(order):
            if (j := now.index(wanted)) != i:
                now[i], now[j] = now[j], now[i]
                y = self.call(
                    "SwapAxis", [y], [x.compact.shape[k] for k in now], x.dtype, dim1=i, dim2=j
                )
        return broadcast(y, shape)

    def concatenate(self, parts: Sequence[Tensor], axis: int) -> Tensor:
        """Tensors joined along an axis."""
        shape = resized(parts[0].shape, axis, sum(x.shape[axis] for x in parts))
        parts = [x for x in parts if x.shape[axis] != 0] or parts
        if len(parts) == 1:
            return parts[0]
        return self.call("Concat", parts, shape, parts[0].dtype, dim=axis, num_args=len(parts))

    def slice(self, x: Tensor, axis: int, start: Any, length: Any, step: int = 1) -> Tensor:
        """``length`` elements along an axis, ``step`` apart, of which ``start`` is the lowest."""
        size, shape = x.shape[axis], resized(x.shape, axis, length)
        stop = start + (length - 1) * abs(step) + 1
        if length == 0:
            return broadcast(self.aligned(known(0, x.dtype), x.ndim), shape)
        if x.compact.shape[axis] == 1:
            return broadcast(x, shape)
        if (data := x.compact.literal) is not None and not (
            is_dynamic(start) or is_dynamic(length)
        ):
            return broadcast(
                known(data.take(range(start, stop, abs(step))[:: 1 if step > 0 else -1], axis)),
                shape,
            )
        # A bound is counted from whichever end it has a fixed distance to.
        begin = start - size if is_dynamic(start) or (start == size - 1) else start
        end: Any = (stop - size or None) if stop == size or is_dynamic(stop) else stop
        held = resized(x.compact.shape, axis, length)
        if is_dynamic(begin) or is_dynamic(end) or (x.ndim > _MAX_TRANSPOSE_AXES and abs(step) > 1):
            index = self.binary("mul", self.iota((length,), 0, INT32), abs(step))
            y = self.call(
                "take", [x.compact, self.binary("add", index, start)], held, x.dtype, axis=axis
            )
        elif abs(step) > 1:
            skipped = [None] * axis
            bounds = {
                "begin": [*skipped, begin],
                "end": [*skipped, end],
                "step": [*skipped, abs(step)],
            }
            y = self.call("slice", [x.compact], held, x.dtype, **bounds)
        elif length == size:
            y = x.compact
        else:
            y = self.call(
                "slice_axis", [x.compact], held, x.dtype, axis=axis, begin=begin, end=show(end)
            )
        return broadcast(self.unary("reverse", y, axis=axis) if step < 0 else y, shape)

    def reduce(
        self, op: str, x: Tensor, axes: Sequence[int], keepdims: bool = False, **attrs: Any
    ) -> Tensor:
        """One of MXNet's reductions over these axes."""
        kept = [1 if i in axes else size for i, size in enumerate(x.shape)]
        shape = kept if keepdims else [n for i, n in enumerate(x.shape) if i not in axes]
        if not axes:
            return x
        if x.ndim > _MAX_BROADCAST_AXES and len(axes) > 1:
            last = self.reduce(op, x, axes[-1:], True, **attrs)
            return self.reshape(self.reduce(op, last, axes[:-1], True, **attrs), shape)
        keepdims = keepdims or not shape  # or the shape would depend on set_np
        attrs.update(axis=sorted(axes), keepdims=keepdims)
        y = self.call(op, [x], kept if keepdims else shape, x.dtype, **attrs)
        return self.reshape(y, shape)


def _without_ones(shape: Shape) -> list[Any]:
    return [size for size in shape if size != 1]
