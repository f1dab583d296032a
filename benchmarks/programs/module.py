"""A symbolic convolutional network on Fashion-MNIST, trained and scored by `Module`."""

import mxnet as mx
import numpy as onp
from _common import Seeded, count, fashion_mnist

BATCH = 100
mx.random.seed(0)
onp.random.seed(0)


def batches(part, size):
    images, labels = fashion_mnist(part, size)
    pixels = images.transpose(0, 3, 1, 2).astype("float32") / 255
    return mx.io.NDArrayIter(pixels, labels.astype("float32"), BATCH, shuffle=part == "train")


x = mx.sym.Variable("data")
for i, channels in enumerate((16, 32)):
    x = mx.sym.Convolution(x, kernel=(3, 3), pad=(1, 1), num_filter=channels, name=f"conv{i}")
    x = mx.sym.Activation(mx.sym.BatchNorm(x, fix_gamma=False, name=f"norm{i}"), act_type="relu")
    x = mx.sym.Pooling(x, pool_type="max", kernel=(2, 2), stride=(2, 2))
x = mx.sym.FullyConnected(mx.sym.Flatten(x), num_hidden=128, name="hidden")
x = mx.sym.FullyConnected(mx.sym.Activation(x, act_type="relu"), num_hidden=10, name="scores")

module, test = mx.mod.Module(mx.sym.SoftmaxOutput(x, name="softmax")), batches("t10k", 2000)
module.fit(
    batches("train", 10_000),
    eval_data=test,
    initializer=Seeded(),
    optimizer_params={"learning_rate": 0.02, "momentum": 0.9, "wd": 1e-4},
    batch_end_callback=mx.callback.Speedometer(BATCH, 50),
    num_epoch=count(2),
)
print(f"accuracy={dict(module.score(test, 'acc'))['accuracy']:.4f}")
