"""Keeping several workers' Trainers in sync: the same parameters, and the same steps."""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from gluonish import initializer
from gluonish._core.base.pickling import tagged
from gluonish._core.base.state import scope
from gluonish._core.distributed import handshake
from gluonish._core.ir.array_type import as_dtype
from gluonish._core.runtime import rng
from gluonish._core.runtime.device import CPU
from gluonish._core.tracing.array import adopt
from gluonish.gluon.parameter import Parameter
from gluonish.gluon.parameter._parameter import _Deferred
from gluonish.kvstore._exchange import Exchange
from gluonish.optimizer import Optimizer

_numbers = itertools.count(1)  # all workers make their Trainers in the same order


@tagged("gluonish.gluon:worker group")
class WorkerGroup:
    """A Trainer's handshakes with the other workers. Making one broadcasts worker 0's parameters."""

    def __init__(self, params: Sequence[Parameter], labels: Sequence[str]) -> None:
        self.exchange = Exchange(spans_workers=True)
        self._number = next(_numbers)
        self._params, self._labels = params, labels
        self._seed = 0  # worker 0's, from the first step on
        self._arrays: dict[str, list[Any]] = {}  # the parameters' at the last step
        kinds = [f"{label} with grad_req={x.grad_req!r}" for label, x in self._labelled()]
        shapes = [None if x._data is None else x.shape for x in params]
        proposal = handshake.Proposal("make a Trainer", kinds, shapes)
        # Worker 0 may have been the only one to load a file, and so to learn the shapes.
        for x, shape in zip(params, handshake.agree(proposal).payloads[0], strict=True):
            if x._data is None and shape is not None and x._admits(tuple(shape)):
                x.set_data(np.zeros(shape))
        _broadcast(self._labelled())
        for label, x in self._labelled():
            if x._data is None and x._job_sharding is None:
                waiting = _Deferred(*x._deferred_init)
                own = waiting.default_init if waiting.init is None else waiting.init
                x._deferred_init = waiting._replace(init=_FromFirstWorker(own, label))

    def _labelled(self) -> list[tuple[str, Parameter]]:
        return list(zip(self._labels, self._params, strict=True))

    def agree(
        self, action: str, optimizer: Optimizer, fresh: frozenset[int], batch_size: float
    ) -> tuple[frozenset[int], float]:
        """The parameters whose gradients are fresh on any worker, and the mean batch size."""
        arrays = {"data": [x._data for x in self._params], "grad": [x._grad for x in self._params]}
        new = tuple(kind for kind in arrays if not _same(arrays[kind], self._arrays.get(kind)))
        payloads, sizes = handshake.agree(_proposal(action, self._number, fresh, new), batch_size)
        new_anywhere = {kind for payload in payloads for kind in payload["new"]}
        if "data" in new_anywhere:
            self._begin(optimizer)
        if new_anywhere:
            self.exchange.agreements = {}
        self._arrays = arrays
        mean = sizes[0] if len(set(sizes)) == 1 else math.fsum(sizes) / len(sizes)
        return fresh.union(*(payload["fresh"] for payload in payloads)), mean

    def _begin(self, optimizer: Optimizer) -> None:
        """Files may have been loaded since the Trainer was made, or parameters initialized anew."""
        progress = f"{optimizer._identity()}, after {optimizer.num_update} updates"
        proposal = handshake.Proposal("start training", [progress], rng.root_seed())
        self._seed = handshake.agree(proposal).payloads[0]
        _broadcast([(label, x) for label, x in self._labelled() if x.grad_req != "null"])

    def shared_rng(self, optimizer: Optimizer) -> scope:
        """A scope in which an update that draws random numbers draws the same on every worker."""
        return rng.private_stream(self._seed, optimizer.num_update, self._number)


@functools.lru_cache(maxsize=64)
def _proposal(
    action: str, number: int, fresh: frozenset[int], new: tuple[str, ...]
) -> handshake.Proposal:
    return handshake.Proposal(action, [f"Trainer {number}"], {"fresh": sorted(fresh), "new": new})


def _same(now: list[Any], before: list[Any] | None) -> bool:
    return before is not None and all(map(operator.is_, now, before))


def _broadcast(labelled: list[tuple[str, Parameter]]) -> None:
    lines = [
        f"{label} as {as_dtype(x.dtype, np.float32)} {x.shape}"
        + (", waiting for its shape" if x._data is None else "")
        for label, x in labelled
    ]
    handshake.agree(handshake.Proposal("share parameters", lines))
    ready = [x for _, x in labelled if x._data is not None and x._job_sharding is None]
    values = handshake.from_first([x._data[0]._host() for x in ready])
    for parameter, data in zip(ready, values, strict=True):
        parameter.set_data(adopt(data, CPU))


@tagged("gluonish.gluon:initializer of workers")
class _FromFirstWorker(initializer.Initializer):
    """Gives a deferred parameter worker 0's first value, in time for the first forward pass."""

    def __init__(self, own: Any, label: str) -> None:
        self._own, self._label = own, label

    def __call__(self, desc: Any, arr: Any) -> None:
        own = desc.attrs["__init__"] = initializer.create(self._own)
        own(desc, arr)
        line = f"{self._label} as {arr.dtype} {arr.shape}"
        handshake.agree(handshake.Proposal("initialize a parameter", [line]))
        adopt(handshake.from_first([arr._host()])[0], arr.device).copyto(arr)
