"""Telling numbers that XLA on a CPU would flush to zero, such as the 1e-40 in ``log(p + 1e-40)``.

No option stops that. So a call that is given one runs in NumPy, and so does each call that reads
its result, for as long as the results hold such numbers.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from gluonish._core.base.errors import UnsupportedError
from gluonish._core.ir.array_type import BFLOAT16

_SINGLE, _DOUBLE = np.finfo(np.float32), np.finfo(np.float64)
_LEAST_NORMAL = {
    np.dtype(np.float32): float(_SINGLE.tiny),
    BFLOAT16: float(_SINGLE.tiny),
    np.dtype(np.float64): float(_DOUBLE.tiny),
}
_NORMAL, _VANISHING = float(_SINGLE.tiny), float(_SINGLE.smallest_subnormal) / 2


def is_subnormal(number: float) -> bool:
    """Whether a Python float is subnormal in float32 or in float64."""
    size = abs(number)
    return size < _NORMAL and (size > _VANISHING or 0 < size < float(_DOUBLE.tiny))


def flushing_error(name: str) -> UnsupportedError:
    """The error for handing such a number to XLA, with no engine around to spare it."""
    return UnsupportedError(
        f"{name} uses a subnormal number, which XLA would flush to zero.",
        fix="use a constant of at least 1.2e-38",
    )


def holds_subnormals(given: Any) -> bool:
    """Whether a NumPy array or an operator's attribute is or contains a subnormal number."""
    if type(given) is float:
        return is_subnormal(given)
    if type(given) is tuple:
        return any(map(holds_subnormals, given))
    if type(given) is not np.ndarray:
        return getattr(given, "holds_subnormals", False)
    least = _LEAST_NORMAL.get(given.dtype)
    return least is not None and bool(((np.abs(given) < least) & (given != 0)).any())
