"""Softmaxes, cross-entropies and LayerNorm on kernels, against the plain graph."""

import pytest

from gluonish import autograd, gluon, np, npx
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops.nn.normalization import rms_norm
from gluonish._ops.nn.softmaxes import softmax_cross_entropy
from tests.passes.support import check

Loss = gluon.loss.SoftmaxCrossEntropyLoss
SOFTMAX, LOSS = "_softmax_on_cpu", "_cross_entropy_loss_on_cpu"


def softmax_of_lengths(x, n):
    return npx.softmax(x, (n * 5).astype("int32"), axis=1, temperature=2.0, use_length=True)


def picked(x, y, axis=1, **options):
    return npx.pick(npx.log_softmax(x, axis=1), y * 5, axis=axis, **options)


CASES = {  # name: (function, shapes, an operator of the rewritten graph)
    "softmax": (npx.softmax, [(3, 4, 11)], SOFTMAX),
    "log": (lambda x: npx.log_softmax(x, axis=0), [(5, 9)], SOFTMAX),
    "lengths": (softmax_of_lengths, [(3, 7, 2), (3, 2)], SOFTMAX),
    "mask": (lambda x, m: npx.masked_softmax(x, m > 0), [(3, 4, 11), (3, 1, 11)], SOFTMAX),
    "wider result": (lambda x: npx.softmax(x, dtype="float64"), [(3, 4)], "softmax"),
    "loss": (lambda x, y: Loss()(x, y * 5), [(6, 10), (6,)], LOSS),
    "weighted loss of pixels": (
        lambda x, y, w: Loss(axis=1, weight=0.5)(x, (y * 5).astype("int8"), w),
        [(2, 10, 3, 5), (2, 3, 5), (2, 1, 3, 1)],
        LOSS,
    ),
    "dense labels": (Loss(sparse_label=False), [(6, 10)] * 2, "_softmax_cross_entropy_loss"),
    "pick": (picked, [(6, 10), (6,)], "_picked_log_softmax_on_cpu"),
    "pick that wraps": (lambda x, y: picked(x, y, mode="wrap"), [(6, 10), (6,)], "pick"),
    "pick across": (lambda x, y: picked(x, y, axis=0), [(6, 10), (10,)], "pick"),
    "total, with its floor": (
        lambda x, y: invoke(softmax_cross_entropy, x * 20, y * 8),
        [(16, 10), (16,)],
        "_total_cross_entropy_on_cpu",
    ),
    "LayerNorm": (npx.layer_norm, [(3, 5, 20), (20,), (20,)], "_layer_norm_on_cpu"),
    "LayerNorm of columns": (
        lambda *xs: npx.layer_norm(*xs, axis=0),
        [(5, 5), (5,), (5,)],
        "LayerNorm",
    ),
    "RMSNorm": (
        lambda *xs: invoke(rms_norm, *xs, axis=1, eps=0.1),
        [(3, 20), (20,)],
        "_layer_norm_on_cpu",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_results_and_gradients_are_the_same(name):
    function, shapes, uses = CASES[name]
    check(function, *shapes, uses=uses)


def test_a_backward_pass_that_is_asked_for_late(fused_as_plain):
    def gradient():
        x = np.sin(np.arange(60.0)).reshape(6, 10)
        x.attach_grad()
        with autograd.record():
            loss = Loss(weight=0.5)(npx.layer_norm(x, x[0], x[1]) @ x.T, np.arange(6))
        before = loss.asnumpy()
        loss.backward()
        return before, x.grad.asnumpy()

    graph = fused_as_plain(gradient)
    blocks = {node.call.block.owner.name for node in graph.nodes if node.call.block}
    assert blocks == {"LayerNorm", "_npi_matmul", "_softmax_cross_entropy_loss"}
