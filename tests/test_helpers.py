"""``util``, ``runtime`` and ``test_utils``. Each checker is shown to pass and to fail."""

import os
import struct
import threading

import numpy as onp
import pytest
import scipy.stats

import gluonish as mx
from gluonish import autograd, nd, np, npx, test_utils, util
from gluonish.gluon import nn


def test_a_scope_belongs_to_its_thread_and_ends_on_errors():
    seen = []
    with pytest.raises(KeyError), util.np_array(False):
        other = threading.Thread(target=lambda: seen.append(util.is_np_array()))
        other.start()
        other.join()
        seen.append(util.is_np_array())
        raise KeyError
    assert (seen, util.is_np_array()) == ([True, False], True)


def test_use_np_on_a_block_under_classic_semantics():
    @npx.use_np
    class Net(nn.HybridBlock):
        def __init__(self):
            super().__init__()
            self.dense = nn.Dense(2)

        def forward(self, x):
            return self.dense(x).sum()

    npx.reset_np()
    net = Net()
    net.initialize()
    net.hybridize()
    assert net(np.ones((3, 4))).shape == ()
    assert not npx.is_np_array()


def test_decorators():
    unwrapped = util.numpy_fallback(onp.unwrap)(np.array([0, 7]))
    assert type(unwrapped) is np.ndarray
    assert unwrapped.tolist() == pytest.approx([0, 7 - 2 * onp.pi])
    assert util.wrap_ctx_to_device_func(lambda device: device)(ctx=mx.cpu(1)) == mx.cpu(1)


def test_features():
    features = mx.runtime.Features()
    assert features.is_enabled("cuda") == (mx.num_gpus() > 0)
    assert "✔ XLA" in repr(features)
    with pytest.raises(RuntimeError, match="unknown feature"):
        features.is_enabled("warp drive")


ONES, NAN = onp.ones(4, "float32"), onp.array([onp.nan, 1, 1, 1], "float32")
COMPARISONS = {  # the checker, then arguments that pass, and arguments that fail
    "tolerance": (test_utils.assert_almost_equal, (ONES, ONES + 1e-3), (ONES, ONES + 2e-3)),
    "large integers": (test_utils.assert_almost_equal, ([2**60], [2**60]), ([2**60], [2**60 + 1])),
    "complex": (test_utils.assert_allclose, ([1j], [1j]), ([1j], [2j])),
    "shapes": (test_utils.assert_almost_equal, (ONES, 1), (ONES, ONES[:3])),
    "NaN": (test_utils.assert_almost_equal, (NAN, NAN, 0, 0, "ab", True), (NAN, NAN)),
    "allclose": (test_utils.assert_allclose, (NAN, NAN), (ONES, ONES + 1e-6)),
    "ignoring NaN": (test_utils.assert_almost_equal_ignore_nan, (NAN, ONES), (NAN, ONES * 2)),
    "a fraction": (
        test_utils.assert_almost_equal_with_err,
        (NAN, ONES, 0, 0, 0.25),
        (NAN, ONES, 0, 0, 0.2),
    ),
    "tuples": (test_utils.compare_ndarray_tuple, ((ONES, None), (ONES, None)), ((ONES,), (NAN,))),
    "exceptions": (test_utils.assert_exception, (int, ValueError, "x"), (int, ValueError, "1")),
}


@pytest.mark.parametrize(("check", "good", "bad"), COMPARISONS.values(), ids=list(COMPARISONS))
def test_comparisons(check, good, bad):
    check(*good)
    with pytest.raises(AssertionError):
        check(*bad)


def test_a_failed_comparison_names_the_worst_element_first():
    with pytest.raises(AssertionError, match=r"2 of 3 .*\n  at \(2,\): a=3.0, b=9.0"):
        test_utils.assert_almost_equal(np.array([1, 2, 3]), nd.array([1, 2.5, 9]))


def test_same_array():
    x = nd.arange(4)
    pairs = [(x, x.reshape(4)), (x, x.copy()), (x[:2], x[1:3])]
    assert [test_utils.same_array(*pair) for pair in pairs] == [True, False, False]


class SlightlyWrong(autograd.Function):
    def forward(self, x):
        return x * 2

    def backward(self, dy):
        return dy * 2.1


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_check_numeric_gradient(dtype):
    x, w = onp.linspace(-1, 1, 6).reshape(2, 3), np.array([1, 2, 3])
    test_utils.check_numeric_gradient(lambda x, w: npx.softmax(x * w), [x, w], dtype=dtype)
    test_utils.check_numeric_gradient(lambda x: npx.dropout(x, p=0.5), {"x": x}, dtype=dtype)
    with pytest.raises(AssertionError, match="finite differences of 1"):
        test_utils.check_numeric_gradient(lambda x, w: x + SlightlyWrong()(w), [x, w], dtype=dtype)


def test_check_gluon_hybridize_consistency():
    x, factors = np.ones((2, 3)), iter(range(9))
    test_utils.check_gluon_hybridize_consistency(lambda: nn.Dense(2, "tanh"), [x])
    with pytest.raises(AssertionError, match="hybridized"):
        test_utils.check_gluon_hybridize_consistency(
            lambda: nn.HybridLambda(lambda x: x * next(factors)), [x]
        )
    with pytest.raises(AssertionError, match="NumPy"):
        test_utils.check_gluon_hybridize_consistency(lambda: nn.HybridLambda(np.exp), [x], onp.log)


def test_sampler_checks():
    buckets, probs = test_utils.gen_buckets_probs_with_ppf(scipy.stats.norm.ppf, 5)

    def normal(mean, scale):
        return lambda n: np.random.normal(mean, scale, n)

    assert len(test_utils.verify_generator(normal(0, 1), buckets, probs, 2000)) == 5
    with pytest.raises(AssertionError):
        test_utils.verify_generator(normal(0.3, 1), buckets, probs, 2000)
    assert [test_utils.mean_check(normal(mean, 1), 0, 1, 2000) for mean in (0, 0.3)] == [
        True,
        False,
    ]
    assert [test_utils.var_check(normal(0, scale), 1, 2000) for scale in (1, 1.3)] == [True, False]
    p, observed, _ = test_utils.chi_square_check(lambda n: [0, 1, 1, 1] * 10, [0, 1], [0.5] * 2, 40)
    assert (observed.tolist(), p) == (
        [10, 30],
        pytest.approx(scipy.stats.chisquare([10, 30]).pvalue),
    )


def test_random_inputs():
    shape = test_utils.rand_shape_nd(3, 4)
    x = test_utils.rand_ndarray(shape, dtype="float64", modifier_func=abs)
    assert (type(x), x.shape, x.dtype) == (nd.NDArray, shape, onp.float64)
    assert len(shape) == 3 and set(shape) <= {1, 2, 3, 4} and x.asnumpy().min() >= 0


@pytest.mark.parametrize("stype", ["csr", "row_sparse"])
def test_random_sparse_inputs(stype):
    for density in (0, 1):
        x, _ = test_utils.rand_sparse_ndarray((3, 4), stype, density, "float16", data_init=2)
        assert (x.stype, x.dtype, x.tolist()) == (stype, onp.float16, [[2 * density] * 4] * 3)
    half = test_utils.rand_ndarray((1000, 10), stype, 0.5)
    assert 0.4 < (half.asnumpy() != 0).mean() < 0.6


def test_get_mnist(tmp_path):
    images, labels = onp.arange(4 * 784).astype("uint8"), onp.arange(4, dtype="uint8")
    for split in ("train", "t10k"):
        (tmp_path / f"{split}-images-idx3-ubyte").write_bytes(
            struct.pack(">4I", 2051, 4, 28, 28) + images.tobytes()
        )
        (tmp_path / f"{split}-labels-idx1-ubyte").write_bytes(
            struct.pack(">2I", 2049, 4) + labels.tobytes()
        )
    pixels = test_utils.get_mnist(tmp_path)["train_data"]
    assert (pixels.shape, pixels.dtype, pixels.max()) == ((4, 1, 28, 28), "float32", 1)
    (batch,) = test_utils.get_mnist_iterator(2, (784,), 2, 1, tmp_path)[1]
    assert (batch.data[0].shape, batch.label[0].tolist()) == ((2, 784), [2, 3])


def test_environment(monkeypatch):
    monkeypatch.setenv("GLUONISH_PROBE", "before")
    with test_utils.environment("GLUONISH_PROBE", None):
        assert util.getenv("GLUONISH_PROBE") is None
    assert os.environ["GLUONISH_PROBE"] == "before"
    with mx.cpu(0):
        test_utils.set_default_device(mx.cpu(1))
        assert np.ones(1).device == test_utils.default_context() == mx.cpu(1)
    assert test_utils.default_device() == mx.cpu(0)
