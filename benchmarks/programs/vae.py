"""A variational autoencoder of Fashion-MNIST, hybridized, with its noise drawn inside."""

import mxnet as mx
import numpy as onp
from _common import count, fashion_mnist
from mxnet import autograd, gluon
from mxnet.gluon import nn

HIDDEN, LATENT, BATCH = 400, 20, 100
mx.random.seed(0)
onp.random.seed(0)


class VAE(gluon.HybridBlock):
    def __init__(self):
        super().__init__()
        self.encoder, self.decoder = nn.HybridSequential(), nn.HybridSequential()
        self.encoder.add(nn.Dense(HIDDEN, "relu"), nn.Dense(2 * LATENT))
        self.decoder.add(nn.Dense(HIDDEN, "relu"), nn.Dense(784, "sigmoid"))

    def hybrid_forward(self, F, x):
        mean, log_variance = F.split(self.encoder(x), num_outputs=2, axis=1)
        y = self.decoder(mean + F.exp(0.5 * log_variance) * F.random.normal_like(mean))
        likelihood = F.sum(x * F.log(y + 1e-10) + (1 - x) * F.log(1 - y + 1e-10), axis=1)
        divergence = -0.5 * F.sum(1 + log_variance - mean * mean - F.exp(log_variance), axis=1)
        return divergence - likelihood


pixels = fashion_mnist("train", 20_000)[0].reshape(-1, 784).astype("float32") / 255
net, batches = VAE(), mx.io.NDArrayIter(pixels, batch_size=BATCH, shuffle=True)
net.initialize(mx.init.Xavier())
net.hybridize()
trainer = gluon.Trainer(net.collect_params(), "adam", {"learning_rate": 1e-3})
for epoch in range(count(3)):
    batches.reset()
    losses = []
    for batch in batches:
        with autograd.record():
            loss = net(batch.data[0])
        loss.backward()
        trainer.step(BATCH)
        losses.append(loss.mean().asscalar())
    print(f"epoch {epoch}: loss {onp.mean(losses):.2f}")
print(f"batches={len(losses)} loss={onp.mean(losses):.3f}")
