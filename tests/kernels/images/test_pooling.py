"""Pooling's kernels, against the plain operator and its gradient."""

import functools
import math

import jax
import numpy as np
import pytest

from gluonish._kernels.images import pooling as kernels
from gluonish._kernels.images.windows import Slide, Window
from gluonish._ops.nn.pooling import pooling
from gluonish._ops.nn.windows import LAYOUTS
from tests.kernels.support import SEEDS, assert_close, normal, plainly, spoilt


def plain(x, dy, **attrs):
    def both_ways(x, dy):
        y, pull_back = jax.vjp(lambda x: pooling(x, layout=LAYOUTS[x.ndim - 2][1], **attrs), x)
        return y, *pull_back(dy)

    return plainly(both_ways, x, dy)


@functools.cache
def case(kind, seed):
    random = np.random.default_rng([seed, *kind.encode()])
    rank, channels = seed % 3 + 1, [3, 17, 32, 70][seed % 4]
    kernel, stride = (tuple(random.integers(1, 5, rank).tolist()) for _ in range(2))
    pad = tuple(int(random.integers(k)) for k in kernel)
    size = [k + int(random.integers(90 // rank**2)) for k in kernel]
    window = Window.over(size, kernel, stride, [1] * rank, zip(pad, pad, strict=True))
    x = normal(random, 2, *size, channels).round()  # so that there are ties
    x[x < -1] = -np.inf if kind == "max" else -2
    x, dy = spoilt(random, x), spoilt(random, normal(random, 2, *window.counts, channels))
    return window, x, dy, plain(x, dy, kernel=kernel, stride=stride, pad=pad, pool_type=kind)


def maxima(x, window):
    """By NumPy, since XLA's vectorized maximum can lose a NaN."""
    padded = np.pad(x, [(0, 0), *window.edges, (0, 0)], constant_values=-np.inf)
    views = np.lib.stride_tricks.sliding_window_view(padded, window.kernel, range(1, x.ndim - 1))
    strided = views[:, *(slice(None, None, axis.stride) for axis in window)]
    return strided.max(tuple(range(x.ndim, views.ndim)))


def test_the_largest_of_any_window(processor):
    for seed in range(2 * SEEDS):
        window, x, dy, expected = case("max", seed)
        y, winners = kernels.largest(x, window, -math.inf, has_winners=True)
        np.testing.assert_array_equal(y, maxima(x, window))
        assert_close(kernels.to_winners(dy, winners, window), expected[1])


def test_the_mean_of_any_window(processor):
    for seed in range(2 * SEEDS):
        window, x, dy, expected = case("avg", seed)
        divisors = [np.full(axis.count, axis.kernel) for axis in window]
        found = kernels.total(x, window, divisors), kernels.to_terms(dy, window, divisors)
        assert_close(found, expected)


@pytest.mark.parametrize("kind", ["max", "avg"])
def test_a_whole_image(processor, kind):
    random = np.random.default_rng(0)
    for shape in [(3, 1, 5), (2, 30, 23, 70)]:
        x = spoilt(random, normal(random, *shape).round())
        x[0, ..., 1] = np.nan
        dy = normal(random, shape[0], *(1 for _ in shape[2:]), shape[-1])
        divisor = None if kind == "max" else math.prod(shape[1:-1])
        found = kernels.over_image(x, divisor)
        y, winners = found if kind == "max" else (found, None)
        reduce = np.max if kind == "max" else np.mean
        assert_close(y, reduce(x.astype(float), tuple(range(1, x.ndim - 1)), keepdims=True))
        _, dx = plain(x, dy, kernel=(), stride=(), pad=(), pool_type=kind, global_pool=True)
        assert_close(kernels.to_image(dy, shape, divisor, winners), dx)


def test_only_a_wide_window_is_taken_an_axis_at_a_time():
    small, wide = (Window([Slide(56, k, 1, 1, k // 2, k // 2)] * 2) for k in (3, 13))
    assert kernels.passes(small, 64) == [small]
    assert [step.kernel for step in kernels.passes(wide, 64)] == [(1, 13), (13, 1)]
