"""``MultiHeadAttention`` against its formula, worked out head by head in NumPy."""

import numpy as onp
import pytest

import gluonish as mx
from gluonish import autograd, nd, np
from gluonish.base import MXNetError
from gluonish.gluon import nn

BATCH, HEADS, QUERIES, KEYS = 2, 3, 4, 5
_random = onp.random.default_rng(0)
QUERY, KEY, VALUE = (
    _random.standard_normal((BATCH, *shape)) for shape in [(QUERIES, 7), (KEYS, 3), (KEYS, 2)]
)
BY_HEAD = _random.random((BATCH, HEADS, QUERIES, KEYS)) < 0.6
BY_HEAD[0, :, 1] = False  # a query that sees nothing
LENGTHS = onp.array([[0, 1, 5, 2], [3, 3, 4, 9]])
POSITIONS = onp.arange(KEYS)
CAUSAL = onp.tri(QUERIES, KEYS, KEYS - QUERIES)
BIAS = _random.standard_normal((BATCH, 1, QUERIES, KEYS))


def built(dtype="float32", **options):
    layer = nn.MultiHeadAttention(6, HEADS, dtype=dtype, bias_initializer="normal", **options)
    layer.initialize(mx.init.Normal(0.5))
    return layer


def by_formula(layer, query, key, value, visible=True):
    def project(name, x):
        dense = getattr(layer, f"{name}_proj")
        weight, bias = (p.data().asnumpy().astype("float64") for p in (dense.weight, dense.bias))
        return x @ weight.T + bias

    projected = project("query", query), project("key", key), project("value", value)
    visible = onp.broadcast_to(visible, (BATCH, HEADS, query.shape[1], key.shape[1]))
    heads = []
    for i, (q, k, v) in enumerate(zip(*(onp.split(x, HEADS, -1) for x in projected), strict=True)):
        weights = onp.exp(q @ k.swapaxes(1, 2) / onp.sqrt(q.shape[-1])) * visible[:, i]
        heads.append(weights / onp.maximum(weights.sum(-1, keepdims=True), 1e-300) @ v)
    return project("out", onp.concatenate(heads, -1))


MASKS = {  # the layer's options, the call's, and what each query then sees
    "none": ({}, {}, True),
    "causal": ({"causal": True}, {}, CAUSAL),
    "shared": ({}, {"mask": BY_HEAD[0, 0]}, BY_HEAD[0, 0]),
    "by sample": ({}, {"mask": BY_HEAD[:, 0] * 1.0}, BY_HEAD[:, :1]),
    "by key": ({}, {"mask": BY_HEAD[:, 0, :1]}, BY_HEAD[:, :1, :1]),
    "by head": ({}, {"mask": BY_HEAD}, BY_HEAD),
    "additive": ({}, {"mask": onp.where(BY_HEAD, 0, -onp.inf)}, BY_HEAD),
    "additive, with nothing to hide": ({}, {"mask": onp.zeros((1, KEYS))}, True),
    "additive, of the lowest float": (
        {"causal": True},
        {"mask": onp.where(BY_HEAD, 0, onp.finfo("float32").min)},
        BY_HEAD * CAUSAL,
    ),
    "bias": ({}, {"mask": BIAS[:, 0]}, onp.exp(BIAS)),
    "length by query": ({}, {"valid_length": LENGTHS}, LENGTHS[:, None, :, None] > POSITIONS),
    "all at once": (
        {"causal": True},
        {"mask": BY_HEAD, "valid_length": LENGTHS[:, 3]},
        BY_HEAD * CAUSAL * (LENGTHS[:, 3, None, None, None] > POSITIONS),
    ),
}


@pytest.mark.parametrize(("options", "masks", "visible"), MASKS.values(), ids=list(MASKS))
@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-5), ("float64", 1e-12)])
def test_cross_attention_follows_the_formula(options, masks, visible, dtype, tolerance):
    layer = built(dtype, **options)
    masks = {name: np.array(mask, mask.dtype) for name, mask in masks.items()}
    y = layer(*(np.array(x, dtype) for x in (QUERY, KEY, VALUE)), **masks)
    expected = by_formula(layer, QUERY, KEY, VALUE, visible)
    onp.testing.assert_allclose(y.asnumpy(), expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float16", 0.03), ("bfloat16", 0.2)])
def test_half_precision(dtype, tolerance):
    layer = built(dtype, causal=True)
    y = layer(np.array(QUERY).astype(dtype))
    expected = by_formula(layer, QUERY, QUERY, QUERY, onp.tri(QUERIES))
    assert y.dtype.name == dtype
    onp.testing.assert_allclose(y.asnumpy().astype("float64"), expected, rtol=0, atol=tolerance)


def test_decoding_over_a_cache_gives_the_rows_of_the_whole_pass():
    layer, x = built(causal=True, in_units=7), np.array(QUERY)
    whole = by_formula(layer, QUERY, QUERY, QUERY, onp.tri(QUERIES))
    for start, stop in (3, 4), (1, 3):
        y = layer(x[:, start:stop], x[:, :stop])
        onp.testing.assert_allclose(y.asnumpy(), whole[:, start:stop], atol=1e-5)
    few = QUERY[:, :2]  # the first two queries come before every key
    expected = by_formula(layer, QUERY, few, few, onp.tri(QUERIES, 2, -2))
    onp.testing.assert_allclose(layer(x, x[:, :2]).asnumpy(), expected, atol=1e-5)


def test_a_bias_that_starts_at_zero_gets_its_gradient():
    layer, bias = built(), np.zeros(BIAS.shape)
    bias.attach_grad()
    with autograd.record():
        y = layer(np.array(QUERY), np.array(KEY), mask=bias)
    y.backward()
    up, down = (by_formula(layer, QUERY, KEY, KEY, onp.exp(h * BIAS)).sum() for h in (1e-6, -1e-6))
    assert (bias.grad.asnumpy() * BIAS).sum() == pytest.approx((up - down) / 2e-6, abs=1e-4)


def test_keys_default_to_the_queries_and_values_to_the_keys():
    for inputs, meant in [((QUERY,), (QUERY,) * 3), ((QUERY, KEY), (QUERY, KEY, KEY))]:
        layer = built()
        y = layer(*map(nd.array, inputs))
        assert type(y) is nd.NDArray
        onp.testing.assert_allclose(y.asnumpy(), by_formula(layer, *meant), atol=1e-5)


def test_hybridized_gradients_match_finite_differences_under_a_mask():
    layer, inputs = built(), [np.array(x) for x in (QUERY, KEY, VALUE)]
    layer.hybridize()
    for x in inputs:
        x.attach_grad()
    with autograd.record():
        y = layer(*inputs, mask=np.array(BY_HEAD))
    y.backward()
    for i, x in enumerate(inputs):
        direction = onp.random.default_rng(i).standard_normal(x.shape)

        def total(step, i=i, direction=direction):
            moved = [
                x + step * direction if j == i else x for j, x in enumerate((QUERY, KEY, VALUE))
            ]
            return by_formula(layer, *moved, BY_HEAD).sum()

        slope = (total(1e-6) - total(-1e-6)) / 2e-6
        assert (x.grad.asnumpy() * direction).sum() == pytest.approx(slope, abs=1e-4)


def test_dropout_drops_attention_weights_in_training_only():
    identity = mx.init.Constant(onp.eye(4))
    layer = nn.MultiHeadAttention(4, 1, 0.25, use_bias=False, weight_initializer=identity)
    layer.initialize()
    # Equal scores, and one-hot values, so that the result is the weights themselves.
    inputs = np.zeros((1, 2000, 4)), np.array(onp.eye(4)[None])
    onp.testing.assert_allclose(layer(*inputs).asnumpy(), 0.25)
    with autograd.train_mode():
        weights = layer(*inputs).asnumpy()
    assert onp.unique(weights) == pytest.approx([0, 0.25 / 0.75])
    assert (weights == 0).mean() == pytest.approx(0.25, abs=0.02)


@pytest.mark.parametrize(
    ("name", "shape"),
    [("mask", (BATCH, KEYS)), ("valid_length", (3,)), ("value", (BATCH, 9, 2)), ("key", (1, 5, 3))],
)
def test_an_operand_of_the_wrong_shape_is_named(name, shape):
    with pytest.raises(MXNetError, match=f"MultiHeadAttention: .*bad {name}"):
        built()(np.array(QUERY), **{"key": np.array(KEY), name: np.ones(shape)})
