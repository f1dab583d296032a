"""The operators of ``nd.image``, whose results are of their input's class, and ``mx.image``."""

from __future__ import annotations

import importlib
from typing import Any

from gluonish._core.base.dialect import is_legacy
from gluonish.ndarray import image as _operators
from gluonish.ndarray.image import *  # noqa: F403
from gluonish.ndarray.image import __all__ as __all__


def _functions() -> Any:
    # ``image`` stands above this package and is slow to import, so it is looked up on use.
    return importlib.import_module("gluonish.image")


def random_crop(*args: Any, **kwargs: Any) -> Any:  # type: ignore[no-redef]
    """``nd.image.random_crop``; in 1.9, which lacks that operator, ``image.random_crop``.

    Args:
        *args, **kwargs: those of that function.

    Examples:
        >>> npx.image.random_crop(np.ones((6, 8, 3)), width=4, height=2).shape
        (2, 4, 3)
    """
    return (_functions() if is_legacy() else _operators).random_crop(*args, **kwargs)


def __getattr__(name: str) -> Any:
    if not name.startswith("_") and name in _functions().__all__:
        return getattr(_functions(), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*__all__, *_functions().__all__})
