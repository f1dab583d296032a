"""What the parity cases cannot ask MXNet about layers: messages, randomness, and our own promises."""

import copy
import pickle

import numpy as onp
import pytest

import gluonish as mx
from gluonish import autograd, gluon, nd, np, npx
from gluonish.base import MXNetError
from gluonish.gluon import nn


def ready(layer, **options):
    layer.initialize(**options)
    return layer


def images(*shape):
    return onp.random.default_rng(0).standard_normal(shape or (2, 4, 4, 4)).astype("float32")


def branches(*blocks):
    container = nn.HybridConcatenate(1)
    container.add(*blocks)
    return container


LAYERS = {
    "Dense": lambda: nn.Dense(3, "relu"),
    "Conv2D": lambda: nn.Conv2D(2, 3),
    "Conv2DTranspose": lambda: nn.Conv2DTranspose(2, 2, 2, groups=2),
    "ModulatedDeformableConvolution": lambda: nn.ModulatedDeformableConvolution(2, 3),
    "AvgPool2D": lambda: nn.AvgPool2D(3, 2, ceil_mode=True),
    "GlobalMaxPool2D": nn.GlobalMaxPool2D,
    "BatchNorm": nn.BatchNorm,
    "GroupNorm": lambda: nn.GroupNorm(2),
    "InstanceNorm": lambda: nn.InstanceNorm(-1),
    "LayerNorm": nn.LayerNorm,
    "RMSNorm": nn.RMSNorm,
    "PixelShuffle2D": lambda: nn.PixelShuffle2D(2),
    "ReflectionPad2D": lambda: nn.ReflectionPad2D(1),
    "Flatten": nn.Flatten,
    "branches": lambda: branches(nn.PReLU(), nn.GELU(), nn.Swish(2), nn.HybridLambda("tanh")),
}
each_layer = pytest.mark.parametrize("build", LAYERS.values(), ids=list(LAYERS))


@each_layer
def test_a_layer_gives_the_class_of_its_input_and_survives_copying(build, dialect):
    layer = ready(build())
    modern, classic = layer(np.array(images())), layer(nd.array(images()))
    assert (type(modern), type(classic)) == (np.ndarray, nd.NDArray)
    for other in (layer, copy.deepcopy(layer), pickle.loads(pickle.dumps(layer))):
        onp.testing.assert_allclose(
            other(nd.array(images())).asnumpy(), modern.asnumpy(), atol=1e-6
        )


@each_layer
def test_half_precision_stays_half_and_close(build):
    layer, x = ready(build()), np.array(images())
    single = layer(x).asnumpy()
    layer.cast("float16")
    half = layer(x.astype("float16")).asnumpy()
    assert half.dtype == "float16"
    onp.testing.assert_allclose(half, single, atol=1e-2)


@each_layer
def test_an_empty_batch_gives_an_empty_result(build):
    layer = ready(build())
    assert layer(np.zeros((0, 4, 4, 4))).shape == (0, *layer(np.array(images())).shape[1:])


def test_batch_norm_keeps_its_parameters_in_single_precision():
    layer = ready(nn.BatchNorm(in_channels=2))
    for asked, kept in {"float16": "float32", "bfloat16": "float32", "float64": "float64"}.items():
        layer.cast(asked)
        assert {p.data().dtype.name for p in layer.collect_params().values()} == {kept}


@pytest.mark.parametrize("hybridize", [False, True])
def test_running_statistics_move_once_in_each_training_forward(hybridize):
    layer, x = ready(nn.BatchNorm(momentum=0.5)), np.array([[1.0], [5.0]])
    layer.hybridize(hybridize)
    with autograd.train_mode():
        layer(x), layer(x)
    layer(x)
    assert layer.running_mean.data().item() == pytest.approx(3 * 0.75)
    assert layer.running_var.data().item() == pytest.approx(0.25 + 4 * 0.75)


def test_an_empty_batch_leaves_the_running_statistics_alone():
    layer = ready(nn.BatchNorm())
    with autograd.train_mode():
        layer(np.zeros((0, 1)))
    assert (layer.running_mean.data().item(), layer.running_var.data().item()) == (0, 1)


def test_an_unscaled_batch_norm_neither_uses_nor_changes_gamma():
    layer = ready(nn.BatchNorm(epsilon=0, scale=False, gamma_initializer=mx.init.Constant(3)))
    assert layer(np.array([[2.0]])).item() == pytest.approx(2)
    assert layer.gamma.data().item() == 3


@pytest.mark.parametrize("hybridize", [False, True])
def test_a_slope_between_layers_gets_its_true_gradient(hybridize):
    """Hybridized MXNet gives this times the slope."""
    net = nn.HybridSequential()
    net.add(nn.Dense(1), nn.PReLU(), nn.Dense(1))
    for dense in (net[0], net[2]):
        dense.initialize(mx.init.Constant(2))
    net[1].initialize()
    net.hybridize(hybridize)
    with autograd.record():
        y = net(np.array([[-3.0], [5.0]]))
    y.backward()
    assert net[1].alpha.grad().item() == pytest.approx(2 * -3 * 2)


def test_a_cut_off_window_shares_its_gradient_among_what_it_averaged():
    """With oneDNN, MXNet divides every window's by 9."""
    x = np.ones((1, 1, 6, 6))
    x.attach_grad()
    with autograd.record():
        y = nn.AvgPool2D(3, strides=2, ceil_mode=True)(x)
    y.backward()
    shares = onp.array([1, 1, 2, 1, 1, 0]) / 3 + onp.array([0, 0, 0, 0, 1, 1]) / 2
    onp.testing.assert_allclose(x.grad[0, 0].asnumpy(), onp.outer(shares, shares), rtol=1e-6)


def test_an_average_over_padding_alone_is_zero():
    pool = nn.AvgPool3D(2, padding=1, ceil_mode=True, count_include_pad=False)
    expected = onp.pad(onp.ones((2, 2, 2)), (0, 1))
    onp.testing.assert_array_equal(pool(np.ones((1, 1, 3, 3, 3)))[0, 0].asnumpy(), expected)


def test_private_settings_are_live():
    x = np.array(images())
    convolution, pooling, norm = ready(nn.Conv2D(2, 3)), nn.MaxPool2D(), ready(nn.BatchNorm())
    dropout = nn.Dropout(0.5)
    convolution._kwargs["pad"], pooling._kwargs["stride"] = (1, 1), (1, 1)
    norm._kwargs.update(use_global_stats=True, eps=3)
    dropout._rate = 0
    assert (convolution(x).shape, pooling(x).shape) == ((2, 2, 4, 4), (2, 4, 3, 3))
    with autograd.train_mode():
        onp.testing.assert_allclose(norm(x).asnumpy(), images() / 2, rtol=1e-6)
        onp.testing.assert_array_equal(dropout(x).asnumpy(), images())


@pytest.mark.parametrize(
    ("layer", "shape"),
    [
        (nn.Conv2D(6, (3, 2), groups=2, in_channels=4), (6, 2, 3, 2)),
        (nn.Conv2D(6, (3, 2), groups=2, in_channels=8, layout="NHWC"), (6, 3, 2, 4)),
        (nn.Conv2DTranspose(6, (5, 2), groups=2, in_channels=4), (4, 3, 5, 2)),
        (nn.Conv1DTranspose(6, 5, groups=2, in_channels=4, layout="NWC"), (4, 5, 3)),
    ],
)
def test_a_convolution_that_knows_its_inputs_has_its_weight_at_once(layer, shape):
    assert ready(layer).weight.data().shape == shape


def test_channels_last_layers_infer_their_inputs():
    net = nn.HybridSequential()
    net.add(nn.Conv2D(5, 2, layout="NHWC"), nn.BatchNorm(axis=3), nn.MaxPool2D(layout="NHWC"))
    assert ready(net)(np.ones((1, 7, 9, 3))).shape == (1, 3, 4, 5)
    assert net[0].weight.shape == (5, 2, 2, 3)


def test_group_norm_goes_by_channel_when_told_the_channels(dialect):
    assert nn.GroupNorm(2, in_channels=6).gamma.shape == (6,)


@pytest.mark.parametrize("in_channels", [0, 4])
def test_group_norm_loads_the_parameters_of_1_9(in_channels, tmp_path):
    mx.set_dialect("1.9")
    old = nn.HybridSequential()
    old.add(nn.GroupNorm(2, beta_initializer="normal", gamma_initializer="normal"))
    ready(old).save_parameters(tmp_path / "old.params")
    expected = old(nd.array(images())).asnumpy()
    mx.set_dialect("2.0")
    new = nn.HybridSequential()
    new.add(nn.GroupNorm(2, in_channels=in_channels))
    new.load_parameters(tmp_path / "old.params")
    onp.testing.assert_allclose(new(np.array(images())).asnumpy(), expected, atol=1e-7)


def test_numpy_integers_serve_as_sizes_and_axes():
    two, net = onp.int64(2), nn.HybridSequential()
    net.add(nn.Conv2DTranspose(two, two, two, output_padding=onp.array([1, 0]), groups=two))
    net.add(nn.LayerNorm(-two), nn.GroupNorm(two), nn.Dense(two, flatten=False))
    assert ready(net)(np.array(images())).shape == (2, 2, 9, 2)


def test_only_a_transposed_convolution_takes_adj():
    with pytest.raises(MXNetError, match="Conv2D: adj is for transposed"):
        nn.Conv2D(2, 3, adj=(1, 1))


def test_ids_far_out_of_range_are_clipped():
    ids = np.array([2**32 + 1, 1 - 2**32], "int64")
    assert npx.embedding(ids, np.array([[0], [1], [2]])).tolist() == [[2], [0]]


@pytest.mark.parametrize("hybridize", [False, True])
def test_dropout_drops_at_its_rate_afresh_and_the_gradient_follows(hybridize):
    layer, x = nn.Dropout(0.25), np.ones((100, 100))
    layer.hybridize(hybridize)
    x.attach_grad()
    with autograd.record():
        y, again = layer(x), layer(x)
    y.backward()
    assert onp.unique(y.asnumpy()) == pytest.approx([0, 4 / 3])
    assert (y.asnumpy() == 0).mean() == pytest.approx(0.25, abs=0.02)
    assert (y.asnumpy() != again.asnumpy()).mean() == pytest.approx(0.375, abs=0.02)
    onp.testing.assert_array_equal(x.grad.asnumpy(), y.asnumpy())


def test_dropout_shares_its_mask_along_axes_and_may_run_always():
    y = npx.dropout(np.ones((50, 3, 4)), 0.5, "always", axes=(1, -1)).asnumpy()
    assert (y == y[:, :1, :1]).all()
    assert set(y[:, 0, 0]) == {0, 2}
    assert not npx.dropout(np.ones(9), 1, "always").asnumpy().any()


def test_rrelu_draws_its_slopes_in_training():
    x = nd.full((4000,), -2.0)
    x.attach_grad()
    with autograd.record():
        y, slopes = nd.LeakyReLU(x, act_type="rrelu", lower_bound=0.1, upper_bound=0.5)
    y.backward()
    drawn = slopes.asnumpy()
    assert onp.quantile(drawn, [0, 0.25, 0.5, 1]) == pytest.approx([0.1, 0.2, 0.3, 0.5], abs=0.015)
    onp.testing.assert_allclose(y.asnumpy(), -2 * drawn)
    onp.testing.assert_allclose(x.grad.asnumpy(), drawn)


def test_a_changing_temperature_or_slope_compiles_nothing(counted):
    x = np.ones((300, 300))

    def run(values):
        for value in values:
            npx.leaky_relu(npx.softmax(x, temperature=value), slope=value).wait_to_read()

    run([1.5] * 200)
    counted()
    run(onp.linspace(0.1, 0.9, 20).tolist())
    assert counted() == 0


def test_a_gradient_penalty_reaches_the_weight_through_convolution_and_pooling():
    x, w = np.array([[[1.0, 2.0, 4.0]]]), np.array([[[3.0, 5.0]]])
    x.attach_grad(), w.attach_grad()
    with autograd.record():
        y = npx.pooling(npx.convolution(x, w), (2,))  # 2 * w0 + 4 * w1, from the last two inputs
        (slope,) = autograd.grad(y * y, [x], create_graph=True)  # 2 * y * (0, w0, w1)
        total = slope.sum()
    total.backward()
    assert w.grad.asnumpy().ravel() == pytest.approx([2 * (2 * 8 + 26), 2 * (4 * 8 + 26)])


def test_sequences_index_slice_and_pass_several_values():
    net = nn.Sequential()
    net.add(nn.Lambda(lambda x: (x, x + 1)), nn.Lambda(lambda a, b: [a * b, b]))
    assert [y.item() for y in net(np.array([2.0]))] == [6, 3]
    assert (len(net), list(net[1:]), type(net[:1])) == (2, [net[-1]], nn.Sequential)
    assert branches(nn.Identity(), nn.Identity(), nn.Identity())[:2](np.ones((1, 3, 1))).shape == (
        1,
        6,
        1,
    )


def test_hybrid_lambda_takes_the_functions_of_both_versions(dialect):
    for function in ("tanh", np.tanh, lambda x: np.tanh(x), lambda F, x: F.tanh(x)):
        assert nn.HybridLambda(function)(nd.ones((1,))).asscalar() == pytest.approx(onp.tanh(1))


def test_npx_takes_the_keywords_of_both_versions(dialect):
    x, one = np.array([[3.0]]), np.ones(1)
    assert npx.fully_connected(data=x, weight=x, bias=one, name="fwd").item() == 10
    assert npx.fully_connected(x=x, weight=x, bias=one, no_bias=True).item() == 9
    settings = {"gamma": one, "beta": one, "eps": 3}
    assert npx.batch_norm(data=x, moving_mean=one, moving_var=one, **settings).item() == 2
    assert npx.batch_norm(x=x, running_mean=one, running_var=one, **settings).item() == 2


def test_sparse_embeddings_give_the_rows_that_were_used(dialect):
    for layer in (nn.Embedding(5, 2, sparse_grad=True), gluon.contrib.nn.SparseEmbedding(5, 2)):
        ready(layer, init=mx.init.Constant(onp.arange(5)[:, None]))
        with autograd.record():
            y = layer(nd.array([3, 1, 3]))
        y.backward()
        grad = layer.weight.grad()
        assert y.asnumpy()[:, 0].tolist() == [3, 1, 3]
        assert (grad.stype, grad.asnumpy()[:, 0].tolist()) == ("row_sparse", [0, 1, 0, 2, 0])


@pytest.mark.parametrize(
    ("message", "call"),
    [
        ("write axis=", lambda x: npx.softmax(x, -1)),
        ("floating-point", lambda x: npx.softmax(x, dtype="int32")),
        ("mask is missing", lambda x: npx.masked_softmax(x, None)),
        ("weight is missing", npx.fully_connected),
        ("kernel is missing", npx.pooling),
        ("takes no padding", lambda x: npx.pooling(x, 2, pad=1, pooling_convention="same")),
    ],
)
def test_an_argument_that_cannot_be_honoured_is_refused(message, call):
    with pytest.raises(MXNetError, match=message):
        call(np.array(images()))


MISTAKES = {  # what to do with images of shape (2, 4, 4, 4), and what the message must say
    r".*Activation.*: unknown activation.*'relu', 'sigmoid'.*'swish'": lambda: nn.Dense(2, "swish"),
    r"Dense: bad units.*2\.5": lambda: nn.Dense(2.5),
    r"Dense: unknown initializer.*'xavier'": lambda: nn.Dense(2, weight_initializer="glorot"),
    r"Dense: .*input features.*expected: 3.*got: +64": lambda: nn.Dense(2, in_units=3),
    r"Conv2D: unknown layout.*'NCHW', 'NHWC'": lambda: nn.Conv2D(2, 3, layout="CHW"),
    r"Conv2D: groups must divide the 6 output.*1, 2, 3, 6": lambda: nn.Conv2D(6, 3, groups=4),
    r"Conv2D: groups must divide the 4 input.*1, 2, 4": lambda: nn.Conv2D(6, 3, groups=3),
    r"Conv2D: .*kernel is larger.*\(5, 5\).*\(4, 4\)": lambda: nn.Conv2D(2, 3, dilation=2),
    r"Conv2D: .*input channels.*expected: 3.*got: +4": lambda: nn.Conv2D(2, 3, in_channels=3),
    r"Conv2D: bad padding.*one number.*'same'": lambda: nn.Conv2D(2, 3, padding="same"),
    r"Conv2D: bad strides.*1 or more": lambda: nn.Conv2D(2, 3, 0),
    r"Conv3D: wrong number of axes.*NCDHW.*expand_dims": lambda: nn.Conv3D(2, 3),
    r"Conv2DTranspose: .*output padding.*stride": lambda: nn.Conv2DTranspose(2, 3, 2, 0, 2),
    r"Conv2DTranspose: .*crops away": lambda: nn.Conv2DTranspose(2, 1, padding=2),
    r"MaxPool2D: .*kernel is larger": lambda: nn.MaxPool2D(5),
    r"AvgPool1D: bad pool_size.*sequence of 1": lambda: nn.AvgPool1D((2, 2)),
    r"GlobalAvgPool1D: .*number of axes.*NCW": nn.GlobalAvgPool1D,
    r"BatchNorm: .*input channels.*expected: 3": lambda: nn.BatchNorm(in_channels=3),
    r"LayerNorm: .*axis is out of range": lambda: nn.LayerNorm(4),
    r"GroupNorm: .*num_groups must divide the 4.*1, 2, 4": lambda: nn.GroupNorm(3),
    r"PReLU: .*input channels": lambda: nn.PReLU(in_channels=3),
    r"Dropout: bad dropout rate.*0 to 1.*50": lambda: nn.Dropout(50),
    r"PixelShuffle2D: .*multiple of 9": lambda: nn.PixelShuffle2D(3),
    r"HybridLambda: unknown function.*'nope'": lambda: nn.HybridLambda("nope"),
    r"HybridConcatenate: .*nothing to concatenate": nn.HybridConcatenate,
    r"MultiHeadAttention: num_heads must divide.*1, 2, 3, 6": lambda: nn.MultiHeadAttention(6, 4),
    r"MultiHeadAttention: .*\(batch, steps, features\)": lambda: nn.MultiHeadAttention(6, 2),
    r"DeformableConvolution: .*num_deformable_group must divide": lambda: nn.DeformableConvolution(
        2, num_deformable_group=3
    ),
}


@pytest.mark.parametrize(("message", "build"), MISTAKES.items(), ids=list(MISTAKES))
def test_a_mistake_names_the_layer_and_the_choices(message, build):
    with pytest.raises(MXNetError, match=f"(?s)^{message}"):
        ready(build())(np.array(images()))


@pytest.mark.parametrize("hybridize", [False, True])
def test_gelu_by_tanh(dialect, hybridize):
    layer, x = nn.GELU(approximation="tanh"), onp.linspace(-4, 4, 9, dtype="float32")
    layer.hybridize(hybridize)
    expected = x / 2 * (1 + onp.tanh((2 / onp.pi) ** 0.5 * (x + 0.044715 * x**3)))
    onp.testing.assert_allclose(layer(mx.nd.array(x)).asnumpy(), expected, atol=1e-6)
