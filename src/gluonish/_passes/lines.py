"""Operators that normalize each line of an array, on their kernels: softmaxes and LayerNorm."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from gluonish._core.ir.array_type import ABSENT
from gluonish._core.ir.graph import Graph, Node, Port, constant
from gluonish._core.ir.registry import Op
from gluonish._kernels.sequences.lines import LONGEST, Lines
from gluonish._ops import gathering, losses
from gluonish._ops.nn import normalization, softmaxes
from gluonish._passes.tuned import softmaxes as tuned
from gluonish._passes.tuned.layer_norm import LAYER_NORM
from gluonish._passes.tuned.operands import suit_kernels

_LONGEST_COLUMN = 256  # beyond it, three strided passes leave the cache, and XLA's are faster
MASKED = softmaxes.masked_softmax, softmaxes.masked_log_softmax
LOGARITHMS = softmaxes.log_softmax, softmaxes.masked_log_softmax


def tune_lines(graph: Graph) -> Graph:
    """Put each such node on a kernel, if that covers it."""

    def replace(original: Node, node: Node) -> Sequence[Port] | None:
        if node.op is gathering.pick and graph.readers[original.inputs[0]] == 1:
            found = _picked(node)
        else:
            found = _RULES[node.op](node) if node.op in _RULES else None
        return found.outputs if found else None

    return graph.rewrite(replace) if any(node.op in _RULES for node in graph.nodes) else graph


def _has_lines(x: Port) -> bool:
    return bool(x.type.shape) and suit_kernels(x) and max(x.type.shape) < LONGEST


def softmax_operands(node: Node) -> tuple[Port, Port, Port]:
    """A softmax's scores, its mask or lengths, and its temperature."""
    x, limit, temperature = [*node.inputs, *[constant(None, ABSENT, node.call.device)] * 2][:3]
    return x, limit, temperature


def _softmax(node: Node) -> Node | None:
    x, limit, temperature = softmax_operands(node)
    if temperature.type.device is not None or Port(node).type.dtype != np.float32:
        return None
    axis, shape = node.attrs.get("axis", -1), x.type.shape
    if not _has_lines(x) or (shape[axis] > _LONGEST_COLUMN and Lines.along(shape, axis).inner):
        return None
    kind = {"log": node.op in LOGARITHMS, "is_mask": node.op in MASKED}
    return node.derive(tuned.SOFTMAX, x, limit, temperature, axis=axis, **kind)


def _picked(node: Node) -> Node | None:
    """The cross-entropy that a ``pick`` from a log-softmax amounts to."""
    source, rank = node.inputs[0].node, len(node.inputs[0].type.shape)
    if source.op is not tuned.SOFTMAX or source.recorded != node.recorded:
        return None
    (x, *others), axis = source.inputs, source.attrs["axis"]
    is_plain = source.attrs["log"] and all(port.type is ABSENT for port in others)
    is_alike = (node.attrs.get("axis", -1) - axis) % rank == 0
    if not is_plain or not is_alike or node.attrs.get("mode", "clip") != "clip":
        return None
    shape = Port(node).type.shape
    return node.derive(tuned.PICKED_LOG_SOFTMAX, x, node.inputs[1], axis=axis, shape=shape)


def _loss(node: Node) -> Node | None:
    attrs = {"reduce": "mean", **node.attrs}
    if not attrs["sparse_label"] or attrs["from_logits"] or not _has_lines(node.inputs[0]):
        return None
    kept = {name: attrs[name] for name in ("axis", "batch_axis", "reduce")}
    return node.derive(tuned.CROSS_ENTROPY_LOSS, *node.inputs, **kept)


def _total(node: Node) -> Node | None:
    is_covered = _has_lines(node.inputs[0])
    return node.derive(tuned.TOTAL_CROSS_ENTROPY, *node.inputs) if is_covered else None


def _layer_norm(node: Node) -> Node | None:
    is_last = node.attrs.get("axis", -1) in (-1, len(node.inputs[0].type.shape) - 1)
    if not is_last or len(node.outputs) > 1 or not all(map(_has_lines, node.inputs)):
        return None
    return node.derive(LAYER_NORM, *node.inputs, eps=node.attrs.get("eps", 1e-5))


_RULES: dict[Op, Callable[[Node], Node | None]] = {
    **dict.fromkeys((softmaxes.softmax, softmaxes.log_softmax, *MASKED), _softmax),
    losses.softmax_cross_entropy: _loss,
    softmaxes.softmax_cross_entropy: _total,
    normalization.layer_norm: _layer_norm,
    normalization.rms_norm: _layer_norm,
}
LINE_OPERATORS = frozenset(_RULES)
