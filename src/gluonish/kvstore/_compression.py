"""Gradient compression: each element becomes -1, 0 or 1 steps, and the error is carried over."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gluonish._core.base.errors import MXNetTypeError, MXNetValueError, check_choice
from gluonish._core.base.pickling import tagged
from gluonish._core.ir.registry import Op
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops.common import widened


def _quantize(
    *arrays: jax.Array, count: int, one_bit: bool, threshold: float, dtype: np.dtype
) -> list[jax.Array]:
    """The levels of ``count`` gradients, and then their new residuals."""
    levels, residuals = [], []
    for gradient, residual in zip(arrays[:count], arrays[count:], strict=True):
        owed = residual + widened(gradient)
        if one_bit:
            level, step = jnp.where(owed > threshold, 1, -1), 1.0
        else:
            level, step = jnp.where(jnp.abs(owed) >= threshold, jnp.sign(owed), 0), threshold
        levels.append(level.astype(dtype))
        residuals.append(owed - step * level.astype(owed.dtype))
    return [*levels, *residuals]


def _dequantize(*levels: jax.Array, step: float, dtypes: tuple[np.dtype, ...]) -> list[jax.Array]:
    return [x.astype(dtype) * step for x, dtype in zip(levels, dtypes, strict=True)]


_QUANTIZE = Op("_quantize", _quantize, writes=lambda a: range(a["count"], 2 * a["count"]))
_DEQUANTIZE = Op("_dequantize", _dequantize)


@tagged("gluonish.kvstore:compression")
class Compression:
    """The settings of ``set_gradient_compression``, and their arithmetic."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        if not isinstance(settings, Mapping):
            raise MXNetTypeError(
                "bad compression_params.",
                expected='a dict, such as {"type": "2bit", "threshold": 0.5}',
                got=repr(settings),
            )
        for name in settings:
            check_choice("compression setting", name, ("type", "threshold"))
        self._type = check_choice("compression type", settings.get("type"), ("2bit", "1bit"))
        given = settings.get("threshold", 0.5)
        try:
            self._threshold = float(given)
        except (TypeError, ValueError):
            self._threshold = math.nan
        if not math.isfinite(self._threshold) or (self._type == "2bit" and self._threshold <= 0):
            expected = "a positive number" if self._type == "2bit" else "a number"
            raise MXNetValueError("bad compression threshold.", expected=expected, got=repr(given))

    def __str__(self) -> str:
        return f"{self._type} compression at {self._threshold}"

    def quantize(self, arrays: Sequence[Any], residuals: Sequence[Any], terms: int) -> list[Any]:
        """One device's arrays as integers that are wide enough for a sum of so many ``terms``."""
        for x in arrays:
            if not x._type.is_float:
                raise MXNetTypeError("only floats can be compressed.", got=x._type.dtype)
        levels = invoke(
            _QUANTIZE,
            *arrays,
            *residuals,
            count=len(arrays),
            one_bit=self._type == "1bit",
            threshold=self._threshold,
            dtype=np.dtype(np.int8 if terms < 128 else np.int32),
        )
        return levels if len(arrays) > 1 else [levels]

    def dequantize(self, levels: Sequence[Any], like: Sequence[Any]) -> list[Any]:
        """What sums of such integers stand for, in the dtypes of the arrays ``like``."""
        step = 1.0 if self._type == "1bit" else self._threshold
        return invoke(_DEQUANTIZE, *levels, step=step, dtypes=tuple(x.dtype for x in like))
