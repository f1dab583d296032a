"""Elementwise operators in one pass, beside the plain ones."""

import weakref

import numpy as np
import pytest

from gluonish._core.base import tuning
from gluonish._core.ir.derivatives import ACCUMULATE
from gluonish._ops import arithmetic, unary
from gluonish._ops.nn.activations import activation, leaky_relu
from tests.kernels.support import normal, spoilt
from tests.routines.support import call_of, check, routine_of

SHAPE = 7, 19, 30, 33
RECTIFIER = {"lower_bound": 0.1, "upper_bound": 0.3, "training": False}


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.mark.parametrize("name", ["relu", "sigmoid", "tanh", "softrelu", "softsign"])
def test_activations(random, name):
    check(activation, spoilt(random, normal(random, *SHAPE)), wrt=(0,), act_type=name)


@pytest.mark.parametrize(("name", "shape"), [("gelu", ()), ("gelu", SHAPE), ("leaky", SHAPE)])
def test_rectifiers(random, name, shape):
    check(
        leaky_relu, np.asarray(normal(random, *shape)), 0.25, wrt=(0,), act_type=name, **RECTIFIER
    )


@pytest.mark.parametrize("other", [SHAPE, (19, 1, 1), (33,), (7, 1, 30, 1), ()])
def test_broadcasting(random, other):
    a, b = normal(random, *SHAPE), np.asarray(normal(random, *other))
    check(arithmetic.multiply, a, b, wrt=(0, 1))
    check(arithmetic.maximum, b, a, wrt=(0, 1))


def test_many_axes(random):
    check(
        arithmetic.multiply,
        normal(random, 9, 1, 9, 1, 9, 1),
        normal(random, 9, 1, 9, 1, 9),
        wrt=(1,),
    )


def test_numbers_are_weak_so_a_tie_goes_to_the_array(random):
    check(arithmetic.maximum, 0, normal(random, *SHAPE).round(), wrt=(1,), tolerance=0)
    check(arithmetic.clip, normal(random, *SHAPE), None, 0.5, wrt=(0,), tolerance=0)


def test_booleans(random):
    x = normal(random, *SHAPE)
    check(arithmetic.where, x[:, :1] > 0, x, -1e9, wrt=(1,), tolerance=0)
    check(arithmetic.less, x, x[0], tolerance=0)


def test_a_result_lies_as_its_operand_does(random):
    x = normal(random, *SHAPE).transpose(0, 3, 1, 2)
    assert check(ACCUMULATE, x, x, tolerance=0).run(x, x)[0].strides == x.strides


def test_no_operand_is_kept_alive(random):
    x = normal(random, *SHAPE)
    routine, reference = routine_of(call_of(unary.erf, x)), weakref.ref(x)
    routine.run(x)
    del x
    assert reference() is None


def test_what_is_left_to_the_primitives(random):
    x = normal(random, *SHAPE)
    assert routine_of(call_of(unary.erf, x.astype("float64"))) is None
    assert routine_of(call_of(leaky_relu, x, x[0, :, 0, 0], act_type="prelu", **RECTIFIER)) is None
    with tuning.plain():
        assert routine_of(call_of(unary.erf, x)) is None
