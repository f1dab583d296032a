"""Products of any sizes and strides, and sums, beside NumPy's in float64."""

import itertools

import numpy as np
import pytest

from gluonish._core.base import stats, tuning
from gluonish._ops import products
from gluonish._ops.nn.dense import fully_connected
from gluonish._routines import products as routines
from tests.kernels.support import assert_close, guarded, normal
from tests.routines.support import LAYOUTS, call_of, check, routine_of


@pytest.fixture
def on_kernel(monkeypatch):
    monkeypatch.setattr(routines, "_MOST_FOR_BLAS", 0)
    routines._method.cache_clear()
    yield
    routines._method.cache_clear()


def matrix(random, shape, is_transposed, at_end):
    x = guarded((*shape[:-2], *shape[:-3:-1]) if is_transposed else shape, "float32", at_end)
    x[...] = normal(random, *x.shape)
    return x.mT if is_transposed else x


@pytest.mark.parametrize("flips", list(itertools.product([False, True], repeat=2)))
def test_one_kernel_serves_all_sizes_and_stays_within_its_arrays(on_kernel, flips):
    random, sizes = np.random.default_rng(0), [1, 2, 3, 5, 8, 13, 16, 33, 130, 270, 400]
    routines.multiply(normal(random, 2, 2), normal(random, 2, 2))
    compiles = stats.count["kernel_compiles"]
    for i in range(150):
        (rows, depth, columns), stack = random.choice(sizes, 3).tolist(), [[], [], [3]][i % 3]
        a = matrix(random, (*stack, rows, depth), flips[0], i % 2)
        b = matrix(random, (*stack, depth, columns), flips[1], i % 2)
        bias = normal(random, columns) if i % 4 < 2 else None
        expected = np.einsum("...ik,...kj", a, b, dtype="float64") + (0 if bias is None else bias)
        assert_close(routines.multiply(a, b, bias), expected)
    assert stats.count["kernel_compiles"] == compiles


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x.swapaxes(1, 2),
        lambda x: x[::-1, :, ::-1],
        lambda x: x[..., ::-1],
        lambda x: np.broadcast_to(x[:1, :1, :1], x.shape),
        lambda x: x.reshape(2, 3, 2, 3, 3, 2, 6).transpose(4, 3, 2, 1, 0, 5, 6)[..., :2],
    ],
)
def test_views_as_operands(on_kernel, view):
    a = view(normal(np.random.default_rng(0), 6, 6, 6, 6))
    assert_close(routines.multiply(a, a), np.einsum("...ik,...kj", a, a, dtype="float64"))


DENSE = {
    "small": ((3, 5), (4, 5), (4,), {}),
    "one sample": ((1, 5), (4, 5), (4,), {}),
    "flattened": ((40, 3, 50), (130, 150), (130, 1), {}),
    "last axis": ((7, 9, 130), (140, 130), None, {"flatten": False}),
    "a vector": ((130,), (140, 130), (140,), {"flatten": False}),
    "one output": ((3000, 150), (1, 150), (1,), {}),
}


@pytest.mark.parametrize(("x", "weight", "bias", "attrs"), DENSE.values(), ids=DENSE)
def test_dense_layers(x, weight, bias, attrs):
    random = np.random.default_rng(0)
    inputs = [shape and normal(random, *shape) for shape in (x, weight, bias)]
    check(fully_connected, *inputs, wrt=(0, 1, 2) if bias else (1,), **attrs)


A, B = {"transpose_a": True}, {"transpose_b": True}
PRODUCTS = [
    (products.dot, (2, 30, 140), (140, 150), {}),
    (products.matmul, (2, 30, 140), (140, 150), {}),
    (products.matmul, (2, 3, 50, 40), (2, 3, 40, 60), {}),
    (products.classic_dot, (140, 30), (140, 150), A),
    (products.classic_dot, (2, 30, 140), (150, 140), B),
    (products.classic_dot, (4, 3), (5, 4), A | B),
    (products.batch_dot, (6, 40, 50), (6, 60, 40), A | B),
    (products.batch_dot, (6, 50, 40), (6, 60, 40), B),
]


@pytest.mark.parametrize(("op", "a", "b", "attrs"), PRODUCTS)
def test_products(op, a, b, attrs):
    random = np.random.default_rng(0)
    check(op, normal(random, *a), normal(random, *b), wrt=(0, 1), **attrs)


@pytest.mark.parametrize("x", [np.ones((3, 3)), np.ones((0, 0), "float32"), np.ones(3, "float32")])
def test_other_operands_are_left_to_their_primitives(x):
    assert routine_of(call_of(products.dot, x, x)) is None


def test_no_kernel_runs_untuned(monkeypatch):
    monkeypatch.setattr(routines, "multiply", None)
    with tuning.plain():
        check(products.dot, *[normal(np.random.default_rng(0), 131, 131)] * 2, wrt=(0, 1))


@pytest.mark.parametrize("shape", [(5, 6, 1, 7), (30, 40, 20, 19)])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_sums(shape, layout):
    x = layout(normal(np.random.default_rng(0), *shape))
    for count in range(5):
        for axes in itertools.combinations(range(4), count):
            found = routines.total(x, axes)
            assert found.dtype == x.dtype
            assert_close(found, np.asarray(x.sum(axes, "float64")))
