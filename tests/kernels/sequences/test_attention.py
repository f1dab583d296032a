"""Attention's kernels, against `DotProductAttention`."""

import functools

import jax
import numpy as np
import pytest

from gluonish._core.ir.random_bits import as_key
from gluonish._kernels.common.views import View
from gluonish._kernels.sequences import attention as kernels
from gluonish._kernels.sequences.attention import Arrays, Dropout, Geometry
from gluonish._ops.nn.attention import attention
from tests.kernels.support import SEEDS, assert_close, normal, plainly, spoilt

BATCH, HEADS, RATE = 2, 3, 0.25
KEY = np.array([2026, 4_000_000_000], "uint32")


def by_heads(x):
    split = View.of((*x.shape[:2], HEADS, x.shape[2] // HEADS)).transposed((0, 2, 1, 3))
    return split.reshaped((BATCH * HEADS, *split.shape[2:]))


@functools.cache
def case(seed, is_masked):
    random = np.random.default_rng([seed, is_masked])
    queries, keys = (110, 150) if seed == 0 else random.choice([1, 7, 16, 50], 2)
    units = HEADS * random.choice([5, 32, 140])
    q, k, v, dy = (normal(random, BATCH, n, units) for n in (queries, keys, keys, queries))
    if seed % 2 and not is_masked:  # the kernel never reads a key that a whole band does not see
        k[0], v[1] = spoilt(random, k[0]), spoilt(random, v[1])
    mask = lengths = None
    if is_masked:
        mask = normal(random, BATCH, HEADS, queries, keys)
        mask[random.random(mask.shape) < 0.2] = -np.inf
        lengths = random.uniform(-1, keys + 2, (BATCH, queries)).astype("float32")
    attrs = {
        "num_heads": HEADS,
        "causal": False,
        "window": None,
        "dropout": RATE,
        "training": is_masked,
    }

    def both(dy, *arrays):
        key = as_key(KEY) if is_masked else None
        given = None if lengths is None else jax.numpy.asarray(lengths)
        y, pull = jax.vjp(lambda *xs: attention(*xs, given, None, None, key=key, **attrs), *arrays)
        return y, pull(dy)

    return (q, k, v, dy, mask, lengths), plainly(both, dy, q, k, v, mask)


@pytest.mark.parametrize("is_masked", [False, True])
def test_results_and_gradients(processor, is_masked):
    for seed in range(SEEDS):
        (q, k, v, dy, mask, lengths), (expected, gradients) = case(seed, is_masked)
        arrays, views, dropout = Arrays(q, k, v), list(map(by_heads, (q, k, v, q))), None
        if is_masked:
            arrays = Arrays(q, k, v, None, mask, mask > -np.inf, None, lengths)
            shape = BATCH * HEADS, *mask.shape[2:]
            limits = View.of((BATCH, 1, shape[1])).broadcast(mask.shape[:3])
            views += [View.of(shape), View.of(shape), None, limits.reshaped((*shape[:2], 1))]
            dropout = Dropout.of(KEY, RATE)
        geometry = Geometry.of(Arrays(*views))
        scale = np.array(geometry.features**-0.5, "float32")
        operands = arrays, q.shape, geometry, scale, dropout
        y, saved = kernels.attend(*operands, saves=seed % 3 > 0)
        assert_close(y, expected)
        given = arrays._replace(result=dy)
        found = kernels.gradients(given, saved, geometry, scale, dropout, to_scores=is_masked)
        assert_close([*found[:3], found[3].reshape(mask.shape) if is_masked else None], gradients)
