"""Showing a callback the arrays that pass through each node, under MXNet's names for them."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from gluonish._arrays.handles import lending
from gluonish._core.base.state import scope, thread
from gluonish._core.tracing import backward
from gluonish.symbol._evaluation import Runner
from gluonish.symbol._nodes import SymbolNode, node_of
from gluonish.symbol._operators import Operator

Callback = Callable[[str, Any], Any]

# MXNet names the one input of most operators ``input0``, and that of most layers ``data``.
_NAMED_FUNCTIONS = {"tile", "squeeze", "repeat", "reverse", "one_hot"}
_UNNAMED_LAYERS = {"Activation", "BlockGrad", "Cast", "Flatten", "Reshape", "SoftmaxActivation"}
# Their gradients are named after their inputs, and all others' are numbered.
_NAMED_GRADIENTS = {
    *("InstanceNorm", "L2Normalization", "MakeLoss", "Pad", "SliceChannel", "SwapAxis"),
    *("SequenceLast", "SequenceMask", "SequenceReverse"),
}


def monitored(
    callback: Callback,
    monitor_all: bool = False,
    run: Runner = SymbolNode.run,
    *,
    variables: bool = True,
    gradients: bool = True,
) -> Runner:
    """A runner for ``evaluate`` that calls ``callback(name, array)`` with each node's outputs.

    Args:
        monitor_all: report each node's inputs too, before its outputs.
        run: what runs the node.
        variables: report an input that is a variable under the variable's own name as well.
        gradients: report the gradients of each node's inputs, as the backward pass finds them.
    """

    def report(name: str, array: Any) -> None:
        with scope(recording=False), lending(shown := array.copy()):
            callback(name, shown)

    def run_and_report(node: SymbolNode, arrays: Sequence[Any], **overrides: Any) -> list[Any]:
        if monitor_all:
            for port, role, x in zip(node.inputs, _input_names(node), arrays, strict=True):
                if variables and node_of(port).is_variable:
                    report(node_of(port).name, x)
                report(f"{node.name}_{role}", x)
        if gradients and thread.state.recording:
            arrays = _tapped(arrays, list(_gradient_names(node)), report)
        if "output_mean_var" in getattr(node.op, "parameters", ()):
            overrides["output_mean_var"] = True
        results = run(node, arrays, **overrides)
        roles = node.op.output_names({**node.attrs, **overrides}, len(results))  # type: ignore[attr-defined]
        for role, result in zip(roles, results, strict=False):
            report(f"{node.name}_{role}", result)
        return results[: node.count]

    return run_and_report


def _input_names(node: SymbolNode) -> Sequence[str]:
    op, count = node.op, len(node.inputs)
    if not isinstance(op, Operator):
        return [f"input{i}" for i in range(count)]
    if op.is_variadic:
        return [f"arg{i}" for i in range(count)]
    is_layer = op.name[0].isupper() and op.name not in _UNNAMED_LAYERS
    is_named = is_layer or op.name in _NAMED_FUNCTIONS or len(op.possible_inputs) > 1
    return op.input_names(node.attrs) if is_named or "softm" in op.name else ["input0"][:count]


def _gradient_names(node: SymbolNode) -> Iterator[str]:
    count = len(node.inputs) - len(node.op.state_positions(node.attrs))  # type: ignore[attr-defined]
    for i, role in enumerate(_input_names(node)[:count]):
        if node.op.name not in _NAMED_GRADIENTS:
            role = "output" if count == 1 else f"output{i}"
        yield f"{node.name}_backward_{role}"


def _tapped(arrays: Sequence[Any], names: Sequence[str], report: Callback) -> list[Any]:
    """The arrays, with copies that report their gradients in place of those that have any."""

    def pullback(name: str, grads: list[Any]) -> list[Any]:
        report(name, grads[0])
        return grads

    tapped = list(arrays)
    for i, name in reversed(list(enumerate(names))):  # the backward pass takes the last first
        if arrays[i]._read().is_tracked:
            with scope(recording=False):
                tapped[i] = arrays[i].copy()
            backward.record_custom([arrays[i]], [tapped[i]], functools.partial(pullback, name))
    return tapped
