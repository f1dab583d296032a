"""Registries of a base class's subclasses, so that users can name one with a string."""

from __future__ import annotations

import json
import warnings
from collections.abc import Callable
from typing import Any

from gluonish._core.base.class_registry import ClassRegistry
from gluonish._core.base.errors import MXNetAssertionError

__all__ = ["get_alias_func", "get_create_func", "get_register_func", "get_registry"]


def get_registry(base_class: type) -> dict[str, type]:
    """A copy of the registered subclasses, by lower-case name."""
    return dict(ClassRegistry(base_class, "class").classes)


def get_register_func(base_class: type, nickname: str) -> Callable[..., Any]:
    """The function ``register(klass, name=None)``. Errors call such a class a ``nickname``."""
    classes: dict[str, type] = ClassRegistry(base_class, nickname).classes

    def register(klass: type, name: str | None = None) -> type:
        if not (isinstance(klass, type) and issubclass(klass, base_class)):
            raise MXNetAssertionError(
                f"cannot register this {nickname}.",
                expected=f"a subclass of {base_class.__name__}",
                got=repr(klass),
            )
        name = (klass.__name__ if name is None else name).lower()
        if name in classes:
            warnings.warn(
                f"{klass} replaces {classes[name]} as the {nickname} {name!r}.", stacklevel=2
            )
        classes[name] = klass
        return klass

    return register


def get_alias_func(base_class: type, nickname: str) -> Callable[..., Any]:
    """The function ``alias(*names)``, which makes a decorator that registers a class under them."""
    register = get_register_func(base_class, nickname)

    def alias(*aliases: str) -> Callable[[type], type]:
        def decorate(klass: type) -> type:
            for name in aliases:
                register(klass, name)
            return klass

        return decorate

    return alias


def get_create_func(base_class: type, nickname: str) -> Callable[..., Any]:
    """The function ``create(name, *args, **kwargs)``, which makes a registered class's instance.

    The name may also be the keyword ``nickname``, a dictionary of all the keywords, JSON of that or
    of ``[name, keywords]``, or an instance, which is returned.
    """
    registry: ClassRegistry[Any] = ClassRegistry(base_class, nickname, MXNetAssertionError)

    def create(*args: Any, **kwargs: Any) -> Any:
        name, *rest = args or [kwargs.pop(nickname, None)]
        if isinstance(name, str) and name.startswith("{"):
            name = json.loads(name)
        if isinstance(name, dict):
            kwargs = {**name, **kwargs}
            name = kwargs.pop(nickname, None)
        if not isinstance(name, str) and (rest or kwargs or not isinstance(name, base_class)):
            raise MXNetAssertionError(
                f"bad {nickname}.",
                expected="a name, or an instance without arguments",
                got=repr(name),
            )
        return registry.create(name, *rest, **kwargs)

    return create
