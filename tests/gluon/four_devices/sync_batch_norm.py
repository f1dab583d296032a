"""SyncBatchNorm where ``cpu(0)`` to ``cpu(3)`` are separate XLA devices, and on a mesh of them."""

import pytest

import gluonish as mx
from gluonish import autograd, np
from tests.gluon import test_sync_batch_norm as common


def test_quick_two_devices_match_the_whole_batch():
    common.compare((4, 2), common.one_by_one)


@pytest.mark.parametrize("hybridize", [False, True], ids=["plain", "hybridized"])
@pytest.mark.parametrize("loop", common.LOOPS)
def test_twenty_steps_on_four_devices_match_the_whole_batch(loop, hybridize):
    common.compare((2, 2, 1, 1), loop, hybridize, steps=20)


def test_compiling_comes_to_an_end(counted):
    norm, xs = common.layer(), common.shares(common.X)
    for _ in range(2):
        counted()
        for _ in range(20):
            common.one_by_one(lambda i: norm(norm(xs[i])), 2)
            mx.waitall()
    assert counted() == 0


@pytest.mark.parametrize("num_devices", [None, 2])
def test_on_a_mesh_one_call_has_the_whole_batch(num_devices):
    norm = common.layer(mx.cpu(0), num_devices=num_devices).shard(common.TWO)
    norm.hybridize()
    with autograd.record():
        y = norm(np.array(common.X))
    common.close(y.asnumpy(), common.normalized(common.X))
