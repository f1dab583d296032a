"""Dropout's kernels, against JAX's generator."""

import jax
import numpy as np

from gluonish._core.ir.random_bits import as_key
from gluonish._kernels.arrays.dropout import mask, masked
from tests.kernels.support import normal, plainly, spoilt


def test_the_bits_are_those_of_jax(processor):
    random = np.random.default_rng(processor.lanes)
    for shape, rate in ((3,), 0.5), ((131, 257), 0.3):
        key = random.integers(2**32, size=2, dtype="uint32")
        uniform = plainly(lambda key, s=shape: jax.random.uniform(as_key(key), s, "float32"), key)
        kept, x = mask(key, shape, rate), spoilt(random, normal(random, *shape))
        np.testing.assert_array_equal(kept, uniform >= np.float32(rate))
        np.testing.assert_array_equal(masked(x, kept, 1.5), np.where(kept, x * 1.5, 0))
