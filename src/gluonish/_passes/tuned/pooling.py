"""Pooling as elementwise loops. XLA's own windows, and its select-and-scatter, are scalar code."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from gluonish._core.ir.graph import Node, Port
from gluonish._core.ir.registry import Op
from gluonish._ops.nn.pooling import pool
from gluonish._ops.nn.windows import LAYOUTS, Sizes
from gluonish._passes.tuned.storing import stored
from gluonish._passes.tuned.windows import NO_TAP, Window

LARGEST_WINDOW = 49  # each of its positions is a term of the loop


@functools.partial(jax.custom_vjp, nondiff_argnums=(1,))
def _largest(x: Array, window: Window) -> Array:
    return stored(functools.reduce(jnp.maximum, window.taps(window.padded(x, -np.inf))))


def _largest_forward(x: Array, window: Window) -> tuple[Array, Any]:
    y = _largest(x, window)
    return y, (x, y)


def _largest_backward(window: Window, saved: Any, dy: Array) -> tuple[Array]:
    x, y = saved
    winner = jnp.zeros(y.shape, np.int32)  # of a tie, the first
    for number, tap in reversed(list(enumerate(window.taps(window.padded(x, -np.inf))))):
        winner = jnp.where(tap == y, np.int32(number), winner)
    return (
        window.send_back(lambda taps, winner, dy: jnp.where(taps == winner, dy, 0), winner, dy),
    )


@functools.partial(jax.custom_vjp, nondiff_argnums=(1,))
def _total(x: Array, window: Window) -> Array:
    return functools.reduce(jnp.add, window.taps(window.padded(x)))


def _total_backward(window: Window, _: None, dy: Array) -> tuple[Array]:
    return (window.send_back(lambda taps, dy: jnp.where(taps == NO_TAP, 0, dy), dy),)


_largest.defvjp(_largest_forward, _largest_backward)
_total.defvjp(lambda x, window: (_total(x, window), None), _total_backward)


def _slide(
    x: Array, takes_largest: bool, kernel: Sizes, stride: Sizes, pad: Sequence[Sizes], layout: str
) -> Array:
    window = Window.over(x.shape[1:-1], kernel, stride, [1] * len(kernel), pad)
    return (_largest if takes_largest else _total)(x, window)


POOLING = Op("_pooling_on_cpu", functools.partial(pool, slide=_slide))


def is_tunable(node: Node) -> bool:
    return math.prod(node.attrs["kernel"]) <= LARGEST_WINDOW and not node.attrs.get("global_pool")


def pooled(node: Node, image: Port) -> Node:
    layout = LAYOUTS[len(image.type.shape) - 2][1]
    return node.derive(POOLING, image, **{**node.attrs, "layout": layout})
