"""Turning a jaxpr into the text of one Python function of NumPy calls.

A template's symbolic sizes become that function's first arguments, so it serves all their values.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from gluonish._core.base.jax_internals import ClosedJaxpr, JaxprEqn, parameters_of
from gluonish._core.engine.host.interpreter import RULES, largest_array, understands
from gluonish._core.engine.host.layout import IDENTITY, spread
from gluonish._core.ir.jaxprs import bodies_of, interpret
from gluonish._core.ir.sizes import Guards, formula, is_symbolic

_MICROSECONDS_PER_PRIMITIVE = 1.2
_ELEMENTS_PER_MICROSECOND = 1000
_MOST_FOLDED = 64  # elements of a constant that is worked out once and kept


class HostFunction(NamedTuple):
    """A jaxpr in NumPy.

    Attributes:
        run: its results, from the sizes and then the operands, which must be NumPy's arrays if they
            have axes. NumPy may warn where XLA would not.
        cost: from the sizes, roughly how many microseconds that takes.
        fused_cost: and how many its primitives would take within an XLA program.
        reads: the positions of the operands that it needs.
    """

    run: Callable[..., Sequence[np.ndarray]]
    cost: Callable[..., float]
    fused_cost: Callable[..., float]
    reads: frozenset[int]

    def __call__(self, operands: Sequence[Any]) -> Sequence[np.ndarray]:
        """The results of a jaxpr without symbolic sizes, for operands of any library."""
        with np.errstate(all="ignore"):
            return self.run(*map(np.asarray, operands))


class _Instruction(NamedTuple):
    """A primitive, with the names of its operands and of its results."""

    equation: JaxprEqn
    reads: list[str]
    fills: list[str]


def translate(
    closed: ClosedJaxpr, guards: Guards | None = None, absent: Sequence[int] = ()
) -> HostFunction | None:
    """``closed`` in NumPy, or None if it needs a primitive that has no rule.

    ``guards`` has the sizes of a template. The function takes None at the positions ``absent``.
    """
    with guards.in_use() if guards else contextlib.nullcontext():
        return _translate(closed, guards or Guards(), absent)


def _translate(closed: ClosedJaxpr, guards: Guards, absent: Sequence[int]) -> HostFunction | None:
    source = _Source()
    count = len(closed.jaxpr.invars) + len(absent)
    operands = [f"x{i}" for i in range(count) if i not in absent]
    instructions, results = _flatten(closed, operands, source)
    needed, kept = set(results), []
    for instruction in reversed(instructions):
        if instruction.equation.effects:
            return None
        if not needed.isdisjoint(instruction.fills):
            if not _has_rule(instruction.equation, has_sizes=bool(guards.names)):
                return None
            needed.update(instruction.reads)
            kept.append(instruction)
    for name, var in zip(operands, closed.jaxpr.invars, strict=True):
        if name in needed and not var.aval.shape:  # which may be a Python number
            source.lines.append(f"{name} = asarray({name})")
    equations = source.write(kept[::-1], results)
    run = source.function([*guards.names, *(f"x{i}" for i in range(count))])
    reads = frozenset(i for i in range(count) if f"x{i}" in needed)
    cost, fused_cost = map(guards.function, _costs(equations))
    return HostFunction(run, cost, fused_cost, reads)


def _has_rule(equation: JaxprEqn, has_sizes: bool) -> bool:
    found = RULES.get(equation.primitive.name)
    if found is None or not understands(found, *parameters_of(equation)):
        return False
    # A body is translated by itself, without the sizes. A scatter's is only named by its primitive.
    has_body = any(bodies_of(equation)) and not equation.primitive.name.startswith("scatter")
    # A kernel has been planned for the sizes at hand.
    is_fixed = has_body or equation.primitive.name == "kernel"
    return not (has_sizes and is_fixed) and found.applies(equation)


def _flatten(
    closed: ClosedJaxpr, operands: Sequence[str], source: _Source
) -> tuple[list[_Instruction], list[str]]:
    """A jaxpr's instructions, less those that change nothing, and the names of its results."""
    instructions: list[_Instruction] = []
    names = (f"v{i}" for i in itertools.count())

    def emit(equation: JaxprEqn, reads: list[str]) -> list[str]:
        if found := _sole_body(equation, reads):
            return interpret(*found, constant, emit)
        name = equation.primitive.name
        is_idle = name == "convert_element_type" and _dtypes(equation.invars) == _dtypes(
            equation.outvars
        )
        if is_idle or RULES.get(name) is IDENTITY:
            return reads
        instructions.append(_Instruction(equation, reads, [next(names) for _ in equation.outvars]))
        return instructions[-1].fills

    def constant(value: Any, dtype: Any) -> str:
        return source.name_for(np.asarray(value, dtype))

    return instructions, interpret(closed, operands, constant, emit)


def _sole_body(equation: JaxprEqn, reads: list[str]) -> tuple[ClosedJaxpr, list[str]] | None:
    """Of several jaxprs, the one that always runs on a CPU, with its operands."""
    given = equation.params
    if equation.primitive.name == "custom_linear_solve":
        counts = given["const_lengths"]
        constants = reads[counts.matvec + counts.vecmat :][: counts.solve]
        return given["jaxprs"].solve, [*constants, *reads[sum(counts) :]]
    for i, platforms in enumerate(given.get("branches_platforms") or ()):
        if platforms is None or "cpu" in platforms:
            return given["branches"][i], reads[1:]
    return None


def _dtypes(variables: Sequence[Any]) -> list[Any]:
    """A random key has no NumPy dtype; it is held as its data."""
    return [x.aval.dtype if isinstance(x.aval.dtype, np.dtype) else None for x in variables]


def _costs(equations: Sequence[JaxprEqn]) -> tuple[str, str]:
    """The formulas of ``cost`` and ``fused_cost``. XLA makes one loop of all elementwise work."""
    works = [(RULES[x.primitive.name], RULES[x.primitive.name].work(x)) for x in equations]
    alone = formula([work for _, work in works])
    loops = formula(
        [0, *(largest_array(x) for x in equations if RULES[x.primitive.name].broadcasts)]
    )
    others = formula([work for found, work in works if not found.broadcasts])
    overhead = _MICROSECONDS_PER_PRIMITIVE * len(equations)
    return (
        f"{overhead} + sum({alone}) / {_ELEMENTS_PER_MICROSECOND}",
        f"(max({loops}) + sum({others})) / {3 * _ELEMENTS_PER_MICROSECOND}",
    )


class _Source:
    """A function that is being written. All that is not a name or a formula is passed by name."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self._globals: dict[str, Any] = {"asarray": np.asarray, "spread": spread}
        # The shapes of the values that are held smaller, since their readers may broadcast them.
        self._unspread: dict[str, tuple[Any, ...]] = {}

    def name_for(self, value: Any) -> str:
        name = f"c{len(self._globals)}"
        self._globals[name] = value
        return name

    def function(self, parameters: Sequence[str]) -> Callable[..., Any]:
        exec("\n ".join([f"def run({', '.join(parameters)}):", *self.lines]), self._globals)
        return self._globals.pop("run")

    def write(self, instructions: Sequence[_Instruction], results: Sequence[str]) -> list[JaxprEqn]:
        """Write the body, and give the equations that it runs."""
        last_use = {name: i for i, x in enumerate(instructions) for name in x.reads}
        equations = []
        for i, (equation, reads, fills) in enumerate(instructions):
            expression = self._expression(equation, reads, fills)
            is_small = all(map(_is_small, equation.outvars))
            if is_small and self._globals.keys() >= set(reads) and not _has_symbols(equation):
                with np.errstate(all="ignore"):
                    exec(f"{', '.join(fills)} = {expression}", self._globals)
                continue
            self.lines.append(f"{', '.join(fills)} = {expression}")
            equations.append(equation)
            spent = {x for x in reads if last_use[x] == i and x not in self._globals} - {*results}
            self.lines += [f"del {name}" for name in sorted(spent)]
        self.lines.append(f"return [{', '.join(map(self._whole, results))}]")
        return equations

    def _whole(self, name: str) -> str:
        if name not in self._unspread:
            return name
        return f"spread({name}, {formula(self._unspread[name])})"

    def _expression(self, equation: JaxprEqn, reads: list[str], fills: list[str]) -> str:
        found, shape = RULES[equation.primitive.name], equation.outvars[0].aval.shape
        if equation.primitive.name == "broadcast_in_dim" and shape:
            axes = equation.params["broadcast_dimensions"]
            if list(axes) == sorted(axes):
                return self._with_new_axes(equation, reads[0], fills[0])
        if found.broadcasts:
            pairs = zip(reads, equation.invars, strict=True)
            if not any(x not in self._unspread and _spans(var, shape) for x, var in pairs):
                self._unspread[fills[0]] = shape
        arguments = list(reads if found.broadcasts else map(self._whole, reads))
        given = parameters_of(equation) if found.takes_parameters else {}
        fixed = {name: x for name, x in given.items() if not is_symbolic(x)}
        arguments += [f"{name}={formula(x)}" for name, x in given.items() if name not in fixed]
        function = functools.partial(found.function, **fixed) if fixed else found.function
        call = f"{self.name_for(function)}({', '.join(arguments)})"
        dtypes = _dtypes(equation.outvars)
        if not equation.primitive.multiple_results:
            return f"asarray({call}, {self.name_for(dtypes[0])})"
        return f"{'' if len(fills) > 1 else 'next'}(map(asarray, {call}, {self.name_for(dtypes)}))"

    def _with_new_axes(self, equation: JaxprEqn, operand: str, result: str) -> str:
        before, shape = equation.invars[0].aval.shape, equation.outvars[0].aval.shape
        sizes = dict(zip(equation.params["broadcast_dimensions"], before, strict=True))
        held = tuple(sizes.get(axis, 1) for axis in range(len(shape)))
        if operand in self._unspread or not _is_as_long(held, shape):
            self._unspread[result] = shape
        return f"{operand}[{', '.join(':' if i in sizes else 'None' for i in range(len(shape)))}]"


def _spans(var: Any, shape: Sequence[Any]) -> bool:
    return len(var.aval.shape) == len(shape) and _is_as_long(var.aval.shape, shape)


def _is_as_long(sizes: Sequence[Any], shape: Sequence[Any]) -> bool:
    """Whether sizes that broadcast to a shape are surely that shape. A symbolic 1 is not sure."""
    pairs = zip(sizes, shape, strict=True)
    return all(size != 1 or (type(whole) is int and whole == 1) for size, whole in pairs)


def _is_small(var: Any) -> bool:
    return type(size := var.aval.size) is int and size <= _MOST_FOLDED


def _has_symbols(equation: JaxprEqn) -> bool:
    shapes = [var.aval.shape for var in equation.invars]
    return is_symbolic([*equation.params.values(), *shapes])
