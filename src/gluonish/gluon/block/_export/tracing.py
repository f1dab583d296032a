"""Tracing a block for export, with its inputs named and its dynamic dimensions marked."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from gluonish._core.base.errors import (
    MXNetError,
    MXNetTypeError,
    MXNetValueError,
    UnsupportedError,
    check_choice,
)
from gluonish._core.base.state import scope
from gluonish._core.engine.value import Value
from gluonish._core.ir.array_type import array_type, as_dtype, as_shape
from gluonish._core.ir.graph import Graph, Port
from gluonish._core.ir.lowering import inline
from gluonish._core.runtime.device import Device, current_device
from gluonish._core.tracing import nests, widening
from gluonish._core.tracing.array import Array, default_kind, wrap
from gluonish._core.tracing.capture import Trace
from gluonish._export.dynamic_dims import Signature, Tracer
from gluonish._export.model import Model, Weight
from gluonish._export.sizes import is_name
from gluonish.gluon.block._traces import as_it_runs, trace_block

if TYPE_CHECKING:
    from gluonish.gluon.block._block import Block

DynamicAxes = Mapping[str, Mapping[int, str] | Sequence[int]]


def trace_model(
    block: Block,
    inputs: Any = None,
    input_names: Sequence[str] | None = None,
    dynamic_axes: DynamicAxes | None = None,
    remove_amp_cast: bool = True,
    *,
    tracing: Callable[[Block, nests.Structure, Signature], Trace] = trace_block,
) -> Model:
    """Trace ``block`` in inference mode, for inputs like these or like those of its last call."""
    arguments, signature = _last_call(block) if inputs is None else _described(block, inputs)
    names = _input_names(block, input_names, len(signature))
    if dynamic_axes is None and (own := getattr(block, "_dynamic_axes", None)):
        dynamic_axes = dict(zip(names, own, strict=True))
    axes = None if dynamic_axes is None else _axes(dynamic_axes, names, signature)
    casts = {"casts": _no_casts} if remove_amp_cast else {}

    def trace(signature: Signature) -> Trace:
        try:
            modes = scope(capture=None, recording=False, training=False, in_block=True, **casts)
            with modes, as_it_runs(block), widening.rounding():
                return tracing(block, arguments, signature)
        except MXNetError as error:
            block._locate(error)
            raise

    tracer, root = Tracer(trace, signature), type(block).__name__
    has_cells = any(hasattr(part, "unroll") for _, part in block._walk())
    traced, sizes = (
        tracer.with_dynamic_batch(has_cells) if axes is None else tracer.with_dynamic_axes(axes)
    )

    captured = traced.captured
    results = len(captured.graph.outputs) - len(captured.writes)
    if not results:
        raise MXNetError(f"{root} returns no array, so there is nothing to export.")
    graph = inline(Graph(captured.graph.inputs, captured.graph.outputs[:results]))
    used = {*graph.outputs, *(port for node in graph.nodes for port in node.inputs)}
    given = dict(zip(names, graph.inputs, strict=False))
    weights = _weights(block, traced, len(names), used)
    key = graph.inputs[-1] if captured.draws and graph.inputs[-1] in used else None
    graph = dataclasses.replace(graph, inputs=[*given.values(), *weights, *([key] if key else [])])
    blocks = {path: f"{root}.{path} ({type(x).__name__})" for path, x in block._walk() if path}
    return Model(root, graph, given, weights, key, arguments, traced._structure, sizes, blocks)


def _no_casts(op: Any, inputs: Any, attrs: Any) -> Any:
    return inputs


def _last_call(block: Block) -> tuple[nests.Structure, Signature]:
    if block._traces.last_call is None:
        raise MXNetError(
            f"export does not know the inputs of {type(block).__name__}.",
            fix="call hybridize() and run the block once, or pass inputs=, such as "
            "inputs=(1, 3, 224, 224)",
        )
    structure, signature = block._traces.last_call
    arrays = tuple(wrap(kind, Value(given, None)) for kind, given in signature)
    return structure or nests.flatten((arrays, {}), []), signature


def _described(block: Block, inputs: Any) -> tuple[nests.Structure, Signature]:
    """The call whose arguments are ``inputs``, in which shapes may stand for arrays."""
    held = (x._data[0] for x in block._collect_params_with_prefix().values() if x._data)
    device = next((x._type.device for x in held if not x._is_sparse), current_device())
    args = inputs if isinstance(inputs, list | tuple) and not _is_shape(inputs) else [inputs]
    if all(isinstance(x, int) for x in args):
        raise MXNetTypeError(
            "bad inputs.", expected="arrays, or shapes as tuples", got=repr(inputs)
        )
    arrays: list[Array] = []
    structure = nests.flatten((tuple(_placeholder(x, device) for x in args), {}), arrays)
    if any(x._is_sparse for x in arrays):
        raise UnsupportedError("a sparse input cannot be exported.", fix="pass a dense one")
    return structure, [(type(x), x._type) for x in arrays]


def _is_shape(x: Any) -> bool:
    return type(x) is tuple and bool(x) and all(isinstance(n, int | np.integer) for n in x)


def _placeholder(x: Any, device: Device) -> Any:
    if isinstance(x, Array | np.generic):
        return x
    if _is_shape(x) or (hasattr(x, "shape") and hasattr(x, "dtype")):
        shape, dtype = getattr(x, "shape", x), as_dtype(getattr(x, "dtype", "float32"))
        return wrap(default_kind(), Value(array_type(as_shape(shape), dtype, device), None))
    if type(x) in (list, tuple):
        return type(x)(_placeholder(item, device) for item in x)
    return {key: _placeholder(item, device) for key, item in x.items()} if type(x) is dict else x


def _input_names(block: Block, given: Sequence[str] | None, count: int) -> list[str]:
    given = getattr(block, "_input_names", None) if given is None else given
    if given is None:
        return ["data"] if count == 1 else [f"data{i}" for i in range(count)]
    names = [given] if isinstance(given, str) else list(given)
    if (
        not all(x and isinstance(x, str) for x in names)
        or not len(set(names)) == len(names) == count
    ):
        raise MXNetValueError(
            "bad input names.", expected=f"{count}, one for each array, all different", got=names
        )
    return names


def _axes(given: DynamicAxes, names: list[str], signature: Signature) -> list[dict[int, Any]]:
    """For each input, its dynamic dimensions with their names, or with None where they have none."""
    kinds = Mapping | list | tuple
    if not (isinstance(given, Mapping) and all(isinstance(x, kinds) for x in given.values())):
        raise MXNetTypeError(
            "bad dynamic_axes.",
            expected="a dict such as {'data': {0: 'batch', 1: 'steps'}} or {'data': [0, 1]}",
            got=repr(given),
        )
    axes: list[dict[int, Any]] = [{} for _ in names]
    for name, listed in given.items():
        position = names.index(check_choice("input in dynamic_axes", name, names))
        rank = len(signature[position][1].shape)
        for axis in listed:
            check_choice(f"axis of {name!r}", axis, range(-rank, rank))
            label = listed[axis] if isinstance(listed, Mapping) else None
            if not (label is None or is_name(label)):
                raise MXNetValueError(
                    "bad name for a size.", expected="a word such as 'steps'", got=repr(label)
                )
            axes[position][int(axis) % rank] = label
    return axes


def _weights(block: Block, trace: Trace, first: int, used: set[Port]) -> dict[Port, Weight]:
    """The arrays besides its arguments that a trace's results depend on."""
    parameters: dict[int, tuple[str, Any]] = {}
    for path, parameter in block._collect_params_with_prefix().items():
        for array in parameter._data or ():
            parameters.setdefault(id(array), (path, parameter))
    weights = {}
    for position, array in enumerate(trace.closure, first):
        port = trace.captured.graph.inputs[position]
        if port not in used:
            continue
        name, owner = parameters.get(id(array), (f"constant{position - first}", None))
        if position in trace.captured.writes:
            raise UnsupportedError(
                f"{type(block).__name__} changes {name if owner else 'an array that it keeps'} "
                "at every call, and an exported model has no memory.",
                fix="take that array as an input, and return its new value",
            )
        weights[port] = Weight(name, array, owner)
    return weights
