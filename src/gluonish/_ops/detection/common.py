"""Box geometry, and the two greedy searches that detection operators share.

A box is four coordinates along the last axis: its corners, or else its centre and its size.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gluonish._core.base.errors import MXNetError, MXNetValueError, check_choice
from gluonish._ops.common import cast, positions
from gluonish._ops.detection.portable import Array, by_column, true_first
from gluonish._ops.image.common import namespace

FORMATS = ("corner", "center")
_TILE = 128  # boxes that suppression compares at a time


def check_pattern(name: str, x: Array, *sizes: Any) -> None:
    """Refuse an array that has another shape; a word in ``sizes`` stands for any size."""
    pairs = zip(x.shape, sizes, strict=False)
    if x.ndim != len(sizes) or any(not isinstance(n, str) and size != n for size, n in pairs):
        expected = f"shape ({', '.join(map(str, sizes))})"
        raise MXNetError(f"bad {name}.", expected=expected, got=f"shape {x.shape}")


def check_length(name: str, values: Sequence[Any], length: int | None = None) -> None:
    """Refuse a tuple of another length, or an empty one if any length will do."""
    if not values or length not in (None, len(values)):
        raise MXNetValueError(f"bad {name}.", expected=f"{length or 'some'} numbers", got=values)


def converted(boxes: Array, source: str, target: str) -> Array:
    """Boxes in another of the ``FORMATS``."""
    if check_choice("format", source, FORMATS) == check_choice("format", target, FORMATS):
        return boxes
    a, b = boxes[..., :2], boxes[..., 2:]
    halves = [a - b / 2, a + b / 2] if target == "corner" else [(a + b) / 2, b - a]
    return namespace(boxes).concatenate(halves, -1)


def offsets_to(boxes: Array, anchors: Array) -> Array:
    """The shifts and log scales that take anchors to boxes; both are given by their corners."""
    boxes, anchors = (converted(x, "corner", "center") for x in (boxes, anchors))
    xp, sizes = namespace(boxes), anchors[..., 2:]
    shifts = (boxes[..., :2] - anchors[..., :2]) / sizes
    return xp.concatenate([shifts, xp.log(boxes[..., 2:] / sizes)], -1)


def moved(anchors: Array, offsets: Array) -> Array:
    """The corners of anchors, given by centre and size, after such shifts and log scales."""
    xp, sizes = namespace(offsets), anchors[..., 2:]
    halves = [offsets[..., :2] * sizes + anchors[..., :2], xp.exp(offsets[..., 2:]) * sizes]
    return converted(xp.concatenate(halves, -1), "center", "corner")


def _overlaps(a: Sequence[Array], b: Sequence[Array]) -> Array:
    """Intersection over union, from the four corner coordinates of boxes that broadcast."""
    xp = namespace(a[0])

    def area(left: Any, top: Any, right: Any, bottom: Any) -> Array:
        return xp.maximum(right - left, 0) * xp.maximum(bottom - top, 0)

    shared = area(*map(xp.maximum, a[:2], b[:2]), *map(xp.minimum, a[2:], b[2:]))
    return xp.where(shared > 0, shared / (area(*a) + area(*b) - shared), 0)


def overlaps(first: Array, second: Array) -> Array:
    """The intersection over union of each of the first boxes with each of the second."""
    a, b = (by_column(boxes.reshape(math.prod(boxes.shape[:-1]), 4)).T for boxes in (first, second))
    if namespace(first) is np and first.size > second.size:  # so that the last axis is the long one
        found = _overlaps(list(a), list(b[:, :, None])).T
    else:
        found = _overlaps(list(a[:, :, None]), list(b))
    return found.reshape(*first.shape[:-1], *second.shape[:-1])


def suppress(
    boxes: Array,
    classes: Array | None,
    count: Any,
    most_overlap: Any,
    enough: int | None = None,
) -> tuple[Array, Array]:
    """Greedy non-maximum suppression of the first ``count`` boxes, which are sorted by score.

    A box goes if its overlap with a survivor of its class exceeds ``most_overlap``. Each tile of
    boxes meets the survivors so far and then itself, so memory is linear in the number of boxes. The
    search may stop once ``enough`` have survived.

    Returns:
        The survivors' positions, followed by arbitrary ones; and the number of survivors.
    """
    total = boxes.shape[0]
    tile = min(_TILE, total)
    fields = boxes.T if classes is None else jnp.vstack([boxes.T, cast(classes, boxes.dtype)])
    fields = jnp.pad(fields, [(0, 0), (0, tile)])
    lanes = positions((tile,))

    def hits(earlier: Array, later: Array) -> Array:
        close = _overlaps(list(earlier[:4, :, None]), list(later[:4])) > most_overlap
        return close if classes is None else close & (earlier[4, :, None] == later[4])

    def tile_at(table: Array, start: Any) -> Array:
        return jax.lax.dynamic_slice_in_dim(table, start, tile, 1)

    def visit(state: Any) -> Any:
        start, found, kept, kept_fields = state
        current = tile_at(fields, start)

        def meet_survivors(i: Any, alive: Array) -> Array:
            is_survivor = (i * tile + lanes < found)[:, None]
            return alive & ~(hits(tile_at(kept_fields, i * tile), current) & is_survivor).any(0)

        alive = jax.lax.fori_loop(0, -(-found // tile), meet_survivors, start + lanes < count)
        within = hits(current, current) & (lanes[:, None] < lanes)
        # Round k settles box k at the latest, and most tiles take a few rounds.
        stays, _ = jax.lax.while_loop(
            lambda pair: (pair[0] != pair[1]).any(),
            lambda pair: (alive & ~(within & pair[0][:, None]).any(0), pair[0]),
            (alive, jnp.zeros_like(alive)),
        )
        order = true_first(stays)
        return (
            start + tile,
            found + stays.sum(dtype=np.int32),
            jax.lax.dynamic_update_slice_in_dim(kept, start + order, found, 0),
            jax.lax.dynamic_update_slice_in_dim(kept_fields, current[:, order], found, 1),
        )

    zero: Any = np.int32(0)
    _, found, kept, _ = jax.lax.while_loop(
        lambda state: (state[0] < count) & (state[1] < (enough or total)),
        visit,
        (zero, zero, jnp.zeros(total + tile, np.int32), jnp.zeros_like(fields)),
    )
    return jnp.minimum(kept[:total], total - 1), found


def match(scores: Array, threshold: float, most: int) -> tuple[Array, Array]:
    """Pair rows with columns, best score first, while that exceeds ``threshold``.

    Returns each row's column and each column's row, or -1.
    """
    if namespace(scores) is np:
        return _match_in_place(np.where(scores > threshold, scores, -np.inf).copy(), most)
    width = scores.shape[1]
    places = positions((scores.size,)).reshape(scores.shape)

    def pair_up(state: Any) -> Any:
        _, made, columns, rows = state
        is_open = (columns < 0)[:, None] & (rows < 0) & (scores > threshold)
        open_scores = jnp.where(is_open, scores, -jnp.inf)
        place = jnp.where(is_open & (scores == open_scores.max()), places, scores.size).min()
        found = place < scores.size
        row, column = place // width, jnp.where(found, place % width, width)
        columns, rows = (
            columns.at[row].set(column, mode="drop"),
            rows.at[column].set(row, mode="drop"),
        )
        return found, made + 1, columns, rows

    unmatched = [jnp.full(size, -1, np.int32) for size in scores.shape]
    if not scores.size:
        return unmatched[0], unmatched[1]
    start: Any = (True, np.int32(0), *unmatched)
    return jax.lax.while_loop(lambda state: state[0] & (state[1] < most), pair_up, start)[2:]


def _match_in_place(scores: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    columns, rows = (np.full(size, -1, np.int32) for size in scores.shape)
    for _ in range(most):
        row, column = divmod(scores.argmax(), len(rows))
        if scores[row, column] == -np.inf:
            break
        columns[row], rows[column] = column, row
        scores[row] = scores[:, column] = -np.inf
    return columns, rows
