"""The parts of LAMB and LARS that MXNet offers as operators of their own."""

from __future__ import annotations

import jax.numpy as jnp
from jax import Array

from gluonish._core.ir.registry import op
from gluonish._core.ir.traits import ALL_INPUTS, Precision
from gluonish._ops.common import cast, check_same_shape, widened
from gluonish._ops.updates import rules


def _numbers(like: Array, **given: Array | None) -> rules.Numbers:
    return rules.Numbers({k: cast(x, like.dtype) for k, x in given.items() if x is not None})


@op(
    "lamb_update_phase1",
    writes=lambda attrs: (2, 3),
    fixed_shapes=True,
    precision=Precision.UNCHANGED,
)
def lamb_phase1(
    weight: Array, grad: Array, mean: Array, var: Array, *numbers: Array, names: tuple[str, ...]
) -> tuple[Array, ...]:
    for other in (grad, mean, var):
        check_same_shape(weight, other)
    wide = widened(weight)
    grad, *state = (cast(x, wide.dtype) for x in (grad, mean, var))
    h = _numbers(wide, **dict(zip(names, numbers, strict=True)))
    direction, moments = rules.lamb_direction(wide, grad, tuple(state), h)
    return cast(direction, weight.dtype), *(cast(x, mean.dtype) for x in moments)


@op("lamb_update_phase2", fixed_shapes=True, precision=Precision.UNCHANGED)
def lamb_phase2(
    weight: Array, g: Array, r1: Array, r2: Array, lr: Array, lower: Array, upper: Array
) -> Array:
    check_same_shape(weight, g)
    wide = widened(weight)
    h = _numbers(wide, lr=lr, lower_bound=lower, upper_bound=upper)
    r1, r2 = (cast(r.reshape(()), wide.dtype) for r in (r1, r2))
    rate = rules.lamb_rate(r1, r2, h)
    return cast(wide - rate * cast(g, wide.dtype), weight.dtype)


@op("multi_lars", fixed_shapes=True, precision=Precision.UNCHANGED, same_shape=ALL_INPUTS)
def multi_lars(
    lrs: Array, weights: Array, grads: Array, wds: Array, eta: Array, eps: Array, rescale: Array
) -> Array:
    h = _numbers(lrs, wd=wds, eta=eta, epsilon=eps, rescale_grad=rescale)
    return lrs * rules.lars_factor(jnp.sqrt(weights), h.rescale_grad * jnp.sqrt(grads), h)
