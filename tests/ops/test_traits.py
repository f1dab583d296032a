"""What an operator declares of itself is true, and is all that Symbols and mixed precision need."""

from __future__ import annotations

import json
from typing import Any

import jax.numpy as jnp
import numpy as onp
import pytest
from numpy.testing import assert_allclose

import gluonish as mx
from gluonish import _ops, amp, gluon, nd, sym
from gluonish._core.ir.registry import ALIASES, OPERATORS, op
from gluonish._core.ir.traits import Kind, Precision
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops.partial_shapes import from_data
from gluonish.symbol import _mirror, _operators

X = onp.array([[3, 4, 9], [1, 2, 2]], "float32")
COUNTS = onp.array([2, 3], "float32")
GAIN = onp.array([1, 2, 3], "float32")
NORMS = [[5], [3]]  # of the first two and the first three numbers
EXPECTED = [[0.6, 1.6, 5.4], [1 / 3, 4 / 3, 2]]


@pytest.fixture
def prefix_norm(monkeypatch):
    """A new operator and its ``nd`` function, whose names nothing in the package has heard of."""

    @op(
        "PrefixNorm",
        precision=Precision.FULL,
        indices=(2,),
        states=(3,),
        aliases=("prefix_norm",),
        outputs=("output", "norm"),
        same_shape=(0,),
        input_shapes=from_data(
            lambda data, attrs: {"gain": data[1:], "counts": data[:1], "floor": (1,)}
        ),
    )
    def normalize(x, gain, counts, floor):
        counted = jnp.where(jnp.arange(x.shape[1]) < counts[:, None], x, 0)
        norm = jnp.maximum(jnp.sqrt(jnp.square(counted).sum(1, keepdims=True)), floor)
        return x / norm * gain, norm

    def PrefixNorm(data: Any, gain: Any, counts: Any, floor: Any, out: Any = None, name=None):
        return invoke(normalize, data, gain, counts, floor, out=out)

    # These two steps are what importing the package does, once the function is in a file of ``nd``.
    for name in ("PrefixNorm", "prefix_norm"):
        monkeypatch.setattr(nd, name, PrefixNorm, raising=False)
    _mirror.mirror_classic(vars(sym), nd)
    yield
    del OPERATORS["PrefixNorm"], ALIASES["prefix_norm"], sym.PrefixNorm, sym.prefix_norm
    _operators.find.cache_clear()
    amp.init("float32")


def test_a_new_operator_names_and_infers_its_inputs(prefix_norm):
    net = sym.PrefixNorm(sym.var("x"), name="n")
    assert net.list_arguments() == ["x", "n_gain", "n_counts"]
    assert net.list_auxiliary_states() == ["n_floor"]
    assert net.list_outputs() == ["n_output", "n_norm"]
    assert net.infer_shape(x=(2, 3)) == ([(2, 3), (3,), (2,)], [(2, 3), (2, 1)], [(1,)])
    assert (net[0] + sym.var("y")).infer_shape(y=(4, 5))[0] == [(4, 5), (5,), (4,), (4, 5)]
    assert net.infer_type(x="float64", n_counts="int32")[1] == [onp.float64] * 2
    assert net.infer_type_partial(n_counts="int32")[1] == [None, None]


def test_a_new_operator_runs_from_a_saved_graph(prefix_norm):
    text = sym.prefix_norm(sym.var("x"), name="n").tojson()
    assert json.loads(text)["nodes"][-1]["op"] == "PrefixNorm"
    given = {"x": nd.array(X), "n_gain": nd.array(GAIN), "n_counts": nd.array(COUNTS)}
    bound = sym.fromjson(text)._bind(mx.cpu(), given, aux_states=[nd.ones(1)])
    y, norms = bound.forward()
    assert_allclose(y.asnumpy(), EXPECTED, rtol=1e-6)
    assert_allclose(norms.asnumpy(), NORMS, rtol=1e-6)


def test_a_new_layer_gets_its_weights_shape_from_its_operator(prefix_norm):
    mx.set_dialect("1.9")

    class PrefixNorm(gluon.HybridBlock):
        def __init__(self):
            super().__init__()
            ramp = mx.init.Constant(nd.array(GAIN))
            self.gain = self.params.get("gain", shape=(0,), init=ramp, allow_deferred_init=True)

        def hybrid_forward(self, F, x, counts, gain):
            return F.PrefixNorm(x, gain, counts, F.ones(1))[0]

    layer = PrefixNorm()
    layer.initialize()
    layer.hybridize()
    assert_allclose(layer(nd.array(X), nd.array(COUNTS)).asnumpy(), EXPECTED, rtol=1e-6)


def test_a_new_operator_gets_its_precision(prefix_norm):
    # The squares of these overflow float16.
    halves = [nd.array(x, dtype="float16") for x in (100 * X, GAIN, COUNTS, [1])]
    assert onp.isinf(nd.PrefixNorm(*halves)[1].asnumpy()).all()
    amp.init("float16")
    y, _ = nd.PrefixNorm(*halves)
    assert y.dtype == onp.float32
    assert_allclose(y.asnumpy(), EXPECTED, rtol=1e-6)
    assert "PrefixNorm" in amp.list_fp32_ops("float16")


def test_a_new_operators_indices_are_not_rounded(prefix_norm):
    amp.init("float16", target_precision_ops=["PrefixNorm"])
    x = onp.zeros((1, 2049), "float32")
    x[0, -1] = 3  # counted only if 2049 is not rounded to float16's 2048
    _, norm = nd.PrefixNorm(nd.array(x), nd.ones(2049), nd.array([2049]), nd.ones(1))
    assert (norm.dtype, norm.asscalar()) == (onp.float16, 3)


def test_each_alias_is_a_function_of_nd():
    _ops.load_all()
    assert {alias: getattr(_operators.find(alias), "name", None) for alias in ALIASES} == ALIASES


def test_an_elementwise_operator_of_nd_commutes_with_transposing():
    x = nd.array([[0.2, 0.4, 0.6], [0.3, 0.5, 0.9]])
    checked = 0
    for operator in filter(None, map(_operators.find, dir(nd))):
        needed = [p for p in operator.parameters.values() if p.default is p.empty]
        needed = [p for p in needed if p.kind is not p.VAR_KEYWORD]
        if operator.kind is Kind.ELEMENTWISE and len(needed) == len(operator.possible_inputs) > 0:
            inputs = [x + i for i in range(len(needed))]
            transposed = operator.fn(*(given.T for given in inputs))
            assert_allclose(transposed.asnumpy().T, operator.fn(*inputs).asnumpy(), rtol=1e-6)
            checked += 1
    assert checked > 50
