"""What MXNet cannot be asked about: higher orders, and ``Function`` in hybridized blocks."""

from unittest import mock

import numpy as onp
import pytest

import gluonish as mx
from gluonish import autograd, gluon, nd, np
from gluonish._core.tracing import integer_gradients
from gluonish.gluon import nn


def variable(values, frontend=np):
    x = frontend.array(values)
    x.attach_grad()
    return x


@pytest.fixture(params=[False, True], ids=["imperative", "hybridized"])
def as_block(request):
    def build(function):
        block = nn.HybridLambda(function)
        block.hybridize(request.param)
        return block

    return build


@pytest.mark.parametrize("frontend", [np, nd])
def test_every_order_of_a_polynomial(as_block, frontend):
    x, derivatives = variable([2.0], frontend), []
    with autograd.record():
        y = as_block(lambda x: x**3 * x)(x)
        for _ in range(5):
            (y,) = autograd.grad(y, x, create_graph=True)
            derivatives.append(y.item())
    assert derivatives == [32, 48, 48, 24, 0]
    assert (type(y), x.grad.item()) == (type(x), 0)


@pytest.mark.parametrize("hybridize", [False, True])
def test_a_gradient_penalty_reaches_the_parameters(hybridize):
    critic, x = nn.Dense(1, in_units=2), variable([[1.0, 2.0]])
    critic.initialize(mx.init.Constant(3))
    critic.hybridize(hybridize)
    with autograd.record():
        (slope,) = autograd.grad(critic(x), x, create_graph=True)
        penalty = (slope**2).sum()  # the slope is the weight
    penalty.backward()
    assert critic.weight.grad().tolist() == [[6, 6]]


def test_a_variable_listed_twice_gets_two_arrays():
    x = variable([1.0])
    with autograd.record():
        y = x * 3
    first, second = autograd.grad(y, [x, x])
    first += 1
    assert (first.item(), second.item()) == (4, 3)


class Quantize(autograd.Function):
    """Rounds, and lets the gradient straight through where the input is within a limit."""

    def __init__(self, gain):  # many subclasses never call the base's
        self.gain = gain

    def forward(self, x, limit, index):
        self.inside = np.abs(x) < limit
        return np.round(x), np.argmax(x) + index, x

    def backward(self, rounded, position, same):
        rounded *= self.gain
        return rounded * self.inside + same, None, np.zeros(())


def test_function(as_block):
    gain, x = np.array(10.0), variable([0.4, 1.6, 2.6])
    block = as_block(lambda x: Quantize(gain)(x * 1, 2, np.ones((), dtype="int64")))
    for factor in (10, 20):
        gain[...] = factor
        with autograd.record():
            rounded, position, same = block(x)
            y = rounded * rounded + same
        y.backward()
        assert (rounded.tolist(), position.item()) == ([0, 2, 3], 3)
        assert x.grad.tolist() == [1, 4 * factor + 1, 1]
    assert block(x)[0].tolist() == [0, 2, 3]


class Noisy(autograd.Function):
    def forward(self, x):
        self.save_for_backward(np.random.uniform(size=x.shape))
        return x * self.saved_tensors[0]

    def backward(self, dy):
        return -dy * self.saved_tensors[0]


def test_function_keeps_its_random_draws_for_backward(as_block):
    x, block = variable(onp.ones(4)), as_block(lambda x: Noisy()(x))
    with autograd.record():
        y = block(x)
    drawn = y.asnumpy()  # the forward pass runs before the backward pass is known
    y.backward()
    assert len(set(drawn)) == 4
    assert x.grad.tolist() == (-drawn).tolist()


def test_function_reaches_a_parameter_and_trains():
    class Flip(autograd.Function):
        def forward(self, x):
            return x

        def backward(self, dy):
            return -dy

    net = nn.HybridSequential()
    net.add(nn.Dense(1, use_bias=False), nn.HybridLambda(lambda x: Flip()(x)))
    net.initialize(mx.init.Zero())
    net.hybridize()
    trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 1})
    for _ in range(5):
        with autograd.record():
            y = net(np.ones((1, 1)))
        y.backward()
        trainer.step(1)
    assert net[0].weight.data().item() == 5


def test_function_refuses_a_second_derivative(as_block):
    x = variable([1.0])
    with autograd.record():
        (slope,) = autograd.grad(as_block(lambda x: Noisy()(x))(x), x, create_graph=True)
    assert -1 < slope.item() < 0
    with pytest.raises(NotImplementedError, match="differentiated again"):
        slope.backward()
        x.grad.wait_to_read()


@pytest.mark.parametrize(
    ("gradients", "message"),
    [(lambda dy: (dy, dy), "one gradient for each input"), (lambda dy: dy[:1], "does not fit")],
)
def test_function_checks_its_gradients(as_block, gradients, message):
    class Wrong(autograd.Function):
        forward, backward = staticmethod(np.exp), staticmethod(gradients)

    with pytest.raises(mx.MXNetError, match=message), autograd.record():
        as_block(lambda x: Wrong()(x))(variable([1.0, 2.0])).backward()


def test_mark_variables_checks_before_it_changes_anything():
    a, b = np.ones(2), np.ones(2)
    with pytest.raises(mx.MXNetError, match="shape"):
        autograd.mark_variables([a, b], [np.ones(2), np.ones(3)])
    assert a.grad is None


def quantized(x):
    return x.astype("int32").astype("float32")


def test_positions_and_masks_need_no_pullback_of_integers(as_block):
    x = variable([1.5, 2.5])
    block = as_block(lambda x: x[x.argmax(0)] * (x > 2).astype("float32") + quantized(np.floor(x)))
    with autograd.record():
        y = block(x)
    with mock.patch.object(integer_gradients, "INTEGER_PULLBACK", None):
        y.backward()
    assert x.grad.tolist() == [0, 1]


def test_a_function_that_rounds_to_integers_keeps_its_own_gradient(as_block):
    class Quantize(autograd.Function):
        def forward(self, x):
            return quantized(x)

        def backward(self, dy):
            return dy / 4

    x = variable([1.5, 2.5])
    with autograd.record():
        y = as_block(lambda x: Quantize()(x))(x)
    y.backward()
    assert x.grad.tolist() == [0.25, 0.25]


def test_a_gradient_through_integers_in_a_hybridized_loop():
    def loop(step):
        block = nn.HybridLambda(lambda x, ids: mx.npx.foreach(step, [x, ids], [])[0])
        block.hybridize()
        x = variable([[1.5], [2.5]])
        with autograd.record():
            y = block(x, np.array([[3], [4]], dtype="int32"))
        y.backward()
        return x.grad.tolist()

    assert loop(lambda rows, _: (rows[0] * rows[1].astype("float32"), [])) == [[3], [4]]
    assert loop(lambda rows, _: (rows[0].astype("int32").astype("float32") * 2.5, [])) == [[2], [2]]
