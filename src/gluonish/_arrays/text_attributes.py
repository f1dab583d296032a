"""Letting the classic operators take attributes as text, as MXNet's do: ``axis="1"``."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from types import FunctionType
from typing import Any, TypeVar, cast

from gluonish._arrays.stray_keywords import ignore
from gluonish._core.base.dialect import is_legacy
from gluonish._core.base.errors import MXNetTypeError
from gluonish._formats import attributes

F = TypeVar("F", bound=Callable[..., Any])

_parse = functools.lru_cache(maxsize=1024)(attributes.parse)
_operators: dict[Any, Any] = {}  # by their functions, so that all names mean one object


def parsed(value: Any) -> Any:
    """An attribute's value, which may be given as text."""
    return _parse(value) if type(value) is str else value


def make_operators(*namespaces: dict[str, Any]) -> None:
    """Put ``operator`` around each function that takes ``out`` and a fixed set of attributes."""
    for namespace in namespaces:
        for name, function in namespace.items():
            if type(function) is FunctionType and _has_attributes(function):
                if function not in _operators:
                    _register(function)
                namespace[name] = _operators[function]


def _register(function: Any) -> None:
    _operators[function] = operator(function)
    if function.__globals__.get(function.__name__) is function:  # where pickles look for it
        function.__globals__[function.__name__] = _operators[function]


def _has_attributes(function: FunctionType) -> bool:
    code = function.__code__
    parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    is_ours = function.__module__.startswith(("gluonish.ndarray", "gluonish.numpy_extension"))
    return is_ours and "out" in parameters and not code.co_flags & inspect.CO_VARKEYWORDS


def operator(function: F, *, takes_any_keyword: bool = False) -> F:
    """``function``, with text parsed as in a saved graph, and labels like ``__layout__`` dropped.

    With ``takes_any_keyword``, the 2.0 dialect ignores unknown keywords with a warning.
    """

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        for x in args:
            if type(x) is str:
                args = tuple(map(parsed, args))
                break
        for key, x in kwargs.items():
            if type(x) is str and key != "key":
                kwargs[key] = _parse(x)
        try:
            return function(*args, **kwargs)
        except TypeError as error:
            if error.__traceback__ and error.__traceback__.tb_next:
                raise
            mismatch = MXNetTypeError(str(error))  # the arguments do not fit the signature
        unknown = kwargs.keys() - inspect.signature(function).parameters.keys()
        stray = {key: kwargs[key] for key in unknown if not key[:2] == key[-2:] == "__"}
        if not unknown or (stray and (is_legacy() or not takes_any_keyword)):
            raise mismatch
        ignore(stray)
        return call(*args, **{key: x for key, x in kwargs.items() if key not in unknown})

    return cast("F", call)


def lenient_operator(function: F) -> F:
    """An ``operator`` that is in 2.0's ``npx``, and takes any keyword there."""
    return operator(function, takes_any_keyword=True)
