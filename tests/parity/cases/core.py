"""The machinery itself: views, writes, recording and the first layer."""

import numpy as onp
from mxnet import autograd, np, npx
from mxnet.gluon import nn

from tests.parity.kit import BOTH, Cases, normal

cases = Cases()
cases.function(
    "broadcast",
    lambda a, b: np.tanh(a * b + 2) / 3,
    normal(2, 3),
    normal(3),
    grad=True,
    dialects=BOTH,
)
cases.function(
    "slices", lambda x: (x[1], x[:, 1:], x[::-1, ::2], x[..., None, -1]), normal(3, 4), grad=True
)
cases.block("dense", lambda: nn.Dense(3, "relu"), normal(2, 4, 2))
cases.error("mismatch", lambda a, b: a + b, normal(2), normal(3))
cases.function(
    "softmax",
    lambda x: npx.softmax(x),
    normal(2, 3),
    grad=True,
    reference=lambda x: onp.exp(x) / onp.exp(x).sum(1, keepdims=True),
)


def views(hybridize, x):
    row, block, strided, detached = x[1], x[1:3], x[::2], x.detach()
    row[1:] = 7
    strided[1] = -1
    block *= 2
    x[0, 0] = 5
    return x, row, block, strided, detached


def accumulation(hybridize, x, w):
    x.attach_grad("add")
    w.attach_grad()
    held = x.grad
    for seed in (1, 2):
        with autograd.record():
            y = x * w * x
        y.backward(np.ones_like(y) * seed, retain_graph=True)
        y.backward()
    return held, w.grad


cases.script("views", views, normal(3, 4), hybrid=False, dialects=BOTH)
cases.script("accumulation", accumulation, normal(3), normal(3), hybrid=False, dialects=BOTH)
