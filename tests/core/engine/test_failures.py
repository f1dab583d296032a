"""A computation that fails raises its error, and leaves parameters and states as they were."""

import sys

import jax
import numpy as onp
import optax
import pytest

import gluonish as mx
from gluonish import autograd, gluon, np, npx
from gluonish._core.base.errors import MXNetValueError
from gluonish._core.engine import program
from gluonish._core.ir import checks
from gluonish._core.ir.registry import Op
from gluonish._core.tracing.dispatch import invoke
from gluonish.gluon import nn
from tests.support import python


def _small(x):
    checks.require(lambda: x < 100, "{} is too large.", x, error=MXNetValueError)
    return x


def _refuse_large(x):
    if (onp.asarray(x) >= 100).any():
        raise ArithmeticError("that is too large")
    return x


@jax.custom_jvp
def _small_in_python(x):
    return jax.pure_callback(_refuse_large, x, x)


_small_in_python.defjvp(lambda primals, tangents: (_small_in_python(*primals), *tangents))
SMALL, SMALL_IN_PYTHON = Op("small", _small), Op("small_in_python", _small_in_python)


def small(x):
    return invoke(SMALL, x)


LINE = small.__code__.co_firstlineno + 1


class Custom(autograd.Function):
    def forward(self, x):
        return small(x)

    def backward(self, dy):
        return dy


def hybridized(function, recomputes=False):
    block = nn.HybridLambda(function)
    block.hybridize()
    if recomputes:
        block.checkpoint_activations()
    return block


def in_while(x):
    return npx.while_loop(
        lambda i, y: i < 2, lambda i, y: ([], [i + 1, small(y)]), [np.zeros(()), x], 3
    )[1][1]


PLACES = {
    "plain": small,
    "after another check": lambda x: small(small(x * 0) + x),
    "block": hybridized(small),
    "block, after another check": hybridized(lambda x: invoke(SMALL, x * 0) + small(x)),
    "recomputed block": hybridized(small, recomputes=True),
    "foreach": hybridized(
        lambda x: npx.foreach(lambda row, s: (small(row), s), x, [])[0].reshape(2)
    ),
    "while_loop": hybridized(in_while),
    "cond": hybridized(lambda x: npx.cond(lambda x: x[0] > 0, small, lambda x: x * 1, [x])),
    "Function": hybridized(lambda x: Custom()(x)),
}


@pytest.mark.parametrize("function", PLACES.values(), ids=PLACES)
def test_a_failed_check_names_the_operator_the_value_and_the_line(tier, function):
    def run(last):
        x = np.array([1, last])
        x.attach_grad()
        with autograd.record():
            y = function(x)
        y.backward()
        return y, x.grad, x * 2

    assert [x.tolist() for x in run(2)] == [[1, 2], [1, 1], [2, 4]]
    *spoilt, spared = run(700)
    assert spared.tolist() == [2, 1400]
    for x in spoilt:
        with pytest.raises(
            ValueError, match=f"small: 700 is too large.\n.*{__file__}.*line {LINE}$"
        ):
            x.asnumpy()


def test_a_branch_that_is_not_taken_cannot_fail(tier):
    assert PLACES["cond"](np.array([-1, 700])).tolist() == [-1, 700]


def test_the_naive_engine_raises_at_the_call():
    with mx.engine.naive(), pytest.raises(ValueError, match="700 is too large"):
        small(np.array([700]))


class Heavy(mx.optimizer.Optimizer):
    def create_state(self, index, weight):
        return mx.nd.zeros(weight.shape)

    def update(self, index, weight, grad, state):
        self._update_count(index)
        state[:] = 0.9 * state + grad / self.num_update
        weight[:] -= 0.01 * state


class Training:
    def __init__(self, optimizer="nadam", hybridize=False, guard=SMALL):
        mx.random.seed(0)
        self.net = nn.HybridSequential()
        self.net.add(nn.HybridLambda(lambda x: invoke(guard, x)), nn.Dense(2), nn.BatchNorm())
        self.net.initialize()
        self.net.hybridize(hybridize)
        self.net(np.ones((3, 2)))
        self.trainer = gluon.Trainer(self.net.collect_params(), optimizer)

    def backward(self, last=9):
        with autograd.record():
            loss = self.net(np.array([[1, 2], [4, 3], [5, last]])) ** 3
        loss.backward()
        return loss

    def step(self, last=9):
        self.backward(last)
        self.trainer.step(3)

    def values(self):
        return onp.hstack([x.data().asnumpy().ravel() for x in self.net.collect_params().values()])


SETTINGS = {
    "imperative": dict,
    "hybridized": lambda: {"hybridize": True},
    "own optimizer": lambda: {"optimizer": Heavy()},
    "optax": lambda: {"optimizer": optax.adam(0.01)},
    "callback": lambda: {"guard": SMALL_IN_PYTHON},
}


@pytest.mark.parametrize("tier", ["NumPy", "fused"], indirect=True)
@pytest.mark.parametrize("settings", SETTINGS.values(), ids=SETTINGS)
def test_a_failed_step_is_as_if_it_had_not_been(tier, settings):
    def train(fails):
        training = Training(**settings())
        training.step(), training.step()
        if fails:
            with pytest.raises(mx.MXNetError, match="too large"):
                training.step(700)
        training.step()
        return training.values(), training.trainer.optimizer.num_update

    onp.testing.assert_equal(train(fails=True), train(fails=False))


def test_a_step_after_its_loss_has_raised_changes_nothing():
    training, reference = Training(), Training()
    training.step(), reference.step()
    for read in (training.backward(700).asnumpy, lambda: training.trainer.step(3)):
        with pytest.raises(ValueError, match="too large"):
            read()
    training.step(), reference.step()
    onp.testing.assert_allclose(training.values(), reference.values(), rtol=1e-5)


@pytest.mark.parametrize("hybridize", [False, True])
def test_a_step_that_raises_for_any_reason_moves_no_weight_or_statistic(tier, hybridize):
    training = Training("sgd", hybridize)
    before = training.values()
    training.backward()
    unrelated = small(np.array([700]) + 0)  # noqa: F841
    with pytest.raises(ValueError, match="too large"):
        training.trainer.step(3)
    onp.testing.assert_array_equal(training.values(), before)


def test_an_update_that_was_left_out_is_reported_though_nothing_else_is_read():
    weight, updater = np.ones(1), mx.optimizer.get_updater(mx.optimizer.SGD())
    updater(0, small(np.array([700]) + 0), weight)
    with pytest.raises(ValueError, match="too large"):
        weight.item()
    assert weight.item() == 1


@pytest.mark.skipif(sys.platform != "linux", reason="limits the address space")
def test_a_step_that_runs_out_of_memory_can_be_tried_again():
    done = python("""
import resource
import gluonish as mx
from gluonish import autograd, gluon, np
net = gluon.nn.HybridSequential()
net.add(gluon.nn.Dense(20000), gluon.nn.BatchNorm(), gluon.nn.Dense(1))
net.initialize(); net.hybridize()
trainer = gluon.Trainer(net.collect_params(), "adam")
def step(batch):
    with autograd.record():
        loss = ((net(np.ones((batch, 4))) - 1) ** 2).mean()
    loss.backward()
    trainer.step(1)
    return net[2].bias.data().asnumpy()
step(2)
before = step(2)
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + (2 << 30),) * 2)
try:
    step(100_000)
except mx.MXNetError:
    print((net[2].bias.data().asnumpy() == before).all(), (step(2) != before).any())
print(trainer.optimizer.num_update)
""")
    assert done.stdout == "True True\n3\n", done.stderr


@pytest.mark.fails_to_fuse
def test_a_program_that_cannot_be_fused_says_why_once(monkeypatch, impatient):
    def refuse(*arguments):
        raise NotImplementedError("no such kernel")

    monkeypatch.setattr(program, "fuse", refuse)
    x = np.array(onp.ones(1 << 16))
    with pytest.warns(mx.engine.FusionWarning, match="no such kernel") as caught:
        for _ in range(40):
            assert (x * 2 - x).sum().item() == x.size
    assert [warning.filename for warning in caught] == [__file__]
    mx.engine.clear_cache()
