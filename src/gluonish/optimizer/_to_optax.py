"""A built-in optimizer as an optax transformation, for programs in plain JAX."""

from __future__ import annotations

import copy
import threading
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from gluonish._core.base.errors import MXNetValueError, UnsupportedError
from gluonish._core.ir.random_bits import as_key
from gluonish._core.runtime import rng
from gluonish._ops.common import widened
from gluonish._ops.updates.adapter import transformation
from gluonish._ops.updates.rules import RANDOM, Numbers, bounded
from gluonish.lr_scheduler import LRScheduler
from gluonish.optimizer._rule import RuleOptimizer, StateInit


class RuleState(NamedTuple):
    """The count of updates, each parameter's arrays, and what the optimizer keeps for all."""

    steps: jax.Array
    arrays: Any
    shared: dict[str, jax.Array]


def to_optax(original: RuleOptimizer) -> optax.GradientTransformation:
    if original.multi_precision:
        raise UnsupportedError(
            "multi_precision has no optax form, since the caller owns the weights there.",
            fix="keep the parameters in float32, and cast them where they are used",
        )
    frozen = copy.deepcopy(original)
    rule, flags = frozen._rule(frozen.use_fused_step)
    schedule = None if frozen.lr_scheduler is None else _traceable(frozen.lr_scheduler)
    frozen.lr_scheduler, rate, frozen.lr = None, frozen.lr, 1.0
    seed = rng.stream().take() if rule in RANDOM else None

    def initial(weight: Any) -> tuple[jax.Array, ...]:
        weight = widened(jnp.asarray(weight))
        return tuple(
            jnp.array(weight)
            if fill is StateInit.WEIGHT
            else jnp.zeros(fill.shape(weight), weight.dtype)
            for fill in jax.tree.leaves(frozen._state())
        )

    inner = transformation(rule, initial, **flags)

    def init(params: Any) -> RuleState:
        shared = {
            name: jnp.asarray(float(getattr(frozen, name)), float) for name in frozen._carried
        }
        return RuleState(
            jnp.asarray(frozen.begin_num_update, jnp.int32), inner.init(params), shared
        )

    def update(grads: Any, state: RuleState, params: Any = None) -> tuple[Any, RuleState]:
        if params is None:
            raise MXNetValueError(
                "MXNet's rules need the parameters.", fix="call update(grads, state, params)"
            )
        leaves = jax.tree.leaves_with_path(params)
        count = optax.safe_increment(state.steps)
        if not leaves:
            return grads, state._replace(steps=count)
        optimizer = copy.copy(frozen)
        vars(optimizer).update(state.shared)
        paths = (jax.tree_util.keystr(path, simple=True, separator=".") for path, _ in leaves)
        optimizer.idx2name = {**dict(enumerate(paths)), **frozen.idx2name}
        indices = range(len(leaves))
        now = rate if schedule is None else schedule(count)
        columns = optimizer._columns(indices, [count] * len(leaves), now)
        rates = [now] * len(leaves)
        if schedule is not None and optimizer._counts_late:
            rates[0] = schedule(state.steps)
        columns["lr"] = [a * b for a, b in zip(rates, optimizer._get_lrs(indices), strict=True)]
        columns["wd"] = optimizer._get_wds(indices)

        weights = jax.tree.map(lambda x: widened(jnp.asarray(x)), params)
        each = []
        for i, weight in enumerate(jax.tree.leaves(weights)):
            given = {**optimizer._shared(), **{name: column[i] for name, column in columns.items()}}
            each.append(Numbers({name: jnp.asarray(x, weight.dtype) for name, x in given.items()}))
            if seed is not None:
                key = as_key(jnp.asarray(seed))
                each[-1]["key"] = jax.random.fold_in(jax.random.fold_in(key, count), i)
        grads = jax.tree.map(lambda g, w: jnp.asarray(g, w.dtype), grads, weights)
        changes, arrays = inner.update(grads, state.arrays, weights, numbers=each)
        if "clip_weights" in (h := each[0]):
            changes = jax.tree.map(lambda x, w: bounded(w + x, h) - w, changes, weights)
        shared = {k: jnp.asarray(getattr(optimizer, k), x.dtype) for k, x in state.shared.items()}
        return changes, RuleState(count, arrays, shared)

    return optax.GradientTransformation(init, update)  # type: ignore[arg-type]


def _traceable(scheduler: Callable[[Any], Any]) -> Callable[[jax.Array], Any]:
    """A schedule as a pure function of a traced count: itself, or a call back into Python."""
    if not isinstance(scheduler, LRScheduler):
        trial = copy.deepcopy(scheduler)
        try:
            jax.eval_shape(lambda count: trial(count), jax.ShapeDtypeStruct((), jnp.int32))
        except (TypeError, IndexError):
            pass
        else:
            return scheduler
    replay = _Replay(scheduler)
    result = jax.ShapeDtypeStruct((), jnp.float32)
    return lambda count: jax.pure_callback(replay, result, count, vmap_method="sequential")


class _Replay:
    """Makes a scheduler with a memory pure, by asking it about every update in order."""

    def __init__(self, scheduler: Callable[[int], Any]) -> None:
        self._pristine = scheduler
        self._lock = threading.Lock()
        self._restart()

    def _restart(self) -> None:
        self._scheduler, self._next = copy.deepcopy(self._pristine), 0
        self._recent: deque[float] = deque(maxlen=4)  # one step's calls come in any order

    def __call__(self, count: Any) -> np.ndarray:
        count = int(count)
        with self._lock:
            if count < self._next - len(self._recent):
                self._restart()
            while self._next <= count:
                # Update 0 is asked about only on demand, since a schedule may divide by the count.
                if self._next > 0 or count == 0:
                    self._recent.append(float(self._scheduler(self._next)))
                self._next += 1
            return np.asarray(self._recent[count - self._next], np.float32)
