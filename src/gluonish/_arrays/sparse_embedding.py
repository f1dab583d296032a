"""The embedding look-up whose weight gets a row-sparse gradient."""

from __future__ import annotations

from typing import Any

from gluonish._core.array import invoke
from gluonish._ops.nn import dense


def lookup(data: Any, weight: Any, out: Any = None, **attrs: Any) -> Any:
    """The rows ``data`` of ``weight``; ``attrs`` are ``input_dim`` and ``output_dim``."""
    return invoke(dense.embedding, data, weight, sparse_grad=True, out=out, **attrs)
