"""The Trainer: applies an optimizer to parameters."""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterable, Mapping
from typing import Any

from gluonish._core.errors import (
    MXNetAssertionError,
    MXNetError,
    MXNetTypeError,
    MXNetValueError,
    UnsupportedError,
    check_choice,
)
from gluonish._core.files import PathLike
from gluonish._core.queue import flush
from gluonish._core.state import scope, thread
from gluonish.gluon import _trainer_states
from gluonish.gluon.parameter import Parameter
from gluonish.optimizer import Optimizer, _optax, _snapshot, create, get_updater
from gluonish.optimizer._protocol import BoundUpdate, LossScale

__all__ = ["Trainer"]

_LOCAL_STORES = (
    *("local", "device", "nccl"),
    *("local_update_cpu", "local_allreduce_cpu", "local_allreduce_device"),
)
_MAX_SELECTIONS = 16
_gradients = operator.attrgetter("_grad")
_is_fresh = operator.attrgetter("is_fresh")


class StaleGradientError(MXNetError, UserWarning):
    """A gradient was not computed since the last step. MXNet raises a ``UserWarning`` there."""


class Trainer:
    """Updates parameters from their gradients::

        trainer = gluon.Trainer(net.collect_params(), "adam", {"learning_rate": 1e-3})
        with autograd.record():
            loss = loss_fn(net(x), y)
        loss.backward()
        trainer.step(len(x))

    Args:
        params: a dict or a list of parameters. A dict is numbered in the order of its sorted keys.
        optimizer: a name, an ``Optimizer``, or an optax ``GradientTransformation``.
        optimizer_params: the arguments of the optimizer, if that is not made yet.
        kvstore: any local store's name has gradients summed over devices; None leaves each copy
            of a parameter to its own gradient.
        compression_params: must be None.
        update_on_kvstore: with several devices, update one copy from the sum and send it to the
            others. If False, every copy is updated, and ``allreduce_grads`` and ``update`` can be
            called apart. The default is True unless a gradient is sparse.
    """

    def __init__(
        self,
        params: Mapping[str, Parameter] | Iterable[Parameter],
        optimizer: Any,
        optimizer_params: Mapping[str, Any] | None = None,
        kvstore: str | None = "device",
        compression_params: Mapping[str, Any] | None = None,
        update_on_kvstore: bool | None = None,
    ) -> None:
        named = _by_name(params)
        self._has_keys = hasattr(params, "keys")
        self._params, self._names = list(named), list(named.values())
        for parameter, name in named.items():
            if parameter._data is None and not parameter._deferred_init:
                raise _unavailable(parameter, name)
        _check_store(kvstore, compression_params, update_on_kvstore)
        if update_on_kvstore is None:
            update_on_kvstore = all(
                x._grad_stype == "default" or x._stype != "default" for x in named
            )
        self._sums = bool(kvstore)
        self._update_on_kvstore = self._sums and update_on_kvstore
        self._optimizer = self._make_optimizer(optimizer, optimizer_params)
        self._optimizer.param_dict = dict(enumerate(self._params))
        self._scale = self._optimizer.rescale_grad
        self._updaters = [get_updater(self._optimizer)]  # one for each copy of the parameters
        self._amp_loss_scaler: Any = None
        self._roster: _Roster | None = None

    def _make_optimizer(self, optimizer: Any, arguments: Mapping[str, Any] | None) -> Optimizer:
        if not isinstance(arguments, Mapping | None):
            raise MXNetTypeError(
                "bad optimizer_params.",
                expected='a dict, such as {"learning_rate": 0.1}',
                got=repr(arguments),
            )
        if _optax.is_transformation(optimizer):
            optimizer = _optax.OptaxOptimizer(optimizer, self._names if self._has_keys else None)
        if isinstance(optimizer, Optimizer) and arguments:
            raise MXNetAssertionError(
                "optimizer_params cannot change an optimizer that is made already.",
                fix="pass them to its constructor, or give the optimizer by name",
            )
        return create(optimizer, **(arguments or {}))

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_roster": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._optimizer.param_dict = dict(enumerate(self._params))

    @property
    def optimizer(self) -> Optimizer:
        """The optimizer in use."""
        return self._optimizer

    @property
    def learning_rate(self) -> float:
        """The optimizer's rate now."""
        return self._optimizer.learning_rate

    def set_learning_rate(self, lr: float) -> None:
        """Use this rate from now on. That compiles nothing."""
        self._optimizer.set_learning_rate(lr)

    def step(self, batch_size: float, ignore_stale_grad: bool = False) -> None:
        """Update every parameter from its gradient, summed over devices, divided by ``batch_size``.

        A parameter that no ``backward`` has reached since the last step is an error, unless
        ``ignore_stale_grad`` has it skipped.
        """
        self._run(batch_size, ignore_stale_grad, self._sums)

    def allreduce_grads(self) -> None:
        """The first half of ``step``: give each device the sum of all devices' gradients."""
        roster = self._roster_apart("allreduce_grads")
        if self._sums:
            with scope(recording=False):
                roster.allreduce()

    def update(self, batch_size: float, ignore_stale_grad: bool = False) -> None:
        """The second half of ``step``: update each copy from its own device's gradient."""
        self._roster_apart("update")
        self._run(batch_size, ignore_stale_grad, False)

    def save_states(self, fname: PathLike) -> None:
        """Write the optimizer's states, settings, counts and scheduler to a file, atomically."""
        saver = _snapshot.Saver()
        saver.write(fname, _trainer_states.KIND, _trainer_states.capture(self, saver))

    def load_states(self, fname: PathLike) -> None:
        """Go on from what ``save_states`` wrote for the same model and kind of optimizer.

        The saved settings, the learning rate among them, replace this optimizer's. A file that
        does not fit is refused, and changes nothing.
        """
        with _snapshot.reading(fname, _trainer_states.KIND) as (saved, restorer):
            _trainer_states.prepare(self, saved, restorer)
        restorer.commit()

    def _roster_apart(self, method: str) -> _Roster:
        roster = self._current_roster()
        if roster.copies > 1 and self._update_on_kvstore:
            raise MXNetAssertionError(
                f"{method}() cannot be called while step() does both halves at once.",
                fix="make the Trainer with update_on_kvstore=False",
            )
        return roster

    def _current_roster(self) -> _Roster:
        # Whatever gives a parameter new arrays also gives it a new list of gradients.
        roster = self._roster
        if roster is None or not all(
            map(operator.is_, map(_gradients, self._params), roster.grads)
        ):
            roster = self._roster = _Roster(self._params)
        return roster

    def _run(self, batch_size: Any, ignore_stale_grad: bool, sums: bool) -> None:
        roster = self._current_roster()
        fresh = tuple(map(_is_fresh, roster.variables))
        if not ignore_stale_grad and (roster.waiting or not all(fresh)):
            self._check_fresh(roster)
        self._optimizer.rescale_grad = self._scale / _checked_size(batch_size)
        state = thread.state
        recording, state.recording = state.recording, False
        try:
            if roster.copies > 1 and self._update_on_kvstore:
                self._update_once_for_all(roster)
            else:
                if sums and roster.copies > 1:
                    roster.allreduce()
                self._update_each_copy(roster, fresh)
        finally:
            state.recording = recording
        flush()

    def _check_fresh(self, roster: _Roster) -> None:
        for index in roster.waiting:
            if self._params[index].grad_req != "null":
                raise _unavailable(self._params[index], self._names[index])
        stale = [
            f"{self._names[index]} on {weight.device}"
            for _, index, weight, _ in roster.entries
            if not weight._variable.is_fresh
        ]
        if stale:
            more = f" and {len(stale) - 3} more" if len(stale) > 3 else ""
            raise StaleGradientError(
                "no backward() has computed some gradients since the last step.",
                got=", ".join(stale[:3]) + more,
                fix="call backward() on a loss that uses them; if the model leaves them out on "
                "purpose, pass ignore_stale_grad=True",
            )

    def _update_each_copy(self, roster: _Roster, fresh: tuple[bool, ...]) -> None:
        if roster.states is not (states := self._updaters[0].states):  # ``set_states`` was called
            roster.updates, roster.states = {}, states
        updates = roster.updates.get(fresh)
        if updates is None:
            if len(roster.updates) >= _MAX_SELECTIONS:
                roster.updates.clear()
            updates = roster.updates[fresh] = self._bind(roster, fresh)
        loss_scale = None
        if self._amp_loss_scaler is not None:
            used = zip(roster.entries, fresh, strict=True)
            loss_scale = self._loss_scale([entry[3] for entry, is_used in used if is_used])
        for copy, update in updates:
            self._optimizer._set_current_context(copy)
            update(loss_scale)
        for variable in roster.variables:
            variable.is_fresh = False

    def _bind(self, roster: _Roster, fresh: tuple[bool, ...]) -> list[tuple[int, BoundUpdate]]:
        while len(self._updaters) < roster.copies:
            self._updaters.append(self._updaters[0]._for_copy(len(self._updaters)))
        updates = []
        for copy, updater in enumerate(self._updaters):
            pairs = zip(roster.entries, fresh, strict=True)
            chosen = [entry[1:] for entry, is_used in pairs if is_used and entry[0] == copy]
            if chosen:
                indices, weights, grads = map(list, zip(*chosen, strict=True))
                updates.append((copy, updater._bind(indices, grads, weights)))
        return updates

    def _update_once_for_all(self, roster: _Roster) -> None:
        """As on MXNet's kvstore, each device keeps its own gradient, and that stays fresh."""
        weights = [self._params[index]._data for index in roster.indices]
        totals = [_total(roster.grads[index]) for index in roster.indices]
        self._optimizer._set_current_context(0)
        update = self._updaters[0]._bind(roster.indices, totals, [first for first, *_ in weights])
        update(None if self._amp_loss_scaler is None else self._loss_scale(totals))
        for first, *others in weights:
            for other in others:
                first.copyto(other)

    def _loss_scale(self, grads: list[Any]) -> LossScale | None:
        return self._amp_loss_scaler._judge(grads) if grads else None


class _Roster:
    """The arrays that a Trainer updates, as they are until some parameter gets new ones."""

    def __init__(self, params: list[Parameter]) -> None:
        self.grads = list(map(_gradients, params))
        self.indices = [i for i, grads in enumerate(self.grads) if grads is not None]
        self.waiting = [i for i, parameter in enumerate(params) if parameter._data is None]
        self.entries = [
            (copy, index, weight, grad)
            for index in self.indices
            for copy, (weight, grad) in enumerate(
                zip(params[index]._data, self.grads[index], strict=True)
            )
        ]
        self.variables = [weight._variable for _, _, weight, _ in self.entries]
        self.copies = max((len(self.grads[index]) for index in self.indices), default=1)
        # The bound updates, by which gradients are fresh.
        self.updates: dict[tuple[bool, ...], list[tuple[int, BoundUpdate]]] = {}
        self.states: Any = None  # those that the updates are bound to

    def allreduce(self) -> None:
        for index in self.indices:
            if len(grads := self.grads[index]) > 1:
                total = _total(grads)
                for grad in grads:
                    total.copyto(grad)


def _total(grads: list[Any]) -> Any:
    return functools.reduce(operator.add, (x.to_device(grads[0].device) for x in grads))


def _by_name(params: Any) -> dict[Parameter, str]:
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


def _unavailable(parameter: Parameter, name: str) -> MXNetError:
    error = parameter._unavailable()
    error._where = f"Trainer ({name})"
    return error


def _check_store(kvstore: Any, compression_params: Any, update_on_kvstore: bool | None) -> None:
    if compression_params:
        raise UnsupportedError(
            "gradient compression is not supported.", fix="leave compression_params out"
        )
    if not kvstore:
        if update_on_kvstore:
            raise MXNetValueError("update_on_kvstore=True needs a kvstore.", got="kvstore=None")
    elif not isinstance(kvstore, str) or kvstore.lower().startswith(("dist", "horovod", "byteps")):
        raise UnsupportedError(
            "distributed training and KVStore objects are not supported.",
            expected='kvstore="device", "local" or None',
            got=repr(kvstore),
        )
    else:
        check_choice("kvstore", kvstore.lower(), _LOCAL_STORES)


def _checked_size(batch_size: Any) -> float:
    try:
        size = float(batch_size)
    except (TypeError, ValueError):
        size = 0
    if not size:
        raise MXNetValueError("bad batch_size.", expected="a nonzero number", got=repr(batch_size))
    return size
