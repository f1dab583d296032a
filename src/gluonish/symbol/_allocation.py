"""Making the arrays that ``simple_bind`` binds, or taking them over from other executors."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gluonish import ndarray as nd
from gluonish._arrays.base import zeros_now
from gluonish._core.base.errors import MXNetError
from gluonish._core.base.state import scope
from gluonish._core.ir.array_type import Shape
from gluonish._core.ir.graph import Port
from gluonish._core.tracing.array import Array
from gluonish._core.tracing.views import as_view
from gluonish._ops.partial_shapes import is_known
from gluonish.symbol._inference import Inference
from gluonish.symbol._nodes import SymbolNode, node_of
from gluonish.symbol._placement import Placement
from gluonish.symbol._storage import Storage

if TYPE_CHECKING:
    from gluonish.symbol.symbol import Symbol


class Sharing(NamedTuple):
    """The arrays that ``simple_bind`` may take over in place of making its own.

    Attributes:
        executor, names: whose auxiliary states are taken, and which of its arguments.
        buffer: further arrays by name, of which the start may be taken. It gets the new ones.
    """

    executor: Any
    names: Sequence[str]
    buffer: dict[str, Any] | None


def gradient_key(name: str) -> str:
    """The key of an argument's gradient in a shared buffer."""
    return f"grad of {name}"


def shape_of(inference: Inference, node: SymbolNode) -> Any:
    """A variable's shape, which must be known."""
    if unknown := inference.unresolved([Port(node)]):
        raise MXNetError(
            "a shape does not follow from the given ones.",
            got=unknown[0],
            fix=f"pass it by name, as in {node.name}=(2, 3)",
        )
    return inference.shape(Port(node))


class Allocator:
    """Makes zeros of the inferred shapes, dtypes and storage types, each on its node's device."""

    def __init__(
        self, symbol: Symbol, inference: Inference, stypes: Mapping[str, str], placement: Placement
    ) -> None:
        self._symbol, self._inference, self._placement = symbol, inference, placement
        self._storage = Storage(symbol._ports, inference, stypes)

    def outputs(self, candidates: Sequence[Any] = ()) -> list[Any]:
        """An array for each output. One whose shape depends on values is empty."""
        pairs = itertools.zip_longest(self._symbol._ports, candidates)
        return [self._reusing(x, port, self._storage.stype(port)) for port, x in pairs]

    def variables(
        self, requests: Mapping[str, str], sharing: Sharing
    ) -> tuple[list[Any], list[Any], list[Any]]:
        """The arguments, their gradients or Nones, and the auxiliary states."""
        arguments, states = self._symbol._variables()
        other = sharing.executor
        shared = {*sharing.names, *(x.name for x in states)}
        tables = (other.arg_dict, other.grad_dict, other.aux_dict) if other else ({}, {}, {})

        def array_for(node: SymbolNode, stype: str, table: Mapping[str, Any], key: str) -> Any:
            port, shape = Port(node), shape_of(self._inference, node)
            if node.name in shared and getattr(table.get(node.name), "shape", None) == shape:
                return self._reusing(table[node.name], port, stype)
            if node.name in shared or sharing.buffer is None:
                return self._zeros(port, stype)
            x = self._reusing(sharing.buffer.get(key), port, stype)
            if x._view is None:  # a view's larger array stays, for a later executor of that size
                sharing.buffer[key] = x
            return x

        stype, gradient_stype = self._storage.stype, self._storage.gradient_stype
        args = [array_for(x, stype(Port(x)), tables[0], x.name) for x in arguments]
        grads = [
            None
            if requests[x.name] == "null"
            else array_for(x, gradient_stype(Port(x)), tables[1], gradient_key(x.name))
            for x in arguments
        ]
        return args, grads, [array_for(x, stype(Port(x)), tables[2], x.name) for x in states]

    def _reusing(self, candidate: Any, port: Port, stype: str) -> Any:
        """``candidate``, or the start of it, if it can serve; otherwise new zeros."""
        shape: Any = self._inference.shape(port)
        form = stype, self._inference.dtype(port)
        is_alike = candidate is not None and (candidate.stype, np.dtype(candidate.dtype)) == form
        if is_alike and is_known(shape):
            if candidate.shape == shape:
                return candidate
            if not candidate._is_sparse and 0 < math.prod(shape) <= candidate.size:
                return _start_of(candidate, shape)
        return self._zeros(port, stype)

    def _zeros(self, port: Port, stype: str) -> Any:
        shape: Any = self._inference.shape(port)
        shape = (0,) if self._inference.unresolved([port]) else shape
        dtype, device = self._inference.dtype(port), self._placement.device_of(node_of(port))
        if stype != "default":
            return nd.sparse.zeros(stype, shape, device, dtype)
        return zeros_now(Array._frontends[self._symbol._frontend], shape, dtype, device)


def _start_of(x: Any, shape: Shape) -> Any:
    """A view of the first elements of ``x``."""
    with scope(recording=False):
        return as_view(x.reshape(-1)[: math.prod(shape)].reshape(shape).copy(), x)
