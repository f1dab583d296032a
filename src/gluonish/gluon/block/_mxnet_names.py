"""The private names of MXNet's blocks that libraries use, as views of our own state."""

from __future__ import annotations

import contextlib
from typing import Any, Self

from gluonish.gluon._derived import Derived
from gluonish.gluon.block import _names
from gluonish.gluon.parameter import ParameterDict


class _Current:
    @property
    def value(self) -> _BlockScope | None:
        return None if _names._open.block is None else _BlockScope(_names._open.block)


class _BlockScope:
    """1.x's object behind ``name_scope()``."""

    _current = _Current()

    def __init__(self, block: Any) -> None:
        self._block, self._counter = block, block._name_counts
        self._exits = contextlib.ExitStack()

    @staticmethod
    def create(prefix: str | None, params: Any, hint: str) -> tuple[str, ParameterDict]:
        """The prefix and the parameters that a new block would get here."""
        named = _names.Named()
        named._hint = hint
        named._take_name(prefix, params)
        return named._prefix, named._params

    def __enter__(self) -> Self:
        self._exits.enter_context(self._block._own_scope())
        return self

    def __exit__(self, *exception: object) -> None:
        self._exits.close()


class CachedGraph:
    """The side of ``HybridBlock`` by which tools such as MXBoard and TVM reach its graph."""

    @Derived
    def _cached_graph(self: Any) -> Any:
        """The input variables and the output Symbol; empty before the first hybridized call."""
        graph = self._as_symbol_block()
        return () if graph is None else graph._as_symbols()

    @Derived
    def _cached_op(self: Any) -> Any:
        from gluonish.ndarray import CachedOp

        return CachedOp(self._cached_graph[1]) if self._cached_graph else None

    def _build_cache(self: Any, *args: Any) -> None:
        self._trace_for(*args)

    def _get_graph(self: Any, *args: Any) -> Any:
        self._trace_for(*args)
        return self._cached_graph

    def _call_cached_op(self: Any, *args: Any) -> Any:
        return self._run(args, {})

    def _deferred_infer_shape(self: Any, *args: Any) -> None:
        self.infer_shape(*args)
