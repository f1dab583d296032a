"""Linear algebra where MXNet is no guide: failures, higher derivatives, and running in NumPy."""

import numpy as onp
import pytest

import gluonish as mx
from gluonish import autograd, nd, np
from gluonish._core.ir.call import forget_calls
from gluonish.numpy import linalg
from tests.pure import purely

GOOD, SINGULAR = [[4.0, 1], [1, 3]], [[1.0, 1], [1, 1]]
FAILING = {
    "cholesky": linalg.cholesky,
    "inv": linalg.inv,
    "solve": lambda a: linalg.solve(a, a),
    "matrix_power": lambda a: linalg.matrix_power(a, -1),
    "potri": lambda a: nd.linalg.potri((a - 1).as_nd_ndarray()),
}


@pytest.mark.parametrize("function", FAILING.values(), ids=list(FAILING))
def test_in_a_pure_function_a_failure_gives_nan_for_that_matrix_alone(function):
    good, failed = purely(function, [GOOD, SINGULAR])
    assert onp.isfinite(good).all()
    assert onp.isnan(failed).all()


def test_in_a_pure_function_complex_eigenvalues_are_nan():
    assert onp.isnan(purely(linalg.eigvals, [[0, -1], [1, 0]])).all()


def test_what_does_not_raise():
    mx.set_dialect("1.9")
    assert linalg.cond(np.array(SINGULAR), 1).item() == onp.inf
    assert onp.isnan(linalg.svdvals(np.array(GOOD) * onp.nan).asnumpy()).all()


AWKWARD_SLOPES = {
    "equal eigenvalues": (lambda a: linalg.eigh(a)[0], onp.eye(2), onp.eye(2)),
    "equal singular values": (lambda a: linalg.svd(a)[1], onp.eye(2), onp.eye(2)),
    "their pseudoinverse": (linalg.pinv, onp.eye(2), -onp.ones((2, 2))),
    "a singular determinant": (linalg.det, SINGULAR, [[1, -1], [-1, 1]]),
    "the norm of zero": (linalg.norm, [0, 0], [0, 0]),
    "its 3-norm": (lambda x: linalg.norm(x, 3), [0, 0], [0, 0]),
}


@pytest.mark.parametrize(
    ("function", "x", "slope"), AWKWARD_SLOPES.values(), ids=list(AWKWARD_SLOPES)
)
def test_gradients_stay_finite(function, x, slope):
    x = np.array(x)
    x.attach_grad()
    with autograd.record():
        y = function(x)
    y.backward()
    onp.testing.assert_allclose(x.grad.asnumpy(), slope, atol=1e-6)


def test_the_svd_of_a_tall_matrix_passes_gradients_through_all_its_factors():
    a, weights = np.array(onp.vander([1, 2, 4], 2)), np.arange(6).reshape(3, 2)
    a.attach_grad()
    with autograd.record():
        u, s, vt = linalg.svd(a)
        rebuilt = np.dot(u * s, vt)
    rebuilt.backward(weights)
    onp.testing.assert_allclose(a.grad.asnumpy(), weights.asnumpy(), atol=1e-5)


def test_second_derivatives():
    def function(xp, t):
        a = xp.array(GOOD, "float64") + t * xp.array([[1, 2], [2, 0]], "float64")
        values, vectors = xp.linalg.eigh(a)
        parts = (
            xp.linalg.cholesky(a),
            xp.linalg.pinv(a),
            xp.linalg.norm(a),
            values**3,
            vectors**4,
            xp.linalg.eigvals(a) ** 3,
        )
        return sum(part.sum() for part in parts)

    t = np.zeros((), "float64")
    t.attach_grad()
    with autograd.record():
        (slope,) = autograd.grad(function(np, t), [t], create_graph=True)
    slope.backward()
    below, at, above = (function(onp, step) for step in (-1e-4, 0, 1e-4))
    assert t.grad.item() == pytest.approx((below - 2 * at + above) / 1e-8, rel=1e-5)


def test_small_decompositions_compile_nothing(counted):
    forget_calls()
    a = np.array(onp.eye(5) * 9 + 1)
    for function in (linalg.cholesky, linalg.inv, linalg.det, linalg.pinv, linalg.eigvalsh):
        onp.testing.assert_allclose(
            function(a).asnumpy(), getattr(onp.linalg, function.__name__)(a.asnumpy()), 1e-5
        )
    assert counted() == 0


def test_pinvs_default_cutoff_follows_the_dialect(dialect):
    inverted = linalg.pinv(np.array([[1, 0], [0, 1e-9]])).asnumpy()[1, 1]
    assert inverted == pytest.approx(1e9 if dialect == "1.9" else 0)


def test_a_rate_that_does_not_exist_is_nan():
    rates = np.rate(10, 0, -35, np.array([100, -100])).asnumpy()
    assert rates[0] == pytest.approx((100 / 35) ** 0.1 - 1, rel=1e-5)
    assert onp.isnan(rates[1])


REFUSED = {
    "unknown matrix norm": lambda a: linalg.norm(a, 3),
    "unknown UPLO": lambda a: linalg.eigh(a, "X"),
    "unknown mode": lambda a: linalg.qr(a, "economic"),
    "got both rtol and rcond": lambda a: linalg.pinv(a, 0.1, rcond=0.1),
    "malformed subscripts": lambda a: np.einsum("i.j", a),
    "no place in the output": lambda a: np.einsum("...i->i", a),
    "differ in length": lambda a: np.einsum("ii", a[:1]),
    "out of range": lambda a: np.tensordot(a, a, 3),
    "no cross product": lambda a: np.cross(a[:, :1], a),
    "unknown when": lambda a: np.pv(a, 2, 3, when="middle"),
}


@pytest.mark.parametrize(("message", "call"), REFUSED.items(), ids=list(REFUSED))
def test_mistakes_are_refused_at_the_call(message, call):
    with pytest.raises(mx.base.MXNetError, match=message):
        call(np.array(GOOD))
