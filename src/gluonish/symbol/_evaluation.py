"""Running a graph of steps on arrays, real or traced."""

from __future__ import annotations

import collections
from collections.abc import Mapping, Sequence
from typing import Any

from gluonish._core.base.errors import MXNetError
from gluonish._core.ir.graph import Port
from gluonish._core.runtime.device import current_device
from gluonish.symbol._inference import Inference, closed, open_shape_of
from gluonish.symbol._shape_rules import is_known
from gluonish.symbol._steps import Step, in_order


def evaluate(outputs: Sequence[Port], given: Mapping[Port, Any]) -> list[Any]:
    """The arrays at ``outputs``, given those of all variables."""
    steps = in_order(outputs)
    values = dict(given)
    readers = collections.Counter(port for step in steps for port in step.inputs)
    readers.update(outputs)
    overrides = _inferred_attributes(steps, values)
    with next((x.device for x in values.values()), current_device()):
        for step in steps:
            if step.is_variable:
                continue
            results = step.run([values[port] for port in step.inputs], **overrides.get(step, {}))
            values.update(zip(step.outputs, results, strict=False))
            for port in step.inputs:  # what nobody will read again need not outlive its program
                readers[port] -= 1
                if not readers[port]:
                    del values[port]
    return [values[port] for port in outputs]


def _inferred_attributes(steps: Sequence[Step], values: Mapping[Port, Any]) -> dict[Step, Any]:
    """The shapes of the steps that left theirs open, as first states leave the batch size."""
    waiting = [step for step in steps if open_shape_of(step.op.name, step.attrs) is not None]
    if not waiting:
        return {}
    inference = Inference.from_arrays(steps, values)
    overrides = {}
    for step in waiting:
        shape: Any = inference.shape(Port(step))
        if is_known(shape):
            overrides[step] = closed(step, shape)
        elif "__layout__" in step.notes or step.op.name == "_arange":
            raise MXNetError(
                "a shape cannot be inferred.",
                got=inference.unresolved([Port(step)])[0],
                fix="give all its sizes, such as the batch_size of begin_state()",
            )
    return overrides
