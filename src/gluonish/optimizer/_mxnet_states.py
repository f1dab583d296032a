"""Going on from the states that real MXNet pickled, for a Trainer, a kvstore or a Module."""

from __future__ import annotations

import copy
import numbers
from typing import Any

import jax
import numpy as np

from gluonish import lr_scheduler
from gluonish._core.base.errors import MXNetValueError
from gluonish._core.ir.array_type import as_dtype
from gluonish._core.runtime.device import CPU
from gluonish._core.tracing.array import adopt
from gluonish._formats.pickles import Instance, Pickle, Record
from gluonish._formats.stored import FormatError, Sparse
from gluonish.ndarray.ndarray import NDArray
from gluonish.optimizer._builtin import OLD_SPELLINGS, BuiltIn, has_known_states
from gluonish.optimizer._snapshot import Restorer
from gluonish.optimizer.optimizer import Index, Optimizer

_OLD_NAMES = {**OLD_SPELLINGS, "float_stable_eps": "epsilon"}
_COUNTS = ("_index_update_count", "_all_index_update_counts")
# These say how MXNet ran its updates, or belong to the program.
_NOT_TAKEN = (*_COUNTS, "_legacy", "aggregate_num", "allow_np_array", "param_dict", "sym_info")
_FIRST_ARGUMENTS = {
    lr_scheduler.FactorScheduler: 1,
    lr_scheduler.MultiFactorScheduler: [1],
    lr_scheduler.PolyScheduler: 1,
    lr_scheduler.CosineScheduler: 1,
}
_NUMBERS = (numbers.Real, type(None))


def prepare(optimizer: Optimizer, pickle: Pickle, restorer: Restorer) -> dict[Index, Any]:
    """The pickled states. Any settings for ``optimizer`` among them are left to ``restorer``."""
    match pickle.data:
        case dict(states):
            settings = {}
        case (dict(states), Instance() as saved):
            _check_identity(optimizer, saved)
            settings = _settings(optimizer, saved, restorer)
            restorer.set(optimizer, **settings)
        case _:
            raise FormatError("it is a pickle, but not of an optimizer's states")
    arrays: dict[int, Any] = {}
    states = {index: _value(state, arrays) for index, state in states.items()}
    if has_known_states(optimizer):
        resumed = copy.copy(optimizer)
        vars(resumed).update(settings)
        for index, state in states.items():
            _check_layout(resumed, index, state)
    return states


def _check_identity(optimizer: Optimizer, saved: Instance) -> None:
    dialect = "2.0" if "use_fused_step" in saved.attributes else "1.9"
    identity = f"{saved.class_name} in the {dialect} dialect"
    if identity != optimizer._identity():
        raise MXNetValueError(
            "these are the states of another optimizer.",
            expected=optimizer._identity(),
            got=identity,
            fix="make the optimizer as the program that saved them did; the dialects number "
            "the parameters differently, and set_dialect chooses one",
        )


def _settings(optimizer: Optimizer, saved: Instance, restorer: Restorer) -> dict[str, Any]:
    attributes = {name: x for name, x in saved.attributes.items() if name not in _NOT_TAKEN}
    if isinstance(optimizer, BuiltIn) and optimizer._legacy:
        attributes = {_OLD_NAMES.get(name, name): x for name, x in attributes.items()}
    if isinstance(scale := attributes.get("rescale_grad"), Record):  # as AdamW leaves it
        attributes["rescale_grad"] = np.asarray(scale.stored).item()
    scheduler = attributes.pop("lr_scheduler", None)
    settings = _attributes(optimizer, Instance(saved.path, attributes), restorer)
    if scheduler is not None:
        scheduler = _scheduler(scheduler, optimizer.lr_scheduler, restorer)
    # MXNet counts by device, and after a whole step the device that came last stands for all.
    counts = saved.attributes.get("_index_update_count", {})
    if not all(isinstance(count, int) for count in dict.values(counts)):
        raise FormatError("it is damaged: the counts of updates are not numbers")
    by_device = {i: dict(counts) for i in (0, *saved.attributes.get(_COUNTS[1], ()))}
    counted = dict(zip(_COUNTS, (by_device[0], by_device), strict=True))
    return {**settings, **counted, "lr_scheduler": scheduler}


def _scheduler(saved: Any, now: Any, restorer: Restorer) -> Any:
    """The program's scheduler if it is of the saved class, or else a new one of MXNet's four."""
    if not isinstance(saved, Instance):
        raise FormatError("it is damaged: the scheduler is not an object")
    if type(now).__name__ != saved.class_name:
        for kind, argument in _FIRST_ARGUMENTS.items():
            if saved.path == f"mxnet.lr_scheduler.{kind.__name__}":
                now = kind(argument)
                break
        else:
            raise _foreign(saved)
    restorer.set(now, **_attributes(now, saved, restorer))
    return now


def _attributes(owner: Any, saved: Instance, restorer: Restorer) -> dict[str, Any]:
    """The saved attributes as ``owner`` takes them. Of MXNet's classes, only those that we have."""
    own, taken = vars(owner), {}
    for name, value in saved.attributes.items():
        if name not in own and (saved.path.startswith("mxnet.") or hasattr(type(owner), name)):
            continue
        now = own.get(name)
        if isinstance(value, Instance):
            taken[name] = _scheduler(value, now, restorer)
        elif isinstance(value, list) and any(isinstance(x, Instance) for x in value):
            parts = [*(now or ()), *[None] * len(value)]  # a schedule made of others
            taken[name] = [_scheduler(*pair, restorer) for pair in zip(value, parts, strict=False)]
        elif value is not None or not name.endswith("_lr"):  # LARS's, before its first step
            taken[name] = _value(value, {})
            kind = _NUMBERS if isinstance(now, _NUMBERS) else type(now)
            if saved.path.startswith("mxnet.") and not isinstance(taken[name], kind):
                raise FormatError(f"it is damaged: {name} is a {type(taken[name]).__name__}")
    return taken


def _foreign(saved: Instance) -> MXNetValueError:
    return MXNetValueError(
        f"it holds a {saved.path}, which is not one of MXNet's data classes, and code is never "
        "loaded from a file.",
        fix="if that is your scheduler, give the optimizer one, and then load",
    )


def _value(saved: Any, arrays: dict[int, Any]) -> Any:
    if isinstance(saved, Record):
        if id(saved) not in arrays:
            arrays[id(saved)] = _array(saved.stored)
        return arrays[id(saved)]
    if isinstance(saved, Instance):
        raise _foreign(saved)
    if isinstance(saved, dict):
        return {key: _value(x, arrays) for key, x in saved.items()}
    if isinstance(saved, list | tuple):
        return type(saved)(_value(x, arrays) for x in saved)
    return saved


def _array(stored: Any) -> Any:
    if stored is None:
        return None
    data = stored.dense() if isinstance(stored, Sparse) else stored  # our states are all dense
    return adopt(data.view(as_dtype(data.dtype)), CPU, NDArray)


def _check_layout(optimizer: Any, index: Index, state: Any) -> None:
    plain = optimizer._state()
    layouts = [plain, *[optimizer._master_first((0, plain))] * bool(optimizer.multi_precision)]
    leaves, layout = jax.tree.flatten(state)
    if layout not in map(jax.tree.structure, layouts) or not all(
        isinstance(leaf, NDArray) for leaf in leaves
    ):
        raise MXNetValueError(
            f"the state of parameter {index!r} is not one of this optimizer's.",
            expected=f"{len(jax.tree.leaves(plain))} array(s), as {optimizer._identity()} keeps",
            got=f"{len(leaves)} value(s)",
            fix="make the optimizer with the class and the settings that it had",
        )
