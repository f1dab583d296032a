"""Switching NumPy's semantics on and off: for good, for a ``with`` block, or for a function."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from gluonish._core.base.dialect import NpSemantics, np_semantics, set_np_semantics
from gluonish._core.base.errors import MXNetTypeError, MXNetValueError
from gluonish._core.base.state import thread

F = TypeVar("F", bound=Callable[..., Any])


def is_np_shape() -> bool:
    """Whether 0-d and empty shapes are on.

    Examples:
        >>> with npx.np_shape(True):
        ...     print(npx.is_np_shape())
        True
    """
    return np_semantics().shape


def is_np_array() -> bool:
    """Whether Gluon hands out ``np`` arrays.

    Examples:
        >>> with npx.np_array(True):
        ...     print(npx.is_np_array())
        True
    """
    return np_semantics().array


def is_np_default_dtype() -> bool:
    """Whether ``np`` arrays are float64 by default, as NumPy's are.

    Examples:
        >>> with npx.np_default_dtype(True):
        ...     print(npx.is_np_default_dtype())
        True
    """
    return np_semantics().dtype


def set_np(shape: bool = True, array: bool = True, dtype: bool = False) -> None:
    """Turn on 0-d and empty shapes, ``np`` arrays in Gluon, and float64 as the default dtype.

    Args:
        shape: allow 0-d and empty shapes.
        array: have Gluon hand out ``np`` arrays; this needs ``shape``.
        dtype: make float64 the default.

    Examples:
        >>> npx.set_np()
        >>> npx.is_np_array(), npx.is_np_shape(), npx.is_np_default_dtype()
        (True, True, False)
    """
    if array and not shape:
        raise MXNetValueError(
            "np arrays need np shapes.", fix="turn both off together, with npx.reset_np()"
        )
    set_np_semantics(NpSemantics(bool(shape), bool(array), bool(dtype)))


def reset_np() -> None:
    """Go back to the classic semantics.

    Examples:
        >>> npx.reset_np()
        >>> npx.is_np_array()
        False
        >>> npx.set_np()
    """
    set_np(shape=False, array=False, dtype=False)


def set_np_shape(active: bool) -> bool:
    """Turn 0-d and empty shapes on or off, and return what they were.

    Args:
        active: the new state.

    Examples:
        >>> before = npx.set_np_shape(True)
        >>> npx.is_np_shape()
        True
    """
    before = np_semantics()
    set_np(active, before.array, before.dtype)
    return before.shape


def set_np_default_dtype(is_np_default_dtype: bool = True) -> bool:
    """Turn the float64 default on or off, and return what it was.

    Args:
        is_np_default_dtype: the new state.

    Examples:
        >>> before = npx.set_np_default_dtype(True)
        >>> print(np.ones(1).dtype)
        float64
        >>> npx.set_np_default_dtype(before)
        True
    """
    before = np_semantics()
    set_np_semantics(before._replace(dtype=bool(is_np_default_dtype)))
    return before.dtype


class _Scope:
    """Sets some of the flags, in this thread, for a ``with`` block."""

    def __init__(self, **flags: bool) -> None:
        self._flags = flags
        self._outer: list[NpSemantics | None] = []

    def __enter__(self) -> _Scope:
        self._outer.append(thread.state.np_semantics)
        thread.state.np_semantics = np_semantics()._replace(**self._flags)
        return self

    def __exit__(self, *exception: object) -> None:
        thread.state.np_semantics = self._outer.pop()


def np_shape(active: bool = True) -> _Scope:
    """A ``with`` block in which 0-d and empty shapes are on, or off.

    Args:
        active: whether that is on.

    Examples:
        >>> with npx.np_array(False), npx.np_shape(False):
        ...     print(npx.is_np_shape())
        False
    """
    return _Scope(shape=bool(active))


def np_array(active: bool = True) -> _Scope:
    """A ``with`` block in which Gluon hands out ``np`` arrays, or classic ones.

    Args:
        active: whether that is on.

    Examples:
        >>> with npx.np_array(False):
        ...     print(npx.is_np_array())
        False
    """
    return _Scope(array=bool(active))


def np_default_dtype(active: bool = True) -> _Scope:
    """A ``with`` block in which ``np`` arrays are float64 by default, or float32.

    Args:
        active: whether that is on.

    Examples:
        >>> with npx.np_default_dtype(True):
        ...     print(np.ones(1).dtype)
        float64
    """
    return _Scope(dtype=bool(active))


def _under(function: Any, flags: dict[str, bool]) -> Any:
    @functools.wraps(function)
    def scoped(*args: Any, **kwargs: Any) -> Any:
        with _Scope(**flags):
            return function(*args, **kwargs)

    return scoped


def _decorate(target: Any, **flags: bool) -> Any:
    if not callable(target):
        raise MXNetTypeError(
            "only a class or a function can be decorated.", got=type(target).__name__
        )
    if not inspect.isclass(target):
        return _under(target, flags)
    for name in dir(target):
        # What a class inherits counts too, but its private helpers are reached only through that.
        is_entry = not name.startswith("_") or name in ("__init__", "__call__")
        if not is_entry and name not in vars(target):
            continue
        member = inspect.getattr_static(target, name)
        if inspect.isfunction(member):
            setattr(target, name, _under(member, flags))
        elif isinstance(member, staticmethod | classmethod):
            setattr(target, name, type(member)(_under(member.__func__, flags)))
        elif isinstance(member, property):
            parts = (member.fget, member.fset, member.fdel)
            setattr(target, name, property(*[part and _under(part, flags) for part in parts]))
    return target


def use_np(func: F) -> F:
    """Make a function, or every method of a class, run with ``np`` shapes and arrays on.

    Args:
        func: the function or the class.

    Examples:
        >>> @npx.use_np
        ... def probe():
        ...     return npx.is_np_array(), npx.is_np_shape()
        >>> probe()
        (True, True)
    """
    return _decorate(func, shape=True, array=True)


def use_np_shape(func: F) -> F:
    """Make a function, or every method of a class, run under ``np_shape()``.

    Args:
        func: the function or the class.

    Examples:
        >>> @npx.use_np_shape
        ... def probe():
        ...     return npx.is_np_shape()
        >>> print(probe())
        True
    """
    return _decorate(func, shape=True)


def use_np_array(func: F) -> F:
    """Make a function, or every method of a class, run under ``np_array()``.

    Args:
        func: the function or the class.

    Examples:
        >>> @npx.use_np_array
        ... def probe():
        ...     return npx.is_np_array()
        >>> print(probe())
        True
    """
    return _decorate(func, array=True)


def use_np_default_dtype(func: F) -> F:
    """Make a function, or every method of a class, run under ``np_default_dtype()``.

    Args:
        func: the function or the class.

    Examples:
        >>> @npx.use_np_default_dtype
        ... def probe():
        ...     return np.ones(1).dtype
        >>> print(probe())
        float64
    """
    return _decorate(func, dtype=True)
