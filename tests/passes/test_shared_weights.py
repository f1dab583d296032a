"""The joined gradients of a reused weight, against those of one call at a time."""

import numpy as onp
import pytest

import gluonish as mx
from gluonish import autograd, np, npx
from gluonish._core import fused, program
from gluonish._core.array import invoke
from gluonish._ops.products import classic_dot
from gluonish._passes import shared_weights

STEPS, WIDTH = 9, 5


def dense(h, w, b):
    return npx.fully_connected(h, w, b, num_hidden=WIDTH, no_bias=False)


def looked_up(h, w, b):
    ids = np.array([0, 3, 3, 1, 9][: len(h)])
    return h * npx.embedding(ids, w, input_dim=WIDTH, output_dim=WIDTH)


CELLS = {  # name: (one step, its rows, whether its gradients are joined)
    "dense": (dense, 3, True),
    "one row": (dense, 1, True),
    "dot": (lambda h, w, b: np.dot(h, w) + b, 3, True),
    "matmul": (lambda h, w, b: h @ w, 3, True),
    "transposed weight": (lambda h, w, b: invoke(classic_dot, h, w, transpose_b=True), 3, True),
    "embedding": (looked_up, 5, True),
    "several uses": (lambda h, w, b: dense(h, w, b) + h @ w + w[0] * w.sum(), 3, True),
    "weight on both sides": (lambda h, w, b: h + w @ w, 5, True),
    "a new weight each time": (lambda h, w, b: h @ (w * h.mean()), 3, False),
    "weight on the left": (lambda h, w, b: w @ h, 5, False),
    "transposed rows": (lambda h, w, b: invoke(classic_dot, h, w, transpose_a=True), 5, False),
    "vector": (lambda h, w, b: h + h[0] @ w, 3, False),
}


def gradients(cell, rows, order):
    generator = onp.random.default_rng(0)
    shapes = (rows, WIDTH), (WIDTH, WIDTH), (WIDTH,)
    h, w, b = leaves = [np.array(generator.normal(0, 0.4, s).astype("float32")) for s in shapes]
    for leaf in leaves:
        leaf.attach_grad()
    with autograd.record():
        loss = 0
        for step in range(STEPS):
            h = np.tanh(cell(h, w, b))
            loss = loss + (step + 1) * (h * h).sum()
        if order == 2:
            loss = loss + (autograd.grad(loss, [w], create_graph=True)[0] ** 2).sum()
    loss.backward()
    return [leaf.grad.asnumpy() for leaf in leaves]


def joins_in_checked_run(monkeypatch, cell, rows, order=1):
    with mx.engine.naive():
        expected = gradients(cell, rows, order)
    lowered, lower = [], fused.lower
    monkeypatch.setattr(fused, "lower", lambda *given: lowered.append(lower(*given)) or lowered[-1])
    monkeypatch.setattr(program.Program, "_is_worth_fusing", lambda self: bool(self._learnt))
    failures = mx.engine.stats()["fused_failures"]
    for got, wanted in zip(gradients(cell, rows, order), expected, strict=True):
        onp.testing.assert_allclose(got, wanted, rtol=0, atol=1e-4 * max(1, abs(wanted).max()))
    assert mx.engine.stats()["fused_failures"] == failures
    return [len(node.inputs) for node in lowered[-1].nodes if node.op.name == "_joined_rows"]


@pytest.mark.parametrize("name", CELLS)
def test_joined_gradients_are_the_same(name, monkeypatch):
    cell, rows, is_joined = CELLS[name]
    assert set(joins_in_checked_run(monkeypatch, cell, rows)) == ({STEPS} if is_joined else set())


def test_second_derivatives_are_the_same(monkeypatch):
    assert joins_in_checked_run(monkeypatch, dense, 2, order=2)


def test_many_rows_are_joined_in_parts(monkeypatch):
    monkeypatch.setattr(shared_weights, "_WORTH_THREADS", 0)
    monkeypatch.setattr(shared_weights, "_MOST_ROWS", 16)
    assert set(joins_in_checked_run(monkeypatch, dense, 4)) == {4}
