"""Keywords as MXNet's built-in iterators take them: perhaps as text, and perhaps to no purpose."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable
from typing import Any, TypeVar

from gluonish._core.base.errors import users_stack_level
from gluonish._formats import attributes

F = TypeVar("F", bound=Callable[..., None])


def warn_of_no_effect(what: str) -> None:
    """Tell the user of an option that MXNet takes and does not use."""
    warnings.warn(f"{what} has no effect, here or in MXNet", stacklevel=users_stack_level())


def _is_text(annotation: str) -> bool:
    return annotation.startswith(("str", "PathLike"))


def lenient(*further: Any) -> Callable[[F], F]:
    """A decorator of ``__init__`` that reads numbers from text, and warns of unknown keywords.

    The annotations of ``further`` classes and functions name what goes to its ``**`` argument.
    """

    def decorate(init: F) -> F:
        known = {k: v for owner in (*further, init) for k, v in owner.__annotations__.items()}

        @functools.wraps(init)
        def wrapper(self: Any, *args: Any, **given: Any) -> None:
            options = {}
            for key, value in given.items():
                if key not in known:
                    warn_of_no_effect(f"{key}= of {type(self).__name__}")
                elif isinstance(value, str) and not _is_text(known[key]):
                    options[key] = attributes.parse(value)
                else:
                    options[key] = value
            init(self, *args, **options)

        return wrapper  # type: ignore[return-value]

    return decorate
