"""cuDNN's fused attention, which never stores the scores, for the calls that it computes alike."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp

from gluonish._core.ir.array_type import ABSENT
from gluonish._core.ir.graph import Graph, Node, Port
from gluonish._core.ir.registry import Op
from gluonish._ops.common import as_indices, positions
from gluonish._ops.nn.attention import attention

IMPLEMENTATION: Any = "cudnn"
_MOST_DEPTH = 128


def use_cudnn_attention(graph: Graph) -> Graph:
    """Calls with dropout are left, since cuDNN would not draw what the other tiers do."""

    def replace(original: Node, node: Node) -> Sequence[Port] | None:
        if not _suits(node):
            return None
        attrs = {name: node.attrs[name] for name in ("num_heads", "causal")}
        return node.derive(CUDNN_ATTENTION, *node.inputs[:3], node.inputs[4], **attrs).outputs

    return graph.rewrite(replace) if any(map(_suits, graph.nodes)) else graph


def has_fused_attention(device: Any) -> bool:
    """Whether a JAX device is NVIDIA's, and Ampere or later."""
    major, dot, _ = str(getattr(device, "compute_capability", "")).partition(".")
    return bool(dot) and int(major) >= 8


def _suits(node: Node) -> bool:
    if node.op is not attention:
        return False
    queries, keys, _, mask, lengths, bias, past = (x.type for x in node.inputs[:7])
    depth = queries.shape[2] // node.attrs["num_heads"]
    return (
        queries.dtype.itemsize == 2
        and depth % 8 == 0
        and depth <= _MOST_DEPTH
        and min(queries.size, keys.size) > 0
        and queries.shape[1] > 1
        and all(x is ABSENT for x in (mask, bias, past))
        and len(lengths.shape) <= 1
        and node.attrs["window"] is None
        and not node.call.draws
        # cuDNN lines the first query up with the first key, and we the last with the last.
        and (queries.shape[1] == keys.shape[1] or not node.attrs["causal"])
        and has_fused_attention(node.call.physical.jax_device)
    )


def _attend(
    queries: jax.Array,
    keys: jax.Array,
    values: jax.Array,
    lengths: jax.Array | None,
    *,
    num_heads: int,
    causal: bool,
) -> jax.Array:
    depth, sources = queries.shape[2] // num_heads, keys.shape[1]
    stops = None
    if (
        lengths is not None
    ):  # cuDNN promises nothing of the padding's gradients, or of no keys at all
        lengths = as_indices(lengths)[:, None, None]
        is_real = positions((1, sources, 1), 1) < lengths
        keys, values = (jnp.where(is_real, x, 0) for x in (keys, values))
        stops = jnp.clip(lengths[:, 0, 0], 1, sources)
    heads = (x.reshape(*x.shape[:2], -1, depth) for x in (queries, keys, values))
    return jax.nn.dot_product_attention(  # type: ignore[call-overload, no-any-return]
        *heads, is_causal=causal, key_value_seq_lengths=stops, implementation=IMPLEMENTATION
    ).reshape(queries.shape)


CUDNN_ATTENTION = Op("_attention_by_cudnn", _attend)
