"""Rules for elementwise operators, reductions, products and samplers."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from gluonish._export.mxnet.builder import Builder, Tensor, broadcast, known
from gluonish._export.mxnet.rules import RULES, Types, direct, is_fixed_number, rule, same
from gluonish._ops.reductions import reduced_axes

_UNARY = """
    abs arccos arccosh arcsin arcsinh arctan arctanh cbrt ceil cos cosh degrees erf erfinv exp
    expm1 fix floor gamma gammaln log log10 log1p log2 negative radians rcbrt reciprocal relu rint
    round rsqrt sigmoid sign sin sinh softsign sqrt square tan tanh trunc BlockGrad
    _contrib_round_ste _contrib_sign_ste
"""
_BINARY = {
    "_npi_add": "add",
    "_npi_subtract": "sub",
    "_npi_multiply": "mul",
    "_npi_true_divide": "div",
    "_npi_mod": "mod",
    "_npi_power": "pow",
    "_npi_maximum": "max",
    "_npi_minimum": "min",
    "_npi_hypot": "hypot",
}
_REDUCTIONS = {
    **{f"_npi_{name}": name for name in ("sum", "prod", "mean", "max", "min")},
    **{name: name for name in ("nansum", "nanprod")},
}


def _unary(op: str, b: Builder, out: Types, x: Any, *, rules: str = "") -> Tensor | None:
    return b.unary(op, b.tensor(x, out[0].dtype)) if out[0].is_float else None


def _binary(operation: str, b: Builder, out: Types, x: Any, y: Any, **dtype_rules: Any) -> Any:
    if not out[0].is_float:
        return None
    return b.binary(operation, b.tensor(x, out[0].dtype), b.tensor(y, out[0].dtype))


def _reduction(
    op: str,
    b: Builder,
    out: Types,
    x: Any,
    *others: Any,
    axis: Any = None,
    keepdims: bool = False,
    exclude: bool = False,
    rules: Any = "np",
    dtype: Any = None,
    ddof: Any = 0,
    **attrs: Any,
) -> Tensor | None:
    if not isinstance(x, Tensor) or not out[0].is_float or any(y is not None for y in others):
        return None
    axes = reduced_axes(x, axis, rules, exclude)  # type: ignore[arg-type]
    if ddof or not axes or attrs.pop("out_dtype", None):
        return None
    x = b.cast(x, np.promote_types(x.dtype if x.dtype.kind == "f" else np.float16, out[0].dtype))
    if op in ("var", "std"):
        deviations = b.binary("sub", x, b.reduce("mean", x, axes, keepdims=True))
        y = b.reduce("mean", b.unary("square", deviations), axes, keepdims)
        y = b.unary("sqrt", y) if op == "std" else y
    elif op == "norm":
        is_euclidean = attrs.get("ord", 2) == 2
        y = b.reduce("sum", b.unary("square" if is_euclidean else "abs", x), axes, keepdims)
        y = b.unary("sqrt", y) if is_euclidean else y
    else:
        y = b.reduce(op, x, axes, keepdims)
    return b.cast(b.reshape(y, out[0].shape), out[0].dtype)


RULES.update({name: functools.partial(_unary, name) for name in _UNARY.split()})
RULES.update({name: functools.partial(_binary, op) for name, op in _BINARY.items()})
for _name, _op in {**_REDUCTIONS, "_npi_var": "var", "_npi_std": "std", "norm": "norm"}.items():
    RULES[_name] = functools.partial(_reduction, _op)

for _name in ("add", "sub", "mul", "div"):
    same(f"elemwise_{_name}")
for _name in ("_contrib_div_sqrt_dim", "dot", "khatri_rao", "moments"):
    same(_name)
for _name in ("extractdiag", "extracttrian", "inverse", "makediag", "maketrian", "sumlogdiag"):
    same(f"_linalg_{_name}")
same("_linalg_gemm", "alpha", "beta")
for _name in ("gemm2", "syrk", "trmm", "trsm"):
    same(f"_linalg_{_name}", "alpha")
same("hard_sigmoid", "alpha", "beta")
same("smooth_l1", "scalar")
same("_contrib_quadratic", "a", "b", "c")
same("_contrib_gradientmultiplier", "scalar")
same("MakeLoss", "grad_scale", "valid_thresh")


def _determinant(op: str, b: Builder, out: Types, a: Tensor, **shaping: Any) -> Any:
    return direct(b, out, op, [a]) if a.dtype.kind == "f" else None


RULES.update({op: functools.partial(_determinant, op) for op in ("_linalg_det", "_linalg_slogdet")})


@rule("_linalg_potrf")
def _cholesky(b: Builder, out: Types, a: Tensor, *, lower: bool = True, rules: str = "") -> Any:
    return direct(b, out, "_linalg_potrf", [a]) if lower and a.dtype.kind == "f" else None


@rule("_npi_solve")
def _solve(b: Builder, out: Types, a: Tensor, right: Tensor, *, rules: str = "") -> Any:
    if a.shape[:-1] != right.shape[: a.ndim - 1] or right.ndim > a.ndim:
        return None
    return direct(b, out, "_npi_solve", [b.cast(x, out[0].dtype) for x in (a, right)])


@rule("_npi_copysign")
def _copysign(b: Builder, out: Types, x: Any, y: Any, *, rules: str = "") -> Any:
    x, y = b.tensor(x, out[0].dtype), b.tensor(y, out[0].dtype)
    is_negative = b.binary("lt", y, 0)
    if out[0].is_float:  # or -0.0 would be missed
        is_negative = b.binary("max", is_negative, b.binary("lt", b.binary("div", 1, y), 0))
    size = b.unary("abs", x)
    return b.where(is_negative, b.unary("negative", size), size)


@rule("_npi_power_scalar")
def _power(b: Builder, out: Types, x: Any, *, scalar: float, rules: str = "") -> Any:
    return _binary("pow", b, out, x, scalar)


@rule("log_sigmoid")
def log_sigmoid(b: Builder, out: Types, x: Any, *, rules: str = "") -> Any:
    if not out[0].is_float:
        return None
    flipped = b.unary("negative", b.tensor(x, out[0].dtype))
    return b.unary("negative", b.unary("Activation", flipped, act_type="softrelu"))


@rule("mish")
def mish(b: Builder, out: Types, x: Any, *, rules: str = "") -> Any:
    if not out[0].is_float:
        return None
    x = b.tensor(x, out[0].dtype)
    return b.binary("mul", x, b.unary("tanh", b.unary("Activation", x, act_type="softrelu")))


@rule("clip")
def _clip(b: Builder, out: Types, x: Any, low: Any, high: Any) -> Any:
    if not (out[0].is_float and is_fixed_number(low) and is_fixed_number(high)):
        return None
    return b.unary("clip", b.tensor(x, out[0].dtype), a_min=low, a_max=high)


@rule("batch_dot")
def _batch_dot(
    b: Builder, out: Types, *xs: Tensor, transpose_a: bool, transpose_b: bool, **storage: Any
) -> Any:
    if not out[0].is_float:
        return None
    operands = [b.cast(x, out[0].dtype) for x in xs]
    return direct(b, out, "batch_dot", operands, transpose_a=transpose_a, transpose_b=transpose_b)


def _noise(b: Builder, op: str, out: Any, parameters: Any, rules: str) -> list[Tensor]:
    """Standard samples of the result's shape, and the parameters ready to broadcast to them."""
    dtype = out.dtype if out.is_float else np.float32
    like = broadcast(b.aligned(known(0, dtype), len(out.shape)), out.shape)
    tensors = [b.tensor(x, dtype) for x in parameters]
    if rules == "nd":
        own = max(x.ndim for x in tensors)
        tensors = [b.reshape(x, x.shape + (1,) * (like.ndim - own)) for x in tensors]
    return [b.call(op, [like], out.shape, dtype), *tensors]


@rule("_npi_normal")
def _normal(b: Builder, out: Types, *parameters: Any, rules: str = "np", **shaping: Any) -> Tensor:
    noise, loc, scale = _noise(b, "_random_normal_like", out[0], parameters, rules)
    sample = b.cast(b.binary("add", b.binary("mul", noise, scale), loc), out[0].dtype)
    return b.unary("BlockGrad", sample) if rules == "nd" else sample


@rule("_npi_uniform")
def _uniform(b: Builder, out: Types, *bounds: Any, rules: str = "np", **shaping: Any) -> Tensor:
    noise, low, high = _noise(b, "_random_uniform_like", out[0], bounds, rules)
    sample = b.binary("add", b.binary("mul", noise, b.binary("sub", high, low)), low)
    return b.cast(b.unary("BlockGrad", sample), out[0].dtype)
