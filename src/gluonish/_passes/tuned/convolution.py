"""Convolution and its transpose as operators over a ``Algorithm``, for training and for inference."""

from __future__ import annotations

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from gluonish._core.ir.registry import Op
from gluonish._passes.tuned.algorithms import Algorithm
from gluonish._passes.tuned.storing import stored, with_bias


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _convolved(algorithm: Algorithm, x: Array, weight: Array) -> Array:
    return _convolved_forward(algorithm, x, weight)[0]


def _convolved_forward(algorithm: Algorithm, x: Array, weight: Array) -> tuple[Array, Any]:
    x = algorithm.gathered(x)
    return algorithm.forward(x, algorithm.arranged(weight)), (x, weight)


def _convolved_backward(algorithm: Algorithm, saved: Any, dy: Array) -> tuple[Array, Array]:
    # Or XLA would transpose the image and the weight for this pass early, and hold them until now.
    (x, weight), dy = stored((saved, dy))
    return algorithm.to_input(dy, weight), algorithm.to_weight(x, dy)


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _transposed(algorithm: Algorithm, x: Array, weight: Array) -> Array:
    return algorithm.to_input(x, weight)


def _transposed_backward(algorithm: Algorithm, saved: Any, dy: Array) -> tuple[Array, Array]:
    (x, weight), dy = stored((saved, dy))
    return _convolved(algorithm, dy, weight), algorithm.to_weight(algorithm.gathered(dy), x)


_convolved.defvjp(_convolved_forward, _convolved_backward)
_transposed.defvjp(lambda algorithm, *xs: (_transposed(algorithm, *xs), xs), _transposed_backward)


def _biased(
    apply: Any, x: Array, weight: Array, bias: Array | None, *, algorithm: Algorithm
) -> Array:
    y = apply(algorithm, x, weight)
    return y if bias is None else with_bias(y, bias)


def _prepack(
    weight: Array,
    bias: Array | None,
    *norm: Array,
    algorithm: Algorithm,
    eps: float = 0,
    fix_gamma: bool = False,
) -> tuple[Array, Array]:
    """The arranged weight and the bias, with the BatchNorm of ``norm`` folded into them, if any."""
    bias = jnp.zeros(len(weight), weight.dtype) if bias is None else bias
    if norm:
        gamma, beta, mean, var = (x.astype(weight.dtype) for x in norm)
        scale = lax.rsqrt(var + eps) * (1 if fix_gamma else gamma)
        weight *= jnp.expand_dims(scale, range(1, weight.ndim))
        bias = (bias - mean) * scale + beta
    return algorithm.arranged(weight), bias


def _infer(x: Array, arranged: Array, bias: Array, *, algorithm: Algorithm) -> Array:
    return algorithm.forward(algorithm.gathered(x), arranged) + bias


CONVOLUTION = Op("_convolution_on_cpu", functools.partial(_biased, _convolved))
DECONVOLUTION = Op("_deconvolution_on_cpu", functools.partial(_biased, _transposed))
PREPACK = Op("_prepacked_weight", _prepack, prepacks=True)
PREPACKED_CONVOLUTION = Op("_prepacked_convolution", _infer)
