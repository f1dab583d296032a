"""Dealing a host's GPUs out to the workers on it."""

from __future__ import annotations

import ctypes
import os
from typing import NamedTuple

from gluonish._core.base.errors import MXNetValueError
from gluonish._core.base.jax_internals import config
from gluonish._core.distributed import addresses, starters
from gluonish._core.distributed.job import Job
from gluonish._core.distributed.starters import Environment

CHOSEN = "JAX_LOCAL_DEVICE_IDS"
_OPTIONS = ("jax_cuda_visible_devices", "jax_rocm_visible_devices")
_VISIBLE = ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES")


class Share(NamedTuple):
    """A worker's GPUs, numbered among those that it sees, and whether others may use them too."""

    devices: range
    is_shared: bool = False


def deal(job: Job) -> None:
    """Have XLA, which has yet to start, take this worker's share. The user's own choice stands."""
    if any(config.read(option) != "all" for option in _OPTIONS):
        return
    if not (chosen := os.environ.get(CHOSEN, "").replace(" ", "")):
        if not (visible := _visible(os.environ)):
            return
        devices, is_shared = share(job, os.environ, visible)
        chosen = ",".join(map(str, devices))
        if is_shared:  # or the first to start would reserve three quarters of the memory
            os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    if not all(map(str.isdecimal, chosen.split(","))):
        raise MXNetValueError(f"bad {CHOSEN}.", expected="numbers, such as 0,1", got=repr(chosen))
    for option in _OPTIONS:
        config.update(option, chosen)


def share(job: Job, environment: Environment, visible: int) -> Share:
    """An equal run of the ``visible`` GPUs, or one of them if there are more workers than GPUs."""
    for starter in starters.started_by(environment):
        if starters.place(environment, starter) != (job.workers, job.rank):
            continue  # a job around this one
        if starter == "slurm" and starters.has_own_gpus(environment, visible):
            return Share(range(visible))
        if found := starters.local_place(environment, starter):
            return _divided(visible, *found)
    if job.coordinator and addresses.is_loopback(addresses.split(job.coordinator)[0]):
        return _divided(visible, job.rank or 0, job.workers)
    return Share(range(visible))  # one worker to a host or a container, for all that is known


def _divided(visible: int, rank: int, workers: int | None) -> Share:
    each = max(visible // (workers or visible), 1)
    first = rank * each % visible
    return Share(range(first, first + each), workers is None or workers > visible)


def _visible(environment: Environment) -> int:
    """How many GPUs this process may use. XLA can tell only once it has taken them all."""
    for name in _VISIBLE:
        if name in environment:
            listed = [x.strip() for x in environment[name].split(",")] + [""]
            # The driver reads up to the first entry that names no device.
            return next(
                i for i, x in enumerate(listed) if not x.startswith((*"0123456789", "GPU-", "MIG-"))
            )
    count = ctypes.c_int(0)
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return 0
    return 0 if driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)) else count.value
