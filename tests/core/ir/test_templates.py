"""One trace of an operator serves other shapes, and only those that its code treats alike."""

import gc
import weakref
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as onp
import pytest

import gluonish as mx
from gluonish import autograd, np, npx
from gluonish._core.engine.policy import Tier
from gluonish._core.ir.registry import Op
from gluonish._core.tracing.dispatch import invoke
from gluonish._kernels.common.movement import transposed
from tests.support import in_tier


@pytest.fixture
def traces():
    """Counts JAX's traces, from a process that knows no operator."""
    mx.engine.clear_cache()
    with mock.patch.object(jax, "make_jaxpr", wraps=jax.make_jaxpr) as traced:
        yield traced


def random(*shape):
    return onp.random.default_rng(shape).normal(size=shape).astype("float32")


def test_new_shapes_trace_and_compile_nothing_forward_or_backward(traces, counted):
    def check(rows, columns):
        a, b = random(rows, columns), random(columns, 7)
        x = np.array(a)
        x.attach_grad()
        with autograd.record():
            y = np.tanh(x @ np.array(b)).reshape(7, rows).mean(axis=1) + np.zeros((7,))
        y.backward()
        hidden = onp.tanh(a @ b)
        onp.testing.assert_allclose(y, hidden.reshape(7, rows).mean(1), atol=1e-5)
        onp.testing.assert_allclose(x.grad, (1 - hidden**2) @ b.T / rows, atol=1e-5)

    check(3, 5)
    traces.reset_mock()
    for rows, columns in [(4, 9), (11, 2), (20, 20), (2, 33)]:
        check(rows, columns)
    assert (traces.call_count, counted("compiles")) == (0, 0)


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric", "wrap"])
def test_padding_is_traced_once(mode, traces):
    def check(n):
        after = 36 - n if mode in ("constant", "edge") else 2  # only those serve any width
        a, weights, widths = random(n, 3), random(4 + n + after, 3), ((4, after), (0, 0))
        x = np.array(a)
        x.attach_grad()
        with autograd.record():
            y = np.pad(x, widths, mode)
        y.backward(np.array(weights))
        assert y.tolist() == onp.pad(a, widths, mode).tolist()
        sources = onp.pad(onp.eye(n), widths, mode)
        onp.testing.assert_allclose(x.grad, sources.T @ weights, atol=1e-5)

    check(9)
    traces.reset_mock()
    for n in (6, 11, 17, 30):
        check(n)
    assert traces.call_count == 0


# Functions of a positive definite matrix, written for either library.
ALGEBRA = {
    "cholesky": lambda xp, a: xp.linalg.cholesky(a),
    "inverse": lambda xp, a: xp.linalg.inv(a),
    "solve": lambda xp, a: xp.linalg.solve(a, a * a),
    "slogdet": lambda xp, a: xp.linalg.slogdet(a)[1],
    "eigenvalues": lambda xp, a: xp.linalg.eigh(a)[0],
    "chain": lambda xp, a: xp.einsum("ij,jk,k->i", a, a, a[0]),
}


@pytest.mark.parametrize("function", ALGEBRA.values(), ids=list(ALGEBRA))
def test_linear_algebra_on_a_growing_matrix_traces_and_compiles_nothing(function, traces, counted):
    def check(n):
        root = random(n, n).astype("float64")
        a, change = root @ root.T + onp.eye(n), root + root.T
        x = np.array(a, dtype="float64")
        x.attach_grad()
        with autograd.record():
            y = function(np, x)
            total = (y * y * y).sum()
        total.backward()
        above, below = ((function(onp, a + h * change) ** 3).sum() for h in (1e-6, -1e-6))
        onp.testing.assert_allclose(y, function(onp, a), atol=1e-9)
        assert (x.grad.asnumpy() * change).sum() == pytest.approx((above - below) / 2e-6, 1e-5)

    check(6)
    traces.reset_mock()
    for n in (7, 9, 12):
        check(n)
    assert (traces.call_count, counted("compiles")) == (0, 0)


# Code that asks about a size in each way that Python has, with what it gives.
QUESTIONS = {
    "less": lambda n: 1 if n < 5 else 2,
    "equal": lambda n: 1 if n == 4 else 2,
    "one": lambda n: 1 if n == 1 else 2,
    "remainder": lambda n: 1 if n % 3 else 2,
    "among": lambda n: 1 if n in (3, 6) else 2,
    "range": lambda n: sum(range(n)),
    "root": lambda n: onp.sqrt(float(n)).item(),
    "quotient": lambda n: 1 / (n + 1),
    "larger": lambda n: max(n, 4),
    "int": lambda n: isinstance(n, int) * 1,
    "ceiling": lambda n: -(-n // 4),
}


@pytest.mark.parametrize("question", QUESTIONS.values(), ids=list(QUESTIONS))
@pytest.mark.parametrize("order", [(4, 7, 3, 1, 6, 0, 9, 5), (7, 1, 0, 4, 9, 6, 3, 5)], ids=str)
def test_an_operator_gives_what_its_code_would_for_each_size(question, order):
    op = Op("asking", lambda x: x.sum() + question(x.shape[0]))
    for n in order:
        assert invoke(op, np.ones(n)).item() == pytest.approx(n + question(n))


def test_slices_and_ratios_of_sizes_keep_one_template(traces):
    op = Op("ends", lambda x: x[1:, -1] * (1 / x.shape[1]))
    for i, (rows, columns) in enumerate([(5, 4), (7, 8), (3, 16)]):
        traces.reset_mock()
        x = onp.arange(rows * columns, dtype="int32").reshape(rows, columns)
        assert invoke(op, np.array(x, dtype="int32")).tolist() == (x[1:, -1] / columns).tolist()
        assert traces.call_count == (i == 0)


def test_a_wrong_shape_is_refused_with_its_numbers_after_a_right_one():
    np.ones((2, 3)) + np.ones((2, 3))
    with pytest.raises(mx.MXNetError, match=r"\(2, 4\)"):
        np.ones((2, 3)) + np.ones((2, 4))


def test_a_failed_check_names_its_own_size():
    for size in (4, 9):
        with pytest.raises(IndexError, match=f"size {size}"):
            np.take(np.ones(size), np.array([20]) + 0, mode="raise").asnumpy()


def test_code_that_cannot_take_symbols_is_traced_for_each_shape():
    op = Op("scanning", lambda x: jax.lax.associative_scan(jnp.add, x))
    for n in (3, 4, 5, 6):
        assert invoke(op, np.ones(n)).tolist() == list(range(1, n + 1))


def test_an_operator_that_calls_a_kernel_runs_for_each_shape():
    op = Op("transposing", lambda x: transposed(x, *x.shape, x.shape[::-1]))
    for shape in (3, 5), (9, 4):
        assert invoke(op, np.array(random(*shape))).tolist() == random(*shape).T.tolist()


def test_symbols_do_not_leak_into_a_compilation_of_the_same_shapes():
    for n in range(2, 12):
        mx.engine.clear_cache()
        x = np.array(random(n, n + 1))
        expected = npx.softmax(x).cumsum(axis=0).asnumpy()
        with in_tier(Tier.FUSED):
            onp.testing.assert_allclose(npx.softmax(x).cumsum(axis=0), expected, rtol=1e-5)


def test_tracing_keeps_no_array_alive(traces):
    gc.disable()
    try:
        x = np.exp(np.array(random(2, 3)))
        seen, y = weakref.ref(x), x - x
        del x
        assert seen() is None
    finally:
        gc.enable()
    assert traces.call_count
    assert not y.any()
