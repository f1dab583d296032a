"""Compiling for XLA: how hard it should try, and saying so when that takes long."""

from __future__ import annotations

import contextlib
import contextvars
import enum
import logging
import os
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax

from gluonish._core.base import stats, tuning
from gluonish._core.base.jax_internals import config, load_lapack, single_device_sharding
from gluonish._core.runtime import allocator, backend

_PATIENCE_SECONDS = 5.0
_log = logging.getLogger("gluonish")
# Changes to a module for the CPU, each by a piece of text that shows a need for it.
EDITS: dict[str, Callable[[Any], None]] = {}
# What makes custom calls ready to run, by the start of their targets' names.
LINKERS: dict[str, Callable[[Sequence[str]], None]] = {"lapack_": lambda targets: load_lapack()}
# Whether the module that is being lowered will be linked, so that lowering need not see to that.
links_later = contextvars.ContextVar("links_later", default=False)


class OptLevel(enum.Enum):
    """How hard XLA tries on a CPU. Accelerators always get its defaults."""

    DRAFT = enum.auto()  # four times as quick to compile, with loops ten times as slow
    QUICK = enum.auto()  # for the many small programs of imperative code
    FULL = enum.auto()


_BY_LEVEL: dict[OptLevel, dict[str, Any]] = {
    OptLevel.DRAFT: {"xla_cpu_use_fusion_emitters": False, "xla_backend_optimization_level": 0},
    OptLevel.QUICK: {"xla_cpu_use_fusion_emitters": False},  # XLA's older generator of loops
    # Above level 1, LLVM unrolls short loops over channels, and then fails to vectorize them.
    OptLevel.FULL: {"xla_backend_optimization_level": 1, "xla_cpu_prefer_vector_width": 512},
}
_ALWAYS: dict[str, Any] = {
    # Convolutions are left out, since XLA's other library makes them half as fast again.
    "xla_cpu_experimental_ynn_fusion_type": (
        "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT,LIBRARY_FUSION_TYPE_REDUCE"
    ),
    "xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED",  # as fast as the default
}
# The first pass removes barriers before loops are fused. The second makes one kernel of a small
# loop, and aborts the process if a barrier is left in that.
_BARRIERS_UNDONE_BY = "cse_barrier_expander", "small-while-loop-hoisting"
# The name of a function whose loop has short steps. Waking XLA's threads for one takes longer than it.
SHORT_STEPS = "short_steps"


def compile_for(
    device: Any,
    function: Callable[..., Any],
    arguments: Sequence[Any],
    donated: int = 0,
    *,
    level: OptLevel = OptLevel.FULL,
    subject: str = "a program",
    is_lone: bool = False,
) -> Callable[..., Any]:
    """Compile ``function`` for abstract ``arguments``, of which it may reuse the first ``donated``.

    Compiling ahead of time gives one executable for NumPy and JAX arguments alike. A call that ``is_lone``
    gives the same bits each time on a GPU too, since those are what the naive engine runs.
    """
    if backend.is_lost:
        raise backend.lost_error("compiling")
    here = single_device_sharding(device)
    jitted = jax.jit(
        function, in_shardings=here, out_shardings=here, donate_argnums=tuple(range(donated))
    )
    with jax.enable_x64(True), backend.tracing(), _notice(subject):
        token = links_later.set(True)
        try:
            lowered = jitted.lower(*arguments)
        finally:
            links_later.reset(token)
        return compile_lowered(lowered, device.platform, level, is_lone)


def wants_determinism() -> bool:
    """Whether the user has asked for a GPU's fused programs to give the same bits each time."""
    return os.environ.get("MXNET_ENFORCE_DETERMINISM", "").lower() in ("1", "true")


def compile_lowered(
    lowered: Any, platform: str, level: OptLevel = OptLevel.FULL, is_lone: bool = False
) -> Any:
    """The executable of a function that JAX has lowered."""
    if platform != "cpu":
        is_exact = platform == "gpu" and (is_lone or wants_determinism())
        executable = lowered.compile({"xla_gpu_deterministic_ops": True} if is_exact else None)
    else:
        text = lowered.as_text()
        link(re.findall(r"custom_call @(\w+)", text))
        for sign, edit in EDITS.items():
            if sign in text:
                edit(lowered.compiler_ir().operation)
        try:
            executable = lowered.compile(_options(level, text))
        except jax.errors.JaxRuntimeError:  # an XLA without one of the options
            executable = lowered.compile()
        make_room_for(executable)
    stats.count["compiles"] += 1
    return executable


def link(targets: Sequence[str]) -> None:
    """Make a program's custom calls ready to run."""
    for start, linker in LINKERS.items():
        if own := [target for target in targets if target.startswith(start)]:
            linker(own)


def make_room_for(executable: Any) -> None:
    """Tell the allocator of a new executable for the CPU."""
    if tuning.is_tuned():
        allocator.expect(host_memory(executable, "cpu"))


def host_memory(executable: Any, platform: str) -> int:
    """How many bytes of the host's memory a run takes beyond its arguments."""
    if platform != "cpu" or (memory := executable.memory_analysis()) is None:
        return 0
    return memory.temp_size_in_bytes + memory.output_size_in_bytes - memory.alias_size_in_bytes


def _options(level: OptLevel, module: str) -> dict[str, Any]:
    """Ours, where the user has not asked JAX or XLA for something else."""
    if config.read("jax_disable_most_optimizations"):
        level = OptLevel.DRAFT
    elif level is OptLevel.QUICK and "stablehlo.scatter" in module:
        level = OptLevel.FULL  # the older generator's scatters are half as fast
    options = {**_ALWAYS, **_BY_LEVEL[level]} if tuning.is_tuned() else {}
    disabled = ["cpu-parallel-task-assigner"] if f"@{SHORT_STEPS}" in module else []
    if "optimization_barrier" in module:  # results depend on some barriers
        disabled += _BARRIERS_UNDONE_BY
    if disabled:
        options["xla_disable_hlo_passes"] = ",".join(disabled)
    flags = os.environ.get("XLA_FLAGS", "")
    return {name: value for name, value in options.items() if name not in flags}


@contextlib.contextmanager
def _notice(subject: str) -> Iterator[None]:
    """If the block takes long, tell the user what they are waiting for."""
    message = "gluonish is compiling %s. Each later call with these shapes reuses the result."
    timer = threading.Timer(_PATIENCE_SECONDS, _log.warning, (message, subject))
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
