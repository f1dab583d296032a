"""Softmaxes and normalization, beside the plain operators."""

import numpy as np
import pytest

from gluonish._ops.nn import normalization, softmaxes
from tests.kernels.support import normal
from tests.routines.support import check


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.mark.parametrize("op", [softmaxes.softmax, softmaxes.log_softmax])
@pytest.mark.parametrize("axis", [-1, 1])
def test_softmaxes(random, op, axis):
    check(op, normal(random, 3, 11, 21), None, None, wrt=(0,), axis=axis)


@pytest.mark.parametrize("dtype", ["float32", "int32"])
def test_lengths_and_a_temperature(random, dtype):
    lengths = np.array([[0, 2.5, 99], [-1, 1, 5]]).astype(dtype)
    check(softmaxes.softmax, normal(random, 2, 5, 3), lengths, 2, wrt=(0,), axis=1)


@pytest.mark.parametrize("op", [softmaxes.masked_softmax, softmaxes.masked_log_softmax])
def test_a_broadcast_mask(random, op):
    mask = random.integers(3, size=(3, 1, 21)).astype("float32")
    check(op, normal(random, 3, 4, 21), mask, 0.5, wrt=(0,))


@pytest.mark.parametrize("shape", [(21,), (30, 40, 21)])
def test_normalization(random, shape):
    x, gamma, beta = normal(random, *shape), normal(random, 21), normal(random, 21)
    check(normalization.layer_norm, x, gamma, beta, wrt=(0, 1, 2), eps=0.1)
    check(normalization.rms_norm, x, gamma, wrt=(1,), axis=-1, eps=0.1)
