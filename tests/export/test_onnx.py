"""ONNX files, run by onnxruntime at sizes other than the traced ones.

``make onnx-operators`` does the like for every operator.
"""

import sys

import numpy as onp
import onnx
import onnxruntime
import pytest
import scipy.special

import gluonish
from gluonish import MXNetError, nd, np, npx
from gluonish._core.tracing import nests
from gluonish._export import onnx as target
from gluonish.gluon import HybridBlock, nn, rnn


def normal(*shape):
    return onp.random.default_rng(shape).standard_normal(shape).astype("float32")


def run(file, *inputs):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(file, options)
    return session.run(None, {x.name: y for x, y in zip(session.get_inputs(), inputs, strict=True)})


def kinds(file):
    return [node.op_type for node in onnx.load(file).graph.node]


def assert_close(results, expected, tolerance=1e-5):
    for got, wanted in zip(results, expected, strict=True):
        assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype)
        largest = onp.abs(wanted[onp.isfinite(wanted)].astype(float)).max(initial=1)
        onp.testing.assert_allclose(got, wanted, 0, tolerance * largest)


def arrays_in(nest):
    found = []
    nests.flatten(nest, found)
    return [x.asnumpy() for x in found]


def ours(nest):
    if isinstance(nest, list):
        return [ours(x) for x in nest]
    return (np if gluonish.is_np_array() else nd).array(nest, dtype=nest.dtype)


@pytest.fixture
def compare(tmp_path):
    """Exports a block for one list of arguments, and checks the file on another."""

    def check(block, traced, other, tolerance=1e-5, **options):
        block = block if isinstance(block, HybridBlock) else nn.HybridLambda(block)
        block.initialize()
        with gluonish.engine.naive():
            block(*ours(traced))
            for i, parameter in enumerate(block.collect_params().values()):
                size = int(onp.prod(parameter.shape))
                values = normal(size + i)[i:].reshape(parameter.shape) / 2
                parameter.set_data(ours(abs(values) if "var" in parameter.name else values))
            expected = arrays_in(block(*ours(other)))
        file = block.export(tmp_path / "net", format="onnx", inputs=ours(traced), **options)
        onnx.checker.check_model(file, full_check=True)
        assert_close(run(file, *arrays_in(ours(other))), expected, tolerance)
        return kinds(file)

    return check


def sequential(*layers):
    net = nn.HybridSequential()
    net.add(*layers)
    return net


LAYERS = {  # the shape of a sample, and the nodes that do the work
    "convolutional": (
        lambda: sequential(
            nn.Conv2D(4, 3, 2, 1, groups=2),
            nn.BatchNorm(),
            nn.Activation("relu"),
            nn.MaxPool2D(ceil_mode=True),
            nn.Conv2DTranspose(2, 3, 2, 1, 1),
            nn.PReLU(in_channels=2),
            nn.AvgPool2D(3, 1, 1),
            nn.InstanceNorm(),
            nn.Dropout(0.5),
            nn.Dense(3),
        ),
        (2, 9, 10),
        "Conv BatchNormalization Relu MaxPool ConvTranspose PRelu AveragePool "
        "InstanceNormalization Flatten Gemm",
    ),
    "channels last": (
        lambda: sequential(
            nn.Conv1D(4, 2, dilation=2, layout="NWC"),
            nn.BatchNorm(axis=2, scale=False),
            nn.LayerNorm(axis=1),
            nn.ELU(0.5),
            nn.GlobalMaxPool1D(layout="NWC"),
        ),
        (7, 3),
        "Conv BatchNormalization LayerNormalization Elu GlobalMaxPool",
    ),
    "functions": (
        lambda: lambda x: npx.softmax(npx.leaky_relu(x).clip(-0.1, 1) / 3, axis=1, temperature=2),
        (4, 3),
        "LeakyRelu Clip Div Div Softmax",
    ),
    "attention": (
        lambda: nn.MultiHeadAttention(8, 2, use_bias=False),
        (5, 3),
        "MatMul MatMul MatMul MatMul Mul Softmax MatMul MatMul",
    ),
}


@pytest.mark.parametrize(("make", "sample", "nodes"), LAYERS.values(), ids=list(LAYERS))
def test_layers_become_onnxs_own(make, sample, nodes, compare):
    found = compare(make(), [normal(1, *sample)], [normal(3, *sample)])
    assert [x for x in found if x not in ("Transpose", "Reshape", "Identity")] == nodes.split()


RECURRENT = {
    "lstm": (lambda **both: rnn.LSTM(4, 2, bidirectional=True, **both), ["LSTM"] * 2),
    "gru": (lambda **both: rnn.GRU(4, bidirectional=True, **both), ["GRU"]),
    "relu": (lambda **both: rnn.RNN(4, 2, **both), ["RNN"] * 2),
    "projected": (
        lambda **both: rnn.LSTM(4, projection_size=2, bidirectional=True, **both),
        ["Loop"] * 2,
    ),
}


@pytest.mark.parametrize(("make", "nodes"), RECURRENT.values(), ids=list(RECURRENT))
def test_recurrent_layers_with_states_and_lengths(make, nodes, compare):
    layer = make(use_sequence_length=True)

    def arguments(steps, lengths):
        states = [normal(*x["shape"]) + i for i, x in enumerate(layer.state_info(len(lengths)))]
        return [normal(steps, len(lengths), 3), states, onp.array(lengths, "int32")]

    axes = {f"data{i + 1}": {1: "batch"} for i in range(len(layer.state_info()))}
    axes |= {"data0": {0: "steps", 1: "batch"}, f"data{len(axes) + 1}": {0: "batch"}}
    found = compare(layer, arguments(2, [2, 1]), arguments(5, [5, 0, 3]), dynamic_axes=axes)
    assert [x for x in found if x in ("LSTM", "GRU", "RNN", "Loop")] == nodes


def test_a_layer_that_runs_twice_is_stored_once(compare, tmp_path, dialect):
    layer = rnn.LSTM(3)
    assert (
        compare(sequential(layer, layer), [normal(2, 1, 3)], [normal(2, 3, 3)]).count("LSTM") == 2
    )
    stored = onnx.load(tmp_path / "net.onnx").graph.initializer
    assert sum(x.data_type == x.FLOAT for x in stored) == 3


class Encoder(HybridBlock):
    def __init__(self):
        super().__init__()
        self.words, self.positions = nn.Embedding(9, 4), nn.Embedding(8, 4)
        self.attention = nn.MultiHeadAttention(4, 2, causal=True)

    def forward(self, words, lengths):
        x = self.words(words) + self.positions.weight.data()[: words.shape[1]]
        return {"all": self.attention(x, valid_length=lengths), "last": x[:, -1]}


def test_attention_over_a_dynamic_number_of_steps(compare):
    words = onp.arange(18).reshape(3, 6) % 9
    axes = {"words": {0: "batch", 1: "steps"}, "lengths": {0: "batch"}}
    traced, other = [words[:1, :2], onp.array([2])], [words, onp.array([6, 0, 4])]
    compare(Encoder(), traced, other, input_names=list(axes), dynamic_axes=axes)


class Decoder(HybridBlock):
    def __init__(self):
        super().__init__()
        self.attention = nn.MultiHeadAttention(4, 2, causal=True)

    def forward(self, new, cache, mask):
        return self.attention(new, cache), self.attention(new, cache, mask=mask)


@pytest.mark.parametrize("mask", [[[0.5, -onp.inf, 0, -1, 0]], [[1, 0, 1, 1, 0]]])
def test_attention_over_a_cache_of_any_length(mask, compare):
    axes = {"new": {1: "steps"}, "cache": {1: "keys"}, "mask": {1: "keys"}}
    traced = [normal(1, 3, 4), normal(1, 4, 4), normal(1, 4)]
    other = [normal(1, 2, 4), normal(1, 5, 4), onp.array(mask, "float32")]
    compare(Decoder(), traced, other, input_names=list(axes), dynamic_axes=axes)


def test_images_of_any_size(compare):
    net = sequential(nn.Conv2D(2, 3), nn.MaxPool2D(3, 2, ceil_mode=True), nn.AvgPool2D(2, 1, 1))
    axes = {"data": {0: "batch", 2: "height", 3: "width"}}
    compare(net, [normal(1, 2, 9, 9)], [normal(2, 2, 12, 7)], dynamic_axes=axes)


def test_resizing_to_dynamic_dimensions(compare):
    def forward(x):
        resize, x = nd.contrib.BilinearResize2D, x.as_nd_ndarray()
        return [
            resize(nd.contrib.AdaptiveAvgPooling2D(x, 3), x, mode="like"),
            resize(x, scale_height=1.5, scale_width=0.5, align_corners=False),
            resize(x, height=1, width=3, align_corners=False),
            resize(x, mode="to_odd_up"),
            nd.UpSampling(x, scale=3, sample_type="nearest"),
            nd.pad(x, mode="reflect", pad_width=(0, 0, 0, 0, 1, 2, 2, 0)),
        ]

    found = compare(
        forward, [normal(1, 2, 4, 6)], [normal(2, 2, 5, 8)], dynamic_axes={"data": [0, 2, 3]}
    )
    assert found.count("Resize") == 5


def assigned(x):
    y = x.copy()
    y[:, 1:3] = 0
    y[-1, ::2] += 1
    y[:, np.array([3, 0], dtype="int32")] = x[:, :2]
    return y


def in_numpy_too(xp, x):
    whole = (x * 9).astype("int32")
    return [
        x[::-2, 1:],
        x.reshape(2, -1).T / x.shape[0],
        xp.arange(x.shape[0], dtype="float32") @ x,
        xp.einsum("ij,ik->kji", x, x),
        xp.pad(x, ((1, 0), (2, 1)), mode="reflect"),
        xp.roll(xp.tile(x, (2, 1)), 3, 0),
        *xp.split(xp.stack([x, -x], 1), 2, 2),
        xp.sort(x, 0),
        xp.cumsum(x, 0),
        xp.cumprod(x, 1),
        xp.take_along_axis(x, xp.argsort(x, 1), 1),
        x.argmax(1),
        xp.where(x > 1, xp.nan, x).max(1),
        (x > 0).all(0),
        xp.tril(x),
        xp.arctan2(x, x[:, ::-1]),
        xp.expm1(x * 1e-6) * 1e6,
        xp.log1p(x * x * 1e-8) * 1e8,
        xp.cbrt(x) ** 3,
        x % 0.7,
        whole // 4 + whole % -3,
        (whole >> 1) ^ (whole << 2),
        xp.gcd(whole, 6),
    ]


def test_other_operators_agree_with_numpy(tmp_path):
    def forward(x):
        return [*in_numpy_too(np, x), npx.gammaln(3 * x), npx.digamma(3 * x)]

    file = nn.HybridLambda(forward).export(tmp_path / "net", format="onnx", inputs=(2, 4))
    x = normal(5, 4)
    special = [scipy.special.gammaln(3 * x), scipy.special.digamma(3 * x)]
    assert_close(run(file, x), [*in_numpy_too(onp, x), *special])


def looped(x):
    rows, total = npx.foreach(lambda row, total: (row * total, total + row), x.T, x[:, 0])
    doubled = npx.while_loop(lambda y: abs(y).sum() < 99, lambda y: (y, [2 * y]), [x], 3)
    signs = [npx.cond(lambda y: y.sum() > 0, np.exp, np.cos, [y]) for y in (x, -x)]
    return rows, total, doubled, signs


@pytest.mark.parametrize("function", [assigned, looped])
def test_writes_and_control_flow(function, compare):
    compare(function, [normal(2, 4)], [normal(5, 4)])


def test_half_precision(compare):
    net = sequential(nn.Conv1D(2, 2), nn.BatchNorm(), nn.GELU(), nn.Dense(2))
    net.cast("float16")
    compare(net, *([normal(n, 2, 3).astype("float16")] for n in (1, 3)), tolerance=4e-3)


def test_names_and_outputs_that_repeat_inputs(tmp_path):
    net = sequential(nn.Dense(2), nn.HybridLambda(lambda y: (y, y, np.ones(2))))
    net.initialize()
    file = net.export(tmp_path / "réseau.onnx", format="onnx", inputs=(1, 3), input_names="0.bias")
    graph = onnx.load(tmp_path / "réseau.onnx").graph
    assert [x.name for x in (*graph.input, *graph.output)] == [
        "0.bias",
        "output0",
        "output1",
        "output2",
    ]
    assert [n.dim_param or n.dim_value for n in graph.output[0].type.tensor_type.shape.dim] == [
        "batch",
        2,
    ]
    y = normal(4, 3) @ net[0].weight.data().asnumpy().T
    assert_close(run(file, normal(4, 3)), [y, y, onp.ones(2, "float32")])


def test_every_refused_operator_is_named_and_the_old_file_stays(tmp_path):
    net = sequential(nn.HybridLambda(np.linalg.inv), nn.HybridLambda(lambda x: np.random.normal(x)))
    (tmp_path / "net.onnx").write_text("old")
    with pytest.raises(MXNetError) as caught:
        net.export(tmp_path / "net", format="onnx", inputs=(2, 3, 3))
    reason = "it needs an LU decomposition, which cannot be translated to ONNX"
    assert f"inverse, in HybridSequential.0 (HybridLambda): {reason}" in str(caught.value)
    assert "normal, in HybridSequential.1 (HybridLambda): it draws random" in str(caught.value)
    assert [x.read_text() for x in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("dtype", ["bfloat16", "float64"])
def test_types_that_onnxruntime_cannot_convolve(dtype, tmp_path):
    net = nn.Conv1D(1, 1)
    net.cast(dtype)
    net.initialize()
    with pytest.raises(MXNetError, match=f"Convolution, in Conv1D: onnxruntime .* {dtype}"):
        net.export(tmp_path / "net", format="onnx", inputs=np.ones((1, 1, 2), dtype=dtype))


def test_large_weights_go_to_a_second_file(tmp_path, monkeypatch):
    monkeypatch.setattr(target, "_MAX_INLINE_BYTES", 10_000)
    net = sequential(nn.Dense(41), nn.Dense(51))
    net.initialize()
    file = net.export(tmp_path / "net", format="onnx", inputs=(1, 31))
    assert (
        (tmp_path / "net.onnx").stat().st_size < 2000 < (tmp_path / "net.onnx.data").stat().st_size
    )
    first, second = (layer.weight.data().asnumpy() for layer in net)
    assert_close(run(file, normal(2, 31)), [normal(2, 31) @ first.T @ second.T])


@pytest.mark.parametrize(("format", "package"), [("onnx", "onnx"), ("stablehlo", "flatbuffers")])
def test_a_missing_extra_names_its_install_command(format, package, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, package, None)
    monkeypatch.delitem(sys.modules, f"gluonish._export.{format}", raising=False)
    with pytest.raises(ImportError, match=f"pip install {package}"):
        nn.Flatten().export(tmp_path / "net", format=format, inputs=(1, 2))


def test_integers_of_64_bits_are_exact(tmp_path):
    def function(x):
        return x * 1000003 % 1009, (x * 1000003).sum(1), (x[:, :2] * 101).prod(1)

    ids = onp.array([[5001, 2**31 - 1, 2**40 + 12345]])
    file = nn.HybridLambda(function).export(tmp_path / "net", format="onnx", inputs=ids)
    assert [y.tolist() for y in run(file, ids)] == [y.tolist() for y in function(ids)]


def test_argmax_and_argmin_find_the_first_nan(compare):
    x = onp.array([[1, onp.nan, 5, onp.nan], [1, 7, 0, 2]], "float32")
    compare(lambda x: (x.argmax(1), x.argmin(1)), [x], [x])


def test_sorting_puts_nan_beyond_infinity(tmp_path):
    def function(x):
        return np.argsort(x, 1), np.sort(x, 1), np.argsort(x, 1, descending=True)

    inf, nan = onp.inf, onp.nan
    x = onp.array([[nan, inf, 1, nan, inf], [inf, -inf, inf, nan, 0]], "float32")
    axes = {"data": {0: "batch", 1: "length"}}
    block = nn.HybridLambda(function)
    file = block.export(tmp_path / "net", format="onnx", inputs=x, dynamic_axes=axes)
    order, ordered, descending = run(file, x)
    assert order.tolist() == onp.argsort(x, 1, kind="stable").tolist()
    onp.testing.assert_array_equal(ordered, onp.sort(x, 1))
    assert descending.tolist() == [[0, 3, 1, 4, 2], [3, 0, 2, 4, 1]]
