"""Positions past 2**31, checked without making the arrays; and such positions on small arrays."""

import jax
import numpy as onp
import pytest

from gluonish import nd, np, npx
from gluonish._core.ir.jaxprs import bodies_of
from gluonish.gluon import HybridBlock


def written(x, key):
    y = x.copy()
    y[key] = 7
    return y


# Each takes an int8 vector and three int64 positions.
POSITIONAL = {
    "element": lambda x, i: x[len(x) - 5],
    "slice": lambda x, i: x[len(x) - 9 :: 2],
    "write": lambda x, i: written(x, len(x) - 5),
    "index": lambda x, i: x[i],
    "index write": lambda x, i: written(x, i),
    "take": lambda x, i: np.take(x, i),
    "take clipped": lambda x, i: np.take(x, i, mode="clip"),
    "take wrapped": lambda x, i: np.take(x, i, mode="wrap"),
    "take_along_axis": lambda x, i: np.take_along_axis(x, i, 0),
    "pick": lambda x, i: npx.pick(x, i.max(keepdims=True)),
    "embedding": lambda x, i: npx.embedding(i, x[:, None], len(x), 1),
    "gather_nd": lambda x, i: npx.gather_nd(x, i[None]),
    "index_update": lambda x, i: npx.index_update(x, i[None], x[:3]),
    "one_hot": lambda x, i: npx.one_hot(i, len(x), dtype="int8"),
    "argmax": lambda x, i: np.argmax(x),
    "argsort": lambda x, i: np.argsort(x),
    "lexsort": lambda x, i: np.lexsort([x, x]),
    "topk": lambda x, i: npx.topk(x, k=2, dtype="int64"),
    "searchsorted": lambda x, i: np.searchsorted(x, x[:3]),
    "arange": lambda x, i: np.arange(len(x), dtype="int64"),
    "roll": lambda x, i: np.roll(x, 3),
    "insert": lambda x, i: np.insert(x, len(x) - 1, 3),
    "shape_array": lambda x, i: npx.shape_array(x),
    "shuffle": lambda x, i: nd.shuffle(x.as_nd_ndarray()),
}


def equations(jaxpr):
    for equation in jaxpr.eqns:
        yield equation
        for body in bodies_of(equation):
            yield from equations(body)


def uses_int32(function, length):
    class Block(HybridBlock):
        def forward(self, x, i):
            return function(x, i)

    apply = Block().functional().apply
    types = jax.ShapeDtypeStruct((length,), "int8"), jax.ShapeDtypeStruct((3,), "int64")
    with jax.enable_x64(True):
        traced = jax.make_jaxpr(lambda *xs: apply({}, {}, *xs, key=jax.random.key(0)))(*types)
    return any(var.aval.dtype == onp.int32 for x in equations(traced.jaxpr) for var in x.invars)


@pytest.mark.parametrize("function", POSITIONAL.values(), ids=list(POSITIONAL))
def test_positions_have_64_bits_only_on_a_long_axis(function):
    assert not uses_int32(function, 2**31 + 10)
    assert uses_int32(function, 1000)


FAR = [2**32 + 1, -(2**32) + 1]


def test_a_far_position_does_not_wrap_into_a_small_array():
    x, far = np.arange(4.0), np.array(FAR, dtype="int64")
    assert np.take(x, far, mode="clip").tolist() == [3, 0]
    assert np.take(x[:3], far, mode="wrap").tolist() == [i % 3 for i in FAR]
    assert np.take(x[:3], np.array([2.0**32]), mode="wrap").tolist() == [2**32 % 3]
    assert npx.embedding(far, x[:, None], 4, 1).tolist() == [[3], [0]]
    assert not npx.one_hot(far, 4).any()
    assert np.eye(2, k=2**32).tolist() == [[0, 0], [0, 0]]
    assert np.tril(np.ones((2, 2)), 2**32).tolist() == [[1, 1], [1, 1]]
    masked = nd.SequenceMask(nd.ones((3, 2)), nd.array(FAR, dtype="int64"), True)
    assert masked.asnumpy().tolist() == [[1, 0]] * 3
