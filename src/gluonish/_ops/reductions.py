"""Operators that reduce axes, or accumulate along one."""

from __future__ import annotations

import builtins
import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gluonish._core.base import tuning
from gluonish._core.base.errors import MXNetError, MXNetValueError, check_choice
from gluonish._core.ir.array_type import DTypeLike, is_float
from gluonish._core.ir.checks import require
from gluonish._core.ir.registry import Op, op
from gluonish._core.ir.traits import Kind, Precision, numbered_outputs
from gluonish._ops import unary
from gluonish._ops.common import (
    Axes,
    Rules,
    along,
    as_float,
    as_numpy_float,
    available,
    broadcast_shape,
    cast,
    check_axes,
    computed_once,
    index_dtype,
    positions,
    quotient,
    root_of_squares,
    widened,
)

Reduced = tuple[int, ...]
# From this length on, two vectorized passes find a position sooner than XLA's argmax does.
_LONG = 128


def reduced_axes(x: jax.Array, axis: Axes, rules: Rules = "np", exclude: bool = False) -> Reduced:
    """The axes that a reduction removes."""
    if rules == "nd" and axis in (None, ()):
        return tuple(range(x.ndim))
    if not x.ndim and axis in (0, -1, (0,), (-1,)):
        return ()
    axes = check_axes(axis, x.ndim)
    return tuple(i for i in range(x.ndim) if i not in axes) if exclude else axes


def shaped(result: jax.Array, axes: Reduced, keepdims: bool, rules: Rules = "np") -> jax.Array:
    """A result that has lost ``axes``, in its final shape. A classic array is never 0-d."""
    if keepdims:
        result = jnp.expand_dims(result, axes)
    return result.reshape(1) if rules == "nd" and not result.ndim else result


def _reduction(
    name: str, *, takes_rules: bool = False, **traits: Any
) -> Callable[[Callable[..., Any]], Op]:
    """Make an operator of ``function(x, axes, *inputs, **attrs)``, which drops those axes."""

    def register(function: Callable[..., Any]) -> Op:
        def apply(
            x: jax.Array,
            *inputs: Any,
            axis: Axes = None,
            keepdims: bool = False,
            exclude: bool = False,
            rules: Rules = "np",
            **attrs: Any,
        ) -> jax.Array:
            axes = reduced_axes(x, axis, rules, exclude)
            if takes_rules:
                attrs["rules"] = rules
            return shaped(function(x, axes, *inputs, **attrs), axes, keepdims, rules)

        return op(name, kind=Kind.REDUCTION, **traits)(apply)

    return register


def element_count(x: jax.Array, axes: Reduced) -> Any:
    """How many elements go into each result of a reduction."""
    return math.prod(x.shape[axis] for axis in axes)


def _included(x: jax.Array, where: jax.Array | None, skips_nan: bool) -> jax.Array | None:
    """Which elements take part, or None if all do."""
    if where is not None:
        if broadcast_shape(x.shape, where.shape) != x.shape:
            raise MXNetValueError(
                "where= has too many elements.", expected=x.shape, got=where.shape
            )
        where = jnp.broadcast_to(cast(where, bool), x.shape)
    if skips_nan and is_float(x.dtype):
        return x == x if where is None else where & (x == x)
    return where


def _filled(x: jax.Array, included: jax.Array | None, neutral: Any) -> jax.Array:
    return x if included is None else jnp.where(included, x, jnp.asarray(neutral, x.dtype))


def _total_dtype(x: jax.Array, dtype: DTypeLike, widens: bool) -> DTypeLike:
    """The dtype of a sum or product. NumPy ``widens`` every integer, and MXNet only bool."""
    if dtype is not None:
        return dtype
    if x.dtype == bool or (widens and not is_float(x.dtype)):
        return np.uint64 if x.dtype.kind == "u" else np.int64
    return x.dtype


def _accumulator(x: jax.Array, dtype: DTypeLike) -> jax.Array:
    """``x`` in a dtype that loses nothing on the way to a result in ``dtype``."""
    if is_float(x.dtype) or is_float(dtype):
        return widened(cast(x, jnp.promote_types(x.dtype, available(dtype))))
    return cast(x, np.int64 if np.dtype(dtype) == bool else dtype)


def _total(name: str, ufunc: Any, *, skips_nan: bool = False) -> Op:
    @_reduction(name, takes_rules=True, precision=Precision.FULL)
    def total(
        x: jax.Array,
        axes: Reduced,
        initial: jax.Array | None = None,
        where: jax.Array | None = None,
        *,
        dtype: DTypeLike = None,
        rules: Rules,
    ) -> jax.Array:
        dtype = x.dtype if rules == "nd" else _total_dtype(x, dtype, widens=skips_nan)
        terms = _accumulator(_filled(x, _included(x, where, skips_nan), ufunc.identity), dtype)
        result = ufunc.reduce(terms, axes, terms.dtype)
        return cast(result if initial is None else ufunc(result, cast(initial, terms.dtype)), dtype)

    return total


sum = _total("_npi_sum", jnp.add)
nansum = _total("nansum", jnp.add, skips_nan=True)
# JAX differentiates a product without dividing, so zeros among the factors do no harm.
prod = _total("_npi_prod", jnp.multiply)
nanprod = _total("nanprod", jnp.multiply, skips_nan=True)


def _average(x: jax.Array, axes: Reduced, included: jax.Array | None, ddof: Any = 0) -> jax.Array:
    if included is None:
        count = jnp.asarray(element_count(x, axes), x.dtype)
    else:
        count = cast(included.sum(axes, index_dtype(element_count(x, axes))), x.dtype)
    return quotient(
        _filled(x, included, 0).sum(axes), jnp.maximum(count - ddof, 0) if ddof else count
    )


@_reduction("_npi_mean", takes_rules=True, precision=Precision.FULL)
def mean(x: jax.Array, axes: Reduced, *, dtype: DTypeLike = None, rules: Rules) -> jax.Array:
    if dtype is None and rules == "np":
        dtype = widened(as_float(x)).dtype
    elif dtype is None:
        dtype = x.dtype if rules == "nd" else as_float(x).dtype
    terms = _accumulator(x, dtype if is_float(dtype) or is_float(x.dtype) else np.int64)
    if not is_float(terms.dtype):
        total = terms.sum(axes)
        return cast(jax.lax.div(total, jnp.full_like(total, element_count(x, axes))), dtype)
    return cast(_average(terms, axes, None), dtype)


@_reduction("_npi_nanmean", precision=Precision.FULL)
def nanmean(
    x: jax.Array, axes: Reduced, where: jax.Array | None = None, *, dtype: DTypeLike = None
) -> jax.Array:
    x = as_numpy_float(x)
    dtype = dtype or x.dtype
    return cast(_average(_accumulator(x, dtype), axes, _included(x, where, True)), dtype)


def _spread(name: str, finish: Callable[[jax.Array], jax.Array], *, skips_nan: bool = False) -> Op:
    @_reduction(name, precision=Precision.FULL)
    def spread(
        x: jax.Array,
        axes: Reduced,
        where: jax.Array | None = None,
        *,
        dtype: DTypeLike = None,
        ddof: float = 0,
    ) -> jax.Array:
        dtype = dtype or (as_numpy_float(x) if skips_nan else as_float(x)).dtype
        included = _included(x, where, skips_nan)
        x = _filled(as_float(_accumulator(x, dtype)), included, 0)
        deviations = _filled(x - jnp.expand_dims(_average(x, axes, included), axes), included, 0)
        return cast(finish(_average(deviations * deviations, axes, included, ddof)), dtype)

    return spread


var = _spread("_npi_var", lambda variance: variance)
std = _spread("_npi_std", root_of_squares)
nanvar = _spread("_npi_nanvar", lambda variance: variance, skips_nan=True)
nanstd = _spread("_npi_nanstd", root_of_squares, skips_nan=True)


@op("moments", precision=Precision.FULL, outputs=numbered_outputs(2))
def moments(x: jax.Array, *, axes: Axes = None, keepdims: bool = False) -> tuple[jax.Array, ...]:
    return tuple(f(x, axis=axes, keepdims=keepdims, dtype=x.dtype, rules="nd") for f in (mean, var))


@_reduction("norm", precision=Precision.FULL)
def norm(x: jax.Array, axes: Reduced, *, ord: int = 2, out_dtype: DTypeLike = None) -> jax.Array:
    check_choice("ord", ord, (1, 2), MXNetError)
    dtype = out_dtype or x.dtype
    terms = as_float(_accumulator(x, dtype))
    if ord == 1:
        return cast(unary.absolute(terms).sum(axes), dtype)
    return cast(root_of_squares((terms * terms).sum(axes)), dtype)


def _check_not_empty(x: jax.Array, axes: Reduced) -> None:
    if builtins.any(x.shape[axis] == 0 for axis in axes):
        raise MXNetValueError("an axis of length 0 has no extreme.", got=f"shape {x.shape}")


def _limit(dtype: np.dtype, *, lowest: bool) -> Any:
    """A value that no element of this dtype lies beyond."""
    if is_float(dtype):
        return -np.inf if lowest else np.inf
    if dtype == bool:
        return not lowest
    return np.iinfo(dtype).min if lowest else np.iinfo(dtype).max


def _is_first_extreme(x: jax.Array, axes: Reduced, largest: bool) -> jax.Array:
    """Marks one extreme over ``axes`` by its position, which no rounding can make it miss."""
    front = range(len(axes))
    moved = jnp.moveaxis(x, axes, front)
    lines = jax.lax.collapse(moved, 0, len(axes))
    first = (jax.lax.argmax if largest else jax.lax.argmin)(lines, 0, index_dtype(lines.shape[0]))
    return jnp.moveaxis((positions(lines.shape) == first[None]).reshape(moved.shape), front, axes)


def _extreme(name: str, *, largest: bool, skips_nan: bool = False) -> Op:
    reduce, choose = (jnp.max, jnp.fmax) if largest else (jnp.min, jnp.fmin)

    @_reduction(name)
    def extreme(
        x: jax.Array,
        axes: Reduced,
        initial: jax.Array | None = None,
        where: jax.Array | None = None,
    ) -> jax.Array:
        if initial is None:
            _check_not_empty(x, axes)
            if where is not None:
                raise MXNetValueError("where= could leave no element.", fix="give initial= too")
        neutral, included = _limit(x.dtype, lowest=largest), _included(x, where, skips_nan)
        is_plain = not tuning.is_tuned()  # as under a caller's own jit, which drops barriers

        @jax.custom_jvp
        def find(x: jax.Array) -> jax.Array:
            found = reduce(x, axes, initial=neutral)
            if skips_nan or not is_float(x.dtype):
                return found
            # XLA's vectorized reduction of a long axis loses NaN.
            return jnp.where((x != x).any(axes), jnp.nan, found)

        @find.defjvp
        def push(primals: Any, tangents: Any) -> tuple[jax.Array, jax.Array]:
            """Every tied element gets the whole gradient, where JAX would share it out."""
            x = computed_once(primals[0])
            found = find(x)
            chosen = x == jnp.expand_dims(found, axes)
            if is_plain and x.size:
                chosen |= _is_first_extreme(x, axes, largest) & ~jnp.isnan(x)
            return found, jnp.where(chosen, tangents[0], 0).sum(axes)

        result = find(_filled(x, included, neutral))
        if initial is not None:
            return choose(result, cast(initial, x.dtype))
        return result if included is None else _filled(result, included.any(axes), np.nan)

    return extreme


max = _extreme("_npi_max", largest=True)
min = _extreme("_npi_min", largest=False)
nanmax = _extreme("_npi_nanmax", largest=True, skips_nan=True)
nanmin = _extreme("_npi_nanmin", largest=False, skips_nan=True)


def _first_extreme(x: jax.Array, axis: int, largest: bool) -> jax.Array:
    length = x.shape[axis]
    if not isinstance(length, int) or length < _LONG or not tuning.is_tuned():
        return (jax.lax.argmax if largest else jax.lax.argmin)(x, axis, index_dtype(length))
    x = computed_once(jax.lax.stop_gradient(x))
    is_extreme = x == (jnp.max if largest else jnp.min)(x, axis, keepdims=True)
    places = positions(x.shape, axis)
    # The first NaN, if there is one, comes before every other candidate.
    candidates = jnp.where(x != x, places - length, jnp.where(is_extreme, places, length))
    return candidates.min(axis) % length


def _position(name: str, *, largest: bool, skips_nan: bool = False) -> Op:
    def apply(
        x: jax.Array, *, axis: int | None = None, keepdims: bool = False, rules: Rules = "np"
    ) -> jax.Array:
        line, position = along(x, axis)
        _check_not_empty(line, (position,))
        included = _included(line, None, skips_nan)
        line = _filled(line, included, _limit(x.dtype, lowest=largest))
        found = _first_extreme(line, position, largest)
        if included is not None:
            has_number = included.any(position)
            require(lambda: has_number, "a slice holds nothing but NaN.", error=MXNetValueError)
            found = _filled(found, has_number, -1)
        found = cast(found, x.dtype if rules == "nd" else np.int64)
        return shaped(found, reduced_axes(x, axis), keepdims, rules)

    return op(name, kind=Kind.REDUCTION)(apply)


argmax = _position("_npi_argmax", largest=True)
argmin = _position("_npi_argmin", largest=False)
nanargmax = _position("_npi_nanargmax", largest=True, skips_nan=True)
nanargmin = _position("_npi_nanargmin", largest=False, skips_nan=True)


@op("argmax_channel")
def argmax_channel(x: jax.Array) -> jax.Array:
    if x.ndim < 2:
        raise MXNetError("too few axes.", expected="at least 2", got=f"shape {x.shape}")
    return argmax(x, axis=1, rules="nd")


all = _reduction("_npi_all")(jnp.all)
any = _reduction("_npi_any")(jnp.any)


@op("_npx_constraint_check")
def constraint_check(x: jax.Array, *, msg: str) -> jax.Array:
    holds = all(x)
    require(lambda: holds, msg.replace("{", "{{").replace("}", "}}"), error=MXNetValueError)
    return holds


@_reduction("_npi_count_nonzero")
def count_nonzero(x: jax.Array, axes: Reduced) -> jax.Array:
    return cast(x, bool).sum(axes, available(np.int64))


@op("multi_all_finite")
def all_finite(so_far: jax.Array | None, *arrays: jax.Array) -> jax.Array:
    """1 if every element is finite and ``so_far``, if given, is not 0."""
    checks = [jnp.isfinite(x).all() for x in arrays]
    start = jnp.ones(1, bool) if so_far is None else so_far != 0
    return cast(functools.reduce(jnp.logical_and, checks, start), np.float32)


@op("multi_sum_sq")
def multi_sum_sq(*arrays: jax.Array) -> jax.Array:
    return jnp.stack([cast(jnp.square(widened(as_float(x))).sum(), np.float32) for x in arrays])


def _cumulative(name: str, scan: Any, *, widens: bool, nan_counts_as: int | None = None) -> Op:
    def apply(x: jax.Array, *, axis: int | None = None, dtype: DTypeLike = None) -> jax.Array:
        x, axis = along(x, axis)
        dtype = _total_dtype(x, dtype, widens)
        x = _filled(x, _included(x, None, nan_counts_as is not None), nan_counts_as)
        return cast(scan(_accumulator(cast(x, dtype), dtype), axis), dtype)

    return op(name, precision=Precision.FULL)(apply)


cumsum = _cumulative("_npi_cumsum", jax.lax.cumsum, widens=False)
cumprod = _cumulative("_npi_cumprod", jax.lax.cumprod, widens=True)
nancumsum = _cumulative("_npi_nancumsum", jax.lax.cumsum, widens=True, nan_counts_as=0)
nancumprod = _cumulative("_npi_nancumprod", jax.lax.cumprod, widens=True, nan_counts_as=1)
