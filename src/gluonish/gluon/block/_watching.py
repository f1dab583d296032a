"""Reading the outputs of inner blocks, and their gradients.

Each result of a watched block passes through an operator that changes nothing, and that a trace keeps.
"""

from __future__ import annotations

import fnmatch
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

from gluonish._core.base.errors import MXNetError, MXNetValueError
from gluonish._core.base.state import thread
from gluonish._core.engine.tape import Variable
from gluonish._core.engine.value import Failure, Value
from gluonish._core.ir.call import Call
from gluonish._core.ir.registry import Op
from gluonish._core.ir.traits import Precision
from gluonish._core.tracing import nests
from gluonish._core.tracing.array import wrap
from gluonish._core.tracing.dispatch import invoke, twin
from gluonish._core.tracing.observing import Observer, observed
from gluonish.gluon.block import _hybrid_forward

if TYPE_CHECKING:
    from gluonish.gluon.block._block import Block

_TAP = Op("_watched", lambda *arrays, **attrs: list(arrays), precision=Precision.UNCHANGED)


class Watch(Observer):
    """What ``Block.watch`` gives. A block that ran several times in one pass has a list of results."""

    def __init__(self, net: Block, chosen: Sequence[Any]) -> None:
        inner = [(path, block) for path, block in net._walk() if path]
        self._paths: dict[Block, str] = {}
        for item in chosen or ["*"]:
            is_pattern = isinstance(item, str)
            found = [
                x
                for x in inner
                if (fnmatch.fnmatchcase(x[0], item) if is_pattern else x[1] is item)
            ]
            if not found:
                raise MXNetValueError(
                    f"{type(net).__name__} has no such block.",
                    expected=f"a path such as {', '.join(path for path, _ in inner[:6])}",
                    got=repr(item)[:80],
                )
            self._paths = {block: path for path, block in reversed(found)} | self._paths
        self._by_id = {id(block): path for block, path in self._paths.items()}
        self._is_over, self.key = False, frozenset(self._paths)
        self._calls: dict[str, list[tuple[Any, list[Any], list[Any]]]] = {}
        self._earlier: set[str] = set()  # the paths whose calls are those of an earlier pass

    def __enter__(self) -> Self:
        self._scope = observed(self)
        self._scope.__enter__()
        return self

    def __exit__(self, *exception: object) -> None:
        self._scope.__exit__()

    @property
    def outputs(self) -> dict[str, Any]:
        """What each block gave in the latest pass that ran it, by path."""
        return self._by_path(lambda outputs, variables: outputs)

    @property
    def gradients(self) -> dict[str, Any]:
        """The gradients of those outputs that ``backward`` has reached. Any other is left out, or None."""
        found = self._by_path(lambda _, xs: [x.grad if x and x.is_fresh else None for x in xs])
        return {path: x for path, x in found.items() if nests.arrays_in(x)}

    def _by_path(self, pick: Any) -> dict[str, Any]:
        found = {
            path: [nests.unflatten(structure, iter(pick(*rest))) for structure, *rest in calls]
            for path, calls in self._calls.items()
        }
        return {path: each[0] if len(each) == 1 else each for path, each in found.items()}

    def returned(self, block: Any, result: Any) -> Any:
        if block in self._paths:
            if not _hybrid_forward.holds_symbols(result):
                result = _tapped(block, result)
            elif thread.state.capture is not None:
                result = _hybrid_forward.on_arrays(lambda found: _tapped(block, found), result)
        if thread.state.capture is None and len(thread.state.blocks) == 1:
            self._is_over = True
        return result

    def saw(self, call: Call, inputs: Sequence[Value], outputs: Sequence[Value]) -> None:
        if call.op is not _TAP or (path := self._by_id.get(call.attrs["block"])) is None:
            return
        if self._is_over:
            self._earlier, self._is_over = set(self._calls), False
        if path in self._earlier:
            self._earlier.remove(path)
            del self._calls[path]
        pairs = list(zip(call.attrs["kinds"], outputs, strict=True))
        for kind, value in pairs:
            if thread.state.recording and value.type.is_float and value.variable is None:
                absent = Value(value.type, None, Failure(MXNetError("it has no gradient yet.")))
                value.variable = Variable(wrap(kind, absent), "write")
        kept = [wrap(kind, twin(value)) for kind, value in pairs]
        found = call.attrs["structure"], kept, [value.variable for value in outputs]
        self._calls.setdefault(path, []).append(found)


def _tapped(block: Block, result: Any) -> Any:
    arrays: list[Any] = []
    structure = nests.flatten(result, arrays)
    if not arrays:
        return result
    kinds = tuple(map(type, arrays))
    found = invoke(_TAP, *arrays, block=id(block), structure=structure, kinds=kinds)
    pairs = zip(kinds, found, strict=True)
    return nests.unflatten(structure, (wrap(kind, x._value) for kind, x in pairs))
