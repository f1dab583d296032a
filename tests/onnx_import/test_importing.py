"""Whole ONNX files, against onnxruntime, and what is refused."""

import os
from pathlib import Path

import numpy as onp
import onnx
import onnxruntime
import pytest
from onnx.parser import parse_model

import gluonish as mx
from gluonish import _cli, autograd, gluon, np
from gluonish.base import MXNetError
from gluonish.contrib import quantization
from gluonish.contrib.onnx import import_model, import_to_gluon
from gluonish.gluon import nn
from gluonish.gluon.model_zoo import from_pretrained, vision

FIXTURES = Path(__file__).parents[1] / "fixtures"
RANDOM = onp.random.default_rng(0)


def pictures(batch, size):
    return [RANDOM.standard_normal((batch, 3, size + 20, size + 9), "float32")]


def tokens(batch, size):
    return [RANDOM.integers(20, size=(batch, size))]


def on_runtime(file, inputs):
    session = onnxruntime.InferenceSession(file)
    return session.run(None, {x.name: y for x, y in zip(session.get_inputs(), inputs, strict=True)})


def on_block(net, inputs):
    found = net(*(np.array(x, x.dtype) for x in inputs))
    return [x.asnumpy() for x in (found if type(found) is list else [found])]


def assert_agree(found, expected, tolerance=1e-5):
    for x, y in zip(found, expected, strict=True):
        onp.testing.assert_allclose(x, y, 0, tolerance * onp.abs(y).max(), strict=True)


def written(tmp_path, text, opset=17, **arrays):
    model = parse_model(f'<ir_version: 8, opset_import: ["" : {opset}, "mine" : 1]> {text}')
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(x, name) for name, x in arrays.items()
    )
    onnx.save(model, tmp_path / "m.onnx")
    return tmp_path / "m.onnx"


@pytest.mark.parametrize(("name", "make"), [("resnet", pictures), ("lstm", tokens)])
def test_pytorchs_files_run_at_any_size_learn_and_export_again(name, make, tmp_path, counted):
    net = import_to_gluon(file := FIXTURES / f"torch-{name}.onnx")
    for sizes in (2, 7), (3, 12), (4, 5), (5, 9):
        counted("traces")
        assert_agree(on_block(net, inputs := make(*sizes)), on_runtime(file, inputs))
    assert counted("traces") == 0

    again, inputs = net.export(tmp_path / "again", format="onnx"), make(1, 11)
    assert_agree(on_runtime(again, inputs), expected := on_runtime(file, inputs))
    graph, arrays = net.export(tmp_path / "pair")
    assert "_onnx_" not in Path(graph).read_text()
    assert_agree(on_block(gluon.SymbolBlock.imports(graph, "x", arrays), inputs), expected)
    x = np.array(inputs[0], inputs[0].dtype)
    assert_agree(on_block(quantization.quantize_net(net, calib_data=[x]), inputs), expected, 0.05)

    trainer, losses = gluon.Trainer(net.collect_params(), "adam", {"learning_rate": 0.01}), []
    for _ in range(10):
        with autograd.record():
            losses.append(((net(x) - 1) ** 2).mean())
        losses[-1].backward()
        trainer.step(1)
    assert losses[-1] < losses[0] / 1.2
    assert all(abs(x.grad()).max() > 0 for x in net.collect_params().values())


def test_a_symbol_is_inferred_saved_and_bound(tmp_path):
    mx.set_dialect("1.9")
    symbol, arguments, states = import_model(file := FIXTURES / "torch-lstm.onnx")
    assert symbol.infer_shape(x=(4, 9))[1] == [(4, 3)]
    mx.model.save_checkpoint(str(tmp_path / "m"), 0, symbol, arguments, states)
    module = mx.mod.Module.load(str(tmp_path / "m"), 0, data_names=["x"], label_names=None)
    module.bind([mx.io.DataDesc("x", (4, 9), "int64")], for_training=False)
    (x,) = tokens(4, 9)
    module.forward(mx.io.DataBatch([mx.nd.array(x, dtype="int64")]))
    assert_agree([module.get_outputs()[0].asnumpy()], on_runtime(file, [x]))


@pytest.mark.parametrize("name", ["mobilenetv2_0.25", "squeezenet1.1", "bert", "llama"])
def test_our_own_exports_come_back(name, tmp_path):
    if name in ("bert", "llama"):
        net, make, axes = from_pretrained(FIXTURES / "hub" / name), tokens, [0, 1]
    else:
        net, axes = vision.get_model(name), [0]
        make = lambda batch, _: [RANDOM.standard_normal((batch, 3, 224, 224), "float32")]  # noqa: E731
        net.initialize(mx.init.MSRAPrelu())
    file = net.export(tmp_path / "m", format="onnx", inputs=make(2, 5), dynamic_axes={"data": axes})
    back = import_to_gluon(file)
    for sizes in (1, 7), (3, 4):
        assert_agree(on_block(back, inputs := make(*sizes)), on_runtime(file, inputs), 1e-4)


def test_exported_dense_layers_are_those_that_onnxruntime_quantizes_and_fuses(tmp_path):
    from onnxruntime.quantization import quantize_dynamic

    net = nn.HybridSequential()
    net.add(
        nn.Dense(256, flatten=False),
        nn.GELU(),
        nn.Dense(256, flatten=False),
        nn.GELU(approximation="tanh"),
    )
    net.add(nn.Dense(8, flatten=False))
    net.initialize()
    file = net.export(tmp_path / "m", format="onnx", inputs=(2, 7, 256))
    quantize_dynamic(file, small := tmp_path / "q.onnx")
    assert small.stat().st_size < os.path.getsize(file) / 3
    inputs = [RANDOM.standard_normal((2, 7, 256), "float32")]
    assert_agree(on_block(import_to_gluon(small), inputs), on_runtime(file, inputs), 0.05)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(tmp_path / "fast.onnx")
    onnxruntime.InferenceSession(file, options)
    assert {"BiasGelu", "FastGelu"} <= {
        x.op_type for x in onnx.load(tmp_path / "fast.onnx").graph.node
    }


SPELT_OUT = """
g (float[n, t, 4] x) => (float[n, m] y) {
    two = Constant <value = float {2}> ()
    eps = Constant <value = float {0.001}> ()
    mean = ReduceMean <axes = [%d]> (x)
    centred = Sub (x, mean)
    squares = Pow (centred, two)
    variance = ReduceMean <axes = [-1]> (squares)
    padded = Add (variance, eps)
    spread = Sqrt (padded)
    normal = Div (centred, spread)
    scaled = Mul (normal, gamma)
    shifted = Add (scaled, beta)
    sizes = Shape (shifted)
    first = Gather (sizes, zero)
    steps = Gather (sizes, one)
    width = Mul (steps, four)
    shape = Concat <axis = 0> (first, width)
    y = Reshape (shifted, shape)
}"""


@pytest.mark.parametrize("axis", [-1, 1])
def test_patterns_are_found_only_where_they_are_and_shapes_are_folded(axis, tmp_path):
    numbers = {name: onp.array([n]) for name, n in (("zero", 0), ("one", 1), ("four", 4))}
    gamma, beta = RANDOM.random((2, 4), "float32")
    file = written(tmp_path, SPELT_OUT % axis, 11, gamma=gamma, beta=beta, **numbers)
    net, inputs = import_to_gluon(file), [RANDOM.standard_normal((2, 3, 4), "float32")]
    assert_agree(on_block(net, inputs), on_runtime(file, inputs))
    operators = {node.op.name for node in net._symbol._nodes()}
    assert ("_onnx_LayerNormalization" in operators) == (
        axis == -1
    ) and "_onnx_Shape" not in operators
    assert {*net.collect_params()} == {"gamma", "beta"}


def test_loops_and_branches_read_what_is_around_them(tmp_path):
    text = """
    g (float[n] x, int64 count) => (float[n] y, float[k, n] every) {
        yes = Constant <value = bool {1}> ()
        y, every = Loop (count, yes, x) <body = b
            (int64 i, bool c, float[n] s) => (bool d, float[n] t, float[n] u) {
            total = ReduceSum <keepdims = 0> (s)
            limit = Constant <value = float {20}> ()
            is_small = Less (total, limit)
            t = If (is_small) <
                then_branch = p () => (float[n] a) { a = Mul (s, w) },
                else_branch = q () => (float[n] b) { b = Sub (s, x) }>
            d = Identity (c)
            u = Neg (t)
        }>
    }"""
    file = written(tmp_path, text, w=onp.float32([2, 3]))
    symbol, arguments, _ = import_model(file)
    net = gluon.SymbolBlock(
        mx.sym.load_json(symbol.tojson()), [mx.sym.var("x"), mx.sym.var("count")]
    )
    net.load_dict(arguments)
    for count in 2, 5:
        inputs = [onp.float32([1, 2]), onp.array(count)]
        assert_agree(on_block(net, inputs), on_runtime(file, inputs))


def test_every_unsupported_node_is_listed(tmp_path, capsys):
    text = """
    g (float[2, 2] x) => (float[2, 2] y) {
        a = mine.Magic (x)
        b = RandomUniformLike (a)
        y = Pad <mode = "mirror"> (b, pads)
    }"""
    file = written(tmp_path, text, pads=onp.zeros(4, int))
    with pytest.raises(
        MXNetError, match=r"(?s)m\.onnx.*Magic node 'a'.*Like node 'b'.*Pad node 'y': mode='mirror'"
    ):
        import_model(file)
    assert _cli.main(["inspect", str(file)]) == 0 and "Magic node 'a'" in capsys.readouterr().out


def test_external_data_is_read_from_the_models_folder_alone(tmp_path):
    (folder := tmp_path / "model").mkdir()
    model, file = onnx.load(FIXTURES / "torch-resnet.onnx"), folder / "m.onnx"
    onnx.save(model, file, save_as_external_data=True, location="m.data", size_threshold=0)
    inputs = pictures(1, 5)
    assert_agree(on_block(import_to_gluon(file), inputs), on_runtime(file, inputs))

    (tmp_path / "outside").write_bytes((folder / "m.data").read_bytes())
    (folder / "link").symlink_to(tmp_path / "outside")
    (folder / "short").write_bytes(b"1234")
    for location, words in (
        *((x, "leads out of") for x in ("../outside", str(tmp_path / "outside"), "link")),
        ("absent", "is missing"),
        ("short", "too short"),
    ):
        for tensor in model.graph.initializer:
            next(x for x in tensor.external_data if x.key == "location").value = location
        file.write_bytes(model.SerializeToString())
        with pytest.raises(MXNetError, match=rf"cannot load .*m\.onnx: .*{words}"):
            import_model(file)


def test_functions_cannot_multiply_without_end(tmp_path):
    header = '<domain: "mine", opset_import: ["" : 17, "mine" : 1]>'
    calls = [" ".join(f"v{j + 1} = mine.f{i + 1} (v{j})" for j in range(9)) for i in range(9)]
    functions = [f"{header} f{i} (v0) => (v9) {{ {body} }}" for i, body in enumerate(calls)]
    last = f"{header} f9 (x) => (y) {{ y = Neg (x) }}"
    text = " ".join(["g (float[2] x) => (float[2] y) { y = mine.f0 (x) }", *functions, last])
    with pytest.raises(MXNetError, match="more than 1,000,000 nodes"):
        import_model(written(tmp_path, text))


def test_a_damaged_file_loads_or_is_refused_by_name(tmp_path):
    whole, file, refused = (FIXTURES / "torch-lstm.onnx").read_bytes(), tmp_path / "bad.onnx", 0
    for seed in range(int(os.environ.get("ONNX_SEEDS", 150))):
        random, data = onp.random.default_rng(seed), bytearray(whole)
        for place in random.choice([*range(5000), *range(-300, 0)], 3):
            data[place] = random.integers(256)
        file.write_bytes(data if seed % 10 else data[: random.integers(len(data))])
        try:
            import_model(file)
        except MXNetError as error:
            refused += "bad.onnx" in str(error) or pytest.fail(str(error))
    assert refused > 50
    file.write_text("version https://git-lfs.github.com/spec/v1")
    with pytest.raises(MXNetError, match="Git LFS pointer"):
        import_model(file)


def test_the_command_converts_and_inspects(tmp_path, capsys):
    source = str(FIXTURES / "torch-lstm.onnx")
    for target in "m-symbol.json", "m.safetensors":
        assert _cli.main(["convert", source, str(tmp_path / target)]) == 0
    net = gluon.SymbolBlock.imports(tmp_path / "m-symbol.json", "x", tmp_path / "m-0000.params")
    assert_agree(on_block(net, inputs := tokens(3, 8)), on_runtime(source, inputs))
    assert mx.npx.load(tmp_path / "m.safetensors")["tokens.weight"].shape == (20, 6)
    assert _cli.main(["inspect", source]) == 0
    assert all(map(capsys.readouterr().out.count, ["LSTM  ", "unsupported: nothing", "int64"]))
