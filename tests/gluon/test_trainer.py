"""The Trainer's use of the engine, and networks that change while it trains them."""

import copy

import numpy as onp
import optax
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gluonish as mx
from gluonish import autograd, gluon, lr_scheduler, np
from gluonish.gluon import nn
from tests.optimizer.problem import X, backward, network, train, trained, values


def test_a_step_is_one_program_whatever_numbers_change(counted, impatient):
    schedule = lr_scheduler.CosineScheduler(20, 0.001, warmup_steps=6)
    net, trainer = trained("adam", {"lr_scheduler": schedule, "clip_gradient": 1.0}, steps=4)
    counted(), counted("fused_runs"), counted("stepwise_runs")
    for step in range(1, 7):
        made = trainer.optimizer
        made.beta1, made.wd, made.clip_gradient, net[0].bias.lr_mult = 0.9 / step, step, step, step
        backward(net)
        trainer.step(step)
    assert (counted(), counted("fused_runs"), counted("stepwise_runs")) == (0, 6, 0)


def test_300_parameters_are_updated_in_one_call(counted):
    parameters = [gluon.Parameter(shape=(2,), init="ones") for _ in range(300)]
    for parameter in parameters:
        parameter.initialize()
    trainer = gluon.Trainer(parameters, "sgd", {"learning_rate": 0.25})
    with mx.engine.naive():
        with autograd.record():
            losses = [2 * parameter.data() for parameter in parameters]
        autograd.backward(losses)
        counted("host_ops"), counted("xla_ops")
        trainer.step(1)
    assert counted("host_ops") + counted("xla_ops") == 1
    assert_array_equal([parameter.data().asnumpy() for parameter in parameters], 0.5)


def test_a_stale_gradient_is_reported_before_anything_changes():
    net = network()
    trainer = gluon.Trainer(net.collect_params(), "sgd", {"wd": 1.0})
    before = {name: x.data().asnumpy() for name, x in net.collect_params().items()}
    with autograd.record():
        loss = net[0](np.array(X))
    loss.backward()
    with pytest.raises(UserWarning, match=r"1\.bias on cpu\(0\), 1\.weight"):
        trainer.step(1)
    assert trainer.optimizer.num_update == 0
    trainer.step(1, ignore_stale_grad=True)
    moved = [k for k, x in net.collect_params().items() if (x.data().asnumpy() != before[k]).any()]
    assert moved == ["0.weight", "0.bias"]


def test_two_trainers_on_parts_of_a_net_equal_one_on_the_whole():
    net = network()
    trainers = [gluon.Trainer(part.collect_params(), "adam") for part in net]
    for _ in range(3):
        backward(net)
        for trainer in trainers:
            trainer.step(len(X))
    assert_allclose(values(net), values(trained("adam", steps=3)[0]), rtol=1e-6)


def test_a_shared_parameter_is_updated_once():
    net = nn.HybridSequential()
    net.add(nn.Dense(3, use_bias=False), nn.Dense(3, use_bias=False))
    net[1].share_parameters(net[0].collect_params())
    net.initialize()
    trainer = gluon.Trainer(net.collect_params(), "sgd")  # before the shape is known
    with pytest.raises(gluon.DeferredInitializationError, match=r"0\.weight"):
        trainer.step(1)
    with autograd.record():
        loss = net(np.array(X))
    loss.backward()
    wanted = net[0].weight.data().asnumpy() - 0.1 * net[0].weight.grad().asnumpy()
    trainer.step(1)
    assert_allclose(net[1].weight.data().asnumpy(), wanted, rtol=1e-5)


def test_freezing_and_thawing_take_effect_at_the_next_step():
    net, trainer = trained("sgd", {"momentum": 0.9}, steps=1)
    for grad_req in ("null", "write"):
        net[0].setattr("grad_req", grad_req)
        before = values(net[0])
        train(net, trainer, 1)
        assert (values(net[0]) != before).all() == (grad_req == "write")


@pytest.mark.parametrize("copies", [1, 2])
def test_states_follow_parameters_to_other_devices(copies):
    options = {"momentum": 0.9}
    net = network()
    trainer = gluon.Trainer(net.collect_params(), "sgd", options, update_on_kvstore=False)
    train(net, trainer, 2)
    net.reset_device([mx.cpu(i + 1) for i in range(copies)])
    backward(net)
    trainer.step(copies * len(X))
    assert_allclose(values(net), values(trained("sgd", options, steps=3)[0]), rtol=1e-5)
    assert_array_equal(*(net[0].weight.list_data()[i].asnumpy() for i in (0, -1)))


def test_states_given_to_a_trainers_updater_are_used():
    net, trainer = trained("sgd", {"momentum": 0.9}, steps=1)
    states, start = trainer._updaters[0].get_states(), copy.deepcopy(net).collect_params()
    wanted = train(net, trainer, 1)
    net.load_dict({name: x.data() for name, x in start.items()})
    trainer._updaters[0].set_states(states)
    assert_allclose(train(net, trainer, 1), wanted, rtol=1e-5)


def test_a_row_sparse_parameter_learns_the_rows_that_are_used():
    mx.set_dialect("1.9")
    table = gluon.Parameter("table", shape=(4, 2), stype="row_sparse", grad_stype="row_sparse")
    table.initialize("ones")
    trainer, ids = (
        gluon.Trainer([table], "sgd", {"learning_rate": 0.25, "wd": 1}),
        mx.nd.array([1, 3]),
    )
    with autograd.record():
        rows = mx.nd.Embedding(ids, table.row_sparse_data(ids), 4, 2, sparse_grad=True)
    rows.backward()
    trainer.step(1)
    assert_array_equal(table.row_sparse_data(mx.nd.arange(4)).asnumpy()[:, 0], [1, 0.5, 1, 0.5])


@pytest.mark.parametrize("copies", [1, 2])
def test_a_sparse_embedding_is_clipped_and_updated_in_its_rows_alone(copies):
    devices = [mx.cpu(i) for i in range(copies)]
    net = nn.Embedding(6, 2, sparse_grad=True)
    net.initialize("ones", devices)
    options = {"learning_rate": 1.0, "wd": 0.5, "lazy_update": True}
    trainer = gluon.Trainer(net.collect_params(), "sgd", options)
    with autograd.record():
        losses = [net(np.array([4, 1, 4], device=device)) / copies for device in devices]
    autograd.backward(losses)
    trainer.allreduce_grads()
    for grad in net.weight.list_grad():
        assert gluon.utils.clip_global_norm([grad], 10**0.5 / 4) == pytest.approx(10**0.5)
    trainer.update(1)
    for weight in net.weight.list_data():
        assert_allclose(weight.asnumpy()[:, 0], [1, 0.25, 1, 1, 0, 1], atol=1e-6)


def test_clipping_warns_of_a_norm_that_is_not_finite():
    with pytest.warns(UserWarning, match="inf"):
        gluon.utils.clip_global_norm([np.array([onp.inf])], 1)


def test_clipping_without_the_check_reads_nothing(counted):
    arrays = [np.ones(4, "float16") * 300, np.ones(5, device=mx.cpu(1)) * 300]
    norm = gluon.utils.clip_global_norm(arrays, 3, check_isfinite=False)
    assert counted("stepwise_runs") + counted("fused_runs") == 0
    assert_allclose([norm.item(), arrays[0][0].item(), arrays[1][0].item()], [900, 1, 1], 1e-6)


@pytest.mark.parametrize("keys", ["flat names", "paths, as first released"])
@pytest.mark.parametrize("optimizer", ["adam", optax.adam(0.1)], ids=["ours", "optax"])
def test_1_9_states_find_their_parameters_however_the_names_sort(keys, optimizer, tmp_path):
    mx.set_dialect("1.9")

    def made(*prefixes):
        net = nn.HybridSequential()
        net.add(*(nn.Dense(3, in_units=3, prefix=prefix) for prefix in prefixes))
        net.initialize()
        return net

    def step(net, trainer):
        with autograd.record():
            loss = net(mx.nd.array(X)) ** 2
        loss.backward()
        trainer.step(1)
        return [layer.weight.data().asnumpy() for layer in net]

    first, second = made("dense1_", "dense2_"), made("dense9_", "dense10_")
    parameters = (
        first.collect_params() if keys == "flat names" else first._collect_params_with_prefix()
    )
    trainer = gluon.Trainer(parameters, optimizer)
    step(first, trainer)
    mx.checkpoint.save(tmp_path / "run", first, trainer)
    resumed = gluon.Trainer(second.collect_params(), optimizer)
    mx.checkpoint.load(tmp_path / "run", second, resumed)
    assert_allclose(step(second, resumed), step(first, trainer), rtol=1e-5)
