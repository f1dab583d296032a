"""What is saved of a Trainer, and the checks before another one takes it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import jax

from gluonish._core.array_type import as_dtype
from gluonish._core.errors import MXNetValueError
from gluonish._formats.pickles import Pickle
from gluonish.optimizer import _mxnet_states
from gluonish.optimizer._builtin import Start
from gluonish.optimizer._optax import OptaxOptimizer
from gluonish.optimizer._snapshot import Restorer, Saver

if TYPE_CHECKING:
    from gluonish.gluon.trainer import Trainer

KIND = "trainer states"


def capture(trainer: Trainer, saver: Saver) -> dict[str, Any]:
    """The Trainer's state as JSON data. Of several devices' states, the first's stand for all."""
    scaler = trainer._amp_loss_scaler
    return {
        **trainer._updaters[0]._capture(saver, with_optimizer=True),
        "parameters": [
            {"name": str(name), "shape": x.shape, "dtype": as_dtype(x.dtype, "float32").name}
            for name, x in zip(trainer._names, trainer._params, strict=True)
        ],
        "by_path": _is_keyed_by_path(trainer),
        "rescale_grad": saver.encode(trainer._scale, "rescale_grad"),
        "loss_scaler": None if scaler is None else saver.attributes(scaler),
    }


def _is_keyed_by_path(trainer: Trainer) -> bool:
    # 1.x's names count the layers made so far, so they differ between two copies of one model.
    return trainer._has_keys and not trainer._optimizer._legacy


def prepare(trainer: Trainer, saved: dict[str, Any] | Pickle, restorer: Restorer) -> None:
    """Check what ``capture`` or MXNet gave against ``trainer``, and leave the changes to ``restorer``."""
    updater, scaler = trainer._updaters[0], trainer._amp_loss_scaler
    if isinstance(saved, Pickle):
        states = _mxnet_states.prepare(trainer._optimizer, saved, restorer)
        _check_pickled(trainer, states)
        restorer.set(updater, states=states)
        restorer.set(trainer, _updaters=[updater], _roster=None)
        return
    updater._prepare(saved, restorer)
    _check_parameters(trainer, saved["parameters"], saved["by_path"] and _is_keyed_by_path(trainer))
    if isinstance(trainer._optimizer, OptaxOptimizer):
        trainer._optimizer._check_saved(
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
    restorer.set(trainer, _scale=scale, _updaters=[updater], _roster=None)


def _check_parameters(trainer: Trainer, saved: list[dict[str, Any]], by_name: bool) -> None:
    problem = "these are the states of another model."
    names, saved_names = list(map(str, trainer._names)), [entry["name"] for entry in saved]
    if len(names) != len(saved) or (by_name and names != saved_names):
        raise MXNetValueError(
            problem, expected=_census(names, saved_names), got=_census(saved_names, names)
        )
    for name, parameter, entry in zip(names, trainer._params, saved, strict=True):
        dtype = as_dtype(parameter.dtype, "float32").name
        # Either side may have been waiting for its shape.
        shape = entry["shape"] and tuple(size if size > 0 else -1 for size in entry["shape"])
        if dtype != entry["dtype"] or not (shape is None or parameter._admits(tuple(shape))):
            raise MXNetValueError(
                problem,
                expected=f"{name} as {dtype} {parameter.shape}",
                got=f"{entry['name']} as {entry['dtype']} {shape}",
            )


def _check_pickled(trainer: Trainer, states: dict[Any, Any]) -> None:
    """MXNet saved no word of the parameters, so the states' numbers and shapes must tell."""
    problem, parameters = "these are the states of another model.", trainer._params
    optimizer: Any = trainer._optimizer
    for index, state in states.items():
        if index not in range(len(parameters)):
            got = f"the state of parameter {index!r}"
            raise MXNetValueError(problem, expected=f"{len(parameters)} parameter(s)", got=got)
        if not _mxnet_states.has_known_states(optimizer):
            continue
        parameter = parameters[index]
        for array in jax.tree.leaves(state):
            per_row = array.shape[1:] == (1,) and optimizer._state() is Start.ZERO_PER_ROW
            if not parameter._admits((array.shape[0], -1) if per_row else array.shape):
                expected = f"{trainer._names[index]} of shape {parameter.shape}"
                raise MXNetValueError(problem, expected=expected, got=array.shape)


def _census(names: list[str], others: list[str]) -> str:
    own = sorted(set(names) - set(others))
    among = f", among them {', '.join(own[:4])}" if own else ""
    return f"{len(names)} parameter(s){among}"
