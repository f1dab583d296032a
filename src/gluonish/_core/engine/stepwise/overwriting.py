"""Letting a routine change a large array in place, where nothing else can see that."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from gluonish._core.engine.borrowing import Loan

LEAST_BYTES = 1 << 15  # of an array that is not simply copied


def _holders(registers: list[Any], register: int) -> int:
    return sys.getrefcount(registers[register])


_ALONE = _holders([object()], 0)
# By the ids of arrays that may be overwritten, how many references to them will never be read.
Spent = Mapping[int, int]


def handed_over(registers: list[Any], given: Iterable[int]) -> Spent:
    """That for some registers, whose arrays the caller has from ``writable``."""
    return {id(registers[i]): _holders(registers, i) - _ALONE for i in given}


def writable(registers: list[Any], register: int, spent: Spent) -> Any:
    """The array in a register that is about to be freed, or else a copy of it."""
    if type(registers[register]) is list:  # a block's residuals
        return registers[register]
    if registers[register].nbytes < LEAST_BYTES:
        return registers[register].copy()
    others = _holders(registers, register) - _ALONE - spent.get(id(registers[register]), 0)
    array = registers[register]
    is_free = not others and array.flags.writeable and array.flags.c_contiguous
    return array if is_free and _owns_memory(array) else array.copy()


def _owns_memory(array: np.ndarray) -> bool:
    """NumPy's views all refer to the array that has the memory."""
    if type(array.base) is np.ndarray:
        return _holders([array.base], 0) == _ALONE + 1 and _owns_memory(array.base)
    return array.flags.owndata or type(array.base) is Loan
