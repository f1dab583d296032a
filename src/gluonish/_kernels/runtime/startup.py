"""Starting the kernels' runtime, or finding out why this machine cannot."""

from __future__ import annotations

import ctypes
import functools
import mmap
import os
import platform

from gluonish._kernels.language.module import module
from gluonish._kernels.language.target import host, targeting
from gluonish._kernels.runtime import custom_call, jit, pool, scripts

_MACHINES = ("x86_64", "amd64", "aarch64", "arm64")


def source() -> str:
    """The module that all kernels share."""
    with module() as written:
        pool.define()
        custom_call.define()
        scripts.define()
    return str(written)


class Runtime:
    """That module, loaded.

    Attributes:
        run: runs kernels, given a tuple of contiguous arrays and a ``script``.
    """

    def __init__(self) -> None:
        self._state = jit.immortal(mmap.mmap(-1, pool.STATE_BYTES, flags=mmap.MAP_PRIVATE))
        jit.define_symbol("gluonish_pool", ctypes.addressof(ctypes.c_char.from_buffer(self._state)))
        with targeting(host()):
            jit.link(name := jit.declare("runtime", source, made_of=()))
        symbols = (f"{name}_{part}" for part in ("from_python", "worker", "parallel", "from_xla"))
        run, self._worker, parallel, from_xla = map(jit.address_of, symbols)
        jit.define_symbol("gluonish_parallel", parallel)
        jit.define_symbol("gluonish_from_xla", from_xla)
        self.run, self._process = scripts.Runner(run), 0

    def start_threads(self) -> None:
        """Start this process's threads, unless they run. A forked child has none of its parent's."""
        if self._process != os.getpid():
            with jit.lock:
                if self._process != os.getpid():
                    jit.immortal(pool.start(self._state, self._worker))
                    self._process = os.getpid()


_runtime = functools.cache(Runtime)


@functools.cache
def runtime() -> Runtime:
    """The one runtime, with its threads running."""
    with jit.lock:
        found = _runtime()
    found.start_threads()
    return found


@functools.cache
def obstacle() -> str | None:
    """Why kernels cannot run here, if they cannot."""
    if os.name != "posix" or platform.machine().lower() not in _MACHINES:
        return f"there are none for {platform.system()} on {platform.machine()}"
    try:
        import llvmlite.binding as llvm

        llvm.check_jit_execution()
    except (ImportError, OSError) as error:
        return f"llvmlite cannot run ({type(error).__name__}: {error})"
    return None


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=pool.threads.cache_clear)
    os.register_at_fork(after_in_child=runtime.cache_clear)
