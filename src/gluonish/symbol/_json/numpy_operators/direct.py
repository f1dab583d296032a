"""Operators whose inputs and attributes are just the arguments of their ``np`` function."""

from __future__ import annotations

from typing import Any

from gluonish import numpy as np
from gluonish.symbol._json.numpy_operators.registry import frontend, plain

# By name: the number of inputs, then the attributes, which are keywords of the function too.
PLAIN: dict[str, tuple[Any, ...]] = {
    **dict.fromkeys(["dot", "kron", "matmul", "polyval", "linalg.solve"], (2,)),
    **dict.fromkeys(["all", "any", "argmax", "argmin"], (1, "axis", "keepdims")),
    **dict.fromkeys(["sum", "prod"], (1, "axis", "dtype", "keepdims", "initial")),
    **dict.fromkeys(["std", "var"], (1, "axis", "dtype", "ddof", "keepdims")),
    **dict.fromkeys(["diag", "diagflat", "tril", "triu"], (1, "k")),
    **dict.fromkeys(["diagonal", "trace"], (1, "offset", "axis1", "axis2")),
    **dict.fromkeys(["blackman", "hamming", "hanning"], (0, "M", "dtype")),
    **dict.fromkeys(["eye", "tri"], (0, "N", "M", "k", "dtype")),
    **dict.fromkeys(["flip", "squeeze"], (1, "axis")),
    **dict.fromkeys(["ones", "zeros"], (0, "shape", "dtype")),
    **dict.fromkeys(["linalg.eig", "linalg.eigvals", "linalg.qr", "linalg.svd"], (1,)),
    **dict.fromkeys(["linalg.eigh", "linalg.eigvalsh"], (1, "UPLO")),
    "broadcast_to": (1, "shape"),
    "cross": (2, "axisa", "axisb", "axisc"),
    "cumsum": (1, "axis", "dtype"),
    "diff": (1, "n", "axis"),
    "full_like": (1, "fill_value", "dtype"),
    "indices": (0, "dimensions", "dtype"),
    "logspace": (0, "start", "stop", "num", "endpoint", "base", "dtype"),
    "moveaxis": (1, "source", "destination"),
    "roll": (1, "shift", "axis"),
    "rollaxis": (1, "axis", "start"),
    "rot90": (1, "k", "axes"),
    "transpose": (1, "axes"),
    "tril_indices": (0, "n", "k", "m"),
    "unique": (1, "return_index", "return_inverse", "return_counts", "axis"),
    "linalg.tensorinv": (1, "ind"),
}
for _name, _layout in PLAIN.items():
    _module, _, _last = _name.rpartition(".")
    frontend(_last)(plain(getattr(np.linalg if _module else np, _last), *_layout))
