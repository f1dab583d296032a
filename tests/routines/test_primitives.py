"""The primitives that have kernels in the first tier, beside XLA's results."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.special

from gluonish._core.engine import host
from gluonish._core.ir import random_bits
from tests.kernels.support import assert_close, normal, plainly

KEY = np.array([5, 2**32 - 3], "uint32")


def on_host(function, *arrays):
    return list(host.translate(jax.make_jaxpr(function)(*arrays))(arrays))


@pytest.mark.parametrize(
    ("subscripts", "a", "b"),
    [
        ("nqhd,nkhd->nhqk", (3, 40, 4, 30), (3, 50, 4, 30)),
        ("ijk,kjl->li", (90, 8, 9), (9, 8, 80)),
        ("i,i->", (500_000,), (500_000,)),
        ("ij,jk->ik", (3, 0), (0, 4)),
    ],
)
def test_contractions(subscripts, a, b):
    random = np.random.default_rng(0)
    a, b = normal(random, *a), normal(random, *b)
    expected = np.asarray(np.einsum(subscripts, a, b, dtype="float64"))
    assert_close(on_host(lambda a, b: jnp.einsum(subscripts, a, b), a, b), expected)


def test_the_inverse_error_function_keeps_its_digits_to_the_ends():
    near_one = 1 - np.geomspace(2**-24, 1, 5000)
    x = np.r_[near_one, -near_one, np.geomspace(1e-30, 1, 5000), -1, 2, np.nan].astype("float32")
    (found,) = on_host(jax.lax.erf_inv, x)
    np.testing.assert_allclose(found, scipy.special.erfinv(x.astype("float64")), rtol=5e-7)


@pytest.mark.parametrize("name", ["erf", "log1p", "expm1", "tanh", "logistic", "exp", "log"])
def test_functions(name):
    x = 5 * normal(np.random.default_rng(0), 200, 200)
    x[0, :5] = 0, -1, np.inf, -np.inf, np.nan
    function = getattr(jax.lax, name)
    np.testing.assert_allclose(on_host(function, x.T)[0], plainly(function, x.T), rtol=2e-6)


def _keys(data):
    key = random_bits.as_key(data)
    made = (
        jax.random.split(key, (2, 3)),
        jax.random.fold_in(key, 70),
        jax.random.fold_in(key, 2**30),
    )
    return [*map(jax.random.key_data, made), random_bits.uniform(key, (3, 50))]


def _added_to_rows(ids):
    terms = np.arange(55, dtype="float32").reshape(5, 11)
    return [jnp.ones((4, 11), "float32").at[ids].add(terms, mode=mode) for mode in ("clip", "drop")]


def _flattened(x):
    return [x.transpose(order).reshape(-1, 20) for order in itertools.permutations(range(5))]


_ties = np.random.default_rng(0).integers(-4, 4, (3, 9000)).astype("float32")
_ties[:, 5:9] = np.nan, np.inf, -0.0, -np.inf
EXACT = {
    "keys": (_keys, KEY),
    "selection": (lambda x: [jnp.where(x > 0, x[0], 2.0)], _ties),
    "a few of the largest": (lambda x: jax.lax.top_k(x, 5), _ties),
    "transposed copies": (_flattened, normal(np.random.default_rng(0), 3, 20, 1, 33, 40)),
    "rows added": (_added_to_rows, np.array([2, -9, 0, 2, 7], "int32")),
    "all in order": (lambda x: jax.lax.top_k(x, 9000), _ties),
}


@pytest.mark.parametrize(("function", "x"), EXACT.values(), ids=EXACT)
def test_the_same_bits(function, x):
    for found, expected in zip(on_host(function, x), plainly(function, x), strict=True):
        np.testing.assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize("function", [jax.lax.erf, jax.lax.erf_inv])
def test_slopes_that_newer_jax_writes_as_polynomials(function):
    x, slope = np.linspace(-0.9, 0.9, 19, dtype="float32"), jax.grad(lambda x: function(x).sum())
    assert_close(on_host(slope, x), [plainly(slope, x)])
