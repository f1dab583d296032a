"""Calling array functions on Symbols: at once if they carry traced arrays, else as new nodes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from gluonish import name as names
from gluonish._core.base.errors import MXNetError, MXNetTypeError
from gluonish._core.base.state import thread
from gluonish._core.ir.graph import Port
from gluonish._core.tracing import nests
from gluonish._core.tracing.array import Array
from gluonish.symbol import _arguments, _operators, _tracing, _user_attrs
from gluonish.symbol._base import SymbolBase, kind_of
from gluonish.symbol._nodes import Function, Slot, SymbolNode, node_of, variable
from gluonish.symbol._open_shapes import open_shape_of
from gluonish.symbol._operators import Operator

# The initializers that variables get as these inputs, of any operator or of one, if they have none.
_FIRST_VALUES = {
    "moving_avg": '["zero", {}]',
    "moving_mean": '["zero", {}]',
    "moving_var": '["one", {}]',
    "LeakyReLU gamma": '["Constant", {"value": 0.25}]',
    "UpSampling weight": '["bilinear", {}]',
}
_NP_ARITHMETIC = {
    **dict.fromkeys(["add", "radd"], "add"),
    **dict.fromkeys(["mul", "rmul", "neg"], "multiply"),
    "sub": "subtract",
    "truediv": "true_divide",
    "mod": "mod",
    "pow": "power",
    "rsub": "rsubtract",
    "rtruediv": "rtrue_divide",
    "rmod": "rmod",
    "rpow": "rpower",
}


def carrying(arrays: Sequence[Any], name: str = "", *, has_several: bool = False) -> Any:
    """A Symbol for traced arrays."""
    is_np = type(arrays[0]) is Array._frontends["np"]
    node = variable(name, count=len(arrays), is_np=is_np, is_traced=True, arrays=list(arrays))
    return kind_of(is_np)._of(node.outputs, has_several)


def as_symbols(nest: Any, name: str = "") -> Any:
    """``nest`` with a Symbol for each of its traced arrays."""
    return nests.map_arrays(lambda x: carrying([x], name), nest)


def as_arrays(nest: Any) -> Any:
    """The inverse of ``as_symbols``. A Symbol with several outputs becomes a list."""
    return nests.map_leaves(lambda x: x._arrays() if isinstance(x, SymbolBase) else x, nest)


def symbols_in(nest: Any) -> list[Any]:
    """The Symbols among the leaves of ``nest``."""
    return [x for x in nests.leaves(nest) if isinstance(x, SymbolBase)]


def are_traced(symbols: Sequence[SymbolBase]) -> bool:
    """Whether a call on these is part of a trace. Without any, it is if a trace is under way."""
    if not symbols:
        return thread.state.capture is not None
    return any(symbol._is_traced for symbol in symbols)


def can_run(symbols: Sequence[SymbolBase]) -> bool:
    """Whether a call on these can go straight to their arrays."""
    if _tracing.mode.keeps_nodes or not are_traced(symbols):
        return False
    return _tracing.settle([port for symbol in symbols for port in symbol._ports])


def single_port(x: Any, is_traced: bool, where: str) -> Port:
    """The one output of an operand."""
    if isinstance(x, Array) and is_traced:
        x = carrying([x])
    if not isinstance(x, SymbolBase):
        raise MXNetTypeError(
            f"{where}: an input is not a Symbol.",
            got=type(x).__name__,
            fix="make it a sym.var(), or in a block a Constant, and give its value when binding",
        )
    if len(x._ports) != 1:
        raise MXNetError(
            f"{where}: an input has {len(x._ports)} outputs.", fix="choose one, as with x[0]"
        )
    return x._ports[0]


def _finished(node: SymbolNode, has_several: bool) -> Any:
    if node.is_traced:
        _tracing.settle(node.outputs)
    return kind_of(node.is_np)._of(node.outputs, has_several)


def _take_labels(kwargs: dict[str, Any]) -> tuple[str | None, dict[str, str]]:
    """Remove the keywords that describe a node, and give its name and user attributes."""
    if kwargs.pop("out", None) is not None:
        raise MXNetTypeError(
            "a Symbol cannot be written to.", fix="use the result in place of out="
        )
    more = {key: kwargs.pop(key) for key in list(kwargs) if _user_attrs.is_user_attr(key)}
    return kwargs.pop("name", None), _user_attrs.gathered(kwargs.pop("attr", None), **more)


def call_operator(
    operator: Operator, hint: str, args: Sequence[Any], kwargs: dict[str, Any], is_np: bool = False
) -> Any:
    """Apply a classic operator. Inputs that are left out become variables named after the node."""
    name, user_attrs = _take_labels(kwargs)
    symbols, has_several = symbols_in((args, kwargs)), operator.has_several_outputs
    inputs, attrs = _arguments.split(operator, args, kwargs)
    is_whole = not operator.is_variadic or all(x is not None for x in inputs)
    if is_whole and not open_shape_of(operator.name, attrs) and can_run(symbols):
        results = operator.call(as_arrays(inputs), as_arrays(attrs))
        results = results if isinstance(results, list | tuple) else [results]
        return carrying(results, name or hint, has_several=has_several)

    name, is_traced = names.current().get(name, hint), are_traced(symbols)
    given = _arguments.completed(operator, inputs, attrs)
    ports = [
        Port(_missing_input(f"{name}_{role}", attrs, user_attrs, is_np))
        if x is None
        else single_port(x, is_traced, hint)
        for role, x in given
    ]
    for (role, _), source in zip(given, map(node_of, ports), strict=True):
        init = _FIRST_VALUES.get(role) or _FIRST_VALUES.get(f"{operator.name} {role}")
        if init and source.is_variable and not source.is_traced:
            source.user_attrs.setdefault("__init__", init)
    node = SymbolNode(operator, attrs, tuple(ports), name=name, is_np=is_np, is_traced=is_traced)
    node.user_attrs, node.count = user_attrs, len(operator.output_names(attrs))
    return _finished(node, has_several)


def _missing_input(name: str, attrs: Any, user_attrs: dict[str, str], is_np: bool) -> SymbolNode:
    inherited = {key: _user_attrs.as_text(value) for key, value in attrs.items()}
    return variable(name, {**inherited, **user_attrs}, is_np=is_np)


def call_function(
    function: Function, args: Sequence[Any], kwargs: dict[str, Any], is_np: bool, count: int = 0
) -> Any:
    """Apply any other array function, which gives a list of ``count`` arrays, or else one bare."""
    name, user_attrs = _take_labels(kwargs)
    symbols = symbols_in((args, kwargs))
    hint = _hint(function.name.rpartition(".")[2].strip("_"), len(symbols))
    if can_run(symbols):
        return as_symbols(function.fn(*as_arrays(args), **as_arrays(kwargs)), name or hint)

    is_traced, ports = are_traced(symbols), []

    def slotted(x: Any) -> Any:
        if not isinstance(x, SymbolBase | Array):
            return x
        ports.append(single_port(x, is_traced, function.name))
        return Slot(len(ports) - 1)

    attrs = nests.map_leaves(slotted, {"args": tuple(args), "kwargs": kwargs})
    name = names.current().get(name, hint)
    node = SymbolNode(function, attrs, tuple(ports), name=name, is_np=is_np, is_traced=is_traced)
    node.user_attrs, node.count = user_attrs, count or 1
    if is_traced and _tracing.settle(ports):
        result = function.run([_tracing.array_at(port) for port in ports], attrs)
        node.arrays = nests.arrays_in(result)
        node.count = len(node.arrays)
        parts = iter(node.outputs)
        return nests.map_arrays(lambda _: _symbol_at(next(parts)), result)
    return [_symbol_at(port) for port in node.outputs] if count else _finished(node, False)


def _hint(function: str, inputs: int) -> str:
    """What the names of a function's nodes start with."""
    name = _NP_ARITHMETIC.get(function, function)
    return f"{name}_scalar" if inputs == 1 and name in _NP_ARITHMETIC.values() else name


def _symbol_at(port: Port) -> Any:
    return kind_of(node_of(port).is_np)._of([port])


def call_named(name: str, /, *args: Any, **kwargs: Any) -> Any:
    """Apply the classic operator ``name``."""
    operator = _operators.find(name)
    assert operator is not None, name
    return call_operator(operator, name.lower(), args, kwargs)
