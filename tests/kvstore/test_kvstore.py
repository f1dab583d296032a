"""What the parity cases cannot ask MXNet about stores, and Trainers that use them."""

import copy

import numpy as onp
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gluonish as mx
from gluonish import autograd, gluon, nd, np
from gluonish._core.ir.array_type import array_type
from gluonish.kvstore import _buckets
from tests.core.distributed.training import Run, assert_like_one_device
from tests.optimizer.problem import network, train

TWO = [mx.cpu(0), mx.cpu(1)]


def store_of(value, name="device"):
    store = mx.kv.create(name)
    store.init(0, value)
    return store


def pulled(store):
    store.pull(0, out := np.zeros(2))
    return out.asnumpy()


@pytest.mark.parametrize("name", ["nccl", "dist", "dist_sync", "DIST_DEVICE_SYNC"])
def test_outside_a_job_a_store_has_one_worker(name):
    store = store_of(np.ones(2), name)
    store.push(0, [np.ones(2, device=device) for device in TWO])
    store.barrier()
    assert (store.type, store.rank, store.num_workers) == (name.lower(), 0, 1)
    assert_array_equal(pulled(store), 2)


def test_a_store_shares_nothing_with_what_is_pushed_or_pulled():
    store, pushed = store_of(np.zeros(2)), np.ones(2)
    store.pushpull(0, pushed)
    pushed += 1
    store._set_updater(lambda key, summed, stored: stored.__iadd__(summed.__imul__(2)))
    store.push(0, pushed)
    assert_array_equal([pulled(store), pushed.asnumpy()], [[5, 5], [2, 2]])


def test_a_mistake_in_one_key_changes_no_other():
    store = store_of(np.zeros(2))
    with pytest.raises(mx.MXNetError, match="wrong shape for key 0"):
        store.pushpull(0, np.ones(2), np.ones(3))
    with pytest.raises(mx.MXNetError, match="key 1 is not"):
        store.push([0, 1], [np.ones(2)] * 2)
    assert_array_equal(pulled(store), 0)


def test_optimizer_states_go_on_in_another_store(tmp_path):
    first = store_of(np.zeros(2))
    first.set_optimizer(mx.optimizer.SGD(learning_rate=1, momentum=0.5))
    first.push(0, np.ones(2))
    first.save_optimizer_states(tmp_path / "states", dump_optimizer=True)
    second = store_of(np.zeros(2))
    second.set_optimizer(mx.optimizer.SGD(learning_rate=9, momentum=0.9))
    second.load_optimizer_states(tmp_path / "states")
    second.push(0, np.ones(2))
    assert_array_equal(pulled(second), -1.5)


def compressing(name="device", dtype="float32", **settings):
    store = store_of(nd.zeros(2, dtype=dtype), name)
    store.set_gradient_compression(settings)
    store.push(0, nd.ones(2, dtype=dtype))


MISTAKES = {
    "parameter server(?s:.*)dist_sync": lambda: mx.kv.create("dist_async"),
    "unknown kvstore": lambda: mx.kv.create("nonsense"),
    "horovod is not supported": lambda: mx.kv.create("horovod"),
    "bad optimizer": lambda: mx.kv.create().set_optimizer("sgd"),
    "'local' store has no": lambda: compressing("local", type="2bit"),
    "unknown compression setting": lambda: compressing(type="2bit", treshold=1),
    "only floats": lambda: compressing(dtype="int32", type="2bit"),
    "needs a kvstore": lambda: gluon.Trainer([], "sgd", None, None, {"type": "2bit"}),
    "subclass of KVStoreBase": lambda: mx.kv.KVStoreBase.register(dict),
}


@pytest.mark.parametrize(("message", "mistake"), MISTAKES.items(), ids=range(len(MISTAKES)))
def test_a_mistake_is_named(message, mistake):
    with pytest.raises(mx.MXNetError, match=message):
        mistake()


def test_buckets_hold_one_dtype_and_at_most_64_megabytes():
    sizes = [(10 << 20, "f4"), (3, "f2"), (6 << 20, "f4"), (1, "f4"), (40 << 20, "f4"), (0, "f2")]
    types = tuple(array_type((size,), onp.dtype(dtype), mx.cpu()) for size, dtype in sizes)
    assert _buckets.plan_buckets(types).buckets == ((0, 2), (1, 5), (3,), (4,))


@pytest.mark.parametrize("recipe", ["in two halves", "with idle workers"])
def test_devices_that_share_hardware_train_like_one(recipe):
    assert_like_one_device(recipe, [Run(recipe, TWO).finish()])


def stepped(devices, **options):
    weight = gluon.Parameter(shape=(2,), init="zeros")
    weight.initialize(device=devices)
    trainer = gluon.Trainer([weight], "sgd", {"learning_rate": 1}, **options)
    with autograd.record():
        losses = [0.75 * x for x in weight.list_data()]
    autograd.backward(losses)
    trainer.step(1)
    return trainer, [x[0].item() for x in weight.list_data()]


def test_one_device_compresses_only_through_a_store_object_and_says_so():
    compression = {"compression_params": {"type": "2bit"}}
    assert stepped(TWO[:1], kvstore=mx.kv.create("device"), **compression)[1] == [-0.5]
    with pytest.warns(UserWarning, match="no effect") as caught:
        assert stepped(TWO[:1], **compression)[1] == [-0.75]
    assert caught[0].filename == __file__


def test_a_registered_store_runs_the_optimizer_and_keeps_the_states(monkeypatch, tmp_path):
    monkeypatch.setitem(mx.kv.KVStoreBase.kv_registry, "halving", None)  # undone afterwards

    @mx.kv.KVStoreBase.register
    class Halving(mx.kv.KVStore):
        def push(self, key, value, priority=0):
            super().push(key, [x / 2 for x in value], priority)

    trainer, weights = stepped(TWO, kvstore="Halving")
    assert weights == [-0.75, -0.75]
    trainer.save_states(tmp_path / "states")
    trainer.set_learning_rate(5)
    trainer.load_states(tmp_path / "states")
    assert trainer.learning_rate == 1
    with pytest.raises(mx.MXNetError, match="a store of your own"):
        mx.checkpoint.save(tmp_path / "run", {}, trainer)


def test_a_copied_trainer_goes_on_alike():
    net = network()
    trainer = gluon.Trainer(net.collect_params(), "adam", kvstore=mx.kv.create("device"))
    train(net, trainer, 1)
    twins = copy.deepcopy((net, trainer))
    assert_allclose(train(*twins, 1), train(net, trainer, 1), rtol=1e-6)
