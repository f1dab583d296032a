"""The workloads, as one Gluon source for both real MXNets and for gluonish."""

import types

import mxnet as mx
from mxnet import autograd, gluon
from mxnet.gluon import nn

from benchmarks.shapes import WORKLOADS, batch

IS_1_9 = mx.__version__.startswith("1.")
if IS_1_9:
    arrays = mx.nd

    class Hybrid(gluon.HybridBlock):
        def hybrid_forward(self, F, x):
            return self.compute(F, x)

else:
    arrays = mx.np
    F = types.SimpleNamespace(**{**vars(mx.np), **vars(mx.npx), "reshape": mx.np.reshape})

    class Hybrid(gluon.HybridBlock):
        def forward(self, x):
            return self.compute(F, x)


def stack(*layers):
    net = nn.HybridSequential()
    net.add(*layers)
    return net


def dense(*widths):
    return stack(*(nn.Dense(width, "relu") for width in widths[:-1]), nn.Dense(widths[-1]))


class Loop(gluon.Block):
    def __init__(self):
        super().__init__()
        self.i2h, self.h2h, self.output = nn.Dense(32), nn.Dense(32), nn.Dense(10)

    def forward(self, x):
        h = arrays.zeros((x.shape[1], 32))
        for t in range(x.shape[0]):
            h = arrays.tanh(self.i2h(x[t]) + self.h2h(h))
        return self.output(h)


class Encoder(Hybrid):
    BATCH, LENGTH, WIDTH, HEADS = 16, 64, 128, 4

    def __init__(self):
        super().__init__()
        self.query, self.key, self.value, self.mix = (
            nn.Dense(self.WIDTH, flatten=False) for _ in range(4)
        )
        self.feed = stack(nn.Dense(512, "relu", flatten=False), nn.Dense(self.WIDTH, flatten=False))
        self.first_norm, self.second_norm = nn.LayerNorm(), nn.LayerNorm()

    def compute(self, F, x):
        n, length, heads, size = self.BATCH, self.LENGTH, self.HEADS, self.WIDTH // self.HEADS

        def split(y):
            y = F.transpose(F.reshape(y, (n, length, heads, size)), (0, 2, 1, 3))
            return F.reshape(y, (n * heads, length, size))

        scores = F.batch_dot(split(self.query(x)), split(self.key(x)), transpose_b=True)
        y = F.batch_dot(F.softmax(scores * size**-0.5), split(self.value(x)))
        y = F.transpose(F.reshape(y, (n, heads, length, size)), (0, 2, 1, 3))
        x = self.first_norm(x + self.mix(F.reshape(y, (n, length, self.WIDTH))))
        return self.second_norm(x + self.feed(x))


def lenet():
    layers = [(nn.Conv2D(channels, 5, activation="relu"), nn.MaxPool2D(2)) for channels in (20, 50)]
    return stack(*layers[0], *layers[1], dense(500, 10))


def zoo(name, **options):
    return lambda: gluon.model_zoo.vision.get_model(name, **options)


NETS = {
    "tiny": lambda: dense(64, 64, 10),
    "tiny-imperative": lambda: dense(64, 64, 10),
    "mlp": lambda: dense(256, 128, 10),
    "loop": Loop,
    "lenet": lenet,
    "resnet18": zoo("resnet18_v1", classes=10, thumbnail=True),
    "mobilenet": zoo("mobilenet0.5", classes=10),
    "lstm": lambda: stack(
        nn.Embedding(2000, 256), gluon.rnn.LSTM(256, 2), nn.Dense(2000, flatten=False)
    ),
    "transformer": lambda: stack(Encoder(), Encoder(), nn.Dense(10)),
    "resnet50-infer": zoo("resnet50_v1"),
}


def build(name):
    """A function that takes one step, and returns when all its work has finished."""
    x, y = (arrays.array(values) for values in batch(name))
    net, loss = NETS[name](), gluon.loss.SoftmaxCrossEntropyLoss()
    net.initialize(mx.init.Xavier() if name != "lstm" else mx.init.Uniform())
    # The real MXNets always get their fastest setting.
    if "gluonish" not in mx.__version__ or name not in ("tiny-imperative", "loop"):
        for block in (net, loss):
            block.hybridize(static_alloc=True, static_shape=True)
    if not WORKLOADS[name].trains:
        return lambda: net(x).asnumpy()
    trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.01, "momentum": 0.9})

    def step():
        with autograd.record():
            losses = loss(net(x), y)
        losses.backward()
        trainer.step(losses.shape[0])
        value = losses.mean().asnumpy()
        mx.nd.waitall()
        return value

    return step
