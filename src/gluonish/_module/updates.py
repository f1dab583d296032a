"""Updating the copies of parameters on all devices, in a store or on each device.

``mx.model`` has these under private names, which programs with loops of their own import.
"""

from __future__ import annotations

import math
import operator
import os
import weakref
from collections.abc import Mapping, Sequence
from typing import Any

from gluonish import kvstore as stores
from gluonish._core.base.errors import MXNetTypeError
from gluonish._core.base.state import scope
from gluonish._core.tracing import nests
from gluonish.optimizer import Updater

Copies = Sequence[Sequence[Any]]  # by parameter, and then by device
_LARGEST_ON_LOCAL_STORE = 2**24  # as in MXNet, since it decides how an optimizer's states are keyed
# Each updater's latest update for each copy of the parameters, with all that it was bound to.
_bound: weakref.WeakKeyDictionary[Updater, dict[int, Any]] = weakref.WeakKeyDictionary()
_UNBOUND: Any = None, (), None


def create_kvstore(
    kvstore: Any, num_device: int, arg_params: Mapping[str, Any]
) -> tuple[Any, bool]:
    """The store, if one is given or needed, and whether the optimizer is to run in it."""
    if not isinstance(kvstore, stores.KVStoreBase | str | None):
        raise MXNetTypeError("bad kvstore.", expected="a store, its name or None", got=kvstore)
    if kvstore is None or (isinstance(kvstore, str) and num_device == 1 and "dist" not in kvstore):
        return None, False
    store = stores.create(kvstore) if isinstance(kvstore, str) else kvstore
    largest = max((math.prod(x.shape) for x in arg_params.values()), default=0)
    return store, (
        os.environ.get("MXNET_UPDATE_ON_KVSTORE", "1") != "0"
        and store.is_capable(stores.KVStoreBase.OPTIMIZER)
        and not (kvstore == "local" and largest > _LARGEST_ON_LOCAL_STORE)
    )


def create_sparse_kvstore(kvstore: Any) -> tuple[Any, bool]:
    """A store for row-sparse parameters, which are always updated in it."""
    if not isinstance(kvstore, stores.KVStore | str):
        problem = "row_sparse parameters need a store."
        raise MXNetTypeError(problem, expected="a KVStore or its name", got=kvstore)
    return stores.create(kvstore) if isinstance(kvstore, str) else kvstore, True


def initialize_kvstore(
    kvstore: Any,
    param_arrays: Copies,
    arg_params: Mapping[str, Any],
    param_names: Sequence[str],
    update_on_kvstore: bool,
) -> None:
    """Put the parameters in the store, and give every device those of the first worker."""
    for name, copies in zip(param_names, param_arrays, strict=True):
        kvstore.broadcast(name, arg_params[name], out=list(copies))


def _learnt(grad_arrays: Copies) -> list[int]:
    return [i for i, grads in enumerate(grad_arrays) if grads[0] is not None]


def _exchange(kvstore: Any, names: list[str], grads: Copies, outs: Copies) -> None:
    if not isinstance(kvstore, stores.KVStore):  # a user's own need not take lists of keys
        for position, (name, grad, out) in enumerate(zip(names, grads, outs, strict=True)):
            kvstore.pushpull(name, grad, out=out, priority=-position)
    elif names:
        kvstore.pushpull(names, grads, out=outs)


def update_params_on_kvstore(
    param_arrays: Copies, grad_arrays: Copies, kvstore: Any, param_names: Sequence[str]
) -> None:
    """Push the gradients, and pull the dense weights. Sparse ones are pulled by their rows."""
    learnt = _learnt(grad_arrays)
    dense = [i for i in learnt if param_arrays[i][0].stype == "default"]
    sparse = [i for i in learnt if param_arrays[i][0].stype != "default"]
    if sparse:
        kvstore.push([param_names[i] for i in sparse], [grad_arrays[i] for i in sparse])
    _exchange(kvstore, *([x[i] for i in dense] for x in (param_names, grad_arrays, param_arrays)))  # type: ignore[arg-type]


def update_params(
    param_arrays: Copies,
    grad_arrays: Copies,
    updater: Any,
    num_device: int,
    kvstore: Any = None,
    param_names: Sequence[str] = (),
    positions: Sequence[int] | None = None,
) -> None:
    """Update each device's copies, from the sum of all gradients if there is a store.

    Each copy has an index of its own. ``positions`` numbers the parameters, if they are only some.
    """
    learnt, positions = _learnt(grad_arrays), positions or range(len(param_arrays))
    if kvstore:
        sums = [grad_arrays[i] for i in learnt]
        _exchange(kvstore, [param_names[i] for i in learnt], sums, sums)
    for device in range(num_device):
        indices = [positions[i] * num_device + device for i in learnt]
        grads, weights = ([x[i][device] for i in learnt] for x in (grad_arrays, param_arrays))
        if indices and type(updater).__call__ is Updater.__call__:
            _update_together(updater, device, indices, grads, weights)
        else:
            for arguments in zip(indices, grads, weights, strict=True):
                updater(*arguments)


def _update_together(
    updater: Updater, copy: int, indices: list[int], grads: list[Any], weights: list[Any]
) -> None:
    """``updater(indices, grads, weights)``, which is bound anew only if any array was replaced."""

    def involved() -> list[Any]:
        return [updater.optimizer, *grads, *weights, *map(updater.states.get, indices)]

    latest = _bound.setdefault(updater, {})
    known, objects, update = latest.get(copy, _UNBOUND)
    updater.optimizer._set_current_context(weights[0].device.device_id)
    with scope(recording=False):
        if indices != known or not all(map(operator.is_, objects, involved())):
            update = updater._bind(indices, grads, weights)
            latest[copy] = indices, involved(), update
        update(None)


def replace_stored(kvstore: Any, arg_params: Mapping[str, Any]) -> None:
    """Have a store update these values from now on, or its own would overwrite them."""
    if isinstance(kvstore, stores.KVStore):
        for name, x in arg_params.items():
            x.copyto(kvstore._values[name])


def rekeyed(states: Mapping[Any, Any], names: Sequence[str], copies: int | None) -> dict[Any, Any]:
    """An optimizer's states by name, for a store; or else by the index of each of ``copies``."""
    is_by_name = any(isinstance(key, str) for key in states)
    if copies is None:
        step = max(states, default=0) // len(names) + 1 if names and not is_by_name else 1
        pairs = states.items()
        return (
            dict(pairs) if is_by_name else {names[i // step]: x for i, x in pairs if not i % step}
        )
    if not is_by_name:
        return dict(states)
    return {
        position * copies + copy: nests.map_arrays(lambda x: x.copy(), states[name])
        for position, name in enumerate(names)
        for copy in range(copies if name in states else 0)
    }
