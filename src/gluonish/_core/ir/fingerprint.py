"""A digest of what a graph computes, which is the same in every process.

Within a process graphs are told apart by the identities of their calls. A fingerprint spells those
out. It takes a function of gluonish, JAX or NumPy by its name, so a cache must add their versions to
its key, and the settings that shape a compilation. Users' functions can change under one name, so a
graph that holds any has no fingerprint.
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

from gluonish._core.ir.array_type import ArrayType, Bundle
from gluonish._core.ir.call import Call, memoized
from gluonish._core.ir.graph import Graph
from gluonish._core.ir.registry import OPERATORS, Op

_LIBRARIES = {"builtins", "gluonish", "jax", "numpy"}
_LITERALS = {type(None), type(...), bool, int, float, complex, str, bytes, range}


class _OpaqueError(Exception):
    """A value has no description that would mean the same in another process."""


def fingerprint(graph: Graph) -> str | None:
    """Equal for graphs of the same calls, types and wiring; None if one cannot be described."""
    try:
        return _digest(_describe(graph))
    except _OpaqueError:
        return None


def _digest(description: Any) -> str:
    return hashlib.blake2b(repr(description).encode(), digest_size=16).hexdigest()


@memoized
def _of_call(call: Call) -> str:
    return _digest(_describe((call.op, call.attrs, call.inputs, str(call.device))))


def _describe(x: Any) -> Any:
    """``x`` as a nest of literals, whose ``repr`` no different value shares."""
    if type(x) in _LITERALS:
        return x
    match x:
        case Graph():
            return _wiring(x)
        case Call():
            return "call", _of_call(x)
        case Op():
            return "op", x.name, None if OPERATORS.get(x.name) is x else _describe(x.fn)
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
    if getattr(sys.modules[x.__module__], x.__name__, None) is not x:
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
    held = [cell.cell_contents for cell in function.__closure__ or ()]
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
