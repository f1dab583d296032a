"""Everything that a run needs to go on from the middle, in one file."""

from __future__ import annotations

import collections
import dataclasses
import itertools
import random
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from gluonish import checkpoint
from gluonish._core.base.errors import MXNetValueError
from gluonish._core.runtime import rng
from gluonish._core.tracing.array import Array
from gluonish.gluon.contrib.estimator._steps import MetricHandler
from gluonish.gluon.data import BatchSampler

if TYPE_CHECKING:
    from gluonish.gluon.contrib.estimator._run import Run

_VERSION = 1


def save(run: Run, path: Path) -> None:
    """Write the run as it is between two events."""
    estimator = run.estimator
    state = {
        "estimator": _VERSION,
        "position": dataclasses.asdict(run.position),
        "limits": [estimator.max_epoch, estimator.max_batch],
        "epoch_start": run.epoch_start if run.position.batch_in_epoch else data_state(run.data),
        "handlers": {key: x.state_dict() for key, x in _keyed(run.events.handlers).items()},
        "metrics": {key: _totals(metric) for key, metric in _metrics(run).items()},
    }
    checkpoint.save(path, estimator.net, estimator.trainer, extra=state)


def restore(run: Run, path: Path) -> None:
    """Put the network, trainer, random state, handlers and metrics back as ``save`` found them."""
    estimator = run.estimator
    state = checkpoint.load(path, estimator.net, estimator.trainer)
    if (version := state.get("estimator") if isinstance(state, dict) else None) != _VERSION:
        raise MXNetValueError(
            f"cannot resume from {str(path)!r}.",
            expected=f"a CheckpointHandler's file of version {_VERSION}",
            got=f"version {version}" if version else "another kind of checkpoint",
            fix="upgrade gluonish, or move the file away",
        )
    run.position = dataclasses.replace(run.position, **state["position"])
    if state["limits"] != [estimator.max_epoch, estimator.max_batch]:
        run.position.stop = False  # the caller wants more than the run that was stopped
    run.epoch_start = state["epoch_start"]
    _set_left_over(run.data, run.epoch_start["left_over"])
    for key, handler in _keyed(run.events.handlers).items():
        if key in state["handlers"]:
            handler.load_state_dict(state["handlers"][key])
    for key, metric in _metrics(run).items():
        totals = state["metrics"].get(key, {})
        if totals.get("name") == metric.name:
            metric.reset()
            vars(metric).update(totals)


def resume_epoch(run: Run, path: Path) -> Iterator[Any]:
    """The batches that were left of the epoch in which ``path`` was saved."""
    restore(run, path)  # again, since ``epoch_begin`` has now been handled for a second time
    now = _random_state()
    _set_random_state(run.epoch_start["random"])
    batches, done = iter(run.data), run.position.batch_in_epoch
    if (found := sum(1 for _ in itertools.islice(batches, done))) < done:
        raise MXNetValueError(
            f"cannot resume from {str(path)!r}: the epoch is shorter than it was.",
            expected=f"at least {done} batches",
            got=found,
            fix="pass the same data, with the same batch size",
        )
    _set_random_state(now)
    return batches


def data_state(data: Any) -> dict[str, Any]:
    """What decides the batches of an epoch that starts now."""
    sampler = getattr(data, "_batch_sampler", None)
    left_over = list(sampler._prev) if isinstance(sampler, BatchSampler) else []
    return {"random": _random_state(), "left_over": left_over}


def _set_left_over(data: Any, indices: list[int]) -> None:
    if isinstance(sampler := getattr(data, "_batch_sampler", None), BatchSampler):
        sampler._prev = list(indices)


def _random_state() -> list[Any]:
    return [rng.get_state(), np.random.get_state(legacy=False), random.getstate()]


def _set_random_state(state: list[Any]) -> None:
    np.random.set_state(state[1])
    random.setstate(state[2])
    rng.set_state(state[0])


def _keyed(objects: Iterable[Any]) -> dict[str, Any]:
    """Objects by class and number within it, so that adding one of another class moves none."""
    counts: dict[str, Any] = collections.defaultdict(itertools.count)
    named = ((getattr(x, "_saved_as", type(x).__name__), x) for x in objects)
    return {f"{name}#{next(counts[name])}": x for name, x in named}


def _metrics(run: Run) -> dict[str, Any]:
    metrics = [*run.estimator.train_metrics, *run.estimator.val_metrics]
    for handler in run.events.handlers:
        if isinstance(handler, MetricHandler):
            metrics += handler.metrics
    return _keyed(dict.fromkeys(metrics))


def _totals(metric: Any) -> dict[str, Any]:
    metric._settle()
    return {name: value for name, value in vars(metric).items() if _is_data(value)}


def _is_data(value: Any) -> bool:
    if isinstance(value, dict):
        value = list(value.items())
    if isinstance(value, list | tuple | set | collections.deque):
        return all(map(_is_data, value))
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype.kind in "biuf"
    return isinstance(value, int | float | str | Array | None)
