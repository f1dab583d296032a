"""Attention: ``softmax(scale * queries @ keys.T + bias) @ values`` for each head, and its gradients.

A turn takes a band of one head's queries, whose scores stay in its cache from one product to the next.
It passes over the keys that none of them sees. The gradients take the weights as noted: one that was
dropped with a minus sign, and one that was hidden as -0. Only short rows are saved so, and long ones are
computed again, which keeps memory linear in the length.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from gluonish._core.ir.random_bits import encrypt
from gluonish._kernels.common import indexing, movement, planning
from gluonish._kernels.common.indexing import Axis, position
from gluonish._kernels.common.views import NeedsCopy, shared_axes
from gluonish._kernels.language import (
    LINE,
    Bool,
    Float,
    Int,
    Pointer,
    Unsigned,
    Var,
    blocks,
    ceil_div,
    loop,
    maximum,
    minimum,
    parallel,
    round_up,
    scratch,
    splat,
    where,
)
from gluonish._kernels.language.values import as_value
from gluonish._kernels.products import submatrices, thin
from gluonish._kernels.products.submatrices import Matrix, product
from gluonish._kernels.products.thin import Sides, Turn
from gluonish._kernels.runtime import Out, kernel
from gluonish._kernels.sequences.lines import Row, Spot
from gluonish._kernels.sequences.softmaxes import LOWEST, exponentiate
from gluonish._ops.nn.dropping import scale_for

MOST_KEYS = 1 << 15  # so that two bands fit a thread's scratch memory
MOST_SAVED = 256  # keys
_BAND_FLOATS = 48 << 10
_BAND_ROWS = 24, 96  # the fewest and the most
_HIDDEN = -(1 << 31)  # the bits of -0


class Arrays(NamedTuple):
    """Something for each array of attention. Those after ``result`` may be None.

    Attributes:
        bias: floats that are added to the scores.
        mask: booleans that say which scores count.
        starts, stops: for each query, the run of keys that it sees.
    """

    queries: Any
    keys: Any
    values: Any
    result: Any = None
    bias: Any = None
    mask: Any = None
    starts: Any = None
    stops: Any = None


class Geometry(NamedTuple):
    """The sizes of attention, and each array's strides along the axes of ``heads`` and then its rows.

    Each ``group`` of heads in a row shares its keys and values.
    """

    heads: Sequence[Any]
    queries: Any
    keys: Any
    features: Any
    outputs: Any
    group: Any
    strides: Arrays

    @classmethod
    def of(cls, views: Arrays, group: int = 1) -> Geometry:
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
        return cls(sizes, queries, keys, features, outputs, group, strides)

    @property
    def weights_shape(self) -> tuple[int, int, int]:
        return math.prod(self.heads), self.queries, self.keys

    def matrices(self, arrays: Arrays, head: Int) -> Arrays:
        """Inside a kernel, one head's matrix of each array."""
        indices = indexing.coordinates(list(map(Axis, self.heads)), head)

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


class _Band:
    """Inside a kernel, some queries of one head, and the run of keys that any of them sees."""

    def __init__(self, geometry: Geometry, own: Arrays, head: Int, top: Int, rows: Int) -> None:
        self._geometry, self._own, self._head, self.top, self.rows = geometry, own, head, top, rows
        left, right = Var(geometry.keys - 1), Var(0)
        for i in loop(rows):
            start, stop = self._limits(i)
            left.value = 0 if start is None else minimum(left.value, start.to("i64"))
            right.value = geometry.keys if stop is None else maximum(right.value, stop.to("i64"))
        self.left, self.width = left.value, maximum(right.value - left.value, 1)
        self.keys, self.values = own.keys.part(self.left), own.values.part(self.left)
        self.queries, self.result = own.queries.part(top), own.result.part(top)
        self.line = Row(0, self.width, None)

    def _limits(self, i: Int) -> list[Any]:
        ends, keys = (self._own.starts, self._own.stops), self._geometry.keys
        return [None if x is None else position(x.at(self.top + i).item(), keys) for x in ends]

    def place(self, i: Int) -> Int:
        """Where a row's run starts among all the weights."""
        _, queries, keys, *_ = self._geometry
        return (self._head * queries + self.top + i) * keys + self.left

    def score(self, scores: Matrix) -> None:
        sizes = self.rows, self._geometry.features, self.width
        product(scores, self.queries, self.keys.transposed, *sizes)

    def weigh(
        self,
        i: Int,
        scores: Pointer,
        scale: Pointer,
        dropout: Dropout | None,
        noted: Pointer | None,
    ) -> None:
        """Turn a row's scores into its weights, and then note those for the gradients."""
        own, factor, first = self._own, scale.item(), self.place(i).to("i32")
        start, stop = (None if x is None else x - self.left.to("i32") for x in self._limits(i))

        def visible(spot: Spot, x: Float, filler: float) -> Float:
            x = x if start is None else where(spot.positions >= start, x, filler)
            x = x if stop is None else where(spot.positions < stop, x, filler)
            return x if own.mask is None else where(read(own.mask, spot) != 0, x, filler)

        def read(matrix: Matrix, spot: Spot) -> Any:
            return matrix.at(self.top + i, self.left)[spot.at]

        def score(spot: Spot) -> Float:
            x = scores[spot.at] * factor
            return visible(spot, x if own.bias is None else x + read(own.bias, spot), LOWEST)

        share = exponentiate(self.line, score, scores)
        for spot in self.line:
            weight = note = abs(scores[spot.at] * share)  # so that NaN too has no sign
            if dropout is not None:
                is_kept = dropout.keeps(spot.positions + first)
                weight, note = where(is_kept, note * dropout.gain, 0.0), where(is_kept, note, -note)
            scores[spot.at] = visible(spot, weight, 0.0)
            if noted is not None:
                noted[spot.at] = visible(spot, note, -0.0)


def attend(
    arrays: Arrays,
    shape: Sequence[int],
    geometry: Geometry,
    scale: Any,
    dropout: Dropout | None,
    *,
    saves: bool,
) -> tuple[Any, Any]:
    """The result, which has this shape, and what ``gradients`` takes. ``scale`` is an array."""
    saved = Out(*geometry.weights_shape) if saves and geometry.keys <= MOST_SAVED else None
    operands = arrays._replace(result=Out(*shape)), saved, scale, dropout
    found = _attend(*operands, geometry, _band_height(geometry), is_thin=geometry.queries == 1)
    return (found, None) if saved is None else found


@kernel
def _attend(
    arrays: Arrays,
    saved: Pointer | None,
    scale: Pointer,
    dropout: Dropout | None,
    geometry: Geometry,
    height: Int,
    *,
    is_thin: bool,
) -> None:
    heads, queries, _, features, outputs, *_ = geometry
    for head, turn in parallel(math.prod(heads), ceil_div(queries, height)):
        scores, spare, top = geometry.band(height), scratch(outputs), turn * height
        own = geometry.matrices(arrays, head)
        band = _Band(geometry, own, head, top, minimum(height, queries - top))
        if is_thin:  # one query does not repay packing the keys
            ends = band.queries.start, band.keys.start, scores.start
            sides = Sides(Axis(1), Axis(band.width, b=band.keys.stride, c=1), None)
            thin.put_dots(Turn(*ends, sides, Sides(1, band.width, features)), sides, (1, 4))
        else:
            band.score(scores)
        for i in loop(band.rows):
            noted = None if saved is None else saved + band.place(i)
            band.weigh(i, scores.at(i), scale, dropout, noted)
        if is_thin:
            ends = scores.start, band.values.start, band.result.start
            sides = Sides(Axis(1), None, Axis(band.width, a=1, b=band.values.stride))
            extent = Sides(band.rows, outputs, band.width)
            thin.put_combinations(Turn(*ends, sides, extent), sides, spare)
        else:
            product(band.result, scores, band.values, band.rows, band.width, outputs)


def gradients(
    arrays: Arrays,
    saved: Any,
    geometry: Geometry,
    scale: Any,
    dropout: Dropout | None,
    *,
    to_scores: bool,
) -> Sequence[Any]:
    """Those of the queries, the keys, the values and, if asked for, the sums of scores and bias.

    ``arrays.result`` is the result's gradient. The rest is as it was for ``attend``.
    """
    wanted = Arrays(*(Out(*x.shape) for x in arrays[:3]))
    outputs = wanted, Out(*geometry.weights_shape) if to_scores else None
    gain = 1.0 if dropout is None else dropout.gain
    if saved is not None:  # fewer variants
        arrays, dropout = arrays._replace(bias=None, mask=None), None
        geometry = geometry._replace(strides=geometry.strides._replace(bias=None, mask=None))
    return _gradients(
        arrays, saved, *outputs, scale, dropout, gain, geometry, _band_height(geometry)
    )


@kernel
def _gradients(
    arrays: Arrays,
    saved: Pointer | None,
    wanted: Arrays,
    to_scores: Pointer | None,
    scale: Pointer,
    dropout: Dropout | None,
    gain: Float,
    geometry: Geometry,
    height: Int,
) -> None:
    heads, queries, keys, features, outputs, group, _ = geometry

    def pull_back(band: _Band, i: Int, slopes: Pointer, weights: Pointer) -> None:
        noted, factor = weights if saved is None else saved + band.place(i), scale.item()
        if saved is None:
            band.weigh(i, weights, scale, dropout, noted)

        def term(spot: Spot) -> Float:
            note = noted[spot.at]
            slopes[spot.at] = slope = where(note.view("i32") >= 0, slopes[spot.at] * gain, 0.0)
            return slope * abs(note)

        total = band.line.total(term)
        if to_scores is not None:
            movement.clear(to_scores + (band.place(i) - band.left), keys)
        for spot in band.line:
            note = noted[spot.at]
            slope = where(note.view("i32") == _HIDDEN, 0.0, (slopes[spot.at] - total) * abs(note))
            weights[spot.at] = where(note.view("i32") >= 0, note * gain, 0.0)
            slopes[spot.at] = slope * factor
            if to_scores is not None:
                (to_scores + band.place(i))[spot.at] = slope

    for turn in parallel(math.prod(heads) // group):
        slopes, weights = geometry.band(height), geometry.band(height)
        shared = geometry.matrices(wanted, turn * group)
        for key in loop(keys):
            movement.clear(shared.keys.at(key), features)
            movement.clear(shared.values.at(key), outputs)
        for head in loop(turn * group, (turn + 1) * group):
            own, to = geometry.matrices(arrays, head), geometry.matrices(wanted, head)
            for top, rows in blocks(queries, height):
                band = _Band(geometry, own, head, top, rows)
                dy, left, width = band.result, band.left, band.width
                if saved is None:
                    band.score(weights)
                product(slopes, dy, band.values.transposed, rows, outputs, width)
                for i in loop(rows):
                    pull_back(band, i, slopes.at(i), weights.at(i))
                product(to.values.part(left), weights.transposed, dy, width, rows, outputs, True)
                product(to.queries.part(top), slopes, band.keys, rows, width, features)
                across = slopes.transposed
                product(to.keys.part(left), across, band.queries, width, rows, features, True)
