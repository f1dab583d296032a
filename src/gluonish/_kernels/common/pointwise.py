"""An epilogue as a pass of its own, and its gradients."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax

from gluonish._kernels.common import movement
from gluonish._kernels.common.epilogues import Activation, Epilogue
from gluonish._kernels.common.planning import rows_per_turn
from gluonish._kernels.common.turns import runs
from gluonish._kernels.language import (
    Int,
    Pointer,
    blocks,
    ceil_div,
    elementwise,
    lanes,
    loop,
    minimum,
    parallel,
    vectors,
    zeros,
)
from gluonish._kernels.runtime import Out, kernel

_ROWS_TOGETHER = 8  # that are summed in a register, while their cache lines are at hand


def finished(x: Any, epilogue: Epilogue, activation: Activation | None) -> Any:
    """``x``, whose channels come last, after an epilogue."""
    if activation is None and epilogue.bias is None and epilogue.residual is None:
        return x
    width = 1 if epilogue.bias is None else x.shape[-1]
    rows = x.size // width
    part = rows_per_turn(rows, width, 1 if width > 1 else lanes())
    return _finish(x, Out(*x.shape), epilogue, rows, width, part, activation=activation)


@kernel
def _finish(
    x: Pointer,
    y: Pointer,
    epilogue: Epilogue,
    rows: Int,
    width: Int,
    part: Int,
    *,
    activation: Activation | None,
) -> None:
    is_flat = epilogue.bias is None  # then a row is one float, and a turn one long row
    for first, last in runs(rows, part):
        for row in [first] if is_flat else loop(first, last):
            for i, count in vectors(last - first if is_flat else width):
                at = row * width + i
                y[at, count] = epilogue.applied(activation, x[at, count], i, at, count)


@functools.lru_cache(maxsize=256)
def pullback(activation: Activation) -> Callable[..., Any]:
    """The gradient of an activation's input, as a function of ``(gradient, input, *numbers)``."""
    return lambda dy, x, *numbers: jax.vjp(lambda x: activation(x, *numbers), x)[1](dy)[0]


def pulled_back(
    dy: Any, x: Any, numbers: Sequence[Any], activation: Activation | None
) -> tuple[Any, Any]:
    """The gradient of an activation's input ``x``, and its sum for each channel, in one pass."""
    width = dy.shape[-1]
    rows = dy.size // width
    part = rows_per_turn(rows, width, _ROWS_TOGETHER)
    sums, sizes = Out(ceil_div(rows, part), width), (rows, width, part)
    if activation is None:
        return dy, movement.total(_pull_back(dy, None, (), None, sums, *sizes, activation=None))
    dx, parts = _pull_back(dy, x, numbers, Out(*dy.shape), sums, *sizes, activation=activation)
    return dx, movement.total(parts)


@kernel
def _pull_back(
    dy: Pointer,
    x: Pointer,
    numbers: Sequence[Pointer],
    dx: Pointer,
    sums: Pointer,
    rows: Int,
    width: Int,
    part: Int,
    *,
    activation: Activation | None,
) -> None:
    for turn in parallel(ceil_div(rows, part)):
        first, own = turn * part, sums + turn * width
        given = [number.item() for number in numbers]
        movement.clear(own, width)
        for top, height in blocks(minimum(part, rows - first), _ROWS_TOGETHER):
            for i, count in vectors(width):
                total = zeros()
                for row in loop(first + top, first + top + height):
                    at = row * width + i, count
                    gradient = dy[at]
                    if activation is not None:
                        dx[at] = gradient = elementwise(
                            pullback(activation), gradient, x[at], *given
                        )
                    total.value += gradient
                own[i, count] += total.value
