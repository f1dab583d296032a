"""Dense layers and convolutions as one operator, over an algorithm that has their three products."""

from __future__ import annotations

import functools
from typing import Any, Protocol

import jax
from jax import Array

from gluonish._kernels.common import pointwise
from gluonish._kernels.common.epilogues import Epilogue
from gluonish._passes.tuned.epilogues import Activation, with_epilogue


class Linear(Protocol):
    """A function that is linear in an array and in a weight. Its result's channels come last."""

    def forward(self, x: Any, weight: Any, epilogue: Epilogue, activation: Any) -> Any: ...

    def to_input(self, dy: Any, weight: Any) -> Any: ...

    def to_weight(self, x: Any, dy: Any) -> Any: ...


@functools.partial(jax.custom_vjp, nondiff_argnums=(0, 1))
def _layer(
    algorithm: Linear, activation: Any, x: Array, weight: Array, epilogue: Epilogue
) -> Array:
    return algorithm.forward(x, weight, epilogue, activation)


def _forward(
    algorithm: Linear, activation: Activation | None, x: Array, weight: Array, epilogue: Epilogue
) -> tuple[Array, Any]:
    bias, residual, numbers = epilogue
    if activation is None or activation.is_relu:
        y = algorithm.forward(x, weight, epilogue, activation)
        before = y if activation else None
    else:
        before = algorithm.forward(x, weight, Epilogue(bias, residual), None)
        y = pointwise.finished(before, Epilogue(numbers=numbers), activation)
    # An empty tuple says that there is a residual, without keeping it.
    return y, (x, weight, before, Epilogue(bias, None if residual is None else (), numbers))


def _backward(algorithm: Linear, activation: Any, saved: Any, dy: Array) -> tuple[Any, ...]:
    x, weight, before, (bias, residual, numbers) = saved
    dy, sums = pointwise.pulled_back(dy, before, numbers, activation)
    to_epilogue = Epilogue(
        None if bias is None else sums, None if residual is None else dy, (None,) * len(numbers)
    )
    return algorithm.to_input(dy, weight), algorithm.to_weight(x, dy), to_epilogue


_layer.defvjp(_forward, _backward)


@with_epilogue("_linear_on_cpu", operands=3)
def linear(
    x: Array, weight: Array, bias: Array | None, *rest: Any, algorithm: Linear, activation: Any
) -> Array:
    bias = None if bias is None else bias.reshape(-1)
    return _layer(algorithm, activation, x, weight, Epilogue(bias, *rest))
