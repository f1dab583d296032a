"""Seeding, and Poisson counts."""

from __future__ import annotations

from typing import Any

from gluonish._core.ir.array_type import DTypeLike, ShapeLike
from gluonish._core.runtime.device import Device
from gluonish.ndarray._drawing import POISSON, draw
from gluonish.numpy._ndarray import ndarray
from gluonish.numpy_extension.random import seed

__all__ = ["scalar_poisson", "seed", "tensor_poisson"]


def scalar_poisson(
    lam: float = 1,
    shape: ShapeLike = None,
    ctx: Device | None = None,
    dtype: DTypeLike = None,
    out: ndarray | None = None,
    name: str | None = None,
    *,
    device: Device | None = None,
) -> ndarray:
    """Poisson counts with mean ``lam``.

    Args:
        lam: the mean.

    Examples:
        >>> npx.scalar_poisson(4, shape=(2, 3)).shape
        (2, 3)
    """
    return draw(POISSON, (lam,), shape, dtype, out, device, ctx, ndarray)


def tensor_poisson(
    lam: Any,
    shape: ShapeLike = None,
    dtype: DTypeLike = None,
    out: ndarray | None = None,
    name: str | None = None,
) -> ndarray:
    """``shape`` Poisson counts for each of the means in ``lam``.

    Args:
        lam: an array of means.
        shape: that of each one's samples.

    Returns:
        The shape of ``lam``, and then ``shape``.

    Examples:
        >>> npx.tensor_poisson(np.array([1, 9]), shape=3).shape
        (2, 3)
    """
    return draw(POISSON, (lam,), shape, dtype, out, kind=ndarray)
