"""Classes that users may name with a string: initializers, optimizers, metrics."""

from __future__ import annotations

import json
import warnings
from collections.abc import Mapping
from typing import Any, Generic, TypeVar

from gluonish._core.base.errors import MXNetError, MXNetTypeError, MXNetValueError, check_choice

T = TypeVar("T")
C = TypeVar("C", bound=type)

_subclasses: dict[type, dict[str, Any]] = {}  # shared by all the registries of one base


class ClassRegistry(Generic[T]):
    """The subclasses of one base, by lower-case name.

    Args:
        noun: what errors call an instance, and the key of its name in a config.
        error: raised for an unknown name.
        type_error: raised for an argument of the wrong type.
    """

    def __init__(
        self,
        base: type[T],
        noun: str,
        error: type[MXNetError] = MXNetValueError,
        type_error: type[MXNetError] = MXNetTypeError,
    ) -> None:
        self._base, self._noun = base, noun
        self._error, self._type_error = error, type_error
        self.classes: dict[str, type[T]] = _subclasses.setdefault(base, {})

    def register(self, klass: C, *aliases: str) -> C:
        """File ``klass`` under its name and any aliases, replacing what was there."""
        for name in (None, *aliases):
            self.add(klass, name)
        return klass

    def add(self, klass: type, name: str | None, *, warn: bool = False) -> None:
        """File ``klass`` under one name, by default its own; ``warn`` if that replaces a class."""
        if not (isinstance(klass, type) and issubclass(klass, self._base)):
            raise self._type_error(
                f"cannot register this {self._noun}.",
                expected=f"a subclass of {self._base.__name__}",
                got=repr(klass),
            )
        name = (klass.__name__ if name is None else name).lower()
        if warn and name in self.classes:
            message = f"{klass} replaces {self.classes[name]} as the {self._noun} {name!r}."
            warnings.warn(message, stacklevel=3)
        self.classes[name] = klass

    def unpack_config(self, given: Any, kwargs: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        """The name and the keywords in a dict or its JSON. Anything else is taken as the name."""
        if isinstance(given, str) and given.startswith("{"):
            given = json.loads(given)
        if isinstance(given, Mapping):
            kwargs = {**given, **kwargs}
            given = kwargs.pop(self._noun, None)
        return given, kwargs

    def create(self, name: Any, /, *args: Any, **kwargs: Any) -> T:
        """An instance from a name or from JSON such as ``["uniform", {"scale": 1}]``, or itself."""
        if isinstance(name, self._base) and not args and not kwargs:
            return name
        if not isinstance(name, str):
            raise self._type_error(
                f"bad {self._noun}.",
                expected=f"a name with arguments, or an instance of {self._base.__name__} without",
                got=repr(name),
            )
        if name.startswith("["):
            name, saved = json.loads(name)
            kwargs = {**saved, **kwargs}
        name = check_choice(self._noun, name.lower(), sorted(self.classes), self._error)
        return self.classes[name](*args, **kwargs)
