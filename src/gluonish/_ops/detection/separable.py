"""Weighted sums over regions of feature maps, where a pixel weighs its row's share times its column's.

Each region visits only the tiles of the map that it touches, with two small matrix products for
each. So time follows the regions' areas, and no copy of the map is made for any region.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gluonish._ops.common import positions

_TILE = 16


def _sums(patch: jax.Array, rows: jax.Array, columns: jax.Array) -> jax.Array:
    """From (height, width, channels) to (bins down, bins across, channels)."""
    if patch.ndim == 5:  # each bin has channels of its own
        return (patch * (rows.T[:, None, :, None] * columns.T[:, None])[..., None]).sum((0, 1))
    by_rows = jnp.tensordot(rows, patch, 1)
    return jnp.matmul(jnp.broadcast_to(columns, (len(rows), *columns.shape)), by_rows)


def _over_tiles(visit: Callable[..., jax.Array], start: jax.Array, region: Any) -> jax.Array:
    """Fold ``visit(state, corner, rows, columns)`` over the tiles in which a region has weight."""
    image, *shares = region
    firsts, counts = [], []
    for share in shares:
        is_used, pixels = (share != 0).any(0), positions(share.shape[1:])
        firsts.append(jnp.where(is_used, pixels, pixels.size).min())
        counts.append(jnp.where(is_used, pixels - firsts[-1], -1).max() // _TILE + 1)

    def step(i: Any, state: jax.Array) -> jax.Array:
        corner = (firsts[0] + i // counts[1] * _TILE, firsts[1] + i % counts[1] * _TILE)
        pairs = zip(shares, corner, strict=True)
        parts = [jax.lax.dynamic_slice_in_dim(share, at, _TILE, 1) for share, at in pairs]
        return visit(state, (image, *corner), *parts)

    return jax.lax.fori_loop(np.int32(0), (image >= 0) * counts[0] * counts[1], step, start)


def _window(maps: jax.Array, corner: tuple[Any, ...]) -> tuple[tuple[Any, ...], tuple[int, ...]]:
    return (*corner, *[np.int32(0)] * (maps.ndim - 3)), (1, _TILE, _TILE, *maps.shape[3:])


@jax.custom_vjp
def _gather(maps: jax.Array, regions: Any) -> jax.Array:
    def add(total: jax.Array, corner: Any, rows: jax.Array, columns: jax.Array) -> jax.Array:
        return total + _sums(jax.lax.dynamic_slice(maps, *_window(maps, corner))[0], rows, columns)

    shape = (regions[1].shape[1], regions[2].shape[1], maps.shape[-1])
    return jax.lax.map(lambda one: _over_tiles(add, jnp.zeros(shape, maps.dtype), one), regions)


def _scatter(residuals: Any, cotangents: jax.Array) -> tuple[jax.Array, None]:
    maps, regions = residuals

    def spread(total: jax.Array, item: Any) -> tuple[jax.Array, None]:
        region, cotangent = item

        def add(total: jax.Array, corner: Any, rows: jax.Array, columns: jax.Array) -> jax.Array:
            start, sizes = _window(total, corner)
            old = jax.lax.dynamic_slice(total, start, sizes)
            (new,) = jax.linear_transpose(lambda x: _sums(x[0], rows, columns), old)(cotangent)
            return jax.lax.dynamic_update_slice(total, old + new, start)

        return _over_tiles(add, total, region), None

    return jax.lax.scan(spread, jnp.zeros_like(maps), (regions, cotangents))[0], None


_gather.defvjp(lambda maps, regions: (_gather(maps, regions), (maps, regions)), _scatter)


def weighted_sums(
    maps: jax.Array, images: jax.Array, rows: jax.Array, columns: jax.Array
) -> jax.Array:
    """The sum for each region, channel and bin. Only ``maps`` gets a gradient.

    Args:
        maps: (batch, channels, height, width); or, if each bin reads its own channels,
            (batch, channels, bins down, bins across, height, width).
        images: each region's image, or -1 for none.
        rows: the shares, (regions, bins down, height).
        columns: the shares, (regions, bins across, width).
    """
    maps = jnp.moveaxis(maps, (-2, -1, 1), (1, 2, -1))
    margin = (0, _TILE - 1)  # a tile may start at the last pixel
    maps = jnp.pad(maps, [(0, 0), margin, margin] + [(0, 0)] * (maps.ndim - 3))
    rows, columns = (jnp.pad(x, [(0, 0), (0, 0), margin]) for x in (rows, columns))
    return _gather(maps, (images, rows, columns)).transpose(0, 3, 1, 2)
