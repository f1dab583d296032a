"""The CTC loss. Empty and impossible labels, on which MXNet errs, are in ``tests/gluon/test_ctc.py``."""

import numpy as onp
from mxnet import gluon, nd, npx

from tests.parity.kit import Cases, normal, uniform

cases = Cases(grad=(0,), tolerance=5e-5, smooth=False)
LEGACY = {"frontend": "nd", "dialects": ("1.9",), "hybrid": False}
labels = onp.array([[1, 2, 2, 3], [3, 3, 0, 1], [2, 0, 0, 0]], "float32")
frames, symbols = onp.array([7, 4, 2], "float32"), onp.array([3, 2, 1], "float32")


def operator(ctc_loss, x, label, frames, symbols):
    return (
        ctc_loss(x, label, frames, use_data_lengths=True),
        ctc_loss(x, label, symbols, use_label_lengths=True),
    )


def block(x, label, frames, symbols, weights):
    return gluon.loss.CTCLoss("TNC", "TN", 0.5)(x, label.T - 1, frames, symbols, weights)


def defaults(x, label):
    return gluon.loss.CTCLoss()(x.transpose((1, 0, 2)), label - 1)


inputs = normal(7, 3, 4), labels, frames, symbols
cases.function("npx", lambda *xs: operator(npx.ctc_loss, *xs), *inputs, grad=False, hybrid=False)
cases.function("nd", lambda *xs: operator(nd.CTCLoss, *xs), *inputs, grad=False, **LEGACY)
cases.function("block", block, *inputs, uniform(0.5, 2, 3))
cases.function("defaults/nd", defaults, *inputs[:2], **LEGACY)
cases.function(
    "blank in the label",
    lambda x, label: gluon.loss.CTCLoss("TNC")(x, label),
    normal(7, 3, 4),
    onp.array([[1, 3, 3], [3, 0, 2], [0, 3, 1]], "float32"),
    grad=False,
    hybrid=False,
)

# The path 1 1 0 1 2 2, and the first four frames of 0 2 0 0 1 1.
paths = onp.eye(3, dtype="float32")[[[1, 0], [1, 2], [0, 0], [1, 0], [2, 1], [2, 1]]] * 30
decoded = onp.array([[1, 1, 2, 0, 0, 0], [2, 0, 0, 0, 0, 0]]), onp.array([3, 1])
for name, hybrid in (("ctc_greedy_decode", True), ("ctc_beam_decode", False)):
    cases.function(
        name,
        lambda x, n, name=name: [y.reshape(2, -1) for y in getattr(npx, name)(x, n)[:2]],
        paths,
        onp.array([6, 4], "int32"),
        reference=lambda *_: [y.reshape(2, -1) for y in decoded],
        grad=False,
        hybrid=hybrid,
    )

cases.script("repr", lambda _: repr(gluon.loss.CTCLoss("TNC", "TN")), hybrid=False)
cases.error("wide labels", lambda x, label: npx.ctc_loss(x, label), normal(3, 3, 4), labels)
cases.error("layout", lambda: gluon.loss.CTCLoss("NCT"))
