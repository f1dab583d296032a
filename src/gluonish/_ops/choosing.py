"""Samplers that choose among finitely many things: integers, classes, subsets and orders."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.lax import stop_gradient

from gluonish._core.base.errors import MXNetError, MXNetValueError
from gluonish._core.ir import random_bits
from gluonish._core.ir.array_type import DTypeLike, Shape, is_float
from gluonish._core.ir.checks import require
from gluonish._core.ir.registry import Op, one_key, op
from gluonish._core.ir.traits import Dtypes, numbered_outputs
from gluonish._ops.common import as_float, available, cast, index_dtype, positions, widened
from gluonish._ops.half import gradients_in_float32
from gluonish._ops.sorting import largest_positions
from gluonish._ops.variates import Noise, binomial

SUM_TOLERANCE = 1e-5  # by which rounding may take a sum of probabilities past 1
_FEW_CLASSES = 32  # up to here, comparing with every class beats a binary search
MOST_PACKED = 2**21  # items whose 42-bit tickets are expected to tie less than once
_MANY_CLASSES = 256  # beyond this, float32 would give each class too few distinct variates


def _high_word(a: jax.Array, b: jax.Array) -> jax.Array:
    """The upper half of the double-width product of unsigned integers."""
    half = a.dtype.itemsize * 4
    mask = a.dtype.type(2**half - 1)
    a1, a0, b1, b0 = a >> half, a & mask, b >> half, b & mask
    middle = a1 * b0 + (a0 * b0 >> half)
    return a1 * b1 + (middle >> half) + ((a0 * b1 + (middle & mask)) >> half)


def _below(key: jax.Array, span: jax.Array, shape: Shape) -> jax.Array:
    """Integers under the unsigned ``span``, where 0 stands for the whole range of its dtype.

    It scales a fraction two words long. A remainder, as JAX takes, favours low numbers in a
    wide span, some of them twofold.
    """
    upper, lower = random_bits.bits(key, (2, *shape), span.dtype)
    partial = upper * span
    carries = partial + _high_word(lower, span) < partial
    return jnp.where(span == 0, upper, _high_word(upper, span) + carries)


@op("_random_randint", draws=one_key, dtypes=Dtypes("int32"))
def randint(
    low: jax.Array, high: jax.Array, *, shape: Shape, dtype: DTypeLike, key: jax.Array
) -> jax.Array:
    word = np.uint64 if np.dtype(dtype).itemsize == 8 else np.uint32
    low, high = cast(low, word), cast(high, word)
    return cast(low + _below(key, high - low, shape), dtype)


def _order(key: jax.Array, count: Any) -> jax.Array:
    """The integers under ``count`` in a random order, by sorting tickets too long to tie."""
    if isinstance(count, int) and count <= MOST_PACKED and available(np.uint64).itemsize == 8:
        # One array sorts several times faster than three, so a ticket's low bits hold its owner.
        mask = np.uint64(2 ** count.bit_length() - 1)
        tickets = random_bits.bits(key, (count,), np.uint64) & ~mask
        return cast(
            jax.lax.sort(tickets | jnp.arange(count, dtype=np.uint64), is_stable=False) & mask,
            np.int32,
        )
    first, second = random_bits.bits(key, (2, count), np.uint32)
    return jax.lax.sort((first, second, positions((count,))), num_keys=2)[2]


def _check_has_axis(x: jax.Array, name: str) -> None:
    if not x.ndim:
        raise MXNetValueError(f"{name} must have at least one axis.", got="a 0-d array")


@op("_shuffle", draws=one_key, aliases=("shuffle",), same_shape=(0,))
def shuffle(data: jax.Array, *, key: jax.Array) -> jax.Array:
    _check_has_axis(data, "the array")
    return jnp.take(data, _order(key, data.shape[0]), 0, mode="clip")


def _precision(classes: Any, dtype: DTypeLike = np.float32) -> np.dtype:
    return available(np.float64 if dtype == np.float64 or classes > _MANY_CLASSES else np.float32)


def _shares(
    *, shape: Shape, classes: Any, key: jax.Array, dtype: DTypeLike = np.float32
) -> jax.Array:
    """The random fractions by which ``_quantiles`` picks among so many classes."""
    return Noise(key, shape, _precision(classes, dtype)).uniform()


SHARES = Op("_shares", _shares, draws=one_key)


def _quantiles(weights: jax.Array, shares: jax.Array) -> jax.Array:
    """For each share, the position at which its row of weights passes that share of its total."""
    *rows, classes = weights.shape
    weights = cast(weights, shares.dtype)
    # A parallel running sum rounds unevenly, which must not open a gap for a weight of zero.
    ends = jax.lax.cummax(jnp.where(weights > 0, weights.cumsum(-1), 0), len(rows))
    target = shares * jax.lax.slice_in_dim(ends, classes - 1, classes, axis=-1)
    if classes <= _FEW_CLASSES or shares.shape[-1] == 1:
        return (ends[..., None, :-1] <= target[..., None]).sum(-1, index_dtype(classes))
    found = jnp.zeros(target.shape, index_dtype(2 * classes))
    for bit in reversed(range((classes - 1).bit_length())):
        further = jnp.minimum(found + 2**bit, classes - 1)
        is_past = jnp.take_along_axis(ends, further - 1, -1, mode="clip") <= target
        found = jnp.where(is_past, further, found)
    return found


def _classes(
    key: jax.Array, weights: jax.Array, count: Any, quantiles: Callable[..., Any] = _quantiles
) -> jax.Array:
    """``count`` positions for each row of ``weights``, each as likely as its share of the row."""
    *rows, classes = weights.shape
    shares = _shares(shape=(*rows, count), classes=classes, key=key, dtype=weights.dtype)
    return quantiles(stop_gradient(weights), shares)


def _distinct_classes(key: jax.Array, weights: jax.Array, count: int) -> jax.Array:
    """Draws without replacement: the order in which exponential clocks of these rates ring."""
    noise = Noise(key, weights.shape, _precision(weights.shape[-1], weights.dtype))
    log_times = jnp.log(noise.exponential()) - jnp.log(cast(stop_gradient(weights), noise.dtype))
    return largest_positions(-log_times, count)


@op("_npi_choice", draws=one_key, fixed_shapes=True)
def choice(
    items: jax.Array | None,
    p: jax.Array | None,
    *,
    a: int | None,
    size: Shape,
    replace: bool,
    key: jax.Array,
) -> jax.Array:
    """Draws from the first axis of ``items``, or else from the integers under ``a``."""
    if items is not None:
        _check_has_axis(items, "a")
    population: Any = a if items is None else items.shape[0]
    count = math.prod(size)
    if p is not None and p.shape != (population,):
        raise MXNetValueError("p does not fit a.", expected=f"shape ({population},)", got=p.shape)
    if count and (population <= 0 or (count > population and not replace)):
        raise MXNetValueError(
            "there are too few items to choose from.",
            expected=f"at least {1 if replace else count}",
            got=population,
            fix="" if replace else "ask for fewer, or pass replace=True",
        )
    if not count:
        chosen = jnp.zeros(0, np.int32)
    elif p is not None:
        chosen = (_classes if replace else _distinct_classes)(key, p, count)
    elif replace:
        word = np.uint32 if population < 2**31 else np.uint64
        chosen = _below(key, jnp.asarray(population, available(word)), (count,))
    else:
        chosen = _order(key, population)[:count]
    if items is None:
        return cast(chosen, np.int64).reshape(size)
    return gradients_in_float32(jnp.take)(
        items, cast(chosen, index_dtype(population)).reshape(size), axis=0, mode="clip"
    )


def _check_has_classes(p: jax.Array) -> None:
    if not p.ndim or p.shape[-1] == 0:
        raise MXNetValueError(
            "there are no classes to draw from.",
            expected="probabilities along the last axis",
            got=f"shape {p.shape}",
        )


def _largest_whole_number(dtype: np.dtype) -> int:
    """How far ``dtype`` can count without a gap."""
    if is_float(dtype):
        return 2 ** (jnp.finfo(dtype).nmant + 1)
    return 1 if dtype == bool else np.iinfo(dtype).max


@op(
    "_sample_categorical",
    draws=one_key,
    outputs=lambda attrs: numbered_outputs(2) if attrs.get("get_prob") else ["output"],
    dtypes=Dtypes("int32", like_inputs=(1,)),
)
def categorical(
    data: jax.Array,
    *,
    shape: Shape,
    get_prob: bool,
    dtype: DTypeLike,
    key: jax.Array,
    quantiles: Callable[..., Any] = _quantiles,
) -> Any:
    _check_has_classes(data)
    *rows, classes = data.shape
    if classes - 1 > _largest_whole_number(np.dtype(dtype)):
        raise MXNetError(f"{np.dtype(dtype)} cannot number {classes} classes.", fix="use int32")
    chosen = _classes(key, data, math.prod(shape), quantiles)
    shape = (*rows, *shape) or (1,)
    samples = cast(chosen, dtype).reshape(shape)
    if not get_prob:
        return samples
    chances = cast(jnp.take_along_axis(widened(data), chosen, -1, mode="clip"), data.dtype)
    return samples, jnp.log(chances).reshape(shape)


@op("_sample_multinomial", draws=one_key)
def multinomial(
    n: jax.Array,
    p: jax.Array,
    *,
    shape: Shape,
    dtype: DTypeLike,
    key: jax.Array,
    at_most: int | None = None,
    checks_sum: bool = False,
) -> jax.Array:
    """How many of ``n`` trials fall in each class; the last class takes what the others leave.

    Given a small bound on ``n``, it makes each trial. Otherwise it draws a binomial for each class.
    """
    _check_has_classes(p)
    *rows, classes = p.shape
    if n.shape not in ((), tuple(rows)):
        raise MXNetError("n does not fit p.", expected=f"shape {tuple(rows)}", got=n.shape)
    if checks_sum:
        limit = 1 + max(SUM_TOLERANCE, float(jnp.finfo(as_float(p).dtype).eps))
        total = cast(p, np.float64).sum(-1)
        require(
            lambda: total <= limit,
            "pvals must sum to 1 at most, but sum to {}.",
            total,
            error=MXNetValueError,
        )
    n, p = stop_gradient(n), cast(stop_gradient(p), np.float64)
    repeats = math.prod(shape)
    left = jnp.maximum(1 - p[..., :-1].sum(-1, keepdims=True), 0)
    # What rounding leaves over must not go to a class that was given no chance.
    left = jnp.where((p[..., -1:] == 0) & (left < 1e-6), 0, left)
    p = jnp.concatenate([p[..., :-1], left], -1)
    if at_most is None:
        counts = _counts_by_class(key, n, p, (*rows, repeats))
    else:
        chosen = _classes(key, p, repeats * at_most).reshape(*rows, repeats, at_most, 1)
        is_made = jnp.arange(at_most, dtype=np.int32)[:, None] < n[..., None, None, None]
        counts = ((chosen == jnp.arange(classes, dtype=np.int32)) & is_made).sum(-2, np.int32)
    return cast(counts, dtype).reshape(*rows, *shape, classes)


def _counts_by_class(key: jax.Array, n: jax.Array, p: jax.Array, shape: Shape) -> jax.Array:
    """Halve the classes again and again, sharing each part's trials between its two halves."""
    classes = p.shape[-1]
    levels = (classes - 1).bit_length()
    p = jnp.pad(p, [(0, 0)] * (p.ndim - 1) + [(0, 2**levels - classes)])[..., None, :]
    # Every level has one layout, so that one loop serves: a part is held at its first class.
    shares = []
    for level in range(levels):
        halves = p.reshape(*p.shape[:-1], 2**level, 2, 2 ** (levels - level - 1)).sum(-1)
        whole = halves.sum(-1)
        share = jnp.where(whole > 0, halves[..., 1] / whole, 0)
        shares.append(jnp.repeat(share, 2 ** (levels - level), -1))
    counts = jnp.zeros((*shape, 2**levels), p.dtype).at[..., 0].set(cast(n, p.dtype)[..., None])

    def divide(counts: jax.Array, level: Any) -> tuple[jax.Array, None]:
        key_data, share, distance = level
        moved = binomial(Noise(random_bits.as_key(key_data), counts.shape, p.dtype), counts, share)
        return counts - moved + jnp.roll(moved, distance, -1), None

    distances = 2 ** np.arange(levels, dtype=np.int32)[::-1]
    keys = jax.random.key_data(jax.random.split(key, levels))
    if levels > 2:
        return jax.lax.scan(divide, counts, (keys, jnp.stack(shares), distances))[0][..., :classes]
    for step in zip(keys, shares, distances, strict=True):  # few enough to run uncompiled
        counts = divide(counts, step)[0]
    return counts[..., :classes]


@op("_sample_zipfian", draws=one_key)
def zipfian(
    true_classes: jax.Array, *, num_sampled: int, range_max: int, key: jax.Array
) -> tuple[jax.Array, ...]:
    """Log-uniform classes, and how often the true ones and they are expected among them."""
    if range_max < 1:
        raise MXNetValueError("bad range_max.", expected="1 or more", got=range_max)
    span = math.log1p(range_max)
    sampled = jnp.expm1(Noise(key, (num_sampled,), np.float64).uniform() * span)
    sampled = jnp.minimum(jnp.floor(sampled), range_max - 1)

    def expected_count(classes: jax.Array) -> jax.Array:
        return jnp.log1p(1 / (cast(classes, np.float64) + 1)) * (num_sampled / span)

    return cast(sampled, np.int64), expected_count(true_classes), expected_count(sampled)


@op(
    "_sample_unique_zipfian",
    draws=one_key,
    fixed_shapes=True,
    outputs=numbered_outputs(2),
    dtypes=Dtypes("int64"),
)
def unique_zipfian(*, range_max: int, shape: Shape, key: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Rows of distinct log-uniform classes, and how many draws each row took."""
    if len(shape) != 2 or not 0 < shape[1] <= range_max:
        expected = f"(rows, classes), with 1 to {range_max} classes"
        raise MXNetValueError("bad shape.", expected=expected, got=shape)
    count = shape[1]

    def draw_more(state: Any) -> Any:
        first_seen, drawn, key = state
        key, own = jax.random.split(key)
        spread = jnp.exp(jax.random.uniform(own, (count,), np.float32) * math.log(range_max))
        classes = cast(jnp.round(spread), np.int32) - 1
        turns = drawn + jnp.arange(count, dtype=np.int32)
        return first_seen.at[classes].min(turns, mode="clip"), drawn + count, key

    def row(key: jax.Array) -> tuple[jax.Array, jax.Array]:
        never = np.iinfo(np.int32).max
        start = (jnp.full(range_max, never, np.int32), np.int32(0), key)
        first_seen, *_ = jax.lax.while_loop(
            lambda state: (state[0] < never).sum() < count, draw_more, start
        )
        turns, classes = jax.lax.top_k(-first_seen, count)
        return cast(classes, np.int64), cast(1 - turns[-1], np.int64)

    return jax.lax.map(row, jax.random.split(key, shape[0]))
