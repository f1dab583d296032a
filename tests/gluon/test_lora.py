import numpy as onp
import pytest

import gluonish as mx
from gluonish import autograd, gluon, nd, np
from gluonish.base import MXNetError
from gluonish.gluon import lora, nn

X = onp.random.default_rng(0).standard_normal((6, 2, 3)).astype("float32")


def network(units=5):
    mx.random.seed(0)
    net = nn.HybridSequential()
    net.add(nn.Dense(units, "tanh"), nn.BatchNorm(), nn.Dense(5), nn.Dense(2))
    net.initialize(mx.init.Xavier())
    net.hybridize()
    net(np.array(X))
    return net


def values(net):
    return {path: x.data().asnumpy() for path, x in net._collect_params_with_prefix().items()}


def tuned(array=np.array):
    net = network()
    before = net(array(X)).asnumpy()
    assert lora.add(net, "^[02]", rank=2, alpha=6, dropout=0.1, train=r"3\.bias") == ["0", "2"]
    onp.testing.assert_array_equal(net(array(X)).asnumpy(), before)
    trainer = gluon.Trainer(net.collect_params(), "adam", {"learning_rate": 0.05})
    for _ in range(5):
        with autograd.record():
            loss = (net(array(X)) - 1) ** 2
        loss.backward()
        trainer.step(len(X))
    return net


@pytest.mark.parametrize("dialect", ["2.0", "1.9"])
def test_only_the_adapters_learn_and_they_merge(dialect):
    mx.set_dialect(dialect)
    array = np.array if dialect == "2.0" else nd.array
    first, net = values(network()), tuned(array)
    last, output = values(net), net(array(X)).asnumpy()
    changed = {path for path, x in first.items() if not onp.array_equal(x, last[path])}
    assert changed == {"1.running_mean", "1.running_var", "3.bias"}
    lora.merge(net)
    change = 3 * last["0.lora.up.weight"] @ last["0.lora.down.weight"]
    assert abs(change).max() > 0.05 and values(net).keys() == first.keys()
    onp.testing.assert_allclose(values(net)["0.weight"], first["0.weight"] + change, atol=1e-6)
    onp.testing.assert_allclose(net(array(X)).asnumpy(), output, atol=1e-5)


@pytest.mark.parametrize("name", ["a.safetensors", "a.params"])
def test_they_are_saved_apart(name, tmp_path):
    net, other = tuned(), network()
    lora.save(net, tmp_path / name)
    assert not any(key.endswith(("0.weight", "gamma")) for key in nd.load(str(tmp_path / name)))
    lora.load(other, tmp_path / name)
    onp.testing.assert_array_equal(other(np.array(X)).asnumpy(), net(np.array(X)).asnumpy())
    requests = ([x.grad_req for x in each.collect_params().values()] for each in (net, other))
    assert next(requests) == next(requests)


def test_a_file_that_does_not_fit_changes_nothing(tmp_path):
    lora.save(tuned(), tmp_path / "a.safetensors")
    net = network(units=4)
    with pytest.raises(MXNetError, match=r"0\.lora\.up\.weight"):
        lora.load(net, tmp_path / "a.safetensors")
    assert values(net).keys() == values(network()).keys() and net[0].weight.grad_req == "write"


def test_merging_spares_a_shared_weight():
    net = nn.HybridSequential()
    net.add(nn.Embedding(4, 3), nn.Dense(4, flatten=False, in_units=3))
    net[1].share_parameters(net[0].collect_params())
    net.initialize()
    lora.add(net, "1")
    net[1].lora.up.weight.set_data(np.ones((4, 8)))
    before = net(np.arange(4)).asnumpy()
    lora.merge(net)
    onp.testing.assert_allclose(net(np.arange(4)).asnumpy(), before, atol=1e-6)


def test_mistakes():
    waiting = nn.Dense(3)
    waiting.initialize()
    for mistake, message in (
        (lambda: lora.add(network(), "query"), "matches no Dense"),
        (lambda: lora.add(network(), "0", train="head"), "matches no parameter"),
        (lambda: lora.add(tuned(), "0"), "has an adapter already"),
        (lambda: lora.add(waiting, ""), "no weight yet"),
        (lambda: lora.merge(network()), "has no adapters"),
    ):
        with pytest.raises(MXNetError, match=message):
            mistake()


def test_a_users_own_adapter_is_left_alone():
    class Own(nn.Dense):
        def __init__(self):
            super().__init__(1, weight_initializer="ones")
            self.lora = nn.Dense(1, weight_initializer="ones")

        def forward(self, x):
            return super().forward(x) + self.lora(x)

    layer = Own()
    layer.initialize()
    assert layer(np.ones((1, 3))).item() == 6


def test_a_second_call_freezes_nothing_more():
    net = tuned()
    lora.add(net, "3")
    assert (net[3].bias.grad_req, net[3].weight.grad_req) == ("write", "null")
