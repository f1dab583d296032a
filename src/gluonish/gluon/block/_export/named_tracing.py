"""Tracing a block on Symbols, so that an export keeps the nodes and names that 1.x code gave it."""

from __future__ import annotations

from typing import Any

from gluonish._core.base.state import thread
from gluonish._core.ir.graph import Port
from gluonish._core.tracing import nests
from gluonish._core.tracing.capture import Trace
from gluonish._export.mxnet import Target, Written
from gluonish._export.sizes import is_dynamic
from gluonish.gluon.block import _symbolic
from gluonish.gluon.block._block import Block
from gluonish.gluon.block._traces import trace_block
from gluonish.name import NameManager
from gluonish.symbol import _calls, _tracing
from gluonish.symbol._json import versions, writing
from gluonish.symbol._nodes import SymbolNode
from gluonish.symbol._open_shapes import open_shape_of
from gluonish.symbol._operators import Operator

# Our functions of these names accept more than MXNet's operators do, and their rules know what.
_BY_RULE = frozenset(
    """
    Convolution Deconvolution Embedding FullyConnected GroupNorm Pooling RNN SequenceReverse
    _linalg_potrf _linalg_potri log_softmax reshape_like softmin
    """.split()  # noqa: SIM905
)
_CASTS = ("amp_cast", "amp_multicast")


class NamedTracing:
    """Traces as ``trace_block`` does, and records which call on Symbols made which ports."""

    def __init__(self, target: Target, remove_amp_cast: bool) -> None:
        self._target, self._dropped = target, _CASTS if remove_amp_cast else ()
        self.written: list[Written] = []

    def __call__(self, block: Block, structure: nests.Structure, signature: Any) -> Trace:
        def run(args: Any, kwargs: Any) -> Any:
            with NameManager(), _tracing.keeping_nodes(self._record):
                return _calls.as_arrays(_symbolic.call(block, *_calls.as_symbols((args, kwargs))))

        try:
            return trace_block(block, structure, signature, run=run)
        except Exception:  # as when the body of a loop reads a shape, which its nodes lack
            return trace_block(block, structure, signature)

    def _record(self, node: SymbolNode) -> None:
        if not isinstance(node.op, Operator) or node.arrays is None:
            return
        # Read now, since the block may go on to write to these arrays.
        inputs = _ports([_tracing.array_at(port) for port in node.inputs])
        outputs = _ports(node.arrays[: node.count])
        op, attrs = "", dict[str, str]()
        if self._is_portable(node, inputs, outputs):
            op, attrs = versions.spelt(
                node.op.name, writing.texts(node.attrs, node), self._target.version
            )
            op = op if versions.has(op, attrs, self._target.version) else ""
        self.written.append(Written(op, node.name, attrs, node.user_attrs, inputs, outputs))

    def _is_portable(self, node: SymbolNode, inputs: list[Port], outputs: list[Port]) -> bool:
        """Whether the node's operator surely gives the same types in the target as it did here."""
        name = node.op.name
        if (
            name in (*_BY_RULE, *self._dropped)
            or name.startswith("_np")
            or "subgraphs" in node.attrs
        ):
            return False
        if any(map(is_dynamic, nests.leaves(dict(node.attrs)))) or open_shape_of(name, node.attrs):
            return False
        if any(not port.type.shape or port.type.dtype == bool for port in (*inputs, *outputs)):
            return False
        # Under set_np, a reduction gives () in place of (1,).
        return not (self._target.np_shape and any(port.type.shape == (1,) for port in outputs))


def _ports(arrays: list[Any]) -> list[Port]:
    return [thread.state.capture.localize(x)._read().slot for x in arrays]
