"""Comparing arrays, with tolerances that follow their dtypes."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as onp

from gluonish._core.ir.array_type import BFLOAT16, DTypeLike, as_dtype
from gluonish.numpy import shares_memory

__all__ = [
    "almost_equal",
    "assert_allclose",
    "assert_almost_equal",
    "assert_almost_equal_ignore_nan",
    "assert_almost_equal_with_err",
    "assert_exception",
    "checkShapes",
    "compare_ndarray_tuple",
    "default_atols",
    "default_rtols",
    "effective_dtype",
    "get_atol",
    "get_etol",
    "get_rtol",
    "get_tolerance",
    "get_tols",
    "locationError",
    "same",
    "same_array",
]

_FLOATS: tuple[onp.dtype, ...] = tuple(map(as_dtype, ("float16", "bfloat16", "float32", "float64")))
_EXACT: tuple[onp.dtype, ...] = tuple(map(onp.dtype, "?bBhHiIlL"))


def default_rtols() -> dict[onp.dtype, float]:
    """The relative tolerance for each dtype."""
    return dict(zip(_FLOATS, (1e-2, 5e-2, 1e-4, 1e-5), strict=True)) | dict.fromkeys(_EXACT, 0)


def default_atols() -> dict[onp.dtype, float]:
    """The absolute tolerance for each dtype."""
    return dict(zip(_FLOATS, (1e-1, 1e-1, 1e-3, 1e-20), strict=True)) | dict.fromkeys(_EXACT, 0)


def get_rtol(rtol: float | None = None, dtype: DTypeLike = onp.float64) -> float:
    """``rtol``, or else the default for ``dtype``."""
    return default_rtols()[onp.dtype(dtype)] if rtol is None else rtol


def get_atol(atol: float | None = None, dtype: DTypeLike = onp.float64) -> float:
    """``atol``, or else the default for ``dtype``."""
    return default_atols()[onp.dtype(dtype)] if atol is None else atol


def get_etol(etol: float | None = None) -> float:
    """``etol``, the fraction of elements that may differ, or else 0."""
    return 0 if etol is None else etol


def effective_dtype(dat: Any) -> onp.dtype:
    """The dtype whose tolerances suit an array or a number."""
    return onp.dtype(dat.dtype) if hasattr(dat, "dtype") else onp.asarray(dat).dtype


def get_tolerance(dat: Any, tol: Any, default_tol: Mapping[onp.dtype, float]) -> float:
    """``tol`` if it is a number, and else what it or ``default_tol`` has for the dtype of ``dat``."""
    if tol is not None and not isinstance(tol, Mapping):
        return tol
    table = {**default_tol, **{onp.dtype(key): value for key, value in (tol or {}).items()}}
    return table[effective_dtype(dat)]


def get_tols(x: Any, y: Any, rtol: Any, atol: Any) -> tuple[float, float]:
    """The looser tolerances of two arrays. Each given one is None, a number or a dict by dtype."""
    return (
        max(get_tolerance(a, rtol, default_rtols()) for a in (x, y)),
        max(get_tolerance(a, atol, default_atols()) for a in (x, y)),
    )


def checkShapes(a: Any, b: Any) -> None:
    """Raise AssertionError unless two arrays have the same shape."""
    if a.shape != b.shape:
        raise AssertionError(f"the shapes differ: {a.shape} and {b.shape}")


def locationError(a: Any, b: Any, index: Any, names: Sequence[str], maxError: bool = False) -> str:
    """A line of a report, with the elements of two NumPy arrays at ``index``."""
    values = f"{names[0]}={a[index]:.8f}, {names[1]}={b[index]:.8f}"
    return f"Location of {'maximum ' * maxError}error: {index}, {values}"


def _in_numpy(x: Any) -> onp.ndarray:
    data = x.asnumpy() if hasattr(x, "asnumpy") else onp.asarray(x)
    return data.astype(onp.float32) if data.dtype == BFLOAT16 else data


def same(a: Any, b: Any) -> bool:
    """Whether two arrays have the same shape and elements."""
    return bool(onp.array_equal(_in_numpy(a), _in_numpy(b)))


def same_array(array1: Any, array2: Any) -> bool:
    """Whether two arrays are the same elements in the same memory."""
    if array1.shape != array2.shape or not shares_memory(array1, array2):
        return False
    offsets = [0 if x._view is None else x._view.offset for x in (array1, array2)]
    return offsets[0] == offsets[1]


class _Comparison:
    """Two arrays in NumPy, and where they differ by more than ``atol + rtol * abs(b)``."""

    def __init__(
        self, a: Any, b: Any, rtol: Any, atol: Any, equal_nan: bool, use_broadcast: bool = True
    ) -> None:
        self.rtol, self.atol = get_tols(a, b, rtol, atol)
        a, b = _in_numpy(a), _in_numpy(b)
        if not use_broadcast:
            checkShapes(a, b)
        try:
            self.a, self.b = onp.broadcast_arrays(a, b)
        except ValueError:
            raise AssertionError(f"the shapes differ: {a.shape} and {b.shape}") from None
        if self.rtol == self.atol == 0 and a.dtype.kind in "biu" and b.dtype.kind in "biu":
            self.wrong = onp.asarray(self.a != self.b)  # float64 cannot tell large integers apart
        else:
            self.wrong = ~onp.isclose(*self._as_floats(), self.rtol, self.atol, equal_nan)

    def _as_floats(self) -> tuple[onp.ndarray, onp.ndarray]:
        wide = complex if onp.iscomplexobj(self.a) or onp.iscomplexobj(self.b) else float
        return self.a.astype(wide), self.b.astype(wide)

    def failure(self, names: Sequence[str], listed: int) -> AssertionError:
        """An error that shows the ``listed`` worst elements."""
        a, b = self._as_floats()
        with onp.errstate(all="ignore"):
            excess = onp.nan_to_num(abs(a - b) / (self.atol + self.rtol * abs(b)), nan=onp.inf)
        worst = onp.argsort(onp.where(self.wrong, -excess, 1), axis=None, kind="stable")
        count = int(self.wrong.sum())
        lines = [
            f"{names[0]} and {names[1]} differ at {count} of {a.size} elements "
            f"(rtol={self.rtol}, atol={self.atol}). The worst:"
        ]
        for flat in worst[: min(count, listed)]:
            index = tuple(map(int, onp.unravel_index(flat, a.shape)))
            lines.append(
                f"  at {index}: {names[0]}={self.a[index]!s}, {names[1]}={self.b[index]!s}"
            )
        return AssertionError("\n".join(lines))


def almost_equal(
    a: Any,
    b: Any,
    rtol: Any = None,
    atol: Any = None,
    equal_nan: bool = False,
    use_broadcast: bool = True,
) -> bool:
    """Whether ``abs(a - b) <= atol + rtol * abs(b)`` everywhere, by default as for float64."""
    return not _Comparison(
        a, b, get_rtol(rtol), get_atol(atol), equal_nan, use_broadcast
    ).wrong.any()


def assert_almost_equal(
    a: Any,
    b: Any,
    rtol: Any = None,
    atol: Any = None,
    names: Sequence[str] = ("a", "b"),
    equal_nan: bool = False,
    use_broadcast: bool = True,
    mismatches: Sequence[int] = (10, 10),
) -> None:
    """``almost_equal`` with the dtypes' own tolerances; a failure lists ``mismatches[0]`` elements."""
    comparison = _Comparison(a, b, rtol, atol, equal_nan, use_broadcast)
    if comparison.wrong.any():
        raise comparison.failure(names, mismatches[0])


def assert_allclose(
    a: Any, b: Any, rtol: float = 1e-07, atol: float = 0, equal_nan: bool = True
) -> None:
    """``assert_almost_equal`` with the defaults of NumPy's function of this name."""
    assert_almost_equal(a, b, rtol, atol, equal_nan=equal_nan)


def assert_almost_equal_with_err(
    a: Any,
    b: Any,
    rtol: Any = None,
    atol: Any = None,
    etol: float | None = None,
    names: Sequence[str] = ("a", "b"),
    equal_nan: bool = False,
    mismatches: Sequence[int] = (10, 10),
) -> None:
    """``assert_almost_equal`` that lets a fraction ``etol`` of the elements differ."""
    comparison = _Comparison(a, b, rtol, atol, equal_nan)
    if comparison.wrong.sum() > get_etol(etol) * comparison.wrong.size:
        raise comparison.failure(names, mismatches[0])


def assert_almost_equal_ignore_nan(
    a: Any, b: Any, rtol: Any = None, atol: Any = None, names: Sequence[str] = ("a", "b")
) -> None:
    """``assert_almost_equal`` on the elements that are NaN in neither array."""
    comparison = _Comparison(a, b, rtol, atol, equal_nan=True)
    comparison.wrong &= ~(onp.isnan(comparison.a) | onp.isnan(comparison.b))
    if comparison.wrong.any():
        raise comparison.failure(names, 10)


def compare_ndarray_tuple(t1: Any, t2: Any, rtol: Any = None, atol: Any = None) -> None:
    """``assert_almost_equal`` on nested tuples of arrays, as far as both go. None is skipped."""
    if isinstance(t1, tuple | list) and t2 is not None:
        for first, second in zip(t1, t2, strict=False):
            compare_ndarray_tuple(first, second, rtol, atol)
    elif t1 is not None and t2 is not None:
        assert_almost_equal(t1, t2, rtol, atol)


def assert_exception(f: Callable[..., Any], exception_type: Any, *args: Any, **kwargs: Any) -> None:
    """Raise AssertionError unless ``f(*args, **kwargs)`` raises ``exception_type``."""
    try:
        f(*args, **kwargs)
    except exception_type:
        return
    raise AssertionError(f"{getattr(f, '__name__', f)} did not raise {exception_type}")
