"""Keeping what a function works out from its sizes alone, such as a triangle's mask, between its runs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

_MOST_BYTES = 16 << 20  # in all
_MOST_BYTES_EACH = 2 << 20  # beside larger arrays, the work on the operands takes the time
_OVERHEAD = 1 << 12  # bytes that an entry counts for at least


class _Store:
    """The results of such functions, by the function and the sizes. It is emptied when it is full."""

    def __init__(self) -> None:
        self._kept: dict[Any, Sequence[np.ndarray]] = {}
        self._bytes = 0

    def get(self, function: Callable[..., Sequence[np.ndarray]], *sizes: int) -> Sequence[Any]:
        """``function(*sizes)``, whose arrays nobody may change."""
        if (arrays := self._kept.get(key := (function, sizes))) is not None:
            return arrays
        arrays = function(*sizes)
        if (size := _OVERHEAD + sum(x.nbytes for x in arrays)) <= _MOST_BYTES_EACH:
            for array in arrays:
                array.flags.writeable = False
            if self._bytes + size > _MOST_BYTES:
                self._kept, self._bytes = {}, 0
            self._kept[key], self._bytes = arrays, self._bytes + size
        return arrays


constants = _Store().get
