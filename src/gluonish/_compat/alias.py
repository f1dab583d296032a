"""Making ``import mxnet`` resolve to gluonish, in this process and in those that it starts."""

from __future__ import annotations

import importlib
import importlib.abc
import importlib.util
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

import numpy as np

from gluonish._compat import numpy_aliases as old_numpy, submodules, tracebacks
from gluonish._core.base import dialect as dialects
from gluonish._core.base.errors import MXNetError
from gluonish._core.runtime.device import Device
from gluonish._launcher import SETTINGS, environment

_DEVICE_CLASSES = {"1.9": ("mxnet.context", "Context"), "2.0": ("mxnet.device", "Device")}
_PACKAGE = "gluonish"


class _Root(ModuleType):
    """``mxnet`` itself: gluonish's names, under the version number that libraries check."""

    @property
    def __version__(self) -> str:
        return dialects.mxnet_version()

    @property
    def __all__(self) -> list[str]:
        return [name for name in dir(self) if name[0] != "_" and name != "TYPE_CHECKING"]

    def __getattr__(self, name: str) -> Any:
        value = getattr(sys.modules[_PACKAGE], name)
        if isinstance(value, ModuleType):  # `mx.nd` is written in inner loops
            setattr(self, name, value)
        return value

    def __dir__(self) -> list[str]:
        return dir(sys.modules[_PACKAGE])


class _Alias(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Gives each ``mxnet.x`` the very module ``gluonish.x``, so that no class exists twice."""

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name.partition(".")[0] != "mxnet":
            return None
        if name != "mxnet" and not _exists(_ours(name)):
            return None
        return ModuleSpec(name, self, is_package=True)

    def create_module(self, spec: ModuleSpec) -> ModuleType | None:
        if spec.name != "mxnet":
            return None
        root = _Root(spec.name, sys.modules[_PACKAGE].__doc__)
        root.__path__ = sys.modules[_PACKAGE].__path__
        return root

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__
        if name == "mxnet":
            return
        # The import system hands out whatever stands in sys.modules afterwards.
        _register(name, importlib.import_module(_ours(name)))


def _register(name: str, ours: ModuleType) -> None:
    sys.modules[name] = ours
    # Importing `vision.alexnet` anew would put that module in the place of the function.
    for attribute in list(vars(ours)):
        hidden = sys.modules.get(f"{ours.__name__}.{attribute}")
        if hidden is not None and hidden is not vars(ours)[attribute]:
            _register(f"{name}.{attribute}", hidden)


_ALIAS = _Alias()


def _ours(name: str) -> str:
    return _PACKAGE + name.removeprefix("mxnet")


def _exists(name: str) -> bool:
    try:
        return name in sys.modules or importlib.util.find_spec(name) is not None
    except ModuleNotFoundError:  # its parent is no package
        return False


def install_as_mxnet(dialect: str | None = None, *, numpy_aliases: bool = True) -> None:
    """Make ``import mxnet`` give gluonish, here and in the Python processes started from now on.

    Args:
        dialect: ``"1.9"`` or ``"2.0"``. The default is the one already chosen with
            ``set_dialect`` or ``GLUONISH_DIALECT``, and otherwise 1.9, as most MXNet code is.
        numpy_aliases: whether to give NumPy back ``np.float``, ``np.NaN`` and the other names
            that it has dropped since.
    """
    present = sys.modules.get("mxnet")
    if present is not None and not isinstance(present, _Root):
        raise MXNetError(
            "another mxnet has been imported already, and the two cannot be mixed.",
            got=getattr(present, "__file__", present),
            fix="call install_as_mxnet() before anything imports mxnet, or use `gluonish run`",
        )
    if dialect is not None or not dialects.is_chosen():
        dialects.set_dialect("1.9" if dialect is None else dialect)
    _install(numpy_aliases)
    os.environ.update(environment(dialects.get_dialect(), numpy_aliases))


def _install(numpy_aliases: bool) -> None:
    if numpy_aliases:
        old_numpy.restore(np)
    submodules.load_on_demand()
    # Libraries write this class's path into the files that they save.
    Device.__module__, Device.__name__ = _DEVICE_CLASSES[dialects.get_dialect()]
    Device.__qualname__ = Device.__name__
    if _ALIAS not in sys.meta_path:
        sys.meta_path.insert(0, _ALIAS)


def resume() -> _Alias:
    """Take up the alias that this process inherited."""
    dialect, numpy_aliases, _ = os.environ.get(SETTINGS, "1.9,1,").split(",", 2)
    if not dialects.is_chosen():
        dialects.set_dialect(dialect)
    _install(numpy_aliases == "1")
    tracebacks.shorten_uncaught()
    return _ALIAS


def resume_in_worker() -> None:
    """A pool's worker may never import ``mxnet``, since pickles name gluonish's own modules."""
    process = sys.modules.get("multiprocessing.process") if SETTINGS in os.environ else None
    # A worker unpickles its first arguments before it learns of its parent.
    if process and (process.parent_process() or hasattr(process.current_process(), "_inheriting")):
        resume()
