"""Models on several devices. ``make distributed`` runs these again with an XLA device for each."""

import numpy as onp
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gluonish as mx
from gluonish import autograd, gluon, np
from gluonish.gluon import nn

DEVICES = [mx.cpu(i) for i in range(3)]


@pytest.mark.parametrize("hybridize", [False, True])
def test_gradients_come_back_through_transfers(hybridize):
    class Travelling(gluon.HybridBlock):
        def forward(self, x):
            parts = gluon.utils.split_and_load(x, DEVICES[1:], even_split=False)
            return sum((part**3).sum().copyto(x.device) for part in parts)

    net, x = Travelling(), np.array([1, 2, 3])
    net.hybridize(hybridize)
    x.attach_grad()
    with autograd.record():
        (slope,) = autograd.grad(net(x), [x], create_graph=True)
    slope.backward()
    assert_allclose([slope.asnumpy(), x.grad.asnumpy()], [[3, 12, 27], [6, 12, 18]], rtol=1e-6)
    assert x.grad.device == DEVICES[0]


@pytest.mark.parametrize("update_on_kvstore", [True, False])
def test_parameters_of_any_dtype_and_on_any_devices_get_their_own_sums(update_on_kvstore):
    homes = {
        "float16": DEVICES,
        "float64": DEVICES,
        "bfloat16": DEVICES[:0:-1],
        "float32": [mx.cpu(2)],
    }
    params = [gluon.Parameter(shape=(2, 1), dtype=dtype, init="zeros") for dtype in homes]
    for parameter, devices in zip(params, homes.values(), strict=True):
        parameter.initialize(device=devices)
    settings = {"learning_rate": 1, "multi_precision": True}
    trainer = gluon.Trainer(params, "sgd", settings, update_on_kvstore=update_on_kvstore)
    with autograd.record():
        losses = [x * (1 + x.device.device_id) for p in params for x in p.list_data()]
    autograd.backward(losses)
    trainer.step(1)
    for parameter, devices, total in zip(params, homes.values(), [6, 6, 5, 3], strict=True):
        assert [x.device for x in parameter.list_data()] == devices
        assert [x.device for x in parameter.list_grad()] == devices
        assert_array_equal([x.astype("float32").asnumpy() for x in parameter.list_data()], -total)


def test_a_batch_smaller_than_the_number_of_devices_counts_once():
    net = nn.Dense(1, use_bias=False)
    net.initialize("ones", DEVICES[2])
    net.reset_device(DEVICES)  # while it waits for its shape
    trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 1})
    for batch in (onp.ones((3, 2)), onp.array([[1, 2]])):
        with autograd.record():
            losses = list(map(net, gluon.utils.split_and_load(batch, DEVICES, even_split=False)))
        autograd.backward(losses)
        trainer.step(len(batch))
    net.reset_device(DEVICES[1])
    assert_array_equal(net.weight.data(DEVICES[1]).asnumpy(), [[-1, -2]])
