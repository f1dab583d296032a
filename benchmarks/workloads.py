"""The workloads, as one Gluon source for both real MXNets and for gluonish."""

import types

import mxnet as mx
from mxnet import autograd, gluon
from mxnet.gluon import nn

from benchmarks.shapes import INCEPTION, WORKLOADS, batch, network_of

IS_GLUONISH = "gluonish" in mx.__version__
DEVICE = mx.cpu()
if IS_GLUONISH:
    DEVICE = mx.gpu() if mx.num_gpus() else mx.tpu() if mx.num_tpus() else DEVICE
IS_1_9 = mx.__version__.startswith("1.")
if IS_1_9:
    arrays = mx.nd

    class Hybrid(gluon.HybridBlock):
        def hybrid_forward(self, F, x):
            return self.compute(F, x)

    def join(F, *parts):
        return F.concat(*parts, dim=1)

else:
    arrays = mx.np
    F = types.SimpleNamespace(**{**vars(mx.np), **vars(mx.npx), "reshape": mx.np.reshape})

    class Hybrid(gluon.HybridBlock):
        def forward(self, x):
            return self.compute(F, x)

    def join(F, *parts):
        return mx.np.concatenate(parts, 1)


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
        h = arrays.zeros((x.shape[1], 32), ctx=DEVICE)
        for t in range(x.shape[0]):
            h = arrays.tanh(self.i2h(x[t]) + self.h2h(h))
        return self.output(h)


class Encoder(Hybrid):
    LENGTH, WIDTH, HEADS = 64, 128, 4

    def __init__(self, samples):
        super().__init__()
        self.samples = samples
        self.query, self.key, self.value, self.mix = (
            nn.Dense(self.WIDTH, flatten=False) for _ in range(4)
        )
        self.feed = stack(nn.Dense(512, "relu", flatten=False), nn.Dense(self.WIDTH, flatten=False))
        self.first_norm, self.second_norm = nn.LayerNorm(), nn.LayerNorm()

    def compute(self, F, x):
        n, length, heads, size = self.samples, self.LENGTH, self.HEADS, self.WIDTH // self.HEADS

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


def unit(channels, kernel, stride=1):
    convolution = nn.Conv2D(channels, kernel, stride, kernel // 2, use_bias=False)
    return stack(convolution, nn.BatchNorm(), nn.Activation("relu"))


class Mixed(Hybrid):
    def __init__(self, one, to_three, three, to_five, five, pooled):
        super().__init__()
        self.one = unit(one, 1)
        self.three = stack(unit(to_three, 1), unit(three, 3))
        self.five = stack(unit(to_five, 1), unit(five, 5))
        self.pooled = stack(nn.MaxPool2D(3, 1, 1), unit(pooled, 1))

    def compute(self, F, x):
        return join(F, self.one(x), self.three(x), self.five(x), self.pooled(x))


def inception():
    first, second, third = (Mixed(*widths) for widths in INCEPTION)
    stem = unit(64, 7, 2), nn.MaxPool2D(3, 2, 1), unit(64, 1), unit(192, 3), nn.MaxPool2D(3, 2, 1)
    head = nn.GlobalAvgPool2D(), nn.Dense(10)
    return stack(*stem, first, second, nn.MaxPool2D(3, 2, 1), third, *head)


class Level(Hybrid):
    """One resolution of a U-Net, around all the coarser ones."""

    def __init__(self, width, coarser):
        super().__init__()
        self.down, self.up = (stack(unit(width, 3), unit(width, 3)) for _ in range(2))
        self.coarser = stack(nn.MaxPool2D(2), coarser, nn.Conv2DTranspose(width, 2, 2))

    def compute(self, F, x):
        x = self.down(x)
        return self.up(join(F, x, self.coarser(x)))


def unet():
    return stack(Level(32, Level(64, stack(unit(128, 3), unit(128, 3)))), nn.Conv2D(10, 1))


def conv1d():
    net = stack()
    for channels, stride in ((64, 1), (128, 2), (128, 2)):  # with BatchNorm, both MXNets crash
        net.add(nn.Conv1D(channels, 5, stride, padding=2, activation="relu"))
    return stack(net, nn.GlobalAvgPool1D(), nn.Dense(10))


def embedding():
    has_sparse_gradients = IS_1_9 or IS_GLUONISH  # MXNet 2.0 refuses them
    table = nn.Embedding(WORKLOADS["embedding"].tokens, 32, sparse_grad=has_sparse_gradients)
    return stack(table, dense(128, 10))


def zoo(name, **options):
    return lambda: gluon.model_zoo.vision.get_model(name, **options)


NETS = {
    "tiny": lambda: dense(64, 64, 10),
    "mlp": lambda: dense(256, 128, 10),
    "loop": Loop,
    "lenet": lenet,
    "resnet18": zoo("resnet18_v1", classes=10, thumbnail=True),
    "mobilenet": zoo("mobilenet0.5", classes=10),
    "lstm": lambda: stack(
        nn.Embedding(2000, 256), gluon.rnn.LSTM(256, 2), nn.Dense(2000, flatten=False)
    ),
    "transformer": lambda n=16: stack(Encoder(n), Encoder(n), nn.Dense(10)),
    "resnet50-infer": zoo("resnet50_v1"),
    "mobilenetv2-infer": zoo("mobilenetv2_1.0"),
    "densenet": zoo("densenet121", classes=10),
    "inception": inception,
    "unet": unet,
    "conv1d": conv1d,
    "embedding": embedding,
    "vgg11": zoo("vgg11_bn", classes=10),
    "squeezenet": zoo("squeezenet1.1", classes=10),
    "resnet34v2": zoo("resnet34_v2", classes=10),
}


def build(name, hybridize=True):
    """A function that takes one step, and returns when all its work has finished."""
    network, (inputs, labels) = network_of(name), batch(name)
    net = NETS[network](len(inputs)) if network == "transformer" else NETS[network]()
    return step_of(net, inputs, labels, name=name, hybridize=hybridize)


def step_of(net, inputs, labels, name="", hybridize=True):
    x, y = (arrays.array(values, ctx=DEVICE) for values in (inputs, labels))
    loss = gluon.loss.SoftmaxCrossEntropyLoss(axis=1 if name == "unet" else -1)
    net.initialize(mx.init.Xavier() if network_of(name) != "lstm" else mx.init.Uniform(), DEVICE)
    # The real MXNets always get their fastest setting.
    if not IS_GLUONISH or (hybridize and name != "loop"):
        for block in (net, loss):
            block.hybridize(static_alloc=True, static_shape=True)
    if name and not WORKLOADS[name].trains:
        return lambda: net(x).asnumpy()
    # AdaGrad is the rule that PyTorch too applies to the touched rows alone.
    rule, options = ("adagrad", {}) if name == "embedding" else ("sgd", {"momentum": 0.9})
    trainer = gluon.Trainer(net.collect_params(), rule, {"learning_rate": 0.01, **options})

    def step():
        with autograd.record():
            losses = loss(net(x), y)
        losses.backward()
        trainer.step(losses.shape[0])
        value = losses.mean().asnumpy()
        mx.nd.waitall()
        return value

    return step
