import pickle

import pytest

import gluonish as mx
from gluonish import np
from gluonish.gluon import nn


def test_a_scope_sets_the_default_device():
    with mx.cpu(2):
        with mx.Context("cpu", 1):
            assert np.ones(1).device == mx.current_context() == mx.cpu(1)
        assert np.array([1]).ctx == mx.cpu(2)
    assert mx.current_device() == mx.cpu()


def test_devices_are_plain_values():
    assert pickle.loads(pickle.dumps(mx.gpu(3))) == mx.Device(mx.gpu(3)) != mx.gpu(0)
    assert {mx.tpu(1): "found"}[mx.Device("tpu", 1)] == "found"
    assert repr(mx.cpu_pinned()) == "cpu_pinned(0)"


@pytest.mark.parametrize("keyword", ["device", "ctx"])
@pytest.mark.parametrize(("make", "count"), [(mx.gpu, mx.num_gpus), (mx.tpu, mx.num_tpus)])
def test_a_missing_device_is_refused_at_the_call_with_a_fix(keyword, make, count):
    missing = {keyword: make(count())}
    for use in (lambda: np.zeros(2, **missing), lambda: nn.Dense(2).initialize(**missing)):
        with pytest.raises(mx.MXNetError, match=rf"(?s)no device {make.__name__}.*fix: +use"):
            use()


def test_both_spellings_at_once_are_refused():
    with pytest.raises(TypeError, match="both"):
        np.zeros(2, device=mx.cpu(), ctx=mx.cpu())
