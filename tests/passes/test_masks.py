"""Dropout's masks from the kernel, against those of one call at a time."""

import pytest

import gluonish as mx
from gluonish import autograd, np, npx
from gluonish.gluon import nn


class Forgetful(nn.HybridBlock):
    def forward(self, x):
        for _ in range(3):
            x = np.sin(npx.dropout(x, 0.3)) + npx.dropout(x, 0.5, axes=(-1,)) + 1
        return x + npx.dropout(x, 1.0) + npx.dropout(x, 0.0) + npx.dropout(x[:0], 0.3).sum()


def results(hybridize, order):
    net, x = Forgetful(), np.linspace(-1, 1, 24).reshape(6, 4)
    net.hybridize(hybridize)
    x.attach_grad()
    mx.waitall()
    mx.random.seed(1)
    with autograd.record():
        y = net(x)
        loss = y if order == 1 else y + autograd.grad(y, [x], create_graph=True)[0] ** 2
    loss.backward()
    return [y.asnumpy(), x.grad.asnumpy()]


@pytest.mark.parametrize(("hybridize", "order"), [(False, 1), (True, 1), (True, 2)])
def test_the_same_elements_are_dropped(hybridize, order, fused_as_plain):
    graph = fused_as_plain(results, hybridize, order)
    assert sum(node.call.origin.op.name == "_dropout_on_cpu" for node in graph.nodes) >= 8
