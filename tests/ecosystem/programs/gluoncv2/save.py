"""Give each named model weights that keep its signal alive, save them, and report its outputs."""

import sys

import mxnet as mx
import numpy as np
import report
from _zoo import build, inputs

CENTRES = {"gamma": 1, "beta": 0, "bias": 0, "alpha": 0.3}


@mx.init.register
class Around(mx.init.Initializer):
    """Uniform around a centre: narrowly for vectors, and with He's variance for kernels."""

    def __init__(self, centre=0):
        super().__init__(centre=centre)
        self.centre = centre

    def _init_weight(self, name, array):
        spread = (6 / np.prod(array.shape[1:])) ** 0.5 if array.ndim > 1 else 0.2
        mx.nd.random.uniform(self.centre - spread, self.centre + spread, array.shape, out=array)


def calibrate(net, arguments):
    """Run ``net``, and fit the statistics of each BatchNorm to the first array that reaches it."""
    hooks, fitted = [], set()

    def fit(norm, arrays):
        if norm in fitted:
            return
        fitted.add(norm)
        x = arrays[0].asnumpy()
        x = x.reshape(x.shape[1], -1) if len(x) == 1 else x.swapaxes(0, 1).reshape(x.shape[1], -1)
        # Whole means and each channel's own variance would magnify rounding errors at every layer.
        mean = x.mean(axis=1) / 2
        variance = float(np.vdot(x, x)) / x.size - 3 * np.mean(mean**2)
        norm.running_mean.set_data(mx.nd.array(mean))
        norm.running_var.set_data(variance * mx.nd.random.uniform(0.7, 1.4, mean.shape))

    def watch(block):
        if isinstance(block, mx.gluon.nn.BatchNorm):
            hooks.append(block.register_forward_pre_hook(fit))

    net.apply(watch)
    outputs = net(*arguments)
    for hook in hooks:
        hook.detach()
    return outputs


for name in sys.argv[1:]:
    with report.case(name):
        mx.random.seed(0)
        net = build(name)
        for key, parameter in net.collect_params().items():
            if (kind := key.rpartition("_")[2]) in CENTRES:
                parameter.init = Around(CENTRES[kind])
        net.initialize(Around())
        report.value(f"{name} on another input", calibrate(net, inputs(name, net, seed=0)))
        net.save_parameters(f"{name}.params")
        arguments = inputs(name, net, seed=1)
        with report.case(f"{name} hybridized"):
            net.hybridize()
            report.value(name, net(*arguments))
            continue
        net = build(name)  # one whose autograd.Function is an attribute runs only once
        net.load_parameters(f"{name}.params")
        report.value(name, net(*arguments))
