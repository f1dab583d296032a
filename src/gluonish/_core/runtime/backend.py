"""The one door to XLA: starting it, handing it data and waiting for it."""

from __future__ import annotations

import contextlib
import functools
import os
import re
import warnings
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np

from gluonish._core.base.errors import MXNetError
from gluonish._core.base.jax_internals import backends_are_initialized, config, start_cpu_backend

# More programs than this in flight would only hold memory.
_MAX_IN_FLIGHT = 4
_in_flight: defaultdict[Any, deque[Any]] = defaultdict(deque)

# What can only be done before XLA starts, such as joining a job of several workers.
before_start: list[Callable[[], None]] = []
is_lost = False  # whether this process was forked from one in which XLA had started
# What then runs a call on its inputs in XLA's place, if anything does.
borrowed: Callable[[Any, Any], Any] | None = None


@functools.cache
def local_devices(platform: str) -> tuple[Any, ...]:
    """This process's JAX devices on ``platform``; an error if its backend has failed to start."""
    if cause := failure(platform):
        raise MXNetError(
            f"the {platform.upper()}'s backend has failed to start.",
            got=cause,
            fix="run `gluonish doctor`; to do without it, set JAX_PLATFORMS=cpu",
        )
    try:
        return tuple(jax.local_devices(backend=platform))
    except RuntimeError:
        if platform == "cpu":
            raise
        return ()


def failure(platform: str) -> str | None:
    """Start XLA, and give the cause if the backend of ``platform`` does not."""
    cause = _start()
    if not cause or ("backend 'tpu'" in cause) != (platform == "tpu"):
        return None
    with contextlib.suppress(RuntimeError):  # CUDA may work though ROCm has failed
        jax.local_devices(backend=platform)
        return None
    return cause


@functools.cache
def _start() -> str | None:
    """Start XLA, unless the user's own JAX code has. Gives the cause, if an accelerator's backend fails.

    A lone CPU device runs programs on the calling thread. Handing one to another thread and
    waiting for it takes as long as a small training step, and that thread has no cores of its own.
    """
    for hook in before_start:
        hook()
    option = "jax_cpu_enable_async_dispatch"
    usual = config.read(option)
    several = config.jax_num_cpu_devices > 1 or "device_count" in os.environ.get("XLA_FLAGS", "")
    wanted = several or os.environ.get(option.upper(), "").lower() in ("1", "true")
    is_ours = not backends_are_initialized()
    config.update(option, usual and wanted)
    try:
        cause = _start_backends()
    finally:
        config.update(option, usual)
    if is_ours and hasattr(os, "register_at_fork"):
        _mute_fork_warning()
    return cause


def _start_backends() -> str | None:
    """JAX tells of a failure once, and from then on acts as if there were no such hardware."""
    cause = None
    try:
        jax.devices()
    except RuntimeError as error:
        if "backend 'cpu'" in (cause := str(error)):
            raise
    except AssertionError:  # how it says that JAX_PLATFORMS names only GPUs, and there is none
        pass
    start_cpu_backend()
    return cause


def _mute_fork_warning() -> None:
    """JAX warns of a deadlock at each fork, which ``forking.py`` has ruled out."""
    muted = ("ignore", re.compile(r"os\.fork\(\) was called"), RuntimeWarning, None, 0)

    def mute() -> None:
        warnings.filters.insert(0, muted)  # type: ignore[attr-defined]

    def unmute() -> None:
        with contextlib.suppress(ValueError):
            warnings.filters.remove(muted)  # type: ignore[attr-defined]

    # The hooks before a fork run last to first, so this one precedes JAX's.
    os.register_at_fork(before=mute, after_in_parent=unmute, after_in_child=unmute)


def abandon() -> None:
    """In a forked child, make sure that nothing waits for the parent's threads."""
    global is_lost
    is_lost = True
    _in_flight.clear()


def lost_error(work: str) -> MXNetError:
    """The error for work that needs XLA in a process that has lost it."""
    return MXNetError(
        f"{work} needs XLA, which cannot run in a process forked after it started.",
        fix='do this in the parent, or start workers with multiprocessing.get_context("spawn"); '
        "for a DataLoader, pass thread_pool=True",
    )


@contextlib.contextmanager
def tracing() -> Iterator[None]:
    """The JAX settings that operators are written for, whatever the user's own are."""
    with (
        jax.numpy_dtype_promotion("standard"),
        jax.numpy_rank_promotion("allow"),
        # float32 means float32 on accelerators too, unless the user has asked JAX for less.
        jax.default_matmul_precision(config.jax_default_matmul_precision or "highest"),
    ):
        yield


def transfer(data: Any, device: Any, *, copy: bool = False) -> jax.Array:
    """Put a NumPy or JAX array on a JAX device, keeping 64-bit types."""
    if is_lost:
        raise lost_error("handing an array to JAX")
    if copy and type(data) is np.ndarray:  # JAX would take aligned memory as it is, even so
        data = data.copy()
    with jax.enable_x64(True):
        return jax.device_put(data, device, may_alias=False if copy else None)


def launched(device: Any, result: Any) -> None:
    """Note one result of a program just launched, and keep Python from running far ahead.

    If the program is over already, any error in it is raised here.
    """
    if result.is_ready():
        result.block_until_ready()
        return
    results = _in_flight[device]
    while results and (
        results[0].is_deleted() or len(results) >= _MAX_IN_FLIGHT or results[0].is_ready()
    ):
        # A failure is reported to whoever reads the result.
        with contextlib.suppress(jax.errors.JaxRuntimeError):
            _wait_for(results.popleft())
    results.append(result)


def wait_for_all() -> None:
    """Wait until every launched program has finished."""
    for results in list(_in_flight.values()):
        while results:
            _wait_for(results.popleft())


def _wait_for(result: jax.Array) -> None:
    # A deleted result was donated to a later program, which is waited for in its turn.
    if not result.is_deleted():
        result.block_until_ready()
