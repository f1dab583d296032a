"""A small training problem that the optimizers' tests share."""

import numpy as onp

from gluonish import autograd, gluon, np
from gluonish.gluon import nn

X = onp.random.default_rng(0).standard_normal((8, 3)).astype("float32")


def network(hidden=4, dtype="float32", device=None):
    """Two layers, with the same weights each time."""
    net = nn.HybridSequential()
    net.add(nn.Dense(hidden, "tanh", in_units=3), nn.Dense(2, in_units=hidden))
    net.initialize(device=device)
    random = onp.random.default_rng(1)
    for parameter in net.collect_params().values():
        parameter.set_data(random.standard_normal(parameter.shape))
    net.cast(dtype)
    return net


def backward(net):
    like = next(iter(net.collect_params().values())).list_data()
    with autograd.record():
        losses = [net(np.array(X, x.dtype, device=x.device)) ** 2 for x in like]
    autograd.backward(losses)


def train(net, trainer, steps):
    for _ in range(steps):
        backward(net)
        trainer.step(len(X))
    return values(net)


def trained(optimizer, options=None, steps=5, **make_up):
    net = network(**make_up)
    trainer = gluon.Trainer(net.collect_params(), optimizer, options)
    train(net, trainer, steps)
    return net, trainer


def values(net):
    """All the weights in one NumPy vector."""
    parameters = net.collect_params().values()
    return onp.concatenate([x.list_data()[0].asnumpy().ravel() for x in parameters])
