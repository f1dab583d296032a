"""Any optax transformation as a Trainer's optimizer."""

from __future__ import annotations

import dataclasses
import functools
from collections import OrderedDict
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gluonish._core.base.errors import MXNetError, MXNetValueError, UnsupportedError
from gluonish._core.base.pickling import tagged
from gluonish._core.ir.array_type import as_dtype
from gluonish._core.ir.registry import Op
from gluonish._core.tracing.array import adopt
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops.common import cast, widened
from gluonish._ops.foreign import call_as_jax_would
from gluonish.ndarray.ndarray import NDArray
from gluonish.optimizer._protocol import BoundUpdate, LossScale
from gluonish.optimizer.optimizer import Index, Optimizer
from gluonish.optimizer.updater import Updater

_RATE = "learning_rate"


def is_transformation(given: Any) -> bool:
    """Whether this is an ``optax.GradientTransformation``, found without importing optax."""
    return isinstance(given, tuple) and getattr(given, "_fields", None) == ("init", "update")


def _is_key(x: Any) -> bool:
    return jax.dtypes.issubdtype(x.dtype, jax.dtypes.prng_key)


def _stored(state: Any) -> dict[str, Any]:
    """A transformation's state as plain arrays, by path, in an order that ``jit`` keeps."""
    return OrderedDict(
        (jax.tree_util.keystr(path), jax.random.key_data(x) if _is_key(x) else x)
        for path, x in jax.tree.leaves_with_path(jax.tree.map(jnp.asarray, state))
    )


@dataclasses.dataclass(frozen=True)
class _Plan:
    """A transformation of the parameters with these names, or of a list of them."""

    transformation: Any
    names: tuple[str, ...] | None

    def tree(self, leaves: Sequence[Any]) -> Any:
        leaves = [widened(x) for x in leaves]
        return leaves if self.names is None else dict(zip(self.names, leaves, strict=True))

    def leaves(self, tree: Any) -> list[Any]:
        return tree if self.names is None else [tree[name] for name in self.names]

    def initial(self, *weights: Any) -> Any:
        return call_as_jax_would(lambda *xs: self.transformation.init(self.tree(xs)), weights)


def _update(
    table: Any,
    factor: Any,
    is_finite: Any,
    rate: Any,
    *arrays: Any,
    plan: _Plan,
    count: int,
    **_: Any,
) -> list[Any]:
    """``table`` has, for each parameter, what its gradient and then its change are multiplied by."""
    import optax

    grads, before = arrays[:count], arrays[count:]
    weights, (scales, multipliers) = before[:count], table
    if factor is not None:
        scales = scales / factor.reshape(())
    structure: Any
    like, structure = jax.tree.flatten(jax.eval_shape(plan.initial, *weights))

    def run(rate: Any, scales: Any, *operands: Any) -> tuple[Any, Any]:
        grads, weights, stored = (
            operands[:count],
            operands[count : 2 * count],
            operands[2 * count :],
        )
        state = structure.unflatten(
            jax.random.wrap_key_data(x) if _is_key(kind) else x
            for x, kind in zip(stored, like, strict=True)
        )
        if rate is not None:
            state = optax.tree_utils.tree_set(state, **{_RATE: rate})
        scaled = [
            g * cast(scale, g.dtype) for g, scale in zip(map(widened, grads), scales, strict=True)
        ]
        return plan.transformation.update(plan.tree(scaled), state, plan.tree(weights))

    changes, state = call_as_jax_would(run, [rate, scales, *grads, *before])
    after = [
        jnp.where(by == 0, weight, widened(weight) + cast(by, change.dtype) * change)
        for weight, by, change in zip(weights, multipliers, plan.leaves(changes), strict=True)
    ]
    after += _stored(state).values()
    after = [cast(new, old.dtype) for new, old in zip(after, before, strict=True)]
    if is_finite is None:
        return after
    return [jnp.where(is_finite.reshape(()), *pair) for pair in zip(after, before, strict=True)]


# It writes the weights and the state, which follow four single inputs and the gradients.
_UPDATE = Op(
    "optax",
    _update,
    writes=lambda attrs: range(4 + attrs["count"], 4 + attrs["arrays"]),
    is_foreign=True,
)


@tagged("gluonish.gluon:optax updater")
class _OptaxUpdater(Updater):
    """Keeps the one state of all parameters: its arrays by path, and the indices that it covers."""

    optimizer: OptaxOptimizer

    def _bind(self, indices: list[Index], grads: list[Any], weights: list[Any]) -> BoundUpdate:
        optimizer, device = self.optimizer, weights[0].device
        parameters: Any = optimizer.param_dict
        if not self.states:
            learnt = [i for i, parameter in parameters.items() if parameter._grad is not None]
            values = [parameters[i]._data[0].asnumpy() for i in learnt]
            plan = optimizer._plan(learnt)
            with jax.enable_x64(True):
                stored = jax.jit(lambda *xs: _stored(plan.initial(*xs)))(*values)
            arrays = {path: adopt(np.array(x), device, NDArray) for path, x in stored.items()}
            self.states.update(indices=learnt, arrays=arrays)
        covered: Any = self.states["indices"]
        if not set(indices) <= set(covered):
            raise MXNetError(
                "an optax state cannot take in parameters that were frozen at its first step.",
                fix="make a new Trainer after unfreezing them",
            )
        state = self.states["arrays"] = self.sync_state_context(self.states["arrays"], device)
        # A parameter that is skipped stays in the tree, with no gradient and no change.
        used = dict(zip(indices, grads, strict=True))
        arrays = {i: parameters[i]._check_and_get(parameters[i]._data, device) for i in covered}
        return functools.partial(self._update, optimizer._plan(covered), arrays, used, state)

    def _update(
        self,
        plan: _Plan,
        weights: dict[Index, Any],
        grads: dict[Index, Any],
        state: dict[str, Any],
        loss_scale: LossScale | None,
    ) -> None:
        optimizer = self.optimizer
        if any(optimizer.param_dict[i].wd_mult != 1 for i in grads):
            raise UnsupportedError(
                "wd_mult cannot reach an optax transformation's weight decay.",
                fix="leave it at 1, and pass the transformation mask=",
            )
        optimizer._update_count(list(grads))
        multipliers = [optimizer.param_dict[i].lr_mult if i in grads else 0 for i in weights]
        scales = [optimizer.rescale_grad * (i in grads) for i in weights]
        values = [weight._dense() for weight in weights.values()]
        device = values[0].device
        dtype = np.float64 if any(x.dtype == np.float64 for x in values) else np.float32
        table = adopt(np.array([scales, multipliers], dtype), device, NDArray)
        guard = (None, None) if loss_scale is None else [x.to_device(device) for x in loss_scale]
        arrays = [grads.get(i, x)._dense() for i, x in zip(weights, values, strict=True)]
        arrays += (*values, *state.values())
        rate = None if optimizer.lr is None else float(optimizer.lr)
        invoke(
            _UPDATE, table, *guard, rate, *arrays, plan=plan, count=len(values), arrays=len(arrays)
        )
        for value, weight in zip(values, weights.values(), strict=True):
            if value is not weight:
                value.copyto(weight)
        optimizer._latest = state


@tagged("gluonish.gluon:optax optimizer")
class OptaxOptimizer(Optimizer):
    """An optax transformation of a dict of the parameters with these names, or else of a list."""

    _unsaved = (*Optimizer._unsaved, "transformation", "_names", "_latest")
    _updater_class = _OptaxUpdater

    def __init__(self, transformation: Any, names: Sequence[str] | None) -> None:
        super().__init__()
        self.transformation, self._names = transformation, names
        self.lr = None  # until ``set_learning_rate`` replaces the transformation's own
        self._latest: dict[str, Any] = {}

    def _plan(self, indices: Sequence[Any]) -> _Plan:
        names = None if self._names is None else tuple(self._names[i] for i in indices)
        return _Plan(self.transformation, names)

    def _identity(self) -> str:
        return "an optax transformation"

    def _rate(self, state: dict[str, Any]) -> Any:
        """The rate that ``optax.inject_hyperparams`` keeps in a state, or in a new one if empty."""
        if not state:
            known = [i for i, x in self.param_dict.items() if x.grad_req != "null"]
            small = [jnp.zeros([1] * len(self.param_dict[i].shape or ())) for i in known]
            state = _stored(self._plan(known).initial(*small))
        found = [x for path, x in state.items() if path.endswith(f".hyperparams[{_RATE!r}]")]
        if len(found) != 1:
            raise UnsupportedError(
                "this optax transformation keeps its learning rate to itself.",
                fix="make it as optax.inject_hyperparams(optax.adam)(learning_rate=...)",
            )
        return found[0]

    @property
    def learning_rate(self) -> float:
        """The rate of a transformation made with ``optax.inject_hyperparams``."""
        return float(np.asarray(self._rate(self._latest))) if self.lr is None else self.lr

    def set_learning_rate(self, lr: float) -> None:
        """Replace the rate of a transformation made with ``optax.inject_hyperparams``."""
        if self.lr is None:
            self._rate(self._latest)
        self.lr = lr

    def as_optax(self) -> Any:
        """The transformation itself."""
        return self.transformation

    def _check_saved(self, states: dict[str, Any], parameters: Sequence[tuple[Any, str]]) -> None:
        """Refuse the states of a transformation that keeps other arrays than this one does."""
        if not states:
            return
        chosen = (parameters[i] for i in states["indices"])
        weights = [jax.ShapeDtypeStruct(shape, as_dtype(dtype)) for shape, dtype in chosen]
        plan = self._plan(states["indices"])
        with jax.enable_x64(True):
            wanted = jax.eval_shape(lambda *xs: _stored(plan.initial(*xs)), *weights)
        ours, theirs = (
            {f"{k} {x.shape}" for k, x in d.items()} for d in (wanted, states["arrays"])
        )
        if ours != theirs:
            raise MXNetValueError(
                "these are the states of another optax transformation.",
                expected=", ".join(sorted(ours - theirs)[:3]) or "fewer arrays",
                got=", ".join(sorted(theirs - ours)[:3]) or "fewer arrays",
            )
