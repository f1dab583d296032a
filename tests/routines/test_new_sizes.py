"""Operators whose code looks closely at its sizes are still traced once for many."""

import numpy
import pytest

import gluonish as mx
from gluonish import autograd, np
from gluonish._ops import choosing
from tests.routines.support import check


def test_ranking_drawing_and_counting_in_integers(monkeypatch):
    def run(n):
        x, lengths = mx.nd.arange(n), mx.nd.arange(n).astype("int32")
        x.attach_grad()
        with autograd.record():
            y = x * (lengths + 1).astype("float32")
        y.backward()
        assert x.grad.asnumpy().tolist() == list(range(1, n + 1))
        mask = mx.nd.topk(x, k=n // 2, ret_typ="mask")
        assert mask.asnumpy().tolist() == [0] * (n - n // 2) + [1] * (n // 2)
        assert sorted(mx.nd.shuffle(x).asnumpy()) == list(range(n))
        assert sorted(np.random.choice(n, n, replace=False).tolist()) == list(range(n))
        drawn = mx.nd.random.multinomial(mx.nd.one_hot(mx.nd.array([7]), n), shape=n)
        assert drawn.asnumpy().tolist() == [[7] * n]

    run(40)
    monkeypatch.delattr("jax.make_jaxpr")
    run(46)


@pytest.mark.parametrize(("shape", "draws"), [((200, 100), ()), ((3, 20, 400), (2, 3))])
def test_classes_are_drawn_alike_by_the_kernel(shape, draws):
    chances = numpy.random.default_rng(0).dirichlet([0.1] * shape[-1], shape[:-1]).astype("float32")
    check(choosing.categorical, chances, shape=draws, get_prob=False, dtype=numpy.dtype("int32"))


@pytest.mark.parametrize("shape", [(5000,), (1024, 3)])
def test_items_are_shuffled_alike_by_numpy(shape):
    check(choosing.shuffle, numpy.random.default_rng(0).random(shape, "float32"), tolerance=0)
