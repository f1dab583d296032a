"""Functions of kernels that are recorded once and run again."""

import numpy as np
import pytest

from gluonish._kernels.common import lists, movement
from gluonish._kernels.common.epilogues import Epilogue
from gluonish._kernels.products.matrices import matmul
from gluonish._kernels.runtime import Replay, only_if
from tests.kernels.support import assert_close, normal


def test_a_function_is_planned_once_and_reads_any_strides():
    random, plans = np.random.default_rng(0), []

    def layer(x, weight, bias, residual):
        plans.append(x.shape)
        y = matmul(x.reshape(-1, 40), weight, Epilogue(bias, residual))
        return y.reshape(3, -1, 50), (None, movement.total(y))

    replay = Replay(layer)
    for _ in range(3):
        x, weight, bias = (
            normal(random, 3, 20, 80)[..., ::2],
            normal(random, 50, 40).T,
            normal(random, 50),
        )
        y = x @ weight + bias
        assert_close(replay(x, weight, bias, None), (y, (None, y.sum((0, 1)))))
    assert plans == [(3, 20, 40)]


@pytest.mark.parametrize(("overwrites", "left"), [((), 1), ((0,), 6)])
def test_an_argument_is_changed_only_by_leave(overwrites, left):
    replay = Replay(lambda x, factor: lists.scaled([x], factor, False), overwrites)
    x = np.ones(100, "float32")
    assert replay(x, 2.0)[0] == 2
    assert replay(x, 3.0)[0] == 3 * (2 if overwrites else 1)
    assert x[0] == left


def test_a_flag_is_read_at_each_run():
    def choose(x, other, flag):
        with only_if(flag):
            return movement.overwritten(x, other)

    replay, ones, zeros = Replay(choose), np.ones(9, "float32"), np.zeros(9, "float32")
    assert [replay(zeros, ones, np.array([flag], "int32"))[0] for flag in (0, 1, 0)] == [0, 1, 0]
