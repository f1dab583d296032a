"""Recurrent layers on kernels, as whole operators."""

import numpy as onp
import pytest

import gluonish as mx
from gluonish import autograd, gluon, np, npx
from gluonish._core.ir.derivatives import SAVING
from gluonish._ops.nn.recurrent import Architecture, rnn
from gluonish._passes.tuned.recurrent import rnn_on_cpu
from tests.passes.support import check


@pytest.mark.parametrize(("mode", "samples"), [("lstm", 5), ("gru", 2)])
def test_two_layers_both_ways_with_states_and_lengths(mode, samples):
    architecture = Architecture(mode, 9, 2, 2, None)
    lengths = np.array([3, 0, 9, 1, 4][:samples])

    def layers(x, parameters, state, memory=None):
        settings = {"mode": mode, "state_size": 9, "num_layers": 2, "bidirectional": True}
        results = npx.rnn(x, parameters / 4, state, memory, lengths, state_outputs=True, **settings)
        return np.concatenate([x.reshape(-1) for x in results])

    shapes = (4, samples, 3), (architecture.size(3),), *architecture.state_shapes(samples)
    check(layers, *shapes, uses="_rnn_on_cpu")


def gradients(array, **options):
    mx.random.seed(0)
    layer = gluon.rnn.LSTM(9, 2, "NTC", input_size=3, **options)
    layer.initialize(mx.init.Normal(0.5))
    x = array(onp.cos(onp.arange(60, dtype="float32")).reshape(5, 4, 3))
    with autograd.record():
        y = layer(x) ** 2
    y.backward()
    return [x.grad().asnumpy() for x in layer.collect_params().values()]


def saving_calls(graph):
    return [node.attrs["call"] for node in graph.nodes if node.op is SAVING]


def test_dropout_draws_the_same_and_separate_matrices_are_not_joined(dialect, fused_as_plain):
    array = mx.nd.array if dialect == "1.9" else np.array
    calls = saving_calls(fused_as_plain(lambda: gradients(array, dropout=0.3)))
    (call,) = (x for x in calls if x.op is rnn_on_cpu)
    assert len(call.inputs) == 5 + (8 if dialect == "1.9" else 1)


def test_a_projection_stays_with_the_plain_operator(fused_as_plain):
    graph = fused_as_plain(lambda: gradients(np.array, projection_size=4))
    assert any(x.op is rnn for x in saving_calls(graph))
