"""Mixing slices against a dense product."""

import numpy as np

from gluonish._kernels.images.mixing import Mixture, mixed
from tests.kernels.support import assert_close, normal


def test_a_mixture_and_its_transpose(processor):
    random = np.random.default_rng(0)
    matrix = np.maximum(normal(random, 7, 5), 0)
    matrix[2] = 0
    mixture = Mixture(7, 5, *matrix.nonzero(), matrix[matrix != 0])
    for width in (1, 19):
        y = mixed(x := normal(random, 3, 5, width), 1, mixture)
        assert_close(y, matrix @ x)
        assert_close(mixed(y, 1, mixture.transposed()), matrix.T @ y)
