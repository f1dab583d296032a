"""What a ``hybrid_forward`` needs to know about its inputs, which are arrays or Symbols.

The built-in ones call 1.9's operators, under 1.9's node names. Unnamed operators are numbered as they
are called, and old code finds them by those names, so the order of their calls matters.

``symbol`` is slow to import, so a function here imports it only once it has met a Symbol.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast

from gluonish import name as names, ndarray as nd
from gluonish._core.ir.graph import Symbolic
from gluonish._core.tracing import nests
from gluonish._core.tracing.array import Array

Function = TypeVar("Function", bound=Callable[..., Any])


def is_symbol(x: Any) -> bool:
    """Whether ``x`` is a Symbol. Asking does not import them."""
    return isinstance(x, Symbolic)


def namespace_of(x: Any) -> Any:
    """The ``F`` for ``x``."""
    if not is_symbol(x):
        return nd
    from gluonish import symbol

    return symbol


def is_np(x: Any) -> bool:
    """Whether an array or a Symbol has NumPy's interface."""
    if not is_symbol(x):
        return isinstance(x, Array._frontends["np"])
    from gluonish.symbol._base import kind_of

    return isinstance(x, kind_of(True))


def has_array(x: Any) -> bool:
    """Whether ``x`` is an array, or a Symbol that stands for a traced one and so has a shape."""
    if not is_symbol(x):
        return True
    from gluonish.symbol._calls import can_run

    return can_run([x])


def unwrapped(x: Any) -> Any:
    """The traced array of a Symbol that has one, which ``forward`` can use too; else ``x``."""
    return x._arrays() if is_symbol(x) and has_array(x) else x


def takes_name(function: Any) -> bool:
    """Whether a function makes Symbols, or else cannot do without a name."""
    if getattr(function, "__globals__", {}).get("__name__", "").startswith("gluonish.symbol"):
        return True
    code = getattr(function, "__code__", None)
    if code is None or "name" not in code.co_varnames:
        return False
    parameter = inspect.signature(function).parameters.get("name")
    return parameter is not None and parameter.default is parameter.empty


def numbered(hint: str) -> str:
    """The next name for ``hint``, to pass as the ``name`` of an operator that has another hint."""
    return names.NameManager.get(names.current(), None, hint)


def np_name(x: Any, hint: str) -> str | None:
    """An unnamed operator is called after its function, which ``npx`` spells differently."""
    return numbered(hint) if is_np(x) else None


def _converted(nest: Any, method: str) -> Any:
    return nests.map_leaves(lambda x: getattr(x, method)() if is_symbol(x) else x, nest)


def in_classic(function: Callable[..., Any], x: Any, *args: Any, **kwargs: Any) -> Any:
    """Call a function of classic Symbols, and give the results the class of ``x``."""
    first = x[0] if isinstance(x, list | tuple) and x else x
    if not is_symbol(first):
        return function(x, *args, **kwargs)  # the functions of nd take either class of array
    args, kwargs = _converted(((x, *args), kwargs), "as_nd_ndarray")
    result = function(*args, **kwargs)
    return _converted(result, "as_np_ndarray") if is_np(first) else result


def classic(forward: Function) -> Function:
    """Let a ``hybrid_forward`` that is written with classic operators take ``np`` Symbols too."""
    first = list(inspect.signature(forward).parameters)[2]

    @functools.wraps(forward)
    def adapted(self: Any, F: Any, *args: Any, **kwargs: Any) -> Any:
        args = args or (kwargs.pop(first),)
        return in_classic(functools.partial(forward, self, F), *args, **kwargs)

    return cast("Function", adapted)


def as_node(function: Callable[..., Any], name: str, x: Any, *args: Any) -> Any:
    """Call an array function for which there is no operator; on Symbols it becomes one node."""
    if not is_symbol(x):
        return function(x, *args)
    from gluonish.symbol._mirror import mirror_function

    return mirror_function(function, name, is_np(x))(x, *args)
