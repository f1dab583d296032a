"""A network in 1.x's style, and the checkpoints in ``../shared/files``. The real MXNets import this."""

import mxnet as mx
import numpy as onp
from mxnet.gluon import HybridBlock, nn

# By stem: the epoch, the input's shape, and the shape of each label.
CHECKPOINTS = {
    "mtcnn/det1": (1, (2, 3, 12, 12), {"prob1_label": (2, 1, 1)}),
    "mtcnn/det2": (1, (2, 3, 24, 24), {"prob1_label": (2,)}),
    "sagemaker_tiny/model": (0, (3, 2), {"lin_reg_label": (3, 1)}),
}


def checkpoint_outputs(folder, stem):
    """What a checkpoint makes of a fixed batch."""
    epoch, shape, labels = CHECKPOINTS[stem]
    files = f"{folder}/{stem}-symbol.json", f"{folder}/{stem}-{epoch:04d}.params"
    block = mx.gluon.SymbolBlock.imports(files[0], ["data", *labels], files[1])
    data = mx.nd.array(onp.random.RandomState(0).standard_normal(shape))
    outputs = block(data, *map(mx.nd.zeros, labels.values()))
    return [x.asnumpy() for x in (outputs if isinstance(outputs, list | tuple) else [outputs])]


class Residual(HybridBlock):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        with self.name_scope():
            self.body = nn.HybridSequential()
            self.body.add(nn.Conv2D(3, 3, padding=1), nn.BatchNorm(), nn.Activation("relu"))
            self.gain = self.params.get("gain", shape=(1, 3, 1, 1), lr_mult=0.5, init="ones")
            self.head = nn.HybridSequential()
            self.head.add(nn.GlobalAvgPool2D(), nn.Flatten(), nn.Dropout(0.25), nn.Dense(2, "tanh"))

    def hybrid_forward(self, F, x, gain):
        x = F.broadcast_mul(self.body(x) + x, gain, name="scaled")
        return F.softmax(self.head(F.slice_axis(x, axis=2, begin=0, end=-1) * 2))


def residual():
    """A hybridized ``Residual`` that has been called."""
    net = Residual(prefix="net_")
    net.initialize()
    net.hybridize()
    net(mx.nd.ones((2, 3, 4, 4)))
    return net
