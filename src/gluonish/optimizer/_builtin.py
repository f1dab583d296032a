"""What the built-in optimizers share: constructors for both dialects, and applying their rules."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import jax
import jax.numpy as jnp

from gluonish._arrays.base import zeros_now
from gluonish._arrays.updating import Batch, Slot, check_arrays
from gluonish._core.base.built_in import is_built_in
from gluonish._core.base.dialect import is_legacy
from gluonish._core.base.errors import MXNetError, MXNetTypeError
from gluonish._core.tracing import nests
from gluonish._core.tracing.array import adopt
from gluonish._ops.updates.batch import LOSS_SCALE, PROCEED
from gluonish.ndarray.ndarray import NDArray
from gluonish.optimizer._protocol import BoundUpdate, LossScale, as_lists
from gluonish.optimizer._rule import Columns, RuleOptimizer, StateInit
from gluonish.optimizer.optimizer import Index, Optimizer

F = TypeVar("F", bound=Callable[..., None])

_UPDATING = ("update", "update_multi_precision", "step", "fused_step")
_STATE_MAKING = ("create_state", "create_state_multi_precision")
_COUNTING = ("_update_count", "_get_lr", "_get_lrs", "_get_wd", "_get_wds")
OLD_SPELLINGS = {"eps": "epsilon", "gamma1": "rho", "gamma2": "momentum"}


def in_1_9(*order: str, **defaults: Any) -> Callable[[F], F]:
    """Give a constructor its positional order and its defaults in the 1.9 dialect.

    The 1.x spellings that occur in ``order`` are accepted in both dialects.
    """

    def decorate(init: F) -> F:
        @functools.wraps(init)
        def either_dialect(self: Any, *args: Any, **kwargs: Any) -> None:
            given = list(kwargs.items())
            if is_legacy() and len(args) <= len(order):
                given, args = [*zip(order, args, strict=False), *given], ()
            named: dict[str, Any] = {}
            for spelt, value in given:
                name = OLD_SPELLINGS.get(spelt, spelt) if spelt in order else spelt
                if name in named:
                    raise MXNetTypeError(f"{type(self).__name__} got {name} twice.")
                named[name] = value
            init(self, *args, **({**defaults, **named} if is_legacy() and not args else named))

        return cast("F", either_dialect)

    return decorate


def spelt_as(name: str) -> Any:
    """A property that is another name of the attribute ``name``."""
    return property(lambda self: getattr(self, name), lambda self, x: setattr(self, name, x))


def corrections(beta: float, counts: Sequence[Any]) -> list[Any]:
    """``1 - beta**t`` for each count, which is an integer or is traced."""
    if isinstance(counts[0], jax.Array) and beta > 0:
        # In float32 the plain difference keeps only four digits at first.
        return [-jnp.expm1(t * math.log(beta)) for t in counts]
    return [1 - beta**t for t in counts]


def _overrides(optimizer: Optimizer, methods: tuple[str, ...]) -> bool:
    """Whether the user's code overrides any of these methods."""
    return not all(is_built_in(getattr(optimizer, name)) for name in methods)


def has_known_states(optimizer: Optimizer) -> bool:
    """Whether what it keeps for a parameter can be told without running the user's code."""
    return isinstance(optimizer, BuiltIn) and not _overrides(optimizer, _STATE_MAKING)


class BuiltIn(RuleOptimizer):
    """Applies its rule to arrays in place, with one operator for all parameters."""

    def create_state(self, index: Index, weight: Any) -> Any:
        """What the optimizer keeps for one parameter: None, an array, or a tuple of such."""
        check_arrays(weight)
        by_rows = weight.stype == "row_sparse"
        has_sparse_zeros = by_rows and getattr(self, "lazy_update", self._has_sparse_state)

        def make(fill: StateInit) -> Any:
            if fill is StateInit.WEIGHT:
                x, is_sparse = adopt(weight.asnumpy(), weight.device, NDArray), by_rows
            else:
                x = zeros_now(NDArray, fill.shape(weight), weight.dtype, weight.device)
                is_sparse = has_sparse_zeros
            return weight._holding_in_full(x) if is_sparse else x

        return jax.tree.map(make, self._state())

    def _new_state(self, index: Index, weight: Any) -> Any:
        if not has_known_states(self):
            return super()._new_state(index, weight)
        # An nd view would share the weight's memory, and keep the first step from reusing it.
        return self.create_state_multi_precision(index, weight)

    def step(self, indices: Any, weights: Any, grads: Any, states: Any) -> None:
        """Update lists of weights in place."""
        _RuleUpdate(self, *as_lists(indices, weights, grads, states), fused=False)(None)

    def fused_step(self, indices: Any, weights: Any, grads: Any, states: Any) -> None:
        """Update lists of weights in place. Only AdamW's and LANS's differs from ``step``."""
        _RuleUpdate(self, *as_lists(indices, weights, grads, states), fused=True)(None)

    def _bind(
        self, indices: list[Index], weights: list[Any], grads: list[Any], states: list[Any]
    ) -> BoundUpdate:
        if _overrides(self, _UPDATING):
            return super()._bind(indices, weights, grads, states)
        return _RuleUpdate(self, indices, weights, grads, states, with_masters=True)

    def _advance(self, indices: list[Index], one_by_one: bool) -> Columns:
        """Count an update of each index, and give their rates and decays."""
        # A parameter that has missed updates, and comes first, still sees the last step's rate.
        lags = self._index_update_count.get(indices[0], self.begin_num_update) < self.num_update
        rates_differ = self.lr_scheduler is not None and (lags or self._counts_late)
        if not (rates_differ or one_by_one):
            self._update_count(indices)
            return {"lr": self._get_lrs(indices), "wd": self._get_wds(indices)}
        columns: Columns = {"lr": [], "wd": []}
        for index in indices:
            if not self._counts_late:
                self._update_count(index)
            columns["lr"].append(self._get_lr(index))
            columns["wd"].append(self._get_wd(index))
            if self._counts_late:
                self._update_count(index)
        return columns

    def as_optax(self) -> Any:
        """This optimizer's rule and present settings as an ``optax.GradientTransformation``.

        Its ``update`` needs the parameters. Multipliers are found by a leaf's dotted path in their
        pytree, or by its position.
        """
        from gluonish.optimizer._to_optax import to_optax  # optax is slow to import

        return super().as_optax() if _overrides(self, _UPDATING) else to_optax(self)


class _RuleUpdate:
    """Updates fixed arrays by a built-in optimizer's rule, with one operator for each device."""

    def __init__(
        self,
        optimizer: BuiltIn,
        indices: list[Index],
        weights: list[Any],
        grads: list[Any],
        states: list[Any],
        *,
        fused: bool | None = None,
        with_masters: bool = False,
    ) -> None:
        check_arrays(*weights, *grads)
        self._optimizer, self._fused = optimizer, fused
        self._one_by_one = _overrides(optimizer, _COUNTING)
        self._indices, self._slots = indices, []
        for weight, grad, state in zip(weights, grads, states, strict=True):
            master = None
            if with_masters and optimizer._keeps_master(weight):
                master, state = optimizer._split_master(state)
            self._slots.append(Slot(weight, grad, nests.arrays_in(state), master))
        self._sparse = [slot.weight for slot in self._slots if slot.grad.stype == "row_sparse"]
        self._batches: list[tuple[Any, list[Index], Batch]] = []
        self._arranged_for: Any = None

    def __call__(self, loss_scale: LossScale | None) -> None:
        optimizer = self._optimizer
        settings = (optimizer._state(), *map(optimizer._is_lazy, self._sparse))
        if settings != self._arranged_for:
            self._arrange()
            self._arranged_for = settings
        fused = optimizer.use_fused_step if self._fused is None else self._fused
        rule, flags = optimizer._rule(fused)
        for device, indices, batch in self._batches:
            columns = optimizer._advance(indices, self._one_by_one)
            counts = optimizer._index_update_count
            columns.update(optimizer._columns(indices, [counts[i] for i in indices], None))
            live = {}
            if loss_scale is not None:
                live[LOSS_SCALE], live[PROCEED] = (x.to_device(device) for x in loss_scale)
            batch.update(rule, flags, optimizer._shared(), columns, live)

    def _arrange(self) -> None:
        optimizer = self._optimizer
        wanted = len(jax.tree.leaves(optimizer._state()))
        groups: dict[Any, tuple[list[Index], list[Slot]]] = {}
        for index, slot in zip(self._indices, self._slots, strict=True):
            if len(slot.state) < wanted:
                raise MXNetError(
                    f"the state of parameter {index!r} does not fit {type(optimizer).__name__}.",
                    expected=f"{wanted} array(s)",
                    got=len(slot.state),
                    fix="make it with create_state(); a momentum that changes must not start at 0",
                )
            indices, slots = groups.setdefault(slot.weight.device, ([], []))
            indices.append(index)
            slots.append(slot._replace(lazy=optimizer._is_lazy(slot.weight)))
        self._batches = [(key, indices, Batch(slots)) for key, (indices, slots) in groups.items()]
