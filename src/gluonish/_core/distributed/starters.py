"""The variables that launchers and schedulers give to the processes that they start."""

from __future__ import annotations

import re
import zlib
from collections.abc import Mapping
from typing import NamedTuple

from gluonish._core.base.errors import MXNetValueError
from gluonish._core.distributed import addresses

Environment = Mapping[str, str]


class Variables(NamedTuple):
    """The names of a job's size and a worker's rank, and of both on the worker's host."""

    workers: str
    rank: str
    local_workers: str
    local_rank: str


# Any of these may itself be started by a later one.
STARTERS = {
    "launcher": Variables(
        "GLUONISH_NUM_WORKERS", "GLUONISH_RANK", "GLUONISH_LOCAL_WORKERS", "GLUONISH_LOCAL_RANK"
    ),
    "torchrun": Variables("WORLD_SIZE", "RANK", "LOCAL_WORLD_SIZE", "LOCAL_RANK"),
    "ompi": Variables(
        *(f"OMPI_COMM_WORLD_{x}" for x in ("SIZE", "RANK", "LOCAL_SIZE", "LOCAL_RANK"))
    ),
    "pmi": Variables("PMI_SIZE", "PMI_RANK", "MPI_LOCALNRANKS", "MPI_LOCALRANKID"),
    "slurm": Variables("SLURM_STEP_NUM_TASKS", "SLURM_PROCID", "", "SLURM_LOCALID"),
}
_FIRST_PORT, _PORTS = 61440, 4096  # above those that Linux hands out


def size_variable(environment: Environment, starter: str) -> str:
    """The name of the job's size. Slurm's is that of the step: an allocation may hold many."""
    name = STARTERS[starter].workers
    is_step = starter == "slurm" and "SLURM_STEP_NODELIST" in environment  # a batch script is none
    return "SLURM_NTASKS" if is_step and name not in environment else name


def started_by(environment: Environment) -> list[str]:
    """The starters whose variables are there, the innermost first."""
    found = [name for name in STARTERS if environment.get(size_variable(environment, name))]
    has_master = all(map(environment.get, ("RANK", "MASTER_ADDR", "MASTER_PORT")))
    if "torchrun" in found and not has_master:
        found.remove("torchrun")  # the name is a common one
    tasks = environment.get(size_variable(environment, "slurm"))
    if "pmi" in found and environment["PMI_SIZE"] == tasks:
        found.remove("pmi")  # srun sets both
    return found


def place(environment: Environment, starter: str) -> tuple[int, int]:
    """The job's size and this worker's rank."""
    workers = integer(environment, size_variable(environment, starter))
    return workers, integer(environment, STARTERS[starter].rank)


def local_place(environment: Environment, starter: str) -> tuple[int, int | None] | None:
    """This worker's rank on its host and the number of workers there, as far as they are told."""
    names = STARTERS[starter]
    if not environment.get(names.local_rank):
        return None
    if starter == "slurm":
        return integer(environment, names.local_rank), _slurm_tasks_here(environment)
    is_counted = environment.get(names.local_workers)
    count = integer(environment, names.local_workers) if is_counted else None
    return integer(environment, names.local_rank), count


def _slurm_tasks_here(environment: Environment) -> int | None:
    """From a list such as ``2(x3),1``."""
    node = integer(environment, "SLURM_NODEID") if environment.get("SLURM_NODEID") else 0
    listed = environment.get("SLURM_STEP_TASKS_PER_NODE", "")
    for tasks, nodes in re.findall(r"(\d+)(?:\(x(\d+)\))?", listed):
        if (node := node - int(nodes or 1)) < 0:
            return int(tasks)
    return None


def has_own_gpus(environment: Environment, visible: int) -> bool:
    """Whether Slurm has given this task GPUs of its own, and hidden the rest."""
    asked = re.search(r"(\d+)$", environment.get("SLURM_GPUS_PER_TASK", "")) or re.search(
        r"gpu[^,]*[:=](\d+)(?:,|$)", environment.get("SLURM_TRES_PER_TASK", "")
    )
    on_node = environment.get("SLURM_GPUS_ON_NODE", "")
    return bool(asked and visible <= int(asked[1])) or (
        on_node.isdecimal() and visible < int(on_node)
    )


def meeting_place(environment: Environment, starter: str) -> str | None:
    """The ``host:port`` on worker 0's host that all workers can work out alike, if there is one."""
    host, name = environment.get("MASTER_ADDR"), ""
    if starter == "torchrun":
        name = environment["MASTER_PORT"]
        if "TORCHELASTIC_RUN_ID" not in environment:  # or else torchrun itself listens there
            return addresses.join(text(environment, "MASTER_ADDR"), name)
    elif starter == "slurm":
        # Of "gpu[03-05,09],cpu1", that is gpu03.
        hosts = re.sub(r"\[(\d+)[^]]*]", r"\1", text(environment, "SLURM_STEP_NODELIST"))
        host = hosts.partition(",")[0]
        name = f"{environment.get('SLURM_JOB_ID')}.{environment.get('SLURM_STEP_ID')}"
    elif uri := environment.get("OMPI_MCA_orte_hnp_uri"):  # Open MPI 4
        name, found = uri, re.search(r"tcp://([^,:]+)|tcp6://\[([^],]+)", uri)
        host = host or (found and (found[1] or found[2]))
    else:
        name = environment.get("PMIX_NAMESPACE") or environment.get("MASTER_PORT", "")
    _, local_workers = local_place(environment, starter) or (0, None)
    if local_workers == place(environment, starter)[0]:
        host = "127.0.0.1"
    port = environment.get("JAX_COORDINATOR_PORT") or (name and _port_for(name))
    return addresses.join(host, port) if host and port else None


def _port_for(name: str) -> str:
    """Names that differ in their last digits, as those of one job's steps do, get different ports."""
    stem = name.rstrip("0123456789")
    return str(_FIRST_PORT + (zlib.crc32(stem.encode()) + int(name[len(stem) :] or 0)) % _PORTS)


def text(environment: Environment, name: str) -> str:
    """A variable that must be set."""
    if not (found := environment.get(name, "").strip()):
        raise MXNetValueError(f"{name} is not set, though the job's other variables are.")
    return found


def integer(environment: Environment, name: str) -> int:
    """A variable that must be a whole number."""
    if not (found := text(environment, name)).isdecimal():
        raise MXNetValueError(f"bad {name}.", expected="a whole number", got=repr(found))
    return int(found)
