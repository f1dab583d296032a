"""Embeddings in fused steps."""

import numpy as onp
import pytest

import gluonish as mx
from gluonish import autograd, np
from gluonish.gluon import nn


def gradient(sparse_grad, dtype):
    mx.random.seed(0)
    layer = nn.Embedding(200, 5, sparse_grad=sparse_grad)
    layer.initialize(mx.init.Normal(1))
    with autograd.record():
        loss = layer(np.array(onp.array([[199, 3, 3], [0, 130, 199]], dtype), dtype)) ** 2
    loss.backward()
    return [layer.weight.grad().asnumpy()]


@pytest.mark.parametrize(("sparse_grad", "dtype"), [(False, "uint8"), (True, "float32")])
def test_both_kinds_of_gradient(sparse_grad, dtype, fused_as_plain):
    names = {x.call.origin.op.name for x in fused_as_plain(gradient, sparse_grad, dtype).nodes}
    assert {"_embedding_on_cpu", *["_coalesce_on_cpu"] * sparse_grad} <= names
