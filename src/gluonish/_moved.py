"""What a release's pickles name, and where it is now.

A pickle names classes and functions by their modules, and attributes by their names, private or
not. When one of those changes, ``tests/releases`` fails until it has a row here. Nothing else gets
a row: programs use the public names, which never move.
"""

from __future__ import annotations

import pkgutil
import sys
from collections.abc import Callable, Mapping, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# "module:name" as a release wrote it, and as it is now: by a public path, if it has one.
NAMES: dict[str, str] = {
    "gluonish._arrays.subscripts:_BadIndex": "gluonish._ops.domains:BadIndexError",
    "gluonish._compat.gluon1.builtin_forwards:_undefined": "gluonish.gluon:HybridBlock.hybrid_forward",
    "gluonish._compat.gluon1.names:Named": "gluonish.gluon:Block",
    "gluonish._compat.gluon1.parameter_dict:ParameterDict": "gluonish.gluon:ParameterDict",
    "gluonish._compat.module.loops:BaseModule": "gluonish.module:BaseModule",
    "gluonish._compat.module.module:Module": "gluonish.module:Module",
    "gluonish._compat.paths:_UnsupportedMethod": "gluonish.symbol.symbol:_BelongsToArrays",
    "gluonish._core.capture:UntraceableError": "gluonish._core.tracing.capture:UntraceableError",
    "gluonish._core.cluster:WorkerLostError": "gluonish._core.distributed.cluster:WorkerLostError",
    "gluonish._core.device:Device": "gluonish.device:Device",
    "gluonish._core.device:_unpickled": "gluonish._core.runtime.device:_unpickled",
    "gluonish._core.device:cpu": "gluonish.device:cpu",
    "gluonish._core.device:cpu_pinned": "gluonish.device:cpu_pinned",
    "gluonish._core.device:current_device": "gluonish.device:current_device",
    "gluonish._core.device:gpu": "gluonish.device:gpu",
    "gluonish._core.device:gpu_memory_info": "gluonish.device:gpu_memory_info",
    "gluonish._core.device:num_gpus": "gluonish.device:num_gpus",
    "gluonish._core.device:num_tpus": "gluonish.device:num_tpus",
    "gluonish._core.device:tpu": "gluonish.device:tpu",
    "gluonish._core.dialect:get_dialect": "gluonish:get_dialect",
    "gluonish._core.dialect:set_dialect": "gluonish:set_dialect",
    "gluonish._core.errors:MXNetAssertionError": "gluonish._core.base.errors:MXNetAssertionError",
    "gluonish._core.errors:MXNetError": "gluonish:MXNetError",
    "gluonish._core.errors:MXNetIndexError": "gluonish._core.base.errors:MXNetIndexError",
    "gluonish._core.errors:MXNetTypeError": "gluonish._core.base.errors:MXNetTypeError",
    "gluonish._core.errors:MXNetValueError": "gluonish._core.base.errors:MXNetValueError",
    "gluonish._core.errors:UnsupportedError": "gluonish._core.base.errors:UnsupportedError",
    "gluonish._core.families:RecompilationWarning": "gluonish.engine:RecompilationWarning",
    "gluonish._core.queue:waitall": "gluonish:waitall",
    "gluonish._core.registry:lookup": "gluonish._core.ir.registry:lookup",
    "gluonish._ops.nn.recurrent:Layout": "gluonish._ops.nn.recurrent:Architecture",
    "gluonish.gluon._hybrid:TraceCache": "gluonish.gluon.block._traces:TraceCache",
    "gluonish.gluon._plugin_store:PluginStore": "gluonish.gluon._trainer.plugin_store:PluginStore",
    "gluonish.gluon._symbol_block:SymbolBlock": "gluonish.gluon:SymbolBlock",
    "gluonish.gluon._team:Team": "gluonish.gluon._trainer.workers:WorkerGroup",
    "gluonish.gluon._team:_FromFirstWorker": "gluonish.gluon._trainer.workers:_FromFirstWorker",
    "gluonish.gluon.parameter:_Deferred": "gluonish.gluon.parameter._parameter:_Deferred",
    "gluonish.io._tables:NDArrayIter": "gluonish.io:NDArrayIter",
    "gluonish.io._image_records:_Decoder": "gluonish.io._image_records:Decoder",
    "gluonish.test_utils._environment:download": "gluonish.test_utils:download",
    "gluonish.test_utils._environment:get_mnist": "gluonish.test_utils:get_mnist",
    "gluonish.test_utils._environment:get_mnist_iterator": "gluonish.test_utils:get_mnist_iterator",
}

# The "module:name" that a class has now, and {old: new} for the attributes of its instances.
# Its ``__setstate__`` passes the state through ``current_state``.
ATTRIBUTES: dict[str, dict[str, str]] = {
    "gluonish.gluon.trainer:Trainer": {
        "_roster": "_arrays",
        "_team": "_worker_group",
        "_update_on_kvstore": "_updates_once",
    },
}

_SpecThen = Callable[
    [object, str, Sequence[str] | None, Callable[[ModuleType], None]], ModuleSpec | None
]


def current_state(instance: object, state: Mapping[str, Any]) -> dict[str, Any]:
    """The pickled attributes of ``instance``, under the names that they have now."""
    renamed: dict[str, str] = {}
    for kind in reversed(type(instance).__mro__):
        renamed |= ATTRIBUTES.get(f"{kind.__module__}:{kind.__qualname__}", {})
    return {renamed.get(name, name): value for name, value in state.items()}


class _Finder:
    """Gives modules back the names that left them, and makes up those that no other finder has."""

    def __init__(self, names: Mapping[str, str], spec_then: _SpecThen) -> None:
        self._spec_then = spec_then
        self._targets: dict[str, dict[str, str]] = {}
        self._packages: set[str] = set()
        for old, new in names.items():
            module, _, name = old.partition(":")
            self._targets.setdefault(module, {})[name] = new
            while module := module.rpartition(".")[0]:
                self._packages.add(module)
        self.modules = self._packages | self._targets.keys()

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self.modules:
            return None
        spec = self._spec_then(self, name, path, self.exec_module)
        # A removed package's `__pycache__` keeps its folder, which is found but has no loader.
        return spec if spec and spec.loader else ModuleSpec(name, self)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        if module.__name__ in self._packages:
            vars(module).setdefault("__path__", [])  # or nothing is looked for below it
        if not (targets := self._targets.get(module.__name__)):
            return
        own = vars(module).get("__getattr__")

        def __getattr__(name: str) -> Any:
            if name in targets:
                return pkgutil.resolve_name(targets[name])
            if own is not None:
                return own(name)
            raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")

        vars(module)["__getattr__"] = __getattr__


def install(spec_then: _SpecThen, names: Mapping[str, str] = NAMES) -> None:
    """Let the standard unpickler find ``names``. Nothing is imported until a pickle asks for it.

    ``spec_then`` is that of ``_compat.import_hooks``, which lies above this module.
    """
    finder = _Finder(names, spec_then)
    for name in finder.modules & sys.modules.keys():
        finder.exec_module(sys.modules[name])
    sys.meta_path.insert(0, finder)
