"""Applying a function to each slice of some arrays, all at once."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Sequence
from typing import Any

from gluonish._arrays.transforms.traced import Traced, arrays_of
from gluonish._core.base.errors import MXNetError, MXNetValueError
from gluonish._core.base.state import thread
from gluonish._core.ir.array_type import ArrayType, array_type
from gluonish._core.ir.call import Call, specialize, untuned
from gluonish._core.ir.derivatives import PULLBACK, Positions
from gluonish._core.ir.graph import Node
from gluonish._core.tracing import nests
from gluonish._ops import shapes
from gluonish._ops.common import check_axis
from gluonish._ops.nn.convolution import convolution, deconvolution
from gluonish._ops.nn.dense import fully_connected
from gluonish._ops.nn.pooling import pooling
from gluonish._ops.transforms import BATCHED, KEYS, REPEAT, RESHAPE

# Those that treat each sample of their first input apart, and have kernels that a batched call lacks.
_BY_SAMPLE = {convolution, deconvolution, fully_connected, pooling}


def _axes(args: Sequence[Any], in_axes: Any) -> tuple[dict[int, int], int]:
    """By its position among the arguments' arrays, the axis of each that is mapped; and their size."""
    each = list(in_axes) if isinstance(in_axes, list | tuple) else [in_axes] * len(args)
    if len(each) != len(args) or not all(isinstance(x, numbers.Integral | None) for x in each):
        expected = f"an axis, or an axis or None for each of the {len(args)} arguments"
        raise MXNetValueError("bad in_axes.", expected=expected, got=repr(in_axes))
    axes, sizes, position = {}, dict[int, str](), 0
    for i, (arg, axis) in enumerate(zip(args, each, strict=True)):
        for x in nests.arrays_in(arg) if axis is None else arrays_of(arg, f"argument {i}"):
            if axis is not None:
                if not -x.ndim <= axis < x.ndim:
                    raise MXNetValueError(
                        f"argument {i} has no axis {axis}.", got=f"shape {x.shape}"
                    )
                axes[position] = axis % x.ndim
                sizes.setdefault(x.shape[axis], f"{x.shape[axis]} in argument {i}")
            position += 1
    if len(sizes) != 1:
        raise MXNetValueError(
            "the arrays that are mapped must have one size along their axes.",
            got=", ".join(sizes.values()) or "no array to map",
            fix="give None in in_axes for an argument that all samples share",
        )
    return axes, next(iter(sizes))


def mapped(
    function: Callable[..., Any],
    args: Sequence[Any],
    kwargs: dict[str, Any],
    in_axes: Any,
    out_axis: int,
) -> Any:
    """The stacked results of ``function`` for each slice of ``args``."""
    axes, count = _axes(args, in_axes)

    def sliced(position: int, given: ArrayType) -> ArrayType:
        shape = tuple(n for axis, n in enumerate(given.shape) if axis != axes.get(position))
        return array_type(shape, given.dtype, given.device)

    traced = Traced(function, args, kwargs, thread.state.recording, sliced)
    return traced.transformed(_batched, tuple(axes.items()), count, out_axis)


def _batched(traced: Traced, by_position: Any, count: int, out_axis: int) -> Any:
    axes = dict(by_position)

    def moved(x: Any, source: int, to: int) -> Any:
        places = {"source": (source,), "destination": (check_axis(to, x.ndim),)}
        return x if source == to else traced.call(shapes.moveaxis, [x], **places)[0]

    inputs = [moved(x, axes[i], 0) if i in axes else x for i, x in enumerate(traced.inputs)]
    batches = {traced.graph.inputs[i] for i in axes}  # the ports that have the further axis
    if traced.draws:
        inputs += traced.call(KEYS, [], samples=count, each=traced.draws)
        batches.add(traced.graph.inputs[-1])

    def execute(node: Node, operands: list[Any]) -> list[Any]:
        if not (positions := tuple(i for i, port in enumerate(node.inputs) if port in batches)):
            return traced.apply(node.call, operands, node.recorded)
        batches.update(node.outputs)
        if _goes_by_sample(node.call, positions):
            return [_as_one_batch(traced, node, operands, positions)]
        return traced.call(
            BATCHED, operands, node.recorded, inner=untuned(node.call), mapped=positions
        )

    values = traced.evaluate(inputs, execute)
    if any(port in batches and i not in axes for i, port in traced.writes.items()):
        raise MXNetError(
            "each sample would write its own value to one array, such as BatchNorm's running statistics.",
            fix="call it under autograd.predict_mode(), or use GroupNorm or LayerNorm",
        )

    def whole(port: Any, axis: int) -> Any:
        x = values[port]
        return moved(x if port in batches else traced.call(REPEAT, [x], count=count)[0], 0, axis)

    results = [traced.as_result(i, whole(x, out_axis)) for i, x in enumerate(traced.results)]
    for i, port in traced.writes.items():
        traced.inputs[i]._assign((whole(port, axes[i]) if i in axes else values[port]).copy())
    return traced.returned(results)


def _goes_by_sample(call: Call, positions: Positions) -> bool:
    """Whether it is such an operator or its first input's gradient, and no weight is mapped."""
    own = call.attrs["call"] if call.op is PULLBACK and call.attrs["wrt"] == (0,) else call
    is_simple = own.op in _BY_SAMPLE and len(own.outputs) == 1 and len(own.inputs[0].shape) > 1
    return is_simple and {*positions} <= {0, len(own.inputs)} and own.inputs[0].size > 0


def _as_one_batch(traced: Traced, node: Node, operands: list[Any], positions: Positions) -> Any:
    """The output of such a call, with the mapped axis merged into that of the samples."""
    call, count, operands = node.call, len(operands[positions[0]]), operands.copy()
    own = call.attrs["call"] if call.op is PULLBACK else call
    for i in (0, len(own.inputs)) if own is not call else (0,):
        x = operands[i] if i in positions else traced.call(REPEAT, [operands[i]], count=count)[0]
        (operands[i],) = traced.call(RESHAPE, [x], shape=(count * x.shape[1], *x.shape[2:]))
    wide = specialize(own.op, own.attrs, [operands[0]._type, *own.operands[1:]], own.device)
    if own is call:
        (y,) = traced.apply(wide, operands, node.recorded)
    else:
        (y,) = traced.call(PULLBACK, operands, node.recorded, **{**call.attrs, "call": wide})
    return traced.call(RESHAPE, [y], shape=(count, *call.outputs[0].shape))[0]
