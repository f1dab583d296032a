"""Products on the kernels, against the plain graph."""

import pytest

from gluonish import np, npx
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops.blas import gemm2
from gluonish._ops.products import classic_dot
from tests.passes.support import check


def heads(x):
    return x.reshape(2, 12, 3, 8).transpose(0, 2, 1, 3).reshape(6, 12, 8)


def mixed(weights, x):
    y = npx.batch_dot(weights, heads(x))
    return y.reshape(2, 3, 12, 8).swapaxes(1, 2).reshape(2, 12, 24)


FOLDED = {  # name: (function, shapes). Nothing but products may be left of each.
    "transposed weight": (lambda x, w: x @ w.T, [(2, 7, 9), (11, 9)]),
    "transposed result": (lambda x, w: np.dot(x, w).T, [(7, 9), (9, 11)]),
    "gram matrix": (lambda x: x.T @ x, [(7, 9)]),
    "vector": (np.dot, [(7, 9), (9,)]),
    "classic": (lambda *xs: invoke(classic_dot, *xs, transpose_a=True), [(9, 7), (9, 11)]),
    "scaled": (lambda *xs: invoke(gemm2, *xs, 0.5, transpose_b=True), [(2, 12, 9), (2, 11, 9)]),
    "broadcast": (np.matmul, [(2, 3, 7, 9), (1, 3, 9, 11)]),
    "einsum": (lambda *xs: np.einsum("bqhd,bkhd->bhqk", *xs), [(2, 12, 3, 8)] * 2),
    "scores": (lambda *xs: npx.batch_dot(*map(heads, xs), transpose_b=True), [(2, 12, 24)] * 2),
    "joined heads": (mixed, [(6, 12, 12), (2, 12, 24)]),
    "epilogue": (lambda x, w, r: np.tanh(x @ w + r), [(7, 9), (9, 11), (7, 11)]),
    "bias": (lambda x, w, b: npx.relu(b + x @ w), [(7, 9), (9, 11), (11,)]),
    "bias along rows": (lambda x, w, b: (x @ w).T + b, [(7, 9), (9, 11), (7,)]),
    "chain": (lambda x, w: (x @ w).T @ x, [(7, 9), (9, 11)]),
}


@pytest.mark.parametrize("name", FOLDED)
def test_no_copy_is_left(name):
    function, shapes = FOLDED[name]
    graph = check(function, *shapes, uses="Contraction")
    assert {node.op.name for node in graph.nodes} == {"_linear_on_cpu", "_constant"}


def test_a_reshape_that_no_strides_describe_stays():
    graph = check(lambda x, w: x.T.reshape(6, 4) @ w, (6, 4), (4, 5), uses="Contraction")
    assert "transpose" in {node.op.name for node in graph.nodes}


def test_a_product_whose_contiguous_axis_is_its_batch_stays_plain():
    check(lambda *xs: np.einsum("ikn,kjn->ijn", *xs), (3, 4, 5), (4, 2, 5), uses="_npi_einsum")
