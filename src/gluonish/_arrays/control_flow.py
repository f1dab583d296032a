"""``foreach``, ``while_loop`` and ``cond``: Python's own when imperative, one operator when traced."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gluonish._arrays.base import filled
from gluonish._arrays.subgraphs import Signature, Subgraphs, signature_of
from gluonish._core.base.errors import MXNetAssertionError, MXNetError, MXNetValueError
from gluonish._core.base.state import thread
from gluonish._core.ir.array_type import Shape, array_type
from gluonish._core.tracing import nests
from gluonish._core.tracing.array import Array, default_kind
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops import control_flow as ops

Stack = Callable[[list[Any]], Any]  # joins arrays along a new first axis


def _as_lists(nest: Any) -> Any:
    return [_as_lists(item) for item in nest] if type(nest) in (list, tuple) else nest


def _flatten(nest: Any, what: str) -> tuple[list[Any], nests.Structure]:
    """The arrays of a nest that holds nothing else, and its structure with tuples as lists."""
    for leaf in nests.leaves(nest):
        if not isinstance(leaf, Array):
            raise MXNetAssertionError(
                f"{what} must be an array, or nested lists of arrays.", got=type(leaf).__name__
            )
    arrays: list[Any] = []
    structure = nests.flatten(_as_lists(nest), arrays)
    return arrays, structure


def _rebuild(structure: nests.Structure, arrays: Sequence[Any]) -> Any:
    return nests.unflatten(structure, iter(arrays))


def _types(signature: Signature) -> list[Any]:
    return [(given.shape, given.dtype) for _, given in signature]


def _describe(signature: Signature) -> str:
    return ", ".join(repr(given) for _, given in signature) or "no arrays"


class _Steps:
    """Reads what each step of a loop returns, and puts the loop's results together."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._seen: Signature | None = None
        self._outputs: nests.Structure = _flatten([], "")[1]
        self._states: nests.Structure = None
        self._rows: list[list[Any]] = []

    def read(self, returned: Any) -> tuple[list[Any], list[Any]]:
        """The flat outputs and states of one step."""
        if not isinstance(returned, list | tuple) or len(returned) != 2:
            raise MXNetValueError(
                f"{self._name}: a step must return a pair.",
                expected="(outputs, new states)",
                got=type(returned).__name__,
                fix="return [] for whichever there is none of",
            )
        parts: list[Any] = [[] if part is None else part for part in returned]
        outputs, self._outputs = _flatten(parts[0], f"{self._name}: a step's outputs")
        states, self._states = _flatten(parts[1], f"{self._name}: a step's states")
        found = signature_of(outputs)
        if self._seen is not None and _types(found) != _types(self._seen):
            raise MXNetValueError(
                f"{self._name}: the outputs of all steps must be alike, to be stacked.",
                expected=_describe(self._seen),
                got=_describe(found),
            )
        self._seen = found
        return outputs, states

    def keep(self, returned: Any) -> list[Any]:
        """Remember the outputs of a step that ran, and give its flat states."""
        outputs, states = self.read(returned)
        self._rows.append([x.copy() for x in outputs])  # a later step may write to them
        return states

    def stacked(self, stack: Stack) -> Any:
        """The remembered outputs, each joined over the steps."""
        columns = zip(*self._rows, strict=True)
        return _rebuild(self._outputs, [stack(list(column)) for column in columns])

    def traced(self, returned: Any, before: Sequence[Array]) -> list[Any]:
        """The flat results of a traced step, whose states must keep their types."""
        outputs, states = self.read(returned)
        if _types(signature_of(states)) != _types(signature_of(before)):
            raise MXNetError(
                f"{self._name}: in a compiled loop the states must keep their shapes and dtypes.",
                expected=_describe(signature_of(before)),
                got=_describe(signature_of(states)),
                fix="make the initial states like those that a step returns",
            )
        return [*outputs, *states]

    def results(self, arrays: list[Any]) -> tuple[Any, Any]:
        """The outputs and final states of a compiled loop, nested as a step returns them."""
        items = iter(arrays)
        return nests.unflatten(self._outputs, items), nests.unflatten(self._states, items)


def foreach(
    body: Callable[[Any, Any], Any], data: Any, init_states: Any, stack: Stack, element_shape: Shape
) -> tuple[Any, Any]:
    """Run ``body(slice, states)`` along the first axis. A vector's slices have ``element_shape``."""
    sequences, data_structure = _flatten(data, "foreach: data")
    states, state_structure = _flatten(init_states, "foreach: init_states")
    shapes = [x.shape for x in sequences]
    if not shapes or not all(shape and shape[0] == shapes[0][0] for shape in shapes):
        raise MXNetValueError(
            "foreach: data must be one or more arrays with first axes of the same length.",
            got=f"shapes {shapes}",
        )
    length, steps = shapes[0][0], _Steps("foreach")
    if thread.state.capture is None and length:
        if element_shape:
            sequences = [x if x.ndim > 1 else x[:, None] for x in sequences]
        current = init_states
        for slices in zip(*sequences, strict=True):
            returned = body(_rebuild(data_structure, slices), current)
            steps.keep(returned)
            current = returned[1]
        return steps.stacked(stack), _as_lists(current)

    def step(*arrays: Array) -> list[Any]:
        rows, before = arrays[: len(sequences)], arrays[len(sequences) :]
        returned = body(_rebuild(data_structure, rows), _rebuild(state_structure, before))
        return steps.traced(returned, before)

    row_signature = [
        (kind, array_type(whole.shape[1:] or element_shape, whole.dtype, whole.device))
        for kind, whole in signature_of(sequences)
    ]
    subgraphs = Subgraphs(sequences[0].device)
    returned = subgraphs.trace(step, [*row_signature, *signature_of(states)])
    attrs = {"sequences": len(sequences), "steps": length, "element_shape": element_shape}
    return steps.results(subgraphs.call(ops.FOREACH, [*sequences, *states], returned, **attrs))


def _checked_condition(verdict: Any, name: str) -> Any:
    if isinstance(verdict, Array) and verdict._type.size != 1:
        raise MXNetValueError(
            f"{name}: the condition must have one element.",
            got=f"shape {verdict._type.shape}",
            fix="reduce it, as with any() or all()",
        )
    return verdict


def _iteration_limit(max_iterations: Any) -> int:
    if isinstance(max_iterations, Array):
        max_iterations = int(max_iterations.item())  # type: ignore[attr-defined]
    if not hasattr(max_iterations, "__index__") or operator.index(max_iterations) < 0:
        raise MXNetValueError(
            "while_loop: max_iterations is required, since it is the length of the outputs.",
            expected="an integer, 0 or more",
            got=repr(max_iterations),
        )
    return operator.index(max_iterations)


def while_loop(
    cond: Callable[..., Any],
    func: Callable[..., Any],
    loop_vars: Any,
    max_iterations: Any,
    stack: Stack,
    *,
    always_outputs: bool,
) -> tuple[Any, Any]:
    """Run ``func(*loop_vars)`` while ``cond(*loop_vars)``; zeros pad the outputs to the limit.

    Unless ``always_outputs``, an imperative loop that never steps gives ``[]`` as its outputs.
    """
    limit, steps = _iteration_limit(max_iterations), _Steps("while_loop")
    states, structure = _flatten(loop_vars, "while_loop: loop_vars")
    if not states:
        raise MXNetValueError("while_loop: there must be at least one loop variable.")

    def call(function: Callable[..., Any], arrays: Sequence[Any]) -> Any:
        nest = _rebuild(structure, arrays)
        return function(*nest) if isinstance(nest, list | tuple) else function(nest)

    def padded(rows: list[Any]) -> Any:
        return invoke(ops.PAD_STEPS, stack(rows), steps=limit)

    if thread.state.capture is None:
        current, count = states, 0
        while count < limit and _checked_condition(call(cond, current), "while_loop"):
            current, count = steps.keep(call(func, current)), count + 1
            if len(current) != len(states):
                raise MXNetValueError(
                    "while_loop: a step must return as many loop variables as it got.",
                    expected=len(states),
                    got=len(current),
                )
        if count or not always_outputs:
            return steps.stacked(padded), _rebuild(structure, current)

    def test(*arrays: Array) -> list[Any]:
        verdict = _checked_condition(call(cond, arrays), "while_loop")
        if not isinstance(verdict, Array):
            verdict = filled(default_kind(), (), bool(verdict), np.dtype(bool), states[0].device)
        return [verdict]

    subgraphs, signature = Subgraphs(states[0].device), signature_of(states)
    subgraphs.trace(test, signature)
    returned = subgraphs.trace(lambda *xs: steps.traced(call(func, xs), xs), signature)
    attrs = {"steps": limit, "differentiable": thread.state.recording}
    results = subgraphs.call(ops.WHILE_LOOP, states, returned, **attrs)
    return steps.results(results)[0], _rebuild(structure, results[-len(states) :])


def cond(pred: Any, then_func: Callable[[], Any], else_func: Callable[[], Any]) -> Any:
    """``then_func()`` if ``pred``, and otherwise ``else_func()``."""
    _checked_condition(pred, "cond")
    if thread.state.capture is None or not isinstance(pred, Array):
        return _as_lists(then_func() if pred else else_func())
    structures = []

    def branch(function: Callable[[], Any]) -> list[Any]:
        arrays, structure = _flatten(function(), "cond: a branch's result")
        structures.append(structure)
        return arrays

    subgraphs = Subgraphs(pred._type.device)
    first = subgraphs.trace(lambda: branch(then_func), [])
    second = subgraphs.trace(lambda: branch(else_func), [])
    if _types(first) != _types(second):
        raise MXNetError(
            "cond: compiled branches must give arrays of the same shapes and dtypes.",
            expected=f"{_describe(first)}, as then_func gives",
            got=f"{_describe(second)} from else_func",
        )
    return _rebuild(structures[0], subgraphs.call(ops.COND, [pred], first))
