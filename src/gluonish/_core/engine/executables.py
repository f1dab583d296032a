"""XLA's executables, kept on disk so that a later process neither traces nor compiles them.

Only those for one device are kept. An entry is a pickle, as JAX's own form of an executable is.
It is machine code in any case, so what guards it is that the cache is private.
"""

from __future__ import annotations

import functools
import io
import logging
import os
import pickle
import platform
import re
from collections import Counter
from collections.abc import Callable
from typing import Any, TypeVar

import jax

from gluonish._core.base import source, stats, tuning
from gluonish._core.base.disk_cache import DiskCache
from gluonish._core.base.jax_internals import config, load_executable, save_executable
from gluonish._core.ir.array_type import ArrayType, array_type
from gluonish._core.ir.call import Call, specialize
from gluonish._core.ir.fingerprint import cache_key
from gluonish._core.ir.lowering import LATE_PASSES, PASSES, tuned_alone
from gluonish._core.ir.registry import Op
from gluonish._core.runtime import backend
from gluonish._core.runtime.compiler import (
    OptLevel,
    compile_for,
    link,
    make_room_for,
    wants_determinism,
)
from gluonish._core.runtime.mesh import Mesh

T = TypeVar("T")

cache = DiskCache("programs", limit=1 << 30, setting="GLUONISH_CACHE_MB")
# What else shapes a tuned program, from the layers above.
SETTINGS: list[Callable[[], Any]] = []

_VARIABLES = ("XLA_", "PJRT_", "NPROC", "TF_", "ONEDNN_")
_PROCESSOR_FIELDS = ("model", "flags", "Features", "CPU implementer", "CPU part", "isa")
# What JAX's own cache gave must not be saved again, since XLA would leave out its machine code.
_JAX_HIT = "/jax/compilation_cache/cache_hits"
_log = logging.getLogger("gluonish")


def executable_of(call: Call, level: OptLevel) -> Any:
    """The executable of a call that runs alone. Its results are for ``call.finish``."""
    device = call.physical.jax_device

    def compile_call() -> tuple[Any, None]:
        function, abstract = tuned_alone(call).stage_alone, [x.abstract() for x in call.inputs]
        options: Any = {"level": level, "subject": call.origin.label, "is_lone": True}
        return compile_for(device, function, abstract, **options), None

    return load_or_compile((call, level), device, compile_call)[0]


def load_or_compile(made_of: Any, device: Any, make: Callable[[], tuple[Any, T]]) -> tuple[Any, T]:
    """What ``make`` gives, or gave in an earlier process: an executable, and the data to call it by.

    ``made_of`` holds the graph or the call, and all else that ``make`` goes by besides settings.
    """
    if (key := _key(made_of, device)) is None:
        return make()
    if (entry := cache.load(key)) is not None:
        try:
            return _loaded(entry, device)
        except Exception as error:  # one of its kernels has been evicted, say
            _log.info("gluonish could not load a program from its cache: %r", error)
    hits = _jax_events()[_JAX_HIT]
    executable, data = make()
    try:
        if _jax_events()[_JAX_HIT] == hits:
            cache.store(key, _saved(executable, data))
    except Exception as error:
        _log.info("gluonish could not keep a program in its cache: %r", error)
    return executable, data


@functools.cache
def _jax_events() -> Counter[str]:
    """How often each has come since this was first asked."""
    seen = Counter[str]()
    jax.monitoring.register_event_listener(lambda event, **_: seen.update([event]))
    return seen


def _key(made_of: Any, device: Any) -> str | None:
    # Once there is a mesh, a block's trace depends on whether it was made before that.
    if not cache.is_on or backend.is_lost or Mesh.largest > 1:
        return None
    if jax.process_count() > 1:
        return None
    variables = sorted(item for item in os.environ.items() if item[0].startswith(_VARIABLES))
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    hardware = device.device_kind, device.client.platform_version, wants_determinism()
    machine = device.id, hardware, _processor(), cores
    kind = device.platform
    tuned = tuning.is_tuned() and (PASSES[kind], LATE_PASSES[kind], [x() for x in SETTINGS])
    return cache_key(made_of, machine, tuned, repr((variables, sorted(config.values.items()))))


@functools.cache
def _processor() -> Any:
    """Its model and features; where the system lists none, the machine's own name."""
    try:
        with open("/proc/cpuinfo") as file:
            first = list(iter(lambda: file.readline().strip(), ""))
    except OSError:
        first = []
    return [line for line in first if line.startswith(_PROCESSOR_FIELDS)] or [*platform.uname()]


def _saved(executable: Any, data: Any) -> bytes:
    targets = sorted(set(re.findall(r'custom_call_target="([^"]+)"', executable.as_text())))
    if any("callback" in target for target in targets):
        raise ValueError("it calls back into Python")
    file = io.BytesIO()
    _Pickler(file).dump((targets, save_executable(executable), data))
    return file.getvalue()


def _loaded(entry: bytes, device: Any) -> tuple[Any, Any]:
    targets, saved, data = pickle.loads(entry)
    link(targets)
    with jax.enable_x64(True):
        executable = load_executable(saved, device)
    if device.platform == "cpu":
        make_room_for(executable)
    stats.count["cache_loads"] += 1
    return executable, data


class _Pickler(pickle.Pickler):
    """It keeps the identity of calls, and of what they are made of."""

    def reducer_override(self, x: Any) -> Any:
        if type(x) is Call:
            return specialize, (x.op, x.attrs, x.operands, x.device)
        if type(x) is ArrayType and x.device is not None:
            return array_type, (x.shape, x.dtype, x.device)
        if isinstance(x, Op | ArrayType):
            if (place := source.definitions.place_of(x)) is None:
                raise pickle.PicklingError(f"another process could not find {x}")
            return _defined_at, (place,)
        return NotImplemented


def _defined_at(place: str) -> Any:
    return source.definitions.at(place)
