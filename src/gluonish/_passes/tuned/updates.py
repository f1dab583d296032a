"""The optimizers' operator on kernels, for rules that treat each element alone, given some norms."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from jax import Array

from gluonish._core.ir.registry import Op
from gluonish._kernels.arrays.updates import Number, Parameter, summed, updated, updated_rows
from gluonish._kernels.language import is_elementwise
from gluonish._kernels.runtime import only_if
from gluonish._ops.updates.batch import Flags, ParameterInputs, Plan, apply_rule, update
from gluonish._ops.updates.rules import NORMS, POOLING, RANDOM, Rule


@dataclasses.dataclass(frozen=True)
class Step:
    """A rule as a function of single numbers.

    They are a gradient, a weight, its state, those named, and the squares of the rule's norms. It gives
    the new weight and state, or if it ``measures``, this element's terms of those squares.
    """

    rule: Rule
    flags: Flags
    states: int
    names: tuple[str, ...]
    measures: bool = False

    @classmethod
    def of(cls, plan: Plan) -> Step:
        names = tuple(sorted({*plan.shared, *plan.own, *plan.live}))
        return cls(plan.rule, plan.flags, plan.parameters[0].states, names)

    def __call__(self, *operands: Array) -> list[Array]:
        arrays, numbers = operands[: 2 + self.states], iter(operands[2 + self.states :])
        terms: list[Array] = []

        def total(term: Array) -> Array:
            terms.append(term)
            return next(numbers)

        named = {**dict(zip(self.names, numbers, strict=False)), "total": total}
        parameter = ParameterInputs(is_lazy=False, has_master=False, states=self.states)
        results = apply_rule(self.rule, self.flags, parameter, named, arrays)
        return terms if self.measures else results


@functools.lru_cache(maxsize=256)
def has_kernel(plan: Plan) -> bool:
    """Whether one ``Step`` serves all of a plan's parameters, and kernels can compute it."""
    step, (norms, _) = Step.of(plan), NORMS.get(plan.rule, (0, 0))
    is_uniform = all(not x.has_master and x.states == step.states for x in plan.parameters)
    pools = not norms or any(x.is_lazy for x in plan.parameters)
    if not is_uniform or plan.rule in RANDOM or (plan.rule in POOLING and pools):
        return False
    return is_elementwise(step, 2 + step.states + len(step.names) + norms)


def _numbers(plan: Plan, table: Array, live: Sequence[Array]) -> dict[str, Number]:
    found = {name: Number(table, i, 0) for i, name in enumerate(plan.shared)}
    for name, x in zip(plan.live, live, strict=False):
        found[name] = Number(
            x if x.dtype == np.float32 else x.astype(np.float32), 0, int(x.size > 1)
        )
    for i, name in enumerate(plan.own):
        found[name] = Number(table, len(plan.shared) + i * len(plan.parameters), 1)
    return found


def _squares(
    step: Step, parameters: list[Parameter], numbers: list[Number], table: Array
) -> list[Number]:
    """The squares of a rule's norms. Each pass settles those that depend only on settled ones."""
    count, passes = NORMS[step.rule]
    squares, measure = [Number(table, 0, 0)] * count, dataclasses.replace(step, measures=True)
    for _ in range(passes):
        totals = summed(measure, parameters, [*numbers, *squares], count)
        squares = [Number(totals, i, count) for i in range(count)]
    return squares


def _update(table: Array, *arrays: Any, plan: Plan) -> list[Array]:
    step, inputs = Step.of(plan), plan.by_parameter(arrays)
    numbers = [*map(_numbers(plan, table, arrays).__getitem__, step.names)]
    results, dense = {}, []
    with only_if(arrays[-1]):
        for i, (kind, own) in enumerate(zip(plan.parameters, inputs, strict=True)):
            parameter = Parameter(i, own[0], own[kind.read :])
            if kind.is_lazy:
                results[i] = updated_rows(step, parameter, own[1], numbers)
            else:
                dense.append(parameter)
        if plan.rule in NORMS:
            numbers += _squares(step, dense, numbers, table)
        if dense:
            results.update(zip([x.i for x in dense], updated(step, dense, numbers), strict=True))
    return [x for i in sorted(results) for x in results[i]]


# It takes the plain operator's inputs, and then a guard or None.
update_on_cpu = Op("_optimizer_update_on_cpu", _update, writes=update.writes)
