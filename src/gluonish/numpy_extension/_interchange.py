"""Arrays to and from NumPy and DLPack."""

from __future__ import annotations

from typing import Any

import numpy as onp

import gluonish.numpy as np
from gluonish._arrays import interchange
from gluonish._arrays.interchange import to_dlpack_for_read, to_dlpack_for_write

__all__ = ["from_dlpack", "from_numpy", "to_dlpack_for_read", "to_dlpack_for_write"]


def from_dlpack(dlpack: Any) -> np.ndarray:
    """Another library's array or a DLPack capsule, in the same memory if that is the host's.

    Args:
        dlpack: the array or the capsule.

    Examples:
        >>> import numpy
        >>> print(npx.from_dlpack(numpy.arange(3.0)))
        [0. 1. 2.]
    """
    return interchange.from_dlpack(dlpack, np.ndarray)


def from_numpy(ndarray: onp.ndarray, zero_copy: bool = True) -> np.ndarray:
    """A CPU array of the same dtype. With ``zero_copy``, the source becomes read-only.

    Args:
        ndarray: a NumPy array, contiguous in C's order.
        zero_copy: take its memory, and not a copy.

    Examples:
        >>> import numpy
        >>> print(npx.from_numpy(numpy.arange(3.0)).dtype)
        float64
    """
    return interchange.from_numpy(ndarray, zero_copy, np.ndarray)
