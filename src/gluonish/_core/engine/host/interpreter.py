"""Turning a jaxpr into a flat list of NumPy calls."""

from __future__ import annotations

import contextvars
import functools
import inspect
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from gluonish._core.base.jax_internals import ClosedJaxpr, JaxprEqn, parameters_of
from gluonish._core.ir.jaxprs import interpret

# NumPy must not warn where XLA would not. Entering this costs a tenth of what ``np.errstate`` does.
_QUIET = contextvars.Context()
_QUIET.run(np.seterr, all="ignore")

_MICROSECONDS_PER_INSTRUCTION = 1.5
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


class _Instruction(NamedTuple):
    """A primitive, with the registers of its operands and of its results."""

    equation: JaxprEqn
    reads: list[int]
    fills: list[int]


class HostFunction:
    """A jaxpr that runs in NumPy. ``cost`` estimates one run in microseconds."""

    def __init__(
        self, registers: list[Any], instructions: list[_Instruction], outputs: list[int]
    ) -> None:
        self._registers, self._outputs = registers, outputs
        self._instructions = [_bind(*instruction) for instruction in instructions]
        work = sum(RULES[x.primitive.name].work(x) for x, _, _ in instructions)
        self.cost = (
            _MICROSECONDS_PER_INSTRUCTION * len(instructions) + work / _ELEMENTS_PER_MICROSECOND
        )

    def __call__(self, inputs: Sequence[Any]) -> list[np.ndarray]:
        return _QUIET.copy().run(self._run, inputs)

    def _run(self, inputs: Sequence[Any]) -> list[np.ndarray]:
        registers = self._registers.copy()
        registers[: len(inputs)] = map(np.asarray, inputs)
        read = registers.__getitem__
        for function, reads, fills, multiple in self._instructions:
            results = function(*map(read, reads))
            if multiple:
                for (register, dtype), result in zip(fills, results, strict=True):
                    registers[register] = np.asarray(result, dtype)
            else:
                register, dtype = fills[0]
                registers[register] = np.asarray(results, dtype)
        return list(map(read, self._outputs))


def _bind(
    equation: JaxprEqn, reads: list[int], fills: list[int]
) -> tuple[Callable[..., Any], list[int], list[tuple[int, Any]], bool]:
    found = RULES[equation.primitive.name]
    function = found.function
    if found.takes_parameters:
        function = functools.partial(function, **parameters_of(equation))
    # A random key has no NumPy dtype; it is held as its data.
    dtypes = [
        v.aval.dtype if isinstance(v.aval.dtype, np.dtype) else None for v in equation.outvars
    ]
    typed = list(zip(fills, dtypes, strict=True))
    return function, reads, typed, equation.primitive.multiple_results


def translate(closed: ClosedJaxpr) -> HostFunction | None:
    """``closed`` in NumPy, or None if it needs a primitive that has no rule."""
    registers, instructions, outputs = _flatten(closed)
    needed, kept = set(outputs), []
    for instruction in reversed(instructions):
        equation, reads, fills = instruction
        if equation.effects:
            return None
        if needed.intersection(fills):
            found = RULES.get(equation.primitive.name)
            if found is None or not understands(found, *parameters_of(equation)):
                return None
            if not found.applies(equation):
                return None
            needed.update(reads)
            kept.append(instruction)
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


def _flatten(closed: ClosedJaxpr) -> tuple[list[Any], list[_Instruction], list[int]]:
    """A jaxpr's registers, constants filled in, its instructions, and its outputs' registers."""
    registers: list[Any] = [None] * len(closed.jaxpr.invars)
    instructions: list[_Instruction] = []

    def new(contents: Any = None) -> int:
        registers.append(contents)
        return len(registers) - 1

    def emit(equation: JaxprEqn, reads: list[int]) -> list[int]:
        fills = [new() for _ in equation.outvars]
        instructions.append(_Instruction(equation, reads, fills))
        return fills

    inputs = range(len(registers))
    outputs = interpret(closed, inputs, lambda value, dtype: new(np.asarray(value, dtype)), emit)
    return registers, instructions, outputs
