"""NumPy's own dtype rules, which hold for the functions that MXNet hands to NumPy."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
import numpy as np

from gluonish._core.ir.array_type import BFLOAT16, as_dtype
from gluonish._core.ir.registry import Op
from gluonish._core.tracing.array import Array
from gluonish._core.tracing.dispatch import invoke
from gluonish.numpy._ndarray import ndarray


def numpy_promotion(*given: Any) -> np.dtype:
    """The common dtype of arrays and numbers."""
    types = [x._type.dtype if isinstance(x, Array) else x for x in given]
    if any(x is BFLOAT16 for x in types):
        return np.dtype(jnp.result_type(*types))
    return as_dtype(np.result_type(*types))


def invoke_as_numpy(op: Op, *operands: Any, **attrs: Any) -> Any:
    """Apply ``op`` with lists read as float64 or int64."""
    inputs = [np.array(x) if isinstance(x, list | tuple | range) else x for x in operands]
    return invoke(op, *inputs, kind=ndarray, **attrs)
