"""An optimizer's step, and the operators over all gradients that come before it."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from gluonish._core.engine.call_state import routine_of
from gluonish._core.engine.routine import Routine, maker
from gluonish._core.ir.array_type import ABSENT, INTEGER, ArrayType, array_type
from gluonish._core.ir.call import Call, specialize
from gluonish._core.ir.registry import Op
from gluonish._kernels.common import lists
from gluonish._kernels.runtime import Replay
from gluonish._ops import reductions
from gluonish._ops.updates import scaling
from gluonish._ops.updates.batch import ParameterInputs, Plan, apply_rule, update
from gluonish._ops.updates.rules import NORMS, RANDOM
from gluonish._passes.tuned.updates import has_kernel, update_on_cpu
from gluonish._routines.common import FLOAT32, are_floats, has_kernels, moving_cost

_PER_ARRAY = 0.5  # microseconds


def _launching(run: Any, call: Call, size: float, **fields: Any) -> Routine:
    cost = moving_cost(size)
    return Routine(run, 5 + _PER_ARRAY * len(call.inputs) + cost, cost, **fields)


@maker(update)
def _update(call: Call) -> Routine | None:
    plan: Plan = call.attrs["plan"]
    table, *arrays = call.operands
    parameters = list(zip(plan.parameters, plan.by_parameter(arrays), strict=True))
    floats = [x for kind, own in parameters for x in (own[0], *own[kind.read :])]
    if not (are_floats(table, *floats) and has_kernels() and has_kernel(plan)):
        return _update_one_by_one(call)
    launch = Replay(lambda *xs: update_on_cpu(*xs, None, plan=plan), set(call.writes))
    end = 1 + len(plan.live)

    def run(*inputs: np.ndarray) -> list[np.ndarray]:
        launch(*(x.astype(FLOAT32, copy=False) for x in inputs[:end]), *inputs[end:])
        return [inputs[i] for i in call.writes]

    size = sum(own[0].bytes * kind.written for kind, own in parameters)
    size *= 1 + NORMS.get(plan.rule, (0, 0))[1]
    return _launching(run, call, size, overwrites=call.writes)


def _one_parameter(
    table: jax.Array,
    position: jax.Array,
    whole: jax.Array | None,
    *arrays: jax.Array,
    plan: Plan,
    kind: ParameterInputs,
    key: Any = None,
) -> list[jax.Array]:
    numbers = {name: table[i] for i, name in enumerate((*plan.shared, *plan.own, *plan.live))}
    if whole is not None:
        numbers["whole"] = whole
    if key is not None:
        numbers["key"] = jax.random.fold_in(key, position)
    return apply_rule(plan.rule, plan.flags, kind._replace(is_lazy=False), numbers, arrays)


# The update of one parameter, or of the rows of one that have been cut out of the ``whole``.
_ONE_PARAMETER = Op(
    "_optimizer_update_of_one",
    _one_parameter,
    draws=lambda attrs: int(attrs["plan"].rule in RANDOM),
)


def _update_one_by_one(call: Call) -> Routine | None:
    """The rule in NumPy. It is traced once for each rank, and not for each parameter."""
    plan: Plan = call.attrs["plan"]
    count, (table, *arrays) = len(plan.parameters), call.operands
    names = len(plan.shared) + len(plan.own) + len(plan.live)
    numbers = array_type((names,), table.dtype, call.device)

    @functools.cache
    def routine_for(kind: ParameterInputs, *own: ArrayType) -> Routine | None:
        grad, stored = own[0], own[kind.read :]
        whole = stored[kind.has_master] if kind.is_lazy else ABSENT
        if kind.is_lazy:
            stored = tuple(
                array_type((grad.shape[0], *x.shape[1:]), x.dtype, x.device) for x in stored
            )
        types = numbers, INTEGER, whole, grad, *stored
        return routine_of(specialize(_ONE_PARAMETER, {"plan": plan, "kind": kind}, types))

    pairs = zip(plan.parameters, plan.by_parameter(arrays), strict=True)
    found = [routine_for(kind, *own) for kind, own in pairs]
    routines = [x for x in found if x is not None]
    if len(routines) < count:
        return None

    def run(table: np.ndarray, *arrays: np.ndarray) -> list[np.ndarray]:
        shared, key = len(plan.shared), arrays[len(call.operands) - 1 :]
        rows = [*table[:shared], *table[shared:-1].reshape(-1, count)]
        rows += [x.ravel() for x in arrays[: len(plan.live)]]
        columns = np.array([np.broadcast_to(row, count) for row in rows], table.dtype).T
        results: list[np.ndarray] = []
        for i, (kind, own) in enumerate(
            zip(plan.parameters, plan.by_parameter(arrays), strict=True)
        ):
            step = functools.partial(routines[i].run, columns[i], i)
            results += (
                _update_rows(step, kind, own, key) if kind.is_lazy else step(None, *own, *key)
            )
        return results

    lazy = [kind.is_lazy for kind in plan.parameters for _ in range(kind.written)]
    return Routine(
        run,
        20 + sum(x.cost for x in routines),
        sum(x.fused_cost for x in routines),
        overwrites=tuple(itertools.compress(call.writes, lazy)),
    )


def _update_rows(
    step: Any, kind: ParameterInputs, own: Sequence[np.ndarray], key: Sequence[np.ndarray]
) -> Sequence[np.ndarray]:
    grad, rows, *stored = own
    height = len(stored[0])
    cut = [x[np.minimum(rows, height - 1)] for x in stored]
    count = rows.searchsorted(height)  # padding comes last
    for x, new in zip(stored, step(stored[kind.has_master], grad, *cut, *key), strict=True):
        x[rows[:count]] = new[:count]
    return stored


def _as_they_lie(x: np.ndarray) -> np.ndarray:
    """The elements in the order of memory, which copies nothing of a transposed array."""
    return x.ravel("K")


@maker(scaling.sum_of_squares)
def _sum_of_squares(call: Call) -> Routine:
    size, (total,) = sum(x.bytes for x in call.inputs) / 2, call.outputs
    if are_floats(*call.inputs) and has_kernels():
        launch = Replay(lambda *arrays: lists.sum_of_squares(arrays))
        return _launching(lambda *arrays: [launch(*map(_as_they_lie, arrays))], call, size)
    run = lambda *arrays: [np.sum([_squares(arrays, total.dtype)], axis=1)]  # noqa: E731
    return _launching(run, call, 4 * size)


@maker(reductions.multi_sum_sq)
def _sums_of_squares(call: Call) -> Routine:
    size = 2 * sum(x.bytes for x in call.inputs)
    return _launching(lambda *arrays: [_squares(arrays, FLOAT32)], call, size)


def _squares(arrays: Sequence[np.ndarray], dtype: np.dtype) -> np.ndarray:
    return np.array([np.square(x, dtype=dtype).sum() for x in arrays], dtype)


@maker(scaling.scale)
def _scale(call: Call) -> Routine | None:
    divides = call.attrs["divide"]
    if not (are_floats(*call.inputs) and has_kernels()):
        return None
    launch = Replay(lambda by, *arrays: lists.scaled(arrays, by, divides), set(call.writes))

    def run(factor: np.ndarray, *arrays: np.ndarray) -> Sequence[np.ndarray]:
        if factor.item() != 1:  # as it is whenever a norm is within its limit
            launch(factor, *arrays)
        return arrays

    return _launching(run, call, sum(x.bytes for x in call.outputs) / 2, overwrites=call.writes)


def _are_finite(arrays: Sequence[np.ndarray]) -> bool:
    return all(np.isfinite(x).all() for x in arrays)


@maker(scaling.all_finite)
def _all_finite(call: Call) -> Routine:
    size = sum(x.bytes for x in call.inputs)
    return _launching(lambda *arrays: [np.array(_are_finite(arrays))], call, size)


@maker(reductions.all_finite)
def _all_finite_so_far(call: Call) -> Routine:
    def run(so_far: np.ndarray | None, *arrays: np.ndarray) -> list[np.ndarray]:
        start = np.ones(1, bool) if so_far is None else so_far != 0
        return [np.asarray(start & _are_finite(arrays), FLOAT32)]

    return _launching(run, call, sum(x.bytes for x in call.inputs))
