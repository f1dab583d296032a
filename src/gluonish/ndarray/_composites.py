"""Describing the operators of saved graphs that have no operator of ours under their name.

MXNet's ``_contrib_BatchNormWithReLU`` is two of ours, and its ``SliceChannel`` a case of one. What
computes such an operator is an ``nd`` function, so that is where its traits are declared.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any, TypeVar

from gluonish._core.ir.registry import Op, register_aliases

F = TypeVar("F", bound=Callable[..., Any])


def composite(name: str = "", *, like: Op | None = None, **traits: Any) -> Callable[[F], F]:
    """Give the decorated function the traits of ``like``, and ``traits``, which are ``Op``'s fields.

    ``name`` is what its ``aliases`` stand for, and by default the function's own.
    """

    def declare(function: F) -> F:
        own = {"name": name or function.__name__, "fn": function, "aliases": (), **traits}
        description = Op(**own) if like is None else dataclasses.replace(like, **own)
        register_aliases(description)
        vars(function)["_description"] = description
        return function

    return declare


def description_of(function: Callable[..., Any]) -> Op | None:
    """What ``composite`` declared of a function, if anything."""
    return getattr(function, "_description", None)
