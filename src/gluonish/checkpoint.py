"""Saving a whole training run in one file, and going on from it exactly."""

from __future__ import annotations

import functools
import random
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gluonish._core.base.errors import MXNetError, MXNetTypeError, MXNetValueError
from gluonish._core.base.files import PathLike
from gluonish._core.runtime import rng
from gluonish.gluon import Block, Parameter, Trainer
from gluonish.gluon._trainer import states as trainer_states
from gluonish.gluon.parameter import Devices, _saved
from gluonish.optimizer._snapshot import Restorer, Saver, reading

__all__ = ["load", "save"]

_KIND = "checkpoint"
Nets = Block | Mapping[str, Parameter] | Sequence[Block]
Trainers = Trainer | Sequence[Trainer] | None


def save(path: PathLike, net: Nets, trainer: Trainers = None, *, extra: Any = None) -> None:
    """Write parameters, optimizer, scheduler and random state to one file.

    The file replaces any earlier one only once it is complete. The random state is gluonish's,
    and also that of ``numpy.random`` and Python's ``random``. If the parameters are divided between
    workers, all call this, and write their parts to a folder beside the file.

    Args:
        net: a block, a list of blocks, or a dict of parameters.
        trainer: a Trainer or a list of them.
        extra: anything else to keep, such as the epoch: numbers, text and arrays, in any nest of
            lists, tuples and dicts. ``load`` returns it.
    """
    saver, parameters = Saver(in_shards=True), _parameters(net)
    arrays: dict[Parameter, Any] = {}
    for name, parameter in parameters.items():
        try:
            if parameter not in arrays:
                array = parameter.data() if parameter._job_sharding else parameter._reduce()
                arrays[parameter] = saver.encode(array, name)
        except MXNetError as error:
            error._where = f"cannot save {name}"
            raise
    devices = _devices(parameters)
    for device in devices:
        rng.stream(device)  # so that it is saved, and another device can take it over
    states = [rng.get_state(), np.random.get_state(legacy=False), random.getstate()]
    contents = {
        "parameters": {name: arrays[parameter] for name, parameter in parameters.items()},
        "trainers": [trainer_states.capture(each, saver) for each in _trainers(trainer)],
        "devices": list(map(repr, devices)),
        "random": saver.encode(dict(zip(("gluonish", "numpy", "python"), states, strict=True)), ""),
        "extra": saver.encode(extra, "extra", strict=True),
    }
    saver.write(path, _KIND, contents)


def load(path: PathLike, net: Nets, trainer: Trainers = None, *, device: Devices = None) -> Any:
    """Restore all that ``save`` wrote, or nothing if the file does not fit; return its ``extra``.

    Args:
        net: as it was given to ``save``. It need not be initialized.
        trainer: likewise, with the same kind of optimizer. If None, the optimizer's part is skipped.
        device: where to put the parameters; by default where they are.
    """
    parameters, trainers = _parameters(net), _trainers(trainer)
    with reading(path, _KIND) as (saved, restorer):
        sharding, *others = {x._job_sharding for x in parameters.values()} or {None}
        if sharding is not None and not others:  # each worker reads only its own parts
            restorer.read = lambda x: sharding.mesh.put(x, sharding.layout(tuple(x.shape)))
        if trainer is not None and len(trainers) != len(saved["trainers"]):
            raise MXNetValueError(
                "the number of trainers differs.",
                expected=len(trainers),
                got=len(saved["trainers"]),
            )
        for each, states in zip(trainers, saved["trainers"], strict=False):
            trainer_states.prepare(each, states, restorer)
        _prepare_random(restorer.decode(saved["random"]), saved["devices"], parameters, restorer)
        extra = restorer.decode(saved["extra"])
        arrays = {name: restorer.decode(array) for name, array in saved["parameters"].items()}
        holder = Block()
        holder._reg_params.update(parameters)
        _saved.load(holder, arrays, "the checkpoint", device, False, False, False, "current")
    restorer.commit()
    return extra


def _prepare_random(
    saved: dict[str, Any], devices: list[str], parameters: dict[str, Parameter], restorer: Restorer
) -> None:
    # Spare generators try the states first, so that a damaged one is refused before any change.
    random.Random().setstate(saved["python"])
    bits = np.random.get_bit_generator()  # type: ignore[attr-defined]
    np.random.RandomState(type(bits)()).set_state(saved["numpy"])
    rng.restorer(state := saved["gluonish"])
    streams = state["streams"]
    positions = [streams[name] for name in devices]

    def restore_streams() -> None:
        # The parameters' devices take over the streams of those that they were saved from.
        moved = dict(zip(map(repr, _devices(parameters)), positions, strict=False))
        rng.set_state({**state, "streams": {**streams, **moved}})

    restorer.then(functools.partial(np.random.set_state, saved["numpy"]))
    restorer.then(functools.partial(random.setstate, saved["python"]))
    restorer.then(restore_streams)


def _devices(parameters: dict[str, Parameter]) -> list[Any]:
    return list(
        dict.fromkeys(d for parameter in parameters.values() for d in parameter.list_device())
    )


def _parameters(net: Any) -> dict[str, Parameter]:
    if isinstance(net, Block):
        return net._collect_params_with_prefix()
    if isinstance(net, list | tuple) and all(isinstance(x, Block) for x in net):
        nested = (block._collect_params_with_prefix(str(i)) for i, block in enumerate(net))
        return {name: parameter for found in nested for name, parameter in found.items()}
    if hasattr(net, "items") and all(isinstance(x, Parameter) for _, x in net.items()):
        return dict(net.items())
    raise MXNetTypeError(
        "bad net.",
        expected="a block, a list of blocks, or a dict of parameters",
        got=type(net).__name__,
    )


def _trainers(trainer: Any) -> list[Trainer]:
    listed = [] if trainer is None else trainer if isinstance(trainer, list | tuple) else [trainer]
    if not all(isinstance(x, Trainer) for x in listed):
        raise MXNetTypeError(
            "bad trainer.", expected="a Trainer or a list of them", got=type(trainer).__name__
        )
    return list(listed)
