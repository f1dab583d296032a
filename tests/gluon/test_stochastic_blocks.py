"""Blocks that collect losses, and models that train with distributions."""

import pickle

import numpy as onp
import pytest

from gluonish import MXNetError, autograd, gluon, np
from gluonish.gluon import nn, probability as mgp

both_ways = pytest.mark.parametrize("hybridize", [False, True], ids=["imperative", "hybridized"])


class Step(mgp.StochasticBlock):
    @mgp.StochasticBlock.collectLoss
    def forward(self, x):
        self.add_loss(2 * x.sum())
        return x + 1


class VAE(mgp.StochasticBlock):
    def __init__(self):
        super().__init__()
        self.encoder, self.decoder = nn.Dense(2), nn.Dense(8)

    @mgp.StochasticBlock.collectLoss
    def forward(self, x):
        loc, log_scale = np.split(self.encoder(x), 2, 1)
        posterior = mgp.Normal(loc, np.exp(log_scale))
        self.add_loss(mgp.kl_divergence(posterior, mgp.Normal()).sum(1))
        return -mgp.Bernoulli(logit=self.decoder(posterior.sample())).log_prob(x).sum(1)


class BayesianLinear(mgp.StochasticBlock):
    def __init__(self):
        super().__init__()
        self.loc = gluon.Parameter("loc", shape=2, init="zeros")
        self.log_scale = gluon.Parameter("log_scale", shape=2, init="zeros")

    @mgp.StochasticBlock.collectLoss
    def forward(self, x):
        weight = mgp.Normal(self.loc.data(), np.exp(self.log_scale.data()))
        self.add_loss(mgp.kl_divergence(weight, mgp.Normal()).sum())
        return weight.sample_n(64) @ x.T


class Shift(mgp.TransformBlock):
    def __init__(self):
        super().__init__()
        self.by = gluon.Parameter("by", shape=1, init="zeros")

    def _inverse_compute(self, y):
        return y - self.by.data()

    def log_det_jacobian(self, x, y):
        return np.zeros_like(x)


def train(net, loss, steps, rate, hybridize=False):
    net.initialize()
    net.hybridize(hybridize)
    trainer = gluon.Trainer(net.collect_params(), "adam", {"learning_rate": rate})
    for _ in range(steps):
        with autograd.record():
            total = loss()
        total.backward()
        trainer.step(1)
    return total.item()


@both_ways
def test_each_call_has_its_own_losses(hybridize):
    net, shared = mgp.StochasticSequential(), Step()
    net.add(shared, nn.Identity(), shared)
    net.hybridize(hybridize)
    for x in ([1], [5], [1, 1], [1]):
        assert net(np.array(x)).tolist() == [item + 2 for item in x]
        assert [loss.item() for (loss,) in net.losses] == [2 * sum(x), 2 * (sum(x) + len(x))]
    assert pickle.loads(pickle.dumps(net))[:2](np.ones(1)).item() == 2


def test_a_loss_that_a_hybridized_parent_drops_is_refused():
    net = nn.HybridSequential()
    net.add(Step())
    net.hybridize()
    net(np.ones(1))
    with pytest.raises(MXNetError, match="return it from forward"):
        net[0].losses[0].item()


@both_ways
def test_forward_must_collect(hybridize):
    class Plain(mgp.StochasticBlock):
        def forward(self, x):
            return x, [x]

    net = Plain()
    net.hybridize(hybridize)
    with pytest.raises(ValueError, match="collectLoss"):
        net(np.ones(1))


def test_losses_are_further_outputs_of_an_export(tmp_path):
    graph, parameters = Step().export(tmp_path / "net", inputs=np.ones(2))
    output, loss = gluon.SymbolBlock.imports(graph, "data", parameters)(np.ones(3))
    assert (output.tolist(), loss.item()) == ([2, 2, 2], 6)


@both_ways
def test_a_vae_learns_two_patterns(hybridize):
    net, x = VAE(), np.tile(np.eye(2), (32, 4))
    bound = train(net, lambda: (net(x) + net.losses[0]).mean(), 80, 0.1, hybridize)
    # Two patterns have an entropy of log 2, and independent pixels would cost 8 log 2.
    assert onp.log(2) < bound < 3.5 * onp.log(2)


@both_ways
def test_bayes_by_backprop_finds_the_exact_posterior(hybridize):
    net, x, y = BayesianLinear(), np.array([[1, 0], [0, 2], [1, 0]]), np.array([2, -1, 1])

    def bound():
        misfit = -mgp.Normal(net(x), 1).log_prob(y).sum(1).mean()
        return misfit + net.losses[0]

    train(net, bound, 100, 0.04, hybridize)
    precision = onp.array([1 + 2, 1 + 4])  # the prior's and that of the orthogonal columns
    assert net.loc.data().asnumpy() == pytest.approx([3, -2] / precision, abs=0.08)
    assert np.exp(net.log_scale.data()).asnumpy() == pytest.approx(precision**-0.5, abs=0.08)


def test_a_transformation_trains():
    shift = Shift()
    flow = mgp.TransformedDistribution(mgp.Normal(), shift)
    train(shift, lambda: -flow.log_prob(np.array([0, 2])).mean(), 60, 0.1)
    assert shift.by.data().item() == pytest.approx(1, abs=0.08)
