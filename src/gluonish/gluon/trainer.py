"""The Trainer: its public methods, and the outline of a step. The parts are in ``_trainer``."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Mapping
from typing import Any

from gluonish._core.base.errors import MXNetAssertionError, MXNetError
from gluonish._core.base.files import PathLike
from gluonish._core.base.pickling import tagged, versioned
from gluonish._core.base.state import thread
from gluonish._core.engine.queue import flush
from gluonish.gluon._trainer import arguments, reduction, states, updates
from gluonish.gluon._trainer.arrays import ParameterArrays
from gluonish.gluon._trainer.mxnet_names import MXNetNames
from gluonish.gluon.parameter import Parameter
from gluonish.kvstore import KVStoreBase
from gluonish.optimizer import Optimizer, _snapshot

__all__ = ["Trainer"]

_is_fresh = operator.attrgetter("is_fresh")


@tagged("gluonish.gluon:stale gradient error")
class StaleGradientError(MXNetError, UserWarning):
    """A gradient was not computed since the last step. MXNet raises a ``UserWarning`` there."""


@versioned
class Trainer(MXNetNames):
    """Updates parameters from their gradients.

    Args:
        params: a dict or a list of parameters. A dict is numbered in the order of its sorted keys.
        optimizer: a name, an ``Optimizer``, or an optax ``GradientTransformation``.
        optimizer_params: the arguments of the optimizer, if that is not made yet.
        kvstore: a store or its name. ``"device"`` sums gradients over this process's devices, and
            ``"dist_sync"`` over all workers, which then start from worker 0's parameters. None leaves
            each copy of a parameter to its own gradient.
        compression_params: see ``KVStore.set_gradient_compression``.
        update_on_kvstore: with several devices, update one copy from the sum and send it to the others.
            If False, every copy is updated, and ``allreduce_grads`` and ``update`` can be called apart.
            The default is True unless a gradient is sparse.

    Examples:
        >>> net = nn.Dense(1, use_bias=False, weight_initializer="ones")
        >>> net.initialize()
        >>> trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.1})
        >>> with autograd.record():
        ...     loss = net(np.array([[1, 2], [3, 4]]))
        >>> loss.backward()
        >>> trainer.step(2)
        >>> print(net.weight.data())
        [[0.8 0.7]]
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
        named = arguments.by_name(params)
        self._has_keys = hasattr(params, "keys")
        self._paths = dict(getattr(params, "_paths", {}))
        self._params, self._names = list(named), list(named.values())
        for parameter, name in named.items():
            if not parameter._is_placed():
                raise arguments.unavailable(parameter, name)
        self._init_optimizer(optimizer, optimizer_params)
        self._scale = self._optimizer.rescale_grad
        self._amp_loss_scaler = None
        self._use_store(kvstore, compression_params, update_on_kvstore)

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
        if self._replaces_a_half():
            self._check_and_rescale_grad(self._scale / arguments.checked_size(batch_size))
            self._allreduce_grads()
            self._update(ignore_stale_grad)
        else:
            self._run(batch_size, ignore_stale_grad, self._sums)

    def allreduce_grads(self) -> None:
        """The first half of ``step``: give each device the sum of all devices' gradients."""
        self._check_has_halves("allreduce_grads")
        self._allreduce_grads()

    def update(self, batch_size: float, ignore_stale_grad: bool = False) -> None:
        """The second half of ``step``: update each copy from its own device's gradient."""
        self._check_has_halves("update")
        if self._replaces_a_half():
            self._check_and_rescale_grad(self._scale / arguments.checked_size(batch_size))
            self._update(ignore_stale_grad)
        else:
            self._run(batch_size, ignore_stale_grad, False)

    def save_states(self, fname: PathLike) -> None:
        """Write the optimizer's states, settings, counts and scheduler to a file, atomically."""
        if self._plugin is not None and self._plugin.updates:
            self._plugin.prepare(self._params, self._optimizer)
            self._plugin.store.save_optimizer_states(fname, dump_optimizer=True)
            return
        saver = _snapshot.Saver()
        saver.write(fname, states.KIND, states.capture(self, saver))

    def load_states(self, fname: PathLike) -> None:
        """Go on from what ``save_states`` wrote for the same model and kind of optimizer.

        The saved settings, the learning rate among them, replace this optimizer's. A file that
        does not fit is refused, and changes nothing.
        """
        if self._plugin is not None and self._plugin.updates:
            self._plugin.prepare(self._params, self._optimizer)
            self._plugin.store.load_optimizer_states(fname)
            return
        with _snapshot.reading(fname, states.KIND) as (saved, restorer):
            states.prepare(self, saved, restorer)
        restorer.commit()

    def _run(self, batch_size: Any, ignore_stale_grad: bool, sums: bool) -> None:
        """Check the gradients, queue their sum and the update, and run the whole program."""
        arrays = self._current_arrays()
        fresh = tuple(map(_is_fresh, arrays.variables))
        if not ignore_stale_grad and (arrays.waiting or not all(fresh)):
            self._check_fresh(arrays)
        state, progress = thread.state, self._optimizer._progress()
        recording, state.recording = state.recording, False
        try:
            if arrays.uses_store:
                loss_scale = reduction.step(self, arrays, batch_size, sums)
            elif arrays.job_mesh is not None:
                loss_scale = reduction.step_on_mesh(self, arrays, batch_size, fresh)
            else:
                self._optimizer.rescale_grad = self._scale / arguments.checked_size(batch_size)
                loss_scale = updates.update_each_copy(self, arrays, fresh)
            flush()
            if loss_scale is not None and not loss_scale.is_finite:
                self._optimizer._rewind(progress)
        except Exception:
            self._optimizer._rewind(progress)
            raise
        finally:
            state.recording = recording

    def _check_fresh(self, arrays: ParameterArrays) -> None:
        for index in arrays.waiting:
            if self._params[index].grad_req != "null":
                raise arguments.unavailable(self._params[index], self._names[index])
        stale = [
            f"{self._names[index]} on {weight.device}"
            for _, index, weight, _ in arrays.entries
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

    def _check_has_halves(self, method: str) -> None:
        if self._current_arrays().uses_store and self._updates_once:
            raise MXNetAssertionError(
                f"{method}() cannot be called while step() does both halves at once.",
                fix="make the Trainer with update_on_kvstore=False",
            )
