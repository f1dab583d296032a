"""MXNet's module paths that have no file here: those that lead elsewhere, and those that explain.

Nothing here runs for a name that exists, and no module needs to know of it.
"""

from __future__ import annotations

import functools
import importlib.util
import sys
from collections.abc import Callable, Iterable, Sequence
from importlib.machinery import ModuleSpec
from types import FrameType, ModuleType
from typing import Any

from gluonish._compat import leaked_names, statements, unsupported
from gluonish._compat.import_hooks import spec_then

_ROOT = "gluonish"

_DISTRIBUTIONS = """
    bernoulli beta binomial categorical cauchy chi2 dirichlet distribution exp_family exponential
    fishersnedecor gamma geometric gumbel half_cauchy half_normal independent laplace multinomial
    multivariate_normal negative_binomial normal one_hot_categorical pareto poisson relaxed_bernoulli
    relaxed_one_hot_categorical studentT transformed_distribution uniform weibull
"""

# Each module of ours, with MXNet's further paths to the names in it.
_ALSO_AT = {
    "_compat.numpy_dispatch_protocol": "numpy_dispatch_protocol",
    "_compat.symbol_doc": "symbol_doc",
    "amp._loss_scaler": "amp.loss_scaler contrib.amp.loss_scaler",
    "amp.lists": "contrib.amp.lists",
    "contrib.onnx": "contrib.onnx.onnx2mx.import_model contrib.onnx.onnx2mx.import_to_gluon",
    "contrib.quantization": "contrib.quant",
    "contrib.svrg_optimization.svrg_module": "contrib.svrg_optimization.svrg_optimizer",
    "gluon.data.sampler": "gluon.contrib.data.sampler",
    "gluon.data.vision.transforms": "gluon.data.vision.transforms.image",
    "gluon.probability.constraint": "gluon.probability.distributions.constraint",
    "gluon.probability.distributions": " ".join(
        f"gluon.probability.{name} gluon.probability.distributions.{name}"
        for name in _DISTRIBUTIONS.split()
    ),
    "gluon.probability.utils": "gluon.probability.distributions.utils",
    "io": "io.utils",
    "kvstore.kvstore_server": "kvstore_server",
    "module": """
        module.base_module module.bucketing_module module.executor_group module.module
        module.python_module module.sequential_module
    """,
    "ndarray": "ndarray.utils metric.ndarray gluon.data.dataloader.nd",
    "ndarray.contrib": "contrib.ndarray contrib.nd",
    "numpy": """
        ndarray.numpy numpy.arrayprint numpy.fallback numpy.function_base numpy.io numpy.multiarray
        numpy.set_functions numpy.stride_tricks numpy.type_functions numpy.utils
    """,
    "numpy.linalg": "numpy.fallback_linalg",
    "numpy_extension": """
        ndarray.numpy_extension ndarray.numpy_extension.control_flow numpy_extension.control_flow
        numpy_extension.utils
    """,
    "onnx": "onnx.mx2onnx",
    "optimizer": """
        optimizer.adabelief optimizer.adadelta optimizer.adagrad optimizer.adam optimizer.adamW
        optimizer.adamax optimizer.dcasgd optimizer.ftml optimizer.ftrl optimizer.lamb optimizer.lans
        optimizer.lars optimizer.nadam optimizer.nag optimizer.rmsprop optimizer.sgd optimizer.sgld
        optimizer.signum optimizer.utils
    """,
    "symbol.contrib": "contrib.symbol contrib.sym",
    "symbol.numpy": "np_symbol",
}
_MOVED = {path: module for module, paths in _ALSO_AT.items() for path in paths.split()}
# MXNet generates the functions of operators into these, with the module `register`.
_GENERATED = ("_internal", "contrib", "image", "linalg", "op", "random", "sparse")
for _package in ("ndarray", "symbol"):
    _MOVED |= {f"{_package}.gen_{name}": f"{_package}.{name}" for name in _GENERATED}
    _MOVED[f"{_package}.register"] = f"{_package}.op"
_TARGETS = set(_MOVED.values())
_PARENTS = {path.rpartition(".")[0] for path in _MOVED}
# Modules that in MXNet define what their package exports.
_LIKE_THEIR_PACKAGE = {
    "amp.amp",
    "io.io",
    "ndarray.ndarray",
    "optimizer.optimizer",
    "symbol.symbol",
}

# The names in `private_helpers`, by the modules that have them.
_CODES = (
    "_DTYPE_MX_TO_NP _DTYPE_NP_TO_MX _GRAD_REQ_MAP _STORAGE_TYPE_ID_TO_STR _STORAGE_TYPE_STR_TO_ID"
)
_PRIVATE = {
    "gluon.model_zoo.vision.resnet": "_conv3x3",
    "gluon.nn.conv_layers": "_infer_weight_shape",
    "gluon.rnn.rnn_cell": """
        _cells_begin_state _cells_state_info _format_sequence _get_begin_state
        _mask_sequence_variable_length
    """,
    "ndarray": _CODES,
    "ndarray.ndarray": _CODES,
}

# Modules with the same operators as another, and so with the same gaps.
_TWINS = {
    "ndarray.op": "ndarray",
    "symbol": "ndarray",
    "symbol.contrib": "ndarray.contrib",
    "symbol.numpy_extension": "numpy_extension",
    "symbol.op": "ndarray",
}


def _below_root(module: str) -> str:
    return module.partition(".")[2]


def _is_public(module: str) -> bool:
    """Whether programs import it, by this path or by one of MXNet's."""
    root, _, path = module.partition(".")
    return root == _ROOT and ("._" not in module or path in _TARGETS)


def _explanation(module: str, name: str) -> str | None:
    why = unsupported.reason(_TWINS.get(module, module), name)
    path = ".".join(filter(None, ("mxnet", module, name)))
    return why and f"gluonish does not support {path}. {why} See docs/compatibility.md."


def _elsewhere(path: str, caller: FrameType, name: str) -> Any:
    """What MXNet has in the module at ``path``, and gluonish in another place."""
    if target := _MOVED.get(f"{path}.{name}".lstrip(".")):
        return importlib.import_module(f"{_ROOT}.{target}")
    if name in _PRIVATE.get(path, "").split():
        return getattr(importlib.import_module(f"{_ROOT}._compat.private_helpers"), name)
    if path in _LIKE_THEIR_PACKAGE and not name.startswith("_"):
        package = vars(sys.modules[f"{_ROOT}.{path.rpartition('.')[0]}"])
        if name in package:
            return package[name]
    # One module of ours may stand for several of MXNet's, which imported different things.
    spelt = _below_root(statements.imported_module(caller))
    return leaked_names.find(spelt if _MOVED.get(spelt) == path else path, name)


def _shown(module: ModuleType, names: Callable[[], Iterable[str]], listed: Any) -> list[str]:
    """A module's names for ``dir`` and for completion, without what it imports for its own use."""

    def is_imported(name: str) -> bool:
        value = vars(module).get(name)
        home = (
            value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
        )
        if name == "TYPE_CHECKING" or not isinstance(home, str):
            return name == "TYPE_CHECKING"
        if listed:
            return (
                not (home.startswith(module.__name__) and _is_public(home)) and name not in listed
            )
        return not _is_public(home) and home.partition(".")[0] in (*sys.stdlib_module_names, _ROOT)

    return [name for name in names() if name[0] == "_" or not is_imported(name)]


def _watch(module: ModuleType) -> None:
    """Give a module a last resort for the names that it lacks, and an ``__all__`` for each spelling."""
    path, own = _below_root(module.__name__), vars(module).get("__getattr__")
    # A module that defines its own `__dir__` reads its `__all__` there.
    keeps_all = getattr(module.__dir__, "__module__", None) == module.__name__
    listed = None if keeps_all else vars(module).pop("__all__", None)

    def __getattr__(name: str) -> Any:
        caller = sys._getframe(1)
        if name == "__all__":
            spelling = statements.imported_module(caller)
            if spelling.startswith("mxnet."):
                return leaked_names.exports(_below_root(spelling), module)
            if listed is not None:
                return listed
        missing = None
        for look_up in filter(None, [own, functools.partial(_elsewhere, path, caller)]):
            try:
                return look_up(name)
            except AttributeError as error:
                missing = missing or (error if look_up is own else None)
        home = path.rpartition(".")[0] if path in _LIKE_THEIR_PACKAGE else path
        if not (explanation := _explanation(home, name)):
            raise missing or AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
        # `from module import name` would replace an AttributeError's message with its own.
        if statements.imports_a_name(caller):
            raise ImportError(explanation, name=module.__name__)
        raise AttributeError(explanation)

    vars(module)["__getattr__"] = __getattr__
    if not keeps_all:
        names = vars(module).get("__dir__", vars(module).keys)
        vars(module)["__dir__"] = functools.partial(_shown, module, names, listed)
    if path in _PARENTS or path in unsupported.MODULES:
        vars(module).setdefault("__path__", [])  # or nothing is looked for below it


def _real_name(name: str) -> str | None:
    """The name of a module that is asked for below another path to its package."""
    parent, _, last = name.rpartition(".")
    if name.startswith(f"{_ROOT}.") and _below_root(parent) in _MOVED:
        real = f"{sys.modules[parent].__name__}.{last}"
        return real if importlib.util.find_spec(real) else None
    return None


class _Watcher:
    """Watches the public modules as they are imported. It comes before Python's own finders."""

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if _real_name(name):  # or Python would run its file again, under this name
            return ModuleSpec(name, _LastResort())  # type: ignore[arg-type]
        if _is_public(name):
            return spec_then(self, name, path, _watch)
        return None


class _LastResort:
    """Finds the paths that have no file. It comes after Python's own finders."""

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name.startswith(f"{_ROOT}."):
            module, _, last = _below_root(name).rpartition(".")
            if _below_root(name) in _MOVED or _explanation(module, last):
                return ModuleSpec(name, self)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        path = _below_root(module.__name__)
        target = f"{_ROOT}.{_MOVED[path]}" if path in _MOVED else _real_name(module.__name__)
        if target is None:
            parent, _, last = path.rpartition(".")
            # Not a ModuleNotFoundError, which `from package import name` would swallow.
            raise ImportError(_explanation(parent, last), name=module.__name__)
        sys.modules[module.__name__] = importlib.import_module(target)


def install() -> None:
    """Watch the public modules that have been imported, and those that will be."""
    for name, module in list(sys.modules.items()):
        if _is_public(name) and module.__name__ == name:
            _watch(module)
    sys.meta_path.insert(0, _Watcher())
    sys.meta_path.append(_LastResort())
