"""Multi-head attention on projections ``(steps, batch, channels)`` that are interleaved by head.

Scores are ``(batch * heads, queries, keys)``, and are divided by the root of a head's size.
"""

from __future__ import annotations

from typing import Any

from gluonish._core.tracing.array import A
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops.nn import interleaved_attention


def interleaved_matmul_selfatt_qk(
    queries_keys_values: A, heads: int, out: Any = None, name: str | None = None
) -> A:
    """The scores, from channels that hold each head's query, key and value in turn."""
    return invoke(interleaved_attention.self_scores, queries_keys_values, heads=heads, out=out)


def interleaved_matmul_selfatt_valatt(
    queries_keys_values: A, attention: Any, heads: int, out: Any = None, name: str | None = None
) -> A:
    """The values weighted by ``attention``, with the heads side by side."""
    return invoke(
        interleaved_attention.self_context, queries_keys_values, attention, heads=heads, out=out
    )


def interleaved_matmul_encdec_qk(
    queries: A, keys_values: Any, heads: int, out: Any = None, name: str | None = None
) -> A:
    """The scores, where ``keys_values`` holds each head's key and value in turn."""
    return invoke(interleaved_attention.cross_scores, queries, keys_values, heads=heads, out=out)


def interleaved_matmul_encdec_valatt(
    keys_values: A, attention: Any, heads: int, out: Any = None, name: str | None = None
) -> A:
    """The values weighted by ``attention``, with the heads side by side."""
    return invoke(interleaved_attention.cross_context, keys_values, attention, heads=heads, out=out)
