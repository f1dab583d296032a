"""Which arrays kernels take."""

from __future__ import annotations

import numpy as np
from jax import Array

from gluonish._core.ir.graph import Port
from gluonish._kernels.runtime import obstacle
from gluonish._ops.common import as_indices


def suit_kernels(*ports: Port) -> bool:
    """Whether these are float32 arrays of known sizes, none empty, on a machine that runs kernels.

    Ask this last, since the first yes loads LLVM.
    """
    for given in (port.type for port in ports):
        is_known = all(type(size) is int and size > 0 for size in given.shape)
        if given.device is None or given.dtype != np.float32 or not is_known:
            return False
    return obstacle() is None


def as_readable(positions: Array) -> Array:
    """Positions in a dtype that kernels read."""
    return positions if positions.dtype in ("float32", "int32", "int64") else as_indices(positions)
