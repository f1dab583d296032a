"""Making one batch, the same in the caller's thread, in a worker thread and in a worker process."""

from __future__ import annotations

import contextlib
import copy
import threading
from collections.abc import Callable, MutableMapping, Sequence
from typing import Any

import numpy as np

from gluonish._core.base.dialect import get_dialect, np_semantics
from gluonish._core.base.errors import MXNetError
from gluonish._core.base.state import scope
from gluonish._core.ir.array_type import as_dtype
from gluonish._core.runtime import rng
from gluonish._core.runtime.device import Device
from gluonish._core.tracing.array import Array, adopt
from gluonish.gluon.data._whole import current_batch, gatherer, stacked
from gluonish.gluon.data.dataset import _origin_of

Job = tuple[Sequence[Any], tuple[int, ...]]  # a batch's indices and seed


class SampleFailure(Exception):
    """Carries a sample's index and error from a worker to the loop."""


class BatchMaker:
    """Makes the batches of one epoch, each from a random stream of its own.

    ``stacks`` says that ``batchify`` only stacks. ``threads`` may help to decode pictures.
    """

    def __init__(
        self, dataset: Any, batchify: Callable[[Any], Any], stacks: bool, threads: int = 0
    ) -> None:
        self._threads = threads
        self._dataset, self._batchify = dataset, batchify
        self._gather = gatherer(dataset) if stacks else None
        self._semantics = np_semantics()
        self.is_built_in = self._gather is not None
        self.signature = (id(dataset), id(batchify), self._semantics, get_dialect())
        self.stopped = threading.Event()

    def __call__(self, indices: Sequence[Any], seed: tuple[int, ...]) -> Any:
        with scope(
            on_host=True,
            recording=False,
            training=False,
            capture=None,
            devices=[],
            np_semantics=self._semantics,
            random_stream=rng.Stream(*seed),
        ):
            if self._gather is not None and len(indices):
                current_batch.stopped, current_batch.threads = self.stopped, self._threads
                # If it fails, the slower path below finds the sample at fault.
                with (
                    contextlib.suppress(Exception),
                    contextlib.ExitStack() as current_batch.cleanup,
                ):
                    return _adopted(self._gather(np.asarray(indices)))
            samples = []
            for index in indices:
                if self.stopped.is_set():
                    return None
                try:
                    samples.append(self._dataset[index])
                except Exception as error:
                    raise SampleFailure(index, error) from error
            try:
                return self._batchify(samples)
            except MXNetError as error:
                error.add_note(
                    f"The batch has the samples {np.array2string(np.asarray(indices), threshold=64)}."
                )
                raise


def _adopted(batch: Any) -> Any:
    if type(batch) is tuple:
        return list(map(_adopted, batch))
    batch = np.asarray(stacked(batch), order="C")
    return adopt(batch.astype(as_dtype(batch.dtype), copy=False))


def moved(batch: Any, device: Device | None) -> Any:
    """A batch with all its arrays on ``device``, or as it is for None."""
    if device is None:
        return batch
    if isinstance(batch, Array):
        return batch.to_device(device)  # type: ignore[attr-defined]
    if type(batch) in (list, tuple):
        return type(batch)(moved(part, device) for part in batch)
    if isinstance(batch, tuple) and hasattr(batch, "_make"):  # a named tuple
        return batch._make(moved(part, device) for part in batch)
    if isinstance(batch, MutableMapping):
        parts, batch = batch.items(), copy.copy(batch)
        for key, part in list(parts):
            batch[key] = moved(part, device)
    return batch


def explained(dataset: Any, index: Any, error: Exception) -> Exception:
    """An error that names the sample, and is of the original error's class too if it can be."""
    origin = None
    with contextlib.suppress(IndexError, TypeError):
        origin = _origin_of(dataset, index)
    place = f"sample {index} ({origin})" if origin else f"sample {index}"
    message = f"could not load {place}: {type(error).__name__}: {error}"
    if not isinstance(error, StopIteration):
        with contextlib.suppress(Exception):  # a class that cannot be subclassed, or built so
            return _reworded(error, message)
    return MXNetError(message)


def _reworded(error: Exception, message: str) -> Exception:
    """An ``MXNetError`` that ``except`` clauses can take for ``error``, attributes included."""
    kind: Any = type(error)
    if isinstance(error, MXNetError):
        result = kind.__new__(kind)  # a subclass may take other arguments
        MXNetError.__init__(result, message)
    else:
        result = type(kind.__name__, (MXNetError, kind), {})(message)
    names = ["errno", "strerror", "filename"] if isinstance(error, OSError) else []
    for name in {*names, *vars(error)} - {*vars(result), "__notes__"}:
        setattr(result, name, getattr(error, name))
    return result
