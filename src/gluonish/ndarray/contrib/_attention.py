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
    """The scores, from channels that hold each head's query, key and value in turn.

    Args:
        queries_keys_values: ``(steps, batch, heads * 3 * depth)``.
        heads: how many there are.

    Returns:
        ``(batch * heads, queries, keys)``: the products, over ``sqrt(depth)``.

    Examples:
        >>> npx.interleaved_matmul_selfatt_qk(np.ones((5, 2, 24)), heads=2).shape
        (4, 5, 5)
    """
    return invoke(interleaved_attention.self_scores, queries_keys_values, heads=heads, out=out)


def interleaved_matmul_selfatt_valatt(
    queries_keys_values: A, attention: Any, heads: int, out: Any = None, name: str | None = None
) -> A:
    """The values weighted by ``attention``, with the heads side by side.

    Args:
        queries_keys_values: ``(steps, batch, heads * 3 * depth)``.
        attention: the weights, ``(batch * heads, queries, keys)``.
        heads: how many there are.

    Returns:
        ``(queries, batch, heads * depth)``.

    Examples:
        >>> queries_keys_values, attention = np.ones((5, 2, 24)), np.ones((4, 5, 5))
        >>> npx.interleaved_matmul_selfatt_valatt(queries_keys_values, attention, heads=2).shape
        (5, 2, 8)
    """
    return invoke(
        interleaved_attention.self_context, queries_keys_values, attention, heads=heads, out=out
    )


def interleaved_matmul_encdec_qk(
    queries: A, keys_values: Any, heads: int, out: Any = None, name: str | None = None
) -> A:
    """The scores, where ``keys_values`` holds each head's key and value in turn.

    Args:
        queries: ``(queries, batch, heads * depth)``.
        keys_values: ``(keys, batch, heads * 2 * depth)``.
        heads: how many there are.

    Returns:
        ``(batch * heads, queries, keys)``: the products, over ``sqrt(depth)``.

    Examples:
        >>> npx.interleaved_matmul_encdec_qk(np.ones((5, 2, 8)), np.ones((7, 2, 16)), heads=2).shape
        (4, 5, 7)
    """
    return invoke(interleaved_attention.cross_scores, queries, keys_values, heads=heads, out=out)


def interleaved_matmul_encdec_valatt(
    keys_values: A, attention: Any, heads: int, out: Any = None, name: str | None = None
) -> A:
    """The values weighted by ``attention``, with the heads side by side.

    Args:
        keys_values: ``(keys, batch, heads * 2 * depth)``.
        attention: the weights, ``(batch * heads, queries, keys)``.
        heads: how many there are.

    Returns:
        ``(queries, batch, heads * depth)``.

    Examples:
        >>> keys_values, attention = np.ones((7, 2, 16)), np.ones((4, 5, 7))
        >>> npx.interleaved_matmul_encdec_valatt(keys_values, attention, heads=2).shape
        (5, 2, 8)
    """
    return invoke(interleaved_attention.cross_context, keys_values, attention, heads=heads, out=out)
