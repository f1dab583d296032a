"""Reading at clipped positions, beside the plain operators."""

import numpy as np
import pytest

from gluonish._ops import gathering
from gluonish._ops.nn.dense import embedding
from tests.kernels.support import normal
from tests.routines.support import call_of, check, routine_of

IDS = [
    np.array([[0, 3.9, -2], [np.nan, np.inf, 3]], "float32"),
    np.array([[0, 3, -2], [2**40, 8, 3]]),
    np.array([[0, 3, 255], [1, 8, 3]], "uint8"),
    np.array([[0, 3.9, -2], [np.nan, 1e300, 3]]),
]


@pytest.mark.parametrize("ids", IDS, ids=lambda x: x.dtype.name)
def test_positions_are_clipped(ids):
    random = np.random.default_rng(0)
    check(embedding, ids, normal(random, 9, 11), wrt=(1,))
    check(gathering.take, normal(random, 9, 2, 3), ids, wrt=(0,))
    check(gathering.take, normal(random, 2, 9, 3), ids, axis=-2, tolerance=0)
    check(gathering.pick, normal(random, 2, 9, 3), ids, axis=1, wrt=(0,), tolerance=0)


def test_one_position():
    x = normal(np.random.default_rng(0), 9)
    check(gathering.take, x, np.array(4), wrt=(0,), tolerance=0)
    check(gathering.pick, x, np.array([4]), wrt=(0,), tolerance=0)


def test_positions_that_must_be_checked_are_left_to_the_primitives():
    assert routine_of(call_of(gathering.take, np.ones(3), IDS[1], mode="raise")) is None


@pytest.mark.parametrize("ids", [*IDS, np.array(-0.5, "float32")])
def test_one_hot_leaves_a_row_blank_for_a_position_out_of_range(ids):
    check(gathering.one_hot, ids, 0.9, -2, depth=4, dtype=np.dtype("float32"), tolerance=0)


@pytest.mark.parametrize("shape", [(5, 3, 4), (-1, 7), (2**63 - 1, 7), (60,)])
def test_coordinates(shape):
    index = np.array([[0, 59, 13], [7, 12, 31]], "int32")
    check(gathering.unravel_index, index, shape=shape, tolerance=0)
    check(gathering.unravel_index, index[0, 1, ...], shape=shape, tolerance=0)


def test_coordinates_outside_the_shape():
    check(gathering.unravel_index, np.array([3, 6, 100]), shape=(2, 3), tolerance=0)
    check(gathering.unravel_index, np.array([3, -1, -7]), shape=(2, 3), tolerance=0)
