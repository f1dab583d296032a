"""What is saved of a Trainer, and the checks before another one takes it."""

from __future__ import annotations

import copy
from typing import Any

import jax

from gluonish._core.base.errors import MXNetValueError
from gluonish._core.ir.array_type import as_dtype
from gluonish._formats.pickles import Pickle
from gluonish.gluon._trainer.base import TrainerBase
from gluonish.gluon.parameter import Parameter
from gluonish.optimizer._builtin import has_known_states
from gluonish.optimizer._optax import OptaxOptimizer
from gluonish.optimizer._rule import StateInit
from gluonish.optimizer._snapshot import Restorer, Saver

KIND = "trainer states"
_OF_AN_UPDATER = {"optimizer", "states", "attributes"}
_OTHER_MODEL = "these are the states of another model."


def capture(trainer: TrainerBase, saver: Saver) -> dict[str, Any]:
    """The Trainer's state as JSON data. Of several devices' states, the first's are saved."""
    _check_has_states(trainer)
    scaler, paths = trainer._amp_loss_scaler, trainer._paths_by_parameter()
    return {
        **trainer._updaters[0]._capture(saver, with_optimizer=True),
        "parameters": [
            {
                "name": str(name),
                "path": paths.get(x),
                "shape": x.shape,
                "dtype": as_dtype(x.dtype, "float32").name,
            }
            for name, x in zip(trainer._names, trainer._params, strict=True)
        ],
        "by_path": trainer._is_keyed_by_path(),
        "rescale_grad": saver.encode(trainer._scale, "rescale_grad"),
        "loss_scaler": None if scaler is None else saver.attributes(scaler),
    }


def _check_has_states(trainer: TrainerBase) -> None:
    if trainer._plugin is not None and trainer._plugin.updates:
        raise MXNetValueError(
            "this Trainer's states are in a store of your own, so a checkpoint cannot hold them.",
            fix="use save_states() and load_states(), or pass update_on_kvstore=False",
        )


def prepare(trainer: TrainerBase, saved: dict[str, Any] | Pickle, restorer: Restorer) -> None:
    """Check what ``capture``, an Updater or MXNet gave, and leave the changes to ``restorer``."""
    _check_has_states(trainer)
    updater, scaler = trainer._updaters[0], trainer._amp_loss_scaler
    states = updater._prepare(saved, restorer)
    if isinstance(saved, Pickle) or saved.keys() <= _OF_AN_UPDATER:
        _check_states(trainer, states)
        restorer.set(trainer, _updaters=[updater], _arrays=None)
        return
    named = _in_saved_order(trainer, saved["parameters"])
    _check_parameters(named, saved["parameters"], saved["by_path"] and trainer._is_keyed_by_path())
    restorer.set(trainer, _params=list(named), _names=list(named.values()))
    restorer.set(trainer._optimizer, param_dict=dict(enumerate(named)))
    if isinstance(trainer._optimizer, OptaxOptimizer):
        optimizer = copy.copy(trainer._optimizer)
        if optimizer._names is not None:
            optimizer._names = list(named.values())
        restorer.set(trainer._optimizer, _names=optimizer._names)
        optimizer._check_saved(
            restorer.decode(saved["states"]),
            [(x["shape"], x["dtype"]) for x in saved["parameters"]],
        )
    if saved["loss_scaler"] is not None:
        if scaler is None:
            raise MXNetValueError(
                "these states were saved with loss scaling, which this Trainer lacks.",
                fix="call amp.init_trainer(trainer) before loading",
            )
        restorer.attributes(scaler, saved["loss_scaler"])
    scale = restorer.decode(saved["rescale_grad"])
    restorer.set(trainer, _scale=scale, _updaters=[updater], _arrays=None)


def _in_saved_order(trainer: TrainerBase, saved: list[dict[str, Any]]) -> dict[Parameter, str]:
    """The parameters and their names, numbered as the Trainer that saved the states had them.

    1.x's names sort differently from one copy of a model to the next, as dense9 and dense10 do, so
    paths are matched. The first release had paths for names.
    """
    found = {trainer._paths.get(x.get("path") or x["name"]): x["name"] for x in saved}
    if len(found) == len(saved) and found.keys() == set(trainer._params):
        return {parameter: name for parameter, name in found.items() if parameter is not None}
    return dict(zip(trainer._params, trainer._names, strict=True))


def _check_parameters(
    named: dict[Parameter, str], saved: list[dict[str, Any]], by_name: bool
) -> None:
    names, saved_names = list(map(str, named.values())), [entry["name"] for entry in saved]
    if len(names) != len(saved) or (by_name and names != saved_names):
        raise MXNetValueError(
            _OTHER_MODEL, expected=_summary(names, saved_names), got=_summary(saved_names, names)
        )
    for name, parameter, entry in zip(names, named, saved, strict=True):
        dtype = as_dtype(parameter.dtype, "float32").name
        # Either side may have been waiting for its shape.
        shape = entry["shape"] and tuple(size if size > 0 else -1 for size in entry["shape"])
        if dtype != entry["dtype"] or not (shape is None or parameter._admits(tuple(shape))):
            raise MXNetValueError(
                _OTHER_MODEL,
                expected=f"{name} as {dtype} {parameter.shape}",
                got=f"{entry['name']} as {entry['dtype']} {shape}",
            )


def _check_states(trainer: TrainerBase, states: dict[Any, Any]) -> None:
    """MXNet and an Updater save no word of the parameters, so the states' numbers and shapes must tell."""
    parameters = trainer._params
    optimizer: Any = trainer._optimizer
    for index, state in states.items():
        if index not in range(len(parameters)):
            got = f"the state of parameter {index!r}"
            raise MXNetValueError(_OTHER_MODEL, expected=f"{len(parameters)} parameter(s)", got=got)
        if not has_known_states(optimizer):
            continue
        parameter = parameters[index]
        for array in jax.tree.leaves(state):
            per_row = array.shape[1:] == (1,) and optimizer._state() is StateInit.ZERO_PER_ROW
            if not parameter._admits((array.shape[0], -1) if per_row else array.shape):
                expected = f"{trainer._names[index]} of shape {parameter.shape}"
                raise MXNetValueError(_OTHER_MODEL, expected=expected, got=array.shape)


def _summary(names: list[str], others: list[str]) -> str:
    own = sorted(set(names) - set(others))
    among = f", among them {', '.join(own[:4])}" if own else ""
    return f"{len(names)} parameter(s){among}"
