"""Reshaping as a view, or else by a kernel's copy."""

import itertools

import numpy as np
import pytest

from gluonish._ops import reshaping
from gluonish._routines.common import reshaped
from tests.kernels.support import normal
from tests.routines.support import call_of, check, routine_of


@pytest.mark.parametrize(
    ("op", "attrs"),
    [
        (reshaping.reshape, {"newshape": (-1, 33)}),
        (reshaping.classic_reshape, {"shape": (-3, 0, -1)}),
        (reshaping.expand_dims, {"axis": 2}),
        (reshaping.squeeze, {}),
    ],
)
def test_operators(op, attrs):
    check(op, normal(np.random.default_rng(0), 3, 17, 1, 21, 33), wrt=(0,), tolerance=0, **attrs)


def test_fortrans_order_is_left_to_the_primitives():
    x = np.ones((2, 3), "float32")
    assert routine_of(call_of(reshaping.reshape, x, newshape=(3, 2), order="F")) is None


@pytest.mark.parametrize("part", [np.s_[:], np.s_[::-1, 1:], np.s_[..., 3:-2], np.s_[..., ::2]])
def test_only_what_numpy_would_copy_is_copied(part):
    stored = normal(np.random.default_rng(0), 4, 18, 24, 43)[part]
    for x in map(stored.transpose, itertools.permutations(range(4))):
        for shape in (x.size,), (x.size // x.shape[-1], x.shape[-1]), (2, x.shape[0] // 2, -1):
            if x.shape[0] % 2 == 0:
                expected = x.reshape(shape)
                found = reshaped(x, expected.shape)
                np.testing.assert_array_equal(found, expected, strict=True)
                assert np.may_share_memory(found, x) == np.may_share_memory(expected, x)
