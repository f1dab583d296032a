"""Operators that leave their shapes open: to inference, as first states do, or to their values."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from gluonish._core.base.dialect import np_semantics
from gluonish._core.ir.array_type import Shape, as_sizes
from gluonish._core.ir.traits import PartialShape
from gluonish._ops.partial_shapes import Unknown, is_known
from gluonish.symbol._nodes import SymbolNode

_FILLERS = ("_zeros", "_ones", "_full", "_zeros_without_dtype")
_BY_VALUES = re.compile(
    r"(np\.|npx\.|_npi_|_npx_|_contrib_)(bincount|boolean_mask|delete|dynamic_reshape|nonzero|unique)"
    r"|_cond|_while_loop"
)


def has_dynamic_shape(node: SymbolNode) -> bool:
    """Whether MXNet learns the shapes of a node's outputs only by running it."""
    return _BY_VALUES.fullmatch(node.op.name) is not None


def _draws_from_nothing(name: str) -> bool:
    return name.startswith("_random_") and not name.endswith("_like") and "_pdf_" not in name


def open_shape_of(name: str, attrs: Mapping[str, Any]) -> PartialShape | None:
    """The shape of an operator without inputs if it is open, with () for an open rank; else None."""
    if name == "_arange" and attrs.get("infer_range") and attrs.get("stop") is None:
        return (Unknown(),)
    if name not in _FILLERS and not _draws_from_nothing(name):
        return None
    sizes = () if attrs.get("shape") is None else as_sizes(attrs["shape"])
    if not sizes:
        return None if np_semantics().shape else ()
    shape = tuple(Unknown() if type(n) is int and n < 1 else n for n in sizes)
    return None if is_known(shape) else shape


def literal_shape(node: SymbolNode) -> Shape | None:
    """The shape of such an operator if its readers ask for none: that of the array function."""
    if open_shape_of(node.op.name, node.attrs) == ():
        return () if node.op.name in _FILLERS else (1,)
    is_state = node.is_traced or "__layout__" in node.user_attrs
    if is_state or not np_semantics().shape or "shape" not in node.attrs:
        return None
    sizes = as_sizes(node.attrs["shape"])
    return None if -1 in sizes else sizes


def closed(node: SymbolNode, shape: Shape) -> dict[str, Any]:
    """The attributes that give such an operator the shape that was inferred for it."""
    if node.op.name != "_arange":
        return {"shape": shape}
    length = shape[0] // node.attrs.get("repeat", 1)
    stop = node.attrs["start"] + length * node.attrs.get("step", 1)
    return {"stop": stop, "infer_range": False}
