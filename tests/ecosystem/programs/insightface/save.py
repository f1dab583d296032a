"""Save networks with the outputs that InsightFace reads, and random weights."""

import itertools

import mxnet as mx
from mxnet import sym

ANCHORS = 2


def convolution(x, filters, kernel=1, stride=1, groups=1):
    window = {"kernel": (kernel,) * 2, "stride": (stride,) * 2, "pad": (kernel // 2,) * 2}
    x = sym.Convolution(x, num_filter=filters, num_group=groups, no_bias=True, **window)
    return sym.LeakyReLU(sym.BatchNorm(x, fix_gamma=False), act_type="prelu")


def stages(widths):
    """The features after each halving of a picture, by separable convolutions."""
    x = convolution((sym.var("data") - 127.5) / 128, widths[0], 3, 2)
    for before, width in itertools.pairwise(widths):
        x = convolution(convolution(x, before, 3, 2, before), width)
        x = x + convolution(convolution(x, width, 3, 1, width), width)
        yield x


def detector():
    outputs, above = [], None
    for features in list(stages([8, 16, 32, 64, 128]))[:0:-1]:
        x = convolution(features, 32)
        if above is not None:
            x = x + sym.Crop(sym.UpSampling(above, scale=2, sample_type="nearest"), x)
        above = x = convolution(x, 32, 3)
        scores, boxes, landmarks = (
            sym.Convolution(x, num_filter=ANCHORS * size, kernel=(1, 1)) for size in (2, 4, 10)
        )
        scores = sym.SoftmaxActivation(scores.reshape((0, 2, -1, 0)), mode="channel")
        outputs += [scores.reshape((0, 2 * ANCHORS, -1, 0)), boxes, landmarks]
    return sym.Group(outputs)


def describer(widths, size):
    *_, x = stages(widths)
    x = sym.FullyConnected(sym.Dropout(x, p=0.4), num_hidden=size)
    return sym.BatchNorm(x, fix_gamma=True, eps=2e-5, name="fc1")


mx.random.seed(0)
networks = {
    "detector": detector(),
    "embedding": describer([64, 64, 128, 256], 128),
    "genderage": describer([8, 16, 32, 64], 202),
}
for name, network in networks.items():
    module = mx.mod.Module(network, label_names=None)
    module.bind([("data", (1, 3, 112, 112))], for_training=False)
    module.init_params(mx.init.Xavier(factor_type="in", magnitude=4))
    module.save_checkpoint(name, 0)
