"""``CachedOp``: a Symbol as a compiled function of arrays."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from gluonish._core.base.errors import MXNetTypeError, MXNetValueError
from gluonish._core.base.pickling import versioned
from gluonish._core.base.state import process, thread
from gluonish._core.runtime.device import Device, either, resolve
from gluonish._core.tracing.any_size import Signature
from gluonish._core.tracing.array import Array
from gluonish._core.tracing.capture import Trace, UntraceableError
from gluonish._core.tracing.dispatch import deliver
from gluonish._core.tracing.families import UNTRACEABLE, Families, remember


@versioned
class CachedOp:
    """Runs a Symbol on arrays, in the order of its ``list_inputs()``, and under ``autograd``.

    It is traced as a hybridized block is.

    Args:
        sym: the graph.
        flags, thread_safe: tuned MXNet's executor, and have no effect.

    Examples:
        >>> double = nd.CachedOp(2 * sym.var("x"))
        >>> print(double(nd.array([1, 2])).asnumpy())
        [2. 4.]
    """

    def __init__(self, sym: Any, flags: Sequence[Any] = (), thread_safe: bool = False) -> None:
        self._symbol, self._names = sym, sym.list_inputs()
        self._traces: dict[Any, Trace] = {}

    @functools.cached_property
    def _families(self) -> Families:
        return Families()

    def __getstate__(self) -> dict[str, Any]:
        """A copy or a pickle starts without traces."""
        return {**{name: x for name, x in vars(self).items() if name != "_families"}, "_traces": {}}

    def _run(self, *arrays: Array) -> list[Any]:
        results = self._symbol._run(dict(zip(self._names, arrays, strict=True)))
        if not arrays or arrays[0]._is_sparse:
            return results
        return [x if x._is_sparse else x._as_frontend(type(arrays[0])) for x in results]

    def _trace(self, signature: Signature) -> Trace:
        try:
            return Trace(self._run, signature, self)
        except UntraceableError:
            if thread.state.capture is not None:
                raise
            return UNTRACEABLE

    def _results(self, arrays: Sequence[Array]) -> list[Any]:
        if any(x._is_sparse for x in arrays):
            return self._run(*arrays)
        state, signature = thread.state, [(type(x), x._type) for x in arrays]
        key = (state.recording, state.training, state.casts or process.casts, *signature)
        if (trace := self._traces.get(key)) is None:
            trace = self._families.trace_for(key[:3], signature, self._trace)
            remember(self._traces, key, trace)
        if trace is UNTRACEABLE or (trace.writes and trace.would_miss_writes(arrays)):
            return self._run(*arrays)
        return trace(*arrays)

    def __call__(
        self,
        *args: Array,
        out: Any = None,
        default_ctx: Device | None = None,
        default_device: Device | None = None,
    ) -> Any:
        """The outputs: one bare, several as a list. The device is for a Symbol without inputs."""
        if len(args) != len(self._names):
            expected = f"{len(self._names)}: {', '.join(self._names[:20])}"
            raise MXNetValueError("wrong number of inputs.", expected=expected, got=len(args))
        for name, x in zip(self._names, args, strict=True):
            if not isinstance(x, Array):
                raise MXNetTypeError(f"{name} must be an array.", got=type(x).__name__)
        with resolve(either(default_device, default_ctx)):
            results = self._results(args)
        return deliver(results[0] if len(results) == 1 else results, out)
