"""The table of frontends by operator, and ways to make one out of an ``np`` function.

A frontend's inputs are positional, and its keywords are the attributes as files spell them.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

Frontend = Callable[..., Any]
FRONTENDS: dict[str, Frontend] = {}


def frontend(*names: str) -> Callable[[Frontend], Frontend]:
    """Register the decorated function for the operators of these names, after ``_npi_``."""

    def register(function: Frontend) -> Frontend:
        FRONTENDS.update({f"_npi_{name}": function for name in names})
        return function

    return register


def plain(function: Frontend, inputs: int, *attributes: str, **renamed: str) -> Frontend:
    """``function`` of so many inputs, and of attributes that are its keywords or are renamed to them."""
    keywords = {**{name: name for name in attributes}, **renamed}

    def call(*arrays: Any, **attrs: Any) -> Any:
        return function(*arrays, **{keywords[key]: value for key, value in attrs.items()})

    kind = inspect.Parameter
    parameters = [kind(f"input{i}", kind.POSITIONAL_ONLY) for i in range(inputs)]
    parameters += [kind(name, kind.KEYWORD_ONLY, default=None) for name in keywords]
    call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return call


def any_inputs(function: Frontend) -> Frontend:
    """A ``plain`` frontend without inputs, made to take any number."""
    signature = inspect.signature(function)
    rest = inspect.Parameter("arrays", inspect.Parameter.VAR_POSITIONAL)
    function.__signature__ = signature.replace(parameters=[rest, *signature.parameters.values()])  # type: ignore[attr-defined]
    return function
