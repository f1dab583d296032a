"""Registries of a base class's subclasses, so that users can name one with a string."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from gluonish._core.base.class_registry import ClassRegistry
from gluonish._core.base.errors import MXNetAssertionError

__all__ = ["get_alias_func", "get_create_func", "get_register_func", "get_registry"]


def _registry(base_class: type, nickname: str) -> ClassRegistry[Any]:
    # MXNet reports every mistake here by an assertion.
    return ClassRegistry(base_class, nickname, MXNetAssertionError, MXNetAssertionError)


def get_registry(base_class: type) -> dict[str, type]:
    """A copy of the registered subclasses, by lower-case name."""
    return dict(_registry(base_class, "class").classes)


def get_register_func(base_class: type, nickname: str) -> Callable[..., Any]:
    """The function ``register(klass, name=None)``. Errors call such a class a ``nickname``."""
    registry = _registry(base_class, nickname)

    def register(klass: type, name: str | None = None) -> type:
        registry.add(klass, name, warn=True)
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
    registry = _registry(base_class, nickname)

    def create(*args: Any, **kwargs: Any) -> Any:
        name, *rest = args or [kwargs.pop(nickname, None)]
        name, kwargs = registry.unpack_config(name, kwargs)
        return registry.create(name, *rest, **kwargs)

    return create
