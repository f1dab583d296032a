"""Working out the storage types in a graph, and those of its gradients.

Only a ``Custom`` operator declares them. A node that may meet or make a sparse array is run on arrays
that store nothing, so that it answers as it will for real ones. Its dense results are never computed.
"""

from __future__ import annotations

import collections
import re
from collections.abc import Mapping, Sequence
from typing import Any

from gluonish import ndarray as nd
from gluonish._core.base.state import scope
from gluonish._core.ir.graph import Port
from gluonish._core.runtime import rng
from gluonish._core.runtime.device import CPU
from gluonish._core.tracing import backward
from gluonish._ops.partial_shapes import is_known
from gluonish.ndarray.sparse._dispatch import quietly
from gluonish.symbol._custom import CUSTOM
from gluonish.symbol._inference import Inference
from gluonish.symbol._nodes import SymbolNode, in_order
from gluonish.symbol._user_attrs import storage_type_of

_DENSE = "default"
# These give their inputs no gradient. One that gets none from anywhere has its own storage type.
_CONSTANT = re.compile(
    r"(broadcast)?_?((not_)?equal|(greater|lesser)(_equal)?|logical_(and|or|xor|not))(_scalar)?"
    r"|arg(max|min|sort)|one_hot|(shape|size)_array"
)


class Storage:
    """The storage types of the arrays on the way to ``outputs``, and of their gradients.

    Args:
        inference: has the graph's shapes and dtypes.
        stypes: by name, those of variables that are not stored as they declare.
    """

    def __init__(
        self, outputs: Sequence[Port], inference: Inference, stypes: Mapping[str, str]
    ) -> None:
        self._outputs, self._inference, self._nodes = outputs, inference, in_order(outputs)
        self._stypes: dict[Port, str] = {}
        self._terms: dict[Port, list[str]] | None = None  # of the sum that each gradient is
        for node in self._nodes:
            if node.is_variable:
                self._stypes[Port(node)] = stypes.get(node.name) or storage_type_of(node.user_attrs)
            elif node.op is CUSTOM:  # a user's operator must not be called for nothing
                declared = CUSTOM.output_stypes(node.attrs, list(map(self.stype, node.inputs)))
                self._stypes.update(zip(node.outputs, declared, strict=False))
            elif self._may_be_sparse(node):
                results = self._run(node, list(map(self._empty, node.inputs)), recording=False)
                self._stypes.update(zip(node.outputs, (y.stype for y in results), strict=False))

    def stype(self, port: Port) -> str:
        """The storage type of an array."""
        return self._stypes.get(port, _DENSE)

    def gradient_stype(self, port: Port) -> str:
        """That of its gradient, if each output's is stored as that output is."""
        if self._terms is None:
            self._terms = collections.defaultdict(list)
            for output in self._outputs:
                self._terms[output].append(self.stype(output))
            for node in reversed(self._nodes):
                for source, stype in self._pull(node).items():
                    self._terms[node.inputs[source]].append(stype)
        terms = self._terms[port] or [self.stype(port)]
        return terms[0] if len(terms) == 1 or set(terms) == {"row_sparse"} else _DENSE

    def _may_be_sparse(self, node: SymbolNode) -> bool:
        attrs, ports = node.attrs, [*node.inputs, *node.outputs]
        is_asked = (
            attrs.get("sparse_grad", node.op.name == "_contrib_SparseEmbedding")
            or (attrs.get("stype") or attrs.get("forward_stype") or _DENSE) != _DENSE
        )
        if not is_asked and all(self.stype(port) == _DENSE for port in node.inputs):
            return False
        return not node.is_np and all(is_known(self._inference.shape(port)) for port in ports)

    def _empty(self, port: Port, stype: str = "") -> Any:
        shape: Any = self._inference.shape(port)
        return nd.sparse.zeros(stype or self.stype(port), shape, CPU, self._inference.dtype(port))

    def _run(self, node: SymbolNode, arrays: Sequence[Any], recording: bool) -> list[Any]:
        modes = scope(capture=None, recording=recording, training=False)
        with modes, rng.private_stream(0), quietly(), CPU:
            return node.run(arrays)

    def _pull(self, node: SymbolNode) -> dict[int, str]:
        """The storage types of the gradients that a node gives, by its inputs' positions."""
        if _CONSTANT.fullmatch(node.op.name):
            return {}
        if node.op is CUSTOM:
            inputs, outputs = (list(map(self.stype, x)) for x in (node.inputs, node.outputs))
            seeds = list(map(self.gradient_stype, node.outputs))
            return dict(enumerate(CUSTOM.gradient_stypes(node.attrs, inputs, outputs, seeds)))
        has_dense_gradient = node.op.name == "Embedding" and not node.attrs.get("sparse_grad")
        if node.is_variable or has_dense_gradient or not self._may_be_sparse(node):
            return dict.fromkeys(range(len(node.inputs)), _DENSE)
        arrays = list(map(self._empty, node.inputs))
        for x in arrays:
            x.attach_grad(stype="row_sparse" if x.ndim else None)  # which products look at
        results = zip(node.outputs, self._run(node, arrays, recording=True), strict=False)
        heads = {port: y for port, y in results if y._read().is_tracked}
        if not heads:
            return {}
        cotangents = [self._empty(port, self.gradient_stype(port)) for port in heads]
        with scope(recording=False), quietly():
            found: Any = backward.gradients(list(heads.values()), cotangents, retain_graph=False)
        return {i: found[x._variable].stype for i, x in enumerate(arrays) if x._variable in found}
