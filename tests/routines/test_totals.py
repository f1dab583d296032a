"""Small sums, means and broadcasts against the operators."""

import numpy as np
import pytest

from gluonish._ops import reductions, shapes
from tests.routines.support import check

X = np.random.default_rng(0).normal(size=(3, 1, 4))


@pytest.mark.parametrize("op", [reductions.sum, reductions.mean], ids=lambda op: op.label)
@pytest.mark.parametrize(
    ("x", "attrs"),
    [
        (X.astype("f"), {}),
        (X, {"axis": (), "rules": "nd"}),
        (X, {"axis": ()}),
        (X.astype("f"), {"axis": (-1, 1), "keepdims": True}),
        (X, {"axis": 0, "exclude": True, "rules": "nd"}),
        (np.array(2.0), {"axis": 0}),
    ],
)
def test_totals(op, x, attrs):
    check(op, x, wrt=(0,), tolerance=1e-6, **attrs)


@pytest.mark.parametrize(
    ("op", "x", "attrs"),
    [
        (shapes.broadcast_to, X, {"shape": (2, 0, 5, 4), "keep": 0}),
        (shapes.broadcast_to, np.array(2, "f"), {"shape": (3,)}),
        (shapes.broadcast_axis, X.astype("f"), {"axis": (1,), "size": (2,)}),
    ],
)
def test_broadcasts(op, x, attrs):
    check(op, x, wrt=(0,), tolerance=1e-6, **attrs)
