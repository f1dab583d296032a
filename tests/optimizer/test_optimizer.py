"""What the oracles cannot tell: noise, MXNet's own faults, subclasses, messages."""

import pickle

import numpy as onp
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gluonish as mx
from gluonish import MXNetError, gluon, lr_scheduler, nd, np, optimizer
from tests.optimizer.problem import network, train, trained, values


def test_sgld_has_half_a_step_of_drift_and_noise_of_variance_lr(dialect):
    size, rate = 40_000, 0.04
    weights = [nd.full((size,), 2.0), nd.full((size,), 2.0)]
    updater = optimizer.get_updater(optimizer.SGLD(learning_rate=rate, wd=0.5, clip_gradient=9))
    updater([0, 1], [nd.full((size,), 30.0)] * 2, weights)
    first, second = ((x.asnumpy() - (2 - rate / 2 * (9 + 0.5 * 2))) / rate**0.5 for x in weights)
    error = 4 / size**0.5
    assert abs(first.mean()) < error
    assert abs(first.std() - 1) < error
    assert abs((abs(first) < 1).mean() - 0.6827) < error
    assert abs(onp.corrcoef(first, second)[0, 1]) < error


@pytest.mark.parametrize("name", ["adamax", "lans", "lamb", "lars", "ftrl"])
def test_zero_gradients_leave_zero_weights_at_zero(dialect, name):
    weight = nd.zeros(3)
    optimizer.get_updater(optimizer.create(name))(0, nd.zeros(3), weight)
    assert_array_equal(weight.asnumpy(), 0)


def test_clipped_weights_never_pass_the_bound():
    weight = nd.array(onp.linspace(1, 9, 50))
    optimizer.get_updater(optimizer.RMSProp(clip_weights=0.1))(0, nd.ones(50), weight)
    assert_array_equal(weight.asnumpy(), onp.float32(0.1))


def test_float64_weights_keep_their_precision():
    weight = np.array([1.0], "float64")
    optimizer.SGD(learning_rate=0.1).update(0, weight, np.array([1 / 3], "float64"), None)
    assert_allclose(weight.asnumpy(), 1 - 0.1 / 3, rtol=1e-15)


def test_positional_arguments_and_old_spellings_follow_the_dialect(dialect):
    made = optimizer.SGD(0.5)
    assert (made.learning_rate, made.momentum) == {"1.9": (0.01, 0.5), "2.0": (0.5, 0)}[dialect]
    made = optimizer.RMSProp(gamma1=0.5, momentum=0.25)
    assert (made.rho, made.gamma2, optimizer.AdaGrad(eps=0.5).epsilon) == (0.5, 0.25, 0.5)
    with pytest.raises(TypeError, match="rho twice"):
        optimizer.RMSProp(gamma1=0.5, rho=0.5)


def test_a_symbols_attributes_give_multipliers():
    class Symbol:
        def attr_dict(self):
            return {"a_weight": {"__lr_mult__": "0.5"}, "b_weight": {"__wd_mult__": "3"}}

        def list_arguments(self):
            return ["data", "a_weight", "b_weight"]

    made = optimizer.SGD(1.0, wd=1.0, sym=Symbol(), param_idx2name={0: "a_weight", 1: "b_weight"})
    assert (made._get_lrs([0, 1]), made._get_wds([0, 1])) == ([0.5, 1], [1, 3])


class OneAtATime(optimizer.Optimizer):
    def create_state(self, index, weight):
        return nd.zeros(weight.shape, weight.context, weight.dtype)

    def update(self, index, weight, grad, state):
        assert type(weight) is nd.NDArray
        self._update_count(index)
        lr, wd = self._get_lr(index), self._get_wd(index)
        state[:] = 0.5 * state - lr * (self.rescale_grad * grad + wd * weight)
        weight[:] += state


class InLists(optimizer.Optimizer):
    create_state = OneAtATime.create_state

    def step(self, indices, weights, grads, states):
        for arguments in zip(indices, weights, grads, states, strict=True):
            OneAtATime.update(self, *arguments)


class Wrapping(optimizer.SGD):
    def __init__(self, **options):
        super().__init__(momentum=0.5, **options)

    def update(self, indices, weights, grads, states):
        super().update(indices, weights, [2 * x for x in grads], states)

    def _get_lr(self, index):
        return super()._get_lr(index) / 2

    def _get_wd(self, index):
        return super()._get_wd(index) * 2


@pytest.mark.parametrize("klass", [OneAtATime, InLists, Wrapping])
def test_a_subclass_in_either_protocol_is_compiled_with_the_step(
    dialect, klass, counted, impatient
):
    def options():
        return {"learning_rate": 0.1, "wd": 0.1, "lr_scheduler": lambda n: 0.1 / n}

    net, trainer = trained(klass(**options()), steps=6)
    counted(), counted("fused_runs"), counted("stepwise_runs")
    own = train(net, trainer, 4)
    assert (counted(), counted("fused_runs"), counted("stepwise_runs")) == (0, 4, 0)
    with mx.engine.naive():
        built_in, _ = trained("sgd", {"momentum": 0.5, **options()}, steps=10)
    assert_allclose(own, values(built_in), rtol=1e-5, atol=1e-6)


def test_a_registered_subclass_is_made_by_name_and_keeps_float32_copies(monkeypatch):
    monkeypatch.setitem(optimizer.Optimizer.opt_registry, "oneatatime", None)
    optimizer.register(OneAtATime)
    made = optimizer.create("OneAtATime", learning_rate=1e-4, multi_precision=True)
    updater, weight = optimizer.get_updater(made), nd.ones(2, dtype="float16")
    for _ in range(10):
        updater(0, nd.ones(2, dtype="float16"), weight)
    master = 1 - 1e-4 * sum(2 - 0.5**n for n in range(10))
    assert_allclose(updater.states[0][0].asnumpy(), master, rtol=1e-6)
    assert_array_equal(weight.asnumpy(), onp.float16(master))


def test_half_precision_without_copies_warns():
    with pytest.warns(UserWarning, match="multi_precision"):
        trained("sgd", steps=1, dtype="float16")


def test_an_updater_hands_over_its_states_and_optimizer():
    def updater(**options):
        return optimizer.get_updater(optimizer.create("adam", **options))

    first = updater(
        learning_rate=0.1, lr_scheduler=lr_scheduler.FactorScheduler(1, 0.5, base_lr=0.1)
    )
    weight, grad = nd.ones(3), nd.array([1, 2, 3])
    for _ in range(3):
        first("w", grad, weight)
    whole, part, other = updater(), updater(), weight.copy()
    whole.set_states(first.get_states(dump_optimizer=True))
    part.set_states(first.get_states())
    assert (part.optimizer.num_update, whole.optimizer.num_update) == (0, 3)
    assert_array_equal(part.states["w"][1].asnumpy(), first.states["w"][1].asnumpy())
    first("w", grad, weight), whole("w", grad, other)
    assert_array_equal(other.asnumpy(), weight.asnumpy())


def test_a_pickled_trainer_goes_on_with_its_own_network():
    net, trainer = trained("adam", steps=2)
    assert_allclose(
        train(*pickle.loads(pickle.dumps((net, trainer))), 2), train(net, trainer, 2), 1e-6
    )


def late_momentum():
    net, trainer = trained("sgd", steps=1)
    trainer.optimizer.momentum = 0.9
    train(net, trainer, 1)


def trainer_with(*arguments, **options):
    return gluon.Trainer(network().collect_params(), *arguments, **options)


MISTAKES = {
    "'adabelief', 'adadelta'.*\n.*'adan'": lambda: trainer_with("adan"),
    "learning_rate, beta1, .* wd, .*\n.*lr": lambda: trainer_with("adam", {"lr": 0.1}),
    "learning_rate.\n.*number": lambda: trainer_with("adam", {"learning_rate": "0.1"}),
    "beta1=None|epsilon='small'": lambda: trained("adam", {"epsilon": "small"}),
    "bad optimizer_params": lambda: trainer_with("sgd", 0.1),
    "collect_params": lambda: gluon.Trainer(network(), "sgd"),
    "parameter server": lambda: trainer_with("sgd", kvstore="dist_async"),
    "unknown kvstore": lambda: trainer_with("sgd", kvstore="locale"),
    "compression": lambda: trainer_with("sgd", compression_params={"type": "3bit"}),
    "0.bias on cpu.0.": lambda: trainer_with("sgd").step(1),
    "batch_size": lambda: trainer_with("sgd").step(0, ignore_stale_grad=True),
    "must not start at 0": late_momentum,
    "no update rule": lambda: trained(optimizer.Optimizer()),
    "2-D weights": lambda: trained("groupadagrad"),
    "np or nd arrays": lambda: optimizer.SGD().update(0, nd.ones(1), onp.ones(1), None),
}


@pytest.mark.parametrize(("message", "mistake"), MISTAKES.items(), ids=range(len(MISTAKES)))
def test_a_mistake_is_named(message, mistake):
    with pytest.raises(MXNetError, match=message):
        mistake()
