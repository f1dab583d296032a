"""Compiled loops and branches, against Python loops over the same layers."""

import jax
import numpy as onp
import pytest

import gluonish as mx
from gluonish import autograd, gluon, nd, np, npx
from gluonish._core.ir.array_type import array_type
from gluonish._core.tracing.capture import Trace
from gluonish.gluon import nn


class Recurrent(gluon.HybridBlock):
    """One step has parameters, running statistics and random draws."""

    def __init__(self, loop):
        super().__init__()
        self.loop = loop
        self.dense, self.norm, self.drop = nn.Dense(3), nn.BatchNorm(), nn.Dropout(0.3)

    def step(self, x, h):
        h = np.tanh(self.norm(self.dense(x + h)))
        return self.drop(h), h

    def forward(self, xs):
        return self.drop(self.loop(self.step, xs))  # a draw after the loop, too


def python_loop(step, xs):
    h, outputs = np.zeros_like(xs[0]), []
    for x in xs:
        output, h = step(x, h)
        outputs.append(output)
    return np.stack(outputs)


def foreach(step, xs):
    return npx.foreach(step, xs, np.zeros_like(xs[0]))[0]


def while_loop(step, xs):
    def advance(i, h):
        output, h = step(xs[i], h)
        return output, (i + 1, h)

    start = [np.zeros((), dtype="int32"), np.zeros_like(xs[0])]
    return npx.while_loop(lambda i, h: i < len(xs), advance, start, len(xs))[0]


def cond_in_foreach(step, xs):
    def maybe(x, h):
        return npx.cond(lambda *_: x.sum() < 99, step, lambda x, h: (x * 0, h), [x, h])

    return foreach(maybe, xs)


def observe(loop, hybridize):
    mx.random.seed(1)
    net, xs = Recurrent(loop), np.array(onp.random.default_rng(0).normal(size=(4, 5, 3)))
    net.initialize(mx.init.Normal(1))
    net.hybridize(hybridize)
    with autograd.predict_mode():
        predicted = net(xs)  # the shapes are deferred until inside the loop
    xs.attach_grad()
    mx.random.seed(2)
    with autograd.record():
        y = net(xs)
        loss = (y * y).sum()
    loss.backward()
    return [predicted, y, xs.grad, net.dense.weight.grad(), net.norm.running_mean.data()]


@pytest.mark.parametrize("loop", [foreach, while_loop, cond_in_foreach])
def test_a_compiled_loop_equals_a_python_loop(loop):
    expected = observe(python_loop, False)
    masks = expected[1].asnumpy() == 0
    assert (masks[0] != masks[1]).any()
    for got, wanted in zip(observe(loop, True), expected, strict=True):
        onp.testing.assert_allclose(got, wanted, rtol=1e-3, atol=1e-4)


def hybridized(function):
    block = nn.HybridLambda(function)
    block.hybridize()
    return block


def test_the_body_is_traced_once_and_the_length_is_a_value():
    calls = []

    def halve(x):
        calls.append(1)
        return x, x / 2

    block = hybridized(lambda x: npx.while_loop(lambda x: x > 1, halve, x, 4))
    for start, rows, last in [(8, [8, 4, 2, 0], 1), (1, [0] * 4, 1), (64, [64, 32, 16, 8], 4)]:
        outputs, final = block(np.array(start))
        assert (outputs.tolist(), final.item()) == (rows, last)
    assert len(calls) == 1


def test_loops_that_never_step():
    outputs, state = npx.foreach(lambda x, s: (x * s, s + 1), np.ones((0, 2)), np.ones(2))
    assert (outputs.shape, state.tolist()) == ((0, 2), [1, 1])
    for limit in (0, 2):
        outputs, _ = npx.while_loop(lambda x: x < 0, lambda x: (x, x), np.ones(1), limit)
        assert outputs.tolist() == [[0]] * limit


def test_the_branch_not_taken_leaves_no_nan_in_the_gradient():
    block = hybridized(lambda x: nd.contrib.cond(x > 0, x.sqrt, lambda: x * 3))
    x = nd.array([-4])
    x.attach_grad()
    with autograd.record():
        y = block(x)
    y.backward()
    assert x.grad.tolist() == [3]


def test_second_derivative_through_a_compiled_loop():
    block = hybridized(lambda x: npx.foreach(lambda _, s: ([], s * x), np.ones(3), x)[1])
    x = np.array(2.0)
    x.attach_grad()
    with autograd.record():
        (slope,) = autograd.grad(block(x), x, create_graph=True)
    slope.backward()
    assert (slope.item(), x.grad.item()) == (4 * 2**3, 12 * 2**2)


def test_a_loop_traces_with_a_symbolic_length():
    def noisy_rows(x):
        return npx.foreach(lambda row, _: (row + np.random.uniform(size=2), []), x, [])[0]

    given = array_type((*jax.export.symbolic_shape("steps"), 2), onp.dtype("float32"), mx.cpu())
    assert Trace(noisy_rows, [(np.ndarray, given)]).captured.graph.outputs[0].type is given


MISTAKES = {
    "keep their shapes": lambda x: npx.foreach(lambda row, s: (row, s + row), x, np.ones(1)),
    "same length": lambda x: npx.foreach(lambda rows, s: (s, s), [x, x.T], x),
    "must return a pair": lambda x: npx.foreach(lambda row, s: row, x, []),
    "nested lists of arrays": lambda x: npx.foreach(lambda row, s: (row, s), x, [0]),
    "same shapes and dtypes": lambda x: npx.cond(np.any, np.sum, np.exp, x),
    "one element": lambda x: npx.while_loop(lambda x: x > 0, lambda x: (x, x), x, 2),
}


@pytest.mark.parametrize(("message", "mistake"), MISTAKES.items(), ids=list(MISTAKES))
def test_mistakes(message, mistake):
    with pytest.raises(mx.MXNetError, match=message):
        hybridized(mistake)(np.ones((2, 3)))
