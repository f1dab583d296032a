"""Making ``import mxnet`` resolve to gluonish."""

from __future__ import annotations

import importlib
import importlib.abc
import importlib.util
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from gluonish._core import dialect as dialects
from gluonish._core.errors import MXNetError

_VERSIONS = {"1.9": "1.9.1+gluonish", "2.0": "2.0.0+gluonish"}
_PACKAGE = "gluonish"


class _Root(ModuleType):
    """``mxnet`` itself: gluonish's names, under the version number that libraries check."""

    @property
    def __version__(self) -> str:
        return _VERSIONS[dialects.get_dialect()]

    def __getattr__(self, name: str) -> Any:
        return getattr(sys.modules[_PACKAGE], name)

    def __dir__(self) -> list[str]:
        return dir(sys.modules[_PACKAGE])


class _Alias(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Gives each ``mxnet.x`` the very module ``gluonish.x``, so that no class exists twice."""

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name.partition(".")[0] != "mxnet":
            return None
        if name != "mxnet" and importlib.util.find_spec(_ours(name)) is None:
            return None
        return ModuleSpec(name, self, is_package=True)

    def create_module(self, spec: ModuleSpec) -> ModuleType | None:
        return _Root(spec.name) if spec.name == "mxnet" else None

    def exec_module(self, module: ModuleType) -> None:
        if module.__name__ != "mxnet":
            # The import system hands out whatever stands in sys.modules afterwards.
            sys.modules[module.__name__] = importlib.import_module(_ours(module.__name__))


def _ours(name: str) -> str:
    return _PACKAGE + name.removeprefix("mxnet")


def install_as_mxnet(dialect: str | None = None) -> None:
    """Make ``import mxnet``, and of its submodules, give gluonish in this process.

    Args:
        dialect: ``"1.9"`` or ``"2.0"``. The default is the one already chosen with
            ``set_dialect`` or ``GLUONISH_DIALECT``, and otherwise 1.9, as most MXNet code is.
    """
    present = sys.modules.get("mxnet")
    if present is not None and not isinstance(present, _Root):
        raise MXNetError(
            "another mxnet has been imported already, and the two cannot be mixed.",
            got=getattr(present, "__file__", present),
            fix="call install_as_mxnet() before anything imports mxnet",
        )
    if dialect is not None or not dialects.is_chosen():
        dialects.set_dialect(dialect or "1.9")
    if not any(isinstance(finder, _Alias) for finder in sys.meta_path):
        sys.meta_path.insert(0, _Alias())
