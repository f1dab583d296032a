"""Hybridized loops and branches in the first tier, against Python's own."""

import numpy as onp
import pytest

import gluonish as mx
from gluonish import autograd, engine, gluon, np, npx
from gluonish._core.engine import policy
from gluonish._core.engine.policy import Tier


def recurrence(net, x):
    def step(rows, states):
        (row, scale), (h, count) = rows, states
        h = np.tanh(net.dense(h) + row * scale) / x.shape[1]
        return [h, h.argmax(1)], [h, count + 1]

    first = [x[0], np.zeros((), "int32")]
    (outputs, best), (h, count) = npx.foreach(step, [x, x.mean((1, 2))], first)
    return outputs * best[..., None].astype("float32") + h * count.astype("float32")


def last_state_alone(net, x):
    return npx.foreach(lambda row, s: (row * 2, [net.dense(s[1]), s[0] * row]), x, [x[0], x[1]])[1][
        0
    ]


def until_large(net, x):
    def step(h, total):
        return net.dense(h), [np.tanh(net.dense(h)), total + 1 + np.abs(h).mean()]

    outputs, (h, _) = npx.while_loop(lambda h, total: total < 4, step, [x[0], x.max() / 9], 11)
    return outputs + h


def no_steps(net, x):
    _, (h,) = npx.while_loop(lambda h: h.sum() > 1e9, lambda h: ([], [h * 2]), [net.dense(x[0])], 3)
    return h


def nested(net, x):
    def step(row, h):
        h = npx.cond(lambda x: x.sum() > 0, lambda x: net.dense(h + x), lambda x: h * x, row)
        return h, h

    return npx.foreach(step, x, x[0])[0]


def with_statistics(net, x):
    return npx.foreach(lambda row, h: (net.norm(net.dense(row) + h), h * 0.5), x, x[0])[0] * x


def with_draws(net, x):
    outputs = npx.foreach(lambda row, h: (npx.dropout(net.dense(row), 0.5), h), x, x[0])[0]
    return npx.dropout(outputs, 0.5)


class Scaling(autograd.Function):
    def forward(self, x, y):
        self.save_for_backward(y)
        return x * y, x + y

    def backward(self, first, second):
        return 3 * first * self.saved_tensors[0], second + first


def with_own_derivative(net, x):
    return Scaling()(net.dense(x[0]), x[1])[0]


class Net(gluon.HybridBlock):
    def __init__(self, function):
        super().__init__()
        self.function = function
        self.dense, self.norm = gluon.nn.Dense(3, in_units=3), gluon.nn.BatchNorm(in_channels=3)
        self.initialize()
        self.dense.weight.set_data(np.array(onp.random.default_rng(0).normal(size=(3, 3))))

    def forward(self, x):
        return self.function(self, x)


def results(net, shape, reads_first):
    mx.random.seed(1)
    x = np.array(onp.random.default_rng(shape).standard_normal((*shape, 3), "float32"))
    x.attach_grad()
    with autograd.record():
        y = net(x)
        loss = np.sin(y).sum()
    if reads_first:
        loss.item()
    loss.backward()
    return [a.asnumpy() for a in (y, x.grad, net.dense.weight.grad(), net.norm.running_var.data())]


FUNCTIONS = [recurrence, last_state_alone, until_large, no_steps, nested, with_statistics]
FUNCTIONS += [with_draws, with_own_derivative]
SHAPES = [(4, 5), (6, 7), (8, 9), (10, 6), (5, 8)]


@pytest.mark.parametrize("reads_first", [False, True])
@pytest.mark.parametrize("function", FUNCTIONS)
def test_new_shapes_are_neither_traced_nor_compiled(function, reads_first):
    plain, hybrid, traces = Net(function), Net(function), []
    hybrid.hybridize()
    before = engine.stats()
    for shape in SHAPES:
        expected, start = results(plain, shape, reads_first), engine.stats()["traces"]
        for got, wanted in zip(results(hybrid, shape, reads_first), expected, strict=True):
            onp.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-4)
        traces.append(engine.stats()["traces"] - start)
    assert engine.stats()["xla_ops"] == before["xla_ops"]
    assert engine.stats()["fused_runs"] == before["fused_runs"]
    assert not any(traces[2:])


@pytest.mark.parametrize("function", [recurrence, until_large, nested, with_draws])
def test_a_loop_that_was_traced_for_other_sizes_can_be_fused(function):
    plain, hybrid = Net(function), Net(function)
    hybrid.hybridize()
    for shape in SHAPES[:2]:
        results(hybrid, shape, False)
    with policy.forced(Tier.FUSED):
        fused = results(hybrid, SHAPES[2], False)
    for got, expected in zip(fused, results(plain, SHAPES[2], False), strict=True):
        onp.testing.assert_allclose(got, expected, rtol=1e-4, atol=1e-4)


def test_a_symbol_is_traced_for_any_size():
    x = mx.sym.var("x")
    sums = mx.sym.contrib.foreach(lambda row, s: (row + s, row + s), x, x.sum(0) * 0)[0]
    function, traces = mx.nd.CachedOp(sums), []
    for shape in SHAPES:
        data = onp.random.default_rng(0).standard_normal(shape, "float32")
        onp.testing.assert_allclose(
            function(mx.nd.array(data)).asnumpy(), data.cumsum(0), atol=1e-5
        )
        traces.append(engine.stats()["traces"])
    assert traces[-1] == traces[1]


def test_a_counter_in_a_loop_leaves_the_gradient_alone():
    def mean(net, x):
        first = [x[0] * 0, np.zeros((), "int32")]
        _, (total, count) = npx.foreach(lambda row, s: ([], [s[0] + row, s[1] + 1]), x, first)
        return total / count.astype("float32")

    net, x = Net(mean), np.ones((4, 2))
    net.hybridize()
    x.attach_grad()
    with autograd.record():
        y = net(x)
    y.backward()
    assert x.grad.tolist() == [[0.25, 0.25]] * 4
