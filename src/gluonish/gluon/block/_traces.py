"""What ``hybridize()`` does: one trace for each signature, kept while the network stays the same."""

from __future__ import annotations

import contextlib
import functools
import itertools
import operator
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from gluonish._arrays.subgraphs import signature_of
from gluonish._core.base.built_in import is_built_in
from gluonish._core.base.dialect import is_legacy
from gluonish._core.base.errors import MXNetTypeError
from gluonish._core.base.pickling import tagged
from gluonish._core.base.state import process, thread
from gluonish._core.base.threads import fork_safe_lock
from gluonish._core.ir.lowering import BLOCK, RECOMPUTED_BLOCK
from gluonish._core.runtime.mesh import Mesh
from gluonish._core.tracing import nests
from gluonish._core.tracing.any_size import Signature
from gluonish._core.tracing.array import Array
from gluonish._core.tracing.capture import Trace, UntraceableError
from gluonish._core.tracing.families import UNTRACEABLE, Families, remember
from gluonish.gluon.block import _hybrid_forward
from gluonish.gluon.block._formats import Formatted
from gluonish.gluon.block._frozen_state import FrozenState
from gluonish.gluon.parameter._parameter import _Edits

if TYPE_CHECKING:
    from gluonish.gluon.block._block import Block

_ARRAYS = itertools.repeat(Array)


def trace_block(
    block: Block, structure: nests.Structure, signature: Any, owner: Any = None, run: Any = None
) -> Trace:
    """Trace a block on ``(args, kwargs)`` of this structure, whose arrays have this signature.

    ``run(args, kwargs)`` is another way to call it.
    """

    def forward(*arrays: Any) -> Any:
        capture = thread.state.capture
        capture.scope = type(block).__name__
        capture.paths = {id(child): path for path, child in block._walk()}
        args, kwargs = nests.unflatten(structure, iter(arrays))
        result = (run or block._run_forward)(args, kwargs)
        if isinstance(block, Formatted):
            block._record_formats(args, result)
        return result

    recomputes = block._recomputes and thread.state.recording
    return Trace(forward, signature, owner, RECOMPUTED_BLOCK if recomputes else BLOCK)


def _giving_lists(run: Any, *arguments: Any) -> Any:
    """Run a block, and give lists for its plain tuples, as MXNet's hybridized blocks do."""

    def listed(nest: Any) -> Any:
        return list(map(listed, nest)) if type(nest) in (list, tuple) else nest

    return listed(run(*arguments))


def _has_sharded_part(block: Block) -> bool:
    """Whether a block below this one has Python of its own to run for each batch."""
    return any(path and part._sharding is not None for path, part in block._walk())


@contextlib.contextmanager
def as_it_runs(block: Block) -> Iterator[None]:
    """Within this, each hybridized block that a call would reach has the state that it froze."""
    cache = vars(block).get("_traces")
    with contextlib.ExitStack() as stack:
        frozen = cache and cache.frozen_state(block)
        if frozen:
            stack.enter_context(frozen.restored(block))
        else:
            for child in block._children.values():
                stack.enter_context(as_it_runs(child))
        yield


@tagged("gluonish.gluon:trace cache")
class TraceCache:
    """The traces of one block. A copy or a pickle of it starts empty."""

    def __init__(self) -> None:
        self.saved_graph: Block | None = None  # from ``Block.load``; it runs in the block's place
        self.graphs: dict[Any, Any] = {}  # the traces as Symbols, where those were asked for
        self.last_call: Any = None  # the structure and signature of its arguments, for export
        self._traces: dict[Any, Trace] = {}
        self._families = Families()
        self._tracing = fork_safe_lock()
        self._owner = object()
        self._make_up: list[Any] = []
        self._edits_seen = -1
        self._frozen: FrozenState | None = None
        self.runs_python = False  # whether the block's own ``forward`` stays out of any trace

    @functools.cached_property
    def of_hybrid_forward(self) -> TraceCache:
        """The traces of what ``super().forward`` runs, for a ``forward`` that is not traced."""
        return _HybridForwardCache()

    def __reduce__(self) -> tuple[Any, ...]:
        return TraceCache, ()

    def call(self, block: Block, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """``block.forward(*args, **kwargs)``, replayed from its trace."""
        state = thread.state
        if state.on_host:  # loaders must not compile
            return self._run(block, args, kwargs)
        arrays: list[Any] = []
        if kwargs or not all(map(isinstance, args, _ARRAYS)):
            if _hybrid_forward.holds_symbols((args, kwargs)):
                return _hybrid_forward.call_on_symbols(block, args, kwargs)
            structure = nests.flatten((args, kwargs), arrays)
        else:
            structure, arrays = None, list(args)
        signature = []
        for x in arrays:
            # The size of a sparse array's storage is a value, so it cannot be traced.
            if (value := x._value) is None and x._is_sparse:
                self.last_call = structure, signature_of(arrays)  # a graph serves any storage
                return self._run(block, args, kwargs)
            signature.append((type(x), value.type if value else x._type))
        self.last_call = structure, signature
        if self._edits_seen != _Edits.count:
            self._catch_up(block)
        if self.runs_python:
            return self._run(block, args, kwargs)
        casts = state.casts or process.casts
        if state.observers:
            casts = casts, *[observer.key for observer in state.observers]
        key = (state.recording, state.training, casts, structure, *signature)
        try:
            trace = self._traces.get(key)
        except TypeError as error:
            raise MXNetTypeError(
                f"a hybridized block cannot take this argument ({error}).",
                expected="arrays and plain values, or lists, tuples and dicts of them",
                fix="convert NumPy data with np.array() first",
            ) from None
        if trace is None:
            with self._tracing:  # so that threads which meet a new shape together trace it once
                if (trace := self._traces.get(key)) is None:
                    whole = structure or nests.flatten((args, kwargs), [])
                    trace = self._new_trace(block, key[:4], whole, signature)
                    remember(self._traces, key, trace)
        if trace is UNTRACEABLE:
            return self._run(block, args, kwargs)
        if trace.writes and trace.would_miss_writes(arrays):
            with as_it_runs(block):
                return self._run(block, args, kwargs)
        return trace(*arrays)

    def clear(self) -> None:
        """Drop the traces, and with them the Python state that they saw."""
        self._traces.clear()
        self.graphs.clear()
        self._families = Families()
        self._frozen = None
        vars(self).pop("of_hybrid_forward", None)

    def frozen_state(self, block: Block) -> FrozenState | None:
        """The state that the block's next trace would see, unless that is the present one."""
        if self._frozen is not None:
            self._catch_up(block)
        return self._frozen

    def _run(self, block: Block, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return (self.saved_graph or block)._run_forward(args, kwargs)

    def _is_traced(self, block: Block) -> bool:
        """MXNet 1.9 hybridizes ``hybrid_forward`` alone, and just calls a ``forward``."""
        is_hybrid = is_built_in(block.forward) or not is_legacy()
        return block._recomputes or (is_hybrid and not block._reads_inputs)

    def _catch_up(self, block: Block) -> None:
        if not self._still_fits(block):
            self.clear()
        self.runs_python = not self._is_traced(block)

    def _new_trace(
        self, block: Block, modes: Any, structure: nests.Structure, signature: Signature
    ) -> Trace:
        if thread.state.capture is None and Mesh.largest > 1 and _has_sharded_part(block):
            return UNTRACEABLE
        trace = functools.partial(self._trace, block, structure)
        return self._families.trace_for(modes, signature, trace)

    def _trace(self, block: Block, structure: nests.Structure, signature: Any) -> Trace:
        frozen = self._frozen or FrozenState(block, structure)
        run = functools.partial(self._run, block)
        if is_legacy() and block._active and thread.state.capture is None:
            run = functools.partial(_giving_lists, run)
        try:
            with frozen.restored(block):
                trace = trace_block(block, structure, signature, self._owner, run)
            self._frozen = frozen
        except UntraceableError:
            if thread.state.capture is not None:
                raise
            trace = UNTRACEABLE
        finally:
            self._still_fits(block)  # tracing may have initialized parameters
        return trace

    def _still_fits(self, block: Block) -> bool:
        """Whether the block has the children, arrays and hooks that it had when last asked."""
        before, self._make_up = self._make_up, []
        for path, part in block._walk():
            if path:
                self._make_up.append(vars(part).get("_traces"))
                self._make_up += (
                    part,
                    *part._forward_pre_hooks.values(),
                    *part._forward_hooks.values(),
                )
            self._make_up += (parameter._data for parameter in part._reg_params.values())
        self._edits_seen = _Edits.count
        return len(before) == len(self._make_up) and all(map(operator.is_, before, self._make_up))


class _HybridForwardCache(TraceCache):
    def _run(self, block: Block, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return _hybrid_forward.forward(block, *args, **kwargs)

    def _is_traced(self, block: Block) -> bool:
        return True
