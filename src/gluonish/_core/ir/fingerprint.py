"""A digest of what a graph computes, which is the same in every process.

Within a process graphs are told apart by the identities of their calls. A fingerprint spells those
out. It takes a function of gluonish, JAX or NumPy by its name, so a cache's key adds their versions.
Users' functions can change under one name, so a graph that holds any has no fingerprint.
"""

from __future__ import annotations

import dataclasses
import enum
import functools
import hashlib
import sys
import types
from typing import Any

import jax
import numpy as np

from gluonish._core.base import source
from gluonish._core.base.jax_internals import Literal
from gluonish._core.ir.array_type import ArrayType, Bundle
from gluonish._core.ir.call import Call, memoized
from gluonish._core.ir.derivatives import SAVING
from gluonish._core.ir.graph import Graph
from gluonish._core.ir.registry import Op

_LIBRARIES = {"builtins", "gluonish", "jax", "numpy"}
_LITERALS = {type(None), type(...), bool, int, float, complex, str, bytes, range}


class _OpaqueError(Exception):
    """A value has no description that would mean the same in another process."""


def fingerprint(x: Any) -> str | None:
    """Equal for graphs of the same calls, types and wiring; None if one cannot be described.

    It also takes calls, plain data, and nests of these.
    """
    try:
        return _digest(_describe(x))
    except (_OpaqueError, RecursionError):  # a closure may hold itself
        return None


def cache_key(*made_of: Any) -> str | None:
    """The key of code that this very gluonish compiles from these; None if it must not be kept."""
    stamp = source.stamp()
    return stamp and fingerprint((stamp, *made_of))


def _digest(description: Any) -> str:
    return hashlib.blake2b(repr(description).encode(), digest_size=16).hexdigest()


@memoized
def _of_call(call: Call) -> str:
    made_of = call.op, call.attrs, call.inputs, call.outputs, str(call.device), call._is_tuned
    if call.op is not SAVING or not call.origin.holds_graph:
        return _digest(_describe(made_of))
    # Its residuals go to another program, which may have been compiled in another process. Their
    # order is left to passes and to JAX, and two of one shape could change places unseen.
    return _digest((_describe(made_of), _outline(call.checked_jaxpr.jaxpr)))


def _outline(jaxpr: Any) -> Any:
    """A jaxpr's primitives and wiring, with those of their parameters that can be described."""
    numbers = {x: i for i, x in enumerate((*jaxpr.constvars, *jaxpr.invars))}

    def read(atoms: Any) -> list[Any]:
        return [str(x.val) if isinstance(x, Literal) else numbers[x] for x in atoms]

    def parameter(x: Any) -> Any:
        return _outline(getattr(x, "jaxpr", x)) if hasattr(x, "eqns") else fingerprint(x)

    steps = []
    for equation in jaxpr.eqns:
        parameters = {name: parameter(x) for name, x in sorted(equation.params.items())}
        steps.append((equation.primitive.name, parameters, read(equation.invars)))
        numbers.update({x: i for i, x in enumerate(equation.outvars, len(numbers))})
    return steps, read(jaxpr.outvars)


def _describe(x: Any) -> Any:
    """``x`` as a nest of literals, whose ``repr`` no different value shares."""
    if type(x) in _LITERALS or x is types.NoneType:
        return x
    if callable(x) and (place := source.definitions.place_of(x)):
        return "defined", place
    match x:
        case Graph():
            return _wiring(x)
        case Call():
            return "call", _of_call(x)
        case Op():
            return "op", x.name, _describe((x.fn, x.draws, x.writes))
        case Bundle():
            return "bundle", _describe(x.parts), str(x.device)
        case ArrayType():
            return "array", _describe(x.shape), str(x.dtype), str(x.device)
        case jax.ShapeDtypeStruct():
            return "abstract", _describe(x.shape), str(x.dtype), x.weak_type
        case np.dtype():
            return "dtype", str(x)
        case np.generic():
            return "scalar", str(x.dtype), x.tobytes()
        case slice():
            return "slice", _describe((x.start, x.stop, x.step))
        case tuple() | list():
            return _name(type(x)), *map(_describe, x)
        case set() | frozenset():
            return "set", *sorted(repr(_describe(item)) for item in x)
        case jax.tree_util.PyTreeDef():
            return "tree", _describe((x.node_data(), x.children()))
        case dict():
            return _name(type(x)), *sorted(repr(_describe(item)) for item in x.items())
        case enum.Enum():
            return _name(type(x)), x.name
        case functools.partial():
            return "partial", _describe((x.func, x.args, x.keywords))
        case types.FunctionType():
            return _function(x)
        case _ if dataclasses.is_dataclass(x) and not isinstance(x, type):
            fields = [getattr(x, field.name) for field in dataclasses.fields(x) if field.compare]
            return _name(type(x)), _describe(fields)
    name = _name(x)  # a class, or a function that a library has wrapped
    if getattr(sys.modules.get(x.__module__), x.__name__, None) is not x:
        raise _OpaqueError
    return "global", name


def _wiring(graph: Graph) -> Any:
    numbers = {port: i for i, port in enumerate(graph.inputs)}
    nodes, count = [], len(graph.inputs)
    for node in graph.nodes:
        reads = [numbers[port] for port in node.inputs]
        nodes.append((_of_call(node.call), node.recorded, node.scope, reads))
        numbers.update((port, count + port.position) for port in node.outputs)
        count += len(node.outputs)
    inputs = [_describe(port.type) for port in graph.inputs]
    return "graph", inputs, nodes, [numbers[port] for port in graph.outputs]


def _function(function: types.FunctionType) -> Any:
    """Lambdas share a name, so each is known by its place. A closure adds what it holds."""
    code = function.__code__
    # ``functools.wraps`` gives a function another's name, but not its globals or its code.
    name = _checked(function.__globals__.get("__name__"), code.co_qualname)
    place = list(code.co_positions()) if code.co_name == "<lambda>" else code.co_firstlineno
    try:
        held = [cell.cell_contents for cell in function.__closure__ or ()]
    except ValueError:  # a variable that has no value yet
        raise _OpaqueError from None
    return (
        "function",
        name,
        place,
        _describe((held, function.__defaults__, function.__kwdefaults__)),
    )


def _name(x: Any) -> str:
    return _checked(getattr(x, "__module__", None), getattr(x, "__qualname__", None))


def _checked(module: str | None, name: str | None) -> str:
    if module is None or name is None or module.partition(".")[0] not in _LIBRARIES:
        raise _OpaqueError
    return f"{module}.{name}"
