"""Attention, beside the plain operator."""

import numpy as np
import pytest

from gluonish._ops.nn.attention import attention
from tests.kernels.support import normal
from tests.routines.support import check

_random = np.random.default_rng(0)
CASES = {
    "plain": (None, None, False, 0.0),
    "causal, with dropout": (None, None, True, 0.3),
    "lengths": (None, np.array([0, 4], "float32"), False, 0.0),
    "a mask and lengths": (_random.random((2, 5, 7)) < 0.6, np.array([3, 7]), True, 0.0),
    "an additive mask": (np.where(np.eye(5, 7), -np.inf, normal(_random, 5, 7)), None, False, 0.3),
}


@pytest.mark.parametrize(("mask", "lengths", "causal", "rate"), CASES.values(), ids=CASES)
def test_attention(mask, lengths, causal, rate):
    random = np.random.default_rng(0)
    inputs = *(normal(random, 2, steps, 12) for steps in (5, 7, 7)), mask, lengths
    check(
        attention, *inputs, wrt=(0, 1, 2), num_heads=3, causal=causal, dropout=rate, training=True
    )
