"""Turning a jaxpr into the text of one Python function of NumPy calls.

A template's symbolic sizes become that function's first arguments, so it serves all their values.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from gluonish._core.base.jax_internals import ClosedJaxpr, JaxprEqn, parameters_of
from gluonish._core.engine.host.constants import constants
from gluonish._core.engine.host.interpreter import RULES, largest_array, understands
from gluonish._core.engine.host.layout import IDENTITY, spread
from gluonish._core.ir.jaxprs import bodies_of, interpret
from gluonish._core.ir.sizes import Guards, formula, is_symbolic

_MICROSECONDS_PER_PRIMITIVE = 1.2
_ELEMENTS_PER_MICROSECOND = 1000
_XLA_SPEEDUP = 3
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


class _Statement(NamedTuple):
    """An instruction's line of code. ``reads`` leaves out the constants."""

    text: str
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
    start = [
        f"{name} = asarray({name})"  # it may be a Python number
        for name, var in zip(operands, closed.jaxpr.invars, strict=True)
        if name in needed and not var.aval.shape
    ]
    ahead, body = _by_dependence(source.statements(kept[::-1]), operands, results)
    if ahead:
        made = {name for statement in ahead for name in statement.fills}
        names = ", ".join(sorted(made.intersection(x for each in body for x in each.reads)))
        prepare = source.name_for(source.function(guards.names, [], ahead, names))
        start.append(f"[{names}] = constants({', '.join([prepare, *guards.names])})")
    parameters = [*guards.names, *(f"x{i}" for i in range(count))]
    run = source.function(parameters, start, body, ", ".join(map(source.whole, results)))
    reads = frozenset(i for i in range(count) if f"x{i}" in needed)
    cost, fused_cost = map(guards.function, _costs([x.equation for x in body]))
    return HostFunction(run, cost, fused_cost, reads)


def _by_dependence(
    statements: list[_Statement], operands: Sequence[str], results: Sequence[str]
) -> tuple[list[_Statement], list[_Statement]]:
    """Those that follow from the sizes alone, and the others. A result is always made anew."""
    varying = set(operands)
    ahead: list[_Statement] = []
    body: list[_Statement] = []
    for statement in statements:
        if varying.isdisjoint(statement.reads):
            ahead.append(statement)
        else:
            body.append(statement)
            varying.update(statement.fills)
    if any(name in results for statement in ahead for name in statement.fills):
        return [], statements
    return ahead, body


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
    others = formula(
        [
            work if found.gains_from_xla else _XLA_SPEEDUP * work
            for found, work in works
            if not found.broadcasts
        ]
    )
    overhead = _MICROSECONDS_PER_PRIMITIVE * len(equations)
    return (
        f"{overhead} + sum({alone}) / {_ELEMENTS_PER_MICROSECOND}",
        f"(max({loops}) + sum({others})) / {_XLA_SPEEDUP * _ELEMENTS_PER_MICROSECOND}",
    )


class _Source:
    """Functions that are being written. All that is not a name or a formula is passed by name."""

    def __init__(self) -> None:
        self._globals: dict[str, Any] = {
            "asarray": np.asarray,
            "constants": constants,
            "spread": spread,
        }
        # The shapes of the values that are held smaller, since their readers may broadcast them.
        self._unspread: dict[str, tuple[Any, ...]] = {}

    def name_for(self, value: Any) -> str:
        name = f"c{len(self._globals)}"
        self._globals[name] = value
        return name

    def statements(self, instructions: Sequence[_Instruction]) -> list[_Statement]:
        """The instructions as code, less those that give small constants, which are run now."""
        statements = []
        for equation, reads, fills in instructions:
            text = f"{', '.join(fills)} = {self._expression(equation, reads, fills)}"
            is_small = all(map(_is_small, equation.outvars))
            if is_small and self._globals.keys() >= set(reads) and not _has_symbols(equation):
                with np.errstate(all="ignore"):
                    exec(text, self._globals)
            else:
                variables = [x for x in reads if x not in self._globals]
                statements.append(_Statement(text, equation, variables, fills))
        return statements

    def function(
        self, parameters: Sequence[str], start: Sequence[str], body: Sequence[_Statement], end: str
    ) -> Callable[..., Any]:
        """One that runs the lines of ``start`` and then ``body``, and gives the list ``end``."""
        last_use = {name: statement for statement in body for name in statement.reads}
        kept = set(re.findall(r"\w+", end))
        lines = [f"def run({', '.join(parameters)}):", *start]
        for statement in body:
            spent = {x for x in statement.reads if last_use[x] is statement} - kept
            lines += [statement.text, *(f"del {name}" for name in sorted(spent))]
        exec("\n ".join([*lines, f"return [{end}]"]), self._globals)
        return self._globals.pop("run")

    def whole(self, name: str) -> str:
        """The expression for a value with all its elements."""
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
        arguments = list(reads if found.broadcasts else map(self.whole, reads))
        given = parameters_of(equation) if found.takes_parameters else {}
        if equation.primitive.name == "iota" and len(shape) > 1:
            self._unspread[fills[0]], axis = shape, given["dimension"]
            given = {**given, "shape": tuple(n if i == axis else 1 for i, n in enumerate(shape))}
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
