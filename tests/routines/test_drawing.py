"""Random bits in the first tier, which are JAX's own."""

import jax
import numpy as np
import pytest

from gluonish._core.ir.random_bits import as_key
from gluonish._ops.nn.dropping import dropout
from gluonish._routines.drawing import keys_from, words_from
from tests.kernels.support import normal
from tests.routines.support import check

KEY = np.array([5, 2**32 - 3], "uint32")


@pytest.mark.parametrize("count", [0, 3, 100])
def test_words_and_keys(count):
    np.testing.assert_array_equal(
        words_from(KEY, count, 32), jax.random.bits(as_key(KEY), (count,))
    )
    keys = jax.random.key_data(jax.random.split(as_key(KEY), count))
    np.testing.assert_array_equal(keys_from(KEY, count), keys)


@pytest.mark.parametrize(
    ("shape", "axes", "p"),
    [((), (), 0.5), ((9, 11, 5), (), 0.3), ((9, 11, 5), (1,), 0.3), ((7,), (), 1)],
)
def test_dropout(shape, axes, p):
    x = np.asarray(normal(np.random.default_rng(0), *shape))
    check(dropout, x, wrt=(0,), tolerance=0, p=p, axes=axes, mode="training", training=True)
