"""LayerNorm and RMSNorm over the last axis, on their kernels."""

from __future__ import annotations

import functools
from typing import Any

import jax
from jax import Array

from gluonish._core.ir.registry import Op
from gluonish._kernels.sequences import layer_norm as kernels


@functools.partial(jax.custom_vjp, nondiff_argnums=(3,))
def _normalized(x: Array, gamma: Array, beta: Array | None, eps: float) -> Array:
    return kernels.normalize(x, gamma, beta, eps)[0]


def _forward(x: Array, gamma: Array, beta: Array | None, eps: float) -> tuple[Array, Any]:
    y, statistics = kernels.normalize(x, gamma, beta, eps)
    return y, (x, gamma, statistics)


_normalized.defvjp(_forward, lambda eps, saved, dy: kernels.gradients(dy, *saved))

LAYER_NORM = Op(
    "_layer_norm_on_cpu", lambda x, gamma, beta=None, *, eps: _normalized(x, gamma, beta, eps)
)
