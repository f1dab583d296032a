"""The time value of money. Cash paid out is negative, and ``when`` is 1 for payment in advance.

The annuity functions each solve ``fv + pv * growth + pmt * annuity == 0`` for one of its terms.
"""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gluonish._core.ir.array_type import is_float
from gluonish._core.ir.registry import op
from gluonish._ops.common import broadcast_shape, cast, check_vector, is_number
from gluonish._ops.half import in_float32


def _amounts(*operands: jax.Array) -> list[jax.Array]:
    """The operands in the dtype of the float arrays among them, or else in float64."""
    floats = [x for x in operands if is_float(x.dtype) and not is_number(x)]
    dtype = jnp.result_type(*floats) if floats else np.float64
    return [cast(x, dtype) for x in operands]


def _factors(rate: jax.Array, nper: jax.Array, when: jax.Array) -> tuple[jax.Array, jax.Array]:
    """What 1 now, and 1 in each period, are worth after ``nper`` periods."""
    gain = jnp.expm1(nper * jnp.log1p(rate))
    # Near a rate of 0 the quotient loses its slope to rounding, and its series does not.
    is_small = jnp.abs(rate) * (1 + jnp.abs(nper)) < float(jnp.finfo(rate.dtype).eps) ** (1 / 3)
    series = nper * (1 + (nper - 1) * rate / 2 * (1 + (nper - 2) * rate / 3))
    annuity = jnp.where(is_small, series, gain / jnp.where(is_small, 1, rate))
    return gain + 1, (1 + rate * when) * annuity


def _terms(*operands: jax.Array) -> list[jax.Array]:
    shape = broadcast_shape(*(x.shape for x in operands))
    return [jnp.broadcast_to(x, shape) for x in _amounts(*operands)]


@op("_npi_pv")
@in_float32
def present_value(*operands: jax.Array) -> jax.Array:
    rate, nper, pmt, fv, when = _terms(*operands)
    growth, annuity = _factors(rate, nper, when)
    return -(fv + pmt * annuity) / growth


@op("_npi_pmt")
@in_float32
def payment(*operands: jax.Array) -> jax.Array:
    rate, nper, pv, fv, when = _terms(*operands)
    growth, annuity = _factors(rate, nper, when)
    return -(fv + pv * growth) / annuity


@op("_npi_ppmt")
@in_float32
def principal_payment(*operands: jax.Array) -> jax.Array:
    rate, per, nper, pv, fv, when = _terms(*operands)
    total = payment(rate, nper, pv, fv, when)
    growth, annuity = _factors(rate, per - 1, when)
    interest = -(pv * growth + total * annuity) * rate / (1 + rate * when)
    return total - jnp.where((when == 1) & (per == 1), 0, interest)


@op("_npi_rate")
@in_float32
def interest_rate(*operands: jax.Array, maxiter: int) -> jax.Array:
    """Newton's method from ``guess``; NaN where its steps do not fall below ``tol``."""
    nper, pmt, pv, fv, when, guess, tol = _terms(*operands)

    def balance(rate: jax.Array) -> jax.Array:
        growth, annuity = _factors(rate, nper, when)
        return fv + pv * growth + pmt * annuity

    def newton(function: Any, rate: jax.Array) -> jax.Array:
        def is_unsettled(state: Any) -> jax.Array:
            return (state[0] < maxiter) & (jnp.abs(state[2]) >= tol).any()

        def improve(state: Any) -> Any:
            value, slope = jax.jvp(function, (state[1],), (jnp.ones_like(rate),))
            return state[0] + 1, state[1] - value / slope, value / slope

        start = np.int32(0), rate, jnp.full_like(rate, np.inf)
        _, found, step = jax.lax.while_loop(is_unsettled, improve, start)
        return jnp.where(jnp.abs(step) < tol, found, np.nan)

    return jax.lax.custom_root(balance, guess, newton, lambda line, y: y / line(jnp.ones_like(y)))


def _discounted(rate: jax.Array, values: jax.Array) -> jax.Array:
    check_vector("the cash flows", values)
    periods = jnp.arange(values.shape[0], dtype=values.dtype)
    return (values / (1 + rate[..., None]) ** periods).sum(-1)


@op("_npi_npv")
@in_float32
def net_present_value(rate: jax.Array, values: jax.Array) -> jax.Array:
    return _discounted(*_amounts(rate, values))


@op("_npi_mirr")
@in_float32
def modified_return(*operands: jax.Array) -> jax.Array:
    values, finance_rate, reinvest_rate = _amounts(*operands)
    gains = _discounted(reinvest_rate, jnp.where(values > 0, values, 0))
    costs = _discounted(finance_rate, jnp.where(values < 0, -values, 0))
    periods = jnp.asarray(values.size - 1, values.dtype)
    result = (gains / costs) ** (1 / periods) * (1 + reinvest_rate) - 1
    return jnp.where((gains > 0) & (costs > 0), result, np.nan)
