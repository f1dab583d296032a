"""Max pooling without XLA's select-and-scatter, which is slow on a CPU."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np

from gluonish._core.graph import Graph, Node, Port
from gluonish._core.registry import Op
from gluonish._ops.nn.pooling import pooling
from gluonish._ops.nn.windows import Sizes, spatial_axes, spatial_shape

_LARGEST_TILE = 27  # each of its elements is a step of the program


def pool_tiles_by_mask(graph: Graph, platform: str) -> Graph:
    """Give max pooling whose windows lie side by side a pullback that is one comparison."""

    def replace(original: Node, node: Node) -> Sequence[Port] | None:
        if node.op is not pooling or not _pools_tiles(node):
            return None
        kernel, layout = node.attrs["kernel"], node.attrs["layout"]
        return node.derive(_MAX_OF_TILES, *node.inputs, kernel=kernel, layout=layout).outputs

    return graph.rewrite(replace) if platform == "cpu" else graph


def _pools_tiles(node: Node) -> bool:
    attrs = node.attrs
    if attrs.get("pool_type", "max") != "max" or attrs.get("global_pool") or any(attrs["pad"]):
        return False
    before, after = (
        spatial_shape(p.type.shape, attrs["layout"]) for p in (*node.inputs, Port(node))
    )
    return (
        attrs["kernel"] == attrs["stride"]
        and math.prod(attrs["kernel"]) <= _LARGEST_TILE
        and all(m == n // k for m, n, k in zip(after, before, attrs["kernel"], strict=True))
    )


def _max_of_tiles(x: jax.Array, *, kernel: Sizes, layout: str) -> jax.Array:
    sizes = dict(zip(spatial_axes(layout), kernel, strict=True))
    x = x[tuple(slice(n - n % sizes.get(axis, 1)) for axis, n in enumerate(x.shape))]
    shape, within = [], []
    for axis, n in enumerate(x.shape):
        shape.append(n // sizes.get(axis, 1))
        if axis in sizes:
            within.append(len(shape))
            shape.append(sizes[axis])
    return _first_maximum(x.reshape(shape), tuple(within)).squeeze(within)


def _elements(tiles: jax.Array, axes: Sizes) -> list[jax.Array]:
    """For each position within a tile, in order, every tile's element there."""
    elements = []
    for position in itertools.product(*(range(tiles.shape[axis]) for axis in axes)):
        key = {axis: slice(i, i + 1) for axis, i in zip(axes, position, strict=True)}
        elements.append(tiles[tuple(key.get(axis, slice(None)) for axis in range(tiles.ndim))])
    return elements


@functools.partial(jax.custom_jvp, nondiff_argnums=(1,))
def _first_maximum(tiles: jax.Array, axes: Sizes) -> jax.Array:
    return functools.reduce(jnp.maximum, _elements(tiles, axes))


@_first_maximum.defjvp
def _first_maximum_jvp(
    axes: Sizes, primals: tuple[jax.Array], tangents: tuple[jax.Array]
) -> tuple[jax.Array, jax.Array]:
    (tiles,), (tangent,) = primals, tangents
    largest, elements = _first_maximum(tiles, axes), _elements(tiles, axes)
    winner = jnp.zeros(largest.shape, np.int8)
    for number, element in reversed(list(enumerate(elements))):
        winner = jnp.where(element == largest, np.int8(number), winner)
    numbers = np.arange(len(elements), dtype=np.int8)
    numbers = numbers.reshape([n if axis in axes else 1 for axis, n in enumerate(tiles.shape)])
    return largest, jnp.where(numbers == winner, tangent, 0).sum(axes, keepdims=True)


_MAX_OF_TILES = Op("_max_of_tiles", _max_of_tiles)
