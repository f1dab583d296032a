"""Turning a jaxpr into a flat list of NumPy calls."""

from __future__ import annotations

import contextvars
import functools
import inspect
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from gluonish._core.base.jax_internals import ClosedJaxpr, Jaxpr, JaxprEqn, Literal, parameters_of
from gluonish._core.ir.jaxprs import CALLS

# NumPy must not warn where XLA would not. Entering this costs a tenth of what ``np.errstate`` does.
_QUIET = contextvars.Context()
_QUIET.run(np.seterr, all="ignore")

_MICROSECONDS_PER_STEP = 1.5
_ELEMENTS_PER_MICROSECOND = 1000


def largest_array(equation: JaxprEqn) -> float:
    """The work of most primitives: the size of the largest array that they touch."""
    return max(math.prod(var.aval.shape) for var in (*equation.invars, *equation.outvars))


def output_size(equation: JaxprEqn) -> float:
    """The work of a primitive that reads only what it returns."""
    return math.prod(equation.outvars[0].aval.shape)


class Rule(NamedTuple):
    """A primitive in NumPy: ``function(*operands, **parameters)``."""

    function: Callable[..., Any]
    work: Callable[[JaxprEqn], float] = largest_array  # in simple operations on one element
    applies: Callable[[JaxprEqn], bool] = lambda equation: True
    takes_parameters: bool = True


RULES: dict[str, Rule] = {}


def rule(*primitives: str, **traits: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Register the decorated function as the rule of these primitives."""

    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        RULES.update(dict.fromkeys(primitives, Rule(function, **traits)))
        return function

    return register


class _Step(NamedTuple):
    equation: JaxprEqn
    reads: list[int]
    fills: list[int]


class HostFunction:
    """A jaxpr that runs in NumPy. ``cost`` estimates one run in microseconds."""

    def __init__(self, registers: list[Any], steps: list[_Step], outputs: list[int]) -> None:
        self._registers, self._outputs = registers, outputs
        self._steps = [_bind(step) for step in steps]
        work = sum(RULES[step.equation.primitive.name].work(step.equation) for step in steps)
        self.cost = _MICROSECONDS_PER_STEP * len(steps) + work / _ELEMENTS_PER_MICROSECOND

    def __call__(self, inputs: Sequence[Any]) -> list[np.ndarray]:
        return _QUIET.copy().run(self._run, inputs)

    def _run(self, inputs: Sequence[Any]) -> list[np.ndarray]:
        registers = self._registers.copy()
        registers[: len(inputs)] = map(np.asarray, inputs)
        read = registers.__getitem__
        for function, reads, fills, multiple in self._steps:
            results = function(*map(read, reads))
            if multiple:
                for (register, dtype), result in zip(fills, results, strict=True):
                    registers[register] = np.asarray(result, dtype)
            else:
                register, dtype = fills[0]
                registers[register] = np.asarray(results, dtype)
        return list(map(read, self._outputs))


def _bind(step: _Step) -> tuple[Callable[..., Any], list[int], list[tuple[int, Any]], bool]:
    equation = step.equation
    found = RULES[equation.primitive.name]
    function = found.function
    if found.takes_parameters:
        function = functools.partial(function, **parameters_of(equation))
    # A random key has no NumPy dtype; it is held as its data.
    dtypes = [
        v.aval.dtype if isinstance(v.aval.dtype, np.dtype) else None for v in equation.outvars
    ]
    fills = list(zip(step.fills, dtypes, strict=True))
    return function, step.reads, fills, equation.primitive.multiple_results


def translate(closed: ClosedJaxpr) -> HostFunction | None:
    """``closed`` in NumPy, or None if it needs a primitive that has no rule."""
    registers: list[Any] = [None] * len(closed.jaxpr.invars)
    steps: list[_Step] = []
    outputs = _flatten(closed, list(range(len(registers))), registers, steps)
    needed, kept = set(outputs), []
    for step in reversed(steps):
        if step.equation.effects:
            return None
        if needed.intersection(step.fills):
            found = RULES.get(step.equation.primitive.name)
            if found is None or not understands(found, *parameters_of(step.equation)):
                return None
            if not found.applies(step.equation):
                return None
            needed.update(step.reads)
            kept.append(step)
    return HostFunction(registers, kept[::-1], outputs)


@functools.cache
def understands(found: Rule, *parameters: str) -> bool:
    """Whether a rule takes these parameters; a newer JAX may have given its primitive more."""
    if not found.takes_parameters:
        return True
    try:
        inspect.signature(found.function).bind_partial(**dict.fromkeys(parameters))
    except TypeError:
        return False
    return True


def _flatten(
    called: ClosedJaxpr | Jaxpr, inputs: list[int], registers: list[Any], steps: list[_Step]
) -> list[int]:
    """Append a jaxpr's equations to ``steps``, calls inlined, and give its outputs' registers."""

    def new(contents: Any = None) -> int:
        registers.append(contents)
        return len(registers) - 1

    def read(var: Any) -> int:
        aval = var.aval
        return new(np.asarray(var.val, aval.dtype)) if isinstance(var, Literal) else held[var]

    jaxpr: Any = getattr(called, "jaxpr", called)
    held = dict(zip(jaxpr.invars, inputs, strict=True))
    var: Any
    for var, value in zip(jaxpr.constvars, getattr(called, "consts", ()), strict=True):
        held[var] = new(np.asarray(value, var.aval.dtype))
    for equation in jaxpr.eqns:
        reads = [read(var) for var in equation.invars]
        if body := CALLS.get(equation.primitive.name):
            fills = _flatten(equation.params[body], reads, registers, steps)
        else:
            fills = [new() for _ in equation.outvars]
            steps.append(_Step(equation, reads, fills))
        held.update(zip(equation.outvars, fills, strict=True))
    return [read(var) for var in jaxpr.outvars]
