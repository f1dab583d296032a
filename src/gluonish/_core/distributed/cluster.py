"""Joining the other workers of a job through ``jax.distributed``, and leaving them."""

from __future__ import annotations

import atexit
import contextlib
import functools
import logging
import os
import sys
import threading
import time
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import jax

from gluonish._core.base import jax_internals
from gluonish._core.base.errors import MXNetError
from gluonish._core.base.jax_internals import config, distributed_state
from gluonish._core.base.pickling import tagged
from gluonish._core.distributed import addresses, dealing, job
from gluonish._core.runtime import backend

_HEARTBEAT_SECONDS = 20  # of silence, after which JAX ends the job
_FAREWELL_SECONDS = 7 * 24 * 3600  # one worker may go on long after the others, say to evaluate
_ROLL_CALL_SECONDS = 3
_ADDRESS_SECONDS = 20  # a worker whose own JAX code has started XLA never tells its address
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
    found: job.Job | None = None
    # By platform, second clients that span the job, if XLA had started before it was joined.
    late_clients: ClassVar[dict[str, Any]] = {}
    obstacle: MXNetError | None = None  # why it has not joined, and trains alone if it likes
    failure: MXNetError | None = None  # why the job cannot go on
    is_ending = False  # whether every worker knows that the job is over


def prepare() -> None:
    """Claim this process's rank in the job that its environment names, if any."""
    backend.before_start.append(_before_start)
    job.claim()
    atexit.register(_leave, os.getpid())  # now, so that it runs after the program's exit handlers


def _before_start() -> None:
    """Tasks that may be independent join when they ask for a store. Others had better join now."""
    found = job.find(os.environ)
    if found is None or not found.is_optional or jax.distributed.is_initialized():
        join()
    if found is not None and not jax_internals.backends_are_initialized():
        dealing.deal(_Membership.found or found)


def join() -> None:
    """Wait for the job's other workers, if there is a job."""
    with _Membership.lock:
        if _Membership.process is not None:
            if _Membership.failure is not None and not jax_internals.backends_are_initialized():
                raise _Membership.failure
        elif jax.distributed.is_initialized():  # by the user's own code
            _Membership.process = os.getpid()
            if not jax_internals.backends_are_initialized():
                _choose_address()
        elif (found := job.find(os.environ)) is not None:
            seconds, _Membership.found = job.timeout(), job.numbered(found)
            _Membership.process, _Membership.obstacle = os.getpid(), _obstacle(_Membership.found)
            if _Membership.obstacle is None:
                _connect_within(seconds, _Membership.found)


def devices(platform: str) -> list[Any]:
    """All workers' devices of one kind."""
    late = _Membership.late_clients.get(platform)
    return jax.devices(platform) if late is None else late.devices()


def in_job(device: Any) -> Any:
    """One of this process's devices, as ``devices`` lists it."""
    if (late := _Membership.late_clients.get(device.platform)) is None:
        return device
    return late.local_devices()[backend.local_devices(device.platform).index(device)]


def place() -> Place:
    """Where this process stands, once the backend has started. Outside a job it is alone."""
    if _Membership.process not in (None, os.getpid()):
        return Place()
    if problem := _Membership.obstacle or _Membership.failure:
        raise problem
    state = distributed_state()
    return Place() if state.client is None else Place(state.process_id, state.num_processes)


def _obstacle(found: job.Job) -> MXNetError | None:
    if found.rank is None:
        return MXNetError(
            "this worker has no rank: there is no scheduler to hand one out.",
            fix="give each worker its own DMLC_WORKER_ID, with 0 on the host DMLC_PS_ROOT_URI",
        )
    if found.coordinator is None:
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
    assert found.coordinator is not None
    if found.rank == 0:
        addresses.check_free(found.coordinator)
    distributed_state().initialize(  # jax.distributed.initialize refuses once XLA has started
        found.coordinator,
        found.workers,
        found.rank,
        # Left to itself, JAX would ask cloud providers' metadata servers.
        cluster_detection_method="deactivate",
        coordinator_bind_address=addresses.to_bind(found.coordinator),
        initialization_timeout=int(seconds) + 60,
        heartbeat_timeout_seconds=_HEARTBEAT_SECONDS,
        shutdown_timeout_seconds=_FAREWELL_SECONDS,
    )
    _choose_address()
    _Membership.late_clients.update(jax_internals.second_clients())


def _choose_address() -> None:
    """Have gloo listen where the other workers reach this one.

    Debian maps a host's own name to 127.0.1.1, so workers on worker 0's host ask the others for it.
    """
    if config.jax_cpu_collectives_implementation != "gloo":
        return
    state = distributed_state()
    host, _ = addresses.split(state.coordinator_address)
    _report("coordinator", seen := addresses.resolved(host))
    deadline = time.monotonic() + _ADDRESS_SECONDS
    while addresses.is_loopback(seen) and not addresses.is_loopback(host):
        reports = _reports("coordinator")
        seen = min(reports.values(), key=addresses.is_loopback)
        if len(reports) == state.num_processes or time.monotonic() > deadline:
            break
        time.sleep(_POLL_SECONDS)
    jax_internals.bind_cpu_collectives(addresses.facing(seen))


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
        if failed := sorted(rank for rank, word in reports.items() if word == "failed"):
            _Membership.failure = WorkerLostError(f"{named(failed)} failed.", fix="see its output")
            raise _Membership.failure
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


def _leave(importer: int) -> None:
    """Exit at once after a failure. JAX would wait for the others, who are waiting for this one."""
    is_connected = jax.distributed.is_initialized()
    if os.getpid() != (_Membership.process or importer) or not (
        is_connected or _Membership.failure
    ):
        return
    if _Membership.failure is None:
        _report("ready", "left" if is_working() else "failed")
    if is_working():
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
