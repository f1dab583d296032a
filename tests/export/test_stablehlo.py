"""StableHLO files, run under JAX's default settings."""

from pathlib import Path

import jax
import numpy as onp
import pytest

from gluonish import MXNetError, np
from gluonish._core.ir.registry import Op
from gluonish._core.tracing.dispatch import invoke
from gluonish.gluon import nn
from tests.support import python


def exported(function, folder, inputs):
    file = nn.HybridLambda(function).export(folder / "net", format="stablehlo", inputs=inputs)
    return jax.export.deserialize(bytearray(Path(file).read_bytes()))


def test_runs_with_jax_alone_at_another_batch_size(tmp_path):
    net = nn.HybridSequential()
    net.add(nn.Embedding(6, 4), nn.Dense(3), nn.HybridLambda(lambda y: (y, y.argmax(1))))
    net.initialize()
    file = net.export(tmp_path / "net", format="stablehlo", inputs=onp.zeros((1, 2), "int64"))
    result = python(f"""
import sys
sys.modules["gluonish"] = None
import jax, numpy
model = jax.export.deserialize(bytearray(open({file!r}, "rb").read()))
numpy.savez({file!r}, *model.call(numpy.arange(6).reshape(3, 2)))
print(*model.platforms)
""")
    assert result.stdout.split() == ["cpu", "cuda", "tpu"], result.stderr
    table, weight = (layer.weight.data().asnumpy() for layer in net[:2])
    expected = table.reshape(3, 8) @ weight.T
    with onp.load(f"{file}.npz") as saved:
        onp.testing.assert_allclose(saved["arr_0"], expected, atol=1e-7)
        onp.testing.assert_array_equal(saved["arr_1"], expected.argmax(1))


def test_a_model_in_float64_stays_so(tmp_path):
    model = exported(lambda x: x + 1e-12, tmp_path, onp.ones(2))
    with jax.enable_x64(True):
        assert model.call(onp.ones(3)).tolist() == [1 + 1e-12] * 3


def test_float64_within_a_model_needs_no_setting(tmp_path):
    model = exported(lambda x: (x.astype("float64") + 1e-12 - 1) * 1e12, tmp_path, (2,))
    onp.testing.assert_allclose(model.call(onp.ones(3, "float32")), onp.ones(3), 1e-3, strict=True)


def test_integers_of_64_bits_are_computed_so(tmp_path):
    ids = onp.array([[3, 5000, 2**31 - 1]])
    model = exported(lambda x: (x * 1000003 % 1009, x * 1000003, x.argmax(1)), tmp_path, ids)
    hashed, product, best = model.call(ids)
    assert hashed.tolist() == (ids * 1000003 % 1009).tolist()
    assert product.tolist() == (ids * 1000003).tolist()
    assert (best.tolist(), best.dtype) == ([2], onp.int32)


def test_with_64_bit_types_on_a_model_takes_them(tmp_path):
    ids = onp.array([2**40 + 1])
    with jax.enable_x64(True):
        assert exported(lambda x: x % 1009, tmp_path, ids).call(ids).tolist() == [ids[0] % 1009]


def test_a_model_that_draws_takes_a_key(tmp_path):
    model = exported(lambda x: np.random.uniform(x, x + 1), tmp_path, (2,))
    x = onp.arange(3, dtype="float32")
    first, again, other = (model.call(x, onp.array([0, n], "uint32")) for n in (1, 1, 2))
    assert first.tolist() == again.tolist() != other.tolist()
    onp.testing.assert_array_equal(onp.floor(first), x)


@pytest.mark.parametrize("format", ["onnx", "stablehlo"])
def test_an_operator_that_calls_python_is_named(format, tmp_path):
    outside = Op("outside", lambda x: jax.pure_callback(onp.sin, x, x))
    net = nn.HybridSequential()
    net.add(nn.Flatten(), nn.HybridLambda(lambda x: invoke(outside, x)))
    with pytest.raises(MXNetError, match=r"outside, in HybridSequential.1 .*: it runs Python"):
        net.export(tmp_path / "net", format=format, inputs=(2, 3))
    assert not list(tmp_path.iterdir())
