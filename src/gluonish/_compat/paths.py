"""MXNet's module paths that have no file here: those that lead elsewhere, and those that explain.

Nothing here runs for a name that exists, and no module needs to know of it.
"""

from __future__ import annotations

import dis
import importlib
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, NoReturn

from gluonish._compat import unsupported
from gluonish._compat.import_hooks import spec_then
from gluonish._core.base.errors import UnsupportedError
from gluonish._core.base.pickling import tagged

_ROOT = "gluonish"

# Each module of ours, with MXNet's further paths to the names in it.
_ALSO_AT = {
    "amp._loss_scaler": "amp.loss_scaler contrib.amp.loss_scaler",
    "gluon.data.sampler": "gluon.contrib.data.sampler",
    "io": "io.utils",
    "module": "module.module module.base_module",
    "ndarray": "ndarray.utils metric.ndarray gluon.data.dataloader.nd",
    "ndarray.contrib": "contrib.ndarray contrib.nd",
    "numpy": """
        ndarray.numpy numpy.arrayprint numpy.fallback numpy.function_base numpy.io numpy.multiarray
        numpy.set_functions numpy.stride_tricks numpy.type_functions numpy.utils
    """,
    "numpy.linalg": "numpy.fallback_linalg",
    "numpy_extension": "ndarray.numpy_extension numpy_extension.control_flow numpy_extension.utils",
    "optimizer": """
        optimizer.adabelief optimizer.adadelta optimizer.adagrad optimizer.adam optimizer.adamW
        optimizer.adamax optimizer.dcasgd optimizer.ftml optimizer.ftrl optimizer.lamb optimizer.lans
        optimizer.lars optimizer.nadam optimizer.nag optimizer.rmsprop optimizer.sgd optimizer.sgld
        optimizer.signum
    """,
    "symbol.contrib": "contrib.symbol contrib.sym",
}
_MOVED = {path: module for module, paths in _ALSO_AT.items() for path in paths.split()}
# Modules that in MXNet define what their package exports.
_LIKE_THEIR_PACKAGE = {
    "amp.amp",
    "io.io",
    "ndarray.ndarray",
    "optimizer.optimizer",
    "symbol.symbol",
}

# Modules with the same operators as another, and so with the same gaps.
_TWINS = {
    "ndarray.op": "ndarray",
    "symbol": "ndarray",
    "symbol.contrib": "ndarray.contrib",
    "symbol.numpy_extension": "numpy_extension",
    "symbol.op": "ndarray",
}

_WATCHED = {*unsupported.MODULES, *_LIKE_THEIR_PACKAGE, *_TWINS}
_WATCHED |= {path.rpartition(".")[0] for path in (*_MOVED, *unsupported.CLASSES)}


@tagged("gluonish:unsupported method error")
class _UnsupportedMethod(UnsupportedError, AttributeError):
    """A method that only explains its absence was called."""


def _below_root(module: str) -> str:
    return module.removeprefix(_ROOT).removeprefix(".")


def _explanation(module: str, name: str) -> str | None:
    why = unsupported.reason(_TWINS.get(module, module), name)
    path = ".".join(filter(None, ("mxnet", module, name)))
    return why and f"gluonish does not support {path}. {why} See docs/compatibility.md."


def _watch(module: ModuleType) -> None:
    """Give a module a last resort for the names that it lacks."""
    path, own = _below_root(module.__name__), vars(module).get("__getattr__")

    def __getattr__(name: str) -> Any:
        if own is not None:
            try:
                return own(name)
            except AttributeError:
                if not _explanation(path, name) and f"{path}.{name}" not in _MOVED:
                    raise
        if target := _MOVED.get(f"{path}.{name}"):
            return importlib.import_module(f"{_ROOT}.{target}")
        home = path
        if path in _LIKE_THEIR_PACKAGE and not name.startswith("_"):
            home = path.rpartition(".")[0]
            if name in (exported := vars(sys.modules[f"{_ROOT}.{home}"])):
                return exported[name]
        if not (explanation := _explanation(home, name)):
            raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
        # `from module import name` would replace an AttributeError's message with its own.
        caller = sys._getframe(1)
        if dis.opname[caller.f_code.co_code[caller.f_lasti]] == "IMPORT_FROM":
            raise ImportError(explanation, name=module.__name__)
        raise AttributeError(explanation)

    vars(module)["__getattr__"] = __getattr__
    for owner in unsupported.CLASSES:
        home, _, class_name = owner.rpartition(".")
        if home == path:
            kind = getattr(module, class_name)
            for name in unsupported.names_in(owner).keys() - vars(kind):
                setattr(kind, name, _refusal(owner, name))


def _refusal(owner: str, name: str) -> Callable[..., NoReturn]:
    """A method that explains. ``__getattr__`` would slow down every other attribute of its class."""

    def refuse(*arguments: Any, **options: Any) -> NoReturn:
        raise _UnsupportedMethod(_explanation(owner, name))

    refuse.__name__, refuse.__doc__ = name, "Not supported."
    return refuse


class _Watcher:
    """Watches the listed modules as they are imported. It comes before Python's own finders."""

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name.startswith(f"{_ROOT}.") and _below_root(name) in _WATCHED:
            return spec_then(self, name, path, _watch)
        return None


class _LastResort:
    """Finds the paths that have no file. It comes after Python's own finders."""

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name.startswith(f"{_ROOT}."):
            module, _, last = _below_root(name).rpartition(".")
            if _below_root(name) in _MOVED or _explanation(module, last):
                return ModuleSpec(name, self)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        path = _below_root(module.__name__)
        if path not in _MOVED:
            parent, _, last = path.rpartition(".")
            # Not a ModuleNotFoundError, which `from package import name` would swallow.
            raise ImportError(_explanation(parent, last), name=module.__name__)
        sys.modules[module.__name__] = importlib.import_module(f"{_ROOT}.{_MOVED[path]}")


def install() -> None:
    """Watch the listed modules that have been imported, and those that will be."""
    for path in _WATCHED:
        if module := sys.modules.get(f"{_ROOT}.{path}".rstrip(".")):
            _watch(module)
    sys.meta_path.insert(0, _Watcher())
    sys.meta_path.append(_LastResort())
