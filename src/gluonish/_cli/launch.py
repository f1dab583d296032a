"""Start the workers of a distributed job on this host, and stop them all if one fails."""

from __future__ import annotations

import argparse
import contextlib
import os
import queue
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

from gluonish._cli.options import at_least
from gluonish._core.base.errors import MXNetError, MXNetValueError, UnsupportedError
from gluonish._core.distributed import addresses, dealing, job

_GRACE_SECONDS = 5  # from asking the workers to stop to killing them
_BLAME_SECONDS = 3  # to wait for the worker that another has stopped for
_MAX_LINE = 1 << 16
# These follow another's failure: the second is how JAX ends a worker whose coordinator has gone.
_SECOND_HAND = (job.BYSTANDER_STATUS, -signal.SIGABRT)
_output = threading.Lock()


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The options of ``gluonish launch``."""
    add = parser.add_argument
    add("-n", "--num-workers", type=at_least(1), required=True, metavar="N", help="on this host")
    add(
        "--max-restarts",
        type=at_least(0),
        default=0,
        metavar="N",
        help="after failures (default 0)",
    )
    add("--num-nodes", type=at_least(1), default=1, metavar="N", help="hosts, each with a launcher")
    add("--node-rank", type=at_least(0), metavar="N", help="this host's number, from 0")
    add("--coordinator", metavar="HOST:PORT", help="on node 0 (default: a free loopback port)")
    add(
        "--timeout",
        type=at_least(1),
        metavar="SECONDS",
        help=f"how long workers wait for each other to start (default {job.DEFAULT_TIMEOUT:g})",
    )
    add("program", nargs=argparse.REMAINDER, metavar="COMMAND...", help="run without a shell")


class _Ending(NamedTuple):
    """A worker's return code; or, with no rank, minus the signal that the launcher has got."""

    rank: int | None
    code: int

    @property
    def status(self) -> int:
        return self.code if self.code >= 0 else 128 - self.code

    def __str__(self) -> str:
        if self.code >= 0:
            return f"worker {self.rank} exited with status {self.code}"
        name = next((x.name for x in signal.Signals if x == -self.code), f"signal {-self.code}")
        return f"got {name}" if self.rank is None else f"worker {self.rank} was killed by {name}"


def run(arguments: argparse.Namespace) -> int:
    """Run the job, and give the status of the worker that ended it."""
    command = arguments.program[arguments.program[:1] == ["--"] :]
    _check(arguments, command)
    events: queue.SimpleQueue[_Ending] = queue.SimpleQueue()
    with _reporting_signals(events):
        for restart in range(arguments.max_restarts + 1):
            with _Workers(events) as workers:
                for rank, environment in _environments(arguments, restart):
                    workers.start(rank, command, environment)
                failure = workers.wait()
                if failure is None:
                    return 0
                _say(f"{failure}; stopping the job")
            failure = workers.interruption or failure
            if failure.rank is None:
                break
            if restart < arguments.max_restarts:
                _say(f"starting again ({restart + 1} of {arguments.max_restarts})")
    assert failure is not None
    return failure.status


def _check(arguments: argparse.Namespace, command: list[str]) -> None:
    if os.name != "posix":
        raise UnsupportedError("this needs process groups, as Linux and macOS have.")
    if not command:
        raise MXNetValueError("nothing to run.", fix="gluonish launch -n 2 python train.py")
    if arguments.coordinator is not None:
        addresses.split(arguments.coordinator)
    if arguments.num_nodes > 1 and None in (arguments.coordinator, arguments.node_rank):
        raise MXNetValueError("several nodes need --coordinator and --node-rank.")
    if (arguments.node_rank or 0) >= arguments.num_nodes:
        raise MXNetValueError(
            "bad --node-rank.",
            expected=f"less than --num-nodes, which is {arguments.num_nodes}",
            got=arguments.node_rank,
        )


def _environments(
    arguments: argparse.Namespace, restart: int
) -> Iterator[tuple[int, dict[str, str]]]:
    count = arguments.num_workers
    common = {
        "PYTHONUNBUFFERED": "1",
        **job.without_claim(os.environ),
        job.COORDINATOR: arguments.coordinator or _free_address(),
        job.WORKERS: str(count * arguments.num_nodes),
        job.LOCAL_WORKERS: str(count),
        "GLUONISH_RESTARTS": str(restart),
        **({job.TIMEOUT: str(arguments.timeout)} if arguments.timeout else {}),
    }
    if count > 1:  # all would take the same GPUs
        common.pop(dealing.CHOSEN, None)
    for local in range(count):
        rank = (arguments.node_rank or 0) * count + local
        yield rank, {**common, job.RANK: str(rank), job.LOCAL_RANK: str(local)}


def _free_address() -> str:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return "{}:{}".format(*probe.getsockname())


@contextlib.contextmanager
def _reporting_signals(events: queue.SimpleQueue[_Ending]) -> Iterator[None]:
    """Make events of Ctrl-C and its like, so that none can cut the stopping of workers short."""
    numbers = [x for x in signal.Signals if x.name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT")]
    before = {
        number: signal.signal(number, lambda got, _: events.put(_Ending(None, -got)))
        for number in numbers
        if signal.getsignal(number) != signal.SIG_IGN  # as under nohup
    }
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


class _Workers:
    """One attempt's processes. Leaving the ``with`` block ends them, and all that they started."""

    def __init__(self, events: queue.SimpleQueue[_Ending]) -> None:
        self.interruption: _Ending | None = None
        self._events = events
        self._processes: list[subprocess.Popen[bytes]] = []
        self._readers: list[threading.Thread] = []
        self._running = 0
        self._status_dir = tempfile.TemporaryDirectory(prefix="gluonish-launch-")

    def start(self, rank: int, command: list[str], environment: dict[str, str]) -> None:
        Path(self._status_dir.name, f"{rank}.due").touch()
        try:
            process = subprocess.Popen(
                command,
                env={**environment, job.STATUS_DIR: self._status_dir.name},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )
        except OSError as error:
            script = command[0].endswith(".py")
            raise MXNetError(
                f"cannot run {command[0]!r}: {error.strerror}.",
                fix=f"name the interpreter too: python {command[0]}" if script else "",
            ) from None
        self._processes.append(process)
        self._running += 1
        _in_background(lambda: self._events.put(_Ending(rank, process.wait())))
        for source, target in ((process.stdout, sys.stdout), (process.stderr, sys.stderr)):
            self._readers.append(_in_background(_relay, source, target, f"[{rank}] ".encode()))

    def wait(self) -> _Ending | None:
        """None once all have ended well, or else what has ended the job."""
        first = next((x for x in self._endings(None) if x.code), None)
        if first is None or first.rank is None or first.code not in _SECOND_HAND:
            return first
        others = self._endings(_BLAME_SECONDS)
        return next((x for x in others if x.code and x.code not in _SECOND_HAND), first)

    def _endings(self, seconds: float | None) -> Iterator[_Ending]:
        deadline = time.monotonic() + (seconds or 0)
        while self._running:
            try:
                left = None if seconds is None else max(0, deadline - time.monotonic())
                ending = self._events.get(timeout=left)
            except queue.Empty:
                return
            if ending.rank is None:
                self.interruption = ending
            else:
                self._running -= 1
                if ending.code == 0:  # nobody stops the others, so they must not wait for it
                    Path(self._status_dir.name, f"{ending.rank}.ended").touch()
            yield ending

    def __enter__(self) -> _Workers:
        return self

    def __exit__(self, *exception: object) -> None:
        self._signal(signal.SIGTERM if self.interruption is None else -self.interruption.code)
        for ending in self._endings(_GRACE_SECONDS):
            if ending.rank is None:  # a second Ctrl-C
                break
        self._signal(signal.SIGKILL)
        for _ in self._endings(None):
            pass
        for reader in self._readers:
            reader.join(_GRACE_SECONDS)
        self._status_dir.cleanup()

    def _signal(self, number: int) -> None:
        for process in self._processes:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, number)


def _in_background(function: Callable[..., Any], *arguments: Any) -> threading.Thread:
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread


def _relay(source: IO[bytes], target: Any, label: bytes) -> None:
    """Copy whole lines, each with its label. The pipe is drained even if nobody reads ours."""
    with source:
        while line := source.readline(_MAX_LINE):
            with _output, contextlib.suppress(OSError, ValueError):
                target.buffer.write(label + line + b"\n" * (not line.endswith(b"\n")))
                target.buffer.flush()


def _say(message: str) -> None:
    with _output, contextlib.suppress(OSError):
        print(f"gluonish launch: {message}", file=sys.stderr, flush=True)
