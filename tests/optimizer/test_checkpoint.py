"""Saving and resuming: Trainer states and whole checkpoints."""

import collections
import contextlib
import io
import json
import os
import pickle
import signal
import subprocess
import sys
from pathlib import Path

import numpy as onp
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gluonish as mx
from gluonish import MXNetError, checkpoint, gluon, lr_scheduler, nd, optimizer
from gluonish.gluon import nn
from tests.optimizer import resumable
from tests.optimizer.problem import network, train, trained, values

STORED = Path(__file__).parents[1] / "fixtures" / "training_state"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.ckpt"


def contents(path):
    with onp.load(path, allow_pickle=False) as archive:
        return {name: archive[name].tobytes() for name in archive}


@pytest.mark.parametrize("engine", ["NaiveEngine", "ThreadedEngine"])
def test_a_run_killed_while_saving_resumes_in_another_process(engine, path, tmp_path):
    environment = {
        **os.environ,
        "MXNET_ENGINE_TYPE": engine,
        "PYTHONPATH": os.pathsep.join(sys.path),
    }
    child = subprocess.run([sys.executable, resumable.__file__, path], env=environment)
    assert child.returncode == -signal.SIGKILL
    with mx.engine.naive() if engine == "NaiveEngine" else contextlib.nullcontext():
        unbroken = resumable.build(seed=1)
        draws = resumable.run(*unbroken, 8)
        resumed = resumable.build(seed=2)
        extra = checkpoint.load(path, *resumed)
        assert extra == {"step": 4}
        checkpoint.save(tmp_path / "again", *resumed, extra=extra)
        assert contents(tmp_path / "again") == contents(path)
        assert resumable.run(*resumed, 4) == draws[4:]
    tolerance = 0 if engine == "NaiveEngine" else 1e-5
    assert_allclose(values(resumed[0]), values(unbroken[0]), rtol=tolerance, atol=tolerance)


def test_a_run_resumes_on_another_device_with_the_same_draws(path):
    with mx.engine.naive():
        first = resumable.build(seed=1)
        resumable.run(*first, 2)
        checkpoint.save(path, *first)
        draws = resumable.run(*first, 2)
        second = resumable.build(seed=2)
        checkpoint.load(path, *second, device=mx.cpu(1))
        assert resumable.run(*second, 2) == draws
    assert second[0][0].weight.list_device() == [mx.cpu(1)]
    assert_array_equal(values(second[0]), values(first[0]))


def test_several_nets_and_trainers_and_any_extra_data_are_kept(path):
    options = {"multi_precision": True}
    pairs = [trained("adam", options, steps=1, dtype="bfloat16"), trained("sgld", steps=1)]
    extra = {"best": onp.float32(0.5), 3: [None, (float("inf"), {"é"})], "x": nd.ones(2)}
    checkpoint.save(path, *zip(*pairs, strict=True), extra=extra)
    nets = [network(dtype="bfloat16"), network()]
    trainers = [
        gluon.Trainer(x.collect_params(), k) for x, k in zip(nets, ("adam", "sgld"), strict=True)
    ]
    loaded = checkpoint.load(path, nets, trainers)
    assert (type(loaded.pop("x")), type(loaded["best"])) == (nd.NDArray, onp.float32)
    assert loaded == {"best": 0.5, 3: [None, (float("inf"), {"é"})]}
    assert_array_equal(train(nets[0], trainers[0], 1), train(*pairs[0], 1))
    with pytest.raises(TypeError, match=r"extra\['f'\] cannot be saved"):
        checkpoint.save(path, nets, extra={"f": print})


def test_parameters_that_wait_for_their_shapes_take_a_checkpoint(path):
    net, trainer = trained("adam", steps=2)
    checkpoint.save(path, net, trainer)
    fresh = nn.HybridSequential()
    fresh.add(nn.Dense(4, "tanh"), nn.Dense(2))
    fresh.initialize()
    resumed = gluon.Trainer(fresh.collect_params(), "adam")
    checkpoint.load(path, fresh, resumed)
    assert_allclose(train(fresh, resumed, 1), train(net, trainer, 1), rtol=1e-6)


class Plateau:
    def __init__(self):
        self.inner = [lr_scheduler.FactorScheduler(1, 0.5, base_lr=1.0)]
        self.asked = collections.deque(maxlen=2)
        self.transform = abs

    def __call__(self, num_update):
        self.asked.append(num_update)
        return self.transform(self.inner[0](num_update)) / 10


Moments = collections.namedtuple("Moments", "mean unused")


class Averaging(optimizer.Optimizer):
    def create_state(self, index, weight):
        return Moments(nd.zeros(weight.shape), None)

    def update(self, index, weight, grad, state):
        self._update_count(index)
        state.mean[:] = (state.mean + self.rescale_grad * grad) / 2
        weight -= self._get_lr(index) * state.mean


def test_a_users_optimizer_and_scheduler_get_their_data_back_but_are_never_made(path):
    with mx.engine.naive():
        net, trainer = trained(Averaging(lr_scheduler=Plateau()), steps=3)
        trainer.save_states(path)
        other = trained(Averaging(lr_scheduler=Plateau()), steps=3)[0]
        resumed = gluon.Trainer(other.collect_params(), Averaging(lr_scheduler=Plateau()))
        resumed.load_states(path)
        schedule = resumed.optimizer.lr_scheduler
        assert (list(schedule.asked), schedule.inner[0].base_lr) == ([3, 3], 0.25)
        assert_array_equal(train(other, resumed, 2), train(net, trainer, 2))
    with pytest.raises(MXNetError, match=r"lr_scheduler differs.*\n.*Plateau"):
        gluon.Trainer(net.collect_params(), Averaging()).load_states(path)


def stored_run():
    """What the files in ``fixtures/training_state`` hold. They are never written again."""
    schedule = lr_scheduler.FactorScheduler(1, 0.5, base_lr=0.1)
    return trained("adam", {"learning_rate": 0.1, "lr_scheduler": schedule}, steps=2)


def test_files_of_format_1_still_load():
    wanted = train(*stored_run(), 2)
    net, trainer = trained("adam", steps=0)
    assert checkpoint.load(STORED / "v1.ckpt", net) == {"epoch": 7}
    trainer.load_states(STORED / "v1.states")
    assert_allclose(train(net, trainer, 2), wanted, rtol=1e-5)
    checkpoint.load(STORED / "v1.ckpt", net, trainer)
    assert_allclose(train(net, trainer, 2), wanted, rtol=1e-5)


def edited(change):
    with onp.load(STORED / "v1.ckpt") as archive:
        members = dict(archive)
    manifest = json.loads(members["manifest"].tobytes())
    change(manifest)
    members["manifest"] = onp.frombuffer(json.dumps(manifest).encode(), "uint8")
    onp.savez(file := io.BytesIO(), **members)
    return file.getvalue()


def flipped():
    data = bytearray((STORED / "v1.ckpt").read_bytes())
    with onp.load(STORED / "v1.ckpt") as archive:
        data[data.index(archive["0"].tobytes())] ^= 1
    return data


def arrays_alone():
    onp.savez(file := io.BytesIO(), weight=onp.ones(2))
    return file.getvalue()


BAD_FILES = {
    "empty": lambda: b"",
    "did not write": lambda: b"epoch,loss\r\n",
    "pickle": lambda: pickle.dumps({0: None}),
    "cut or damaged": lambda: (STORED / "v1.ckpt").read_bytes()[:-200],
    "CRC": flipped,
    "arrays alone": arrays_alone,
    "'trainer states', not as 'checkpoint'": lambda: (STORED / "v1.states").read_bytes(),
    "version 3": lambda: edited(lambda manifest: manifest.update(version=3)),
    "must lie beside it": lambda: edited(
        lambda manifest: manifest.update(version=2, shards={"folder": "../a.shards-00000000"})
    ),
    "manifest is damaged": lambda: edited(lambda manifest: manifest["contents"].pop("extra")),
    "1.bias": lambda: edited(lambda manifest: manifest["contents"]["parameters"].pop("1.bias")),
}


def assert_refused_without_a_trace(net, trainer, folder, message, load):
    checkpoint.save(folder / "before", net, trainer)
    with pytest.raises(MXNetError, match=f"(?s)nothing has changed.*{message}"):
        load()
    checkpoint.save(folder / "after", net, trainer)
    assert contents(folder / "after") == contents(folder / "before")


@pytest.mark.parametrize(("message", "data"), BAD_FILES.items(), ids=BAD_FILES)
def test_a_bad_file_is_named_and_changes_nothing(message, data, path, tmp_path):
    path.write_bytes(data())
    pair = trained("adam", steps=1)
    assert_refused_without_a_trace(*pair, tmp_path, message, lambda: checkpoint.load(path, *pair))


def renamed():
    net = nn.HybridSequential()
    net.add(network())
    return net, gluon.Trainer(net.collect_params(), "adam")


def in_the_other_dialect():
    mx.set_dialect("1.9")
    return trained("adam", steps=0)


OTHERS = {
    "another optimizer.*SGD.*Adam": lambda: trained("sgd", steps=1),
    "another optimizer.*1.9.*2.0": in_the_other_dialect,
    r"another model.*0.bias as float32 \(5,\).*\(4,\)": lambda: trained("adam", steps=1, hidden=5),
    "another model.*float64.*float32": lambda: trained("adam", steps=0, dtype="float64"),
    "another model.*0.0.bias.* 0.bias": renamed,
}


@pytest.mark.parametrize(("message", "build"), OTHERS.items(), ids=range(len(OTHERS)))
def test_states_of_another_run_are_refused(message, build, tmp_path):
    net, trainer = build()
    assert_refused_without_a_trace(
        net, trainer, tmp_path, message, lambda: trainer.load_states(STORED / "v1.states")
    )
