"""The error class, and the type tuples that MXNet code tests against."""

import numpy as _np

from gluonish._core.errors import MXNetError
from gluonish._core.files import data_dir as _data_dir

__all__ = ["MXNetError", "data_dir", "integer_types", "numeric_types", "string_types"]

string_types = (str,)
integer_types = (int, _np.int32, _np.int64)
numeric_types = (float, int, _np.generic)


def data_dir() -> str:
    """The folder for datasets and models: ``MXNET_HOME``, by default ``~/.mxnet``."""
    return str(_data_dir())
