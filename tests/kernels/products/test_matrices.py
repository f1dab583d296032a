"""Products of matrices, against NumPy's in float64."""

import jax
import numpy as np
import pytest

from gluonish._kernels.common.epilogues import Epilogue
from gluonish._kernels.products.matrices import matmul
from tests.kernels.support import SEEDS, assert_close, normal, spoilt

SIZES = (1, 2, 3, 7, 16, 33, 64, 130, 530)


@pytest.mark.parametrize("transpose_b", [False, True])
def test_any_shape(processor, transpose_b):
    for seed in range(4 * SEEDS):
        random = np.random.default_rng([seed, transpose_b])
        rows, depth, columns = random.choice(SIZES, 3)
        stack, transpose_a = [(), (3,)][seed % 2], seed % 4 > 1
        a, b = normal(random, *stack, rows, depth), normal(random, *stack, depth, columns)
        if seed % 3 == 0:
            a, b = spoilt(random, a), spoilt(random, b)
        with np.errstate(invalid="ignore"):
            expected = np.einsum("...ik,...kj", a.astype(float), b)
        a, b = a.mT if transpose_a else a, b.mT if transpose_b else b
        assert_close(matmul(a, b, transpose_a=transpose_a, transpose_b=transpose_b), expected)


def test_a_long_sum_is_split_and_keeps_its_digits(processor):
    a, b = np.full((3, 200_000), 0.1, "float32"), np.ones((200_000, 20), "float32")
    assert_close(matmul(a, b), np.full((3, 20), 20_000.0), 1e-5)


def test_the_epilogue(processor):
    random = np.random.default_rng(0)
    a, b, bias, residual = (normal(random, *x) for x in ((50, 300), (300, 21), (21,), (50, 21)))
    epilogue = Epilogue(bias, residual, (np.array(0.25, "float32"),))
    y = a.astype(float) @ b + bias + residual
    assert_close(matmul(a, b, epilogue, jax.nn.leaky_relu), np.where(y > 0, y, y / 4))


THIN = {  # name: (rows, depth and columns to choose from, transpose_a, transpose_b)
    "dots": ([(1, 2, 3, 13), (300, 4500), (1, 5, 70)], False, True),
    "dots of a column": ([(70, 131), (16, 37), (1,)], False, False),
    "combinations": ([(1, 2, 3, 4), (5, 203, 4500), (64, 75, 1100)], False, False),
    "combinations of a column": ([(64, 75), (5, 203), (1,)], True, False),
    "combinations in an outer product": ([(37, 300), (1, 3, 4), (64, 75, 1100)], True, False),
}


@pytest.mark.parametrize("name", THIN)
def test_thin_products(processor, guards, name):
    sizes, transpose_a, transpose_b = THIN[name]
    for seed in range(2 * SEEDS):
        random = np.random.default_rng([seed, len(name)])
        (rows, depth, columns), stack = map(random.choice, sizes), [(), (2,)][seed % 2]
        a, b = normal(random, *stack, rows, depth), normal(random, *stack, depth, columns)
        a, b = (spoilt(random, a), spoilt(random, b)) if seed % 4 == 3 else (a, b)
        epilogue = Epilogue(normal(random, columns), normal(random, *stack, rows, columns))
        with np.errstate(invalid="ignore"):
            expected = np.einsum("...ik,...kj", a.astype(float), b) + sum(epilogue[:2])
        a, b = a.mT if transpose_a else a, b.mT if transpose_b else b
        y = matmul(a, b, epilogue, abs, transpose_a=transpose_a, transpose_b=transpose_b)
        assert_close(y, abs(expected))
    assert {code.label for code in guards} - {"total", "finish"} == {name.split()[0]}
