"""The first form of ``autograd``, in which training and recording are one switch."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from gluonish import autograd, ndarray as nd
from gluonish._core.base.errors import MXNetAssertionError
from gluonish._core.base.pickling import versioned
from gluonish._core.tracing.array import Array
from gluonish.autograd import mark_variables

__all__ = [
    "TrainingStateScope",
    "backward",
    "compute_gradient",
    "grad",
    "grad_and_loss",
    "mark_variables",
    "set_is_training",
    "test_section",
    "train_section",
]


def set_is_training(is_train: bool) -> bool:
    """Switch both training mode and recording, and return whether they were on."""
    autograd.set_training(is_train)
    return autograd.set_recording(is_train)


@versioned
class TrainingStateScope:
    """A ``with`` block in which training mode and recording are both ``enter_state``."""

    def __init__(self, enter_state: bool) -> None:
        self._enter_state, self._prev = enter_state, False

    def __enter__(self) -> None:
        self._prev = set_is_training(self._enter_state)

    def __exit__(self, *exception: object) -> None:
        set_is_training(self._prev)


def train_section() -> TrainingStateScope:
    """A ``with`` block that records, in training mode."""
    return TrainingStateScope(True)


def test_section() -> TrainingStateScope:
    """A ``with`` block that does not record, in inference mode."""
    return TrainingStateScope(False)


def backward(outputs: Sequence[Any], out_grads: Any = None, retain_graph: bool = False) -> None:
    """``autograd.backward`` of a list of arrays."""
    autograd.backward(outputs, out_grads, retain_graph)


def compute_gradient(outputs: Sequence[Any]) -> None:
    """``backward`` with gradients of ones."""
    backward(outputs)


def grad_and_loss(
    func: Callable[..., Any], argnum: int | Sequence[int] | None = None
) -> Callable[..., tuple[list[Any], Any]]:
    """A function that gives the gradients of ``func`` and its result.

    Args:
        func: takes arrays, and returns one or a list of them.
        argnum: the positions of the arguments to differentiate by; by default all.
    """

    @functools.wraps(func)
    def differentiated(*args: Any) -> tuple[list[Any], Any]:
        positions = [argnum] if isinstance(argnum, int) else argnum
        variables = list(args) if positions is None else [args[i] for i in positions]
        if not all(isinstance(x, Array) for x in variables):
            got = ", ".join(type(x).__name__ for x in variables)
            raise MXNetAssertionError("only arrays have gradients.", got=got)
        gradients = [nd.zeros_like(x) for x in variables]
        mark_variables(variables, gradients)
        with train_section():
            result = func(*args)
        backward([result] if isinstance(result, Array) else result)
        return gradients, result

    return differentiated


def grad(
    func: Callable[..., Any], argnum: int | Sequence[int] | None = None
) -> Callable[..., list[Any]]:
    """A function that gives only the gradients of ``grad_and_loss``."""
    both = grad_and_loss(func, argnum)
    return functools.wraps(func)(lambda *args: both(*args)[0])
