"""``autograd.get_symbol``: the Symbol computes what was recorded, with MXNet's operators."""

import json

import numpy as onp
import pytest

import gluonish as mx
from gluonish import autograd, gluon, nd, np

A, B = onp.random.default_rng(0).uniform(1, 2, (2, 3, 3)).astype("float32")


def recorded(function, frontend=nd):
    a, b = frontend.array(A), frontend.array(B)
    a.attach_grad()
    with autograd.record():
        return function(a, b)


def operators(symbol):
    return [node["op"] for node in json.loads(symbol.tojson())["nodes"] if node["op"] != "null"]


FUNCTIONS = {  # each reads a before b
    "numbers": (nd, lambda a, b: (a * 2 + 1) / b, (A * 2 + 1) / B),
    "read twice": (nd, lambda a, b: nd.dot(a.exp(), b) + a, onp.exp(A) @ B + A),
    "one of several outputs": (nd, lambda a, b: nd.split(a + b, 3)[1], (A + B)[:, 1:2]),
    "views": (nd, lambda a, b: (a - b)[1].reshape(-1, 1).T, (A - B)[1:2]),
    "np": (np, lambda a, b: np.maximum(a, b).sum(), onp.maximum(A, B).sum()),
}


@pytest.mark.parametrize("dialect", ["1.9", "2.0"])
@pytest.mark.parametrize(
    ("frontend", "function", "expected"), FUNCTIONS.values(), ids=list(FUNCTIONS)
)
def test_it_computes_what_was_recorded(dialect, frontend, function, expected):
    mx.set_dialect(dialect)
    symbol = autograd.get_symbol(recorded(function, frontend))
    assert symbol.list_inputs() == ["var0", "null1"]
    (result,) = symbol.eval(var0=nd.array(A), null1=nd.array(B))
    onp.testing.assert_allclose(result.asnumpy(), expected, 1e-5)


@pytest.mark.parametrize("hybridize", [False, True])
def test_layers_keep_their_operators_and_the_tape_is_left_whole(hybridize):
    mx.set_dialect("1.9")
    net = gluon.nn.HybridSequential()
    net.add(gluon.nn.Dense(2, "relu"), gluon.nn.BatchNorm(), gluon.nn.Dropout(0.5))
    net.initialize()
    net.hybridize(hybridize)
    output = recorded(lambda a, b: net(a))
    symbol = autograd.get_symbol(output)
    assert operators(symbol) == ["FullyConnected", "Activation", "BatchNorm", "Dropout"]
    assert symbol.list_auxiliary_states() == ["null5", "null6"]
    assert symbol.infer_shape(var0=(7, 3))[1] == [(7, 2)]
    output.backward()
    assert net[1].beta.grad().asnumpy().any()


def test_a_variable_is_its_own_symbol():
    assert autograd.get_symbol(recorded(lambda a, b: a)).list_outputs() == ["var0"]


class Doubled(autograd.Function):
    def forward(self, x):
        return x * 2

    def backward(self, grad):
        return grad * 2


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda a, b: b * 2, "nothing is recorded"),
        (lambda a, b: Doubled()(a), "autograd.Function"),
        (lambda a, b: [a], "needs an array"),
    ],
)
def test_what_has_no_symbol_is_refused(function, message):
    with pytest.raises(mx.MXNetError, match=message):
        autograd.get_symbol(recorded(function))
