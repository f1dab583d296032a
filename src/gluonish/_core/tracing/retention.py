"""The nodes that MXNet keeps after a backward pass, though that pass went through ours for them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from gluonish._core.engine.tape import TapeNode
from gluonish._core.engine.value import Value
from gluonish._core.ir.call import Call
from gluonish._core.ir.derivatives import PULLBACK

_INLINE_LIMIT = 2  # MXNet records a block of so few operators as those operators


def is_inlined(call: Call) -> bool:
    """Whether each output of a hybridized block has a graph of its own in MXNet."""
    captured = call.captured
    return captured is not None and call.results > 1 and len(captured.code[0]) <= _INLINE_LIMIT


def spent(heads: Iterable[Value], outputs: Mapping[TapeNode, Sequence[Value]]) -> set[TapeNode]:
    """The nodes to release, given those of a pass and their outputs that lead to a head.

    A recorded pullback reads all of its operator's inputs where MXNet's reads only what it needs,
    so all that lies behind it stays. So does an inlined block with outputs still to come.
    """
    found: set[TapeNode] = set()
    stack = list(heads)
    while stack:
        node = stack.pop().node
        if node not in outputs or node in found:
            continue
        rule = node.rule
        if type(rule) is Call and is_inlined(rule) and len(outputs[node]) < node.outputs:
            continue
        found.add(node)
        if type(rule) is not Call or rule.op is not PULLBACK:
            stack += node.inputs
    return found
