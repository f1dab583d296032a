"""A step that fails on one of four devices is not taken on any."""

import numpy as onp
import pytest

import gluonish as mx
from gluonish import autograd, gluon, np
from gluonish.gluon import nn

X = onp.random.default_rng(0).normal(size=(8, 3))


class Picker(gluon.HybridBlock):
    def __init__(self):
        super().__init__()
        self.dense = nn.Dense(4, in_units=3)

    def forward(self, x, labels):
        return np.take_along_axis(self.dense(x), labels.reshape(-1, 1), 1) ** 2


@pytest.mark.parametrize("way", ["copies", "mesh"])
def test_quick_a_bad_label_on_one_device_changes_nothing(way):
    devices, net = [mx.cpu(i) for i in range(4)], Picker()
    net.initialize(device=devices if way == "copies" else None)
    places = devices if way == "copies" else devices[:1]
    if way == "mesh":
        net.shard(devices, parameters=True)
    trainer = gluon.Trainer(net.collect_params(), "sgd")

    def step(last):
        labels = np.array([0, 1, 2, 3, 0, 1, 2, last])
        shares = (gluon.utils.split_and_load(x, places) for x in (np.array(X), labels))
        with autograd.record():
            losses = list(map(net, *shares))
        autograd.backward(losses)
        trainer.step(8)

    def weights():
        return [x.tolist() for x in net.dense.weight.list_data()]

    for _ in range(3):
        step(3)
    before = weights()
    with pytest.raises(IndexError, match="index 11"):
        step(11)
    assert (weights(), trainer.optimizer.num_update) == (before, 3)
    step(3)
    assert weights() != before
