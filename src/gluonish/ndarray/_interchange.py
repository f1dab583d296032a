"""Arrays to and from NumPy and DLPack."""

from __future__ import annotations

from typing import Any

import numpy as onp

from gluonish._arrays import interchange
from gluonish._arrays.interchange import to_dlpack_for_read, to_dlpack_for_write
from gluonish.ndarray.ndarray import NDArray

__all__ = ["from_dlpack", "from_numpy", "to_dlpack_for_read", "to_dlpack_for_write"]


def from_dlpack(dlpack: Any) -> NDArray:
    """Another library's array or a DLPack capsule, in the same memory if that is the host's."""
    return interchange.from_dlpack(dlpack, NDArray)


def from_numpy(ndarray: onp.ndarray, zero_copy: bool = True, array_cls: type[Any] = NDArray) -> Any:
    """A CPU array of the same dtype. With ``zero_copy``, the source becomes read-only.

    Args:
        ndarray: a NumPy array, contiguous in C's order.
        zero_copy: take its memory, and not a copy.
        array_cls: the class of the result.

    Examples:
        >>> import numpy
        >>> print(nd.from_numpy(numpy.arange(3.0)).asnumpy())
        [0. 1. 2.]
    """
    return interchange.from_numpy(ndarray, zero_copy, array_cls)
