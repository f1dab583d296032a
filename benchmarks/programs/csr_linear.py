"""Logistic regression on a million hashed features: CSR batches and row-sparse updates."""

import mxnet as mx
import numpy as onp
from _common import count
from mxnet import autograd, gluon, nd

FEATURES, BATCH = 1_000_000, 256
rng = onp.random.RandomState(0)
truth = rng.randn(FEATURES)


def batch():
    drawn = onp.sort((FEATURES * rng.rand(BATCH, 40) ** 6).astype("int64"), axis=1)
    present = onp.diff(drawn, axis=1, prepend=-1) > 0
    starts = onp.r_[0, present.sum(axis=1).cumsum()]
    parts = onp.ones(starts[-1], "float32"), drawn[present], starts
    labels = nd.array((truth[drawn] * present).sum(axis=1) > 0)
    return nd.sparse.csr_matrix(parts, shape=(BATCH, FEATURES)), labels


batches = [batch() for _ in range(200)]
weight, bias = nd.zeros((FEATURES, 1)), nd.zeros((1,))
weight.attach_grad(stype="row_sparse")
bias.attach_grad()
update = mx.optimizer.get_updater(mx.optimizer.Adam(learning_rate=0.01, rescale_grad=1 / BATCH))
logistic = gluon.loss.SigmoidBinaryCrossEntropyLoss()
for epoch in range(count(6)):
    losses = []
    for x, y in batches:
        with autograd.record():
            loss = logistic(nd.broadcast_add(nd.sparse.dot(x, weight), bias), y)
        loss.backward()
        for index, parameter in enumerate((weight, bias)):
            update(index, parameter.grad, parameter)
        losses.append(loss.mean().asscalar())
    print(f"epoch {epoch}: loss {onp.mean(losses):.4f}")
print(f"batches={len(losses)} loss={onp.mean(losses):.4f}")
