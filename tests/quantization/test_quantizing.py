"""`contrib.quantization`, against the float networks that it starts from."""

import pickle
from pathlib import Path

import numpy as onp
import pytest

import gluonish as mx
from gluonish import gluon, nd, np
from gluonish._core.engine import prepacking
from gluonish.base import MXNetError
from gluonish.contrib import quantization
from gluonish.gluon import nn
from gluonish.gluon.model_zoo import from_pretrained, vision

FOLDER = Path(__file__).parents[1] / "fixtures" / "hub"


def resnet():
    mx.random.seed(0)
    net = vision.ResNetV1(vision.BottleneckV1, [1, 1], [8, 16, 32], 10)
    net.initialize(mx.init.MSRAPrelu())
    return net, np.random.normal(size=(8, 3, 32, 32))


def error_of(found, expected):
    return float(
        onp.abs(found.asnumpy() - expected.asnumpy()).max() / onp.abs(expected.asnumpy()).max()
    )


def layers_of(net):
    return [node for node in net._symbol._nodes() if node.attrs.get("quantized")]


def operators_of(net):
    return [node.op.name for node in net._symbol._nodes() if not node.is_variable]


@pytest.mark.parametrize("mode", ["none", "naive", "entropy"])
def test_a_quantized_block_agrees_and_saves(mode, dialect, tmp_path):
    net, x = resnet()
    expected = net(x)
    loader = gluon.data.DataLoader(gluon.data.ArrayDataset(x, np.arange(8)), 4)
    made = quantization.quantize_net(net, calib_data=loader, calib_mode=mode)
    assert 0 < error_of(found := made(x), expected) < 0.06
    assert len(layers_of(made)) == 10 and not {"Convolution", "BatchNorm"} & {*operators_of(made)}
    if mode != "none":  # the layers hand on integers
        assert operators_of(made).count("_contrib_quantize_v2") == 2
    assert error_of(net(x), expected) < 1e-5
    made.export(tmp_path / "m")
    loaded = gluon.SymbolBlock.imports(
        tmp_path / "m-symbol.json", "data", tmp_path / "m-0000.params"
    )
    assert error_of(loaded(x), found) == error_of(pickle.loads(pickle.dumps(made))(x), found) == 0
    assert error_of(made(x[:3, :, :20]), net(x[:3, :, :20])) < 0.1


def test_weights_are_packed_once_and_again_when_they_change(monkeypatch, tier):
    net, x = nn.HybridSequential(), np.random.normal(size=(8, 3, 5, 5))
    net.add(nn.Conv2D(4, 3), nn.BatchNorm())
    net.initialize()
    made = quantization.quantize_net(net, calib_data=[x], calib_mode="naive")
    before, run, calls = made(x), prepacking.execution.run, []
    monkeypatch.setattr(
        prepacking.execution, "run", lambda *xs: calls.append(xs[0].op.name) or run(*xs)
    )
    made(x).wait_to_read()
    made(x[:2]).wait_to_read()
    assert "_pack_weight" not in calls
    weight = made.collect_params()["0.weight"]
    weight.set_data(-weight.data())
    assert error_of(made(x), before) > 0.01 and calls.count("_pack_weight") == 1


@pytest.mark.parametrize(
    ("options", "left"),
    [
        ({"exclude_layers": ["features.0", "output"]}, ["Convolution", "FullyConnected"]),
        ({"exclude_layers": ["sg_mkldnn_conv_bn_act_0"]}, ["Convolution"]),
        ({"exclude_layers_match": ["downsample"]}, ["Convolution"] * 2),
        ({"exclude_operators": ["FullyConnected"]}, ["FullyConnected"]),
    ],
)
def test_excluded_layers_stay_in_floats(options, left):
    net, x = resnet()
    made = quantization.quantize_net(net, calib_data=[x], calib_mode="naive", **options)
    assert [
        name for name in operators_of(made) if name in ("Convolution", "FullyConnected")
    ] == left
    assert error_of(made(x), net(x)) < 0.06


def test_smart_mode_leaves_shallow_filters():
    net, x = resnet()
    made = quantization.quantize_net(net, quantize_mode="smart", data_shapes=[x.shape])
    sizes = [x.data()[0].size for x in net.collect_params(".*weight").values()]
    assert 0 < len(layers_of(made)) == sum(size >= 32 for size in sizes) < len(sizes)


def test_each_row_can_have_its_own_scale():
    net, x = nn.Dense(2, use_bias=False, in_units=64), np.random.normal(size=(16, 64))
    net.initialize()
    net.weight.set_data(np.random.normal(size=(2, 64)) * np.array([[1000], [1]]))
    errors = [
        error_of(
            quantization.quantize_net_v2(net, "auto", "full", how, calib_data=[x])(x)[:, 1],
            net(x)[:, 1],
        )
        for how in ("channel-wise", "tensor-wise")
    ]
    assert errors[0] < 0.03 < 0.5 < errors[1]


def test_entropy_passes_over_an_outlier():
    net, x = nn.Dense(4, in_units=500), np.random.normal(size=(200, 500))
    net.initialize()
    spoilt = x.copy()
    spoilt[-1, 0] = 100
    errors = [
        error_of(
            quantization.quantize_net(net, calib_data=np.split(spoilt, 4), calib_mode=mode)(x),
            net(x),
        )
        for mode in ("entropy", "naive")
    ]
    assert errors[0] < errors[1] / 4


def test_entropy_keeps_the_bulk_of_a_few_examples():
    net, x = nn.Dense(4, in_units=900), np.random.normal(5, 1, (2, 900))
    net.initialize()
    x[0, 0] = 0.3  # a range that held this alone would diverge least
    made = quantization.quantize_net(net, calib_data=[x], calib_mode="entropy")
    assert error_of(made(x), net(x)) < 0.03


def test_only_so_much_data_is_read():
    class Counting(quantization.CalibrationCollector):
        seen = 0

        def collect(self, name, op_name, arr):
            self.seen += len(arr) * (name == "data")
            self.min_max_dict[name] = -4, 4

    net, x = resnet()
    for limit, seen in ({"num_calib_examples": 3}, 4), ({"num_calib_batches": 3}, 6):
        options = {"calib_mode": "custom", "LayerOutputCollector": (collector := Counting())}
        made = quantization.quantize_net(net, calib_data=np.split(x, 4), **options, **limit)
        assert collector.seen == seen and layers_of(made)[0].attrs["max_calib_range"] == 4


@pytest.fixture
def model():
    mx.set_dialect("1.9")
    x = mx.sym.var("data")
    y = mx.sym.relu(mx.sym.Convolution(x, kernel=(3, 3), pad=(1, 1), num_filter=4) + x)
    y = mx.sym.concat(y, mx.sym.Convolution(mx.sym.Dropout(y), kernel=(1, 1), num_filter=3))
    y = mx.sym.SoftmaxOutput(mx.sym.FullyConnected(y.flatten(), num_hidden=5), name="softmax")
    data = mx.io.NDArrayIter(nd.random.normal(shape=(8, 4, 6, 6)), nd.zeros(8), 4)
    module = mx.mod.Module(y)
    module.bind(data.provide_data, data.provide_label, for_training=False)
    module.init_params(mx.init.Xavier())
    return module, data


def predictions(data, symbol, *arrays):
    module = mx.mod.Module(symbol)
    module.bind(data.provide_data, data.provide_label, for_training=False)
    module.set_params(*arrays)
    return module.predict(data)


def test_a_symbol_is_quantized_whole_or_in_two_steps(model):
    module, data = model
    given = module.symbol, *module.get_params()
    whole = quantization.quantize_model(
        *given, calib_data=data, calib_mode="naive", quantize_mode="full"
    )
    assert "_contrib_quantized_concat" in whole[0].tojson()
    assert 0 < error_of(expected := predictions(data, *whole), module.predict(data)) < 0.03

    *halfway, collector = quantization.quantize_graph(*given, calib_mode="naive")
    assert error_of(predictions(data, *halfway), expected) < 0.03
    module._exec_group.execs[0].set_monitor_callback(collector.collect, monitor_all=True)
    module.predict(data)
    assert (
        error_of(
            predictions(data, *quantization.calib_graph(*halfway, collector, "naive")), expected
        )
        < 0.01
    )


def test_mistakes_are_named():
    net, x = resnet()
    for options, words in (
        ({}, "calib_data or data_shapes"),
        ({"data_shapes": [x.shape], "calib_mode": "naive"}, "needs calib_data"),
        ({"calib_data": x}, "list of batches"),
        ({"calib_data": []}, "no batches"),
        (
            {"calib_data": [x], "calib_mode": "naive", "quantized_dtype": "uint8"},
            "data has negative",
        ),
        ({"calib_data": [x * onp.nan], "calib_mode": "entropy"}, "not finite"),
        ({"calib_data": [x], "exclude_layers": "output"}, "list of strings"),
    ):
        with pytest.raises(MXNetError, match=words):
            quantization.quantize_net(net, **options)
    with pytest.warns(UserWarning, match="no layer to exclude is called head"):
        quantization.quantize_net(net, calib_data=[x], exclude_layers=["head"])


def test_gradients_pass_int8_weights_but_not_quantized_inputs():
    net, x = nn.Dense(3, in_units=40), np.random.normal(size=(2, 40))
    net.initialize()
    slopes = net.weight.data().sum(0)
    x.attach_grad()
    for mode in ("none", "naive"):
        made = quantization.quantize_net(net, calib_data=[x], calib_mode=mode)
        with mx.autograd.record():
            y = made(x)
        y.backward()
        assert not x.grad.any()  # As in MXNet: rounding is flat between its steps.
    quantization.quantize_weights(net, dynamic=True)
    with mx.autograd.record():
        y = net(x)
    y.backward()
    assert error_of(x.grad[0], slopes) < 0.01


def bytes_of(net):
    return sum(x.data().asnumpy().nbytes for x in {*net.collect_params().values()})


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("name", ["gpt2", "llama", "bert"])
def test_a_models_weights_are_kept_in_int8(name, dynamic, tmp_path):
    net, ids = from_pretrained(FOLDER / name), np.array([[3, 9, 4, 7], [8, 2, 5, 6]], "int32")
    net.hybridize()
    expected, size = net(ids), bytes_of(net)
    quantization.quantize_weights(net, dynamic)
    assert 0 < error_of(found := net(ids), expected) < 0.06 and bytes_of(net) < 0.6 * size
    if name != "bert":
        assert net.generate(ids, 3)[0][0] == found[0, -1].argmax()
    net.save_parameters(tmp_path / "m.safetensors")
    other = from_pretrained(FOLDER / name)
    quantization.quantize_weights(other, dynamic)
    for parameter in other.collect_params().values():
        parameter.set_data(0 * parameter.data())
    other.load_parameters(tmp_path / "m.safetensors")
    assert (
        error_of(other(ids), found) < 0.01 > error_of(pickle.loads(pickle.dumps(net))(ids), found)
    )
    with pytest.raises(MXNetError, match="save_parameters"):
        net.save_pretrained(tmp_path)


def test_shared_and_excluded_weights(dialect, tmp_path):
    net, ids = nn.HybridSequential(), nd.array([[1, 7, 3]])
    net.add(nn.Embedding(10, 16), nn.Dense(16, "relu", flatten=False), nn.Dense(10, flatten=False))
    net.initialize()
    net[2].weight = net[0].weight
    with pytest.raises(MXNetError, match="1 has no weight yet"):
        quantization.quantize_weights(net)
    expected = net(ids)
    assert quantization.quantize_weights(net, exclude=["1"]) == ["0", "2"]
    assert net[2].integers is net[0].integers and not hasattr(net[0], "weight")
    net.hybridize()
    assert 0 < error_of(found := net(ids), expected) < 0.03
    net.export(tmp_path / "m")
    loaded = gluon.SymbolBlock.imports(
        tmp_path / "m-symbol.json", "data", tmp_path / "m-0000.params"
    )
    assert error_of(loaded(ids), found) < 1e-5
