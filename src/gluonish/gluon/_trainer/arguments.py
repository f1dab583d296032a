"""Checking and converting what a Trainer is given."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from gluonish._core.base.errors import (
    MXNetAssertionError,
    MXNetError,
    MXNetTypeError,
    MXNetValueError,
)
from gluonish.gluon.parameter import Parameter
from gluonish.kvstore import KVStoreBase, create as create_store
from gluonish.optimizer import Optimizer, _optax, create


def by_name(params: Any) -> dict[Parameter, str]:
    """Each distinct parameter, in the order of its index, with the first name that it has."""
    if hasattr(params, "keys"):
        pairs = [(params[key], key) for key in sorted(params.keys())]
    elif isinstance(params, Iterable) and not hasattr(params, "collect_params"):
        pairs = [(x, f"{getattr(x, 'name', '')}[{i}]") for i, x in enumerate(params)]
    else:
        pairs = [(params, "")]
    named: dict[Parameter, str] = {}
    for parameter, name in pairs:
        if not isinstance(parameter, Parameter) or parameter is params:
            raise MXNetValueError(
                "a Trainer takes a dict or a list of parameters.",
                got=type(parameter).__name__,
                fix="pass net.collect_params()",
            )
        named.setdefault(parameter, name)
    return named


def unavailable(parameter: Parameter, name: str) -> MXNetError:
    """The error for a parameter that has no arrays, with its name in the Trainer."""
    error = parameter._unavailable()
    error._where = f"Trainer ({name})"
    return error


def make_optimizer(
    optimizer: Any, arguments: Mapping[str, Any] | None, names: list[str] | None
) -> Optimizer:
    """The optimizer for a name, an instance, or an optax transformation of parameters so named."""
    if not isinstance(arguments, Mapping | None):
        raise MXNetTypeError(
            "bad optimizer_params.",
            expected='a dict, such as {"learning_rate": 0.1}',
            got=repr(arguments),
        )
    if _optax.is_transformation(optimizer):
        optimizer = _optax.OptaxOptimizer(optimizer, names)
    if isinstance(optimizer, Optimizer) and arguments:
        raise MXNetAssertionError(
            "optimizer_params cannot change an optimizer that is made already.",
            fix="pass them to its constructor, or give the optimizer by name",
        )
    return create(optimizer, **(arguments or {}))


def store_for(kvstore: Any, compression: Any, update_on_kvstore: bool | None) -> Any:
    """The store, with its compression set, or None."""
    if not kvstore:
        if update_on_kvstore or compression:
            wish = "update_on_kvstore=True" if update_on_kvstore else "compression_params"
            raise MXNetValueError(f"{wish} needs a kvstore.", got="kvstore=None")
        return None
    store = kvstore if isinstance(kvstore, KVStoreBase) else create_store(kvstore)
    if compression:
        if not hasattr(store, "set_gradient_compression"):
            raise MXNetValueError(f"{type(store).__name__} has no gradient compression.")
        store.set_gradient_compression(compression)
    return store


def checked_size(batch_size: Any, may_be_zero: bool = False) -> float:
    """``batch_size`` as a number that gradients can be divided by."""
    try:
        size = float(batch_size)
    except (TypeError, ValueError):
        size, may_be_zero = 0, False
    if not (size or may_be_zero):
        raise MXNetValueError("bad batch_size.", expected="a nonzero number", got=repr(batch_size))
    return size
