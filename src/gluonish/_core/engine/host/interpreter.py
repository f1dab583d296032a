"""The table of NumPy rules, one for each JAX primitive."""

from __future__ import annotations

import functools
import inspect
import math
from collections.abc import Callable
from typing import Any, NamedTuple

from gluonish._core.base.jax_internals import JaxprEqn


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
    broadcasts: bool = False  # whether it is elementwise, and spreads axes of length 1 by itself
    gains_from_xla: bool = True  # not if XLA calls the very routine that the rule does


RULES: dict[str, Rule] = {}


def rule(*primitives: str, **traits: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Register the decorated function as the rule of these primitives."""

    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        RULES.update(dict.fromkeys(primitives, Rule(function, **traits)))
        return function

    return register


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
