"""Finds the ``hybrid_forward`` of a built-in block, which loads only when somebody asks for it."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any, TypeVar

from gluonish._core.base.errors import UnsupportedError

Function = TypeVar("Function", bound=Callable[..., Any])

# Where blocks are defined, and the module of ``forwards`` that speaks for them.
_MODULES = {
    "nn": "layers",
    "rnn": "cells",
    "loss": "losses",
    "model_zoo": "zoo",
    "data.vision": "transforms",
}
_FORWARDS: dict[type, Callable[..., Any]] = {}


def forward_of(*classes: type) -> Callable[[Function], Function]:
    """Make a function the ``hybrid_forward`` of these classes."""

    def register(function: Function) -> Function:
        _FORWARDS.update(dict.fromkeys(classes, function))
        return function

    return register


def defined_for(cls: type) -> bool:
    """Whether this very class, as opposed to a base of it, has a built-in ``hybrid_forward``."""
    for package, module in _MODULES.items():
        if cls.__module__.startswith(f"gluonish.gluon.{package}"):
            importlib.import_module(f"gluonish._compat.gluon1.forwards.{module}")
    return cls in _FORWARDS


def _undefined(self: Any, F: Any, x: Any, *args: Any, **kwargs: Any) -> Any:
    """The computation in 1.x's style: ``F`` is ``nd`` or ``sym``, and parameters are arguments."""
    fix = "define forward(self, x), or as in Gluon 1.x, hybrid_forward(self, F, x)"
    raise UnsupportedError("this block has no computation.", fix=fix)


class _Lookup:
    def __get__(self, instance: Any, owner: type) -> Any:
        function = next((_FORWARDS[cls] for cls in owner.__mro__ if defined_for(cls)), _undefined)
        return function.__get__(instance, owner)


class HasHybridForward:
    """The side of ``HybridBlock`` that ``super().hybrid_forward`` reaches."""

    hybrid_forward: Any = _Lookup()
