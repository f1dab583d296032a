"""The names that NumPy has dropped since MXNet's day. ``sitecustomize`` loads this without gluonish."""

from __future__ import annotations

import math
from typing import Any

# Each name of today, with its former spellings.
_RENAMED = {
    "all": "alltrue",
    "any": "sometrue",
    "asmatrix": "mat",
    "bool_": "bool8",
    "bytes_": "string_ bytes0",
    "clongdouble": "clongfloat longcomplex",
    "complex128": "complex_ cfloat",
    "complex64": "singlecomplex",
    "cumprod": "cumproduct",
    "float64": "float_",
    "inf": "Inf Infinity infty PINF",
    "intp": "int0",
    "longdouble": "longfloat",
    "nan": "NaN NAN",
    "object_": "object0",
    "prod": "product",
    "round": "round_",
    "str_": "unicode_ str0",
    "trapezoid": "trapz",
    "uintp": "uint0",
    "void": "void0",
    "vstack": "row_stack",
}
_EXCEPTIONS = ("AxisError", "ComplexWarning", "RankWarning", "VisibleDeprecationWarning")


def restore(np: Any) -> None:
    """Give the module ``numpy`` the names that it lacks. None that it has is changed."""

    def asfarray(a: Any, dtype: Any = float) -> Any:
        return np.asarray(a, dtype if np.issubdtype(dtype, np.inexact) else float)

    def asscalar(a: Any) -> Any:
        return a.item()

    def in1d(ar1: Any, ar2: Any, *arguments: Any, **options: Any) -> Any:
        return np.isin(ar1, ar2, *arguments, **options).ravel()

    def msort(a: Any) -> Any:
        return np.sort(a, axis=0)

    present = vars(np)
    former: dict[str, Any] = {"unicode": str, "NINF": -math.inf, "PZERO": 0.0, "NZERO": -0.0}
    for value in (int, float, complex, object, str, math, asfarray, asscalar, in1d, msort):
        former[value.__name__] = value
    former |= {name: getattr(np.exceptions, name) for name in _EXCEPTIONS}
    former |= {old: present[new] for new, olds in _RENAMED.items() for old in olds.split()}
    for name, value in former.items():
        present.setdefault(name, value)
