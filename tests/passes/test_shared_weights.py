"""The joined gradients of a reused weight, against those of one call at a time."""

import numpy as onp
import pytest

from gluonish import autograd, np, npx
from gluonish._core.tracing.dispatch import invoke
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
    "a transpose each time": (lambda h, w, b: h @ w.T + b, 3, True),
    "embedding": (looked_up, 5, True),
    "several uses": (lambda h, w, b: dense(h, w, b) + h @ w + w[0] * w.sum(), 3, True),
    "weight on both sides": (lambda h, w, b: h + w @ w, 5, True),
    "a new weight each time": (lambda h, w, b: h @ (w * h.mean()), 3, False),
    "weight on the left": (lambda h, w, b: w @ h, 5, False),
    "transposed rows": (lambda h, w, b: invoke(classic_dot, h, w, transpose_a=True), 5, False),
    "vector": (lambda h, w, b: h + h[0] @ w, 3, False),
}


def gradients(cell, rows, order=1):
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


def joins(graph):
    return {len(node.inputs) for node in graph.nodes if node.op.name == "_joined_rows"}


@pytest.mark.parametrize("name", CELLS)
def test_joined_gradients_are_the_same(name, fused_as_plain):
    cell, rows, is_joined = CELLS[name]
    assert joins(fused_as_plain(gradients, cell, rows)) == ({STEPS} if is_joined else set())


def test_second_derivatives_are_the_same(fused_as_plain):
    assert joins(fused_as_plain(gradients, dense, 2, 2))


def test_many_rows_are_joined_in_parts(fused_as_plain, monkeypatch):
    monkeypatch.setattr(shared_weights, "_MOST_ROWS", 16)
    assert joins(fused_as_plain(gradients, dense, 4)) == {4}


def test_a_table_without_columns_is_left_alone(fused_as_plain):
    def gradient():
        table, scale = np.ones((3, 0)), np.ones(2)
        table.attach_grad()
        scale.attach_grad()
        with autograd.record():
            rows = [npx.embedding(np.array([i % 3]), table, 3, 0) for i in range(STEPS)]
            loss = sum(row.sum() for row in rows) + (scale * scale).sum()
        loss.backward()
        return [scale.grad.asnumpy()]

    assert not joins(fused_as_plain(gradient))
