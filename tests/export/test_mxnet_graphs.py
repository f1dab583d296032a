"""Symbols to and from MXNet's JSON. ``python -m tests.export.graphs`` records what MXNet writes."""

import json
import pickle

import numpy as onp
import pytest

import gluonish as mx
from gluonish import sym
from gluonish.symbol import _operators
from gluonish.symbol._json import numpy_operators, versions
from tests.export.graphs import expressions, networks
from tests.export.graphs.exchange import WRITTEN_BATCH, difference, recorded, summary


def graph_of(op, inputs=1, output=0, **attrs):
    nodes = [{"op": "null", "name": f"x{i}", "inputs": []} for i in range(inputs)]
    nodes.append(
        {"op": op, "name": "n", "attrs": attrs, "inputs": [[i, 0, 0] for i in range(inputs)]}
    )
    version = {"mxnet_version": ["int", 10901]}
    return json.dumps({"nodes": nodes, "heads": [[inputs, output, 0]], "attrs": version})


def test_graphs_that_mxnet_wrote_give_its_outputs_also_when_saved_again(dialect):
    wrong = {}
    with mx.engine.naive():
        for text, is_np, graph, wanted in recorded()["written"][dialect]:
            again = sym.fromjson(json.dumps(graph)).tojson()
            outputs = expressions.outputs_of(again, text, WRITTEN_BATCH, is_np)
            if problem := difference(summary(outputs), wanted):
                wrong[text] = problem
    assert not wrong


@pytest.mark.parametrize("stem", networks.CHECKPOINTS)
def test_old_checkpoints_give_mxnets_outputs(stem, shared):
    outputs = networks.checkpoint_outputs(shared / "files", stem)
    assert not difference(summary(outputs), recorded()["checkpoints"][stem])


def test_a_graph_of_mxnet_0_8_gets_its_states_and_hints(shared):
    symbol = sym.load(shared / "files" / "mxnet_legacy" / "save_000800.json")
    assert symbol.list_auxiliary_states() == ["batchnorm0_moving_mean", "batchnorm0_moving_var"]
    assert symbol.attr_dict()["data"]["__ctx_group__"] == "stage1"
    assert symbol.infer_shape(data=(2, 200))[1] == [(2, 10)]


@pytest.mark.parametrize("version", ["1.9", "2.0"])
def test_each_version_is_credited_with_the_operators_that_it_has(version):
    real = recorded()["operators"]
    for name in real["1.9"].keys() | real["2.0"].keys():
        operator = numpy_operators.find(name) or _operators.find(name)
        is_another = name in ("_npi_full", "_npi_linspace")  # 1.9's have other attributes
        if operator is not None and operator.name == name and not is_another:
            spelt, _ = versions.spelt(name, {}, version)
            assert versions.has(spelt, {}, version) == (spelt in real[version]), name


def test_an_absent_attribute_has_the_raw_operators_default():
    transposed = sym.fromjson(graph_of("Deconvolution", 2, kernel="(1L,1L)", num_filter="1"))
    assert transposed.list_arguments() == ["x0", "x1"]
    with pytest.raises(mx.MXNetError, match="2 inputs, in place of data, weight, bias"):
        sym.fromjson(graph_of("Convolution", 2, kernel="(1,1)", num_filter="1"))


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (graph_of("save", fname="x"), "lacks: save"),
        (graph_of("load", 0, fname="x"), "lacks: load"),
        (graph_of("_npi_load", 0), "lacks: _npi_load"),
        (graph_of("softmax", slope="1"), "softmax node 'n', the attribute 'slope' is unknown"),
        (graph_of("relu", out="0"), "'out' is unknown"),
        (graph_of("_npi_sum", where="1"), "'where' is unknown"),
        (graph_of("_npi_add"), "missing a required argument"),
        (graph_of("expand_dims"), "missing a required argument: 'axis'"),
        (graph_of("softmax", axis="__import__('os')"), "axis cannot be"),
        (graph_of("SliceChannel", num_outputs="999999999999"), "not a count"),
        (graph_of("relu", output=1), "output 1 of the node 'n', which has 1"),
        (graph_of("_foreach", num_outputs="1"), "missing"),
    ],
    ids=lambda x: "" if x.startswith("{") else x,
)
def test_a_bad_node_is_named_when_the_file_is_loaded(graph, message, tmp_path):
    (tmp_path / "bad.json").write_text(graph)
    with pytest.raises(mx.MXNetError, match=f"bad.json: .*{message}"):
        sym.load(tmp_path / "bad.json")


def test_all_unknown_operators_are_listed_at_once():
    graph = json.loads(graph_of("Zeta"))
    graph["nodes"].append({"op": "Alpha", "name": "a", "inputs": [[1, 0, 0]]})
    with pytest.raises(mx.MXNetError, match="lacks: Alpha, Zeta"):
        sym.fromjson(json.dumps(graph))


def test_a_deep_graph_meets_no_recursion_limit():
    x = sym.var("x")
    for _ in range(1500):
        x = sym.relu(x)
    assert len(pickle.loads(pickle.dumps(x)).get_internals()) == 1501


def test_names_and_notes_stay_text(tmp_path):
    name = 'größe "1"\n\\'
    sym.relu(sym.var(name, attr={"__note__": name}), name=name).save(tmp_path / "ü.json")
    loaded = sym.load(tmp_path / "ü.json")
    assert (loaded.name, loaded.get_children().attr("__note__")) == (name, name)


def test_an_unknown_size_keeps_its_meaning_in_the_other_dialect():
    mx.set_dialect("1.9")
    text = sym.var("w", shape=(3, 0)).tojson()
    mx.set_dialect("2.0")
    assert sym.fromjson(text).attr("__shape__") == "(3, -1)"


def test_amp_casts_are_left_out_unless_asked_for():
    cast = sym.relu(sym.amp_cast(sym.var("x"), dtype="float16"))
    assert "amp_cast" not in cast.tojson()
    assert "amp_cast" in cast.tojson(remove_amp_cast=False)


@pytest.mark.parametrize("text", expressions.listed(expressions.ON_SYMBOLS))
def test_np_calls_on_symbols_are_saved_as_the_dialects_operators(text, dialect):
    mx.npx.set_np()
    saved = expressions.on_symbols(text).tojson()
    known = recorded()["operators"][dialect]
    assert all(node["op"] in ("null", *known) for node in json.loads(saved)["nodes"])
    wanted = expressions.Modern(text)(*expressions.arrays_for(text, 2, mx.np))
    got = expressions.outputs_of(saved, text, 2, is_np=True)
    assert not difference(got, [x.asnumpy() for x in wanted])


def test_a_call_that_mxnet_has_no_operator_for_is_refused_by_name():
    median = sym.np.median(sym.var("x").as_np_ndarray())
    with pytest.raises(NotImplementedError, match=r"np\.median.* cannot be saved"):
        median.tojson()


def test_a_loop_survives_pickling():
    body = lambda row, states: (row * states[0], [states[0] + row])  # noqa: E731
    looped, _ = sym.contrib.foreach(body, sym.var("rows"), [sym.var("first")])
    arrays = {"rows": mx.nd.array([[1], [2], [3]]), "first": mx.nd.array([1])}
    (products,) = pickle.loads(pickle.dumps(looped)).eval(**arrays)
    onp.testing.assert_array_equal(products.asnumpy(), [[1], [4], [12]])
