"""Joining and parting along the last axis, against NumPy."""

import numpy as np

from gluonish._kernels.images.joining import joined, parted
from tests.kernels.support import normal


def test_any_widths(processor):
    random = np.random.default_rng(0)
    for outer, widths in [((1,), (1, 2, 3)), ((2, 300), (64, 7, 33)), ((5,), (9,))]:
        parts = [normal(random, *outer, width) for width in widths]
        whole = joined(parts)
        np.testing.assert_array_equal(whole, np.concatenate(parts, -1))
        for found, part in zip(parted(whole, widths), parts, strict=True):
            np.testing.assert_array_equal(found, part)
