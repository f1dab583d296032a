"""Look-ups and sums by id, against the plain operators."""

import functools

import jax
import numpy as np
import pytest

from gluonish._kernels.arrays.lookups import coalesced, looked_up, summed_by_id
from gluonish._ops.nn.dense import embedding
from gluonish._ops.sparse import coalesce
from tests.kernels.support import SEEDS, assert_close, normal, plainly, spoilt


def some_ids(random, count, height, dtype):
    """With repeats, and with some out of range."""
    ids = random.choice(random.uniform(-2, height + 2, count), count)
    if dtype == "float32":
        ids[: count // 9] = random.choice([np.nan, np.inf, -np.inf, -0.5, 3e9], count // 9)
    return ids.astype(dtype)


def test_an_embedding_and_its_gradient(processor):
    def plain(table, ids, dy):
        y, pull = jax.vjp(functools.partial(embedding, ids), table)
        return y, *pull(dy)

    for seed in range(SEEDS):
        random, count = np.random.default_rng([seed, processor.lanes]), 2 + seed * 999
        height, width = (int(random.choice(sizes)) for sizes in ([1, 7, 900], [1, 19, 64]))
        ids = some_ids(random, count, height, ["int32", "float32"][seed % 2])
        table, dy = (spoilt(random, normal(random, n, width)) for n in (height, count))
        got = looked_up(table, ids), summed_by_id(dy, ids, height)
        assert_close(got, plainly(plain, table, ids, dy), 1e-6)


@pytest.mark.parametrize(
    ("count", "height", "dtype"),
    [(1, 1, "int64"), (50, 6, "float32"), (3000, 1024, "int64"), (700, 5_000_000, "float32")],
)
def test_coalescing(guards, count, height, dtype):
    random = np.random.default_rng(count)
    rows, ids = normal(random, count, 3, 7), some_ids(random, count, height, dtype)
    with jax.enable_x64(True):
        sums, distinct = plainly(functools.partial(coalesce, size=height), rows, ids)
    got = coalesced(rows, ids, height)
    np.testing.assert_array_equal(got[1], distinct, strict=True)
    assert_close(got[0], sums, 1e-6)
