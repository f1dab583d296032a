"""Which variables of a Symbol have row-sparse gradients."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from gluonish.symbol._nodes import SymbolNode, node_of
from gluonish.symbol._user_attrs import storage_type_of


def with_sparse_gradients(nodes: Sequence[SymbolNode], stypes: Mapping[str, str]) -> set[str]:
    """The variables of which only some rows are read: by sparse look-ups, or products with CSR data.

    ``stypes`` overrides the storage types that variables declare.
    """

    def reads_rows(node: SymbolNode) -> bool:
        """Whether a node reads only some rows of its second input."""
        name, first = node.op.name.rpartition("_")[2], node_of(node.inputs[0])
        if name in ("Embedding", "SparseEmbedding"):
            return bool(node.attrs.get("sparse_grad", name == "SparseEmbedding"))
        is_csr = (stypes.get(first.name) or storage_type_of(first.user_attrs)) == "csr"
        is_plain = not (
            node.is_np or node.attrs.get("transpose_a") or node.attrs.get("transpose_b")
        )
        return node.op.name in ("dot", "_sparse_dot") and is_csr and is_plain

    readers: dict[bool, set[str]] = {False: set(), True: set()}
    for node in nodes:
        for position, source in enumerate(map(node_of, node.inputs)):
            if source.is_variable:
                readers[position == 1 and reads_rows(node)].add(source.name)
    return readers[True] - readers[False]
