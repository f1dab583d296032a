"""Switching NumPy's semantics on and off."""

from __future__ import annotations

from gluonish._core.dialect import NpSemantics, np_semantics, set_np_semantics
from gluonish._core.errors import MXNetValueError

__all__ = ["is_np_array", "is_np_shape", "reset_np", "set_np"]


def set_np(shape: bool = True, array: bool = True, dtype: bool = False) -> None:
    """Turn on 0-d and empty shapes, ``np`` arrays in Gluon, and float64 as the default dtype."""
    if array and not shape:
        raise MXNetValueError("np arrays need np shapes.", fix="pass shape=True")
    set_np_semantics(NpSemantics(bool(shape), bool(array), bool(dtype)))


def reset_np() -> None:
    """Go back to the classic semantics."""
    set_np(shape=False, array=False, dtype=False)


def is_np_array() -> bool:
    """Whether Gluon hands out ``np`` arrays."""
    return np_semantics().array


def is_np_shape() -> bool:
    """Whether 0-d and empty shapes are on."""
    return np_semantics().shape
