import numpy as np
import pytest

from gluonish._ops import subscripts
from gluonish._ops.subscripts import INDICES, WHOLE, Run
from tests.routines.support import call_of, check, routine_of

X = np.random.default_rng(0).standard_normal((7, 6, 5)).astype("float32")

BOXES = {
    "row": ((3,), (Run(0, 1, 1),), (6, 5)),
    "strided": ((1, 0), (Run(0, 3, 2), Run(2, 2, 3)), (3, 6, 1, 2)),
    "backward to the start": ((0,), (Run(1, 3, -2),), (7, 3, 5)),
    "backward": ((2,), (Run(1, 2, -3),), (7, 2, 5)),
    "empty": ((0,), (Run(1, 0, 1),), (7, 0, 5)),
    "element": ((6, 0, 4), (Run(0, 1, 1), Run(1, 1, 1), Run(2, 1, 1)), ()),
    "new axis": ((), (), (1, 7, 6, 5)),
}


@pytest.mark.parametrize(("starts", "runs", "shape"), BOXES.values(), ids=BOXES)
def test_slices(starts, runs, shape):
    attrs = {"runs": runs, "shape": shape, "tolerance": 0}
    check(subscripts.read_slice, X, *starts, wrt=(0,), **attrs)
    for value in 2.5, np.arange(np.prod(shape), dtype="int32").reshape(1, *shape):
        check(subscripts.write_slice, X, value, *starts, **attrs)


def test_a_float_that_does_not_fit_is_written_as_the_operator_writes_it():
    value, runs = np.array([1e12, -1e12, np.nan, -2.7], "float32"), (Run(0, 4, 1),)
    check(subscripts.write_slice, np.ones(6, "int32"), value, 1, runs=runs, shape=(4,))


ROWS, COLUMNS = np.array([[4], [-1], [2]]), np.array([0.0, 3.9], "float32")
KEYS = {
    "rows": ((INDICES,), (), (ROWS,)),
    "elements": ((INDICES, INDICES, ...), (), (ROWS, COLUMNS)),
    "inner axes": ((WHOLE, INDICES, INDICES), (), (ROWS, COLUMNS)),
    "apart": ((None, INDICES, WHOLE, INDICES), (), (ROWS, 2)),
    "apart by nothing": ((WHOLE, INDICES, ..., INDICES), (), (ROWS, COLUMNS)),
    "after a slice": ((WHOLE, ..., INDICES, None), (Run(0, 3, -2),), (1, COLUMNS)),
    "numbers": ((INDICES, INDICES, INDICES), (), (1, np.array(2), -1)),
}


@pytest.mark.parametrize("in_range", [True, False])
@pytest.mark.parametrize(("pattern", "runs", "inputs"), KEYS.values(), ids=KEYS)
def test_index_arrays(pattern, runs, inputs, in_range):
    attrs = {"runs": runs, "pattern": pattern, "in_range": in_range}
    read = check(subscripts.read_indexed, X, *inputs, wrt=(0,), **attrs)
    (part,) = read.run(X, *inputs)
    assert call_of(subscripts.read_indexed, X, *inputs, **attrs).outputs[0].shape == part.shape
    assert not np.shares_memory(part, X)
    for value in 2, np.asarray(part + 1)[None]:
        check(subscripts.write_indexed, X, value, *inputs, tolerance=0, **attrs)


def test_the_gradient_of_many_repeated_rows():
    rows = np.random.default_rng(0).integers(-7, 7, 500)
    check(subscripts.read_indexed, X, rows, runs=(), pattern=(INDICES,), in_range=True, wrt=(0,))


@pytest.mark.parametrize("bad", [7, -8, np.nan])
def test_a_bad_position_is_refused_before_anything_is_written(bad):
    rows, x = np.array([1, bad], "float32"), X.copy()
    call = call_of(subscripts.write_indexed, x, 0.0, rows, runs=(), pattern=(INDICES,))
    with pytest.raises(IndexError, match=f"index {bad} is out of bounds for axis 0"):
        routine_of(call).run(x, 0.0, rows)
    np.testing.assert_array_equal(x, X)


@pytest.mark.parametrize(("mask", "axis"), [(X > 0, 0), (X[:, 0, 0] > 0, 0), (X[0] > 0, 1)])
def test_masks(mask, axis):
    check(subscripts.write_masked, X, -3.0, mask, axis=axis, tolerance=0)
