"""NumPy's own sums, products and quotients against the operators."""

import numpy as np
import pytest

from gluonish._ops import arithmetic
from tests.routines.support import call_of, check, routine_of

OPERATORS = arithmetic.add, arithmetic.subtract, arithmetic.multiply, arithmetic.divide


def array(shape, dtype, seed=0):
    return np.asarray(np.random.default_rng(seed).uniform(1, 2, shape), dtype)


@pytest.mark.parametrize("op", OPERATORS, ids=lambda op: op.label)
@pytest.mark.parametrize(
    ("a", "b", "dtype"), [((3, 1, 4), (2, 1), "float32"), ((), (50, 50), "float64"), ((), (), "f")]
)
def test_arrays_that_broadcast(op, a, b, dtype):
    check(op, array(a, dtype), array(b, dtype, 1), wrt=(0, 1), tolerance=1e-6)


@pytest.mark.parametrize("op", OPERATORS, ids=lambda op: op.label)
def test_an_array_and_a_number(op):
    check(op, array((2, 3), "float32"), 0.3, wrt=(0,), tolerance=1e-6)
    check(op, 7, array((2, 3), "float32"), wrt=(1,), tolerance=1e-6)


@pytest.mark.parametrize("divisor", [41, 0.3, np.full((30, 1), 41, "float32")])
def test_quotients_are_rounded_correctly(divisor):
    x = np.arange(1, 3001, dtype="float32").reshape(30, 100)
    check(arithmetic.divide, x, divisor, tolerance=0)
    check(arithmetic.divide, divisor, x, tolerance=0)


@pytest.mark.parametrize("dtypes", [("f2", "f2"), ("f4", "f8"), ("i4", "i4"), ("i4", "f4")])
def test_other_dtypes_are_left_to_the_operator(dtypes):
    assert routine_of(call_of(arithmetic.divide, *(array((3,), x) for x in dtypes))) is None
