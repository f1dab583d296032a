"""From LLVM's text to code in this process, by way of object files that are kept on disk."""

from __future__ import annotations

import ctypes
import functools
import hashlib
import os
import threading
from collections.abc import Sequence
from typing import Any

from gluonish._core.base import stats
from gluonish._core.base.disk_cache import DiskCache
from gluonish._kernels.language.target import Target, host, target

cache = DiskCache("kernels", limit=64 << 20)
# Held around every use of LLVM, and across a fork, so that a child finds LLVM at rest.
lock = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
    )

_OPTIMIZER_LEVEL, _GENERATOR_LEVEL = 1, 2  # kernels come vectorized and unrolled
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
        options = llvm.create_pipeline_tuning_options(speed_level=_OPTIMIZER_LEVEL)
        options.loop_unrolling = options.loop_vectorization = options.slp_vectorization = False
        passes = llvm.create_pass_builder(machine, options)
        passes.getModulePassManager().run(module, passes)
        return machine.emit_object(module)


def load(label: str, text: str, symbols: Sequence[str]) -> tuple[str, list[int]]:
    """Bring a module into this process, and give its name and the addresses of ``symbols``.

    The name is the same in every process, and takes the place of ``SELF`` in the text and the symbols.
    """
    with lock:
        made_of = text, target(), _llvm().llvm_version_info, _OPTIMIZER_LEVEL, _GENERATOR_LEVEL
        name = f"gluonish_{label}_{hashlib.sha256(repr(made_of).encode()).hexdigest()[:24]}"
        if name not in _loaded:
            if (code := cache.load(name)) is None:
                code = object_code(text.replace("SELF", name), target())
                stats.count["kernel_compiles"] += 1
                cache.store(name, code)
            _engine().add_object_file(_llvm().ObjectFileRef.from_data(code))
            _engine().finalize_object()
            _loaded.add(name)
        return name, [_engine().get_function_address(x.replace("SELF", name)) for x in symbols]


def define_symbol(name: str, address: int) -> None:
    """Let modules that are loaded later refer to this address by name."""
    _llvm().add_symbol(name, address)
