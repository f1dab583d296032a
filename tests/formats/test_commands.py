import json

import numpy as onp
import onnxruntime
import pytest
import safetensors.numpy

import gluonish as mx
from gluonish._cli import main
from tests.formats.recorded import files

WEIGHT, BIAS = onp.array([[1, 2], [3, -4], [0, 1]], "f"), onp.array([1, 0, -1], "f")


def node(op, name, *inputs, **attrs):
    return {"op": op, "name": name, "attrs": attrs, "inputs": [[i, 0, 0] for i in inputs]}


def write_graph(last="SoftmaxOutput", **data_attrs):
    nodes = [node("null", "data", **data_attrs), node("null", "fc_weight"), node("null", "fc_bias")]
    nodes += [node("FullyConnected", "fc", 0, 1, 2, num_hidden="3"), node("null", "softmax_label")]
    nodes += [node(last, "softmax", 3, 4)]
    graph = {"nodes": nodes, "heads": [[5, 0, 0]], "attrs": {"mxnet_version": ["int", 10901]}}
    with open("сеть-symbol.json", "w") as file:
        json.dump(graph, file)


@pytest.fixture(autouse=True)
def _checkpoint(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_graph()
    for epoch, scale in ((2, 0), (10, 1)):
        arrays = {"arg:fc_weight": WEIGHT * scale, "arg:fc_bias": BIAS}
        mx.nd.save(f"сеть-{epoch:04}.params", {k: mx.nd.array(x) for k, x in arrays.items()})


@pytest.mark.parametrize("given", ["сеть", "сеть-symbol.json", "сеть-0010.params"])
def test_inspect_shows_both_halves_of_a_checkpoint(given, capsys):
    write_graph("Unheard\x1b[2J", __shape__="(0, 2)", __dtype__="0")
    assert main(["inspect", given]) == 0
    assert [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()] == [
        "сеть-symbol.json: graph of 6 nodes, in the layout of MXNet 1.9.1",
        *("inputs:", "data (0, 2) float32", "softmax_label"),
        *("outputs:", r"softmax Unheard\x1b[2J"),
        *("operators:", "FullyConnected 1", r"Unheard\x1b[2J 1"),
        r"unsupported operators: Unheard\x1b[2J",
        "",
        "сеть-0010.params: MXNet array list",
        "arrays: 2, with 9 elements in 36 B",
        "arg:fc_weight float32 (3, 2) 24 B",
        "arg:fc_bias float32 (3,) 12 B",
    ]


SHOWN = {"sparse npz": "float32 csr", "one": "arr_0", "adam.states": "adam.Adam\nupdates: 3"}


@pytest.mark.parametrize(("name", "shown"), SHOWN.items(), ids=list(SHOWN))
def test_inspect_knows_mxnets_other_files(name, shown, tmp_path, capsys):
    (tmp_path / "file").write_bytes(files("2.0")[name])
    assert main(["inspect", "file"]) == 0
    assert shown in capsys.readouterr().out


READERS = {"a.safetensors": safetensors.numpy.load_file, "a.NPZ": lambda x: dict(onp.load(x))}


@pytest.mark.parametrize(("target", "read"), READERS.items(), ids=list(READERS))
def test_convert_writes_the_last_epochs_arrays(target, read):
    assert main(["convert", "сеть", target]) == 0
    onp.testing.assert_equal(read(target), {"arg:fc_weight": WEIGHT, "arg:fc_bias": BIAS})


@pytest.mark.parametrize("options", [["--input", "data=1,2"], []], ids=["given", "saved"])
def test_convert_writes_onnx_that_runs_at_another_batch_size(options):
    if not options:
        write_graph(__shape__="(0, 2)")
    assert main(["convert", "сеть-0010.params", "a.onnx", *options]) == 0
    data = onp.linspace(-1, 1, 10, dtype="f").reshape(5, 2)
    (found,) = onnxruntime.InferenceSession("a.onnx").run(None, {"data": data})
    scores = onp.exp(data @ WEIGHT.T + BIAS)
    onp.testing.assert_allclose(found, scores / scores.sum(1, keepdims=True), rtol=1e-5)


def test_convert_can_fix_the_batch_size():
    assert main(["convert", "сеть", "a.onnx", "--input", "4x2", "--fixed"]) == 0
    assert [x.shape for x in onnxruntime.InferenceSession("a.onnx").get_inputs()] == [[4, 2]]


MISTAKES = {
    "inspect absent": "absent: No such file",
    "inspect page.params": "page.params: it is a web page",
    "inspect run.ckpt.json": "lacks the lists",
    "convert сеть a.pt": "'.safetensors'",
    "convert сеть a.onnx": "--input data=",
    "convert сеть a.onnx --input image=1,2": "not the graph's inputs",
    "convert сеть a.npz --input 1,2": "are for ONNX",
    "convert run.ckpt a.npz": "state of a training run",
    "convert run.ckpt a.onnx": "needs a graph",
    "convert run.ckpt.json a.npz": "no .params file",
}


@pytest.mark.parametrize(("command", "cause"), MISTAKES.items(), ids=range(len(MISTAKES)))
def test_a_mistake_is_explained_and_writes_nothing(command, cause, tmp_path, capsys):
    (tmp_path / "page.params").write_text("<!DOCTYPE html>")
    (tmp_path / "run.ckpt.json").write_text("{}")
    mx.checkpoint.save("run.ckpt", {})
    assert main(command.split()) == 1
    assert cause in capsys.readouterr().err
    assert not list(tmp_path.glob("a.*"))
