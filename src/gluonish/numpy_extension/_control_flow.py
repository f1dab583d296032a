"""Loops and branches on arrays, which stay loops and branches when a block is hybridized."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import gluonish.numpy as np
from gluonish._arrays import control_flow


def foreach(body: Callable[[Any, Any], Any], data: Any, init_states: Any) -> tuple[Any, Any]:
    """Run ``outputs, states = body(data[i], states)`` for each ``i`` along the first axis.

    Data, states and outputs are each an array or nested lists of arrays. The slices of a vector
    have shape ``(1,)``.

    Args:
        body: a function of one slice and the states.
        data: what is sliced.
        init_states: the first states.

    Returns:
        The outputs of all steps, stacked along a new first axis, and the last states.

    Examples:
        >>> def step(x, total):
        ...     return total + x, total + x
        >>> sums, last = npx.foreach(step, np.array([[1], [2], [3]]), np.zeros(1))
        >>> print(sums)
        [[1.]
         [3.]
         [6.]]
    """
    return control_flow.foreach(body, data, init_states, np.stack, element_shape=(1,))


def while_loop(
    cond: Callable[..., Any],
    func: Callable[..., Any],
    loop_vars: Any,
    max_iterations: int | None = None,
) -> tuple[Any, Any]:
    """Run ``outputs, loop_vars = func(*loop_vars)`` for as long as ``cond(*loop_vars)`` holds.

    Args:
        cond: a function of the loop variables, which gives one element.
        func: the step.
        loop_vars: their first values.
        max_iterations: the most steps.

    Returns:
        The outputs of all steps, stacked and padded with zeros to ``max_iterations``, which is
        required; and the last loop variables.

    Examples:
        >>> def double(x):
        ...     return [x], [2 * x]
        >>> steps, (last,) = npx.while_loop(lambda x: x < 5, double, [np.ones(1)], max_iterations=4)
        >>> print(last)
        [8.]
    """
    return control_flow.while_loop(
        cond, func, loop_vars, max_iterations, np.stack, always_outputs=True
    )


def cond(
    pred: Callable[..., Any],
    then_func: Callable[..., Any],
    else_func: Callable[..., Any],
    inputs: Any,
    name: str = "cond",
) -> Any:
    """``then_func(*inputs)`` if ``pred(*inputs)`` holds, and otherwise ``else_func(*inputs)``.

    Args:
        pred: a function of the inputs, which gives one element.
        then_func, else_func: the branches, whose results have the same shapes.
        inputs: an array, or a list of them.

    Examples:
        >>> print(npx.cond(lambda x: x.sum() > 0, lambda x: x, lambda x: -x, np.array([-3, 1])))
        [ 3. -1.]
    """
    arguments = inputs if isinstance(inputs, list | tuple) else [inputs]
    return control_flow.cond(
        pred(*arguments), lambda: then_func(*arguments), lambda: else_func(*arguments)
    )
