"""``HybridBlock.export`` to MXNet's pair of files."""

from __future__ import annotations

import collections
import os
from typing import TYPE_CHECKING, Any, TypeGuard

import numpy as np

from gluonish._arrays.conversion import new_array
from gluonish._core.base.dialect import DIALECTS, get_dialect, is_legacy, np_semantics
from gluonish._core.base.errors import (
    MXNetTypeError,
    MXNetValueError,
    UnsupportedError,
    check_choice,
)
from gluonish._core.ir.graph import Port
from gluonish._core.runtime.device import CPU
from gluonish._core.tracing.array import default_kind
from gluonish._export import mxnet
from gluonish._export.model import Model
from gluonish._export.mxnet import Target, Variable
from gluonish._formats import symbol_json
from gluonish._formats.attributes import show
from gluonish.gluon.block._block import Block
from gluonish.gluon.block._export.named_tracing import NamedTracing
from gluonish.gluon.block._export.tracing import trace_model
from gluonish.gluon.parameter import Parameter
from gluonish.gluon.parameter._variables import declared
from gluonish.symbol import _json, _user_attrs
from gluonish.symbol._json import versions
from gluonish.symbol._nodes import node_of

if TYPE_CHECKING:
    from gluonish.gluon.block._symbol_block import SymbolBlock

Pair = tuple[symbol_json.Graph, dict[str, np.ndarray]]


def export_pair(block: Block, path: Any, epoch: Any, version: Any, **options: Any) -> Any:
    """Write the files. Without a path, give the Symbol and the arrays that they would hold."""
    target = _target(version)
    if not isinstance(path, str | os.PathLike | None):
        raise MXNetTypeError("bad path.", expected="a str or a Path", got=type(path).__name__)
    if not isinstance(epoch, int | np.integer) or epoch < 0:
        raise MXNetValueError("bad epoch.", expected="an integer from 0", got=repr(epoch))
    if target.version == get_dialect() and _is_symbol_block(block):
        # A graph of np operators was made for set_np, whether or not this program has called it.
        needs_np = any(
            node.op.name.startswith(("_np_", "_npi_")) for node in block._symbol._nodes()
        )
        target = target._replace(np_shape=target.np_shape or needs_np)
    graph, arrays = _own_graph(block, target, options) or _traced(block, target, options)
    if path is None:
        symbol, kind = _json.from_data(graph), default_kind()
        held = {key: new_array(x, x.dtype, CPU, kind) for key, x in arrays.items()}
        return symbol.as_np_ndarray() if np_semantics().array else symbol, held
    files = mxnet.save(os.fspath(path), int(epoch), _json.text_of(graph), arrays, target)
    return None if is_legacy() else files


def _is_symbol_block(block: Block) -> TypeGuard[SymbolBlock]:
    return block._is_symbol_block


def _target(version: Any) -> Target:
    """The dialect's MXNet as this program has set it, or the other one as it starts up."""
    if version is None or check_choice("target", version, DIALECTS) == get_dialect():
        return Target(get_dialect(), np_semantics().shape)
    return Target(version, version == "2.0")


def _traced(block: Block, target: Target, options: dict[str, Any]) -> Pair:
    if not (is_legacy() or any(_is_symbol_block(part) for _, part in block._walk())):
        model = trace_model(block, **options)
        return mxnet.translate(model, target, _variables(model, target), ())
    tracing = NamedTracing(target, options["remove_amp_cast"])
    model = trace_model(block, **options, tracing=tracing)
    return mxnet.translate(model, target, _variables(model, target), tracing.written)


def _variables(model: Model, target: Target) -> dict[Port, Variable]:
    """The parameters under the dialect's names: flat in 1.9, and structural in 2.0."""
    variables = {}
    for port, (path, _, parameter) in model.weights.items():
        if parameter is not None:
            name = (parameter._flat_name or path) if is_legacy() else path
            user_attrs = node_of(declared(parameter)._ports[0]).user_attrs
            variables[port] = Variable(name, {**user_attrs, **_type_attrs(port.type, target)})
    counts = collections.Counter([*model.inputs, *(x.name for x in variables.values())])
    if repeated := [name for name, count in counts.items() if count > 1]:
        raise MXNetValueError(
            f"{model.name} has different parameters or inputs of one name.",
            got=", ".join(repeated),
            fix="give their blocks different prefixes, or pass input_names=",
        )
    return variables


def _type_attrs(array: Any, target: Target) -> dict[str, str]:
    shape = array.shape or (() if target.np_shape else (1,))
    return {"__shape__": show(shape), "__dtype__": str(_user_attrs.dtype_flag(array.dtype))}


def _own_graph(block: Block, target: Target, options: dict[str, Any]) -> Pair | None:
    """A SymbolBlock's graph as it is, unless only a trace can do what is asked."""
    asked = (options[key] is not None for key in ("inputs", "input_names", "dynamic_axes"))
    if not _is_symbol_block(block) or block._overrides_forward() or any(asked):
        return None
    arrays = {name: _data(x) for name, x in block._parameters().items()}
    try:
        graph = _json.to_data(block._symbol, *target, options["remove_amp_cast"])
        if not any(node.attrs.get("quantized") for node in block._symbol._nodes()):
            _check_operators(graph, arrays, target)  # a trace would turn integers into floats
    except UnsupportedError:
        if block._traces.last_call is None:
            raise
        return None
    for node in graph.nodes:
        if node.op == symbol_json.VARIABLE and node.name in arrays:
            node.attrs.update(_type_attrs(arrays[node.name], target))
    states = set(block._symbol.list_auxiliary_states())
    return graph, {
        f"{'aux' if name in states else 'arg'}:{name}": x if target.np_shape else np.atleast_1d(x)
        for name, x in arrays.items()
    }


def _data(parameter: Parameter) -> np.ndarray:
    return parameter._reduce().asnumpy()  # type: ignore[no-any-return]


def _check_operators(
    graph: symbol_json.Graph, arrays: dict[str, np.ndarray], target: Target
) -> None:
    outermost = set(map(id, graph.nodes))

    def suits(node: symbol_json.Node) -> bool:
        if node.op == "GroupNorm" and id(node) in outermost:  # 1.9 scales groups, and 2.0 channels
            gamma = arrays.get(graph.nodes[node.inputs[1][0]].name)
            by_group = gamma is not None and str(gamma.size) == node.attrs.get("num_groups", "1")
            return by_group == (target.version == "1.9") or gamma is None
        if node.op.startswith(("_np_", "_npi_")) and not target.np_shape:
            return False
        return versions.has(node.op, node.attrs, target.version)

    lacking = {node.op: node.name for node in symbol_json.all_nodes(graph) if not suits(node)}
    if lacking:
        raise UnsupportedError(
            f"MXNet {target.version} lacks some of this SymbolBlock's operators, in these forms.",
            got=", ".join(f"{op}, in the node {name}" for op, name in lacking.items()),
            fix="run the block once or pass inputs=, so that they can be put in other terms",
        )
