"""The table of rules, and the node that calls one.

A node's attribute ``call`` is JSON with ONNX's attributes, and with an item for each of ONNX's inputs:
null, the position of one of the node's own inputs, or ``{"value": ...}`` for one that decides shapes.
"""

from __future__ import annotations

import dataclasses
import functools
import inspect
import operator
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np

from gluonish._core.base.errors import MXNetError
from gluonish._core.ir.array_type import DTypeLike
from gluonish._core.ir.registry import Attrs, Op
from gluonish._core.ir.sizes import max_dim, min_dim
from gluonish._core.ir.traits import Dtypes, counted_outputs
from gluonish._core.tracing.capture import UntraceableError
from gluonish._core.tracing.dispatch import invoke
from gluonish._formats import json_text
from gluonish.ndarray._composites import composite
from gluonish.symbol import _operators

PREFIX = "_onnx_"
# ONNX's codes for the element types that arrays can have.
DTYPES = dict(enumerate("float32 uint8 int8 uint16 int16 int32 int64".split(), 1))  # noqa: SIM905
DTYPES |= {9: "bool", 10: "float16", 11: "float64", 12: "uint32", 13: "uint64", 16: "bfloat16"}


def _truncated(a: Any, b: Any) -> Any:
    is_negative = type(a) is type(b) is int and (a < 0) != (b < 0)
    return -(-a // b) if is_negative else a // b


# What a size may be worked out by, in a value such as ``{"Mul": [{"size": [input, axis]}, 2]}``.
FORMULAS: dict[str, Callable[..., Any]] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "Div": _truncated,
    "Mod": operator.mod,
    "Neg": operator.neg,
    "Min": min_dim,
    "Max": max_dim,
    "Equal": lambda a, b: bool(a == b),
    "Less": lambda a, b: bool(a < b),
    "Greater": lambda a, b: bool(a > b),
    "Not": operator.not_,
    "And": operator.and_,
    "Or": operator.or_,
    "Where": lambda condition, a, b: a if condition else b,
}


@dataclasses.dataclass(frozen=True)
class Rule:
    """An operator of ONNX as a function of its inputs and attributes.

    Attributes:
        values: the names of the inputs that decide shapes. It gets them as numbers or tuples.
        choices: all that some attributes may be.
    """

    function: Callable[..., Any]
    values: Collection[str]
    choices: Mapping[str, Collection[Any]]

    @functools.cached_property
    def signature(self) -> inspect.Signature:
        return inspect.signature(self.function)

    def takes_value(self, position: int) -> bool:
        """Whether the input at this position is one of ``values``."""
        return any(name in self.values for name in list(self.signature.parameters)[position:][:1])

    def objection(self, inputs: int, attrs: Attrs) -> str | None:
        """What it cannot do of a node with so many inputs and these attributes."""
        for name, choices in self.choices.items():
            if name in attrs and attrs[name] not in choices:
                return f"{name}={attrs[name]!r}"
        try:
            self.signature.bind_partial(*[None] * inputs, **attrs)
        except TypeError as error:
            return str(error)
        return None


RULES: dict[str, Rule] = {}


def rule(*names: str, values: str = "", **choices: Collection[Any]) -> Callable[[Any], Any]:
    """Enrol a function of arrays for these operators. A keyword ``outputs`` gets their count."""

    def enrol(function: Any) -> Any:
        for name in names:
            RULES[name] = Rule(function, values.split(), choices)
            _operators.SPECIAL[PREFIX + name] = _operator(name)
        return function

    return enrol


def in_jax(function: Callable[..., Any], **traits: Any) -> Callable[..., Any]:
    """A JAX function as one of arrays. Its keyword-only arguments are plain values."""
    made = Op(f"{PREFIX}{function.__name__.strip('_<>')}", function, **traits)
    return functools.wraps(function)(lambda *inputs, **attrs: invoke(made, *inputs, **attrs))


def dtype_for(code: int) -> DTypeLike:
    """The dtype of one of ONNX's codes."""
    return np.dtype(DTYPES[code])


def lone(value: Any) -> Any:
    """The one number of a value, which may have axes."""
    return lone(*value) if type(value) is tuple else value


def _resolved(x: Any, arrays: Sequence[Any]) -> Any:
    """A value of ``call`` with tuples for its lists, and its formulas worked out."""
    if type(x) is list:
        return tuple(_resolved(item, arrays) for item in x)
    if type(x) is not dict:
        return x
    ((name, operands),) = x.items()
    if name == "size":
        return arrays[operands[0]].shape[operands[1]]
    return FORMULAS[name](*_resolved(operands, arrays))


def read(x: Any) -> np.ndarray:
    """The elements of an array that decides shapes. A block that needs them runs without a trace."""
    is_traced = x._is_traced()
    try:
        return x._host()  # type: ignore[no-any-return]
    except MXNetError:
        if not is_traced:
            raise
        raise UntraceableError("a shape depends on the values in an array.") from None


_parsed = functools.lru_cache(maxsize=8192)(json_text.parse)


def _arguments(found: Rule, call: str, arrays: Sequence[Any]) -> tuple[list[Any], dict[str, Any]]:
    parsed, inputs = _parsed(call), []
    for position, given in enumerate(parsed["inputs"]):
        if type(given) is dict:
            inputs.append(_resolved(given["value"], arrays))
        elif given is not None and found.takes_value(position):
            inputs.append(_resolved(read(arrays[given]).tolist(), ()))
        else:
            inputs.append(None if given is None else arrays[given])
    return inputs, {key: _resolved(x, arrays) for key, x in parsed["attributes"].items()}


class _OnnxOperator(_operators.Operator):
    def state_positions(self, attrs: Attrs) -> Sequence[int]:
        return [0] if self.name == f"{PREFIX}Held" else []

    def subgraphs_fit(self, count: int, attrs: Attrs) -> bool:
        return True  # running them tells


def _operator(name: str) -> _OnnxOperator:
    def run(*arrays: Any, call: str, num_outputs: int = 1, subgraphs: Sequence[Any] = ()) -> Any:
        found = RULES[name]
        try:
            inputs, attrs = _arguments(found, call, arrays)
            given = {"outputs": num_outputs, "subgraphs": subgraphs}
            attrs |= {key: x for key, x in given.items() if key in found.signature.parameters}
            results = found.function(*inputs, **attrs)
        except MXNetError:
            raise
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            shapes = ", ".join(repr(x._type) for x in arrays)
            raise MXNetError(f"{name} cannot take these inputs ({error}).", got=shapes) from None
        return results[:num_outputs] if isinstance(results, list | tuple) else results

    def outputs(attrs: Attrs) -> list[str]:
        return counted_outputs(attrs) if attrs.get("num_outputs", 1) > 1 else ["output"]

    described = composite(PREFIX + name, outputs=outputs, dtypes=Dtypes(outputs=(None,)))
    return _OnnxOperator.of(PREFIX + name, described(run))
