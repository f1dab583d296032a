"""Rules for elementwise operators, reductions and products."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from gluonish._export.mxnet.builder import Builder
from gluonish._export.mxnet.rules import Types, direct, is_fixed_number, rule, same
from gluonish._export.tensor import Tensor
from gluonish._ops import (
    arithmetic,
    blas,
    decompositions,
    products,
    reductions,
    solving,
    unary,
)

_UNARY = (
    *(unary.absolute, unary.arccos, unary.arccosh, unary.arcsin, unary.arcsinh, unary.arctan),
    *(unary.arctanh, unary.cbrt, unary.ceil, unary.cos, unary.cosh, unary.degrees, unary.erf),
    *(unary.erfinv, unary.exp, unary.expm1, unary.fix, unary.floor, unary.gamma, unary.gammaln),
    *(unary.log, unary.log10, unary.log1p, unary.log2, unary.negative, unary.radians),
    *(unary.rcbrt, unary.reciprocal, unary.relu, unary.rint, unary.round, unary.rsqrt),
    *(unary.sigmoid, unary.sign, unary.sin, unary.sinh, unary.softsign, unary.sqrt),
    *(unary.square, unary.tan, unary.tanh, unary.trunc, unary.stop_gradient, unary.round_ste),
    unary.sign_ste,
)
_BINARY = {
    arithmetic.add: "add",
    arithmetic.subtract: "sub",
    arithmetic.multiply: "mul",
    arithmetic.divide: "div",
    arithmetic.mod: "mod",
    arithmetic.power: "pow",
    arithmetic.maximum: "max",
    arithmetic.minimum: "min",
    arithmetic.hypot: "hypot",
}
_REDUCTIONS = {
    reductions.sum: "sum",
    reductions.prod: "prod",
    reductions.mean: "mean",
    reductions.max: "max",
    reductions.min: "min",
    reductions.nansum: "nansum",
    reductions.nanprod: "nanprod",
    reductions.var: "var",
    reductions.std: "std",
    reductions.norm: "norm",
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
    axes = reductions.reduced_axes(x, axis, rules, exclude)  # type: ignore[arg-type]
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


for _operator in _UNARY:
    rule(_operator)(functools.partial(_unary, _operator.name))
for _operator, _operation in _BINARY.items():
    rule(_operator)(functools.partial(_binary, _operation))
for _operator, _operation in _REDUCTIONS.items():
    rule(_operator)(functools.partial(_reduction, _operation))

for _operator in (
    arithmetic.elemwise_add,
    arithmetic.elemwise_sub,
    arithmetic.elemwise_mul,
    arithmetic.elemwise_div,
    unary.div_sqrt_dim,
    products.classic_dot,
    products.khatri_rao,
    reductions.moments,
    blas.extractdiag,
    blas.extracttrian,
    blas.makediag,
    blas.maketrian,
    blas.sumlogdiag,
    solving.inverse,
):
    same(_operator)
same(blas.gemm, "alpha", "beta")
for _operator in (blas.gemm2, blas.syrk, blas.trmm, blas.trsm):
    same(_operator, "alpha")
same(unary.hard_sigmoid, "alpha", "beta")
same(unary.smooth_l1, "scalar")
same(unary.quadratic, "a", "b", "c")
same(unary.multiply_gradient, "scalar")
same(unary.make_loss, "grad_scale", "valid_thresh")


def _determinant(op: str, b: Builder, out: Types, a: Tensor, **shaping: Any) -> Any:
    return direct(b, out, op, [a]) if a.dtype.kind == "f" else None


for _operator in (solving.det, solving.slogdet):
    rule(_operator)(functools.partial(_determinant, _operator.name))


@rule(decompositions.cholesky)
def _cholesky(b: Builder, out: Types, a: Tensor, *, lower: bool = True, rules: str = "") -> Any:
    return direct(b, out, "_linalg_potrf", [a]) if lower and a.dtype.kind == "f" else None


@rule(solving.solve)
def _solve(b: Builder, out: Types, a: Tensor, right: Tensor, *, rules: str = "") -> Any:
    if a.shape[:-1] != right.shape[: a.ndim - 1] or right.ndim > a.ndim:
        return None
    return direct(b, out, "_npi_solve", [b.cast(x, out[0].dtype) for x in (a, right)])


@rule(arithmetic.copysign)
def _copysign(b: Builder, out: Types, x: Any, y: Any, *, rules: str = "") -> Any:
    x, y = b.tensor(x, out[0].dtype), b.tensor(y, out[0].dtype)
    is_negative = b.binary("lt", y, 0)
    if out[0].is_float:  # or -0.0 would be missed
        is_negative = b.binary("max", is_negative, b.binary("lt", b.binary("div", 1, y), 0))
    size = b.unary("abs", x)
    return b.where(is_negative, b.unary("negative", size), size)


@rule(arithmetic.integer_power)
def _power(b: Builder, out: Types, x: Any, *, scalar: float, rules: str = "") -> Any:
    return _binary("pow", b, out, x, scalar)


@rule(unary.log_sigmoid)
def log_sigmoid(b: Builder, out: Types, x: Any, *, rules: str = "") -> Any:
    if not out[0].is_float:
        return None
    flipped = b.unary("negative", b.tensor(x, out[0].dtype))
    return b.unary("negative", b.unary("Activation", flipped, act_type="softrelu"))


@rule(unary.mish)
def mish(b: Builder, out: Types, x: Any, *, rules: str = "") -> Any:
    if not out[0].is_float:
        return None
    x = b.tensor(x, out[0].dtype)
    return b.binary("mul", x, b.unary("tanh", b.unary("Activation", x, act_type="softrelu")))


@rule(arithmetic.clip)
def _clip(b: Builder, out: Types, x: Any, low: Any, high: Any) -> Any:
    if not (out[0].is_float and is_fixed_number(low) and is_fixed_number(high)):
        return None
    return b.unary("clip", b.tensor(x, out[0].dtype), a_min=low, a_max=high)


@rule(products.batch_dot)
def _batch_dot(
    b: Builder, out: Types, *xs: Tensor, transpose_a: bool, transpose_b: bool, **storage: Any
) -> Any:
    if not out[0].is_float:
        return None
    operands = [b.cast(x, out[0].dtype) for x in xs]
    return direct(b, out, "batch_dot", operands, transpose_a=transpose_a, transpose_b=transpose_b)


@rule(unary.digamma)
def _digamma(b: Builder, out: Types, x: Any, *, rules: str = "") -> Tensor | None:
    return _unary("digamma", b, out, x) if b.version == "2.0" else None
