"""The loader's workers: threads, or processes that are spawned and never forked."""

from __future__ import annotations

import pickle
import random
import signal
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any

import numpy as np

from gluonish._core import dialect, rng
from gluonish._core.device import Device
from gluonish._core.errors import MXNetError, missing_extra
from gluonish._core.state import on_host
from gluonish._core.threads import ThreadPool
from gluonish.gluon.data._batches import BatchMaker, SampleFailure, moved


class Threads:
    """The worker threads of one epoch."""

    def __init__(self, make: BatchMaker, count: int, device: Device | None) -> None:
        self._make, self._device, self._pool = make, device, ThreadPool(count)

    def _work(self, indices: Sequence[Any], seed: tuple[int, ...]) -> Any:
        with on_host():
            return moved(self._make(indices, seed), self._device)

    def submit(self, indices: Sequence[Any], seed: tuple[int, ...]) -> Future[Any]:
        return self._pool.submit(self._work, indices, seed)

    def receive(self, future: Future[Any]) -> Any:
        return future.result()

    def close(self, wait: bool = True) -> None:
        self._make.stopped.set()
        self._pool.close(wait)


class Processes:
    """Worker processes, each with its own copy of the dataset."""

    def __init__(
        self, dataset: Any, batchify: Callable[[Any], Any], stacks: bool, count: int
    ) -> None:
        try:
            import cloudpickle
            import loky
        except ImportError:
            raise missing_extra("DataLoader(processes=True)", "loky", "workers") from None
        try:
            work = cloudpickle.dumps((dataset, batchify, stacks))
        except Exception as error:
            raise MXNetError(
                "the dataset cannot be sent to worker processes.",
                got=f"{type(error).__name__}: {error}",
                fix="open files and locks on first use, or leave out processes=True",
            ) from error
        self.device: Device | None = None
        self._pool = loky.ProcessPoolExecutor(
            count,
            context=loky.backend.get_context("loky"),
            initializer=_start,
            initargs=(dialect.get_dialect(), dialect.np_semantics(), work),
            env={"JAX_PLATFORMS": "cpu"},
        )

    def submit(self, indices: Sequence[Any], seed: tuple[int, ...]) -> Future[Any]:
        return self._pool.submit(_make_here, indices, seed)

    def receive(self, future: Future[Any]) -> Any:
        with on_host():
            return moved(future.result(), self.device)

    def close(self, wait: bool = True) -> None:
        self._pool.shutdown(wait=True, kill_workers=True)


_maker: Any = None  # in a worker process: its work, pickled until the first batch


def _start(chosen: str, semantics: dialect.NpSemantics, work: bytes) -> None:
    global _maker
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # on Ctrl-C, the loop ends its workers
    dialect.set_dialect(chosen)
    dialect.set_np_semantics(semantics)
    _maker = work


def _make_here(indices: Sequence[Any], seed: tuple[int, ...]) -> Any:
    global _maker
    if isinstance(_maker, bytes):  # here, an error in unpickling reaches the loop
        _maker = BatchMaker(*pickle.loads(_maker))
    # A process has these generators to itself, so they too can follow the seed.
    key = rng.Stream(*seed, "global").take()
    random.seed(key.tobytes())
    np.random.seed(key)
    try:
        return _maker(indices, seed)
    except SampleFailure as failure:
        index, error = failure.args
        frames = "".join(traceback.format_tb(error.__traceback__))
        try:
            error = pickle.loads(pickle.dumps(error))
        except Exception:
            error = MXNetError(f"{type(error).__name__}: {error}")
        error.add_note(f"In the worker process:\n{frames}")
        raise SampleFailure(index, error) from None
