"""What the random namespaces share: sizing and placing the samples."""

from __future__ import annotations

import numbers
from typing import Any

import numpy as np

from gluonish._core.base.dialect import default_float
from gluonish._core.base.errors import MXNetTypeError, MXNetValueError
from gluonish._core.ir.array_type import DTypeLike, Shape, ShapeLike, as_dtype, as_shape, as_sizes
from gluonish._core.ir.registry import Op
from gluonish._core.runtime.device import Device, resolve
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops import choosing, sampling
from gluonish.numpy._ndarray import ndarray, rules

# MXNet's other samplers stay float32 under ``set_np(dtype=True)``.
_FOLLOW_DEFAULT_DTYPE = {
    sampling.uniform,
    sampling.normal,
    sampling.lognormal,
    sampling.gamma,
    sampling.beta,
    sampling.chisquare,
    sampling.fisher,
}


def placement(device: Any, ctx: Any, out: Any = None) -> Device | None:
    """The device that was asked for; None leaves it to the parameters, or to the current one."""
    if device is None and ctx is None:
        return getattr(out, "device", None)
    return resolve(device, ctx)


def draw(
    sampler: Op,
    *parameters: Any,
    size: ShapeLike,
    dtype: DTypeLike = None,
    device: Device | None,
    ctx: Device | None,
    out: ndarray | None = None,
) -> ndarray:
    """An ``np`` array of samples. ``out`` supplies the size, dtype and device that are not given."""
    if size is None:
        size = getattr(out, "shape", None)
    else:
        size = as_sizes(size)
        as_shape(size[1:] if size[:1] == (-2,) else size)
    usual = default_float() if sampler in _FOLLOW_DEFAULT_DTYPE else np.float32
    return invoke(
        sampler,
        *parameters,
        size=size,
        dtype=as_dtype(dtype, getattr(out, "dtype", usual)),
        device=placement(device, ctx, out),
        kind=ndarray,
        out=out,
        **rules(),
    )


def integers(low: Any, high: Any, shape: Shape, dtype: np.dtype, **where: Any) -> Any:
    """Integers from ``low`` up to ``high``; ``where`` is ``invoke``'s kind, device and out."""
    if dtype.kind not in "iu":
        raise MXNetTypeError("randint needs an integer dtype.", got=dtype)
    if not (isinstance(low, numbers.Integral) and isinstance(high, numbers.Integral)):
        raise MXNetTypeError("randint's bounds must be integers.", got=f"{low!r} and {high!r}")
    low, high, limits = int(low), int(high), np.iinfo(dtype)
    if not limits.min <= low < high <= limits.max + 1:
        raise MXNetValueError(
            "bad range for randint.",
            expected=f"{limits.min} <= low < high <= {limits.max + 1}, for {dtype}",
            got=f"low={low}, high={high}",
        )
    # The operator counts modulo the word size, and Python numbers reach it as int64.
    bounds = ((bound + 2**63) % 2**64 - 2**63 for bound in (low, high))
    return invoke(choosing.randint, *bounds, shape=shape, dtype=dtype, **where)
