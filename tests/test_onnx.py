"""``mx.onnx.export_model``: checkpoints as ONNX files."""

import re

import numpy as onp
import onnx
import pytest
import scipy.special

import gluonish as mx
from gluonish import MXNetError, nd, sym
from tests.export.test_onnx import assert_close, normal, run

WEIGHTS = {"fc_weight": normal(4, 3), "fc_bias": normal(4)}


def classifier():
    scores = sym.FullyConnected(sym.var("data"), num_hidden=4, name="fc")
    return sym.SoftmaxOutput(scores, name="softmax"), {k: nd.array(x) for k, x in WEIGHTS.items()}


def test_a_saved_pair_loses_its_label(tmp_path, dialect):
    graph, params = classifier()
    pair = [tmp_path / "net-symbol.json", tmp_path / "net-0000.params"]
    graph.save(pair[0])
    nd.save(pair[1], {f"arg:{name}": x for name, x in params.items()})
    file = mx.onnx.export_model(
        *pair, [(1, 3)], "float32", tmp_path / "net.onnx", False, True, [(None, 3)]
    )
    x = normal(5, 3)
    expected = scipy.special.softmax(x @ WEIGHTS["fc_weight"].T + WEIGHTS["fc_bias"], 1)
    assert_close(run(file, x), [expected])


def test_the_older_path_and_arguments(tmp_path):
    graph, params = classifier()
    options = {"onnx_file_path": str(tmp_path / "net.onnx"), "run_shape_inference": True}
    file = mx.contrib.onnx.export_model(graph, [params, {}], input_shape=[(2, 3)], **options)
    assert mx.contrib.onnx.get_model_metadata(file) == {
        "input_tensor_data": [("data", (2, 3))],
        "output_tensor_data": [("output", (2, 4))],
    }
    assert onnx.load(file).graph.value_info


def test_dynamic_dimensions_are_tied_only_where_the_graph_needs_it(tmp_path):
    a, b = sym.var("a"), sym.var("b")
    file = mx.onnx.export_model(
        sym.concat(a, b, dim=1),
        {},
        [(2, 2), (2, 2)],
        onnx_file_path=tmp_path / "net.onnx",
        dynamic=True,
        dynamic_input_shapes=[(None, None)] * 2,
    )
    x, y = normal(3, 4), normal(3, 5)
    assert_close(run(file, x, y), [onp.concatenate([x, y], 1)])
    sizes = [
        [n.dim_param for n in x.type.tensor_type.shape.dim] for x in onnx.load(file).graph.input
    ]
    assert sizes[0][0] == sizes[1][0] == "batch" and sizes[0][1] != sizes[1][1]


CHECKPOINTS = {  # the epoch, a traced shape, its dynamic dimensions, another shape, and any label's
    "mtcnn/det1": (1, (1, 3, 12, 12), (None, 3, None, None), (2, 3, 17, 20), {}),
    "mtcnn/det2": (1, (1, 3, 24, 24), (None, 3, 24, 24), (2, 3, 24, 24), {"prob1_label": (2,)}),
    "sagemaker_tiny/model": (0, (1, 2), (None, 2), (2, 2), {"lin_reg_label": (2, 1)}),
}


@pytest.mark.parametrize("name", CHECKPOINTS)
def test_old_checkpoints(name, shared, tmp_path):
    epoch, traced, dynamic, shape, labels = CHECKPOINTS[name]
    graph, params = (
        f"{shared}/files/{name}-{end}" for end in ("symbol.json", f"{epoch:04}.params")
    )
    file = mx.onnx.export_model(
        graph, params, [traced], "float32", tmp_path / "net.onnx", False, True, [dynamic]
    )
    block = mx.gluon.SymbolBlock.imports(graph, ["data", *labels], params)
    block.hybridize(False)
    outputs = block(nd.array(normal(*shape)), *map(nd.zeros, labels.values()))
    outputs = outputs if isinstance(outputs, list | tuple) else [outputs]
    assert_close(run(file, normal(*shape)), [y.asnumpy() for y in outputs])


MISTAKES = {
    "no shapes": ({"in_shapes": None}, "has no parameter: ['data']"),
    "a missing weight": ({"params": {}}, "['data', 'fc_weight', 'fc_bias']"),
    "wrong shape": ({"in_shapes": [(1, 5)]}, "wrong number of input features"),
    "half of dynamic": ({"dynamic": True}, "go together"),
    "another pattern": ({"dynamic": True, "dynamic_input_shapes": [(None, 7)]}, "with None for"),
    "a list of arrays": ({"params": [onp.ones(2)]}, "arrays by name"),
}


@pytest.mark.parametrize(("options", "message"), MISTAKES.values(), ids=list(MISTAKES))
def test_mistakes(options, message, tmp_path):
    graph, params = classifier()
    usual = {"params": params, "in_shapes": [(1, 3)], "onnx_file_path": tmp_path / "net.onnx"}
    with pytest.raises(MXNetError, match=re.escape(message)):
        mx.onnx.export_model(graph, **{**usual, **options})
