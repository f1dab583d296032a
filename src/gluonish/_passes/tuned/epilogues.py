"""Operators that can do the sum and the activation that follow them."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from gluonish._core.ir.array_type import ABSENT
from gluonish._core.ir.graph import Node, Port, constant
from gluonish._core.ir.registry import Op
from gluonish._ops import unary
from gluonish._ops.nn import activations

WITH_EPILOGUE: set[Op] = set()


@dataclasses.dataclass(frozen=True)
class Activation:
    """An elementwise operator as a function of one array, and of its other inputs that are numbers.

    Attributes:
        is_given: for each of those other inputs, whether it is a number and not None.
    """

    op: Op
    attrs: tuple[tuple[str, Any], ...]
    is_given: tuple[bool, ...]

    def __call__(self, x: Array, *numbers: Array) -> Array:
        rest = iter(numbers)
        return self.op(x, *(next(rest) if y else None for y in self.is_given), **dict(self.attrs))

    @property
    def is_relu(self) -> bool:
        """Then its result tells its slope as well as its input does."""
        is_by_name = self.op is activations.activation and ("act_type", "relu") in self.attrs
        return is_by_name or self.op is unary.relu


def with_epilogue(name: str, operands: int, **traits: Any) -> Callable[[Callable[..., Any]], Op]:
    """Make an operator of ``function(*operands, residual, numbers, *, activation, **attrs)``.

    Its first result must be ``activation(y + residual, *numbers)``, where either may be None. Make
    its nodes with ``derive_open``, and ``fuse_epilogues`` will fill those in.
    """

    def register(function: Callable[..., Any]) -> Op:
        @functools.wraps(function)
        def apply(*inputs: Any, **attrs: Any) -> Any:
            numbers = tuple(jnp.asarray(x, np.float32) for x in inputs[operands + 1 :])
            return function(*inputs[: operands + 1], numbers, **attrs)

        WITH_EPILOGUE.add(made := Op(name, apply, **traits))
        return made

    return register


def derive_open(origin: Node, op: Op, *operands: Port, **attrs: Any) -> Node:
    """A node of such an operator that has no residual and no activation yet."""
    nothing = constant(None, ABSENT, origin.call.device)
    return origin.derive(op, *operands, nothing, activation=None, **attrs)
