"""Operators that act on each element."""

from __future__ import annotations

import functools
from typing import Any

import jax
import jax.numpy as jnp

from gluonish import ndarray as nd, numpy as np
from gluonish._core.ir.traits import Kind
from gluonish._core.tracing.dispatch import CAST, invoke
from gluonish._ops.nn.activations import gelu_tanh
from gluonish.symbol._onnx.rules import DTYPES, dtype_for, in_jax, rule

_each = functools.partial(in_jax, kind=Kind.ELEMENTWISE)
_UNARY = {
    **{name.title(): name for name in "ceil cos cosh exp expm1 floor log sin sinh".split()},  # noqa: SIM905
    **{name.title(): name for name in ("sqrt", "tan", "tanh", "reciprocal")},
    **{f"A{name}": f"arc{name}" for name in ("cos", "cosh", "sin", "sinh", "tan", "tanh")},
    "Abs": "absolute",
    "Log1p": "log1p",
    "Neg": "negative",
    "Not": "logical_not",
    "IsNaN": "isnan",
    "BitwiseNot": "invert",
}
_BINARY = {
    "Add": "add",
    "Sub": "subtract",
    "Mul": "multiply",
    "Equal": "equal",
    "Less": "less",
    "Greater": "greater",
    "LessOrEqual": "less_equal",
    "GreaterOrEqual": "greater_equal",
    **{name: f"logical_{name.lower()}" for name in ("And", "Or", "Xor")},
    **{f"Bitwise{name}": f"bitwise_{name.lower()}" for name in ("And", "Or", "Xor")},
}
for _name, _ours in _UNARY.items():
    rule(_name)(functools.partial(lambda f, x, /: f(x), getattr(np, _ours)))
for _name, _ours in _BINARY.items():
    rule(_name)(functools.partial(lambda f, a, b, /: f(a, b), getattr(np, _ours)))
for _name, _ours in {"Max": "maximum", "Min": "minimum", "Sum": "add"}.items():
    rule(_name)(functools.partial(lambda f, /, *xs: functools.reduce(f, xs), getattr(np, _ours)))
for _name, _ours in {"Sigmoid": "sigmoid", "Softplus": "softrelu", "Softsign": "softsign"}.items():
    rule(_name)(functools.partial(lambda kind, x, /: nd.Activation(x, act_type=kind), _ours))

rule("Identity", "Held")(lambda x: x)  # the input of the second is an array that is not learnt
rule("Erf")(lambda x: nd.erf(x))
rule("Relu")(lambda x: nd.relu(x))
rule("LeakyRelu")(lambda x, alpha=0.01: nd.LeakyReLU(x, slope=alpha))
rule("Elu")(lambda x, alpha=1.0: nd.LeakyReLU(x, act_type="elu", slope=alpha))
rule("Where")(lambda condition, a, b: np.where(condition, a, b))
rule("Mean")(lambda *xs: np.true_divide(functools.reduce(np.add, xs), len(xs)))
rule("Round")(_each(lambda x: jnp.round(x)))
rule("Sign")(_each(lambda x: jnp.sign(x)))
rule("BitCast", to=DTYPES)(_each(lambda x, *, to: x.view(dtype_for(to))))
_divide_integers = _each(lambda a, b: jax.lax.div(*jnp.broadcast_arrays(a, b.astype(a.dtype))))


def _is_integer(x: Any) -> bool:
    return bool(x._type.dtype.kind in "iu")


@rule("Div")
def _divide(a: Any, b: Any) -> Any:
    return _divide_integers(a, b) if _is_integer(a) else np.true_divide(a, b)


@rule("Pow")
def _power(base: Any, exponent: Any) -> Any:
    if base._type.is_float:
        return np.power(base, cast(exponent, base._type.dtype))
    return _power_of_integers(base, exponent)


@_each
def _power_of_integers(base: jax.Array, exponent: jax.Array) -> jax.Array:
    if exponent.dtype.kind in "iu":
        whole = jnp.power(base, jnp.abs(exponent).astype(base.dtype))
        return jnp.where((exponent < 0) & (jnp.abs(base) != 1), 0, whole)
    return jnp.power(base.astype(float), exponent.astype(float)).astype(base.dtype)


@rule("Mod", fmod=(0, 1))
@_each
def _remainder(a: jax.Array, b: jax.Array, *, fmod: int = 0) -> jax.Array:
    if fmod or a.dtype.kind in "iu":
        return jnp.fmod(a, b) if fmod else jnp.mod(a, b)
    return jnp.copysign(jnp.mod(a, b), b)


@rule("BitShift", direction=("LEFT", "RIGHT"))
@_each
def _shift(x: jax.Array, by: jax.Array, *, direction: str) -> jax.Array:
    is_within = (by >= 0) & (by < 8 * x.dtype.itemsize)
    if direction == "LEFT":
        return jnp.where(is_within, x << by, 0)
    return jnp.where(is_within, x >> by, -(x < 0).astype(x.dtype))


@rule("Shrink")
@_each
def _shrink(x: jax.Array, *, bias: float = 0.0, lambd: float = 0.5) -> jax.Array:
    return jnp.where(x < -lambd, x + bias, jnp.where(x > lambd, x - bias, 0)).astype(x.dtype)


@rule("IsInf")
@_each
def _is_infinite(x: jax.Array, *, detect_negative: int = 1, detect_positive: int = 1) -> jax.Array:
    return ((x == jnp.inf) & bool(detect_positive)) | ((x == -jnp.inf) & bool(detect_negative))


@rule("Gelu", approximate=("none", "tanh"))
def _gelu(x: Any, *, approximate: str = "none") -> Any:
    return invoke(gelu_tanh, x) if approximate == "tanh" else nd.LeakyReLU(x, act_type="gelu")


@rule("Clip")
def _clip(x: Any, min: Any = None, max: Any = None) -> Any:
    x = x if min is None else np.maximum(x, min)
    return x if max is None else np.minimum(x, max)


def cast(x: Any, dtype: Any) -> Any:
    """``x`` in a dtype, which it may have already."""
    return x if x._type.dtype == dtype else invoke(CAST, x, dtype=dtype)


# The other attributes are for floats of 8 bits.
rule("Cast", to=DTYPES)(lambda x, *, to, saturate=1, round_mode="": cast(x, dtype_for(to)))
rule("CastLike")(lambda x, like, *, saturate=1, round_mode="": cast(x, like._type.dtype))


@rule("Dropout", values="ratio training_mode")
def _dropout(
    x: Any, ratio: Any = None, training_mode: Any = None, *, outputs: int, seed: int = 0
) -> Any:
    """It drops when the network is trained here, whatever the file says."""
    ratio = 0.5 if ratio is None else ratio
    if outputs == 1:
        return nd.Dropout(x, ratio)
    scales = nd.Dropout(np.ones_like(x), ratio)
    return np.multiply(x, scales), np.not_equal(scales, 0)
