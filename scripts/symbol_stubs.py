"""Rewrites the stubs through which editors and mypy see the functions that ``sym`` mirrors."""

import importlib
import inspect
from pathlib import Path

import gluonish.numpy
import gluonish.symbol
from gluonish._compat.paths import _MOVED
from gluonish.symbol._mirror import home_of

FOLDER = Path(gluonish.symbol.__file__).parent
MODULES = (
    *("__init__", "contrib", "image", "linalg", "op", "random", "sparse"),
    *("numpy/__init__", "numpy/linalg", "numpy/random"),
    *("numpy_extension/__init__", "numpy_extension/image", "numpy_extension/random"),
)
FURTHER_PATHS = {f"gluonish.{path}" for path in _MOVED}
HEADER = """\
# Written by scripts/symbol_stubs.py. Each function takes the arguments of its twin on arrays.

from collections.abc import Callable
from typing import Any
"""


def stub(name):
    dotted = name.replace("/", ".")
    module = importlib.import_module(f"gluonish.symbol.{dotted}".removesuffix(".__init__"))
    imports, mirrors, aliases = [], [], []
    for key, found in sorted(vars(module).items()):
        if f"{module.__name__}.{key}" in FURTHER_PATHS:  # left by an import of that path
            continue
        if inspect.ismodule(found):
            home, _, own = found.__name__.rpartition(".")
            if home == module.__name__ and (key == "_internal" or not key.startswith("_")):
                (imports if own == key else aliases).append(
                    f"from {home} import {key} as {key}" if own == key else f"{key} = {own}"
                )
        elif not key.startswith("_") and found is getattr(gluonish.numpy, key, ...):
            imports.append(f"from gluonish.numpy import {key} as {key}")  # constants and dtypes
        elif key.startswith("_") or not getattr(found, "__module__", "").startswith("gluonish"):
            continue
        elif home_of(found).startswith("gluonish.symbol.") and home_of(found) != module.__name__:
            imports.append(f"from {home_of(found)} import {key} as {key}")
        else:
            mirrors.append(f"{key}: Callable[..., Any]")
    parts = (
        HEADER,
        *("\n".join(lines) + "\n" for lines in (sorted(imports), aliases, mirrors) if lines),
    )
    return "\n".join(parts)


if __name__ == "__main__":
    for name in MODULES:
        (FOLDER / f"{name}.pyi").write_text(stub(name))
