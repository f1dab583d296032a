"""Making the functions of ``sym`` out of those of the array frontends."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

from gluonish.symbol import _operators
from gluonish.symbol._calls import call_function, call_operator
from gluonish.symbol._nodes import Function
from gluonish.symbol._operators import Operator


def _mirror_operator(operator: Operator, name: str) -> Callable[..., Any]:
    """``operator`` as a function of Symbols, whose unnamed nodes are called after ``name``."""

    @functools.wraps(operator.fn)
    def mirrored(*args: Any, **kwargs: Any) -> Any:
        return call_operator(operator, name.lower(), args, kwargs)

    return mirrored


def mirror_function(
    function: Callable[..., Any], name: str, is_np: bool, count: Callable[..., int] | None = None
) -> Callable[..., Any]:
    """Any array function as one of Symbols. ``count(*args)`` says how long a list it returns."""
    recorded = Function(name, function)

    @functools.wraps(function)
    def mirrored(*args: Any, **kwargs: Any) -> Any:
        return call_function(recorded, args, kwargs, is_np, count(*args, **kwargs) if count else 0)

    return mirrored


def mirror_classic(namespace: dict[str, Any], source: Any, prefix: str = "") -> None:
    """Give a ``sym`` module each function of an ``nd`` one that it does not define itself."""
    for name in dir(source):
        function = getattr(source, name)
        if name in namespace or name.startswith("_") != (prefix == "_"):
            continue
        operator = _operators.find(name if prefix == "_" else prefix + name)
        if operator is not None:
            namespace[name] = _mirror_operator(operator, name)
        elif computes(function) and name in getattr(source, "__all__", (name.lstrip("_"),)):
            path = source.__name__.replace("gluonish.ndarray", "nd")
            namespace[name] = mirror_function(function, f"{path}.{name}", is_np=False)
    publish_mirrors(namespace)


def publish_mirrors(namespace: dict[str, Any]) -> None:
    """Make a module the home of its mirrors, so that pickles do not look for them among arrays'."""
    for name, x in namespace.items():
        is_mirror = inspect.isfunction(x) and hasattr(x, "__wrapped__")
        if is_mirror and x.__globals__["__name__"].startswith("gluonish.symbol."):
            x.__module__, x.__qualname__ = namespace["__name__"], name


def home_of(x: Any) -> str:
    """The module that defines ``x``. A function's ``__module__`` is the one that publishes it."""
    scope = getattr(inspect.unwrap(x), "__globals__", {})
    return scope.get("__name__") or getattr(x, "__module__", None) or ""


def computes(x: Any) -> bool:
    """Whether ``x`` is a function on arrays, as opposed to one on files, devices or settings."""
    home = home_of(x)
    is_of_a_frontend = home.startswith(("gluonish.ndarray", "gluonish.numpy"))
    is_io = home.endswith(("._files", "._interchange", "._semantics"))
    return callable(x) and not isinstance(x, type) and is_of_a_frontend and not is_io
