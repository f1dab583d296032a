"""Optax transformations in a Trainer, and MXNet's rules as optax transformations."""

import jax
import jax.numpy as jnp
import numpy as onp
import optax
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gluonish as mx
from gluonish import MXNetError, autograd, gluon, lr_scheduler, nd, np, optimizer
from tests.optimizer.problem import X, network, train, trained, values


def in_plain_jax(transformation, steps):
    def loss(p):
        hidden = jnp.tanh(X @ p["0.weight"].T + p["0.bias"])
        return jnp.sum((hidden @ p["1.weight"].T + p["1.bias"]) ** 2) / len(X)

    @jax.jit
    def step(params, state):
        changes, state = transformation.update(jax.grad(loss)(params), state, params)
        return optax.apply_updates(params, changes), state

    start = {name: x.data().asnumpy() for name, x in network().collect_params().items()}
    params, state = start, transformation.init(start)
    for _ in range(steps):
        params, state = step(params, state)
    return onp.concatenate([onp.ravel(params[name]) for name in start])


def is_weight(params):
    return {name: name.endswith("weight") for name in params}


TRANSFORMATIONS = {
    "lion": optax.lion(1e-2),
    "chain": optax.chain(
        optax.clip_by_global_norm(0.5),
        optax.add_noise(0.1, 0.5, key=0),
        optax.adamw(optax.cosine_decay_schedule(0.1, 8), weight_decay=0.5, mask=is_weight),
    ),
}


@pytest.mark.parametrize("transformation", TRANSFORMATIONS.values(), ids=TRANSFORMATIONS)
def test_a_trainer_runs_and_resumes_a_transformation(transformation, tmp_path, counted):
    net, trainer = trained(transformation, steps=4)
    trainer.save_states(tmp_path / "states")
    resumed = gluon.Trainer(net.collect_params(), transformation)
    resumed.load_states(tmp_path / "states")
    counted()
    assert_allclose(train(net, resumed, 2), in_plain_jax(transformation, 6), rtol=1e-5, atol=1e-6)
    assert counted() == 0
    with pytest.raises(ValueError, match="another optax transformation"):
        gluon.Trainer(net.collect_params(), optax.adagrad(0.1)).load_states(tmp_path / "states")


def test_an_injected_rate_and_multipliers_are_honoured():
    results = []
    for made in (optax.inject_hyperparams(optax.sgd)(learning_rate=0.25), optimizer.SGD(0.25)):
        net = network()
        net[0].weight.lr_mult = 0.5
        trainer = gluon.Trainer(list(net.collect_params().values()), made)
        assert trainer.learning_rate == 0.25
        train(net, trainer, 1)
        trainer.set_learning_rate(trainer.learning_rate / 5)
        train(net, trainer, 1)
        with autograd.record():
            loss = net[0](np.array(X))
        loss.backward()
        trainer.step(8, ignore_stale_grad=True)
        results.append(values(net))
    assert_allclose(*results, rtol=1e-5, atol=1e-6)


def test_what_a_transformation_cannot_take_is_refused():
    net = network()
    net[0].setattr("grad_req", "null")
    trainer = gluon.Trainer(net.collect_params(), optax.sgd(0.1))
    with pytest.raises(MXNetError, match="inject_hyperparams"):
        trainer.set_learning_rate(1)
    net[1].bias.wd_mult = 0
    with pytest.raises(MXNetError, match="wd_mult"):
        train(net, trainer, 1)
    net[0].setattr("grad_req", "write")
    with pytest.raises(MXNetError, match="frozen"):
        train(net, trainer, 1)


def test_an_optax_schedule_serves_as_a_scheduler():
    trainer = trained("sgd", {"learning_rate": optax.linear_schedule(1.0, 0.0, 4)}, steps=1)[1]
    assert trainer.learning_rate == 0.75


EXTRA = {
    "sgd": {"momentum": 0.5},
    "lars": {"momentum": 0.5, "eta": 0.5},
    "lbsgd": {"momentum": 0.5, "batch_scale": 2},
    "rmsprop": {"clip_weights": 0.5},
    "groupadagrad": {"wd": 0},
}


@pytest.mark.parametrize(
    "name", sorted(optimizer.Optimizer.opt_registry.keys() - {"sgld", "ccsgd", "test"})
)
def test_as_optax_equals_the_optimizer(name):
    mx.set_dialect("1.9" if name in ("lars", "lbsgd") else "2.0")
    schedule = lr_scheduler.FactorScheduler(2, 0.5, base_lr=0.1)
    options = {"learning_rate": 0.1, "lr_scheduler": schedule, "wd": 0.2, "clip_gradient": 1.0}
    made = optimizer.create(name, **{**options, **EXTRA.get(name, {})})
    made.set_lr_mult({"b.x": 0.5, 1: 0.5})
    first, *grads = onp.random.default_rng(0).standard_normal((6, 2, 3, 2)).astype("float32")

    def tree(pair):
        return {"a": pair[0], "b": {"x": pair[1]}}

    transformation = made.as_optax()

    def step(carry, grad):
        changes, state = transformation.update(tree(grad), carry[1], carry[0])
        return (optax.apply_updates(carry[0], changes), state), None

    start = tree(first), transformation.init(tree(first))
    (params, _), _ = jax.lax.scan(step, start, onp.array(grads))
    updater, weights = optimizer.get_updater(made), list(map(nd.array, first))
    for grad in grads:
        updater([0, 1], list(map(nd.array, grad)), weights)
    assert_allclose(jax.tree.leaves(params), [x.asnumpy() for x in weights], rtol=1e-5, atol=1e-6)


def test_as_optax_is_pure_despite_noise_and_a_scheduler_with_a_memory():
    schedule = lr_scheduler.FactorScheduler(1, 0.25, base_lr=4.0)
    transformation = optimizer.SGLD(None, lr_scheduler=schedule).as_optax()
    zeros, update = jnp.zeros(10_000), jax.jit(transformation.update)
    start = state = transformation.init(zeros)
    changes = []
    for _ in range(6):
        change, state = update(zeros, state, zeros)
        changes.append(change)
    assert_allclose(onp.std(changes, axis=1), 2 * 0.5 ** onp.arange(6), rtol=0.04)
    assert abs(onp.corrcoef(changes[:2])[0, 1]) < 0.04
    assert_array_equal(update(zeros, start, zeros)[0], changes[0])
