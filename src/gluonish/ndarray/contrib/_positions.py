"""The ``contrib`` functions that reshape arrays and pick from them."""

from __future__ import annotations

from gluonish.ndarray._creation import arange_like
from gluonish.ndarray._gathering import boolean_mask, index_copy
from gluonish.ndarray._shapes import dynamic_reshape, index_array

__all__ = ["arange_like", "boolean_mask", "dynamic_reshape", "index_array", "index_copy"]
