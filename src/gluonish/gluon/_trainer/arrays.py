"""The arrays that a Trainer updates, and which of their gradients are fresh."""

from __future__ import annotations

import operator
from typing import Any, NamedTuple

from gluonish._core.base.errors import MXNetValueError
from gluonish.gluon.parameter import Parameter
from gluonish.optimizer._protocol import BoundUpdate

_REUSABLE = "reusable"  # in place of ``is_fresh``: not new, though a step may use it again
gradients_of = operator.attrgetter("_grad")


class Entry(NamedTuple):
    """One device's copy of one parameter."""

    copy: int  # the device's position among the parameter's
    number: int  # the parameter's index in the Trainer
    weight: Any
    grad: Any


class ParameterArrays:
    """The arrays that a Trainer updates, as they are until some parameter gets new ones."""

    def __init__(self, params: list[Parameter], keys: list[str]) -> None:
        self._keys = keys
        self.uses_store = False  # whether gradients go through a store
        self.job_mesh = _job_mesh(params, keys)  # on which gradients are summed already
        self.grads = list(map(gradients_of, params))
        self.indices = [i for i, grads in enumerate(self.grads) if grads is not None]
        self.waiting = [i for i, parameter in enumerate(params) if parameter._data is None]
        self.entries = [
            Entry(copy, index, weight, grad)
            for index in self.indices
            for copy, (weight, grad) in enumerate(
                zip(params[index]._data, self.grads[index], strict=True)
            )
        ]
        self.variables = [entry.weight._variable for entry in self.entries]
        self.copies = max((len(self.grads[index]) for index in self.indices), default=1)
        # The bound updates, by which gradients are fresh.
        self.updates: dict[tuple[bool, ...], list[tuple[int, BoundUpdate]]] = {}
        self.states: Any = None  # those that the updates are bound to

    def gradients(self, indices: list[int]) -> tuple[list[str], list[Any]]:
        """These parameters' keys, and the copies of their gradients."""
        return [self._keys[i] for i in indices], [self.grads[i] for i in indices]

    def fresh_indices(self) -> frozenset[int]:
        """The parameters that have a new gradient on some device."""
        return frozenset(x.number for x in self.entries if x.weight._variable.is_fresh is True)

    def clear_stale(self, fresh: frozenset[int]) -> None:
        """A device that had no samples for one of these parameters must add nothing to its sum."""
        for _, index, weight, grad in self.entries:
            variable = weight._variable
            if variable.is_fresh is not True and index in fresh and variable.grad_req == "write":
                grad[...] = 0

    def mark_stale(self) -> None:
        """Have the next step wait for new gradients."""
        for variable in self.variables:
            variable.is_fresh = False

    def mark_reusable(self) -> None:
        """Let the next step use the fresh gradients again, if no new ones come."""
        for variable in self.variables:
            variable.is_fresh = variable.is_fresh and _REUSABLE


def _job_mesh(params: list[Parameter], keys: list[str]) -> Any:
    """The mesh over several workers that the parameters are on, if any."""
    found = {
        x._job_sharding and x._job_sharding.mesh: key
        for key, x in zip(keys, params, strict=True)
        if x.grad_req != "null"
    }
    if len(found) > 1:
        raise MXNetValueError(
            "some of a Trainer's parameters are on a mesh over several workers, and others are not.",
            got=" and ".join(map(str, found.values())),
            fix="shard a block that holds them all, or make a Trainer for each kind",
        )
    return next(iter(found), None)
