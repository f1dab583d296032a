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
    """See ``npx.foreach``. The slices of a vector have the shape that ``data[i]`` has."""
    element_shape = () if np_semantics().shape else (1,)
    return control_flow.foreach(body, data, init_states, _stack, element_shape)


def while_loop(
    cond: Callable[..., Any],
    func: Callable[..., Any],
    loop_vars: Any,
    max_iterations: int | None = None,
    name: str = "while_loop",
) -> tuple[Any, Any]:
    """See ``npx.while_loop``. An imperative loop that never steps gives ``[]`` as its outputs."""
    return control_flow.while_loop(
        cond, func, loop_vars, max_iterations, _stack, always_outputs=False
    )


def cond(
    pred: Any, then_func: Callable[[], Any], else_func: Callable[[], Any], name: str = "cond"
) -> Any:
    """``then_func()`` if the one element of ``pred`` is not zero, and otherwise ``else_func()``."""
    return control_flow.cond(pred, then_func, else_func)
