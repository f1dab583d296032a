"""From LLVM's text to code in this process, by way of object files that are kept on disk."""

from __future__ import annotations

import ctypes
import functools
import hashlib
import os
import threading
from collections.abc import Callable
from typing import Any

from gluonish._core.base import stats
from gluonish._core.base.disk_cache import DiskCache
from gluonish._core.ir.fingerprint import cache_key
from gluonish._kernels.language.target import Target, host, target

cache = DiskCache("kernels", limit=64 << 20)
# The name of each module, by what it is made of. Names go by text, so they outlive most edits.
_names = DiskCache("kernel-names", limit=16 << 20)
# Held around every use of LLVM, and across a fork, so that a child finds LLVM at rest.
lock = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
    )

# Kernels come vectorized and unrolled. LLVM's usual passes take eight times as long as these few.
_PASSES = "sroa", "simplify_cfg", "instruction_combine", "loop_rotate", "simplify_cfg"
_GENERATOR_LEVEL = 2
_loaded: set[str] = set()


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
    """The object file of a module."""
    with lock:
        llvm, machine = _llvm(), _machine(processor)
        module = llvm.parse_assembly(text)
        module.triple, module.data_layout = processor.triple, str(machine.target_data)
        module.verify()
        passes = llvm.create_new_module_pass_manager()
        for name in _PASSES:
            getattr(passes, f"add_{name}_pass")()
        passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
        return machine.emit_object(module)


def load(label: str, write: Callable[[], str], made_of: Any) -> str:
    """Bring the module that ``write`` gives into this process, and give its name.

    The name is the same in every process, and takes the place of ``SELF`` in the text. ``made_of``
    is all that ``write`` goes by, and spares later processes the writing.
    """
    with lock:
        key = cache_key(label, made_of, settings()) if _names.is_on else None
        if key and (known := _names.load(key)) and link(known.decode()):
            return known.decode()
        text = write()
        digest = hashlib.sha256(repr((text, settings())).encode()).hexdigest()
        if not link(name := f"gluonish_{label}_{digest[:24]}"):
            code = object_code(text.replace("SELF", name), target())
            stats.count["kernel_compiles"] += 1
            cache.store(name, code)
            _add(name, code)
        if key:
            _names.store(key, name.encode())
        return name


def settings() -> Any:
    """What shapes a module's code besides its text."""
    return target(), _llvm().llvm_version_info, _PASSES, _GENERATOR_LEVEL


def link(name: str) -> bool:
    """Bring a module in from the cache, unless it is here already. False if it is in neither."""
    with lock:
        if name not in _loaded and (code := cache.load(name)) is not None:
            _add(name, code)
        return name in _loaded


def _add(name: str, code: bytes) -> None:
    _engine().add_object_file(_llvm().ObjectFileRef.from_data(code))
    _engine().finalize_object()
    _loaded.add(name)


def address_of(symbol: str) -> int:
    """Where a function of a loaded module is."""
    with lock:
        return _engine().get_function_address(symbol)


def define_symbol(name: str, address: int) -> None:
    """Let modules that are loaded later refer to this address by name."""
    _llvm().add_symbol(name, address)
