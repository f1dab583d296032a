"""Convolution and its transpose as operators over a ``Kernel``, for training and for inference."""

from __future__ import annotations

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from gluonish._core.ir.registry import Op
from gluonish._passes.forms.kernels import Kernel
from gluonish._passes.forms.storing import stored, with_bias


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _convolved(kernel: Kernel, x: Array, weight: Array) -> Array:
    return _convolved_forward(kernel, x, weight)[0]


def _convolved_forward(kernel: Kernel, x: Array, weight: Array) -> tuple[Array, Any]:
    x = kernel.gathered(x)
    return kernel.forward(x, kernel.arranged(weight)), (x, weight)


def _convolved_backward(kernel: Kernel, saved: Any, dy: Array) -> tuple[Array, Array]:
    # Or XLA would transpose the image and the weight for this pass early, and hold them until now.
    (x, weight), dy = stored((saved, dy))
    return kernel.to_input(dy, weight), kernel.to_weight(x, dy)


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _transposed(kernel: Kernel, x: Array, weight: Array) -> Array:
    return kernel.to_input(x, weight)


def _transposed_backward(kernel: Kernel, saved: Any, dy: Array) -> tuple[Array, Array]:
    (x, weight), dy = stored((saved, dy))
    return _convolved(kernel, dy, weight), kernel.to_weight(kernel.gathered(dy), x)


_convolved.defvjp(_convolved_forward, _convolved_backward)
_transposed.defvjp(lambda kernel, *xs: (_transposed(kernel, *xs), xs), _transposed_backward)


def _biased(form: Any, x: Array, weight: Array, bias: Array | None, *, kernel: Kernel) -> Array:
    y = form(kernel, x, weight)
    return y if bias is None else with_bias(y, bias)


def _prepare(
    weight: Array,
    bias: Array | None,
    *norm: Array,
    kernel: Kernel,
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
    return kernel.arranged(weight), bias


def _infer(x: Array, arranged: Array, bias: Array, *, kernel: Kernel) -> Array:
    return kernel.forward(kernel.gathered(x), arranged) + bias


CONVOLUTION = Op("_convolution_on_cpu", functools.partial(_biased, _convolved))
DECONVOLUTION = Op("_deconvolution_on_cpu", functools.partial(_biased, _transposed))
PREPARE = Op("_prepared_weight", _prepare, prepacks=True)
PREPARED_CONVOLUTION = Op("_prepared_convolution", _infer)
