"""The names that NumPy has dropped since MXNet's day. ``sitecustomize`` loads this without gluonish."""

from __future__ import annotations

import functools
import inspect
import math
import os
import sys
import warnings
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
_EXCEPTIONS = """
    AxisError ComplexWarning ModuleDeprecationWarning RankWarning TooHardError
    VisibleDeprecationWarning
"""
_CONSTANTS: dict[str, Any] = {"unicode": str, "NINF": -math.inf, "PZERO": 0.0, "NZERO": -0.0}
# Each former keyword, with today's and the functions that have lost it.
_KEYWORDS = {
    "interpolation": ("method", "nanpercentile nanquantile percentile quantile"),
    "newshape": ("shape", "reshape"),
    "normed": ("density", "histogram histogram2d histogramdd"),
}
_KINDS = {"int": "bhil", "uint": "BHIL", "float": "efdg", "complex": "FDG"}


def restore(np: Any) -> None:
    """Let the module ``numpy`` take again what NumPy 1.23 took. A second call changes nothing."""
    present = vars(np)
    leaked: tuple[Any, ...] = (int, float, complex, object, str, math, os, sys, warnings)
    former = _CONSTANTS | {x.__name__: x for x in (*leaked, *_functions(np), *_type_functions(np))}
    former |= {name: getattr(np.exceptions, name) for name in _EXCEPTIONS.split()}
    former |= {old: present[new] for new, olds in _RENAMED.items() for old in olds.split()}
    former["cast"] = _Casts(np)
    former["sctypes"] = {kind: [np.dtype(c).type for c in codes] for kind, codes in _KINDS.items()}
    former["sctypes"]["others"] = [bool, object, bytes, str, np.void]
    for name, value in former.items():
        present.setdefault(name, value)
    if not hasattr(np.fromstring, "__wrapped__"):
        np.fromstring = _with_binary_mode(np, np.fromstring)
        np.save = _saving_ragged_lists(np, np.save)
        for old, (new, names) in _KEYWORDS.items():
            for name in names.split():
                if old not in inspect.signature(present[name]).parameters:
                    present[name] = _with_keyword(present[name], old, new)
    if not hasattr(np.ndarray, "tostring"):
        _set_methods(np.ndarray, _former_methods(np.ndarray))


class _Casts:
    """``np.cast[dtype](data)``."""

    def __init__(self, np: Any) -> None:
        self._array = np.array

    def __getitem__(self, dtype: Any) -> Any:
        return lambda data: self._array(data).astype(dtype)


def _with_binary_mode(np: Any, from_text: Any) -> Any:
    @functools.wraps(from_text)
    def fromstring(
        string: Any, dtype: Any = float, count: int = -1, sep: str = "", **like: Any
    ) -> Any:
        if sep:
            return from_text(string, dtype, count, sep=sep, **like)
        data = string.encode() if isinstance(string, str) else string
        return np.frombuffer(data, dtype, count, **like).copy()

    fromstring.__module__ = "numpy"
    return fromstring


def _with_keyword(function: Any, old: str, new: str) -> Any:
    @functools.wraps(function)
    def renaming(*arguments: Any, **options: Any) -> Any:
        if (value := options.pop(old, None)) is not None:
            options[new] = value
        return function(*arguments, **options)

    return renaming


def _saving_ragged_lists(np: Any, save_array: Any) -> Any:
    @functools.wraps(save_array)
    def save(file: Any, arr: Any, *arguments: Any, **options: Any) -> None:
        try:
            arr = np.asanyarray(arr)
        except ValueError:  # its items differ in length
            arr = np.array(arr, object)
        save_array(file, arr, *arguments, **options)

    return save


def _former_methods(ndarray: Any) -> dict[str, Any]:
    """``tostring``, and conversions that take any array of one element, as ``nd``'s sums are."""

    def converter(of_scalar: Any) -> Any:
        return lambda x: of_scalar(ndarray.view(x, ndarray).reshape(()) if x.size == 1 else x)

    names = ("__float__", "__int__", "__complex__")
    return {"tostring": ndarray.tobytes} | {x: converter(getattr(ndarray, x)) for x in names}


def _set_methods(ndarray: Any, methods: dict[str, Any]) -> None:
    import ctypes

    # A type written in C takes new methods only while its flag of immutability is off.
    words_before_flags, immutable = 19, 1 << 8
    offset = object.__basicsize__ + words_before_flags * ctypes.sizeof(ctypes.c_void_p)
    flags = ctypes.c_ulong.from_address(id(ndarray) + offset)
    if flags.value != ndarray.__flags__:
        return  # another Python's layout
    flags.value &= ~immutable
    for name, method in methods.items():
        setattr(ndarray, name, method)
    flags.value |= immutable


def _functions(np: Any) -> tuple[Any, ...]:
    def alen(a: Any) -> int:
        return len(np.atleast_1d(a))

    def asfarray(a: Any, dtype: Any = float) -> Any:
        return np.asarray(a, dtype if np.issubdtype(dtype, np.inexact) else float)

    def asscalar(a: Any) -> Any:
        return a.item()

    def in1d(ar1: Any, ar2: Any, *arguments: Any, **options: Any) -> Any:
        return np.isin(ar1, ar2, *arguments, **options).ravel()

    def msort(a: Any) -> Any:
        return np.sort(a, axis=0)

    return alen, asfarray, asscalar, in1d, msort


def _type_functions(np: Any) -> tuple[Any, ...]:
    def find_common_type(array_types: Any, scalar_types: Any) -> Any:
        if not array_types:
            return np.result_type(*scalar_types)
        # A scalar's type counts only if it is of a higher kind than the arrays'.
        common, scalars = np.result_type(*array_types), map(np.dtype, scalar_types)
        return np.result_type(
            common, *(t for t in scalars if not np.can_cast(t, common, "same_kind"))
        )

    def issubclass_(arg1: Any, arg2: Any) -> bool:
        return isinstance(arg1, type) and issubclass(arg1, arg2)

    def issubsctype(arg1: Any, arg2: Any) -> bool:
        return issubclass(obj2sctype(arg1), obj2sctype(arg2))

    def obj2sctype(rep: Any, default: Any = None) -> Any:
        if issubclass_(rep, np.generic):
            return rep
        try:
            return np.dtype(rep.dtype if isinstance(rep, np.ndarray) else rep).type
        except TypeError:
            return default

    return find_common_type, issubclass_, issubsctype, obj2sctype
