"""Operators over traced subgraphs: loops, branches and derivatives that users define.

A subgraph is traced for its own input types, so these are not registered by name. Each takes its
own arguments and then a closure: the arrays from outside that its subgraphs use. After its results
it returns the new values of those inputs that a subgraph writes, such as running statistics.
"""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gluonish._core.base.errors import MXNetError, UnsupportedError
from gluonish._core.ir import checks
from gluonish._core.ir.array_type import ArrayType, array_type
from gluonish._core.ir.call import Call
from gluonish._core.ir.lowering import BLOCK, Captured
from gluonish._core.ir.random_bits import as_key
from gluonish._core.ir.registry import Attrs, Op
from gluonish._core.ir.reuse import reader
from gluonish._core.runtime.device import Device

Arrays = Sequence[jax.Array]
Updates = dict[int, Any]  # new values, by position in the closure
_STATUS = -1  # where the updates carry the status of the subgraphs' checks, if they have any


@dataclasses.dataclass(eq=False, repr=False)
class Subgraph:
    """A traced function of ``arity`` arguments and of the closure's arrays at ``slots``."""

    captured: Captured
    arity: int
    slots: Sequence[int]
    platform: str

    def __post_init__(self) -> None:
        self.draws, self.holds_subnormals = self.captured.draws, self.captured.holds_subnormals
        self.written = [self.slots[i - self.arity] for i in self.captured.writes if i >= self.arity]

    @property
    def results(self) -> list[ArrayType]:
        """The types of what the function returns."""
        return self.captured.outputs[: len(self.captured.outputs) - len(self.captured.writes)]

    def sources(self, arguments: int) -> list[int]:
        """Where each of its inputs starts among those of an operator with so many arguments."""
        return [*range(self.arity), *(arguments + slot for slot in self.slots)]

    def as_call(self, device: Device) -> Call:
        """The call that runs it as a block, on its arguments and the arrays at its ``slots``."""
        attrs = {"captured": self.captured, "platform": self.platform}
        return Call(BLOCK, attrs, self.captured.inputs[: self.arity + len(self.slots)], device)

    def __call__(
        self, arguments: Arrays, closure: Arrays, key: Any, updates: Updates | None = None
    ) -> tuple[list[jax.Array], Updates]:
        """Its results, and ``updates`` with its own writes to the closure added."""
        updates = updates or {}
        inputs = [*arguments, *(updates.get(slot, closure[slot]) for slot in self.slots)]
        run = functools.partial(BLOCK, captured=self.captured, platform=self.platform)
        outputs, status = checks.nested(lambda: run(*inputs, key=key if self.draws else None))
        if _STATUS in updates:
            updates = {**updates, _STATUS: checks.first_of(updates[_STATUS], status)}
        results = len(outputs) - len(self.captured.writes)
        finals = outputs[len(outputs) - len(self.written) :]
        return outputs[:results], {**updates, **dict(zip(self.written, finals, strict=True))}


def _written(subgraphs: Sequence[Subgraph]) -> list[int]:
    return sorted({slot for subgraph in subgraphs for slot in subgraph.written})


def _writes(attrs: Attrs) -> list[int]:
    return [attrs["arguments"] + slot for slot in _written(attrs["subgraphs"])]


def _draws(attrs: Attrs) -> int:
    # An export's symbolic length has no count, so such a loop sets aside keys for very many steps.
    steps = attrs.get("steps", 1)
    return sum(part.draws for part in attrs["subgraphs"]) * (
        steps if isinstance(steps, int) else 2**16
    )


def _types(inputs: Sequence[ArrayType], attrs: Attrs) -> list[ArrayType]:
    """The outputs' types. A loop stacks those results of its body that are not states."""
    body = attrs["subgraphs"][-1 if "steps" in attrs else 0]
    results = body.results[: attrs.get("outputs")]
    stacked = len(results) - body.arity + attrs.get("sequences", 0) if "steps" in attrs else 0
    return [
        array_type(
            (attrs["steps"], *x.shape) if i < stacked else x.shape, x.dtype, inputs[0].device
        )
        for i, x in enumerate([*results, *(inputs[i] for i in _writes(attrs))])
    ]


def _operator(name: str, function: Any) -> Op:
    def apply(*inputs: Any, subgraphs: Any, arguments: int, key: Any = None, **attrs: Any) -> Any:
        given, closure = list(inputs[:arguments]), list(inputs[arguments:])
        updates = {slot: closure[slot] for slot in _written(subgraphs)}
        if checks.is_collecting() and any(part.captured.is_checked for part in subgraphs):
            updates[_STATUS] = checks.PASSED
        results, updates = function(given, closure, updates, key, *subgraphs, **attrs)
        checks.merge(updates.pop(_STATUS, None))
        return [*results, *(updates[slot] for slot in sorted(updates))]

    return Op(name, apply, draws=_draws, writes=_writes, keeps_residuals=True, infer=_types)


def _later(key: Any, by: Any) -> Any:
    """The key that a Python loop would have reached after so many draws."""
    if key is None:
        return None
    data = jax.random.key_data(key).at[1].add(jnp.asarray(by).astype(np.uint32))
    return as_key(data)


def _foreach(
    given: Arrays,
    closure: Arrays,
    updates: Updates,
    key: Any,
    body: Subgraph,
    *,
    sequences: int,
    steps: Any,
    element_shape: tuple[int, ...],
) -> tuple[Arrays, Updates]:
    readers = list(map(reader, closure))

    def step(carry: Any, rows: Arrays) -> Any:
        count, states, updates = carry
        rows = [row if row.ndim else row.reshape(element_shape) for row in rows]
        results, updates = body(
            [*rows, *states], [read() for read in readers], _later(key, count * body.draws), updates
        )
        outputs = len(results) - len(states)
        return (count + 1, results[outputs:], updates), results[:outputs]

    start = (jnp.int32(0), given[sequences:], updates)
    (_, states, updates), outputs = jax.lax.scan(step, start, given[:sequences])
    return [*outputs, *states], updates


def _while_loop(
    given: Arrays,
    closure: Arrays,
    updates: Updates,
    key: Any,
    test: Subgraph,
    body: Subgraph,
    *,
    steps: int,
    differentiable: bool,
) -> tuple[Arrays, Updates]:
    draws, readers = test.draws + body.draws, list(map(reader, closure))

    def tested(count: Any, states: Arrays, updates: Updates) -> Any:
        (verdict,), updates = test(states, closure, _later(key, count * draws), updates)
        return count, (verdict.reshape(()) != 0) & (count < steps), states, updates

    def step(carry: Any) -> Any:
        count, _, states, updates = carry
        results, updates = body(
            states, [read() for read in readers], _later(key, count * draws + test.draws), updates
        )
        outputs = len(results) - len(states)
        return tested(count + 1, results[outputs:], updates), results[:outputs]

    start = tested(jnp.int32(0), given, updates)
    blanks = [jnp.zeros(x.shape, x.dtype) for x in jax.eval_shape(step, start)[1]]
    if differentiable or not steps:
        # JAX cannot reverse a loop of unknown length, so this one idles through the spare steps.
        # The checkpoint keeps the closure's weights from being saved once for every step.
        @jax.checkpoint
        def step_or_idle(carry: Any, _: None) -> Any:
            return jax.lax.cond(carry[1], step, lambda carry: (carry, blanks), carry)

        final, outputs = jax.lax.scan(step_or_idle, start, None, length=steps)
    else:

        def step_and_store(progress: Any) -> Any:
            before, buffers = progress
            after, rows = step(before)
            return after, [x.at[before[0]].set(row) for x, row in zip(buffers, rows, strict=True)]

        buffers = [jnp.zeros((steps, *x.shape), x.dtype) for x in blanks]
        final, outputs = jax.lax.while_loop(lambda p: p[0][1], step_and_store, (start, buffers))
    return [*outputs, *final[2]], final[3]


def _cond(
    given: Arrays, closure: Arrays, updates: Updates, key: Any, then: Subgraph, otherwise: Subgraph
) -> tuple[Arrays, Updates]:
    return jax.lax.cond(
        given[0].reshape(()) != 0,
        lambda: then([], closure, key, updates),
        lambda: otherwise([], closure, key, updates),
    )


def no_second_derivative() -> MXNetError:
    """The error for differentiating the ``backward`` of an ``autograd.Function``."""
    return UnsupportedError(
        "the gradient of an autograd.Function cannot be differentiated again.",
        fix="write the function with ordinary operators, using detach() to shape its gradient",
    )


def _refuse(*operands: Any) -> Any:
    raise no_second_derivative()


def _custom_function(
    given: Arrays,
    closure: Arrays,
    updates: Updates,
    key: Any,
    forward: Subgraph,
    backward: Subgraph,
    *,
    outputs: int,
) -> tuple[Arrays, Updates]:
    """``forward`` returns its outputs and then the closure of ``backward``."""

    def run_forward(given: Arrays, closure: Arrays, key: Any) -> Any:
        results, written = forward(given, closure, key)
        return (results[:outputs], written), (given, results[outputs:], key)

    # The inputs are operands, so that a second derivative by them is refused instead of being 0.
    @jax.custom_jvp
    def run_backward(given: Arrays, saved: Arrays, key: Any, cotangents: Arrays) -> Any:
        return backward(cotangents, saved, _later(key, forward.draws))[0]

    def pull(residuals: Any, cotangents: Any) -> Any:
        filled = [
            jnp.zeros(x.shape, like.dtype) if x.dtype == jax.dtypes.float0 else x
            for x, like in zip(cotangents[0], output_types, strict=True)
        ]
        gradients = zip(run_backward(*residuals, filled), residuals[0], strict=True)
        return (
            [g if jnp.issubdtype(x.dtype, jnp.floating) else None for g, x in gradients],
            None,
            None,
        )

    output_types = jax.eval_shape(run_forward, given, closure, key)[0][0]
    run_backward.defjvp(_refuse)
    function = jax.custom_vjp(lambda *operands: run_forward(*operands)[0])
    function.defvjp(run_forward, pull)
    results, written = function(given, closure, key)
    if _STATUS in updates:  # JAX traces ``run_forward`` again later, when nobody collects
        written[_STATUS] = forward(given, closure, key, updates)[1][_STATUS]
    return results, written


def _pad_steps(rows: jax.Array, *, steps: int) -> jax.Array:
    return jnp.concatenate([rows, jnp.zeros((steps - len(rows), *rows.shape[1:]), rows.dtype)])


PAD_STEPS = Op("_pad_steps", _pad_steps)
FOREACH = _operator("_foreach", _foreach)
WHILE_LOOP = _operator("_while_loop", _while_loop)
COND = _operator("_cond", _cond)
CUSTOM_FUNCTION = _operator("_custom_function", _custom_function)
