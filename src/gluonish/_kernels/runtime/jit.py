"""From LLVM's text to code in this process, by way of object files that are kept on disk."""

from __future__ import annotations

import ctypes
import functools
import hashlib
import os
import threading
from collections.abc import Callable
from concurrent import futures
from typing import Any

from gluonish._core.base import stats
from gluonish._core.base.disk_cache import DiskCache
from gluonish._core.ir.fingerprint import cache_key
from gluonish._kernels.language.target import Target, host, target
from gluonish._kernels.runtime.pool import threads

cache = DiskCache("kernels", limit=64 << 20)
# The name of each module, by what it is made of. Names go by text, so they outlive most edits.
_names = DiskCache("kernel-names", limit=16 << 20)
lock = threading.RLock()  # held while modules are declared and loaded, and across a fork

# Kernels come vectorized and unrolled. LLVM's usual passes take eight times as long as these few.
_PASSES = "sroa", "simplify_cfg", "instruction_combine", "loop_rotate", "simplify_cfg"
_GENERATOR_LEVEL = 2
_loaded: set[str] = set()
_uncompiled: dict[str, tuple[str, Target]] = {}
_compiling: dict[str, futures.Future[bytes]] = {}  # those of them that other threads have


def _come_to_rest() -> None:
    """A forked child must find LLVM at rest, and wait for no thread of its parent's."""
    lock.acquire()
    for name, job in list(_compiling.items()):
        if job.cancel():  # a thread may hold its lock while it skips it
            del _compiling[name]
    futures.wait(_compiling.values())


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_come_to_rest, after_in_parent=lock.release, after_in_child=lock.release
    )


@functools.cache
def _llvm() -> Any:
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm


def _machine(processor: Target) -> Any:
    family = _llvm().Target.from_triple(processor.triple)
    return family.create_target_machine(
        processor.cpu, processor.features, _GENERATOR_LEVEL, jit=True
    )


@functools.cache
def _engine() -> Any:
    return immortal(_llvm().create_mcjit_compiler(_llvm().parse_assembly(""), _machine(host())))


def immortal(owner: Any) -> Any:
    """An object that is not freed even as Python shuts down, since the pool's threads outlive that."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(owner))
    return owner


def object_code(text: str, processor: Target) -> bytes:
    """The object file of a module. Several threads can make one at once."""
    llvm, machine = _llvm(), _machine(processor)
    with llvm.create_context() as context, llvm.parse_assembly(text, context) as module:
        module.triple, module.data_layout = processor.triple, str(machine.target_data)
        module.verify()
        passes = llvm.create_new_module_pass_manager()
        for name in _PASSES:
            getattr(passes, f"add_{name}_pass")()
        passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
        return _emit(machine, module)


def _emit(machine: Any, module: Any) -> bytes:
    """``machine.emit_object`` outside llvmlite's one lock, which separate contexts do not need."""
    ffi = _llvm().ffi
    emit = getattr(ffi.lib.LLVMPY_TargetMachineEmitToMemory, "_cfn", None)
    if emit is None:  # an llvmlite that is made otherwise
        return machine.emit_object(module)
    with ffi.OutputString() as error:
        if not (buffer := emit(machine, module, 1, error)):
            raise RuntimeError(str(error))
    try:
        start, size = ffi.lib.LLVMPY_GetBufferStart(buffer), ffi.lib.LLVMPY_GetBufferSize(buffer)
        return ctypes.string_at(start, size)
    finally:
        ffi.lib.LLVMPY_DisposeMemoryBuffer(buffer)


def declare(label: str, write: Callable[[], str], made_of: Any) -> str:
    """The name by which to ``link`` the module that ``write`` gives.

    The name is the same in every process, and takes the place of ``SELF`` in the text. ``made_of``
    is all that ``write`` goes by, and spares later processes the writing.
    """
    with lock:
        key = cache_key(label, made_of, settings()) if _names.is_on else None
        if key and (known := _names.load(key)) and _find(known.decode()):
            return known.decode()
        text = write()
        digest = hashlib.sha256(repr((text, settings())).encode()).hexdigest()
        if not _find(name := f"gluonish_{label}_{digest[:24]}"):
            _uncompiled[name] = text.replace("SELF", name), target()
        if key:
            _names.store(key, name.encode())
        return name


def settings() -> Any:
    """What shapes a module's code besides its text."""
    return target(), _llvm().llvm_version_info, _PASSES, _GENERATOR_LEVEL


def start(*names: str) -> bool:
    """Have other threads compile those of these modules that need it. False if there are none."""
    with lock:
        new = (_uncompiled.keys() & names) - _compiling.keys()
        # Once the main thread has ended, Python starts no others. It waits for those that run.
        if not new or threads() == 1 or not threading.main_thread().is_alive():
            return False
        workers = futures.ThreadPoolExecutor(threads(), "gluonish-llvm")
        for name in sorted(new, key=lambda name: -len(_uncompiled[name][0])):  # to end together
            _compiling[name] = workers.submit(object_code, *_uncompiled[name])
        workers.shutdown(wait=False)
        return True


def link(*names: str) -> None:
    """Bring modules into this process. Those that are not on disk are compiled side by side."""
    with lock:
        missing = [name for name in dict.fromkeys(names) if not _find(name)]
        if lost := set(missing).difference(_uncompiled):
            raise LookupError(f"{min(lost)} is no longer in the cache")
        start(*missing[1:])
        for name in missing:
            job = _compiling.get(name)
            code = object_code(*_uncompiled[name]) if job is None or job.cancel() else job.result()
            stats.count["kernel_compiles"] += 1
            cache.store(name, code)
            _add(name, code)


def _find(name: str) -> bool:
    """Load a module from the cache, unless it is here already. False if it is in neither."""
    if name not in _loaded and (code := cache.load(name)) is not None:
        _add(name, code)
    return name in _loaded


def _add(name: str, code: bytes) -> None:
    _engine().add_object_file(_llvm().ObjectFileRef.from_data(code))
    _engine().finalize_object()
    _loaded.add(name)
    _uncompiled.pop(name, None)
    _compiling.pop(name, None)


def address_of(symbol: str) -> int:
    """Where a function of a loaded module is."""
    with lock:
        return _engine().get_function_address(symbol)


def define_symbol(name: str, address: int) -> None:
    """Let modules that are loaded later refer to this address by name."""
    _llvm().add_symbol(name, address)
