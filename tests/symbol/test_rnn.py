"""``mx.rnn`` where MXNet is wrong or random; ``parity/cases/symbolic_rnn.py`` has the rest."""

import pickle

import numpy as onp
import pytest

import gluonish as mx
from gluonish import nd, rnn, sym
from tests.releases.class_cases import CASES


@pytest.fixture(autouse=True)
def _legacy(_fresh_start):
    mx.set_dialect("1.9")


def test_unknown_words_share_a_label_that_no_other_word_has():
    text = [["a", "b"], ["c", "a"]]
    assert rnn.encode_sentences(text, {"a": 0, "?": 4}, unknown_token="?")[0] == [[0, 4], [4, 0]]
    assert rnn.encode_sentences(text, {"a": 0}, unknown_token="?") == (
        [[0, 1], [1, 0]],
        {"a": 0, "?": 1},
    )


def test_zoneout_keeps_its_share_of_the_last_states():
    cell = rnn.ZoneoutCell(rnn.RNNCell(500, "relu"), zoneout_outputs=0.5, zoneout_states=0.25)
    output, (state,) = cell(sym.var("x"), [sym.var("last")])
    executor = sym.Group([output, state]).simple_bind(mx.cpu(), x=(8, 1))
    output, state = (
        x.asnumpy()
        for x in executor.forward(True, rnn_i2h_bias=nd.ones(500), last=nd.full((8, 500), 7))
    )
    assert onp.unique(output).tolist() == [0, 1]
    assert onp.unique(state).tolist() == [1, 7]
    assert [(output == 0).mean(), (state == 7).mean()] == pytest.approx([0.5, 0.25], abs=0.03)


@pytest.mark.parametrize("cell", [rnn.LSTMCell, rnn.FusedRNNCell])
def test_first_states_follow_each_batch_size_and_survive_a_file(cell):
    net, _ = cell(3).unroll(2, sym.var("data"), layout="TNC", merge_outputs=True)
    module = mx.mod.Module(sym.fromjson(net.tojson()), label_names=None)
    module.bind([mx.io.DataDesc("data", (2, 4, 5), layout="TNC")], for_training=False)
    module.init_params(mx.init.One())
    for samples in (4, 1):
        module.forward(mx.io.DataBatch([nd.ones((2, samples, 5))]))
        assert module.get_outputs()[0].shape == (2, samples, 3)


def test_weights_of_another_cell_are_not_packed():
    cell = rnn.FusedRNNCell(2, mode="rnn_relu")
    with pytest.raises(mx.MXNetError, match="not the parameters"):
        cell.unpack_weights({"rnn_relu_parameters": nd.ones(11)})
    unpacked = cell.unpack_weights({"rnn_relu_parameters": nd.ones(14)})
    with pytest.raises(mx.MXNetError, match="rnn_relu_l0_h2h_bias has the wrong shape"):
        cell.pack_weights({**unpacked, "rnn_relu_l0_h2h_bias": nd.ones(3)})


@pytest.mark.parametrize("key", [key for key in CASES if key.startswith("rnn.")])
def test_a_pickle_names_only_public_paths_and_works_alike(key):
    made = CASES[key].make()
    assert b"gluonish.rnn._" not in (stored := pickle.dumps(made))
    assert CASES[key].use(pickle.loads(stored)) == CASES[key].use(made)
