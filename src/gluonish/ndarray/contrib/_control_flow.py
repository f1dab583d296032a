"""Loops and branches on classic arrays."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import gluonish.ndarray as nd
from gluonish._arrays import control_flow
from gluonish._core.base.dialect import np_semantics
from gluonish.ndarray.ndarray import NDArray


def _stack(arrays: list[NDArray]) -> NDArray:
    return nd.stack(*arrays, axis=0)


def foreach(
    body: Callable[[Any, Any], Any], data: Any, init_states: Any, name: str = "foreach"
) -> tuple[Any, Any]:
    """See ``npx.foreach``. The slices of a vector have the shape that ``data[i]`` has.

    Args:
        body: a function of one slice and the states.
        data: what is sliced.
        init_states: the first states.

    Examples:
        >>> def step(x, total):
        ...     return total + x, total + x
        >>> sums, last = nd.contrib.foreach(step, nd.array([[1], [2], [3]]), nd.zeros(1))
        >>> print(sums.asnumpy())
        [[1.]
         [3.]
         [6.]]
    """
    element_shape = () if np_semantics().shape else (1,)
    return control_flow.foreach(body, data, init_states, _stack, element_shape)


def while_loop(
    cond: Callable[..., Any],
    func: Callable[..., Any],
    loop_vars: Any,
    max_iterations: int | None = None,
    name: str = "while_loop",
) -> tuple[Any, Any]:
    """See ``npx.while_loop``. An imperative loop that never steps gives ``[]`` as its outputs.

    Args:
        cond: a function of the loop variables, which gives one element.
        func: the step.
        loop_vars: their first values.
        max_iterations: the most steps.

    Examples:
        >>> def double(x):
        ...     return [x], [2 * x]
        >>> steps, (last,) = nd.contrib.while_loop(
        ...     lambda x: x < 5, double, [nd.ones(1)], max_iterations=4
        ... )
        >>> print(last.asnumpy())
        [8.]
    """
    return control_flow.while_loop(
        cond, func, loop_vars, max_iterations, _stack, always_outputs=False
    )


def cond(
    pred: Any, then_func: Callable[[], Any], else_func: Callable[[], Any], name: str = "cond"
) -> Any:
    """``then_func()`` if the one element of ``pred`` is not zero, and otherwise ``else_func()``.

    Args:
        pred: an array of one element.
        then_func, else_func: the branches, whose results have the same shapes.

    Examples:
        >>> x = nd.array([-3, 1])
        >>> print(nd.contrib.cond(x.sum() > 0, lambda: x, lambda: -x).asnumpy())
        [ 3. -1.]
    """
    return control_flow.cond(pred, then_func, else_func)
