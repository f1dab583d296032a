import copyreg
import os
import pickle
import sys
import types

import numpy as onp
import pytest

import gluonish as mx
from tests.formats import mxnet_programs as programs
from tests.formats.recorded import expected, files

RUNS = [(v, name) for v in ("1.9", "2.0") for name in expected(v, "trained") if name != "updater"]


@pytest.fixture
def stored(tmp_path):
    def store(data):
        (tmp_path / "run.states").write_bytes(data)
        return tmp_path / "run.states"

    return store


@pytest.mark.parametrize(("version", "name"), RUNS)
def test_training_goes_on_with_mxnets_numbers(version, name, stored):
    mx.set_dialect(version)
    recorded = expected(version, "trained")[name]
    found = programs.resumed(name, recorded["saved"], stored(files(version)[f"{name}.states"]))
    tolerance = 4e-3 if name == "half" else 1e-5
    for ours, theirs in zip(found, recorded["resumed"], strict=True):
        onp.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance)


def test_states_without_their_optimizer_load_as_a_kvstore_saves_them(dialect):
    value, _ = programs.updated(files(dialect)["updater.states"])
    assert value == pytest.approx(expected(dialect, "trained")["updater"])


@pytest.mark.parametrize("protocol", [0, 2, 3, 4, 5])  # 0 was the default of Python 2
def test_the_protocols_of_every_python_are_read(protocol, monkeypatch):
    class NDArray:
        def __reduce__(self):
            record = (
                "c9fa93f9 00000000 01000000 0100000000000000 01000000 00000000 00000000 00000040"
            )
            return NDArray, (None,), {"handle": bytearray.fromhex(record)}

    class SGD:
        pass

    module = types.SimpleNamespace(NDArray=NDArray, SGD=SGD)
    for kind, home in ((NDArray, "mxnet.ndarray.ndarray"), (SGD, "mxnet.optimizer.optimizer")):
        kind.__module__, kind.__qualname__ = home, kind.__name__
        monkeypatch.setitem(sys.modules, home, module)
    saved = SGD()
    vars(saved).update(momentum=0.5, lr=onp.float32(0.25), _index_update_count={0: 7})
    data = pickle.dumps(({0: NDArray()}, saved), protocol)
    mx.set_dialect("1.9")
    updater = mx.optimizer.get_updater(mx.optimizer.SGD())
    updater.set_states(data)
    optimizer = updater.optimizer
    assert updater.states[0].asnumpy().tolist() == [2]
    assert (optimizer.momentum, optimizer.lr, optimizer._index_update_count) == (0.5, 0.25, {0: 7})


class Calls:
    def __init__(self, function, *arguments):
        self.call = function, arguments

    def __reduce__(self):
        return self.call


def doubling():
    nest = ()
    for _ in range(30):
        nest = (nest, nest)
    return pickle.dumps({0: nest})


def looping():
    nest = {}
    nest[0] = nest
    return pickle.dumps(nest)


REFUSED = {
    "calls for '.*mkdir'": lambda: pickle.dumps({0: Calls(os.mkdir, "made")}),
    "calls for 'builtins.eval'": lambda: pickle.dumps({0: Calls(eval, "open('made', 'w')")}),
    "calls for 'builtins.bytearray'": lambda: pickle.dumps({0: Calls(bytearray, 2**42)}),
    "calls for 'builtins.print'": lambda: pickle.dumps({0: print}),
    "holds a builtins.object": lambda: pickle.dumps(
        {0: Calls(copyreg._reconstructor, object, object, None)}
    ),
    "opcode INST": lambda: b"\x80\x02(Vmade\nios\nmkdir\n.",
    "contains itself": looping,
    "nested too deep": doubling,
    "cut or damaged": lambda: b"\x80\x04})" + b"\x85" * 50_000 + b"Ns.",  # a deep tuple as a key
    "cut short": lambda: b"\x80\x04\x8e" + (2**42).to_bytes(8, "little"),
    "not of an optimizer's states": lambda: pickle.dumps([1]),
    "another optimizer.*Adam.*SGD": lambda: files("2.0")["sgd.states"],
    "another optimizer.*2.0.*1.9": lambda: files("1.9")["adam.states"],
    "'key' is not one of this optimizer's": lambda: files("2.0")["updater.states"],
    r"another model.*\(1, 3\).*\(1, 2\)": lambda: files("2.0")["adam.states"],
}


@pytest.mark.parametrize(("cause", "data"), REFUSED.items(), ids=range(len(REFUSED)))
def test_other_pickles_are_refused_and_run_nothing(cause, data, stored, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    trainer = programs.Run("adam", {}, values=[onp.ones((3, 2)), onp.ones((1, 3))]).trainer
    with pytest.raises(mx.MXNetError, match=f"(?s)run.states.*nothing has changed.*{cause}"):
        trainer.load_states(stored(data()))
    assert (trainer.learning_rate, trainer._updaters[0].states) == (0.001, {})
    assert os.listdir() == ["run.states"]


def test_a_scheduler_of_the_users_own_must_have_been_made(stored):
    with pytest.raises(mx.MXNetError, match=r"mxnet_programs.Decay.*never loaded"):
        programs.Run("sgd", {}).trainer.load_states(stored(files("2.0")["Decay.states"]))
