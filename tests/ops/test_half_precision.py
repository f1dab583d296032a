"""Sums of half-precision floats are their exact value rounded once, however they are run."""

import contextlib

import jax
import numpy as onp
import pytest

from gluonish import autograd, engine, nd, np, npx
from gluonish.gluon import HybridBlock

TERMS = 6000  # a running total of ones stops at 2,048 in float16, and at 256 in bfloat16


def ones(like, *shape):
    return np.ones(shape, dtype=like.dtype)


def zeros():
    return np.zeros(TERMS, dtype="int32")


def convolved(x, weight, bias):
    return npx.convolution(x, weight, bias, kernel=(1,), num_filter=1)


# Each reads its argument, a matrix of one element, TERMS times.
USES = {
    "embedding": lambda w: npx.embedding(zeros(), w, 1, 1),
    "take": lambda w: np.take(w, zeros(), axis=0),
    "index": lambda w: w[zeros()],
    "broadcast": lambda w: w * ones(w, TERMS, 1),
    "tile": lambda w: np.tile(w, (TERMS, 1)),
    "pad": lambda w: np.pad(w, ((0, TERMS - 1), (0, 0)), mode="edge"),
    "weight": lambda w: np.dot(ones(w, TERMS, 1), w),
    "bias": lambda w: npx.fully_connected(ones(w, TERMS, 1), ones(w, 1, 1), w[0], 1, no_bias=False),
    "slope": lambda w: npx.leaky_relu(-ones(w, TERMS, 1), -w[0], act_type="prelu"),
    "reuse": lambda w: np.concatenate([w * 1888, *(w * 1 for _ in range(16)), w * 4096]),
    "filter": lambda w: convolved(ones(w, 1, 1, TERMS), w[None], ones(w, 1)),
}


class Uses(HybridBlock):
    """All of them at once, so that each tier compiles once."""

    def forward(self, *weights):
        return [use(w) for use, w in zip(USES.values(), weights, strict=True)]


def rounded(total, dtype):
    return float(jax.numpy.dtype(dtype).type(total))


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("mode", ["naive", "queued", "hybridized", "functional"])
def test_the_gradient_of_a_much_used_weight(mode, dtype, counted, impatient):
    block, wanted = Uses(), dict.fromkeys(USES, rounded(TERMS, dtype))
    if mode == "functional":
        apply = block.functional().apply
        weights = [jax.numpy.ones((1, 1), dtype)] * len(USES)
        slopes = jax.grad(lambda ws: sum(y.astype("float32").sum() for y in apply({}, {}, *ws)[0]))
        found = jax.jit(slopes)(weights)
        assert {name: float(x[0, 0]) for name, x in zip(USES, found, strict=True)} == wanted
        return
    block.hybridize(mode == "hybridized")
    weights = {name: np.ones((1, 1), dtype=dtype) for name in USES}
    for w in weights.values():
        w.attach_grad()
    with engine.naive() if mode == "naive" else contextlib.nullcontext():
        for _ in range(20 if mode == "queued" else 1):
            with autograd.record():
                results = block(*weights.values())
            autograd.backward(results)
            assert {name: float(w.grad.item()) for name, w in weights.items()} == wanted
    assert mode != "queued" or counted("fused_runs")


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_forward_sums(dtype):
    x, wanted = np.ones(TERMS, dtype=dtype), rounded(TERMS, dtype)
    assert float(np.cumsum(x)[-1]) == float(np.einsum("i->", x)) == wanted
    assert float(npx.index_add(x[:1] * 0, zeros(), x).item()) == wanted
    one = nd.ones(1, dtype=dtype)
    assert float(nd.add_n(one * 2048, *[one] * 64).asscalar()) == 2048 + 64


def test_a_sparse_gradient():
    table = nd.zeros((3, 1), dtype="float16")
    table.attach_grad(stype="row_sparse")
    with autograd.record():
        rows = nd.Embedding(nd.ones(TERMS), table, 3, 1, dtype="float16", sparse_grad=True)
    rows.backward()
    assert table.grad.asnumpy().tolist() == [[0], [TERMS], [0]]


def test_the_gradient_of_a_weight_that_a_python_loop_reuses():
    w = np.ones(1, dtype="bfloat16")
    w.attach_grad()
    with engine.naive():
        with autograd.record():
            results = [w * 1 for _ in range(32)] + [w * 256]
        autograd.backward(results)
    assert float(w.grad.item()) == 32 + 256


@pytest.mark.parametrize("loop", ["foreach", "while_loop"])
def test_the_gradient_of_a_weight_that_a_compiled_loop_reuses(loop):
    class Loop(HybridBlock):
        def forward(self, w):
            if loop == "foreach":
                return npx.foreach(lambda row, _: (row * w, []), ones(w, TERMS, 1), [])[0]
            return npx.while_loop(lambda x: x > 0, lambda x: (x * w, [x]), [ones(w, 1)], TERMS)[0]

    block, w = Loop(), np.ones(1, dtype="float16")
    block.hybridize()
    w.attach_grad()
    with autograd.record():
        results = block(w)
    autograd.backward(results)
    assert float(w.grad.item()) == TERMS


def test_a_look_up_does_not_convert_its_table():
    apply = type("Rows", (HybridBlock,), {"forward": lambda _, w, i: w[i]})().functional().apply
    table, ids = jax.ShapeDtypeStruct((777, 4), "float16"), onp.zeros(2, "int32")
    program = jax.jit(apply).lower({}, {}, table, ids).as_text()
    assert "777x4xf16" in program
    assert "777x4xf32" not in program
