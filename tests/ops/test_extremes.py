"""An array's extremes are found in it, however differently XLA's loops would round it."""

import contextlib

import jax
import numpy as onp
import pytest

import gluonish as mx
from gluonish import autograd, gluon, nd, np, npx
from gluonish._core.base import tuning
from gluonish._core.engine.policy import Tier
from tests.support import in_tier

RANDOM = onp.random.default_rng(0)
SHAPES = [(4, 8, 4, 4), (1, 8, 1, 1), (1, 8, 1, 1)]
OPERANDS = [RANDOM.normal(size=shape).astype("float32") for shape in SHAPES]


def blend(x, a, b, xp=np):
    """Sums of products, which each loop is free to fuse in its own way."""
    return xp.tanh(x * a * 0.2 + b * 0.1) * a + x * b


Y = blend(*OPERANDS, onp)


def is_extreme(y, find, axis):
    return y == find(y, axis, keepdims=True)


def pooled_v1(y):
    return nd.Pooling_v1(y.as_nd_ndarray(), kernel=(1, 4), pool_type="max").as_np_ndarray()


# Functions of the blend, and which of its elements they add up.
PICKS = {
    "max": (lambda y: y.max(1), is_extreme(Y, onp.max, 1)),
    "min": (lambda y: y.min((2, 3)), is_extreme(Y, onp.min, (2, 3))),
    "pooling": (lambda y: npx.pooling(y, kernel=(1, 4)), is_extreme(Y, onp.max, 3)),
    "old pooling": (pooled_v1, is_extreme(Y, onp.max, 3)),
    "equal": (lambda y: y * is_extreme(y, np.max, 1), is_extreme(Y, onp.max, 1)),
    "peaks": (lambda y: y * (npx.pooling(y, kernel=(1, 4)) == y), is_extreme(Y, onp.max, 3)),
    "best two": (
        lambda y: y * (y.reshape(-1, 4) >= np.sort(y).reshape(-1, 4)[:, 2:3]).reshape(y.shape),
        onp.sort(Y)[..., 2:3] <= Y,
    ),
}


@pytest.fixture(params=["tuned", "draft", "plain"], autouse=True)
def _compiler(request):
    jax.config.update("jax_disable_most_optimizations", request.param == "draft")
    switch = tuning.plain() if request.param == "plain" else contextlib.nullcontext()
    with switch, in_tier(Tier.FUSED):
        yield
    jax.config.update("jax_disable_most_optimizations", False)


@pytest.mark.parametrize("name", PICKS)
def test_the_picked_elements_count_and_get_their_gradient(name):
    pick, is_picked = PICKS[name]
    x, a, b = map(np.array, OPERANDS)
    x.attach_grad()
    with autograd.record():
        total = pick(blend(x, a, b)).sum()
    total.backward()
    values, a, b = OPERANDS
    slopes = 0.2 * a * a / onp.cosh(values * a * 0.2 + b * 0.1) ** 2 + b
    onp.testing.assert_allclose(x.grad.asnumpy(), slopes * is_picked, atol=1e-5)
    onp.testing.assert_allclose(total.item(), Y[is_picked].sum(), rtol=1e-5)


def test_a_maximum_is_found_however_many_calls_lie_between():
    y = detour = blend(*map(np.array, OPERANDS))
    for _ in range(12):
        detour = -detour
    onp.testing.assert_array_equal(y == detour.max(1, keepdims=True), is_extreme(Y, onp.max, 1))


@pytest.mark.parametrize("_compiler", ["tuned"], indirect=True)
@pytest.mark.parametrize("name", ["max", "old pooling", "equal"])
def test_they_are_picked_under_a_callers_own_jit(name):
    pick, is_picked = PICKS[name]
    block = gluon.nn.HybridLambda(lambda *operands: pick(blend(*operands)).sum())
    apply, params, state = block.functional()
    gradient = jax.jit(jax.grad(lambda *operands: apply(params, state, *operands)[0]))(*OPERANDS)
    onp.testing.assert_array_equal(gradient != 0, is_picked)


def test_the_argmax_of_a_long_axis_is_found():
    def best(x, a, b):
        return (x * a + b).reshape(4, 128).argmax(1).tolist()

    assert best(*map(np.array, OPERANDS)) == best(*OPERANDS)


def test_a_score_is_never_ahead_of_itself():
    metric = gluon.metric.TopKAccuracy(2)
    second_best = onp.argsort(Y.reshape(-1, 4))[:, -2]
    metric.update(np.array(second_best), blend(*map(np.array, OPERANDS)).reshape(-1, 4))
    assert metric.get()[1] == 1


def test_ctc_has_the_gradient_of_its_steps_run_alone():
    def gradient():
        x, a, b = map(np.array, OPERANDS)
        x.attach_grad()
        with autograd.record():
            loss = gluon.loss.CTCLoss()(blend(x, a, b).reshape(4, 32, 4), np.ones((4, 3)))
        loss.backward()
        return x.grad.asnumpy()

    with mx.engine.naive():
        expected = gradient()
    onp.testing.assert_allclose(gradient(), expected, atol=1e-4)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_max_pooling_keeps_a_nan(tier, dtype):
    x = onp.random.default_rng(0).normal(size=(2, 69, 70)).astype(dtype)
    x[0, ::7, ::3], x[1, :, 5] = onp.nan, onp.nan
    options = {"kernel": (3,), "stride": (3,), "layout": "NWC"}
    windows, whole = (
        npx.pooling(np.array(x, dtype), global_pool=is_global, **options).asnumpy()
        for is_global in (False, True)
    )
    onp.testing.assert_array_equal(windows, x.reshape(2, 23, 3, 70).max(2))
    onp.testing.assert_array_equal(whole, x.max(1, keepdims=True))
