"""The optimizer base class: rates, counts, multipliers, and the protocol that subclasses follow."""

from __future__ import annotations

import inspect
import logging
import numbers
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, TypeVar

import numpy as np

from gluonish._core.base.class_registry import ClassRegistry
from gluonish._core.base.dialect import is_legacy
from gluonish._core.base.errors import MXNetError, MXNetTypeError, UnsupportedError
from gluonish._core.base.pickling import tagged, versioned
from gluonish._core.tracing.array import adopt
from gluonish.ndarray.ndarray import NDArray
from gluonish.optimizer._protocol import (
    BoundUpdate,
    OwnCodeUpdate,
    as_lists,
    as_nd,
    with_singular_keywords,
)

__all__ = ["Optimizer", "create", "register"]

C = TypeVar("C", bound=type)
Index = Any  # a parameter's position or name
Progress = tuple[list[dict[Index, int]], dict[str, Any]]  # counts by device, and attributes
_log = logging.getLogger("gluonish")

_ARGUMENTS = """
rescale_grad: multiplies each gradient; a Trainer divides it by the batch size.
param_idx2name: the parameters' names, by which ``set_lr_mult`` may then know them.
wd: the weight decay.
clip_gradient: limits each element of the rescaled gradient.
lr_scheduler: any function from the number of updates to a rate.
sym: a symbol whose ``__lr_mult__`` and ``__wd_mult__`` attributes apply.
begin_num_update: the count that the parameters start from.
param_dict: the ``Parameter`` of each index, whose multipliers come first.
**unknown: refused by name, so that a misspelt argument is noticed.
"""


@tagged("gluonish.optimizer:scheduled rate error")
class ScheduledRateError(MXNetError, UserWarning):
    """The rate was set though a scheduler decides it. MXNet raises a ``UserWarning`` there."""


@versioned
class Optimizer:
    """The base of optimizers.

    A subclass defines ``create_state``, and either ``update`` for one parameter (MXNet 1.9) or
    ``step`` for lists of them (2.0). There it calls ``_update_count``, ``_get_lr`` and ``_get_wd``
    and writes into the weight. That is ordinary array code, so it is compiled with the step.

    Args:
        aggregate_num: how many parameters a subclass's own code gets at once.
        use_fused_step: have ``update`` call ``fused_step`` and not ``step``.

    Examples:
        >>> class SignDescent(optimizer.Optimizer):
        ...     def update(self, index, weight, grad, state):
        ...         self._update_count(index)
        ...         weight[:] -= self._get_lr(index) * grad.sign()
        >>> update = optimizer.get_updater(SignDescent(learning_rate=0.25))
        >>> weight = nd.array([1, -2])
        >>> update(0, nd.array([0.5, 0.5]), weight)
        >>> print(weight.asnumpy())
        [ 0.75 -2.25]
    """

    opt_registry: ClassVar[dict[str, type[Optimizer]]]
    _decayed_names: ClassVar[tuple[str, ...]] = ("_weight", "_gamma")
    _unsaved: ClassVar[tuple[str, ...]] = ("param_dict", "sym_info", "_index_update_count")
    _carried: ClassVar[tuple[str, ...]] = ()  # attributes that a step advances, besides the counts
    _updater_class: ClassVar[Any] = None  # where the states are not kept parameter by parameter

    def __init__(
        self,
        rescale_grad: float = 1.0,
        param_idx2name: Mapping[Index, str] | None = None,
        wd: float = 0.0,
        clip_gradient: float | None = None,
        learning_rate: Any = None,
        lr_scheduler: Callable[[int], Any] | None = None,
        sym: Any = None,
        begin_num_update: int = 0,
        multi_precision: bool = False,
        param_dict: Mapping[Index, Any] | None = None,
        aggregate_num: int | None = None,
        use_fused_step: bool | None = None,
        **unknown: Any,
    ) -> None:
        if unknown:
            raise MXNetTypeError(
                f"{type(self).__name__} got an unknown argument.",
                expected=f"any of {', '.join(_argument_names(type(self)))}",
                got=", ".join(unknown),
            )
        self._legacy = is_legacy()
        self.rescale_grad, self.wd, self.clip_gradient = rescale_grad, wd, clip_gradient
        self._init_rate(learning_rate, lr_scheduler)
        self.begin_num_update = self.num_update = begin_num_update
        self._all_index_update_counts: dict[int, dict[Index, int]] = {0: {}}
        self._index_update_count = self._all_index_update_counts[0]
        self.multi_precision = multi_precision
        self.aggregate_num = int(not self._legacy) if aggregate_num is None else aggregate_num
        self.use_fused_step = bool(use_fused_step)
        self.idx2name = dict(param_idx2name or {})
        self.sym_info: Any = () if sym is None else (sym.attr_dict(), sym.list_arguments())
        self.param_dict: Mapping[Index, Any] = param_dict or {}
        self.set_lr_mult({})
        self.set_wd_mult({})

    def _init_rate(self, rate: Any, scheduler: Any) -> None:
        if callable(rate) and scheduler is None:  # as optax takes its schedules
            rate, scheduler = None, rate
        if not (rate is None or isinstance(rate, numbers.Real) or hasattr(rate, "__float__")):
            raise MXNetTypeError("bad learning_rate.", expected="a number", got=repr(rate))
        if scheduler is not None and not callable(scheduler):
            raise MXNetTypeError(
                "bad lr_scheduler.",
                expected="a scheduler, or any function of the number of updates",
                got=repr(scheduler),
            )
        self.lr_scheduler = scheduler
        self.lr: Any = 0.01 if rate is None and scheduler is None else rate
        if rate is not None and getattr(scheduler, "base_lr", rate) != rate:
            _log.warning(
                "%s's learning_rate %s replaces the scheduler's base_lr %s; pass "
                "learning_rate=None to keep that",
                *(type(self).__name__, rate, scheduler.base_lr),
            )
            scheduler.base_lr = rate

    @staticmethod
    def register(klass: C) -> C:
        """Let ``create`` and ``Trainer`` know a subclass by its name, in any case."""
        return _registry.register(klass)

    @staticmethod
    def create_optimizer(name: str, **kwargs: Any) -> Optimizer:
        """The optimizer registered as ``name``, made with these arguments."""
        return _registry.create(name, **kwargs)

    @property
    def learning_rate(self) -> float:
        """The rate now, before any parameter's multiplier."""
        return self.lr if self.lr_scheduler is None else float(self.lr_scheduler(self.num_update))

    def set_learning_rate(self, lr: float) -> None:
        """Use this rate from now on. That compiles nothing."""
        if self.lr_scheduler is not None:
            raise ScheduledRateError(
                "the learning rate cannot be set, since a scheduler decides it.",
                fix="change the scheduler, or make the optimizer without one",
            )
        self.lr = lr

    def set_lr_mult(self, args_lr_mult: Mapping[Index, float]) -> None:
        """Set the rate's multipliers, by index or name. A ``Parameter``'s own comes first."""
        self.lr_mult = {**self._symbol_multipliers("__lr_mult__"), **args_lr_mult}

    def set_wd_mult(self, args_wd_mult: Mapping[Index, float]) -> None:
        """Set the decay's multipliers, by index or name. A ``Parameter``'s own comes first.

        In the 1.9 dialect, names that do not end in ``_weight`` or ``_gamma`` start at 0.
        """
        names = self.idx2name.values() if self._legacy else ()
        spared: dict[Any, float] = {x: 0.0 for x in names if not x.endswith(self._decayed_names)}
        self.wd_mult = {**spared, **self._symbol_multipliers("__wd_mult__"), **args_wd_mult}

    def _symbol_multipliers(self, attribute: str) -> dict[Index, float]:
        if not self.sym_info:
            return {}
        attributes, arguments = self.sym_info
        given = {name: attributes.get(name, {}).get(attribute) for name in arguments}
        return {name: float(value) for name, value in given.items() if value is not None}

    def create_state(self, index: Index, weight: Any) -> Any:
        """What the optimizer keeps for one parameter: None, an array, or a tuple of such."""
        return None

    def create_state_multi_precision(self, index: Index, weight: Any) -> Any:
        """``create_state``, paired with a float32 copy of the weight where one is wanted."""
        if not self._keeps_master(weight):
            if weight.dtype == np.float16:
                warnings.warn(
                    "updating float16 weights loses small changes; pass multi_precision=True to "
                    "the optimizer to keep float32 copies",
                    stacklevel=2,
                )
            return self.create_state(index, weight)
        master = adopt(weight.asnumpy().astype(np.float32), weight.device, NDArray)
        return self._master_first((master, self.create_state(index, master)))

    def _new_state(self, index: Index, weight: Any) -> Any:
        """The state that an Updater starts a parameter with."""
        return self.create_state_multi_precision(index, as_nd(weight))

    def _keeps_master(self, weight: Any) -> bool:
        return self.multi_precision and np.dtype(weight.dtype).itemsize == 2

    def _master_first(self, pair: Any) -> Any:
        """Convert between a stored pair and ``(master, state)``, in either direction."""
        return pair

    def _split_master(self, pair: Any) -> tuple[Any, Any]:
        master, state = (
            self._master_first(pair) if type(pair) is tuple and len(pair) == 2 else (0, 0)
        )
        if getattr(master, "dtype", None) != np.float32:
            raise MXNetError(
                "this state has no float32 copy of its half-precision weight.",
                fix="cast the network before the first step, or make a new Trainer after casting",
            )
        return master, state

    @with_singular_keywords
    def update(self, indices: Any, weights: Any, grads: Any, states: Any) -> None:
        """Update one weight in place from its gradient and state, or lists of them."""
        step = self.fused_step if self.use_fused_step else self.step
        step(*as_lists(indices, weights, grads, states))

    def step(self, indices: Any, weights: Any, grads: Any, states: Any) -> None:
        """Update lists of weights in place. A subclass defines this, or else ``update``."""
        raise UnsupportedError(
            f"{type(self).__name__} has no update rule.",
            fix="define step(self, indices, weights, grads, states), or "
            "update(self, index, weight, grad, state)",
        )

    def fused_step(self, indices: Any, weights: Any, grads: Any, states: Any) -> None:
        """What ``update`` calls under ``use_fused_step``. Any step is compiled, so it is ``step``."""
        self.step(indices, weights, grads, states)

    @with_singular_keywords
    def update_multi_precision(self, indices: Any, weights: Any, grads: Any, states: Any) -> None:
        """``update``, on states from ``create_state_multi_precision``."""
        is_single = not isinstance(indices, list | tuple | range)
        indices, weights, grads, states = as_lists(indices, weights, grads, states)
        halves = [(i, weight) for i, weight in enumerate(weights) if self._keeps_master(weight)]
        for i, _ in halves:
            weights[i], states[i] = self._split_master(states[i])
            grads[i] = as_nd(grads[i]).astype(np.float32)
        columns = (indices, weights, grads, states)
        self.update(*([column[0] for column in columns] if is_single else columns))
        for i, weight in halves:
            weights[i].copyto(weight)

    def _bind(
        self, indices: list[Index], weights: list[Any], grads: list[Any], states: list[Any]
    ) -> BoundUpdate:
        """A function that updates these arrays each time it is called."""
        return OwnCodeUpdate(self, indices, weights, grads, states)

    def _set_current_context(self, device_id: int) -> None:
        """Count the updates of this device's copies from now on."""
        self._index_update_count = self._all_index_update_counts.setdefault(device_id, {})

    _set_current_device = _set_current_context

    def _update_count(self, index: Any) -> None:
        """Count one more update of an index, or of each in a list."""
        counts, latest = self._index_update_count, self.num_update
        for each in index if isinstance(index, (list, tuple, range)) else [index]:
            count = counts[each] = counts.get(each, self.begin_num_update) + 1
            if count > latest:
                latest = count
        self.num_update = latest

    def _progress(self) -> Progress:
        """What a step advances outside arrays."""
        attributes = {"num_update": self.num_update}
        for name in self._carried:
            attributes[name] = getattr(self, name)
        return [*map(dict.copy, self._all_index_update_counts.values())], attributes

    def _rewind(self, progress: Progress) -> None:
        """Undo the counting of a step that has failed or overflowed."""
        counts, attributes = progress
        for position, present in enumerate(self._all_index_update_counts.values()):
            present.clear()
            present.update(counts[position if position < len(counts) else 0])
        vars(self).update(attributes)

    def _get_lrs(self, indices: Sequence[Index]) -> list[float]:
        rate, known = self.learning_rate, self.param_dict
        return [
            rate * (known[i].lr_mult if i in known else self._multiplier(self.lr_mult, i))
            for i in indices
        ]

    def _get_wds(self, indices: Sequence[Index]) -> list[float]:
        decay, known = self.wd, self.param_dict
        return [
            decay * (known[i].wd_mult if i in known else self._multiplier(self.wd_mult, i))
            for i in indices
        ]

    def _multiplier(self, multipliers: Mapping[Any, float], index: Index) -> float:
        return multipliers.get(index, multipliers.get(self.idx2name.get(index), 1.0))

    def _get_lr(self, index: Index) -> float:
        return self._get_lrs([index])[0]

    def _get_wd(self, index: Index) -> float:
        return self._get_wds([index])[0]

    def as_optax(self) -> Any:
        """This optimizer's rule and settings as an ``optax.GradientTransformation``."""
        raise UnsupportedError(
            f"{type(self).__name__} changes arrays in place, so it has no optax form.",
            fix="use one of the built-in optimizers, without overriding its update",
        )

    def _identity(self) -> str:
        """What must be equal for one optimizer to take another's states."""
        return f"{type(self).__name__} in the {'1.9' if self._legacy else '2.0'} dialect"

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "param_dict": {}}  # or a pickle would hold the whole network


def _argument_names(klass: type) -> list[str]:
    found = [
        parameter.name
        for base in klass.__mro__
        if "__init__" in vars(base) and base is not object
        for parameter in list(inspect.signature(vars(base)["__init__"]).parameters.values())[1:]
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    ]
    return list(dict.fromkeys(found))


_registry = ClassRegistry(Optimizer, "optimizer")
Optimizer.opt_registry = _registry.classes
register = Optimizer.register
create = Optimizer.create_optimizer
