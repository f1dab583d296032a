"""A hybridized block is traced once for all sizes, unless its code tells them apart."""

import functools
import math

import numpy as onp
import pytest

import gluonish as mx
from gluonish import autograd, gluon, nd, np, npx
from gluonish._core.engine.policy import Tier
from gluonish.gluon import nn
from tests.support import in_tier

SHAPES = [(2, 5), (3, 4), (4, 4), (1, 7), (6, 1), (3, 9), (5, 2), (8, 3)]


def random(*shape):
    return onp.random.default_rng(shape).normal(size=shape).astype("float32")


class Applying(gluon.HybridBlock):
    def __init__(self, function):
        super().__init__()
        self.function = function
        self.hybridize()

    def forward(self, x):
        return self.function(np, x)


# Each is written for NumPy too.
FOR_ANY_SIZE = {
    "reshape": lambda xp, x: x.reshape(x.shape[1], x.shape[0]),
    "divide": lambda xp, x: x / x.shape[1] + (x.shape[0] * 2 - 1) ** 0.5,
    "last": lambda xp, x: x[:, -1],
    "slice": lambda xp, x: xp.arange(100)[: x.shape[1]] + x,
    "zeros": lambda xp, x: xp.concatenate([x, xp.zeros((x.shape[0], 2))], axis=1),
    "positions": lambda xp, x: x * xp.arange(x.shape[1]),
    "size": lambda xp, x: x.sum() / x.size,
}
BY_SIZE = {
    "branch": lambda xp, x: x * 2 if x.shape[0] > 3 else x - 1,
    "equal": lambda xp, x: x.T if x.shape[0] == x.shape[1] else x,
    "loop": lambda xp, x: sum(x[i] * i for i in range(x.shape[0])),
    "len": lambda xp, x: x * len(x),
    "root": lambda xp, x: x / math.sqrt(x.shape[1]),
    "set": lambda xp, x: x + (x.shape[0] in {1, 4, 8}),
    "table": lambda xp, x: x + dict.fromkeys(range(5), 1).get(x.shape[1], 2),
    "cached": lambda xp, x: x + functools.cache(lambda n: n % 3)(x.shape[1]),
    "text": lambda xp, x: x + int(f"{x.shape[0]}{x.shape[1]:d}"),
    "numpy": lambda xp, x: x + xp.array(onp.arange(x.shape[1])) * onp.prod(x.shape),
    "type": lambda xp, x: x + (1 if type(x.shape[0]) is int else 2),
    "list": lambda xp, x: xp.stack([x] * x.shape[0]),
    "read": lambda xp, x: x + xp.ones(x.shape[1]).sum().item(),
}


@pytest.mark.parametrize("name", [*FOR_ANY_SIZE, *BY_SIZE])
def test_each_size_gets_what_the_code_would_give(name, counted):
    function = {**FOR_ANY_SIZE, **BY_SIZE}[name]
    block = Applying(function)
    for shape in SHAPES:
        x = random(*shape)
        onp.testing.assert_allclose(block(np.array(x)), function(onp, x), rtol=1e-5, atol=1e-6)
    if name in FOR_ANY_SIZE:  # coincidences among the sizes cost a few more
        counted("traces")
        for rows in range(20, 30):
            block(np.ones((rows, rows + 20)))
        assert counted("traces") <= 1


def test_a_returned_size_is_that_of_the_call():
    block = Applying(lambda xp, x: (x + 1, {"shape": x.shape, "twice": 2 * x.shape[0]}))
    for shape in SHAPES:
        returned = block(np.ones(shape))[1]
        assert returned == {"shape": shape, "twice": 2 * shape[0]}
        assert type(returned["twice"]) is int


def test_a_wrong_size_is_reported_as_at_the_first_call():
    net = nn.HybridSequential()
    net.add(nn.Dense(3, in_units=4))
    net.initialize()
    net.hybridize()
    for rows in (2, 3, 5):
        net(np.ones((rows, 4)))
    with pytest.raises(mx.MXNetError, match=r"(?s)HybridSequential\.0 \(Dense\).*\(6, 5\)"):
        net(np.ones((6, 5)))


def test_a_loop_inside_is_right_for_each_length():
    block = Applying(lambda xp, x: npx.foreach(lambda row, s: (row + s, row + s), x, x[0] * 0)[0])
    for shape in SHAPES:
        x = random(*shape)
        onp.testing.assert_allclose(block(np.array(x)), x.cumsum(0), atol=1e-5)


@pytest.mark.parametrize("reads_early", [False, True])
def test_a_retained_graph_with_a_loop_gives_its_gradient_twice(reads_early):
    block = Applying(lambda xp, x: npx.foreach(lambda row, s: (row, row * s), x, x[0] * 0 + 1)[1])
    x = np.array(values := random(3, 2))
    x.attach_grad("add")
    with autograd.record():
        y = block(x)
    if reads_early:
        y.wait_to_read()
    y.backward(retain_graph=True)
    y.backward()
    onp.testing.assert_allclose(x.grad, 2 * values.prod(0) / values, rtol=1e-5)


@pytest.mark.parametrize("tier", [Tier.NUMPY, Tier.FUSED], ids=["stepped", "fused"])
def test_training_on_changing_sizes_matches_the_plain_block(tier, counted):
    class Net(gluon.HybridBlock):
        def __init__(self):
            super().__init__()
            self.conv, self.norm = nn.Conv1D(4, 3, in_channels=2), nn.BatchNorm(in_channels=4)
            self.drop = nn.Dropout(0.25)

        def hybrid_forward(self, F, x):
            return F.mean(self.drop(F.relu(self.norm(self.conv(x)))).reshape((0, -1)), axis=1)

    def trained(hybridize):
        mx.random.seed(1)
        net = Net()
        net.initialize()
        net.hybridize(hybridize)
        trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.5})
        for rows, length in [(2, 6), (3, 9), (5, 7), (6, 11)]:
            with autograd.record():
                loss = net(nd.array(random(rows, 2, length))) ** 2
            loss.backward()
            trainer.step(rows)
        return [x.data().asnumpy() for x in net.collect_params().values()]

    mx.set_dialect("1.9")
    with mx.engine.naive():
        expected = trained(False)
    counted("traces")
    with in_tier(tier):
        for got, wanted in zip(trained(True), expected, strict=True):
            onp.testing.assert_allclose(got, wanted, atol=1e-5)
    assert counted("traces") == 2
