"""The operator that applies one rule to any number of parameters."""

from __future__ import annotations

import dataclasses
import functools
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from gluonish._core.base.errors import MXNetAssertionError, MXNetError
from gluonish._core.ir.array_type import ArrayType, is_float
from gluonish._core.ir.registry import Attrs, op
from gluonish._core.ir.traits import Precision
from gluonish._ops.common import as_indices, cast, widened
from gluonish._ops.updates.rules import RANDOM, Numbers, Rule, bounded, group_adagrad

T = TypeVar("T")

# Two inputs of ``Plan.live`` that no rule sees. Nothing changes unless the first is finite and
# nonzero, and the gradients are divided by the second.
PROCEED, LOSS_SCALE = "proceed", "loss_scale"

Flags = tuple[tuple[str, Any], ...]  # a rule's keyword arguments


class ParameterInputs(NamedTuple):
    """One parameter's inputs: gradient, rows if lazy, weight, master copy if any, and state."""

    is_lazy: bool
    has_master: bool
    states: int

    @property
    def read(self) -> int:
        return 1 + self.is_lazy

    @property
    def written(self) -> int:
        return 1 + self.has_master + self.states


@dataclasses.dataclass(frozen=True, eq=False)
class Plan:
    """All that is static about an update. Make one with ``plan``, so that equal ones are one.

    Attributes:
        shared, own: the names of the numbers in the table. First come those that all parameters
            share; then, for each of ``own``, one for each parameter; and last a zero.
        live: the names of the numbers that are arrays, of one element or one for each parameter.
    """

    rule: Rule
    flags: Flags
    parameters: tuple[ParameterInputs, ...]
    shared: tuple[str, ...]
    own: tuple[str, ...]
    live: tuple[str, ...]

    @functools.cached_property
    def writes(self) -> list[int]:
        positions: list[int] = []
        end = 1 + len(self.live)
        for parameter in self.parameters:
            end += parameter.read + parameter.written
            positions += range(end - parameter.written, end)
        return positions

    def by_parameter(self, arrays: Sequence[T]) -> list[Sequence[T]]:
        """Each parameter's inputs, from those that follow the table."""
        rest = itertools.islice(arrays, len(self.live), None)
        return [list(itertools.islice(rest, x.read + x.written)) for x in self.parameters]

    def __repr__(self) -> str:
        return self.rule.__name__


plan = functools.lru_cache(maxsize=1024)(Plan)


def _written_types(inputs: Sequence[ArrayType], attrs: Attrs) -> list[ArrayType] | None:
    plan, arrays = attrs["plan"], inputs[1:]
    try:
        _check(plan, arrays)
    except MXNetError:
        return None  # tracing reports it
    return [inputs[i] for i in plan.writes]


@op(
    "_optimizer_update",
    writes=lambda attrs: attrs["plan"].writes,
    draws=lambda attrs: int(attrs["plan"].rule in RANDOM),
    fixed_shapes=True,
    precision=Precision.UNCHANGED,
    infer=_written_types,
)
def update(table: Array, *arrays: Array, plan: Plan, key: Any = None) -> list[Array]:
    _check(plan, arrays)
    count = len(plan.parameters)
    shared = {name: table[i] for i, name in enumerate(plan.shared)}
    own = table[len(plan.shared) : -1].reshape(len(plan.own), count)
    zero = cast(table[-1], np.uint32)
    listed = {}
    for name, given in zip(plan.live, arrays, strict=False):
        if given.size == 1:
            shared[name] = given.reshape(())
        else:
            listed[name] = given.reshape(count)

    # Under jit, parameters of one shape are traced once between them.
    @functools.partial(jax.jit, static_argnums=0)
    def update_one(
        parameter: ParameterInputs, place: Array, others: Any, operands: list[Array]
    ) -> Any:
        # XLA would build a known position into each kernel. Hidden behind a run-time zero, it lets
        # parameters of one shape share their kernels, and 60 of them compile seven times as fast.
        position = jax.lax.dynamic_index_in_dim(place, zero, keepdims=False)
        column = jax.lax.dynamic_index_in_dim(own, position, axis=1, keepdims=False)
        numbers = {**others, **{name: column[i] for i, name in enumerate(plan.own)}}
        return apply_rule(plan.rule, plan.flags, parameter, numbers, operands)

    outputs = []
    for i, operands in enumerate(plan.by_parameter(arrays)):
        parameter = plan.parameters[i]
        others = {**shared, **{name: values[i] for name, values in listed.items()}}
        if key is not None:
            others["key"] = jax.random.fold_in(key, i)
        outputs += update_one(parameter, np.array([i, i + 1], np.uint32), others, operands)
    return outputs


def _check(plan: Plan, arrays: Sequence[Any]) -> None:
    """Refuse arrays, or their types, that do not fit together."""
    count = len(plan.parameters)
    for name, given in zip(plan.live, arrays, strict=False):
        if given.size not in (1, count):
            raise MXNetError(f"bad {name}.", expected=f"1 or {count} values", got=given.size)
    for parameter, operands in zip(plan.parameters, plan.by_parameter(arrays), strict=True):
        _check_parameter(plan.rule, parameter, operands)


def _check_parameter(rule: Rule, parameter: ParameterInputs, operands: Sequence[Any]) -> None:
    grad, (weight, *others) = operands[0], operands[parameter.read :]
    if not is_float(weight.dtype):
        raise MXNetError("only floating-point weights can be updated.", got=weight.dtype)
    if rule is group_adagrad and len(weight.shape) != 2:
        raise MXNetAssertionError("GroupAdaGrad needs 2-D weights.", got=f"shape {weight.shape}")
    shape = (*weight.shape[:1], *grad.shape[1:]) if parameter.is_lazy else grad.shape
    allowed = [weight.shape[:1], (*weight.shape[:1], 1)] if rule is group_adagrad else []
    if shape != weight.shape or any(x.shape not in (allowed or [shape]) for x in others):
        raise MXNetError(
            "the gradient and the state must fit the weight.",
            expected=f"shapes for a weight of {weight.shape}",
            got=f"a gradient of {shape} and a state of {[x.shape for x in others]}",
        )


def apply_rule(
    rule: Rule,
    flags: Flags,
    parameter: ParameterInputs,
    numbers: dict[str, Any],
    operands: Sequence[Array],
) -> list[Array]:
    """The new values of the arrays that one parameter's update writes."""
    stored = before = operands[parameter.read :]
    if parameter.is_lazy:
        rows = as_indices(operands[1])
        before = [x.at[rows].get(mode="clip", indices_are_sorted=True) for x in stored]
        numbers["whole"] = stored[parameter.has_master]
    weight = widened(before[parameter.has_master])
    proceed = numbers.pop(PROCEED, None)
    others = {name: numbers.pop(name) for name in ("key", "total") if name in numbers}
    h = Numbers({name: cast(x, weight.dtype) for name, x in numbers.items()}, **others)
    grad = cast(operands[0], weight.dtype)
    if LOSS_SCALE in h:
        grad /= h[LOSS_SCALE]
    state = tuple(cast(x, weight.dtype) for x in before[1 + parameter.has_master :])

    change, state = rule(weight, grad, state, h, **dict(flags))
    weight = bounded(weight + change, h)

    results = [weight] * (1 + parameter.has_master) + list(state)
    after = [cast(new, old.dtype) for new, old in zip(results, before, strict=True)]
    if proceed is not None:
        proceed = jnp.isfinite(proceed) & (proceed != 0)
        after = [jnp.where(proceed, *pair) for pair in zip(after, before, strict=True)]
    if not parameter.is_lazy:
        return after
    return [
        x.at[rows].set(new, mode="drop", indices_are_sorted=True)
        for x, new in zip(stored, after, strict=True)
    ]
