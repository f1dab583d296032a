"""The life of a loader's forked worker, and the messages that it sends."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import os
import pickle
import queue
import random
import sys
import threading
import traceback
from multiprocessing.connection import Connection
from typing import Any

import numpy as np
import threadpoolctl

from gluonish._core.base.errors import MXNetError
from gluonish._core.runtime import rng
from gluonish.gluon.data import _borrowed_xla
from gluonish.gluon.data._batches import BatchMaker, Job, SampleFailure
from gluonish.gluon.data._channel import Channel, Closed, dumps

_SECONDS_BETWEEN_LOOKS_AT_PARENT = 0.5


@dataclasses.dataclass
class Outcome:
    """A result, or an error packed so that it reaches the other process whatever it holds."""

    value: Any = None
    pickles: list[bytes] = dataclasses.field(default_factory=list)  # the most faithful first
    frames: str = ""
    sample: tuple[Any, ...] = ()  # the index of the sample that failed, if one did

    @classmethod
    def of_error(cls, error: Exception) -> Outcome:
        if isinstance(error, SampleFailure):
            return dataclasses.replace(cls.of_error(error.args[1]), sample=error.args[:1])
        pickles = []
        with contextlib.suppress(Exception):
            if str(pickle.loads(plain := dumps(error))) == str(error):  # ``__init__`` may add to it
                pickles.append(plain)
        state = {name: x for name, x in vars(error).items() if _can_travel(x)}
        args = error.args if _can_travel(error.args) else (str(error),)
        kinds = [kind for kind in type(error).__mro__ if issubclass(kind, Exception)]
        pickles += [dumps((kind, args, state)) for kind in kinds]
        return cls(pickles=pickles, frames="".join(traceback.format_exception(error)))

    def result(self) -> Any:
        if not self.pickles:
            return self.value
        error = self._error()
        error.add_note(f"In the other process:\n{self.frames}")
        raise SampleFailure(*self.sample, error) if self.sample else error

    def _error(self) -> Exception:
        for pickled in self.pickles:
            with contextlib.suppress(Exception):
                if isinstance(found := pickle.loads(pickled), Exception):
                    return found
                kind, args, state = found
                error = kind.__new__(kind)
                error.args = args
                vars(error).update(state)
                return error
        return MXNetError("a loader worker failed.")


def _can_travel(value: Any) -> bool:
    try:
        pickle.loads(dumps(value))
    except Exception:
        return False
    return True


def run_program(program: bytes, inputs: list[np.ndarray]) -> Outcome:
    """The parent's answer to a worker that needs XLA."""
    try:
        return Outcome(_borrowed_xla.run(program, inputs))
    except Exception as error:
        return Outcome.of_error(error)


class _Parent:
    """The worker's side of the channel. The parent answers each message, and so frees the buffer."""

    def __init__(self, channel: Channel) -> None:
        self._channel, self._is_owed_an_answer = channel, False
        self._lock = threading.RLock()  # a transform may have threads

    def tell(self, message: Any) -> None:
        with self._lock:
            self._answer()
            self._channel.send(message)
            self._is_owed_an_answer = True

    def ask(self, *question: Any) -> Any:
        with self._lock:
            self.tell(question)
            return self._answer().result()

    def _answer(self) -> Any:
        is_owed, self._is_owed_an_answer = self._is_owed_an_answer, False
        return self._channel.receive() if is_owed else None


def serve(make: BatchMaker, jobs: Connection, channel: Channel, parent_id: int) -> None:
    """Make batches until the parent says to stop, or dies."""
    waiting: queue.SimpleQueue[Job | None] = queue.SimpleQueue()
    listen = functools.partial(_listen, jobs, waiting, make.stopped, parent_id)
    threading.Thread(target=listen, daemon=True).start()
    _keep_to_one_core()
    parent = _Parent(channel)
    _borrowed_xla.borrow(parent.ask)
    with contextlib.suppress(Closed):
        while (job := waiting.get()) is not None:
            outcome = _attempt(make, job)
            if make.stopped.is_set():
                break
            try:
                parent.tell(outcome)
            except Exception as error:
                parent.tell(Outcome.of_error(_unsendable(error)))
            del outcome


def _keep_to_one_core() -> None:
    """Otherwise each worker's BLAS spins on every core, and two are slower than none."""
    threadpoolctl.threadpool_limits(1)
    os.environ["OMP_NUM_THREADS"] = "1"  # for the kernels, and for libraries that load later
    if opencv := sys.modules.get("cv2"):
        opencv.setNumThreads(0)  # with 1, it would wait for the parent's threads to end


def _listen(
    jobs: Connection, waiting: queue.SimpleQueue[Any], stopped: threading.Event, parent_id: int
) -> None:
    """Take jobs as they come, so that the loop never waits to send one, and end with the parent."""
    try:
        # The pipe alone would not show the parent's death, if another of its children holds it.
        while os.getppid() == parent_id:
            if jobs.poll(_SECONDS_BETWEEN_LOOKS_AT_PARENT):
                if (job := jobs.recv()) is None:
                    stopped.set()
                waiting.put(job)
    except EOFError:
        pass
    except Exception:
        traceback.print_exc()
    os._exit(1)


def _attempt(make: BatchMaker, job: Job) -> Outcome:
    # A process has the global generators to itself, so they too can follow the batch's seed.
    indices, seed = job
    stream = rng.Stream(*seed, "global")
    np.random.seed(stream.take())
    random.seed(stream.take().tobytes())
    # This serves a transform's own threads, and keeps built-in draws off those two generators.
    rng.set_state({"seed": stream.position, "streams": {}})
    try:
        return Outcome(make(indices, seed))
    except Exception as error:
        return Outcome.of_error(error)


def _unsendable(error: Exception) -> MXNetError:
    return MXNetError(
        "a batch cannot be sent from its worker process.",
        expected="arrays, or anything else that can be pickled",
        got=f"{type(error).__name__}: {error}",
        fix="leave that part out of the batch, or pass thread_pool=True",
    )
