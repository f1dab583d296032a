import numpy as np
import pytest

from gluonish._ops import sparse
from tests.routines.support import check


def normal(*shape, dtype="float32"):
    return np.random.default_rng(sum(shape)).standard_normal(shape).astype(dtype)


def positions(count, stop, dtype="int64"):
    return np.random.default_rng(count + stop).integers(0, stop, count).astype(dtype)


@pytest.mark.parametrize("row", [(), (3,), (4, 50)])
def test_rows_to_dense(row):
    check(sparse.to_dense, normal(20, *row), positions(20, 10), shape=(9, *row))


def test_entries_to_dense():
    rows, columns = np.array([0, 2, 2, 3], "int32"), np.array([4, 0, 1, 5], "int32")
    check(sparse.to_dense, normal(4), rows, columns, shape=(3, 5), tolerance=0)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("size", [7, 40, 1000])
@pytest.mark.parametrize("row", [(), (2, 70)])
def test_coalesce(row, size, dtype):
    ids = positions(30, 50, "float32") - 3, positions(5, 50)
    values = [normal(len(x), *row, dtype=dtype) for x in ids]
    check(sparse.coalesce, values[0], ids[0], size=size)
    check(sparse.coalesce, values[0], ids[0], values[1], ids[1], size=size)


@pytest.mark.parametrize("size", [100, 1 << 20])
def test_coalesce_of_many_rows(size):
    check(sparse.coalesce, normal(3000, 2), positions(3000, size + 9) - 3, size=size)


@pytest.mark.parametrize("rows", [None, np.array([1, 4, 5, 8, 9, 9])])
def test_stored_rows(rows):
    wanted = np.array([[5, 0, 8], [-1, 5, 12]], "float32")
    check(sparse.stored_rows, normal(6, 3), rows, wanted, tolerance=0)


@pytest.mark.parametrize("row", [(), (1,), (70,)])
def test_product(row):
    entries = normal(64), positions(64, 12, "int32"), positions(64, 21, "int32")
    check(sparse.product, *entries, normal(20, *row), size=11)
