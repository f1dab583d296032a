"""Attention's further options, the cache and the layers, against their formulas in NumPy."""

import pickle
import tracemalloc

import jax
import numpy as onp
import pytest
from scipy.special import erf, expit, softmax

import gluonish as mx
from gluonish import autograd, np
from gluonish._core.engine import policy
from gluonish._ops.nn.attention import attention
from gluonish.base import MXNetError
from gluonish.gluon import nn

_random = onp.random.default_rng(0)
X, MEMORY, BIAS = (
    _random.standard_normal(x).astype("f4") for x in [(2, 6, 8), (2, 3, 5), (4, 6, 6)]
)
TIERS = pytest.mark.parametrize("tier", list(policy.Tier), ids=lambda tier: tier.name)


def built(block):
    mx.random.seed(0)
    block.initialize(mx.init.Normal(0.5))
    return block


def dense(layer, x):
    bias = 0 if layer.bias is None else layer.bias.data().asnumpy()
    return x @ layer.weight.data().asnumpy().astype("f8").T + bias


def turned(x, frequencies):
    """Each pair of features as a complex number, times a phase."""
    n = len(frequencies)
    z = (x[..., :n] + 1j * x[..., n : 2 * n]) * onp.exp(
        1j * onp.outer(range(x.shape[1]), frequencies)
    )
    return onp.concatenate([z.real, z.imag, x[..., 2 * n :]], -1)


def attended(layer, x, memory=None, heads=4, causal=False, window=99, frequencies=(), bias=0):
    source = x if memory is None else memory
    q, k, v = (
        dense(layer.query_proj, x),
        dense(layer.key_proj, source),
        dense(layer.value_proj, source),
    )
    shared = k.shape[2] * heads // q.shape[2]
    ks, vs, results = onp.split(k, shared, 2), onp.split(v, shared, 2), []
    distance = onp.subtract.outer(range(q.shape[1]), range(k.shape[1]))
    is_seen = (abs(distance) < window) & ((distance >= 0) | (not causal))
    for i, own in enumerate(onp.split(q, heads, 2)):
        own, keys = (turned(y, frequencies) for y in (own, ks[i * shared // heads]))
        scores = own @ keys.swapaxes(1, 2) / own.shape[2] ** 0.5 + (
            bias[i] if onp.ndim(bias) else 0
        )
        results.append(softmax(onp.where(is_seen, scores, -onp.inf), -1) @ vs[i * shared // heads])
    return dense(layer.out_proj, onp.concatenate(results, 2))


def assert_near(got, expected):
    onp.testing.assert_allclose(got.asnumpy(), expected, rtol=0, atol=1e-5 * abs(expected).max())


OPTIONS = {  # the layer's, and the formula's
    "grouped": ({"num_kv_heads": 2}, {}),
    "one head of keys": ({"num_kv_heads": 1, "head_units": 3}, {}),
    "rotary": ({"rotary": 100, "head_units": 4}, {"frequencies": [1, 0.1]}),
    "partly rotary": ({"rotary": [0.5], "head_units": 5}, {"frequencies": [0.5]}),
    "window": ({"window": 2}, {"window": 2}),
    "all": (
        {"window": 3, "rotary": 100, "num_kv_heads": 2, "head_units": 4},
        {"window": 3, "frequencies": [1, 0.1]},
    ),
}


@TIERS
@pytest.mark.parametrize(("options", "formula"), OPTIONS.values(), ids=list(OPTIONS))
def test_attention_follows_the_formula(options, formula, tier):
    layer = built(nn.MultiHeadAttention(8, 4, **options))
    with policy.forced(tier):
        got = layer(np.array(X), bias=np.array(abs(BIAS)))
        assert_near(got, attended(layer, X, bias=abs(BIAS), **formula))


@TIERS
@pytest.mark.parametrize("is_hybrid", [False, True])
def test_a_cache_gives_the_rows_of_the_whole_pass(is_hybrid, tier):
    options, formula = OPTIONS["all"]
    layer = built(nn.MultiHeadAttention(8, 4, causal=True, in_units=8, **options))
    layer.hybridize(is_hybrid)
    whole, cache = attended(layer, X, causal=True, **formula), nn.KVCache.of(layer, 2, 2000)
    with policy.forced(tier):
        assert_near(layer(np.array(X[:, -2:]), np.array(X)), whole[:, -2:])
        assert_near(layer(np.array(X[:, :3]), cache=cache), whole[:, :3])
        cache.truncate([3, 1])
        earlier = cache.select([1, 1])
        for i in range(3):
            at = [0, 1], [3 + i, 1 + i]
            assert_near(layer(np.array(X[at][:, None]), cache=cache)[:, 0], whole[at])
        assert cache.lengths.tolist() == [6, 4]
        assert_near(layer(np.array(X[[1, 1], 1:2]), cache=earlier), whole[[1, 1], 1:2])


@TIERS
def test_a_full_cache_is_refused_and_kept(tier):
    layer = built(nn.MultiHeadAttention(8, 4, causal=True, in_units=8))
    layer.hybridize()
    cache = nn.KVCache.of(layer, 2, 6)
    with policy.forced(tier):
        layer(np.array(X[:, :4]), cache=cache).asnumpy()
        with pytest.raises(IndexError, match="no room for 7 steps"):
            layer(np.array(X[:, :3]), cache=cache).asnumpy()
        assert_near(layer(np.array(X[:, 4:]), cache=cache), attended(layer, X, causal=True)[:, 4:])


def peak_of(function):
    mx.waitall()
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_a_step_does_not_copy_the_cache():
    layer = built(nn.MultiHeadAttention(8, 4, causal=True, in_units=8))
    layer.hybridize()
    cache, x = nn.KVCache.of(layer, 32, 1 << 14), np.ones((32, 1, 8))
    layer(x, cache=cache).asnumpy()
    assert peak_of(lambda: layer(x, cache=cache).asnumpy()) < 1 << 20  # of 32 MB


def test_memory_is_linear_in_the_length():
    layer, x = built(nn.MultiHeadAttention(8, 2, dropout=0.1, causal=True)), np.ones((1, 4096, 8))

    def step():
        with autograd.record():
            y = layer(x)
        y.backward()
        layer.key_proj.weight.grad().asnumpy()

    step()
    assert peak_of(step) < 8 << 20  # all scores take 128 MB

    def plain(x):
        attrs = {"causal": True, "window": None, "dropout": 0.0, "training": False}
        return attention(x, x, x, None, None, None, None, num_heads=2, **attrs).sum()

    compiled = jax.jit(jax.grad(plain)).lower(x.asnumpy()).compile()
    assert compiled.memory_analysis().temp_size_in_bytes < 48 << 20


def test_long_sequences_on_xla_follow_the_formula():
    options, formula = OPTIONS["all"]
    layer = built(nn.MultiHeadAttention(8, 4, dtype="float64", **options))
    x, bias = _random.standard_normal((1, 530, 8)), _random.standard_normal((4, 530, 530))
    got = layer(np.array(x, "float64"), bias=np.array(bias, "float64"))
    assert_near(got, attended(layer, x, bias=bias, **formula))


def normalized(x, norm):
    x = x - x.mean(-1, keepdims=True) * (norm == "layer")
    return x / onp.sqrt((x**2).mean(-1, keepdims=True) + 1e-5)


@pytest.mark.parametrize("norm_first", [False, True])
@pytest.mark.parametrize(("norm", "gated"), [("layer", False), ("rms", True)])
def test_the_layers(norm_first, norm, gated):
    options = {"norm": norm, "norm_first": norm_first, "gated": gated, "dropout": 0.5}
    options["activation"] = "silu" if gated else "gelu"
    encoder = built(nn.TransformerEncoderLayer(8, 4, **options))
    decoder = built(nn.TransformerDecoderLayer(8, 4, 12, cross_attention=True, **options))

    def added(x, part):
        return x + part(normalized(x, norm)) if norm_first else normalized(x + part(x), norm)

    def fed(block):
        def forward(x):
            up = dense(block.up_proj, x)
            gate = dense(block.gate_proj, x) if gated else None
            hidden = gate * expit(gate) * up if gated else up * (1 + erf(up / 2**0.5)) / 2
            return dense(block.down_proj, hidden)

        return forward

    x = added(X, lambda x: attended(encoder.attention, x))
    assert_near(encoder(np.array(X)), added(x, fed(encoder.feed_forward)))
    got = decoder(np.array(X), np.array(MEMORY))
    x = added(X, lambda x: attended(decoder.attention, x, causal=True))
    x = added(x, lambda x: attended(decoder.cross_attention, x, MEMORY))
    assert_near(got, added(x, fed(decoder.feed_forward)))
    assert_near(pickle.loads(pickle.dumps(decoder))(np.array(X), np.array(MEMORY)), got.asnumpy())


def recorded_with_a_cache():
    layer = built(nn.TransformerDecoderLayer(8, 4))
    with autograd.record():
        layer(np.array(X), cache=nn.KVCache.of(layer, 2, 9))


def with_cache(batch, layer=None):
    own = built(nn.TransformerDecoderLayer(8, 4))
    (layer or own)(np.array(X), cache=nn.KVCache.of(own, batch, 9))


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: nn.MultiHeadAttention(8, 4, num_kv_heads=3), "num_kv_heads must divide"),
        (lambda: nn.MultiHeadAttention(8, 4, rotary=True), "bad rotary"),
        (lambda: nn.MultiHeadAttention(8, 4, rotary=[1, 0.1]), "bad rotary"),
        (lambda: nn.MultiHeadAttention(8, 4, window=0), "bad window"),
        (lambda: nn.TransformerEncoderLayer(8, 4, norm="batch"), "unknown norm"),
        (lambda: nn.TransformerEncoderLayer(8, 4, causal=True), "unknown argument"),
        (lambda: nn.FeedForward(8, 4, "swiglu"), "unknown activation"),
        (
            lambda: built(nn.TransformerDecoderLayer(8, 4))(np.array(X), np.array(X)),
            "cross_attention",
        ),
        (lambda: nn.KVCache.of(built(nn.TransformerEncoderLayer(8, 4)), 1, 1), "no causal"),
        (lambda: with_cache(3), "does not fit the cache"),
        (lambda: with_cache(2, built(nn.TransformerDecoderLayer(8, 4))), "not in the cache"),
        (recorded_with_a_cache, "recording"),
    ],
)
def test_mistakes(mistake, message):
    with pytest.raises(MXNetError, match=message):
        mistake()


class Writer(nn.HybridBlock):
    def forward(self, table, row, value, read):
        before = table.reshape(-1) * 1
        table[row] = value
        return before[read]


def test_a_hybridized_write_in_place_spares_copies_and_failed_calls():
    net, table = Writer(), np.zeros((200, 100))
    net.hybridize()
    row, inside, outside = (np.array([x], "int32") for x in (1, 100, 10**6))
    assert net(table, row, np.ones(100), inside).item() == 0
    kept = table.copy()
    assert net(table, row, np.full(100, 2.0), inside).item() == 1
    with pytest.raises(MXNetError):
        net(table, row, np.full(100, 3.0), outside).item()
    assert (kept.sum().item(), table.sum().item()) == (100, 200)
