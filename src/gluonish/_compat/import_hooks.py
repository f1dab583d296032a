"""Acting on a module as soon as it is imported. ``sitecustomize`` loads this without gluonish."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


def spec_then(
    finder: object, name: str, path: Sequence[str] | None, then: Callable[[ModuleType], None]
) -> ModuleSpec | None:
    """What the finders after ``finder`` find, made to call ``then`` once the module has run."""
    for other in sys.meta_path[sys.meta_path.index(finder) + 1 :]:  # type: ignore[arg-type]
        spec = other.find_spec(name, path) if hasattr(other, "find_spec") else None
        if spec is not None:
            if spec.loader is not None:
                spec.loader = _Then(spec.loader, then)  # type: ignore[assignment]
            return spec
    return None


class _Then:
    """Stands in for a loader until its module runs."""

    def __init__(self, loader: Any, then: Callable[[ModuleType], None]) -> None:
        self._loader, self._then = loader, then

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._then(module)
