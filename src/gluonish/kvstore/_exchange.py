"""Summing and copying many arrays at once, between devices and between workers."""

from __future__ import annotations

import functools
import operator
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import jax
import numpy as np

from gluonish._arrays.base import zeros_now
from gluonish._core.base.errors import UnsupportedError
from gluonish._core.base.pickling import tagged
from gluonish._core.distributed import cluster, collectives, handshake
from gluonish._core.engine.queue import flush
from gluonish._core.engine.value import Value
from gluonish._core.ir.array_type import ArrayType, array_type
from gluonish._core.runtime import backend
from gluonish._core.runtime.device import Device, physical
from gluonish._core.runtime.mesh import is_divided
from gluonish._core.tracing.array import adopt, wrap
from gluonish._core.tracing.dispatch import conformed, invoke
from gluonish.kvstore import _buckets
from gluonish.kvstore._compression import Compression
from gluonish.ndarray.ndarray import NDArray
from gluonish.ndarray.sparse import RowSparseNDArray
from gluonish.ndarray.sparse._pattern import capacity

Copies = Sequence[Any]  # the arrays of one key, usually one on each device
_MAX_AGREEMENTS = 64
_type_of = operator.attrgetter("_type")


@tagged("gluonish.kvstore:exchange")
class Exchange:
    """Sums over the devices of this process and, if ``spans_workers``, of all others.

    Arrays that are on the same devices travel together, in a few buckets. Packing joins the program
    that computes them and unpacking the one that uses them, so a sum is one launch in between.
    """

    def __init__(self, spans_workers: bool = False) -> None:
        self.spans_workers = spans_workers
        self.compression: Compression | None = None
        # The sums that the workers have agreed on, which need no further handshake. That is safe only
        # for an owner that holds handshakes of its own, and starts afresh when any worker changes.
        self.agreements: dict[Hashable, Any] | None = None
        self._residuals: dict[Hashable, Any] = {}  # of compression, by key and copy

    def sum(self, keys: Sequence[Hashable], values: Sequence[Copies]) -> list[Any]:
        """For each key, a new array on the device of its first copy."""
        return [first for (first,) in self._sum(keys, values, everywhere=False)]

    def sum_in_place(self, keys: Sequence[Hashable], values: Sequence[Copies]) -> None:
        """Write each key's sum into all its copies."""
        for totals, copies in zip(self._sum(keys, values, everywhere=True), values, strict=True):
            _write(totals, copies)

    def _sum(
        self, keys: Sequence[Hashable], values: Sequence[Copies], everywhere: bool
    ) -> list[Any]:
        results: list[Any] = [None] * len(keys)
        groups: dict[tuple[Device, ...], list[int]] = {}
        for i, copies in enumerate(values):
            if all(x.stype == "row_sparse" for x in copies):
                total = self._sum_rows(keys[i], copies)
                results[i] = [total.copyto(x.device) for x in copies] if everywhere else [total]
            else:
                groups.setdefault(tuple(x.device for x in copies), []).append(i)
        for devices, members in groups.items():
            columns = [[values[i][j]._dense() for i in members] for j in range(len(devices))]
            targets = devices if everywhere else devices[:1]
            totals = self._sum_columns(tuple(keys[i] for i in members), columns, targets)
            for i, row in zip(members, zip(*totals, strict=True), strict=True):
                results[i] = row
        return results

    def _sum_columns(
        self, keys: tuple[Hashable, ...], columns: list[list[Any]], targets: Sequence[Device]
    ) -> list[list[Any]]:
        """Sum lists of arrays, of which each is on one device; give such a list for each target."""
        like, compression = columns[0], self.compression
        places = tuple(dict.fromkeys(column[0]._type.physical for column in columns))
        if len({place.platform for place in places}) > 1:  # no collective spans a CPU and a GPU
            home = like[0].device
            moved = [[x.to_device(home) for x in column] for column in columns]
            (sums,) = self._sum_columns(keys, moved, [home])
            return [[x.copyto(device) for x in sums] for device in targets]
        terms, group = len(columns), None
        if self.spans_workers:
            terms, group = self._agree(keys, tuple(map(_type_of, like)), places, terms)
        elif len(places) > 1:
            group = tuple(place.jax_device for place in places)
        if compression is not None:
            columns = [
                compression.quantize(column, self._residuals_of(keys, copy, column), terms)
                for copy, column in enumerate(columns)
            ]
        if group is None:
            first = invoke(_buckets.ADD, *_joined(columns), count=len(keys), kind=NDArray)
            totals = [first, *(_copied(first, device) for device in targets[1:])]
        else:
            totals = self._all_reduce(group, places, columns, targets)
        return totals if compression is None else [compression.dequantize(x, like) for x in totals]

    def _agree(
        self,
        keys: tuple[Hashable, ...],
        types: tuple[ArrayType, ...],
        places: tuple[Any, ...],
        copies: int,
    ) -> tuple[int, collectives.Devices]:
        """How many copies all the workers have, and on which devices."""
        agreements = {} if self.agreements is None else self.agreements
        if keys not in agreements:
            compression = str(self.compression or "no compression")
            payloads, counts = handshake.agree(_proposal(keys, types, compression, places), copies)
            known = _devices_by_id(places[0].platform)
            if len(agreements) >= _MAX_AGREEMENTS:
                agreements.clear()
            agreements[keys] = int(sum(counts)), tuple(known[i] for ids in payloads for i in ids)
        return agreements[keys]

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "agreements": None}

    def _residuals_of(self, keys: Sequence[Hashable], copy: int, arrays: list[Any]) -> list[Any]:
        for key, like in zip(keys, arrays, strict=True):
            dtype = np.dtype(np.float64 if like.dtype == np.float64 else np.float32)
            found = self._residuals.get((key, copy))
            if found is None or (found.shape, found.dtype) != (like.shape, dtype):
                found = zeros_now(NDArray, like.shape, dtype, like.device)
            self._residuals[key, copy] = found.to_device(like.device)
        return [self._residuals[key, copy] for key in keys]

    def _all_reduce(
        self,
        group: collectives.Devices,
        places: Sequence[Any],
        columns: list[list[Any]],
        targets: Sequence[Device],
    ) -> list[list[Any]]:
        plan = _buckets.plan_buckets(tuple(map(_type_of, columns[0])))
        here = ([x for x in columns if x[0]._type.physical is place] for place in places)
        packed = [invoke(_buckets.PACK, *_joined(each), plan=plan) for each in here]
        flush()  # every device sets to work before any is waited for
        if any(is_divided(x._read().data) for x in columns[0]):  # a bucket lies on one device
            raise UnsupportedError(
                "arrays that are divided over a mesh cannot be summed between devices or workers.",
                fix="pass the store to shard(), so that one mesh spans the workers",
            )
        parts = [[bucket._read().compute() for bucket in buckets] for buckets in packed]
        with handshake.watching():
            sums = collectives.all_reduce(group, parts, tuple(x.jax_device for x in places))
            # Waiting reports a lost worker here, while the weights are still whole.
            if self.spans_workers and group[0].platform == "cpu":
                jax.block_until_ready(sums)
        by_place = dict(zip(places, sums, strict=True))
        return [_unpacked(by_place[physical(device)], plan, device) for device in targets]

    def _sum_rows(self, key: Hashable, copies: Copies) -> Any:
        """Only the stored rows travel, and they are never compressed."""
        first = copies[0]
        total = functools.reduce(
            operator.add, (x.to_device(first.device) for x in copies[1:]), first.copy()
        )
        if not self.spans_workers:
            return total
        (values, rows), place = total._padded(), first._type.physical
        own = [cluster.in_job(place.jax_device).id]
        proposal = handshake.Proposal(
            f"sum the rows of {describe(key, first)}", [place.platform], own
        )
        payloads, counts = handshake.agree(proposal, len(rows))
        group = tuple(_devices_by_id(place.platform)[i] for (i,) in payloads)
        plan: Any = {"length": capacity(int(max(counts))), "size": len(first)}
        parts = [x._read().compute() for x in invoke(_buckets.PACK_ROWS, values, rows, **plan)]
        with handshake.watching():
            (gathered,) = collectives.all_gather(group, [parts], (place.jax_device,))
            if place.platform == "cpu":
                jax.block_until_ready(gathered)
        values, rows = (_held(x, first.device) for x in gathered)
        return RowSparseNDArray._summing(
            first.shape, values.reshape(len(rows), *first.shape[1:]), rows
        )

    def from_first_worker(
        self, action: str, keys: Sequence[Hashable], arrays: Sequence[Any]
    ) -> list[Any]:
        """Copies of worker 0's ``arrays``, where this worker has its own."""
        if not self.spans_workers:
            return [x.copy() for x in arrays]
        handshake.agree(handshake.Proposal(action, list(map(describe, keys, arrays))))
        received = handshake.from_first([x._host() for x in arrays])
        results = [adopt(data, x.device, NDArray) for data, x in zip(received, arrays, strict=True)]
        return [
            new if old.stype == "default" else new.tostype(old.stype)
            for new, old in zip(results, arrays, strict=True)
        ]


def copy_to_all(sources: Sequence[Any], targets: Sequence[Copies]) -> None:
    """Copy each source into all of its targets."""
    routes: dict[tuple[Device, Device], tuple[list[Any], list[Any]]] = {}
    for source, copies in zip(sources, targets, strict=True):
        for target in copies:
            if source._is_sparse or target._is_sparse:
                source.copyto(target)
            else:
                sent, written = routes.setdefault((source.device, target.device), ([], []))
                sent.append(source)
                written.append(target)
    packed: dict[tuple[int, ...], list[Any]] = {}
    moves = []
    for (start, end), (sent, written) in routes.items():
        if physical(start) is physical(end):
            _write(_copied(sent, end), written)
        else:
            plan, which = _buckets.plan_buckets(tuple(map(_type_of, sent))), tuple(map(id, sent))
            if which not in packed:
                packed[which] = invoke(_buckets.PACK, *sent, plan=plan)
            moves.append((packed[which], plan, end, written))
    for buckets, plan, end, written in moves:
        there = physical(end).jax_device
        vectors = [backend.transfer(x._read().compute(), there, copy=True) for x in buckets]
        _write(_unpacked(vectors, plan, end), written)


def describe(key: Hashable, array: Any) -> str:
    """What must be the same on every worker about one array."""
    return _line(key, array._type) + ("" if array.stype == "default" else f" {array.stype}")


def _line(key: Hashable, given: ArrayType) -> str:
    return f"{key!r} as {given.dtype} {given.shape}"


@functools.lru_cache(maxsize=1024)
def _proposal(
    keys: tuple[Hashable, ...],
    types: tuple[ArrayType, ...],
    compression: str,
    places: tuple[Any, ...],
) -> handshake.Proposal:
    items = [*map(_line, keys, types), compression, f"arrays on a {places[0].platform}"]
    return handshake.Proposal(
        "sum arrays", items, [cluster.in_job(place.jax_device).id for place in places]
    )


@functools.cache
def _devices_by_id(platform: str) -> dict[int, Any]:
    return {device.id: device for device in cluster.devices(platform)}


def _joined(columns: Iterable[list[Any]]) -> list[Any]:
    return [x for column in columns for x in column]


def _copied(arrays: Sequence[Any], device: Device) -> list[Any]:
    """Copies on a device that shares the arrays' hardware, made by one operator."""
    return invoke(_buckets.ADD, *arrays, count=len(arrays), device=device)


def _unpacked(vectors: Sequence[Any], plan: _buckets.BucketPlan, device: Device) -> list[Any]:
    return invoke(_buckets.UNPACK, *(_held(x, device) for x in vectors), plan=plan)


def _held(vector: Any, device: Device) -> Any:
    value = Value(array_type(vector.shape, vector.dtype, device), vector)
    value.shared = value.sent = True
    return wrap(NDArray, value)


def _write(results: Iterable[Any], targets: Iterable[Any]) -> None:
    for result, target in zip(results, targets, strict=True):
        target._assign(conformed(result, target._type))
