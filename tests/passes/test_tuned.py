"""Each rewritten graph against the plain one: values and gradients."""

import jax
import numpy as onp
import pytest

import gluonish as mx
from gluonish import autograd, np, npx
from gluonish._core.ir import lowering
from gluonish._core.tracing.capture import Trace
from gluonish._passes.tuned.layout import MOVE_CHANNELS
from gluonish.gluon import nn
from tests.passes.support import SEEDS, Geometry, check

ALGORITHMS = {  # name: (batch, inputs, filters, groups)
    "pointwise": (2, 3, 4, 1),
    "dense": (3, 3, 20, 1),
    "depthwise": (2, 4, 4, 4),
    "grouped": (2, 4, 6, 2),
}


@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.parametrize("transposed", [False, True], ids=["convolution", "deconvolution"])
@pytest.mark.parametrize("name", ALGORITHMS)
def test_convolutions(name, transposed, seed):
    batch, inputs, filters, groups = ALGORITHMS[name]
    random_ = Geometry((name, transposed, seed))
    is_pointwise = name == "pointwise"
    kernel = random_.each(1) if is_pointwise else (*random_.each(1, 2, 3)[1:], 2 + seed % 2)
    stride, dilate = random_.each(1, 1, 2, 3), random_.each(1, 1, 2)
    pad = random_.each(0) if is_pointwise else random_.each(0, 1, 2)
    windows, spare = random_.each(3, 4, 5), tuple(random_.dice.randrange(s) for s in stride)
    size = [
        (n - 1) * s + d * (k - 1) + 1 - 2 * p + extra
        for n, s, d, k, p, extra in zip(windows, stride, dilate, kernel, pad, spare, strict=True)
    ]
    pad = tuple(p if n > 0 else 0 for n, p in zip(size, pad, strict=True))
    size = [n if n > 0 else n + 4 for n in size]
    attrs = {"kernel": kernel, "stride": stride, "dilate": dilate, "pad": pad}
    attrs |= {"num_group": groups, "layout": random_.layout}
    if transposed:
        attrs |= {"num_filter": inputs, "adj": spare, "no_bias": False}
        function, image = npx.deconvolution, random_.shape(batch, filters, windows)
    else:
        attrs |= {"num_filter": filters}
        function, image = npx.convolution, random_.shape(batch, inputs, size)
    shapes = image, random_.shape(filters, inputs // groups, kernel), (attrs["num_filter"],)
    check(lambda *xs: function(*xs, **attrs), *shapes, uses="_linear_on_cpu")
    if not transposed:
        check(lambda *xs: function(*xs, **attrs), *shapes, uses="_prepacked_weight", recorded=False)


def test_any_elementwise_operator_keeps_the_channels_last():
    def function(x, weight):
        def convolved(x):
            return npx.convolution(x, weight, kernel=(3, 3), pad=(1, 1), num_filter=2, no_bias=True)

        x = convolved(x) / 4
        return convolved(np.log1p(np.sin(x) ** 2) * npx.erf(x))

    graph = check(function, (2, 2, 4, 4), (2, 2, 3, 3), uses="_linear_on_cpu")
    assert sum(node.op is MOVE_CHANNELS for node in graph.nodes) == 2  # on the way in and out


@pytest.mark.parametrize(("scale", "size"), [(True, 6), (False, 6), (True, 80)])
def test_a_residual_unit_with_batch_norm_branches_and_an_outside_reader(scale, size):
    layers = nn.Conv2D(3, 3, padding=1), nn.BatchNorm(scale=scale), nn.AvgPool2D(2), nn.ELU()
    convolution, norm, pool, elu = layers
    for layer in layers:
        layer.initialize(mx.init.Normal(0.5))

    def function(x):
        y = elu(norm(convolution(x)) + x) * 0.5
        with autograd.pause():
            constant = y * x
        y = y * npx.sigmoid(npx.pooling(y, kernel=(1, 1), global_pool=True, pool_type="avg"))
        return pool(np.concatenate([y, x * constant], axis=1)) + y.sum(axis=1).mean()

    check(function, (4, 3, size, size), uses="_batch_norm_on_cpu", tolerance=1e-3)


@pytest.mark.parametrize(("is_shared", "fix_gamma"), [(False, False), (False, True), (True, False)])
def test_batch_norm_is_folded_at_inference_unless_another_reads_its_input(is_shared, fix_gamma):
    def function(x, weight, bias, gamma, beta, mean, spread):
        y = npx.convolution(x, weight, bias, kernel=(3, 3), num_filter=4)
        z = npx.batch_norm(y, gamma, beta, mean, spread**2, fix_gamma=fix_gamma)
        z = npx.batch_norm(z, beta, gamma, spread, mean**2, fix_gamma=False)
        return z + y if is_shared else z

    shapes = (2, 3, 7, 7), (4, 3, 3, 3), *[(4,)] * 5
    tuned = check(function, *shapes, uses="_prepacked_weight", recorded=False)
    assert [node.op.name for node in tuned.nodes].count("_batch_norm_on_cpu") == 1 + is_shared


def test_a_gradient_attached_between_two_rewritten_layers_is_not_bypassed():
    def gradient():
        mx.random.seed(0)
        first, second = nn.Conv2D(2, 1), nn.Conv2D(2, 3)
        first.initialize(), second.initialize()
        for _ in range(4):  # until it is fused
            with autograd.record():
                hidden = first(np.ones((1, 2, 4, 4)))
                hidden.attach_grad()
                y = second(npx.relu(hidden))
            y.backward()
            found = hidden.grad.asnumpy(), first.weight.grad().asnumpy()
        return found

    with mx.engine.naive():
        expected = gradient()
    assert expected[0].any()
    for got, wanted in zip(gradient(), expected, strict=True):
        onp.testing.assert_allclose(got, wanted, atol=1e-6)


@pytest.mark.parametrize("has_bias", [False, True])
def test_a_dense_layer_on_sequences(has_bias):
    def function(x, weight, bias=None):
        return npx.fully_connected(x, weight, bias, 5, no_bias=not has_bias, flatten=False)

    check(function, (2, 3, 2, 4), (5, 4), *[(5,)] * has_bias, uses="Dense")


def test_relu_between_tuned_layers_passes_a_nan_on_to_the_gradient():
    def layers(x, weight):
        return npx.relu(npx.convolution(x, weight, kernel=(1, 1), num_filter=2, no_bias=True))

    data = [onp.ones((1, 2, 3, 3), "float32"), onp.ones((2, 2, 1, 1), "float32")]
    data[0][0, 0, 1, 1] = onp.nan
    with autograd.record():
        plain = Trace(layers, [(np.ndarray, np.array(x)._type) for x in data]).captured.graph
    tuned = lowering.rewrite(plain, "cpu")
    assert {x.op for x in tuned.nodes} != {x.op for x in plain.nodes}
    gradient = jax.jit(jax.grad(lambda x: tuned.evaluate([x, data[1]])[0].sum()))(data[0])
    assert onp.argwhere(onp.isnan(gradient)).tolist() == [[0, 0, 1, 1], [0, 1, 1, 1]]


def test_a_long_chain_is_broken_into_short_ones():
    def function(memory, gate):
        total = memory
        for _ in range(11):  # too few to be rolled
            memory = np.tanh(memory * gate + 0.5)
            total = total + memory
        return total

    tuned = check(function, (3,), (3,), uses="_stored")
    assert [node.op.name for node in tuned.nodes].count("_stored") >= 11 // 2
