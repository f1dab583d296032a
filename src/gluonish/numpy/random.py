"""Random samples as ``np`` arrays."""

from __future__ import annotations

from typing import Any

from gluonish._core import rng
from gluonish._core.array import invoke
from gluonish._core.array_type import DTypeLike, ShapeLike, as_dtype, as_shape
from gluonish._core.device import Device, resolve
from gluonish._core.dialect import default_float
from gluonish._ops import sampling
from gluonish.numpy._ndarray import ndarray

__all__ = ["normal", "seed", "uniform"]


def seed(seed_state: int, device: Device | str = "all", *, ctx: Device | str | None = None) -> None:
    """Seed the random numbers of every device, or of one."""
    device = device if ctx is None else ctx
    rng.seed(seed_state, None if device == "all" else resolve(device))


def uniform(
    low: Any = 0.0,
    high: Any = 1.0,
    size: ShapeLike = None,
    dtype: DTypeLike = None,
    device: Device | None = None,
    out: ndarray | None = None,
    *,
    ctx: Device | None = None,
) -> ndarray:
    """Samples spread evenly over ``[low, high)``."""
    size, dtype = None if size is None else as_shape(size), as_dtype(dtype, default_float())
    return invoke(
        sampling.uniform,
        low,
        high,
        size=size,
        dtype=dtype,
        device=resolve(device, ctx),
        kind=ndarray,
        out=out,
    )


def normal(
    loc: Any = 0.0,
    scale: Any = 1.0,
    size: ShapeLike = None,
    dtype: DTypeLike = None,
    device: Device | None = None,
    out: ndarray | None = None,
    *,
    ctx: Device | None = None,
) -> ndarray:
    """Samples from a Gaussian with mean ``loc`` and standard deviation ``scale``."""
    size, dtype = None if size is None else as_shape(size), as_dtype(dtype, default_float())
    return invoke(
        sampling.normal,
        loc,
        scale,
        size=size,
        dtype=dtype,
        device=resolve(device, ctx),
        kind=ndarray,
        out=out,
    )
