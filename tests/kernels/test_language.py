"""The language's functions and helpers, against NumPy and SciPy in float64."""

import jax
import numpy as np
import pytest
from scipy import special

from gluonish._kernels.common import movement
from gluonish._kernels.language import (
    across,
    elementwise,
    functions,
    is_elementwise,
    loop,
    maximum,
    parallel,
    vectors,
)
from gluonish._kernels.runtime import InPlace, Out, kernel, only_if
from tests.kernels.support import SEEDS, normal, plainly

MAGNITUDES = np.geomspace(1e-30, 1e30, 2000)
NUMBERS = np.concatenate(
    [np.linspace(-100, 100, 20001), MAGNITUDES, -MAGNITUDES, [0, np.inf, -np.inf, np.nan]]
).astype("float32")
FUNCTIONS = {"exp": np.exp, "expm1": np.expm1, "log": np.log, "log1p": np.log1p, "tanh": np.tanh}
FUNCTIONS |= {"sigmoid": special.expit, "erf": special.erf}


@kernel
def mapped(x, y, size, *, function):
    for i, count in vectors(size):
        y[i, count] = function(x[i, count])


@pytest.mark.parametrize("name", FUNCTIONS)
def test_elementary_functions_are_right_to_three_units_in_the_last_place(guards, name):
    got = mapped(NUMBERS, Out(NUMBERS.size), NUMBERS.size, function=getattr(functions, name))
    with np.errstate(all="ignore"):
        expected = FUNCTIONS[name](NUMBERS.astype(float)).astype("float32")
    np.testing.assert_allclose(got, expected, rtol=3 * 2.0**-23, atol=3e-38)


def test_a_jax_function_runs_in_each_lane(processor):
    x = np.linspace(-9, 9, 37, dtype="float32")
    got = mapped(x, Out(37), 37, function=lambda x: elementwise(jax.nn.mish, x))
    np.testing.assert_allclose(got, x * np.tanh(np.log1p(np.exp(x.astype(float)))), rtol=1e-6)
    assert is_elementwise(jax.nn.mish, 1)
    assert not is_elementwise(jax.scipy.special.digamma, 1)


def test_partial_vectors_touch_nothing_beyond_their_count(processor):
    for size in range(1, 2 * processor.lanes):
        x = np.arange(size, dtype="float32")
        np.testing.assert_array_equal(mapped(x, Out(size), size, function=abs), x)


@kernel
def largest_of_rows(x, y, rows):
    for row in loop(rows):
        y.put(row, across(x[row * 16], maximum))


def test_a_maximum_keeps_a_nan_from_any_lane(processor):
    x = np.where(np.eye(processor.lanes + 1, 16, -1), np.nan, np.arange(16)).astype("float32")
    got = largest_of_rows(x, Out(len(x)), len(x))
    np.testing.assert_array_equal(got, x[:, : processor.lanes].max(1))


@kernel
def numbered(y, rows, columns, scale):
    for i, j in parallel(rows, columns):
        y.put(i * columns + j, y.item(i * columns + j) + (i * 100 + j).to("float") * scale)


@pytest.mark.parametrize("shape", [(1, 1), (1, 2), (7, 3), (300, 11)])
def test_each_turn_of_a_parallel_loop_runs_once_through_either_door(shape):
    ones, (i, j) = np.ones(shape, "float32"), np.indices(shape)

    def run(y):
        return numbered(InPlace(y), *shape, 0.5)

    for got in (run(ones), plainly(run, ones)):
        np.testing.assert_array_equal(got, 1 + (i * 100 + j) / 2)
    assert (ones == 1).all()


@pytest.mark.parametrize("flag", [0, 1])
def test_a_guarded_kernel_runs_only_if_its_flag_is_set(flag):
    def run(flag, old, new):
        with only_if(flag):
            return movement.overwritten(old, new)

    arrays = np.array([flag], "int32"), np.zeros(5, "float32"), np.ones(5, "float32")
    assert run(*arrays).tolist() == plainly(run, *arrays).tolist() == [flag] * 5


def test_transposing(processor):
    for seed in range(8 * SEEDS):
        random = np.random.default_rng(seed)
        x = normal(random, *random.choice([1, 3, 16, 67, 130], 3))
        np.testing.assert_array_equal(movement.transposed(x, *x.shape[1:], x.mT.shape), x.mT)


def test_padding_and_cropping(processor):
    for seed in range(20 * SEEDS):
        random = np.random.default_rng(seed)
        x = normal(random, *random.integers(5, 12, 1 + seed % 5))
        edges = random.choice([0, 0, 0, -2, 1, 3], (x.ndim, 2))
        padded = np.pad(x, np.maximum(edges, 0))
        expected = padded[tuple(slice(max(-a, 0), min(b, 0) or None) for a, b in edges)]
        np.testing.assert_array_equal(movement.reframed(x, expected.shape, edges[:, 0]), expected)
