"""Export to MXNet. ``python -m tests.export.graphs`` runs many more such files on the real ones."""

import json
import os

import numpy as onp
import pytest

import gluonish as mx
from gluonish import np
from gluonish.gluon import HybridBlock, SymbolBlock, nn
from tests.export.graphs import blocks, expressions, networks
from tests.export.graphs.exchange import difference, recorded

SAMPLE = [
    "x / x.shape[0]",
    "(x[:, None] - y).reshape(x.shape[0], x.shape[0], 12)",
    "x[np.arange(x.shape[0]), i[:, 0]]",
    "x[:-1, :, -2:] * np.array([1.0, 2.0])",
    "np.einsum('bij,bkj->bik', x, y).max() > 0",
    "x + np.linalg.pinv(np.diag(np.array([1.0, 2.0, 4.0, 8.0])))[0]",
    "npx.foreach(lambda row, s: (row * v, s + row), x.swapaxes(0, 1), y[:, 0])",
]


def check_round_trip(block, arrays, version, stem, **options):
    """Export for 5 samples; the file has only that MXNet's words, and computes the same for 7."""
    given = arrays(7)
    names = [f"data{i}" for i in range(len(given))]
    block.export(stem, target=version, inputs=arrays(5), input_names=names, **options)
    known = recorded()["operators"][version]
    for node in json.loads(stem.with_name(f"{stem.name}-symbol.json").read_text())["nodes"]:
        if node["op"] != "null":
            assert node.get("attrs", {}).keys() <= set(known[node["op"]]), node
    imported = SymbolBlock.imports(f"{stem}-symbol.json", names, f"{stem}-0000.params")
    imported.hybridize(False)
    with mx.engine.naive():
        got, wanted = (
            [x.asnumpy() for x in expressions.flat(f(*given))] for f in (imported, block)
        )
    assert not difference(got, wanted)


@pytest.mark.parametrize("text", SAMPLE)
def test_expressions_run_at_another_batch_size(text, tmp_path):
    arrays = lambda batch: expressions.arrays_for(text, batch, np)  # noqa: E731
    axes = expressions.dynamic_axes(text)
    check_round_trip(expressions.Modern(text), arrays, "2.0", tmp_path / "m", dynamic_axes=axes)


@pytest.mark.parametrize("name", ["norms", "attention", "gru and rnn", "softmax cross-entropy"])
def test_layers_run_on_the_other_version(name, dialect, tmp_path):
    other = "2.0" if dialect == "1.9" else "1.9"
    arrays = lambda batch: blocks.arrays_for(name, batch)  # noqa: E731
    check_round_trip(blocks.build(name), arrays, other, tmp_path / "m")


def test_an_empty_input_that_nothing_reads_is_no_obstacle(tmp_path):
    net = nn.HybridLambda(lambda x, future: 2 * x)
    arrays = lambda batch: [np.ones((batch, 2)), np.ones((batch, 0))]  # noqa: E731
    check_round_trip(net, arrays, "2.0", tmp_path / "m")


def test_a_jax_function_is_not_taken_for_the_operator_of_its_name(tmp_path):
    @mx.interop.as_operator
    def norm(x):
        return x.sum()

    arrays = lambda batch: [np.ones((batch, 2))]  # noqa: E731
    check_round_trip(nn.HybridLambda(norm), arrays, "2.0", tmp_path / "m")


def described(graph):
    """Each node's name, operator and inputs, and for a parameter how it is to be trained."""
    names = [node["name"] for node in graph["nodes"]]
    return [
        (
            node["name"],
            node["op"],
            [(names[place], output) for place, output, _ in node["inputs"]],
            [float(node.get("attrs", {}).get(f"__{key}_mult__", -1)) for key in ("lr", "wd")],
            "__init__" in node.get("attrs", {}),
        )
        for node in graph["nodes"]
    ]


def test_a_network_of_1_x_gets_the_nodes_and_names_that_mxnet_gives_it(tmp_path):
    mx.set_dialect("1.9")
    assert networks.residual().export(tmp_path / "m", epoch=3) is None
    graph, keys = recorded()["residual"]
    assert described(json.loads((tmp_path / "m-symbol.json").read_text())) == described(graph)
    assert sorted(mx.nd.load(tmp_path / "m-0003.params")) == keys


class Scaled(HybridBlock):
    def __init__(self):
        super().__init__()
        self.scale = self.params.get("scale", shape=(3,), init="ones")

    def hybrid_forward(self, F, x, scale):
        return F.relu(F.reshape(x * scale, (x.shape[0], 1, 3)) / x.shape[0], name="last")


def test_1_x_code_may_broadcast_and_read_shapes(tmp_path):
    mx.set_dialect("1.9")
    net = Scaled()
    net.initialize()
    check_round_trip(net, lambda batch: [mx.nd.ones((batch, 3))], "1.9", tmp_path / "m")
    assert mx.sym.load(tmp_path / "m-symbol.json").name.endswith("last")


@pytest.fixture
def net():
    net = blocks.chain(nn.Dense(3), nn.BatchNorm(), nn.Dropout(0.5))
    net.initialize()
    net.hybridize()
    net(np.ones((2, 4)))
    return net


def test_2_0_returns_the_files_names_or_their_contents(net, tmp_path):
    files = net.export(tmp_path / "m")
    assert files == (f"{tmp_path}/m-symbol.json", f"{tmp_path}/m-0000.params")
    symbol, arrays = net.export(None)
    assert symbol.list_auxiliary_states() == ["1.running_mean", "1.running_var"]
    with onp.load(files[1]) as saved:
        assert sorted(saved) == sorted(arrays)
        onp.testing.assert_array_equal(saved["arg:0.weight"], net[0].weight.data().asnumpy())
    assert "aux:1.running_var" in arrays


def test_an_imported_network_still_trains(net, tmp_path):
    graph, weights = net.export(tmp_path / "m")
    imported = SymbolBlock.imports(graph, "data", weights)
    with mx.autograd.record():
        y = imported(np.arange(256.0).reshape(64, 4))
    assert 0.3 < (y.asnumpy() == 0).mean() < 0.7
    assert imported.collect_params()["1.running_mean"].data().asnumpy().all()


def test_a_refusal_names_each_operator_and_block_and_leaves_the_old_pair(net, tmp_path):
    files = net.export(tmp_path / "m")
    before = [os.stat(file).st_ino for file in files]
    odd = blocks.chain(
        nn.HybridLambda(lambda x: np.cumprod(x, 1)), nn.HybridLambda(lambda x: np.linalg.pinv(x))
    )
    message = r"(?s)MXNet 2.0.*cumprod, in .*\.0 \(HybridLambda\).*pinv, in .*\.1 "
    with pytest.raises(NotImplementedError, match=message):
        odd.export(tmp_path / "m", inputs=(2, 3, 3), dynamic_axes={})
    assert [os.stat(file).st_ino for file in files] == before


def test_a_failure_to_write_the_arrays_leaves_the_old_graph(net, tmp_path):
    (tmp_path / "m-symbol.json").write_text("old")
    (tmp_path / "m-0000.params").mkdir()
    with pytest.raises(OSError, match=r"m-0000\.params"):
        net.export(tmp_path / "m")
    assert (tmp_path / "m-symbol.json").read_text() == "old"
    assert len(list(tmp_path.iterdir())) == 2


def test_a_symbol_block_needs_shapes_only_for_operators_that_the_target_lacks(tmp_path):
    x = mx.sym.var("x")
    block = SymbolBlock(mx.sym.mish(x, name="smooth"), x)
    block.export(tmp_path / "m")
    with pytest.raises(NotImplementedError, match="mish, in the node smooth"):
        block.export(tmp_path / "m", target="1.9")
    check_round_trip(block, lambda batch: [np.ones((batch, 2))], "1.9", tmp_path / "m")


def test_a_symbol_block_is_not_written_with_the_other_versions_group_norm(tmp_path):
    x = mx.sym.var("x")
    gamma, beta = (mx.sym.var(name, shape=(4,)) for name in ("gamma", "beta"))
    block = SymbolBlock(mx.sym.GroupNorm(x, gamma, beta, num_groups=2, name="norm"), x)
    block.initialize()
    block.export(tmp_path / "m")
    with pytest.raises(NotImplementedError, match="GroupNorm, in the node norm"):
        block.export(tmp_path / "m", target="1.9")


@pytest.mark.parametrize("options", [{"target": "1.8"}, {"epoch": -1}, {"epoch": "3"}], ids=str)
def test_bad_options_are_refused(net, options, tmp_path):
    with pytest.raises(ValueError, match=next(iter(options))):
        net.export(tmp_path / "m", **options)
