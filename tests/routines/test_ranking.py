"""The positions of extremes, beside the plain operators."""

import numpy as np
import pytest

from gluonish._ops import reductions
from tests.kernels.support import normal, spoilt
from tests.routines.support import check


@pytest.mark.parametrize("op", [reductions.argmax, reductions.argmin])
@pytest.mark.parametrize(
    "attrs", [{}, {"rules": "nd"}, {"axis": -1}, {"axis": 0, "keepdims": True}]
)
def test_the_first_extreme_or_nan_is_found(op, attrs):
    random = np.random.default_rng(0)
    check(op, spoilt(random, normal(random, 5, 200).round()), tolerance=0, **attrs)
