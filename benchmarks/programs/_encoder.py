"""An encoder of MiniLM's shape with LoRA, and batches padded to their longest sentence."""

import numpy as onp
from mxnet import gluon, nd
from mxnet.gluon import nn

W, H, L, V = 384, 12, 6, 8000


def dense(units, in_units, **options):
    return nn.Dense(units, in_units=in_units, flatten=False, **options)


def heads(x):
    return x.reshape((0, 0, H, -1)).transpose((0, 2, 1, 3)).reshape((-3, 0, 0))


class LoRA(gluon.HybridBlock):
    def __init__(self):
        super().__init__()
        self.base, self.lora_a = dense(W, W), dense(8, W, use_bias=False)
        self.lora_b = dense(W, 8, use_bias=False, weight_initializer="zeros")

    def hybrid_forward(self, F, x):
        return self.base(x) + 2 * self.lora_b(self.lora_a(x))


class Layer(gluon.HybridBlock):
    def __init__(self):
        super().__init__()
        self.q, self.k, self.v, self.o = LoRA(), dense(W, W), LoRA(), dense(W, W)
        self.up, self.act, self.down, self.drop = (
            dense(4 * W, W),
            nn.GELU(),
            dense(W, 4 * W),
            nn.Dropout(0.1),
        )
        self.n1, self.n2 = nn.LayerNorm(in_channels=W), nn.LayerNorm(in_channels=W)

    def hybrid_forward(self, F, x, bias):
        scores = F.batch_dot(heads(self.q(x)), heads(self.k(x)), transpose_b=True) / (W // H) ** 0.5
        scores = F.broadcast_add(scores.reshape((-4, -1, H, 0, 0)), bias)
        weights = F.softmax(scores).reshape((-3, 0, 0))
        y = F.batch_dot(weights, heads(self.v(x))).reshape((-4, -1, H, 0, 0))
        y = y.transpose((0, 2, 1, 3)).reshape((0, 0, -1))
        x = self.n1(x + self.drop(self.o(y)))
        return self.n2(x + self.drop(self.down(self.act(self.up(x)))))


class Encoder(gluon.HybridBlock):
    def __init__(self):
        super().__init__()
        self.word, self.place, self.head = nn.Embedding(V, W), nn.Embedding(512, W), dense(2, W)
        self.layers = nn.HybridSequential()
        self.layers.add(*[Layer() for _ in range(L)])

    def hybrid_forward(self, F, ids, mask):
        places = F.contrib.arange_like(ids, axis=1)
        x = F.broadcast_add(self.word(ids), self.place(places).expand_dims(0))
        bias = ((mask - 1) * 1e4).expand_dims(1).expand_dims(1)
        for layer in self.layers:
            x = layer(x, bias)
        total = F.broadcast_mul(x, mask.expand_dims(2)).sum(axis=1)
        return self.head(F.broadcast_div(total, mask.sum(axis=1, keepdims=True)))


def batch(rng, size):
    lengths = onp.clip(rng.lognormal(2.7, 0.5, size).astype(int), 4, 64)
    steps = lengths.max()
    labels = rng.randint(2, size=len(lengths))
    ids = rng.randint(50, size=(len(lengths), steps)) + 25 * labels[:, None]
    return nd.array(ids), nd.array(onp.arange(steps) < lengths[:, None]), nd.array(labels)
