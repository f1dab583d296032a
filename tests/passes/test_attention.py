"""Attention as one kernel, against the plain graph."""

import numpy as onp
import pytest

import gluonish as mx
from gluonish import autograd, np, npx
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops.nn.attention import attention
from tests.passes.support import check
from tests.passes.test_products import heads, mixed

STEPS = 2, 12, 24
FUSED = "_spelt_out_attention_on_cpu"


def scores(q, k):
    return npx.batch_dot(heads(q), heads(k), transpose_b=True)


def scaled(q, k, v):
    return mixed(npx.softmax(scores(q, k) * 0.3), v)


def with_lengths(q, k, v, n):
    return mixed(npx.softmax(2 * scores(q, k) / 3, (n * 9).astype("int32"), use_length=True), v)


def with_bias_and_mask(q, k, v, bias, mask):
    found = (0.3 * scores(q, k)).reshape(2, 3, 12, 12) + bias
    return mixed(npx.masked_softmax(found, mask > 0, temperature=2.0).reshape(6, 12, 12), v)


def interleaved_self(x):
    weights = npx.softmax(npx.interleaved_matmul_selfatt_qk(x, heads=3))
    return npx.interleaved_matmul_selfatt_valatt(x, weights, heads=3)


def interleaved_cross(x, memory):
    weights = npx.softmax(npx.interleaved_matmul_encdec_qk(x, memory, heads=3))
    return npx.interleaved_matmul_encdec_valatt(memory, weights, heads=3)


def by_einsum(q, k, v):
    weights = npx.softmax(np.einsum("bqhd,bkhd->bhqk", q, k))
    return np.einsum("bhqk,bkhd->bqhd", weights, v)


SPELLINGS = {  # name: (function, shapes)
    "einsum": (by_einsum, [(2, 5, 3, 4), (2, 7, 3, 4), (2, 7, 3, 6)]),
    "one query": (by_einsum, [(2, 1, 3, 4), (2, 7, 3, 4), (2, 7, 3, 6)]),
    "interleaved": (interleaved_self, [(5, 2, 36)]),
    "interleaved, with a memory": (interleaved_cross, [(5, 2, 12), (7, 2, 24)]),
    "scaled": (scaled, [STEPS] * 3),
    "one input": (lambda x: scaled(x, x, x), [STEPS]),
    "lengths": (with_lengths, [STEPS] * 3 + [(6, 12)]),
    "bias and mask": (with_bias_and_mask, [STEPS] * 3 + [(3, 12, 12), (2, 1, 1, 12)]),
    "matrices": (lambda q, k, v: npx.softmax(q @ k.T) @ v, [(5, 9), (7, 9), (7, 3)]),
    "four axes": (
        lambda q, k, v: npx.softmax(q @ k.swapaxes(2, 3)) @ v,
        [(2, 3, 5, 9), (2, 3, 7, 9), (2, 3, 7, 4)],
    ),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_attention_that_is_spelt_out(name):
    function, shapes = SPELLINGS[name]
    graph = check(function, *shapes, uses=FUSED)
    assert not any("transpose" in node.op.name for node in graph.nodes)


LOOKALIKES = {
    "weights read twice": lambda q, k, v: (w := npx.softmax(q @ k.T)) @ v + w,
    "another axis": lambda q, k, v: npx.softmax(q @ k.T, axis=0) @ v,
    "transposed weights": lambda q, k, v: npx.softmax(q @ k.T).T @ v,
    "weights on the right": lambda q, k, v: v @ npx.softmax(q @ k.T),
    "two summed axes": lambda q, k, v: np.tensordot(npx.softmax(q @ k.T), v).reshape(1),
    "scaled bias": lambda q, k, v: npx.softmax((q @ k.T + v) * 2) @ v,
    "reciprocal": lambda q, k, v: npx.softmax(0.01 / (q @ k.T)) @ v,
    "keys by columns": lambda q, k, v: npx.softmax(q @ k) @ v,
}


@pytest.mark.parametrize("name", LOOKALIKES)
def test_other_patterns_keep_their_softmax(name):
    check(LOOKALIKES[name], *[(6, 6)] * 3, uses="_softmax_on_cpu")


def operator(q, k, v, mask=None, length=None, causal=False, dropout=0.0):
    attrs = {"num_heads": 3, "causal": causal, "window": None, "dropout": dropout}
    return invoke(attention, q, k, v, mask, length, None, None, **attrs)


@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        (lambda *xs: operator(*xs, causal=True), []),
        (operator, [(2, 12, 1)]),
        (lambda q, k, v, mask, n: operator(q, k, v, mask > 0, n * 9), [(12, 7), (2,)]),
    ],
    ids=["causal", "additive mask", "mask and lengths"],
)
def test_the_operator(function, shapes):
    check(function, STEPS, (2, 7, 24), (2, 7, 24), *shapes, uses="_attention_on_cpu")


def test_inference():
    check(scaled, *[STEPS] * 3, uses=FUSED, recorded=False)


def test_dropout_draws_the_same_masks(fused_as_plain):
    def gradient():
        mx.random.seed(1)
        x = np.array(onp.random.default_rng(0).normal(size=STEPS).astype("float32"))
        x.attach_grad()
        with autograd.record():
            h = operator(x, x, x, dropout=0.3)
            y = mixed(npx.dropout(npx.softmax(scores(h, x)), 0.4), x)
        y.backward()
        return y.asnumpy(), x.grad.asnumpy()

    assert {FUSED, "_attention_on_cpu"} <= {
        x.call.origin.op.name for x in fused_as_plain(gradient).nodes
    }
