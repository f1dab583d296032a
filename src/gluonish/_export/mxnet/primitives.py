"""Operators that MXNet lacks, such as the losses, spelt out from the JAX primitives that define them."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gluonish._core.base.jax_internals import JaxprEqn, parameters_of
from gluonish._core.ir.jaxprs import interpret
from gluonish._export.errors import InexpressibleError, why_refused
from gluonish._export.folding import can_fold, fold
from gluonish._export.mxnet import subgraphs
from gluonish._export.mxnet.builder import (
    BOOL,
    COMPARISONS,
    FLOAT32,
    INT32,
    INT64,
    Builder,
    broadcast,
    known,
)
from gluonish._export.sizes import is_dynamic
from gluonish._export.tensor import Tensor
from gluonish._ops.common import broadcast_shape
from gluonish._ops.reshaping import resized

# A rule takes the builder, the type of the first result, the operands and the parameters.
_RULES: dict[str, Callable[..., Any]] = {}


def expand(b: Builder, called: Any, inputs: Sequence[Tensor]) -> list[Tensor]:
    """The results of a jaxpr."""

    def apply(equation: JaxprEqn, operands: list[Tensor]) -> list[Tensor]:
        try:
            return _apply(b, equation, operands)
        except InexpressibleError as error:
            return b.refuse(str(error), operands, [var.aval for var in equation.outvars])

    return interpret(called, inputs, known, apply)


def _apply(b: Builder, equation: JaxprEqn, operands: list[Tensor]) -> list[Tensor]:
    name = equation.primitive.name
    if (folded := _folded(equation, operands)) is not None:
        return [folded]
    if name not in _RULES:
        raise InexpressibleError(why_refused(name, "MXNet"))
    results = _RULES[name](b, equation.outvars[0].aval, *operands, **parameters_of(equation))
    return [results] if isinstance(results, Tensor) else results  # type: ignore[no-any-return]


def _folded(equation: JaxprEqn, operands: Sequence[Tensor]) -> Tensor | None:
    """The result of a primitive on known arrays, unless it is larger than they are."""
    if not can_fold(equation, operands):
        return None
    grows = math.prod(equation.outvars[0].aval.shape) > sum(x.literal.size for x in operands)
    return None if grows else known(fold(equation, operands))


def _rule(*names: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        _RULES.update(dict.fromkeys(names, function))
        return function

    return register


def _unary(op: str, b: Builder, out: Any, x: Tensor, **hints: Any) -> Tensor:
    if op in ("abs", "square") and x.dtype in (INT32, INT64):  # which MXNet computes in floats
        return b.binary("mul", x, x if op == "square" else b.unary("sign", x))
    return b.unary(op, x)


def _binary(operation: str, b: Builder, out: Any, x: Tensor, y: Tensor, **hints: Any) -> Tensor:
    return b.binary(operation, x, y)


def _logical(operation: str, b: Builder, out: Any, x: Tensor, y: Tensor) -> Tensor:
    if out.dtype == BOOL:
        return b.binary({"and": "min", "or": "max", "xor": "ne"}[operation], x, y)
    operands = [broadcast(b.aligned(z, out.ndim), out.shape) for z in (x, y)]
    return b.call(f"_npi_bitwise_{operation}", operands, out.shape, out.dtype)


def _reduction(op: str, b: Builder, out: Any, x: Tensor, *, axes: Any, **hints: Any) -> Tensor:
    if op in ("max", "min") and x.dtype.kind not in "fb":
        return b.reshape(_integer_extreme(op, b, x, axes), out.shape)
    return b.reduce(op, x, axes)


def _integer_extreme(op: str, b: Builder, x: Tensor, axes: Any) -> Tensor:
    """``max`` or ``min`` in doubles, with the axes kept; of int64, by the high half and then the low."""

    def extreme(x: Tensor) -> Tensor:
        return b.cast(b.reduce(op, b.cast(x, np.float64), axes, keepdims=True), x.dtype)

    if x.dtype != INT64:
        return extreme(x)
    best = extreme(high := b.binary("div", x, 2**32))
    low = b.binary("sub", x, b.binary("mul", high, 2**32))
    beaten = known(-(2**32) if op == "max" else 2**32, INT64)
    low = b.where(b.binary("eq", high, best), low, beaten)
    return b.binary("add", b.binary("mul", best, 2**32), extreme(low))


_SAME = (
    "abs sign floor ceil exp expm1 log log1p sqrt rsqrt cbrt square sin cos tan sinh cosh tanh erf"
)
_UNARY = {
    **{name: name for name in _SAME.split()},
    **{f"a{name}": f"arc{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    "neg": "negative",
    "logistic": "sigmoid",
    "erf_inv": "erfinv",
    "lgamma": "gammaln",
    "stop_gradient": "BlockGrad",
}
_REDUCTIONS = {"sum": "sum", "prod": "prod", "max": "max", "min": "min", "or": "max", "and": "min"}
_RULES.update({name: functools.partial(_unary, op) for name, op in _UNARY.items()})
for _name in ("add", "sub", "mul", "div", "pow", "max", "min", *COMPARISONS):
    _RULES[_name] = functools.partial(_binary, _name)
for _name in ("and", "or", "xor"):
    _RULES[_name] = functools.partial(_logical, _name)
for _name, _operation in _REDUCTIONS.items():
    _RULES[f"reduce_{_name}"] = functools.partial(_reduction, _operation)


@_rule("copy", "copy_p", "optimization_barrier", "rounded")
def _identity(b: Builder, out: Any, *operands: Tensor) -> list[Tensor]:
    return list(operands)


@_rule("convert_element_type")
def _convert(b: Builder, out: Any, x: Tensor, **hints: Any) -> Tensor:
    return b.cast(x, out.dtype)


@_rule("dim_as_value")
def _size(b: Builder, out: Any, *, dim: Any) -> Tensor:
    return b.tensor(dim, out.dtype)


@_rule("not")
def _not(b: Builder, out: Any, x: Tensor) -> Tensor:
    return b.binary("sub", 1 if x.dtype == BOOL else -1, x)


@_rule("integer_pow")
def _integer_power(b: Builder, out: Any, x: Tensor, *, y: int) -> Tensor:
    return b.binary("mul", x, x) if y == 2 else b.binary("pow", x, y)


@_rule("rem")
def _remainder(b: Builder, out: Any, x: Tensor, y: Tensor) -> Tensor:
    """MXNet's remainder has the divisor's sign, and this one the dividend's."""
    if x.dtype in (INT32, INT64):  # its own goes through floats
        divisor = b.where(b.binary("eq", y, 0), known(1, x.dtype), y)
        return b.binary("sub", x, b.binary("mul", b.binary("div", x, divisor), y))
    size = b.binary("mod", b.unary("abs", x), b.unary("abs", y))
    return b.binary("mul", size, b.unary("sign", x))


@_rule("round")
def _round(b: Builder, out: Any, x: Tensor, *, rounding_method: Any) -> Tensor:
    away = b.unary("round", x)
    if rounding_method.name == "AWAY_FROM_ZERO":
        return away
    is_tie = b.binary("eq", b.unary("abs", b.binary("sub", away, x)), 0.5)
    return b.where(is_tie, b.binary("mul", b.unary("round", b.binary("mul", x, 0.5)), 2), away)


@_rule("is_finite")
def _is_finite(b: Builder, out: Any, x: Tensor) -> Tensor:
    return b.binary("lt", b.unary("abs", x), math.inf)


@_rule("atan2")
def _arctan2(b: Builder, out: Any, y: Tensor, x: Tensor) -> Tensor:
    slope = b.where(b.binary("eq", y, 0), y, b.binary("div", y, x))
    turn = b.where(b.binary("lt", y, 0), known(-math.pi, x.dtype), known(math.pi, x.dtype))
    turn = b.binary("mul", turn, b.cast(b.binary("lt", x, 0), x.dtype))
    return b.binary("add", b.unary("arctan", slope), turn)


@_rule("clamp")
def _clamp(b: Builder, out: Any, low: Tensor, x: Tensor, high: Tensor) -> Tensor:
    return b.binary("min", b.binary("max", x, low), high)


@_rule("select_n")
def _select(b: Builder, out: Any, which: Tensor, result: Tensor, *others: Tensor) -> Tensor:
    for number, case in enumerate(others, 1):
        result = b.where(
            which if which.dtype == BOOL else b.binary("eq", which, number), case, result
        )
    return result


@_rule("iota")
def _iota(b: Builder, out: Any, *, dimension: int, **hints: Any) -> Tensor:
    return b.iota(out.shape, dimension, out.dtype)


@_rule("broadcast_in_dim")
def _broadcast(
    b: Builder, out: Any, x: Tensor, *, broadcast_dimensions: Any, **hints: Any
) -> Tensor:
    sizes = dict(zip(broadcast_dimensions, x.shape, strict=True))
    return broadcast(b.reshape(x, [sizes.get(i, 1) for i in range(out.ndim)]), out.shape)


@_rule("reshape")
def _reshape(b: Builder, out: Any, x: Tensor, *, dimensions: Any, **hints: Any) -> Tensor:
    return b.reshape(x if dimensions is None else b.transpose(x, dimensions), out.shape)


@_rule("squeeze")
def _squeeze(b: Builder, out: Any, x: Tensor, *, dimensions: Any) -> Tensor:
    return b.reshape(x, out.shape)


@_rule("transpose")
def _transpose(b: Builder, out: Any, x: Tensor, *, permutation: Any) -> Tensor:
    return b.transpose(x, permutation)


@_rule("rev")
def _reverse(b: Builder, out: Any, x: Tensor, *, dimensions: Any) -> Tensor:
    return b.unary("reverse", x, axis=dimensions) if dimensions else x


@_rule("concatenate")
def _concatenate(b: Builder, out: Any, *parts: Tensor, dimension: int) -> Tensor:
    return b.concatenate(parts, dimension)


@_rule("stack")
def _stack(b: Builder, out: Any, *parts: Tensor, axis: int) -> Tensor:
    return b.concatenate([b.reshape(x, resized(out.shape, axis, 1)) for x in parts], axis)


@_rule("tile")
def _tile(b: Builder, out: Any, x: Tensor, *, reps: Any) -> Tensor:
    return b.call("tile", [x], out.shape, x.dtype, reps=reps)


@_rule("split")
def _split(b: Builder, out: Any, x: Tensor, *, sizes: Any, axis: int) -> list[Tensor]:
    parts, start = [], 0
    for size in sizes:
        parts.append(b.slice(x, axis, start, size))
        start += size
    return parts


@_rule("unstack")
def _unstack(b: Builder, out: Any, x: Tensor, *, axis: int) -> list[Tensor]:
    return [b.reshape(b.slice(x, axis, i, 1), out.shape) for i in range(x.shape[axis])]


@_rule("slice")
def _slice(
    b: Builder, out: Any, x: Tensor, *, start_indices: Any, strides: Any, **_: Any
) -> Tensor:
    for axis, start in enumerate(start_indices):
        x = b.slice(x, axis, start, out.shape[axis], strides[axis] if strides else 1)
    return x


def _start(given: Tensor, size: Any, length: Any) -> int | None:
    """Where a window begins, if that is known. JAX moves it until it fits."""
    if length == size:
        return 0
    if given.number is None:
        return None
    return int(
        max(given.number if is_dynamic(size - length) else min(given.number, size - length), 0)
    )


@_rule("dynamic_slice")
def _window(b: Builder, out: Any, x: Tensor, *starts: Tensor, slice_sizes: Any) -> Tensor:
    for axis, (given, length) in enumerate(zip(starts, slice_sizes, strict=True)):
        if (start := _start(given, x.shape[axis], length)) is not None:
            x = b.slice(x, axis, start, length)
        else:
            first = b.binary("max", b.binary("min", given, x.shape[axis] - length), 0)
            index = b.binary("add", b.iota((length,), 0, first.dtype), first)
            x = b.call("take", [x, index], resized(x.shape, axis, length), x.dtype, axis=axis)
    return x


def gathered(b: Builder, x: Tensor, indices: Sequence[Tensor]) -> Tensor:
    """``x[indices]``, for index arrays of its first axes."""
    shape = broadcast_shape(*(index.shape for index in indices))
    rows = [broadcast(b.aligned(i, len(shape) + 1), (1, *shape)) for i in indices]
    joined = b.concatenate([b.reshape(row, (1, *(shape or (1,)))) for row in rows], 0)
    rest = x.shape[len(indices) :]
    found = b.call("gather_nd", [x, joined], (*joined.shape[1:], *rest), x.dtype)
    return b.reshape(found, (*shape, *rest))


@_rule("gather")
def _gather(
    b: Builder,
    out: Any,
    x: Tensor,
    starts: Tensor,
    *,
    dimension_numbers: Any,
    slice_sizes: Any,
    **_: Any,
) -> Tensor:
    """Positions out of range are clipped. JAX also slices this way, once any dimension is dynamic."""
    numbers, batch = dimension_numbers, starts.shape[:-1]
    columns = [b.slice(starts, len(batch), i, 1) for i in range(starts.shape[-1])]
    indices = {
        axis: b.reshape(column, batch)
        for axis, column in zip(numbers.start_index_map, columns, strict=True)
    }
    if not batch:
        corner = [indices.get(axis, known(0)) for axis in range(x.ndim)]
        return b.reshape(_window(b, out, x, *corner, slice_sizes=slice_sizes), out.shape)
    if any(slice_sizes[axis] != 1 for axis in indices):
        raise InexpressibleError("it cannot gather several windows")
    for axis, index in indices.items():
        indices[axis] = b.binary("max", b.binary("min", b.cast(index, INT32), x.shape[axis] - 1), 0)
    shared = zip(numbers.operand_batching_dims, numbers.start_indices_batching_dims, strict=True)
    indices.update({axis: b.iota(batch, other, INT32) for axis, other in shared})
    rest = [axis for axis in range(x.ndim) if axis not in indices]
    for axis in rest:
        x = b.slice(x, axis, 0, slice_sizes[axis])
    found = gathered(b, b.transpose(x, [*indices, *rest]), list(indices.values()))
    order = [*(i for i in range(out.ndim) if i not in numbers.offset_dims), *numbers.offset_dims]
    found = b.reshape(found, [out.shape[i] for i in order])
    return b.transpose(found, [order.index(i) for i in range(out.ndim)])


@_rule("dynamic_update_slice")
def _update(b: Builder, out: Any, x: Tensor, update: Tensor, *starts: Tensor) -> Tensor:
    axis = next((i for i in range(x.ndim) if update.shape[i] != x.shape[i]), None)
    if axis is None:
        return update
    size, length = x.shape[axis], update.shape[axis]
    if (start := _start(starts[axis], size, length)) is None:
        raise InexpressibleError("it writes at a position that is not known")
    middle = _update(b, out, b.slice(x, axis, start, length), update, *starts)
    after = b.slice(x, axis, start + length, size - start - length)
    return b.concatenate([b.slice(x, axis, 0, start), middle, after], axis)


@_rule("pad")
def _pad(b: Builder, out: Any, x: Tensor, value: Tensor, *, padding_config: Any) -> Tensor:
    value = b.aligned(value, x.ndim)
    for axis, (before, after, between) in enumerate(padding_config):
        if between:
            raise InexpressibleError("it cannot pad between elements")
        if is_dynamic(before) or is_dynamic(after):
            raise InexpressibleError("it cannot pad by a dynamic dimension")
        inner = b.slice(x, axis, max(-before, 0), x.shape[axis] + min(before, 0) + min(after, 0))
        first, last = (broadcast(value, resized(x.shape, axis, max(n, 0))) for n in (before, after))
        x = b.concatenate([first, inner, last], axis)
    return x


@_rule("cumsum")
def _cumsum(b: Builder, out: Any, x: Tensor, *, axis: int, reverse: bool) -> Tensor:
    flipped = functools.partial(_reverse, b, out, dimensions=[axis] * reverse)
    return flipped(b.call("cumsum", [flipped(x)], x.shape, x.dtype, axis=axis))


def position(op: str, b: Builder, out: Any, x: Tensor, *, axes: Any, **hints: Any) -> Tensor:
    """``argmax`` or ``argmin``, which in MXNet count in the dtype of their input."""
    if x.dtype == INT64:
        op, x = "argmax", b.binary("eq", x, _integer_extreme(op[3:], b, x, axes))
    x = b.cast(x, np.float64 if x.dtype.itemsize > 2 and x.dtype != FLOAT32 else FLOAT32)
    found = b.call(op, [x], resized(x.shape, axes[0], 1), x.dtype, axis=axes[0], keepdims=True)
    return b.cast(b.reshape(found, out.shape), out.dtype)


_RULES.update({op: functools.partial(position, op) for op in ("argmax", "argmin")})


@_rule("dot_general")
def _product(
    b: Builder, out: Any, x: Tensor, y: Tensor, *, dimension_numbers: Any, **_: Any
) -> Tensor:
    """A product with JAX's ``dimension_numbers``: the summed axes, then the batch axes."""
    (x_summed, y_summed), (x_batch, y_batch) = dimension_numbers
    is_long = out.dtype in (INT32, INT64)  # whose sums a double would round, or not wrap
    dtype = out.dtype if out.dtype.kind == "f" or is_long else np.float64  # dot takes only floats

    def arranged(z: Tensor, summed: Any, batch: Any, summed_last: bool) -> tuple[Tensor, bool]:
        """``z`` as matrices, and whether those are transposed."""
        rest = [i for i in range(z.ndim) if i not in (*summed, *batch)]
        parts = [rest, [*summed]] if summed_last else [[*summed], rest]
        is_flipped = [*batch, *parts[1], *parts[0]] == list(range(z.ndim)) and all(parts)
        is_flipped = is_flipped and not is_long
        parts = parts[::-1] if is_flipped else parts
        sizes = [math.prod(z.shape[i] for i in part) for part in parts]
        moved = b.transpose(b.cast(z, dtype), [*batch, *parts[0], *parts[1]])
        return b.reshape(moved, [*(z.shape[i] for i in batch), *sizes]), is_flipped

    if not (x_batch or is_long) and tuple(x_summed) == (x.ndim - 1,) and x.ndim > 1 and y.ndim == 2:
        operands = [b.cast(x, dtype), b.cast(y, dtype)]
        return b.cast(
            b.call("dot", operands, out.shape, dtype, transpose_b=y_summed[0] == 1), out.dtype
        )
    (x, flips_x), (y, flips_y) = (
        arranged(x, x_summed, x_batch, True),
        arranged(y, y_summed, y_batch, False),
    )
    if is_long:
        terms = b.binary(
            "mul",
            b.reshape(x, (*x.shape, 1)),
            b.reshape(y, resized(y.shape, y.ndim - 2, 1, y.shape[-2])),
        )
        return b.reshape(b.reduce("sum", terms, [terms.ndim - 2]), out.shape)
    shape = (*x.shape[:-2], x.shape[-1 if flips_x else -2], y.shape[-2 if flips_y else -1])
    op = "batch_dot" if x_batch else "dot"
    result = b.call(op, [x, y], shape, dtype, transpose_a=flips_x, transpose_b=flips_y)
    return b.cast(b.reshape(result, out.shape), out.dtype)


@_rule("scan")
def _scan(b: Builder, out: Any, *operands: Tensor, jaxpr: Any, **loop: Any) -> list[Tensor]:
    if len(operands) == loop["num_consts"] + loop["num_carry"]:
        raise InexpressibleError("it has no such loop")
    fixed, states = loop["num_consts"], loop["num_carry"]
    flipped = functools.partial(_reverse, b, out, dimensions=[0] * loop["reverse"])

    def body(rows: Sequence[Tensor], before: Sequence[Tensor]) -> list[Tensor]:
        results = expand(b, jaxpr, [*operands[:fixed], *before, *rows])
        return [*results[states:], *results[:states]]

    sequences = [flipped(x) for x in operands[fixed + states :]]
    results = subgraphs.foreach(b, body, sequences, operands[fixed : fixed + states])
    outputs = len(results) - states
    return [*results[outputs:], *map(flipped, results[:outputs])]
