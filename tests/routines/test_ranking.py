"""The positions of extremes, beside the plain operators."""

import numpy as np
import pytest

from gluonish._ops import reductions, sorting
from tests.kernels.support import normal, spoilt
from tests.routines.support import check


@pytest.mark.parametrize("op", [reductions.argmax, reductions.argmin])
@pytest.mark.parametrize(
    "attrs", [{}, {"rules": "nd"}, {"axis": -1}, {"axis": 0, "keepdims": True}]
)
def test_the_first_extreme_or_nan_is_found(op, attrs):
    random = np.random.default_rng(0)
    check(op, spoilt(random, normal(random, 5, 200).round()), tolerance=0, **attrs)


@pytest.mark.parametrize("is_ascend", [False, True])
@pytest.mark.parametrize(
    "attrs",
    [
        {"k": 5, "ret_typ": "both", "dtype": np.dtype("int32")},
        {"k": 0, "axis": 0},
        {"k": 2, "axis": 1, "ret_typ": "value"},
    ],
)
def test_topk_orders_ties_zeros_and_nan_as_the_operator_does(attrs, is_ascend):
    numbers = np.array([np.nan, np.inf, -np.inf, 0.0, -0.0, 1, -2], "float32")
    x = np.random.default_rng(0).choice(numbers, (3, 4, 1100))
    check(sorting.topk, x, tolerance=0, is_ascend=is_ascend, **attrs)
