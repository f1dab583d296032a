"""Executables that serve many sequence lengths, for recurrent layers that have no kernel."""

from __future__ import annotations

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np

from gluonish._core.ir.graph import Graph, Node, Port
from gluonish._core.ir.registry import Op
from gluonish._ops.common import as_indices
from gluonish._ops.nn.recurrent import rnn

_SHORTEST = 16


def pad_sequences(graph: Graph) -> Graph:
    """Give each recurrent layer one of a few lengths, and tell it where its sequences end."""

    def replace(original: Node, node: Node) -> Sequence[Port] | None:
        if node.op is not rnn or not node.inputs[0].type.size:
            return None
        data, parameters, state, cell, lengths, *key = node.inputs
        steps, samples, _ = data.type.shape
        padded = Port(node.derive(_RESIZED, data, steps=_rounded_up(steps)))
        limited = node.derive(_LENGTHS, lengths, steps=steps, samples=samples)
        operands = padded, parameters, state, cell, Port(limited), *key
        output, *states = node.derive(rnn, *operands, **node.attrs).outputs
        return [Port(node.derive(_RESIZED, output, steps=steps)), *states]

    return graph.rewrite(replace)


def _rounded_up(steps: int) -> int:
    """The next of 16, 24, 32, 48, 64, 96 and so on."""
    unit = 1 << max(steps - 1, _SHORTEST - 1).bit_length() - 2
    return max(_SHORTEST, -(-steps // unit) * unit)


def _resized(x: jax.Array, *, steps: int) -> jax.Array:
    if steps <= len(x):
        return jax.lax.slice_in_dim(x, 0, steps)
    return jax.lax.pad(x, np.zeros((), x.dtype), [(0, steps - len(x), 0), (0, 0, 0), (0, 0, 0)])


def _lengths(given: jax.Array | None, *, steps: int, samples: int) -> jax.Array:
    whole = jnp.full(samples, steps, np.int32)
    return whole if given is None else jnp.minimum(as_indices(given).reshape(-1), whole)


_RESIZED, _LENGTHS = Op("_resized_in_time", _resized), Op("_lengths_within", _lengths)
