"""Losses and `SoftmaxOutput`, beside the plain operators."""

import numpy as np
import pytest

from gluonish._ops import losses
from gluonish._ops.nn.output_layers import softmax_output
from tests.kernels.support import normal
from tests.routines.support import check


@pytest.fixture
def random():
    return np.random.default_rng(0)


LOSSES = {
    "classes": ((9, 10), (9,), None, None, {"axis": -1}),
    "one sample": ((10,), (1,), None, None, {"axis": -1}),
    "weighted steps": ((4, 5, 10), (4, 5), (4, 5, 1), 0.5, {"axis": -1, "batch_axis": 1}),
    "pixels, summed": ((2, 10, 3, 4), (2, 3, 4), None, 2, {"axis": 1, "reduce": "sum"}),
    "unreduced": ((4, 5, 10), (4, 5), (4, 1, 1), None, {"axis": 2, "reduce": "none"}),
}


@pytest.mark.parametrize("dtype", ["float32", "int8"])
@pytest.mark.parametrize(("x", "labels", "weights", "weight", "attrs"), LOSSES.values(), ids=LOSSES)
def test_cross_entropy(random, x, labels, weights, weight, attrs, dtype):
    labels = random.integers(-1, 12, labels).astype(dtype)
    attrs = {
        "batch_axis": 0,
        "keeps_half": False,
        "sparse_label": True,
        "from_logits": False,
    } | attrs
    inputs = normal(random, *x), weights and normal(random, *weights), weight, labels
    check(losses.softmax_cross_entropy, *inputs, wrt=(0,), **attrs)


@pytest.mark.parametrize(
    ("op", "others", "attrs"),
    [
        (losses.l2, (), {"batch_axis": 1}),
        (losses.huber, (1,), {"reduce": "sum"}),
        (losses.hinge, (0.5,), {"squared": True, "reduce": "none"}),
        (losses.sigmoid_cross_entropy, (np.full(70, 2, "float32"),), {"from_sigmoid": False}),
    ],
)
def test_elementwise_losses(random, op, others, attrs):
    inputs = normal(random, 9, 50, 70), normal(random, 9, 1, 1), 0.5, normal(random, 450, 70)
    check(op, *inputs, *others, wrt=(0,), **{"batch_axis": 0, "keeps_half": False} | attrs)


@pytest.mark.parametrize(
    ("x", "label", "attrs"),
    [
        ((9, 5), (9,), {"use_ignore": True, "normalization": "valid"}),
        ((9, 5), (9, 5), {"grad_scale": 2.0}),
        ((2, 5, 3, 4), (2, 12), {"multi_output": True, "smooth_alpha": 0.1}),
        ((2, 3, 5), (2, 3), {"preserve_shape": True}),
    ],
)
def test_softmax_output(random, x, label, attrs):
    flags = dict.fromkeys(("multi_output", "use_ignore", "preserve_shape", "out_grad"), False)
    usual = {"grad_scale": 1.0, "ignore_label": 2, "normalization": "null", "smooth_alpha": 0.0}
    inputs = normal(random, *x), random.integers(5, size=label).astype("float32")
    check(softmax_output, *inputs, wrt=(0,), **flags | usual | attrs)
