"""What the passes do for whole programs: prepacked weights, shared executables and the switch."""

import os
import subprocess
import sys

import numpy as onp
import pytest

import gluonish as mx
from gluonish import autograd, gluon, np, npx
from gluonish._core.engine import prepacking
from gluonish._core.engine.policy import Tier
from gluonish._core.runtime import compiler
from gluonish.gluon import nn
from tests.support import in_tier


def pictures(size=6):
    return np.array(onp.random.default_rng(size).normal(size=(2, 3, size, size)).astype("float32"))


@pytest.fixture
def unit():
    net = nn.HybridSequential()
    net.add(nn.Conv2D(4, 3, in_channels=3), nn.BatchNorm(in_channels=4), nn.MaxPool2D(3, 2, 1))
    net.initialize(mx.init.Normal(0.5))
    return net


def plainly(net, x):
    with mx.engine.naive():
        for layer in net:
            x = layer.forward(x)
        return x.asnumpy()


def train_once(net):
    with autograd.record():
        y = net(pictures())
    y.backward()
    gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.01}).step(1)


def write_into_one_filter(net):
    net[0].weight.data()[1] = 0.5


@in_tier(Tier.FUSED)
def test_folded_weights_are_made_once_and_again_after_any_change(unit, counted):
    changes = [
        lambda net: net[0].weight.set_data(net[0].weight.data() * 2),
        lambda net: net[0].bias.set_data(np.ones(4)),
        lambda net: net[1].running_var.set_data(np.full(4, 3.0)),
        write_into_one_filter,
        train_once,
    ]
    unit.hybridize()
    before = unit(pictures()).asnumpy()
    for change in changes:
        change(unit)
        mx.waitall()
        after = unit(pictures()).asnumpy()
        assert not onp.allclose(before, after)
        onp.testing.assert_allclose(after, plainly(unit, pictures()), atol=1e-4)
        counted("host_ops"), counted("xla_ops")
        before = unit(pictures()).asnumpy()
        assert (counted("host_ops"), counted("xla_ops")) == (0, 0)
    assert unit[0].weight.data()._value in prepacking._cache


@in_tier(Tier.FUSED)
def test_images_of_other_sizes_share_the_prepacked_weights(unit):
    unit.hybridize()
    for size in (6, 9):
        onp.testing.assert_allclose(
            unit(pictures(size)).asnumpy(), plainly(unit, pictures(size)), atol=1e-4
        )
    assert len(prepacking._cache[unit[0].weight.data()._value]) == 1


@in_tier(Tier.FUSED)
def test_prepacked_weights_go_with_their_weight(unit):
    unit.hybridize()
    unit(pictures()).wait_to_read()
    held = len(prepacking._cache)
    unit[0].weight.set_data(np.zeros((4, 3, 3, 3)))
    mx.waitall()
    assert len(prepacking._cache) == held - 1


def test_pullbacks_after_a_read_get_the_tuned_operators(unit, fused_as_plain):
    def gradient():
        with autograd.record():
            loss = (unit(pictures()) ** 2).sum()
        loss.wait_to_read()
        loss.backward()
        return [unit[0].weight.grad().asnumpy()]

    graph = fused_as_plain(gradient, tolerance=1e-3)
    assert sum(node.call.block is not None for node in graph.nodes) == 2


class Classifier(nn.HybridBlock):
    def __init__(self, uses_lengths):
        super().__init__()
        self.embedding, self.output = nn.Embedding(11, 3), nn.Dense(2)
        self.layer = gluon.rnn.GRU(4, bidirectional=True, use_sequence_length=uses_lengths)

    def forward(self, words, *lengths):
        y, (last,) = self.layer(self.embedding(words), np.ones((2, 3, 4)), *lengths)
        return self.output(y.mean(0) + last.swapaxes(0, 1).reshape(3, -1))


@pytest.mark.parametrize("is_padded", [False, True])
@pytest.mark.parametrize("uses_lengths", [False, True])
def test_new_sequence_lengths_compile_nothing_and_give_the_same_gradients(
    uses_lengths, is_padded, counted, monkeypatch
):
    if is_padded:  # as a layer is that has no kernel
        monkeypatch.setattr("gluonish._passes.recurrent.suit_kernels", lambda *ports: False)

    def gradient(net, steps):
        words = np.array(onp.arange(3 * steps).reshape(steps, 3) % 11)
        with autograd.record():
            y = net(words, *[np.array([2, steps, 99])] * uses_lengths) ** 2
        y.backward()
        return net.embedding.weight.grad().asnumpy()

    net = Classifier(uses_lengths)
    net.initialize(mx.init.Normal(0.5))
    net.hybridize()
    found = {steps: gradient(net, steps) for steps in (3, 4, 5)}
    counted()
    found |= {steps: gradient(net, steps) for steps in range(6, 17)}
    assert counted() == 0
    net.hybridize(False)
    with mx.engine.naive():
        onp.testing.assert_allclose(found[9], gradient(net, 9), atol=1e-5)


@pytest.mark.parametrize(("setting", "says"), [("0", "True"), ("", "False"), ("no", "expected")])
def test_one_switch_turns_all_tuning_off(setting, says):
    script = """if True:
        from gluonish import np, npx
        from gluonish._core.ir import lowering
        from gluonish._core.tracing import capture
        signature = [(np.ndarray, np.ones((1, 1, 4, 4))._type)]
        graph = capture.Trace(lambda x: npx.pooling(x, kernel=(2, 2)), signature).captured.graph
        print(lowering.rewrite(graph, "cpu") is graph)
    """
    environment = {**os.environ, "GLUONISH_TUNED": setting}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True)
    assert says in (done.stdout + done.stderr).decode()


def test_a_convolution_that_is_compiled_alone_runs_on_a_kernel(monkeypatch):
    lowered, compile_lowered = [], compiler.compile_lowered
    monkeypatch.setattr(
        compiler, "compile_lowered", lambda *xs: lowered.append(xs[0]) or compile_lowered(*xs)
    )
    x, weight = np.array(onp.ones((1, 5, 7, 11), "f")), np.array(onp.ones((5, 1, 3, 3), "f"))
    with in_tier(Tier.XLA):
        y = npx.convolution(x, weight, kernel=(3, 3), num_filter=5, num_group=5, no_bias=True)
        assert (y.asnumpy() == 9).all()
    assert "gluonish_convolve" in lowered[-1].as_text()
