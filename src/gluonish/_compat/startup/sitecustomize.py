"""Carries the ``mxnet`` alias into a new process, which finds this folder first on ``PYTHONPATH``.

Every Python that inherits the variable runs this file, so it imports nothing of weight until the
program itself imports ``mxnet``, and does nothing in another environment than its parent's.
"""

import os
import sys

TYPE_CHECKING = False  # spares the import of typing
if TYPE_CHECKING:
    from typing import Any

_HERE = os.path.dirname(os.path.abspath(__file__))
_COMPAT = os.path.dirname(_HERE)


class _FirstImport:
    """Waits for the first import of ``mxnet``, and of ``numpy`` if its old names are wanted."""

    def __init__(self, numpy_aliases: bool) -> None:
        self._awaits_numpy = numpy_aliases

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        if name == "mxnet":
            from importlib.machinery import ModuleSpec

            return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]
        if (
            name == "numpy" and path is None and self._awaits_numpy
        ):  # jedi asks for ours with a path
            spec_then = _standalone("import_hooks")["spec_then"]
            return spec_then(self, name, path, _standalone("numpy_aliases")["restore"])
        return None

    def create_module(self, spec: "Any") -> "Any":
        from importlib.util import find_spec

        if find_spec("gluonish") is None:  # the parent found it in its working folder, say
            sys.path.append(os.path.dirname(os.path.dirname(_COMPAT)))
        from gluonish._compat import alias

        return alias.resume().create_module(spec)

    def exec_module(self, module: "Any") -> None:
        pass


def _standalone(name: str) -> "Any":
    """The names in a module of ``gluonish._compat``, without the cost of importing gluonish."""
    from importlib.machinery import SourceFileLoader

    names = {"__name__": name}
    exec(SourceFileLoader(name, os.path.join(_COMPAT, name + ".py")).get_code(name), names)  # type: ignore[arg-type]
    return names


def _make_way() -> None:
    """Leave ``sys.path`` as Python would have it, and run the file that this one hides."""
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _HERE]
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, this)


if __name__ == "sitecustomize":
    _settings = os.environ.get("_GLUONISH_ALIAS", "").split(",", 2)  # see _launcher.py
    if _settings[2:] == [sys.prefix]:
        sys.meta_path.insert(0, _FirstImport(_settings[1] == "1"))
    _make_way()
