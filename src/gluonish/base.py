"""The error class, and the small helpers that MXNet code imports from here."""

from __future__ import annotations

from typing import Any

import numpy as _np

from gluonish._core.base.errors import MXNetError
from gluonish._core.base.files import data_dir as _data_dir
from gluonish._core.base.pickling import rebuild

__all__ = [
    "MXNetError",
    "data_dir",
    "integer_types",
    "mx_real_t",
    "numeric_types",
    "py_str",
    "rebuild",
    "string_types",
]

string_types = (str,)
integer_types = (int, _np.int32, _np.int64)
numeric_types = (float, int, _np.generic)
mx_real_t = _np.float32


def data_dir() -> str:
    """The folder for datasets and models: ``MXNET_HOME``, by default ``~/.mxnet``."""
    return str(_data_dir())


def py_str(x: bytes) -> str:
    """UTF-8 bytes as text."""
    return x.decode("utf-8")


def _as_list(obj: Any) -> Any:
    return obj if isinstance(obj, list | tuple) else [obj]
