"""What ``hybridize()`` does: one trace for each signature, kept while the network stays the same."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any

from gluonish._compat.gluon1 import hybrid_forward
from gluonish._compat.gluon1.formats import Formatted
from gluonish._core import nests
from gluonish._core.array import Array
from gluonish._core.capture import Trace, UntraceableError
from gluonish._core.errors import MXNetTypeError
from gluonish._core.lowering import BLOCK, RECOMPUTED_BLOCK
from gluonish._core.state import process, thread
from gluonish.gluon.parameter import _Edits

if TYPE_CHECKING:
    from gluonish.gluon.block import Block

_MAX_TRACES = 256
# In place of a trace: the block runs its Python each time, and the engine still fuses it.
_UNTRACEABLE: Any = object()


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
            block._note_formats(args, result)
        return result

    recomputes = block._recomputes and thread.state.recording
    return Trace(forward, signature, owner, RECOMPUTED_BLOCK if recomputes else BLOCK)


def _has_sharded_part(block: Block) -> bool:
    """Whether a block below this one has Python of its own to run for each batch."""
    return any(path and part._sharding is not None for path, part in block._walk())


class TraceCache:
    """The traces of one block. A copy or a pickle of it starts empty."""

    def __init__(self) -> None:
        self.last_call: Any = None  # the structure and signature of its arguments, for export
        self._traces: dict[Any, Trace] = {}
        self._owner = object()
        self._make_up: list[Any] = []
        self._edits_seen = -1

    def __reduce__(self) -> tuple[Any, ...]:
        return TraceCache, ()

    def call(self, block: Block, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """``block.forward(*args, **kwargs)``, replayed from its trace."""
        state = thread.state
        if state.on_host:  # loaders must not compile
            return block._run_forward(args, kwargs)
        arrays: list[Any] = []
        if kwargs or not all([isinstance(x, Array) for x in args]):  # noqa: C419
            if hybrid_forward.holds_symbols((args, kwargs)):
                return hybrid_forward.call_on_symbols(block, args, kwargs)
            structure = nests.flatten((args, kwargs), arrays)
        else:
            structure, arrays = None, list(args)
        signature = []
        for x in arrays:
            # The size of a sparse array's storage is a value, so it cannot be traced.
            if x._is_sparse:
                return block._run_forward(args, kwargs)
            signature.append((type(x), x._type))
        self.last_call = structure, signature
        if self._edits_seen != _Edits.count and not self._still_fits(block):
            self._traces.clear()
        key = (state.recording, state.training, state.casts or process.casts, structure, *signature)
        try:
            trace = self._traces.get(key)
        except TypeError as error:
            raise MXNetTypeError(
                f"a hybridized block cannot take this argument ({error}).",
                expected="arrays and plain values, or lists, tuples and dicts of them",
                fix="convert NumPy data with np.array() first",
            ) from None
        if trace is None and state.capture is None and _has_sharded_part(block):
            trace = self._traces[key] = _UNTRACEABLE
        if trace is None:
            structure = structure or nests.flatten((args, kwargs), [])
            try:
                trace = trace_block(block, structure, signature, self._owner)
            except UntraceableError:
                if state.capture is not None:
                    raise
                trace = _UNTRACEABLE
            self._still_fits(block)  # tracing may have initialized parameters
            if len(self._traces) >= _MAX_TRACES:
                del self._traces[next(iter(self._traces))]
            self._traces[key] = trace
        return block._run_forward(args, kwargs) if trace is _UNTRACEABLE else trace(*arrays)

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
