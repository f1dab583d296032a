"""Matrix and tensor products."""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gluonish._core.base.errors import MXNetError, MXNetValueError, check_choice
from gluonish._core.ir.array_type import DTypeLike, is_half
from gluonish._core.ir.registry import op
from gluonish._core.ir.traits import ByDialect, Kind, Precision
from gluonish._ops.arithmetic import multiply
from gluonish._ops.common import (
    Rules,
    broadcast_shape,
    cast,
    check_axes,
    check_axis,
    promote,
    widened,
)
from gluonish._ops.half import gradients_in_float32

_FORWARD_STYPES = (None, "default", "csr", "row_sparse")


def check_inner_sizes(a: jax.Array, b: jax.Array, a_axis: int, b_axis: int) -> None:
    """Refuse to sum products over two axes of different lengths."""
    if a.shape[a_axis] != b.shape[b_axis]:
        raise MXNetValueError(
            "the inner sizes differ.",
            expected=f"axis {a_axis % a.ndim} of the first operand as long as "
            f"axis {b_axis % b.ndim} of the second",
            got=f"shapes {a.shape} and {b.shape}",
            fix="transpose or reshape an operand",
        )


def _check_rank(least: int, *operands: jax.Array, fix: str = "") -> None:
    if any(x.ndim < least for x in operands):
        raise MXNetValueError(
            "an operand has too few axes.",
            expected=f"{least} or more",
            got="shapes " + " and ".join(str(x.shape) for x in operands),
            fix=fix,
        )


def contract(
    a: jax.Array, b: jax.Array, a_axes: Sequence[int], b_axes: Sequence[int], batch: int = 0
) -> jax.Array:
    """The sum of products over pairs of axes, for each index of the first ``batch`` axes."""
    for a_axis, b_axis in zip(a_axes, b_axes, strict=True):
        check_inner_sizes(a, b, a_axis, b_axis)
    summed = check_axes(a_axes, a.ndim), check_axes(b_axes, b.ndim)
    return jax.lax.dot_general(a, b, (summed, (range(batch), range(batch))))


@op("_npi_dot", kind=Kind.PRODUCT)
def dot(a: jax.Array, b: jax.Array) -> jax.Array:
    a, b = promote(a, b)
    return contract(a, b, [-1], [-min(2, b.ndim)]) if a.ndim and b.ndim else multiply(a, b)


@op(
    "_npi_matmul",
    kind=Kind.PRODUCT,
    precision=ByDialect(legacy=Precision.WIDEST, modern=Precision.HALF),
)
def matmul(a: jax.Array, b: jax.Array) -> jax.Array:
    _check_rank(1, a, b, fix="use * to multiply by a scalar")
    check_inner_sizes(a, b, -1, -min(2, b.ndim))
    broadcast_shape(a.shape[:-2], b.shape[:-2])
    return jnp.matmul(*promote(a, b))


@op("dot", kind=Kind.PRODUCT)
def classic_dot(
    lhs: jax.Array,
    rhs: jax.Array,
    *,
    transpose_a: bool = False,
    transpose_b: bool = False,
    forward_stype: str | None = None,
) -> jax.Array:
    check_choice("forward_stype", forward_stype, _FORWARD_STYPES)
    _check_rank(1, lhs, rhs, fix="use * to multiply by a scalar")
    lhs, rhs = promote(lhs, rhs, rules="nd")
    return jnp.atleast_1d(
        contract(lhs, rhs, [0 if transpose_a else -1], [-1 if transpose_b else 0])
    )


@op("batch_dot")
def batch_dot(
    lhs: jax.Array,
    rhs: jax.Array,
    *,
    transpose_a: bool = False,
    transpose_b: bool = False,
    forward_stype: str | None = None,
    rules: Rules = "nd",
) -> jax.Array:
    check_choice("forward_stype", forward_stype, _FORWARD_STYPES[:2])
    _check_rank(3, lhs, rhs, fix="use dot for two matrices")
    if lhs.shape[:-2] != rhs.shape[:-2]:
        raise MXNetError(
            "the batch sizes differ.",
            expected="shapes that agree in all but the last two axes",
            got=f"shapes {lhs.shape} and {rhs.shape}",
            fix="use np.matmul, which broadcasts",
        )
    lhs, rhs = promote(lhs, rhs, rules=rules)
    return contract(
        lhs, rhs, [-2 if transpose_a else -1], [-1 if transpose_b else -2], lhs.ndim - 2
    )


@op("_npi_tensordot")
def tensordot(
    a: jax.Array, b: jax.Array, *, a_axes_summed: Sequence[int], b_axes_summed: Sequence[int]
) -> jax.Array:
    if not (a.ndim and b.ndim):  # MXNet just scales by a 0-d array, whatever the axes
        a_axes_summed = b_axes_summed = ()
    a_axes, b_axes = check_axes(a_axes_summed, a.ndim), check_axes(b_axes_summed, b.ndim)
    if len(a_axes) != len(b_axes):
        raise MXNetValueError(
            "the axes to sum over do not pair up.", got=f"{a_axes_summed} and {b_axes_summed}"
        )
    a, b = promote(a, b)
    return contract(a, b, a_axes, b_axes)


@op("_npi_inner")
def inner(a: jax.Array, b: jax.Array) -> jax.Array:
    a, b = promote(a, b)
    return contract(a, b, [-1], [-1]) if a.ndim and b.ndim else multiply(a, b)


@op("_npi_outer")
@gradients_in_float32
def outer(a: jax.Array, b: jax.Array) -> jax.Array:
    a, b = promote(a, b)
    return a.ravel()[:, None] * b.ravel()


@op("_npi_vdot")
def vdot(a: jax.Array, b: jax.Array) -> jax.Array:
    if a.size != b.size:
        raise MXNetValueError("the sizes differ.", got=f"shapes {a.shape} and {b.shape}")
    a, b = promote(a, b)
    return contract(a.ravel(), b.ravel(), [0], [0])


@op("_npi_vecdot")
def vecdot(a: jax.Array, b: jax.Array, *, axis: int = -1) -> jax.Array:
    a, b = (jnp.moveaxis(x, check_axis(axis, x.ndim), -1) for x in promote(a, b))
    check_inner_sizes(a, b, -1, -1)
    return matmul(a[..., None, :], b[..., None])[..., 0, 0]


@op("_npi_multi_dot")
def multi_dot(*arrays: jax.Array) -> jax.Array:
    if len(arrays) == 2:
        return dot(*arrays)
    ranks = [x.ndim for x in arrays]
    if len(arrays) < 2 or set(ranks[1:-1]) != {2} or not set(ranks) <= {1, 2}:
        raise MXNetValueError(
            "this is not a chain of matrices.",
            expected="two or more, of which only the first and the last may be vectors",
            got=f"shapes {[x.shape for x in arrays]}",
        )
    for a, b in itertools.pairwise(arrays):
        check_inner_sizes(a, b, -1, 0)
    return jnp.linalg.multi_dot(promote(*arrays))


@op("_npi_kron")
@gradients_in_float32
def kron(a: jax.Array, b: jax.Array) -> jax.Array:
    return jnp.kron(*promote(a, b))


@op("khatri_rao", precision=Precision.FULL)
@gradients_in_float32
def khatri_rao(*matrices: jax.Array) -> jax.Array:
    if not matrices or any(x.ndim != 2 or x.shape[1] != matrices[0].shape[1] for x in matrices):
        raise MXNetError(
            "the operands do not fit.",
            expected="one or more matrices with the same number of columns",
            got=f"shapes {[x.shape for x in matrices]}",
        )
    return functools.reduce(
        lambda a, b: (a[:, None] * b).reshape(a.shape[0] * b.shape[0], b.shape[1]),
        promote(*matrices, rules="nd"),
    )


@op("_npi_cross")
@gradients_in_float32
def cross(
    a: jax.Array, b: jax.Array, *, axisa: int = -1, axisb: int = -1, axisc: int = -1
) -> jax.Array:
    a, b = promote(a, b)
    a = jnp.moveaxis(a, check_axis(axisa, a.ndim), -1)
    b = jnp.moveaxis(b, check_axis(axisb, b.ndim), -1)
    if a.shape[-1] not in (2, 3) or b.shape[-1] not in (2, 3):
        raise MXNetValueError(
            "these vectors have no cross product.",
            expected="lengths of 2 or 3",
            got=f"{a.shape[-1]} and {b.shape[-1]}",
        )
    broadcast_shape(a.shape[:-1], b.shape[:-1])
    (a0, a1, *a2), (b0, b1, *b2) = jnp.unstack(a, axis=-1), jnp.unstack(b, axis=-1)
    normal = a0 * b1 - a1 * b0
    if not (a2 or b2):
        return normal
    az, bz = sum(a2), sum(b2)  # a vector in the plane has no third component
    parts = [a1 * bz - az * b1, az * b0 - a0 * bz, normal]
    return jnp.stack(parts, check_axis(axisc, normal.ndim + 1))


@op("_npi_trace", precision=Precision.FULL)
def trace(a: jax.Array, *, offset: int = 0, axis1: int = 0, axis2: int = 1) -> jax.Array:
    _check_rank(2, a)
    a = jnp.moveaxis(a, check_axes((axis1, axis2), a.ndim), (-2, -1))
    on_diagonal = jnp.eye(a.shape[-2], a.shape[-1], offset, bool)
    total = jnp.where(on_diagonal, widened(a), 0).sum((-2, -1))
    return total if a.dtype == bool else cast(total, a.dtype)


_TERM = r"[a-zA-Z]*(?:\.\.\.)?[a-zA-Z]*"


def _check_subscripts(subscripts: str, operands: Sequence[jax.Array]) -> None:
    def refuse(problem: str, fix: str = "") -> MXNetError:
        shapes = ", ".join(str(x.shape) for x in operands)
        return MXNetValueError(problem, got=f"{subscripts!r} for shapes {shapes}", fix=fix)

    if not re.fullmatch(f"{_TERM}(?:,{_TERM})*(?:->{_TERM})?", subscripts):
        raise refuse("malformed subscripts.", "write letters for axes, as in 'ij,...jk->...ik'")
    inputs, arrow, output = subscripts.partition("->")
    terms = inputs.split(",")
    if len(terms) != len(operands):
        raise refuse(f"the subscripts are for {len(terms)} operand(s).")
    sizes: dict[str, Any] = {}
    batches = []
    for term, x in zip(terms, operands, strict=True):
        head, dots, tail = term.partition("...")
        spare = x.ndim - len(head + tail)
        if spare < 0 or (spare and not dots):
            raise refuse(f"{term!r} does not fit an operand with {x.ndim} axes.")
        batches.append(x.shape[len(head) : len(head) + spare])
        named = [
            *zip(head + tail, x.shape[: len(head)] + x.shape[len(head) + spare :], strict=True)
        ]
        for label, size in named:
            if size != dict(named)[label] or (size != 1 and sizes.setdefault(label, size) != size):
                raise refuse(f"the axes named {label!r} differ in length.")
    labels = output.replace("...", "")
    if len(set(labels)) < len(labels) or not set(labels) <= set(inputs):
        raise refuse("each output letter must appear once, and in an input.")
    if broadcast_shape(*batches) and arrow and "..." not in output:
        raise refuse("the axes that '...' stands for have no place in the output.", "add '...'")


@op("_npi_einsum", precision=ByDialect(legacy=Precision.WIDEST, modern=Precision.HALF))
def einsum(*operands: jax.Array, subscripts: str, dtype: DTypeLike = None) -> jax.Array:
    subscripts = subscripts.replace(" ", "")
    _check_subscripts(subscripts, operands)
    arrays = promote(*operands) if dtype is None else [cast(x, dtype) for x in operands]
    wide = np.float32 if is_half(arrays[0]) else None
    return cast(jnp.einsum(subscripts, *arrays, preferred_element_type=wide), arrays[0].dtype)
