"""Joining the other workers of a job through ``jax.distributed``, and leaving them."""

from __future__ import annotations

import atexit
import contextlib
import functools
import ipaddress
import logging
import os
import socket
import sys
import threading
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import jax

from gluonish._core.base import jax_internals
from gluonish._core.base.errors import MXNetError
from gluonish._core.base.jax_internals import config, distributed_state
from gluonish._core.base.pickling import tagged
from gluonish._core.distributed import job
from gluonish._core.runtime import backend

_HEARTBEAT_SECONDS = 20  # of silence, after which JAX ends the job
_FAREWELL_SECONDS = 7 * 24 * 3600  # one worker may go on long after the others, say to evaluate
_ROLL_CALL_SECONDS = 3
_POLL_SECONDS = 0.05
_ALIKE = "have every worker make the store, and take the same steps"


class Place(NamedTuple):
    """This process's number among the workers, and how many there are."""

    rank: int = 0
    workers: int = 1


@tagged("gluonish:worker lost error")
class WorkerLostError(MXNetError):
    """Another worker has died, has ended early or has never come."""


class _Membership:
    """What has become of this process's part in a job."""

    lock = threading.Lock()
    process: int | None = None  # that which tried to join; one forked from it is no member
    obstacle: MXNetError | None = None  # why it has not joined, and trains alone if it likes
    failure: MXNetError | None = None  # why the job cannot go on
    is_ending = False  # whether every worker knows that the job is over


def prepare() -> None:
    """Claim this process's rank in the job that its environment names, and join when XLA starts."""
    backend.before_start.append(join)
    if job.claim():
        atexit.register(_leave)  # now, so that it runs after the program's own exit handlers


def join() -> None:
    """Wait for the job's other workers, if there is a job. XLA must start after this."""
    with _Membership.lock:
        if _Membership.process is None and (found := job.find(os.environ)) is not None:
            if not jax.distributed.is_initialized():  # as the user's own code may have
                seconds, found = job.timeout(), job.numbered(found)
                _Membership.process, _Membership.obstacle = os.getpid(), _obstacle(found)
                if _Membership.obstacle is None:
                    _connect_within(seconds, found)
        elif _Membership.failure is not None and not jax_internals.backends_are_initialized():
            raise _Membership.failure


def place() -> Place:
    """Where this process stands, once the backend has started. Outside a job it is alone."""
    if _Membership.process not in (None, os.getpid()):
        return Place()
    if problem := _Membership.obstacle or _Membership.failure:
        raise problem
    state = distributed_state()
    return Place() if state.client is None else Place(state.process_id, state.num_processes)


def _obstacle(found: job.Job) -> MXNetError | None:
    if jax_internals.backends_are_initialized():
        return MXNetError(
            "this worker cannot join its job, because JAX has been started already.",
            fix="call kv.create('dist_sync') before your own JAX code computes anything",
        )
    if found.rank is None:
        return MXNetError(
            "this worker has no rank: there is no scheduler to hand one out.",
            fix="give each worker its own DMLC_WORKER_ID, with 0 on the host DMLC_PS_ROOT_URI",
        )
    if found.coordinator is None and found.scheduler is None:
        return MXNetError(
            "this MPI does not tell the workers where to find each other.",
            fix=f"set {job.COORDINATOR} to rank 0's host:port for all of them",
        )
    return None


def _connect_within(seconds: float, found: job.Job) -> None:
    """JAX aborts the process when its own wait runs out, and ignores Ctrl-C; so it waits apart."""
    option = "jax_enable_preemption_service"  # which would swallow SIGTERM
    usual = getattr(config, option)
    config.update(option, False)
    connecting = _BackgroundCall(functools.partial(_connect, found, seconds))
    try:
        job.sign_in(found.rank)
        deadline = time.monotonic() + seconds
        while not connecting.wait(_POLL_SECONDS):
            if ended := job.local_ranks("ended"):
                raise WorkerLostError(f"{named(ended)} ended without joining the job.", fix=_ALIKE)
            if time.monotonic() > deadline:
                raise _not_all_arrived(found, seconds)
    except BaseException as error:
        is_ours = isinstance(error, MXNetError)
        reason = MXNetError("this worker cannot join its job.", got=repr(error))
        _Membership.failure = error if is_ours else reason  # type: ignore[assignment]
        if is_ours or not isinstance(error, Exception):
            raise
        raise reason from error
    finally:
        config.update(option, usual)


def _connect(found: job.Job, seconds: float) -> None:
    jax.distributed.initialize(
        found.coordinator,
        found.workers,
        found.rank,
        # Left to itself, JAX would also ask cloud providers' metadata servers.
        cluster_detection_method=found.scheduler or "deactivate",
        coordinator_bind_address=_bind_address(found.coordinator),
        initialization_timeout=int(seconds) + 60,
        heartbeat_timeout_seconds=_HEARTBEAT_SECONDS,
        shutdown_timeout_seconds=_FAREWELL_SECONDS,
    )
    if config.jax_cpu_collectives_implementation == "gloo":
        jax_internals.bind_cpu_collectives(_own_address(distributed_state().coordinator_address))


def _bind_address(coordinator: str | None) -> str | None:
    """Listen at a given IP address alone. A host's name may mean loopback to the host itself."""
    if coordinator is None or "JAX_COORDINATOR_BIND_ADDRESS" in os.environ:
        return None
    host, _ = job.split_address(coordinator)
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return coordinator if host == "localhost" else None
    return coordinator


def _own_address(coordinator: str) -> str:
    """The address from which this host reaches the coordinator. Nothing is sent to find it."""
    found = socket.getaddrinfo(*job.split_address(coordinator), type=socket.SOCK_DGRAM)
    family, *_, address = min(found)  # IPv4 first, so that all workers choose alike
    with socket.socket(family, socket.SOCK_DGRAM) as probe:
        probe.connect(address)
        return probe.getsockname()[0]


def _not_all_arrived(found: job.Job, seconds: float) -> MXNetError:
    known = job.local_ranks("due")
    others = known or [rank for rank in range(found.workers) if rank != found.rank]
    is_certain = known or len(others) == 1
    return WorkerLostError(
        f"not all workers have arrived after {seconds:g} seconds.",
        expected=f"{found.workers} workers at {distributed_state().coordinator_address}",
        got=f"no word from {'' if is_certain else 'at least one of '}{named(others)}",
        fix="see that each has started and can reach that address, which must be on worker 0's "
        f"host; if they only need longer, set {job.TIMEOUT}",
    )


def assemble() -> None:
    """Wait until all workers are ready for their first collective, which itself would not wait."""
    state, seconds = distributed_state(), job.timeout()
    deadline = time.monotonic() + seconds
    _report("ready", "here")
    while True:
        reports = _reports("ready")
        if left := sorted(rank for rank, word in reports.items() if word == "left"):
            raise shut_down(WorkerLostError(f"{named(left)} ended without a store.", fix=_ALIKE))
        if not (late := [rank for rank in range(state.num_processes) if rank not in reports]):
            return
        if time.monotonic() > deadline:
            _Membership.failure = WorkerLostError(
                f"{named(late)} made no store within {seconds:g} seconds.",
                fix=f"{_ALIKE}; if some only need longer, set {job.TIMEOUT}",
            )
            raise _Membership.failure
        time.sleep(_POLL_SECONDS)


def _report(topic: str, word: str) -> None:
    """Leave a word with the coordinator, unless this worker has left one on that topic."""
    state = distributed_state()
    with contextlib.suppress(jax.errors.JaxRuntimeError):
        state.client.key_value_set(f"gluonish/{topic}/{state.process_id}", word)


def _reports(topic: str) -> dict[int, str]:
    found = distributed_state().client.key_value_dir_get(f"gluonish/{topic}")
    return {int(key.rpartition("/")[2]): word for key, word in found}


def lose_contact(cause: Exception) -> MXNetError:
    """Give up the job after a collective has failed, and find out who else is still there."""
    state = distributed_state()

    def call_roll() -> list[int]:
        _report("alive", "here")
        time.sleep(_ROLL_CALL_SECONDS - 1)
        return sorted(set(range(state.num_processes)).difference(_reports("alive")))

    absent, asking = [0] if state.process_id else [], _BackgroundCall(call_roll)
    with contextlib.suppress(jax.errors.JaxRuntimeError):
        if asking.wait(_ROLL_CALL_SECONDS):
            absent = asking.result
    _Membership.failure = WorkerLostError(
        f"no answer from {named(absent)}." if absent else "the workers have lost contact.",
        got=str(cause).partition("\n")[0],
        fix="see that worker's output, and start the job again from a checkpoint",
    )
    return _Membership.failure


def shut_down(reason: MXNetError) -> MXNetError:
    """End the job, at a moment when every other worker does so too."""
    _Membership.failure, _Membership.is_ending = reason, True
    return reason


def is_working() -> bool:
    """Whether this process is a worker with no failure behind it, and no uncaught exception."""
    is_member = _Membership.process in (None, os.getpid())
    return is_member and _Membership.failure is None and not hasattr(sys, "last_value")


def named(ranks: list[int]) -> str:
    """Some workers, for a message."""
    more = f" and {len(ranks) - 8} more" if len(ranks) > 8 else ""
    return f"worker{'s' * (len(ranks) > 1)} {', '.join(map(str, ranks[:8]))}{more}"


def _leave() -> None:
    """Exit at once after a failure. JAX would wait for the others, who are waiting for this one."""
    if _Membership.process != os.getpid() or _Membership.obstacle:
        return
    if is_working():
        if distributed_state().client is not None:
            _report("ready", "left")
        return
    error = getattr(sys, "last_value", None)
    if _Membership.is_ending:
        if not isinstance(error, WorkerLostError):
            return
        jax.distributed.shutdown()  # lets the worker that ended first keep its own status
    logging.shutdown()
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            stream.flush()
    if isinstance(error, KeyboardInterrupt):
        os._exit(130)
    is_bystander = isinstance(error or _Membership.failure, WorkerLostError)
    os._exit(job.BYSTANDER_STATUS if is_bystander else 1)


class _BackgroundCall:
    """A call that may never return, made on a thread that the process does not wait for."""

    def __init__(self, function: Callable[[], Any]) -> None:
        self.result: Any = None
        self._error: Exception | None = None
        self._thread = threading.Thread(target=self._run, args=(function,), daemon=True)
        self._thread.start()

    def _run(self, function: Callable[[], Any]) -> None:
        try:
            self.result = function()
        except Exception as error:
            self._error = error

    def wait(self, seconds: float) -> bool:
        """Whether it has returned in time. Its exception is raised here."""
        self._thread.join(seconds)
        if self._error is not None:
            raise self._error
        return not self._thread.is_alive()
