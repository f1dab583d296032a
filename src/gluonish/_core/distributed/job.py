"""What the environment says about the job of several processes that this one belongs to."""

from __future__ import annotations

import contextlib
import dataclasses
import math
import os
import sys
import tempfile
from pathlib import Path

from gluonish._core.base.errors import MXNetValueError, check_choice
from gluonish._core.distributed import addresses, starters
from gluonish._core.distributed.starters import STARTERS, Environment, integer, text

WORKERS, RANK, LOCAL_WORKERS, LOCAL_RANK = STARTERS["launcher"]
COORDINATOR, TIMEOUT = "GLUONISH_COORDINATOR", "GLUONISH_JOIN_TIMEOUT"
# The launcher's folder, with a file RANK.due for each of its workers that has yet to arrive, and
# RANK.ended for each that has ended.
STATUS_DIR = "GLUONISH_STATUS_DIR"
DEFAULT_TIMEOUT = 300.0
# The exit status of a worker that stopped only because another had: BSD's "temporary failure".
BYSTANDER_STATUS = 75

_CLAIM = "GLUONISH_WORKER_PROCESS"
_RANKS = ("DMLC_WORKER_ID", "DMLC_RANK", "DMLC_TASK_ID")


@dataclasses.dataclass(frozen=True)
class Job:
    """One worker's place in a job.

    Attributes:
        rank: None if MXNet's scheduler would have handed it out.
        coordinator: worker 0's ``host:port``, if the environment names it.
        is_optional: whether the tasks may be independent ones, which will never ask for a store.
    """

    workers: int
    rank: int | None
    coordinator: str | None
    is_optional: bool = False


def claim() -> bool:
    """Note that this process is the worker, so that its children do not take themselves for it.

    Gives whether there is a job. MXNet's launchers also start the script as servers and as a
    scheduler; those end here.
    """
    environment = os.environ
    source = _source(environment)
    if source == "dmlc" and (role := environment["DMLC_ROLE"]) in ("server", "scheduler"):
        print(f"gluonish needs no {role}: the workers talk to each other.", file=sys.stderr)
        raise SystemExit(0)
    if source and _claimant(environment) is None:
        environment[_CLAIM] = f"{os.getpid()} {_place(environment)}"
    return bool(source)


def without_claim(environment: Environment) -> dict[str, str]:
    """The environment for a process that is to be a worker itself."""
    return {name: text for name, text in environment.items() if name != _CLAIM}


def find(environment: Environment) -> Job | None:
    """The job that this process is a worker of, if it has more than one."""
    check_choice("GLUONISH_CLUSTER", environment.get("GLUONISH_CLUSTER") or "auto", ("auto", "off"))
    source = _source(environment)
    if not source or _claimant(environment) not in (None, str(os.getpid())):
        return None
    if source == "dmlc":
        check_choice("DMLC_ROLE", environment["DMLC_ROLE"], ["worker", "server", "scheduler"])
        root = addresses.join(*(text(environment, f"DMLC_PS_ROOT_{x}") for x in ("URI", "PORT")))
        ranks = (integer(environment, name) for name in _ranks(environment))
        job = Job(integer(environment, "DMLC_NUM_WORKER"), next(ranks, None), root)
    else:
        workers, rank = starters.place(environment, source)
        if source == "launcher":
            job = Job(workers, rank, text(environment, COORDINATOR))
        else:
            given = environment.get(COORDINATOR) or environment.get("JAX_COORDINATOR_ADDRESS")
            coordinator = given or starters.meeting_place(environment, source)
            job = Job(workers, rank, coordinator, is_optional=True)
    if job.coordinator is not None:
        addresses.split(job.coordinator)
    if (job.rank or 0) >= job.workers:
        raise MXNetValueError(
            "this worker's rank does not fit its job.",
            expected=f"a rank below the number of workers, {job.workers}",
            got=job.rank,
        )
    return job if job.workers > 1 else None


def numbered(job: Job) -> Job:
    """Workers without ranks that are all on this host take the first that is free."""
    if job.rank is not None or job.coordinator is None:
        return job
    host, port = addresses.split(job.coordinator)
    if not addresses.is_loopback(host):
        return job
    import fcntl

    # A rank is a lock on one byte of an empty file, which stays open until the process ends.
    path = os.path.join(tempfile.gettempdir(), f"gluonish-{os.getuid()}-{port}.ranks")
    file = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    for rank in range(job.workers):
        with contextlib.suppress(BlockingIOError, PermissionError):
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, rank)
            return dataclasses.replace(job, rank=rank)
    raise MXNetValueError(f"there are {job.workers} workers at {job.coordinator} already.")


def sign_in(rank: int | None) -> None:
    """Tell the launcher's other workers, if there is a launcher, that this one has arrived."""
    if folder := os.environ.get(STATUS_DIR):
        Path(folder, f"{rank}.due").unlink(missing_ok=True)


def local_ranks(state: str) -> list[int]:
    """The ranks on this host that are ``"due"`` or have ``"ended"``, as far as is known."""
    folder = os.environ.get(STATUS_DIR)
    return sorted(int(path.stem) for path in Path(folder).glob(f"*.{state}")) if folder else []


def timeout() -> float:
    """How many seconds a worker waits for the others to arrive."""
    given = os.environ.get(TIMEOUT, "").strip()
    try:
        seconds = float(given or DEFAULT_TIMEOUT)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds <= 1e6:
        raise MXNetValueError(
            f"bad {TIMEOUT}.", expected="seconds, up to a million", got=repr(given)
        )
    return seconds


def _source(environment: Environment) -> str:
    """Who started this process."""
    if environment.get("GLUONISH_CLUSTER") == "off":
        return ""
    innermost = next(iter(starters.started_by(environment)), "")
    return "dmlc" if innermost != "launcher" and environment.get("DMLC_ROLE") else innermost


def _ranks(environment: Environment) -> list[str]:
    """The variables that may hold the rank of a worker of MXNet's launchers."""
    names = [*_RANKS, *(STARTERS[name].rank for name in starters.started_by(environment))]
    return list(filter(environment.get, names))


def _place(environment: Environment) -> str:
    """What tells one worker's environment from another's."""
    # One rank only, since a worker may set another starter's variables for a library of its own.
    names = [COORDINATOR, RANK, "DMLC_PS_ROOT_PORT", "SLURM_STEP_ID", *_ranks(environment)[:1]]
    return ",".join(environment.get(name, "") for name in names)


def _claimant(environment: Environment) -> str | None:
    """The id of the process that has claimed this place in the job."""
    process, _, place = environment.get(_CLAIM, "").partition(" ")
    return process if place == _place(environment) else None
