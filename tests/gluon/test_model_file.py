"""``Block.save`` and ``load``, and their kin, beyond ``tests/parity/cases/gluon_extras.py``."""

import json
from pathlib import Path

import numpy as onp
import pytest

import gluonish as mx
from gluonish import amp, autograd, gluon, nd, np
from gluonish.gluon import nn

MXNETS = Path(__file__).parents[1] / "fixtures" / "saved_models"


def network(activation="relu"):
    net = nn.HybridSequential()
    net.add(nn.Dense(3, activation), nn.Dropout(0.5), nn.Dense(2))
    return net


@pytest.fixture
def x(dialect):
    return (nd if dialect == "1.9" else np).array(onp.linspace(-1, 1, 8, dtype="f").reshape(2, 4))


def run_once(net, x):
    net.initialize(mx.init.Normal(1))
    net.hybridize()
    return net(x).asnumpy()


def formula(net, x, activation):
    w, b, v, c = (parameter.data().asnumpy() for parameter in net.collect_params().values())
    return activation(x.asnumpy() @ w.T + b) @ v.T + c


def relu(x):
    return onp.maximum(x, 0)


def test_mxnets_graph_runs_until_the_next_hybridize(dialect, x):
    net = network("tanh")
    net.load(MXNETS / dialect)
    assert net(x).asnumpy() == pytest.approx(formula(net, x, relu), abs=1e-5)
    net.hybridize()
    assert net(x).asnumpy() == pytest.approx(formula(net, x, onp.tanh), abs=1e-5)


def test_a_loaded_graph_exports_before_any_call(x, tmp_path):
    expected, net = run_once(original := network(), x), network()
    original.save(tmp_path / "net")
    net.load(tmp_path / "net")
    net.export(tmp_path / "net")
    files = tmp_path / "net-symbol.json", "data", tmp_path / "net-0000.params"
    assert gluon.SymbolBlock.imports(*files)(x).asnumpy() == pytest.approx(expected, abs=1e-6)


def test_a_loaded_graph_drops_out_in_training(x, tmp_path):
    first, second = nn.Dropout(0.5), nn.Dropout(0)
    run_once(first, x)
    first.save(tmp_path / "net")
    second.load(tmp_path / "net")
    with autograd.train_mode():
        assert set((second(x.tile((50, 1))) / x.tile((50, 1))).asnumpy().ravel()) == {0, 2}


def test_a_graph_with_arrays_of_its_own_is_traced_anew(tmp_path):
    def holder():
        table = np.arange(4000.0).reshape(1000, 4) ** 2
        return nn.HybridLambda(lambda x: np.dot(x, table.T))

    expected, net = run_once(original := holder(), np.ones((2, 4))), holder()
    original.save(tmp_path / "net")
    net.load(tmp_path / "net")
    assert net._active
    assert net(np.ones((2, 4))).asnumpy() == pytest.approx(expected)


DAMAGE = {
    "another model": lambda root: root.pop("dense1"),
    "damaged": lambda root: root.pop("inputs"),
    "lacks": lambda root: root.update(inputs=[]),
    "this graph": lambda root: root.update(symbol="{"),
}


@pytest.mark.parametrize("message", DAMAGE)
def test_a_bad_file_changes_nothing(message, x, tmp_path):
    run_once(original := network(), x)
    original.save(tmp_path / "net")
    saved = json.loads((path := tmp_path / "net-model.json").read_text())
    DAMAGE[message](saved["hybridsequential0"])
    path.write_text(json.dumps(saved))
    before, names = run_once(net := network(), x), list(net.collect_params())
    with pytest.raises(ValueError, match=message):
        net.load(tmp_path / "net")
    assert (net(x).asnumpy() == before).all()
    assert list(net.collect_params()) == names


def test_an_unknown_backend_is_refused(x):
    with pytest.raises(mx.MXNetError, match="MKLDNN"):
        network().optimize_for(x, backend="mine")


def test_an_op_hook_is_shown_the_values(x):
    net, seen = network(), []
    expected = run_once(net, x)
    net.register_op_hook(lambda name, operator, array: seen.append(array.asnumpy()))
    net(x)
    assert seen[0] == pytest.approx(x.asnumpy() @ net[0].weight.data().asnumpy().T, abs=1e-6)
    assert seen[-1] == pytest.approx(expected, abs=1e-6)


def trained(x):
    run_once(net := network(), x)
    trainer = gluon.Trainer(net.collect_params(), "sgd", {"momentum": 0.9})
    with autograd.record():
        y = net(x)
    y.backward()
    trainer.step(1)
    return trainer


def test_trainers_and_updaters_load_each_others_states(x, tmp_path):
    first, second, third = trained(x), trained(x), trained(x)
    (tmp_path / "updater").write_bytes(first._updaters[0].get_states())
    first.save_states(tmp_path / "trainer")
    second.load_states(tmp_path / "updater")
    third._updaters[0].set_states((tmp_path / "trainer").read_bytes())
    for index, state in first._updaters[0].states.items():
        for other in (second, third):
            assert (other._updaters[0].states[index].asnumpy() == state.asnumpy()).all()


def test_a_loss_scaler_is_restored_by_mxnets_names():
    amp.init("float16")
    trainer = gluon.Trainer([], "sgd")
    amp.init_trainer(trainer)
    scaler = trainer._amp_loss_scaler
    scaler._next_loss_scale, scaler._unskipped, scaler._scale_seq_len = 8.0, 4, 5
    scaler._judge([nd.ones(1)])
    assert (scaler._loss_scale, scaler._unskipped) == (16, 0)
