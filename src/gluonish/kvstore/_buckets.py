"""Operators that make a few long vectors of many arrays, and back: each message has its price."""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from gluonish._core.ir.array_type import ArrayType, Shape
from gluonish._core.ir.registry import Op

_BUCKET_BYTES = 64 << 20


class BucketPlan(NamedTuple):
    """The arrays' shapes, and for each bucket the positions of those in it."""

    shapes: tuple[Shape, ...]
    buckets: tuple[tuple[int, ...], ...]


@functools.lru_cache(maxsize=256)
def plan_buckets(types: tuple[ArrayType, ...]) -> BucketPlan:
    """Buckets of one dtype each, filled in order."""
    buckets: list[list[int]] = []
    filling: dict[np.dtype, tuple[list[int], int]] = {}
    for position, given in enumerate(types):
        size = given.bytes
        bucket, room = filling.get(given.dtype, ([], -1))
        if size > room:
            bucket, room = [], _BUCKET_BYTES
            buckets.append(bucket)
        bucket.append(position)
        filling[given.dtype] = bucket, room - size
    return BucketPlan(tuple(given.shape for given in types), tuple(map(tuple, buckets)))


def _add(*arrays: jax.Array, count: int) -> list[jax.Array]:
    """Add lists of ``count`` arrays, which are given one list after another."""
    return [functools.reduce(operator.add, arrays[i::count]) for i in range(count)]


def _pack(*arrays: jax.Array, plan: BucketPlan) -> list[jax.Array]:
    """The buckets of the sum of such lists."""
    sums = _add(*arrays, count=len(plan.shapes))
    return [jnp.concatenate([sums[i].ravel() for i in bucket]) for bucket in plan.buckets]


def _unpack(*vectors: jax.Array, plan: BucketPlan) -> Sequence[jax.Array]:
    arrays = {}
    for vector, bucket in zip(vectors, plan.buckets, strict=True):
        ends = itertools.accumulate((math.prod(plan.shapes[i]) for i in bucket), initial=0)
        for i, (start, stop) in zip(bucket, itertools.pairwise(ends), strict=True):
            arrays[i] = jax.lax.slice(vector, (start,), (stop,)).reshape(plan.shapes[i])
    return [arrays[i] for i in range(len(arrays))]


ADD, PACK, UNPACK = Op("_add_copies", _add), Op("_pack", _pack), Op("_unpack", _unpack)


def _pack_rows(values: jax.Array, rows: jax.Array, *, length: int, size: int) -> list[jax.Array]:
    """A row-sparse array's parts as vectors, padded to ``length`` rows with the absent row ``size``."""
    more = length - len(rows)
    padded = jnp.pad(values, [(0, more), *[(0, 0)] * (values.ndim - 1)])
    return [padded.ravel(), jnp.pad(rows.astype(np.int32), (0, more), constant_values=size)]


PACK_ROWS = Op("_pack_rows", _pack_rows)
