"""Putting the casts of mixed precision into a Symbol."""

from __future__ import annotations

import collections
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gluonish._core.base.errors import MXNetTypeError, MXNetValueError
from gluonish._core.ir.array_type import DTypeLike
from gluonish._core.ir.graph import Port
from gluonish._core.ir.traits import Precision
from gluonish.amp._policy import FLOAT32, Policy, half_dtype
from gluonish.symbol import Symbol, _user_attrs
from gluonish.symbol._nodes import SymbolNode, copied, name_of, node_of, rewritten
from gluonish.symbol._operators import Operator, new_node

Names = Sequence[str] | None
Conditions = Sequence[tuple[str, str, Sequence[str]]] | None


class _Caster:
    """Follows which arrays may be in half precision, and casts where an operator needs another."""

    def __init__(self, policy: Policy, excluded: Sequence[str]) -> None:
        self._policy, self._excluded = policy, excluded
        self._halves: set[Port] = set()
        self._casts: dict[tuple[Port, np.dtype], Port] = {}

    def cast(self, port: Port, dtype: np.dtype) -> Port:
        if dtype == FLOAT32 and port not in self._halves:
            return port
        if (port, dtype) not in self._casts:
            name = f"{name_of(port)}_amp_cast_{dtype.name}"
            self._casts[port, dtype] = Port(new_node("amp_cast", name, [port], dtype=dtype.name))
        return self._casts[port, dtype]

    def replace(self, original: SymbolNode, node: SymbolNode) -> None:
        op, attrs = node.op, node.attrs
        kept = (
            [*op.index_positions(attrs), *op.state_positions(attrs)]
            if isinstance(op, Operator)
            else []
        )
        floats = [port for i, port in enumerate(node.inputs) if i not in kept]
        halves = [port for port in floats if port in self._halves]
        target = self._policy.target_for(op, attrs)
        takes_any = op.precision is Precision.UNCHANGED
        is_opaque = "subgraphs" in attrs or op.name.startswith(("_onnx_", "_contrib_quantize"))
        if (
            node.name in self._excluded
            or is_opaque
            or (target is None and halves != floats and not takes_any)
        ):
            target = FLOAT32
        if target is not None:
            node.inputs = tuple(self.cast(x, target) if x in floats else x for x in node.inputs)
        if target == self._policy.dtype or (target is None and halves and not attrs.get("dtype")):
            self._halves.update(node.outputs)


def convert_symbol(
    sym: Symbol,
    target_dtype: DTypeLike = "float16",
    target_dtype_ops: Names = None,
    fp32_ops: Names = None,
    conditional_fp32_ops: Conditions = None,
    excluded_sym_names: Names = None,
    data_names: Names = None,
    cast_optional_params: bool = False,
) -> Symbol:
    """A copy of a float32 Symbol that runs in mixed precision, and takes and gives float32.

    Args:
        sym: the Symbol.
        target_dtype, target_dtype_ops, fp32_ops, conditional_fp32_ops: as for ``init``.
        excluded_sym_names: the names of nodes to leave in float32.
        data_names: the variables that are inputs; by default all.
        cast_optional_params: declare in half precision the other variables that are only read so.

    Returns:
        A Symbol with ``amp_cast`` nodes. Save it with ``remove_amp_cast=False`` to keep them.
    """
    if not isinstance(sym, Symbol):
        raise MXNetTypeError("only a Symbol can be converted.", got=type(sym).__name__)
    policy = Policy.of(half_dtype(target_dtype), target_dtype_ops, fp32_ops, conditional_fp32_ops)
    excluded = (
        [excluded_sym_names] if isinstance(excluded_sym_names, str) else excluded_sym_names or ()
    )
    if unknown := set(excluded) - {node.name for node in sym._nodes()}:
        raise MXNetValueError("excluded_sym_names has names of no node.", got=sorted(unknown))
    caster = _Caster(policy.over_edited_lists(), excluded)
    ports = rewritten(copied(sym._ports, {}), caster.replace)
    converted = sym._of([caster.cast(port, FLOAT32) for port in ports])
    if not cast_optional_params or data_names is None:
        return converted
    return _with_narrow_weights(converted, policy.dtype, data_names)


def _with_narrow_weights(sym: Symbol, dtype: np.dtype, data_names: Sequence[str]) -> Symbol:
    nodes = sym._nodes()
    readers = collections.Counter([*sym._ports, *(port for node in nodes for port in node.inputs)])

    def replace(original: SymbolNode, node: SymbolNode) -> Sequence[Port] | None:
        if node.op.name != "amp_cast" or node.attrs["dtype"] != dtype.name:
            return None
        source = node_of(node.inputs[0])
        is_float = (
            _user_attrs.dtype_of(source.user_attrs) is None or source.user_attrs["__dtype__"] == "0"
        )
        if (
            not (source.is_variable and is_float)
            or source.name in data_names
            or readers[Port(source)] > 1
        ):
            return None
        source.user_attrs["__dtype__"] = str(_user_attrs.dtype_flag(dtype))
        return node.inputs

    return sym._of(rewritten(sym._ports, replace))


def convert_model(
    sym: Symbol,
    arg_params: Mapping[str, Any],
    aux_params: Mapping[str, Any],
    target_dtype: DTypeLike = "float16",
    target_dtype_ops: Names = None,
    fp32_ops: Names = None,
    conditional_fp32_ops: Conditions = None,
    excluded_sym_names: Names = None,
    cast_optional_params: bool = False,
) -> tuple[Symbol, dict[str, Any], dict[str, Any]]:
    """``convert_symbol`` for a model with its arrays, which are not changed.

    Args:
        sym, arg_params, aux_params: the model, as ``load_checkpoint`` gives it.
        target_dtype, target_dtype_ops, fp32_ops, conditional_fp32_ops, excluded_sym_names: as for
            ``convert_symbol``.
        cast_optional_params: store in half precision the arrays that are only read so.

    Returns:
        The new Symbol, its arguments and its auxiliary states.
    """
    inputs = sym.list_inputs() if isinstance(sym, Symbol) else ()
    data_names = [name for name in inputs if name not in arg_params and name not in aux_params]
    lists = target_dtype_ops, fp32_ops, conditional_fp32_ops, excluded_sym_names
    converted = convert_symbol(sym, target_dtype, *lists, data_names, cast_optional_params)
    variables = (node for node in converted._nodes() if node.is_variable)
    declared = {node.name: _user_attrs.dtype_of(node.user_attrs) for node in variables}
    dtype = half_dtype(target_dtype)
    arguments = {
        name: x.astype(dtype) if str(declared.get(name)) == dtype.name else x
        for name, x in arg_params.items()
    }
    return converted, arguments, dict(aux_params)
