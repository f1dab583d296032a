"""The loop of one ``fit``, and its position."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Generator, Iterator
from typing import Any

from gluonish._core.base.errors import MXNetValueError
from gluonish.gluon.contrib.estimator import _resume
from gluonish.gluon.contrib.estimator._events import Events


@dataclasses.dataclass
class Position:
    """How far a run has come."""

    epoch: int = 0  # finished epochs
    batch: int = 0  # finished batches, over all epochs
    batch_in_epoch: int = 0  # 0 between epochs
    validated: bool = False  # in this epoch
    stop: bool = False  # a handler has ended the epoch or, between epochs, the training


class Run:
    """One call of ``fit``."""

    def __init__(self, estimator: Any, data: Any, events: Events) -> None:
        self.estimator, self.data, self.events = estimator, data, events
        self.position = Position()
        self.epoch_start: dict[str, Any] = {}  # what decides this epoch's batches
        self.resumed_from: Any = None  # a file, which a handler names in ``train_begin``
        # What must wait until every handler has seen the current event, as a checkpoint must.
        self.afterwards: list[Callable[[], None]] = []

    def train(self) -> None:
        """Go through all the epochs."""
        self.events.send("train_begin")
        if self.resumed_from:
            _resume.restore(self, self.resumed_from)
            self._run_afterwards()
        while self.position.batch_in_epoch or not self._is_over():
            self._epoch()
        self.events.send("train_end")

    def _is_over(self) -> bool:
        position, estimator = self.position, self.estimator
        return (
            position.stop
            or position.epoch >= (estimator.max_epoch or math.inf)
            or position.batch >= (estimator.max_batch or math.inf)
        )

    def _epoch(self) -> None:
        estimator, send = self.estimator, self.events.send
        send("epoch_begin")
        batches = self._batches()
        position = self.position
        try:
            while not self._is_over() and (batch := next(batches, None)) is not None:
                send("batch_begin", batch=batch)
                fit_batch = estimator.batch_processor.fit_batch
                _, label, pred, loss = fit_batch(estimator, batch, estimator.batch_axis)
                position.batch += 1
                position.batch_in_epoch += 1
                position.stop = send("batch_end", batch=batch, pred=pred, label=label, loss=loss)
                if self.afterwards:
                    self._run_afterwards()
        finally:
            close(batches)
        if not position.batch_in_epoch:
            raise MXNetValueError(
                f"train_data gave no batch in epoch {position.epoch}.",
                fix='check that the dataset has samples, and that last_batch="discard" leaves some',
            )
        position.stop = send("epoch_end")
        position.epoch += 1
        position.batch_in_epoch, position.validated = 0, False
        self._run_afterwards()

    def _batches(self) -> Iterator[Any]:
        if self.position.batch_in_epoch:
            return _resume.resume_epoch(self, self.resumed_from)
        self.epoch_start = _resume.data_state(self.data)
        return iter(self.data)

    def _run_afterwards(self) -> None:
        while self.afterwards:
            self.afterwards.pop(0)()


def close(batches: Iterator[Any]) -> None:
    """End a loader's workers now: a traceback would keep its iterator alive."""
    if isinstance(batches, Generator):
        batches.close()
