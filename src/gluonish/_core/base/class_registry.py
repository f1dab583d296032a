"""Classes that users may name with a string: initializers, optimizers, metrics."""

from __future__ import annotations

import json
from typing import Any, Generic, TypeVar, cast

from gluonish._core.base.errors import MXNetError, MXNetTypeError, MXNetValueError, check_choice

T = TypeVar("T")
C = TypeVar("C", bound=type)

_subclasses: dict[type, dict[str, Any]] = {}  # shared by all the registries of one base


class ClassRegistry(Generic[T]):
    """The subclasses of one base, by lower-case name."""

    def __init__(self, base: type[T], noun: str, error: type[MXNetError] = MXNetValueError) -> None:
        self._base, self._noun, self._error = base, noun, error
        self.classes: dict[str, type[T]] = _subclasses.setdefault(base, {})

    def register(self, klass: C, *aliases: str) -> C:
        """File ``klass`` under its name and any aliases, replacing what was there."""
        if not (isinstance(klass, type) and issubclass(klass, self._base)):
            raise MXNetTypeError(
                f"cannot register this {self._noun}.",
                expected=f"a subclass of {self._base.__name__}",
                got=repr(klass),
            )
        self.classes.update({name.lower(): klass for name in (klass.__name__, *aliases)})
        return cast("C", klass)

    def create(self, name: Any, /, *args: Any, **kwargs: Any) -> T:
        """An instance from a name or from JSON such as ``["uniform", {"scale": 1}]``, or itself."""
        if isinstance(name, self._base) and not args and not kwargs:
            return name
        if not isinstance(name, str):
            raise MXNetTypeError(
                f"bad {self._noun}.",
                expected=f"a name with arguments, or an instance of {self._base.__name__} without",
                got=repr(name),
            )
        if name.startswith("["):
            name, saved = json.loads(name)
            kwargs = {**saved, **kwargs}
        name = check_choice(self._noun, name.lower(), sorted(self.classes), self._error)
        return self.classes[name](*args, **kwargs)
