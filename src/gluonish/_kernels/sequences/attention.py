"""Attention: ``softmax(scale * queries @ keys.T + bias) @ values`` for each head, and its gradients.

A turn takes a band of one head's queries, whose scores stay in its cache from one product to the next.
The weights are saved for the gradients, which then need no mask: a weight that was dropped is saved
with a minus sign, and one that was hidden as -0.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from gluonish._core.ir.random_bits import encrypt
from gluonish._kernels.common import indexing, planning
from gluonish._kernels.common.indexing import position
from gluonish._kernels.common.views import NeedsCopy, shared_axes
from gluonish._kernels.language import (
    LINE,
    Bool,
    Float,
    Int,
    Pointer,
    Unsigned,
    blocks,
    ceil_div,
    loop,
    minimum,
    parallel,
    round_up,
    scratch,
    splat,
    where,
)
from gluonish._kernels.language.values import as_value
from gluonish._kernels.products import submatrices
from gluonish._kernels.products.submatrices import Matrix, product
from gluonish._kernels.runtime import Out, kernel
from gluonish._kernels.sequences.lines import Row, Spot
from gluonish._kernels.sequences.softmaxes import LOWEST, exponentiate
from gluonish._ops.nn.dropping import scale_for

MOST_KEYS = 1 << 15  # so that two bands fit a thread's scratch memory
_BAND_FLOATS = 48 << 10
_BAND_ROWS = 24, 96  # the fewest and the most
_HIDDEN = -(1 << 31)  # the bits of -0


class Arrays(NamedTuple):
    """Something for each array of attention. Those after ``result`` may be None.

    Attributes:
        bias: floats that are added to the scores.
        mask: booleans that say which scores count.
        lengths: for each query, how many of the first keys it sees.
    """

    queries: Any
    keys: Any
    values: Any
    result: Any = None
    bias: Any = None
    mask: Any = None
    lengths: Any = None


class Geometry(NamedTuple):
    """The sizes of attention, and each array's strides along the axes of ``heads`` and then its rows."""

    heads: Sequence[Any]
    queries: Any
    keys: Any
    features: Any
    outputs: Any
    strides: Arrays

    @classmethod
    def of(cls, views: Arrays) -> Geometry:
        """From views of three axes, ``(heads, rows, columns)``, whose rows must be contiguous."""
        given = [view.dimensions for view in views if view is not None]
        heads = shared_axes(*(dimensions[0] for dimensions in given))
        is_plain = all(
            len(rows) <= 1 and [x.stride for x in columns] in ([], [1])
            for _, rows, columns in given
        )
        if not is_plain or len(heads) > indexing.MOST_AXES:
            raise NeedsCopy
        heads = [(1,) * (1 + len(given))] * (indexing.MOST_AXES - len(heads)) + heads
        sizes, *steps = zip(*heads, strict=True)
        found = iter(
            (*own, rows[0].stride if rows else 0)
            for own, (_, rows, _) in zip(steps, given, strict=True)
        )
        strides = Arrays(*(None if view is None else next(found) for view in views))
        (_, queries, features), (_, keys, outputs) = views.queries.shape, views.values.shape
        return cls(sizes, queries, keys, features, outputs, strides)

    @property
    def weights_shape(self) -> tuple[int, int, int]:
        return math.prod(self.heads), self.queries, self.keys

    def matrices(self, arrays: Arrays, head: Int) -> Arrays:
        """Inside a kernel, one head's matrix of each array."""
        indices = indexing.coordinates(list(map(indexing.Axis, self.heads)), head)

        def matrix(array: Pointer, strides: Sequence[Int]) -> Matrix:
            *steps, stride = strides
            return Matrix(array + sum(i * x for i, x in zip(indices, steps, strict=True)), stride)

        pairs = zip(arrays, self.strides, strict=True)
        return Arrays(*(None if array is None else matrix(array, x) for array, x in pairs))

    def band(self, height: Int) -> Matrix:
        """Inside a kernel, room for so many queries' scores."""
        stride = round_up(self.keys, LINE) | LINE  # odd in cache lines, so a column fills all sets
        return Matrix(scratch(height * stride), stride)


class Dropout(NamedTuple):
    """The weights are dropped as ``Dropout`` would drop them with this key's data."""

    key: Any
    rate: Any
    gain: Any

    @classmethod
    def of(cls, key: Any, rate: float) -> Dropout:
        return cls(key, float(rate), float(scale_for(rate)))

    def keeps(self, counters: Int) -> Bool:
        """Inside a kernel, whether it keeps the weights at these positions."""
        words = self.key.item(0), self.key.item(1), as_value(0, "i32"), counters
        *key, zero, counters = (Unsigned.of(splat(x)) for x in words)
        high, low = encrypt(key, zero, counters)
        return ((high ^ low) >> 9).to("float") * 2.0**-23 >= self.rate


def _band_height(geometry: Geometry) -> int:
    fewest, most = _BAND_ROWS
    height = min(max(_BAND_FLOATS // geometry.keys, fewest), most)
    return planning.even_part(geometry.queries, height, submatrices.tile().rows)


def attend(
    arrays: Arrays,
    shape: Sequence[int],
    geometry: Geometry,
    scale: Any,
    dropout: Dropout | None,
    *,
    is_causal: bool,
    saves: bool,
) -> Any:
    """The result, which has this shape, and if it ``saves`` also the weights. ``scale`` is an array.

    Where it ``is_causal``, the last query sees all keys, and each before it one fewer.
    """
    saved = Out(*geometry.weights_shape) if saves else None
    operands = arrays._replace(result=Out(*shape)), saved, scale, dropout
    return _attend(*operands, geometry, _band_height(geometry), is_causal=is_causal)


@kernel
def _attend(
    arrays: Arrays,
    saved: Pointer | None,
    scale: Pointer,
    dropout: Dropout | None,
    geometry: Geometry,
    height: Int,
    *,
    is_causal: bool,
) -> None:
    heads, queries, keys, features, outputs, _ = geometry

    def weigh(scores: Pointer, own: Arrays, query: Int, first: Int) -> None:
        row, factor = Row(0, keys, None), scale.item()
        limits = [(query + 1 + keys - queries).to("i32")] if is_causal else []
        if own.lengths is not None:
            limits.append(position(own.lengths.at(query).item(), keys))

        def visible(spot: Spot, x: Float, filler: float) -> Float:
            for limit in limits:
                x = where(spot.positions < limit, x, filler)
            return x if own.mask is None else where(own.mask.at(query)[spot.at] != 0, x, filler)

        def score(spot: Spot) -> Float:
            x = scores[spot.at] * factor
            return visible(spot, x if own.bias is None else x + own.bias.at(query)[spot.at], LOWEST)

        share = exponentiate(row, score, scores)
        for spot in row:
            weight = noted = abs(scores[spot.at] * share)  # so that NaN too has no sign
            if dropout is not None:
                is_kept = dropout.keeps(spot.positions + first.to("i32"))
                weight, noted = (
                    where(is_kept, weight * dropout.gain, 0.0),
                    where(is_kept, noted, -noted),
                )
            scores[spot.at] = visible(spot, weight, 0.0)
            if saved is not None:
                (saved + first)[spot.at] = visible(spot, noted, -0.0)

    for head, band in parallel(math.prod(heads), ceil_div(queries, height)):
        scores, own, top = geometry.band(height), geometry.matrices(arrays, head), band * height
        rows = minimum(height, queries - top)
        product(scores, own.queries.part(top), own.keys.transposed, rows, features, keys)
        for i in loop(rows):
            weigh(scores.at(i), own, top + i, (head * queries + top + i) * keys)
        product(own.result.part(top), scores, own.values, rows, keys, outputs)


def gradients(
    arrays: Arrays, saved: Any, geometry: Geometry, scale: Any, gain: float, *, to_scores: bool
) -> Sequence[Any]:
    """Those of the queries, the keys, the values and, if asked for, the sums of scores and bias.

    ``arrays.result`` is the result's gradient, and ``gain`` is that of the dropout.
    """
    wanted = Arrays(*(Out(*x.shape) for x in arrays[:3]))
    geometry = geometry._replace(strides=Arrays(*geometry.strides[:4]))
    outputs = wanted, Out(*saved.shape) if to_scores else None
    return _gradients(
        Arrays(*arrays[:4]), saved, *outputs, scale, float(gain), geometry, _band_height(geometry)
    )


@kernel
def _gradients(
    arrays: Arrays,
    saved: Pointer,
    wanted: Arrays,
    to_scores: Pointer | None,
    scale: Pointer,
    gain: Float,
    geometry: Geometry,
    height: Int,
) -> None:
    heads, queries, keys, features, outputs, _ = geometry

    def pull_back(slopes: Pointer, weights: Pointer, first: Int) -> None:
        row, factor = Row(0, keys, None), scale.item()

        def term(spot: Spot) -> Float:
            noted = (saved + first)[spot.at]
            is_kept = noted.view("i32") >= 0
            weights[spot.at] = where(is_kept, noted * gain, 0.0)
            slopes[spot.at] = slope = where(is_kept, slopes[spot.at] * gain, 0.0)
            return slope * abs(noted)

        total = row.total(term)
        for spot in row:
            noted = (saved + first)[spot.at]
            slope = where(noted.view("i32") == _HIDDEN, 0.0, (slopes[spot.at] - total) * abs(noted))
            slopes[spot.at] = slope * factor
            if to_scores is not None:
                (to_scores + first)[spot.at] = slope

    for head in parallel(math.prod(heads)):
        slopes, weights = geometry.band(height), geometry.band(height)
        own, to = geometry.matrices(arrays, head), geometry.matrices(wanted, head)
        for top, rows in blocks(queries, height):
            dy = own.result.part(top)
            product(slopes, dy, own.values.transposed, rows, outputs, keys)
            for i in loop(rows):
                pull_back(slopes.at(i), weights.at(i), (head * queries + top + i) * keys)
            product(to.values, weights.transposed, dy, keys, rows, outputs, top > 0)
            product(to.queries.part(top), slopes, own.keys, rows, keys, features)
            product(
                to.keys, slopes.transposed, own.queries.part(top), keys, rows, features, top > 0
            )
