"""Matrix factorization of ratings, with row-sparse gradients for two large tables."""

import mxnet as mx
import numpy as onp
from _common import Seeded, count
from mxnet import autograd, gluon, nd
from mxnet.gluon import nn

USERS, ITEMS, FACTORS, BATCH = 70_000, 10_000, 64, 256
rng = onp.random.RandomState(0)
mx.random.seed(0)
onp.random.seed(0)


class Factorization(gluon.HybridBlock):
    def __init__(self):
        super().__init__()
        self.user = nn.Embedding(USERS, FACTORS, sparse_grad=True)
        self.item = nn.Embedding(ITEMS, FACTORS, sparse_grad=True)

    def hybrid_forward(self, F, users, items):
        return F.sum(self.user(users) * self.item(items), axis=1)


users, items = (onp.floor(n * rng.rand(200_000) ** 3).astype(int) for n in (USERS, ITEMS))
ratings = 3 + (rng.randn(USERS, 2)[users] * rng.randn(ITEMS, 2)[items]).sum(axis=1) / 2
batches = mx.io.NDArrayIter([nd.array(users), nd.array(items)], nd.array(ratings), BATCH, True)

net, l2 = Factorization(), gluon.loss.L2Loss()
net.initialize(Seeded())
net.hybridize()
trainer = gluon.Trainer(net.collect_params(), "adam", {"learning_rate": 0.01})
for epoch in range(count(4)):
    batches.reset()
    losses = []
    for batch in batches:
        with autograd.record():
            loss = l2(net(*batch.data), *batch.label)
        loss.backward()
        trainer.step(BATCH)
        losses.append(loss.mean().asscalar())
    print(f"epoch {epoch}: loss {onp.mean(losses):.4f}")
print(f"batches={len(losses)} loss={onp.mean(losses):.4f}")
