"""A graph network on minibatches of small graphs, whose node count differs at every step.

The argument `hyb` hybridizes it.
"""

import sys

import mxnet as mx
import numpy as onp
from mxnet import autograd, gluon, nd
from mxnet.gluon import nn

mx.random.seed(0)
rng = onp.random.RandomState(0)


def graph():
    n, label = rng.randint(10, 60), rng.randint(2)
    a = rng.rand(n, n) < (0.05 + 0.1 * label)
    a = (a | a.T | onp.eye(n, dtype=bool)).astype("float32")
    return a / a.sum(1, keepdims=True), onp.c_[a.sum(1) / n, rng.randn(n, 15) * 0.1], label


def collate(graphs):
    total, at = sum(len(g[0]) for g in graphs), 0
    adj, pool = onp.zeros((total, total), "float32"), onp.zeros((len(graphs), total), "float32")
    for i, (a, _, _) in enumerate(graphs):
        adj[at : at + len(a), at : at + len(a)], pool[i, at : at + len(a)] = a, 1 / len(a)
        at += len(a)
    features = onp.concatenate([g[1] for g in graphs])
    return nd.array(adj), nd.array(features), nd.array(pool), nd.array([g[2] for g in graphs])


class GCN(gluon.HybridBlock):
    def __init__(self):
        super().__init__()
        self.layers, self.out = nn.HybridSequential(), nn.Dense(2, in_units=128)
        self.layers.add(*[nn.Dense(128, in_units=n) for n in (16, 128, 128)])

    def hybrid_forward(self, F, adj, x, pool):
        for layer in self.layers:
            x = F.relu(F.dot(adj, layer(x)))
        return self.out(F.dot(pool, x))


data, net = [graph() for _ in range(1600)], GCN()
net.initialize()
for _, p in sorted(net._collect_params_with_prefix().items()):
    p.set_data(nd.array(0.1 * rng.randn(*p.shape)))
if "hyb" in sys.argv:
    net.hybridize()
trainer = gluon.Trainer(net.collect_params(), "adam", {"learning_rate": 3e-3})
ce = gluon.loss.SoftmaxCELoss()
for epoch in range(4):
    total = 0
    for indices in rng.permutation(len(data)).reshape(-1, 16):
        adj, x, pool, labels = collate([data[i] for i in indices])
        with autograd.record():
            loss = ce(net(adj, x, pool), labels)
        loss.backward()
        trainer.step(16)
        total += loss.sum().asscalar()
    print(f"epoch {epoch} loss {total / len(data):.4f}")
print(f"loss={total / len(data):.4f}")
