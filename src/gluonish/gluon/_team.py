"""What keeps the Trainers of several workers alike: one start, and one view of each step."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from gluonish import initializer
from gluonish._core import meeting, rng
from gluonish._core.array import adopt
from gluonish._core.array_type import as_dtype
from gluonish._core.device import CPU
from gluonish._core.state import scope
from gluonish.gluon.parameter import Parameter, _Deferred
from gluonish.optimizer import Optimizer


class Team:
    """One Trainer's dealings with its fellows. Making it gives all of them worker 0's parameters."""

    def __init__(self, params: Sequence[Parameter], labels: Sequence[str]) -> None:
        self._params, self._labels = params, labels
        self._seed = 0  # worker 0's, from the first step on
        self._arrays: list[Any] | None = None  # the parameters', when they were last made alike
        kinds = [f"{label} with grad_req={x.grad_req!r}" for label, x in self._labelled()]
        shapes = [None if x._data is None else x.shape for x in params]
        agenda = meeting.Agenda("make a Trainer", kinds, shapes)
        # Worker 0 may have been the only one to load a file, and so to learn the shapes.
        for x, shape in zip(params, meeting.meet(agenda).notes[0], strict=True):
            if x._data is None and shape is not None and x._admits(tuple(shape)):
                x.set_data(np.zeros(shape))
        _share(self._labelled())
        for label, x in self._labelled():
            if x._data is None:
                waiting = _Deferred(*x._deferred_init)
                own = waiting.default_init if waiting.init is None else waiting.init
                x._deferred_init = waiting._replace(init=_FromFirstWorker(own, label))

    def _labelled(self) -> list[tuple[str, Parameter]]:
        return list(zip(self._labels, self._params, strict=True))

    def agree(
        self, action: str, optimizer: Optimizer, fresh: frozenset[int], batch_size: float
    ) -> tuple[frozenset[int], float]:
        """The parameters whose gradients are fresh on any worker, and the mean batch size."""
        arrays = [x._data for x in self._params]
        is_new = self._arrays is None or any(map(operator.is_not, arrays, self._arrays))
        notes, sizes = meeting.meet(_agenda(action, fresh, is_new), batch_size)
        if any(note["is_new"] for note in notes):
            self._begin(optimizer)
            self._arrays = arrays
        mean = sizes[0] if len(set(sizes)) == 1 else math.fsum(sizes) / len(sizes)
        return fresh.union(*(note["fresh"] for note in notes)), mean

    def _begin(self, optimizer: Optimizer) -> None:
        """Files may have been loaded since the Trainer was made, or parameters initialized anew."""
        progress = f"{optimizer._identity()}, after {optimizer.num_update} updates"
        agenda = meeting.Agenda("start training", [progress], rng.get_state()["seed"])
        self._seed = meeting.meet(agenda).notes[0]
        _share([(label, x) for label, x in self._labelled() if x.grad_req != "null"])

    def same_noise(self, optimizer: Optimizer) -> scope:
        """A scope in which an update that draws random numbers draws the same on every worker."""
        return rng.private_stream(self._seed, optimizer.num_update, *self._labels[:1])


@functools.lru_cache(maxsize=64)
def _agenda(action: str, fresh: frozenset[int], is_new: bool) -> meeting.Agenda:
    return meeting.Agenda(action, note={"fresh": sorted(fresh), "is_new": is_new})


def _share(labelled: list[tuple[str, Parameter]]) -> None:
    lines = [
        f"{label} as {as_dtype(x.dtype, np.float32)} {x.shape}"
        + (", waiting for its shape" if x._data is None else "")
        for label, x in labelled
    ]
    meeting.meet(meeting.Agenda("share parameters", lines))
    ready = [x for _, x in labelled if x._data is not None]
    values = meeting.from_first([x._data[0]._host() for x in ready])
    for parameter, data in zip(ready, values, strict=True):
        parameter.set_data(adopt(data, CPU))


class _FromFirstWorker(initializer.Initializer):
    """Gives a deferred parameter worker 0's first value, in time for the first forward pass."""

    def __init__(self, own: Any, label: str) -> None:
        self._own, self._label = own, label

    def __call__(self, desc: Any, arr: Any) -> None:
        own = desc.attrs["__init__"] = initializer.create(self._own)
        own(desc, arr)
        line = f"{self._label} as {arr.dtype} {arr.shape}"
        meeting.meet(meeting.Agenda("initialize a parameter", [line]))
        adopt(meeting.from_first([arr._host()])[0], arr.device).copyto(arr)
