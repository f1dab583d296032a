"""Branches and loops.

A subgraph's variables are named by number: its own arguments first, and then the arrays around it that
it reads. Those are the node's last ``captured`` inputs.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from gluonish import numpy as np
from gluonish._arrays.control_flow import foreach
from gluonish.symbol._evaluation import evaluate_by_name
from gluonish.symbol._onnx.rules import lone, read, rule
from gluonish.symbol._onnx.shapes import constant


def _run(subgraph: Any, *arrays: Any) -> list[Any]:
    return evaluate_by_name(subgraph._ports, {str(i): x for i, x in enumerate(arrays)})


@rule("If", values="condition")
def _branch(condition: Any, *around: Any, subgraphs: Sequence[Any], captured: int) -> Any:
    """The subgraphs are in the order of their names: else, then."""
    return _run(subgraphs[bool(lone(condition))], *around)


@rule("Loop", values="limit condition")
def _loop(limit: Any, condition: Any, *rest: Any, subgraphs: Sequence[Any], captured: int) -> Any:
    count = len(rest) - captured
    states, rows, goes_on = list(rest[:count]), list[Any](), condition is None or lone(condition)
    while goes_on and (limit is None or len(rows) < lone(limit)):
        scalars = (len(rows), "int64"), (True, "bool")
        given = (constant(elements=[x], shape=(), dtype=dtype) for x, dtype in scalars)
        verdict, *results = _run(subgraphs[0], *given, *states, *rest[count:])
        states, goes_on = results[:count], condition is None or read(verdict).item()
        rows.append(results[count:])
    if not rows and len(subgraphs[0]._ports) > count + 1:
        raise ValueError("a loop that stacks results must take a step")
    return [*states, *(np.stack(column) for column in zip(*rows, strict=True))]


@rule("Scan")
def _scan(
    *inputs: Any,
    subgraphs: Sequence[Any],
    captured: int,
    num_scan_inputs: int,
    scan_input_axes: Sequence[int] = (),
    scan_input_directions: Sequence[int] = (),
    scan_output_axes: Sequence[int] = (),
    scan_output_directions: Sequence[int] = (),
) -> Any:
    own = len(inputs) - captured
    count = own - num_scan_inputs

    def body(rows: list[Any], states: list[Any]) -> Any:
        results = _run(subgraphs[0], *states, *rows, *inputs[own:])
        return results[count:], results[:count]

    def settings(arrays: Sequence[Any], *given: Sequence[int]) -> Any:
        return zip(arrays, *(x or [0] * len(arrays) for x in given), strict=True)

    sequences = [
        np.moveaxis(np.flip(x, axis) if is_reversed else x, axis, 0)
        for x, axis, is_reversed in settings(
            inputs[count:own], scan_input_axes, scan_input_directions
        )
    ]
    stacked, states = foreach(body, sequences, list(inputs[:count]), np.stack, ())
    return states + [
        np.moveaxis(np.flip(x, 0) if is_reversed else x, 0, axis)
        for x, axis, is_reversed in settings(stacked, scan_output_axes, scan_output_directions)
    ]
