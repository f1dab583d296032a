"""``detect_anomaly`` and ``Block.watch``."""

import inspect

import numpy as onp
import pytest

import gluonish as mx
from gluonish import autograd, gluon, nd, np, npx
from gluonish._core.engine import policy
from gluonish.base import MXNetError
from gluonish.gluon import nn

EITHER = pytest.mark.parametrize("is_hybrid", [False, True], ids=["plain", "hybridized"])


class Root(nn.HybridBlock):
    def forward(self, x):
        return np.sqrt(x)


class OldRoot(nn.HybridBlock):
    def hybrid_forward(self, F, x):
        return F.sqrt(x)


class Old(nn.HybridBlock):
    def __init__(self):
        super().__init__()
        self.body, self.root = nn.Dense(2), OldRoot()

    def hybrid_forward(self, F, x):
        return self.root(self.body(x) ** 2) * 3


def line_of(method):
    return f'test_debugging.py", line {inspect.getsourcelines(method)[1] + 1}'


def network(is_hybrid):
    inner, net = nn.HybridSequential(), nn.HybridSequential()
    inner.add(nn.Identity(), Root())
    net.add(nn.Dense(2, weight_initializer="ones"), inner, nn.Dense(1, weight_initializer="ones"))
    net.initialize()
    net.hybridize(is_hybrid)
    net(np.ones((3, 2))).asnumpy()
    return net


@EITHER
@pytest.mark.parametrize(
    ("value", "problem"),
    [(-1, "sqrt gave NaN, in 6 of 6"), (0, "sqrt gave an infinity in its gradient")],
)
def test_the_operator_the_block_and_the_line_are_named(is_hybrid, value, problem):
    net = network(is_hybrid)
    with pytest.raises(FloatingPointError, match=problem) as caught, autograd.detect_anomaly():
        with autograd.record():
            y = net(np.full((3, 2), float(value)))
        y.backward()
    assert "HybridSequential.1.1 (Root)" in str(caught.value)
    assert line_of(Root.forward) in str(caught.value)
    assert onp.isnan(net(-np.ones((3, 2))).asnumpy()).all()


def test_it_sees_into_old_blocks():
    mx.set_dialect("1.9")
    net = Old()
    net.initialize()
    net.hybridize()
    with (
        pytest.raises(FloatingPointError, match="in its gradient") as caught,
        autograd.detect_anomaly(),
    ):
        with autograd.record():
            y = net(nd.zeros((3, 2)))
        y.backward()
    assert "Old.root (OldRoot)" in str(caught.value)
    assert line_of(OldRoot.hybrid_forward) in str(caught.value)


def test_masks_are_no_anomalies_but_bad_data_is():
    x, mask = np.ones((2, 2)), np.array([0, -onp.inf])
    with autograd.detect_anomaly():
        npx.softmax(np.where(np.eye(2) > 0, x, -onp.inf) * 2 + 1)
        npx.softmax(x + mask)
        np.minimum(np.full(4, onp.inf).reshape(2, 2), x)
        with pytest.raises(FloatingPointError, match="subtract gave NaN"):
            mask - mask
        with pytest.raises(FloatingPointError, match=r"log gave an infinity(.|\n)*from 0 to 0"):
            np.log(x * 0)
        with pytest.raises(FloatingPointError, match="has NaN already"):
            np.array([onp.nan]) + 1
    with autograd.detect_anomaly(infinities=False):
        assert np.log(x * 0).max() == -onp.inf


def test_a_bad_update_is_not_made():
    net = network(True)
    trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 1e38})
    with autograd.record():
        y = net(np.ones((3, 2))) * 100
    y.backward()
    with pytest.raises(FloatingPointError, match="update"), autograd.detect_anomaly():
        trainer.step(1)
    assert net[0].weight.data().tolist() == [[1, 1], [1, 1]]


@EITHER
def test_neither_changes_a_result(is_hybrid):
    def trained(tool):
        mx.random.seed(0)
        net = nn.HybridSequential()
        net.add(nn.Dense(4), nn.BatchNorm(), nn.Dropout(0.5), nn.Dense(1).checkpoint_activations())
        net.initialize()
        net.hybridize(is_hybrid)
        trainer = gluon.Trainer(net.collect_params(), "sgd")
        with tool(net):
            for rows in (5, 6, 7):
                with autograd.record():
                    loss = (net(np.random.normal(size=(rows, 3))) - 1) ** 2
                loss.backward()
                trainer.step(1)
        return onp.concatenate([x.data().asnumpy().ravel() for x in net.collect_params().values()])

    expected = trained(lambda net: autograd.predict_mode())
    for tool in (lambda net: autograd.detect_anomaly(), lambda net: net.watch()):
        onp.testing.assert_allclose(trained(tool), expected, atol=1e-6)


@EITHER
@pytest.mark.parametrize("tier", [policy.Tier.NUMPY, policy.Tier.FUSED])
def test_outputs_and_gradients(is_hybrid, tier):
    net = network(is_hybrid)
    net.setattr("grad_req", "null")
    for value in (2.0, 8.0):
        traces = mx.engine.stats()["traces"]
        with policy.forced(tier):
            with net.watch("0", net[1][1]) as seen, autograd.record():
                y = net(np.full((3, 2), value))
            assert seen.gradients == {}
            y.backward()
            assert {path: x[0, 0].item() for path, x in seen.outputs.items()} == {
                "0": 2 * value,
                "1.1": (2 * value) ** 0.5,
            }
        assert {path: x[0, 0].item() for path, x in seen.gradients.items()} == {
            "0": 0.5 / (2 * value) ** 0.5,
            "1.1": 1,
        }
    assert mx.engine.stats()["traces"] == traces


@EITHER
def test_a_block_that_runs_several_times_and_gives_a_nest(is_hybrid):
    class Twice(nn.HybridBlock):
        def __init__(self):
            super().__init__()
            self.part = nn.HybridLambda(lambda x: (x * 2, x.astype("int32")))

        def forward(self, x):
            return self.part(self.part(x)[0])[0]

    net = Twice()
    net.hybridize(is_hybrid)
    with net.watch("p*") as seen:
        for value in (5, 1):
            with autograd.record():
                y = net(np.full(1, float(value)))
            y.backward()
    assert [[x.item() for x in call] for call in seen.outputs["part"]] == [[2, 1], [4, 2]]
    assert [(first.item(), second) for first, second in seen.gradients["part"]] == [
        (2, None),
        (1, None),
    ]
    with pytest.raises(MXNetError, match="no such block"):
        net.watch("whole")


def test_watching_old_blocks():
    mx.set_dialect("1.9")
    net = Old()
    net.initialize(mx.init.One())
    net.hybridize()
    with net.watch() as seen, autograd.record():
        y = net(nd.ones((1, 2)))
    y.backward()
    assert seen.outputs["body"].asnumpy().tolist() == [[2, 2]]
    assert (
        seen.gradients["root"].asnumpy().tolist()
        == seen.gradients["body"].asnumpy().tolist()
        == [[3, 3]]
    )
