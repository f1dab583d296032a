"""The Trainer: applies an optimizer to parameters."""

from __future__ import annotations

import operator
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

from gluonish._core.base.errors import (
    MXNetAssertionError,
    MXNetError,
    MXNetTypeError,
    MXNetValueError,
)
from gluonish._core.base.files import PathLike
from gluonish._core.base.state import scope, thread
from gluonish._core.engine.queue import flush
from gluonish.gluon import _trainer_states
from gluonish.gluon._plugin_store import PluginStore
from gluonish.gluon._roster import Roster, gradients_of
from gluonish.gluon._team import Team
from gluonish.gluon.parameter import Parameter
from gluonish.kvstore import KVStore, KVStoreBase
from gluonish.kvstore import create as create_store
from gluonish.kvstore._exchange import Exchange, copy_to_all
from gluonish.optimizer import Optimizer, _optax, _snapshot, create, get_updater
from gluonish.optimizer._protocol import BoundUpdate, LossScale

__all__ = ["Trainer"]

_MAX_SELECTIONS = 16  # how many patterns of fresh gradients keep their bound updates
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
        kvstore: a store or its name. ``"device"`` sums gradients over this process's devices, and
            ``"dist_sync"`` over all workers, which then start from worker 0's parameters. None
            leaves each copy of a parameter to its own gradient.
        compression_params: see ``KVStore.set_gradient_compression``.
        update_on_kvstore: with several devices, update one copy from the sum and send it to the
            others. If False, every copy is updated, and ``allreduce_grads`` and ``update`` can be
            called apart. The default is True unless a gradient is sparse.
    """

    def __init__(
        self,
        params: Mapping[str, Parameter] | Iterable[Parameter],
        optimizer: Any,
        optimizer_params: Mapping[str, Any] | None = None,
        kvstore: str | KVStoreBase | None = "device",
        compression_params: Mapping[str, Any] | None = None,
        update_on_kvstore: bool | None = None,
    ) -> None:
        named = _by_name(params)
        self._has_keys = hasattr(params, "keys")
        self._paths: dict[str, Parameter] = dict(getattr(params, "_paths", {}))  # of 1.x's dicts
        self._params, self._names = list(named), list(named.values())
        for parameter, name in named.items():
            if not parameter._is_placed():
                raise _unavailable(parameter, name)
        self._optimizer = self._make_optimizer(optimizer, optimizer_params)
        self._optimizer.param_dict = dict(enumerate(self._params))
        self._scale = self._optimizer.rescale_grad
        self._updaters = [get_updater(self._optimizer)]  # one for each copy of the parameters
        self._amp_loss_scaler: Any = None
        self._roster: Roster | None = None
        self._use_store(kvstore, compression_params, update_on_kvstore)

    def _use_store(self, kvstore: Any, compression: Any, update_on_kvstore: bool | None) -> None:
        store = _store_for(kvstore, compression, update_on_kvstore)
        self._sums, self._exchange = store is not None, Exchange()
        self._store: KVStore | None = None
        self._plugin: PluginStore | None = None
        self._team: Team | None = None
        self._store_was_given = store is kvstore
        if type(store) is KVStore:
            self._store = store
            if store.num_workers > 1:
                self._team = Team(self._params, self._keys())
                self._exchange = self._team.exchange
        elif store is not None:
            self._plugin = PluginStore(store, update_on_kvstore)
            update_on_kvstore = self._plugin.updates
        if update_on_kvstore is None:
            update_on_kvstore = all(
                x._grad_stype == "default" or x._stype != "default" for x in self._params
            )
        self._update_on_kvstore = self._sums and update_on_kvstore

    def _keys(self) -> list[str]:
        """What the parameters are called in every worker's copy of the model."""
        if self._is_keyed_by_path():
            return list(map(str, self._names))
        paths = self._paths_by_parameter()
        if len(paths) == len(self._params):
            return [paths[parameter] for parameter in self._params]
        return [f"parameter {index}" for index in range(len(self._params))]

    def _is_keyed_by_path(self) -> bool:
        # 1.x's names count the layers made so far, so they differ between two copies of one model.
        return self._has_keys and not self._optimizer._legacy

    def _paths_by_parameter(self) -> dict[Parameter, str]:
        own = set(self._params)
        return {parameter: path for path, parameter in self._paths.items() if parameter in own}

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
        # The first release's pickles lack these.
        self._store = self._plugin = self._team = None
        self._exchange, self._paths = Exchange(), {}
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
        ``ignore_stale_grad`` has it skipped. With several workers the sum is over all of them, so
        ``batch_size`` counts all their samples; if they give different sizes, the mean is used.
        """
        self._run(batch_size, ignore_stale_grad, self._sums)

    def allreduce_grads(self) -> None:
        """The first half of ``step``: give each device the sum of all devices' gradients."""
        roster = self._roster_apart("allreduce_grads")
        if roster.is_shared:
            with scope(recording=False):
                fresh, _ = self._agree("sum gradients", roster, 0)
                self._allreduce(roster, fresh, roster.indices)

    def update(self, batch_size: float, ignore_stale_grad: bool = False) -> None:
        """The second half of ``step``: update each copy from its own device's gradient."""
        self._roster_apart("update")
        self._run(batch_size, ignore_stale_grad, False)

    def save_states(self, fname: PathLike) -> None:
        """Write the optimizer's states, settings, counts and scheduler to a file, atomically."""
        if self._plugin is not None and self._plugin.updates:
            self._plugin.prepare(self._params, self._optimizer)
            self._plugin.store.save_optimizer_states(fname, dump_optimizer=True)
            return
        saver = _snapshot.Saver()
        saver.write(fname, _trainer_states.KIND, _trainer_states.capture(self, saver))

    def load_states(self, fname: PathLike) -> None:
        """Go on from what ``save_states`` wrote for the same model and kind of optimizer.

        The saved settings, the learning rate among them, replace this optimizer's. A file that
        does not fit is refused, and changes nothing.
        """
        if self._plugin is not None and self._plugin.updates:
            self._plugin.prepare(self._params, self._optimizer)
            self._plugin.store.load_optimizer_states(fname)
            return
        with _snapshot.reading(fname, _trainer_states.KIND) as (saved, restorer):
            _trainer_states.prepare(self, saved, restorer)
        restorer.commit()

    def _roster_apart(self, method: str) -> Roster:
        roster = self._current_roster()
        if roster.is_shared and self._update_on_kvstore:
            raise MXNetAssertionError(
                f"{method}() cannot be called while step() does both halves at once.",
                fix="make the Trainer with update_on_kvstore=False",
            )
        return roster

    def _current_roster(self) -> Roster:
        # Whatever gives a parameter new arrays also gives it a new list of gradients.
        roster = self._roster
        if roster is None or not all(
            map(operator.is_, map(gradients_of, self._params), roster.grads)
        ):
            roster = Roster(self._params, self._keys())
            roster.is_shared = self._needs_store(roster)
            self._roster = roster
        return roster

    def _needs_store(self, roster: Roster) -> bool:
        if self._store is not None:
            self._exchange.compression = self._store._exchange.compression
        if self._team or self._plugin or (self._sums and roster.copies > 1):
            return True
        if self._exchange.compression is None:
            return False
        if not self._store_was_given:  # as in MXNet, a name makes no store for one device
            message = "one device sends no gradients, so compression_params has no effect"
            warnings.warn(message, stacklevel=5)
        return self._store_was_given

    def _run(self, batch_size: Any, ignore_stale_grad: bool, sums: bool) -> None:
        roster = self._current_roster()
        fresh = tuple(map(_is_fresh, roster.variables))
        if not ignore_stale_grad and (roster.waiting or not all(fresh)):
            self._check_fresh(roster)
        state, progress = thread.state, self._optimizer._progress()
        recording, state.recording = state.recording, False
        try:
            if roster.is_shared:
                loss_scale = self._run_shared(roster, batch_size, sums)
            else:
                self._optimizer.rescale_grad = self._scale / _checked_size(batch_size)
                loss_scale = self._update_each_copy(roster, fresh)
            flush()
            if loss_scale is not None and not loss_scale.is_finite:
                self._optimizer._rewind(progress)
        except Exception:
            self._optimizer._rewind(progress)
            raise
        finally:
            state.recording = recording

    def _run_shared(self, roster: Roster, batch_size: Any, sums: bool) -> LossScale | None:
        """A step of several devices or workers. Each copy is updated if any has a gradient."""
        size = _checked_size(batch_size, may_be_zero=self._team is not None)
        fresh, size = self._agree("take a step" if sums else "update", roster, size)
        self._optimizer.rescale_grad = self._scale / _checked_size(size)
        used = [index for index in roster.indices if index in fresh]
        with scope() if self._team is None else self._team.same_noise(self._optimizer):
            if not self._update_on_kvstore:
                if sums:
                    self._allreduce(roster, fresh, roster.indices if self._plugin else used)
                chosen = tuple(x.number in fresh for x in roster.entries)
                return self._update_each_copy(roster, chosen)
            if self._plugin is not None:
                self._update_on_plugin(self._plugin, roster)
                return None
            # In one process, as on MXNet's store, a gradient serves again if there is no other.
            is_alone = self._team is None
            roster.clear_stale(fresh)
            loss_scale = self._update_once_for_all(roster, roster.indices if is_alone else used)
            if is_alone:
                roster.mark_sent()
            else:
                roster.mark_stale()
            return loss_scale

    def _agree(self, action: str, roster: Roster, size: float) -> tuple[frozenset[int], float]:
        """The parameters with a fresh gradient on some device or worker, and the batch size."""
        fresh = roster.fresh_indices()
        if self._plugin is not None:
            self._plugin.prepare(self._params, self._optimizer)
        if self._team is not None:
            return self._team.agree(action, self._optimizer, fresh, size)
        return fresh, size

    def _allreduce(self, roster: Roster, fresh: frozenset[int], indices: list[int]) -> None:
        roster.clear_stale(fresh)
        if self._plugin is not None:
            self._plugin.exchange(self._params, indices)
        else:
            self._exchange.sum_in_place(*roster.gradients(indices))

    def _update_on_plugin(self, plugin: PluginStore, roster: Roster) -> None:
        if self._amp_loss_scaler is not None:
            raise MXNetValueError(
                "loss scaling cannot reach an update that your own store makes.",
                fix="make the Trainer with update_on_kvstore=False",
            )
        plugin.exchange(self._params, roster.indices)

    def _check_fresh(self, roster: Roster) -> None:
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

    def _update_each_copy(self, roster: Roster, fresh: tuple[bool, ...]) -> LossScale | None:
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
            loss_scale = self._loss_scale([entry.grad for entry, is_used in used if is_used])
        for copy, update in updates:
            self._optimizer._set_current_context(copy)
            update(loss_scale)
        roster.mark_stale()
        return loss_scale

    def _bind(self, roster: Roster, fresh: tuple[bool, ...]) -> list[tuple[int, BoundUpdate]]:
        while len(self._updaters) < roster.copies:
            self._updaters.append(self._updaters[0]._for_copy(len(self._updaters)))
        updates = []
        for copy, updater in enumerate(self._updaters):
            pairs = zip(roster.entries, fresh, strict=True)
            chosen = [entry for entry, is_used in pairs if is_used and entry.copy == copy]
            if chosen:
                _, indices, weights, grads = map(list, zip(*chosen, strict=True))
                updates.append((copy, updater._bind(indices, grads, weights)))
        return updates

    def _update_once_for_all(self, roster: Roster, indices: list[int]) -> LossScale | None:
        """Update the first copies and send them to the others. Each keeps its own gradient."""
        if not indices:
            return None
        totals = self._exchange.sum(*roster.gradients(indices))
        firsts = [self._params[index]._data[0] for index in indices]
        self._optimizer._set_current_context(0)
        update = self._updaters[0]._bind(indices, totals, firsts)
        update(loss_scale := None if self._amp_loss_scaler is None else self._loss_scale(totals))
        copy_to_all(firsts, [self._params[index]._data[1:] for index in indices])
        return loss_scale

    def _loss_scale(self, grads: list[Any]) -> LossScale | None:
        return self._amp_loss_scaler._judge(grads) if grads else None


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


def _store_for(kvstore: Any, compression: Any, update_on_kvstore: bool | None) -> Any:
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


def _checked_size(batch_size: Any, may_be_zero: bool = False) -> float:
    try:
        size = float(batch_size)
    except (TypeError, ValueError):
        size, may_be_zero = 0, False
    if not (size or may_be_zero):
        raise MXNetValueError("bad batch_size.", expected="a nonzero number", got=repr(batch_size))
    return size
