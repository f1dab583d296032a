"""WGAN-GP on a ring of Gaussians: two Trainers, five critic steps in six, a gradient penalty."""

import sys

import mxnet as mx
import numpy as onp
from mxnet import autograd, gluon, nd
from mxnet.gluon import nn

STEPS, BATCH = int(sys.argv[1]) if len(sys.argv) > 1 else 250, 128
mx.random.seed(0)
rng = onp.random.RandomState(0)


class MLP(gluon.HybridBlock):
    def __init__(self, out):
        super().__init__()
        self.a, self.b, self.c = nn.Dense(128), nn.Dense(128), nn.Dense(out)

    def hybrid_forward(self, F, x):
        return self.c(F.relu(self.b(F.relu(self.a(x)))))


def real_batch():
    angle = rng.randint(8, size=BATCH) * onp.pi / 4
    return nd.array(2 * onp.stack([onp.cos(angle), onp.sin(angle)], 1) + 0.05 * rng.randn(BATCH, 2))


G, D = MLP(2), MLP(1)
G.initialize(mx.init.Xavier())
D.initialize(mx.init.Xavier())
G.hybridize()  # MXNet cannot differentiate a hybridized D twice
options = {"learning_rate": 1e-3, "beta1": 0.5, "beta2": 0.9}
tg, td = (gluon.Trainer(n.collect_params(), "adam", dict(options)) for n in (G, D))
for step in range(STEPS):
    for _ in range(5):
        real, fake = real_batch(), G(nd.random.normal(shape=(BATCH, 8)))
        eps = nd.random.uniform(shape=(BATCH, 1))
        mixed = eps * real + (1 - eps) * fake
        mixed.attach_grad()
        with autograd.record():
            slope = autograd.grad(D(mixed), [mixed], create_graph=True, retain_graph=True)[0]
            penalty = ((nd.sqrt((slope * slope).sum(axis=1) + 1e-12) - 1) ** 2).mean()
            d_loss = D(fake).mean() - D(real).mean() + 0.1 * penalty
        d_loss.backward()
        td.step(1)
    with autograd.record():
        g_loss = -D(G(nd.random.normal(shape=(BATCH, 8)))).mean()
    g_loss.backward()
    tg.step(1)
    if step % 50 == 0 or step == STEPS - 1:
        print(
            f"{step} d {d_loss.asscalar():.3f} g {g_loss.asscalar():.3f} gp {penalty.asscalar():.3f}"
        )
samples = G(nd.random.normal(shape=(1000, 8))).asnumpy()
print(f"radius={onp.linalg.norm(samples, axis=1).mean():.4f}")
