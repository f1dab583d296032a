"""What the environment says about the job of several processes that this one belongs to."""

from __future__ import annotations

import contextlib
import dataclasses
import math
import os
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from gluonish._core.base.errors import MXNetValueError, check_choice

COORDINATOR, WORKERS, RANK = "GLUONISH_COORDINATOR", "GLUONISH_NUM_WORKERS", "GLUONISH_RANK"
TIMEOUT = "GLUONISH_JOIN_TIMEOUT"
# The launcher's folder, with a file RANK.due for each of its workers that has yet to arrive, and
# RANK.ended for each that has ended.
STATUS_DIR = "GLUONISH_STATUS_DIR"
DEFAULT_TIMEOUT = 300.0
# The exit status of a worker that stopped only because another had: BSD's "temporary failure".
BYSTANDER_STATUS = 75

_CLAIM = "GLUONISH_WORKER_PROCESS"
# Each scheduler's variables for the number of tasks and the rank, and the one by which JAX
# finds the first task's host.
_SCHEDULERS = {
    "ompi": ("OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK", "OMPI_MCA_orte_hnp_uri"),
    "pmi": ("PMI_SIZE", "PMI_RANK", ""),
    "slurm": ("SLURM_NTASKS", "SLURM_PROCID", "SLURM_STEP_NODELIST"),
}
_RANKS = ("DMLC_WORKER_ID", "DMLC_RANK", "DMLC_TASK_ID", *(x[1] for x in _SCHEDULERS.values()))
_JAX_COORDINATOR = "JAX_COORDINATOR_ADDRESS"

Environment = Mapping[str, str]


@dataclasses.dataclass(frozen=True)
class Job:
    """One worker's place in a job.

    Attributes:
        rank: None if MXNet's scheduler would have handed it out.
        coordinator: worker 0's ``host:port``, if the environment names it.
        scheduler: JAX's name of the scheduler that it can ask for the coordinator, if any.
    """

    workers: int
    rank: int | None
    coordinator: str | None
    scheduler: str | None = None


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
    if source == "launcher":
        job = Job(
            _integer(environment, WORKERS),
            _integer(environment, RANK),
            _text(environment, COORDINATOR),
        )
    elif source == "dmlc":
        check_choice("DMLC_ROLE", environment["DMLC_ROLE"], ["worker", "server", "scheduler"])
        host, port = (_text(environment, f"DMLC_PS_ROOT_{part}") for part in ("URI", "PORT"))
        ranks = (_integer(environment, name) for name in _RANKS if environment.get(name))
        address = f"[{host.strip('[]')}]:{port}" if ":" in host else f"{host}:{port}"
        job = Job(_integer(environment, "DMLC_NUM_WORKER"), next(ranks, None), address)
    else:
        workers, rank, hosts = _SCHEDULERS[source]
        job = Job(
            _integer(environment, workers),
            _integer(environment, rank),
            environment.get(COORDINATOR) or environment.get(_JAX_COORDINATOR) or None,
            source if hosts in environment else None,
        )
    if job.coordinator is not None:
        split_address(job.coordinator)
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
    host, port = split_address(job.coordinator)
    if not (host in ("localhost", "::1") or host.startswith("127.")):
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


def split_address(address: str) -> tuple[str, int]:
    """The host and the port of ``host:port`` or ``[IPv6]:port``."""
    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal() and 0 < int(port) < 2**16):
        raise MXNetValueError("bad coordinator.", expected="host:port", got=repr(address))
    return host.strip("[]"), int(port)


def _source(environment: Environment) -> str:
    """Who started this process. The others may themselves be started by Slurm, so it comes last."""
    if environment.get("GLUONISH_CLUSTER") == "off":
        return ""
    if environment.get(WORKERS):
        return "launcher"
    if environment.get("DMLC_ROLE"):
        return "dmlc"
    if _SCHEDULERS["ompi"][0] in environment:
        return "ompi"
    # A batch script has Slurm's counts too, but only the tasks of srun have its list of hosts.
    is_task = _SCHEDULERS["slurm"][2] in environment
    if _SCHEDULERS["pmi"][0] in environment:
        counts = (environment.get(_SCHEDULERS[name][0]) for name in ("pmi", "slurm"))
        return "slurm" if is_task and len(set(counts)) == 1 else "pmi"  # srun may set both
    return "slurm" if is_task and _SCHEDULERS["slurm"][0] in environment else ""


def _place(environment: Environment) -> str:
    """What tells one worker's environment from another's."""
    names = [COORDINATOR, RANK, "DMLC_PS_ROOT_PORT", "SLURM_STEP_ID", *_RANKS]
    return ",".join(environment.get(name, "") for name in names)


def _claimant(environment: Environment) -> str | None:
    """The id of the process that has claimed this place in the job."""
    process, _, place = environment.get(_CLAIM, "").partition(" ")
    return process if place == _place(environment) else None


def _text(environment: Environment, name: str) -> str:
    if not (text := environment.get(name, "").strip()):
        raise MXNetValueError(f"{name} is not set, though the job's other variables are.")
    return text


def _integer(environment: Environment, name: str) -> int:
    if not (text := _text(environment, name)).isdecimal():
        raise MXNetValueError(f"bad {name}.", expected="a whole number", got=repr(text))
    return int(text)
