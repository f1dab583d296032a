"""The operators of ``nd.image``, whose results are of their input's class, and ``mx.image``."""

from __future__ import annotations

import importlib
from typing import Any

from gluonish.ndarray.image import *  # noqa: F403
from gluonish.ndarray.image import __all__ as __all__


def __getattr__(name: str) -> Any:
    # ``image`` stands above this package and is slow to import, so it is looked up on use.
    if (
        not name.startswith("_")
        and name in (image := importlib.import_module("gluonish.image")).__all__
    ):
        return getattr(image, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
