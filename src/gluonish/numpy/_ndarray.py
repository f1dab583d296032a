"""The ``np.ndarray`` class."""

from __future__ import annotations

from typing import Any, Self

import numpy as onp

import gluonish.numpy as np
from gluonish._arrays.base import BaseArray
from gluonish._core.array_type import DTypeLike
from gluonish._core.dialect import is_legacy
from gluonish._core.errors import MXNetValueError

_MODERN: dict[str, Any] = {}
_LEGACY: dict[str, Any] = {"rules": "np1"}


def rules() -> dict[str, Any]:
    """The attributes that give an operator the dtype rules of the dialect's ``np``."""
    return _LEGACY if is_legacy() else _MODERN


def _one_or_many(sizes: tuple[Any, ...]) -> Any:
    return sizes[0] if len(sizes) == 1 else sizes


class ndarray(BaseArray, face="np"):
    """An array with NumPy's interface, on a device. Make one with ``np.array`` and its kin."""

    __slots__ = ()
    __module__ = "gluonish.numpy"

    _rules = staticmethod(rules)

    def item(self) -> Any:
        """The one element as a Python number."""
        if self.size != 1:
            raise MXNetValueError("only an array of one element is a number.", got=self.shape)
        return self._host().item()

    def tolist(self) -> Any:
        """The elements as nested lists of Python numbers."""
        return self._host().tolist()

    def astype(self, dtype: DTypeLike, *, copy: bool = True) -> Self:
        """The elements converted to ``dtype``; floats become integers by truncation."""
        return self._converted(dtype, copy)

    def reshape(self, *shape: Any) -> ndarray:
        """A copy with a new shape, given as one tuple or as separate sizes."""
        return np.reshape(self, _one_or_many(shape))

    def transpose(self, *axes: Any) -> ndarray:
        """A copy with the axes in the given order, by default reversed."""
        return np.transpose(self, _one_or_many(axes) if axes else None)

    @property
    def T(self) -> ndarray:
        """A copy with the axes reversed."""
        return np.transpose(self)

    def sum(
        self, axis: Any = None, dtype: DTypeLike = None, out: Any = None, keepdims: bool = False
    ) -> ndarray:
        """See ``np.sum``."""
        return np.sum(self, axis, dtype, out, keepdims)

    def mean(
        self, axis: Any = None, dtype: DTypeLike = None, out: Any = None, keepdims: bool = False
    ) -> ndarray:
        """See ``np.mean``."""
        return np.mean(self, axis, dtype, out, keepdims)

    def max(self, axis: Any = None, out: Any = None, keepdims: bool = False) -> ndarray:
        """See ``np.max``."""
        return np.max(self, axis, out, keepdims)

    def argmax(self, axis: Any = None, out: Any = None, keepdims: bool = False) -> ndarray:
        """See ``np.argmax``."""
        return np.argmax(self, axis, out, keepdims)

    def __matmul__(self, other: Any) -> ndarray:
        return np.matmul(self, other)

    def __float__(self) -> float:
        return float(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __array__(self, dtype: DTypeLike = None, copy: bool | None = None) -> onp.ndarray:
        return onp.array(self._host(), dtype, order="C")

    def __repr__(self) -> str:
        text = onp.array2string(self._host(), separator=", ", prefix="array(")
        unmarked = self.dtype in (onp.float32, onp.bool_)
        return f"array({text})" if unmarked else f"array({text}, dtype={self.dtype})"

    def __str__(self) -> str:
        return str(self._host())
