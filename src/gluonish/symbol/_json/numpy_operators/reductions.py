"""Reductions, statistics and differences."""

from __future__ import annotations

from typing import Any

from gluonish import numpy as np
from gluonish._core.base.errors import MXNetError
from gluonish.symbol._json.numpy_operators.registry import Frontend, frontend, plain


def _without_initial(function: Frontend, *attributes: str) -> Frontend:
    def reduced(a: Any, initial: float | None = None, **attrs: Any) -> Any:
        if initial is not None:
            raise MXNetError(f"{function.__name__} takes no initial value.", got=initial)
        return function(a, **attrs)

    return plain(reduced, 1, "axis", "keepdims", "initial", *attributes)


frontend("max")(_without_initial(np.max))
frontend("min")(_without_initial(np.min))
frontend("mean")(_without_initial(np.mean, "dtype"))


@frontend("average")
def _average(
    a: Any,
    weights: Any = None,
    /,
    *,
    axis: Any = None,
    returned: bool = False,
    weighted: bool = True,
) -> Any:
    return np.average(a, axis=axis, weights=weights if weighted else None, returned=returned)


@frontend("percentile")
def _percentile(
    a: Any,
    q: Any = None,
    /,
    *,
    axis: Any = None,
    interpolation: str = "linear",
    keepdims: bool = False,
    q_scalar: float | None = None,
) -> Any:
    q = q_scalar if q is None else q
    return np.percentile(a, q, axis=axis, interpolation=interpolation, keepdims=keepdims)


@frontend("ediff1d")
def _ediff1d(
    data: Any,
    /,
    *ends: Any,
    to_begin_arr_given: bool = False,
    to_end_arr_given: bool = False,
    to_begin_scalar: float | None = None,
    to_end_scalar: float | None = None,
) -> Any:
    first = ends[0] if to_begin_arr_given else to_begin_scalar
    return np.ediff1d(data, ends[-1] if to_end_arr_given else to_end_scalar, first)


@frontend("bincount")
def _bincount(
    x: Any, weights: Any = None, /, *, minlength: int = 0, has_weights: bool = False
) -> Any:
    return np.bincount(x, weights if has_weights else None, minlength)
