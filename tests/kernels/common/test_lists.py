"""Passes over many arrays at once, against NumPy."""

import numpy as np

from gluonish._kernels.common.lists import joined, scaled, sum_of_squares
from tests.kernels.support import assert_close, normal


def test_any_number_of_arrays(processor):
    random = np.random.default_rng(0)
    arrays = [normal(random, *shape) for shape in ((3,), (70_001,), (1,), (130, 257), (5, 5))]
    flat, factor = np.concatenate(arrays, axis=None), np.array([0.3], "float32")
    np.testing.assert_array_equal(joined(arrays), flat)
    assert_close(sum_of_squares(arrays), np.square(flat, dtype=float).sum(keepdims=True), 1e-6)
    for divides, expected in (False, flat * factor), (True, flat / factor):
        got = np.concatenate(scaled(arrays, factor, divides), axis=None)
        np.testing.assert_array_equal(got, expected)
    for bad in np.nan, np.inf:
        arrays[2][0] = bad
        np.testing.assert_array_equal(sum_of_squares(arrays), [bad])
