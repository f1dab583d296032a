"""The table that ``Block.summary`` prints."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from gluonish._core.tracing import nests

if TYPE_CHECKING:
    from gluonish.gluon.block._block import Block
    from gluonish.gluon.parameter import Parameter

_WIDTH = 80


def summarize(root: Block, inputs: Sequence[Any]) -> str:
    """Run a block, and tabulate each layer's output shape and number of parameters."""
    rows = [("Input", _shapes(inputs), 0)]
    used: list[Parameter] = []

    def add_row(block: Block, _: Any, output: Any) -> None:
        own = list(block._reg_params.values())
        used.extend(own)
        rows.append((f"{type(block).__name__}-{len(rows)}", _shapes(output), _count(own)))

    with contextlib.ExitStack() as undo:
        for block in dict.fromkeys(block for _, block in root._walk()):
            if block._active:  # a replayed block runs no hooks
                undo.callback(setattr, block, "_active", True)
                block._active = False
            if not block._is_container:
                undo.enter_context(block.register_forward_hook(add_row))
        root(*inputs)

    total, unique = _count(used), _count(list(set(used)))
    trainable = _count([parameter for parameter in used if parameter.grad_req != "null"])
    line = "{:>20}  {:>42} {:>15}".format
    return "\n".join(
        [
            "-" * _WIDTH,
            line("Layer (type)", "Output Shape", "Param #"),
            "=" * _WIDTH,
            *(line(*row) for row in rows),
            "=" * _WIDTH,
            "Parameters in forward computation graph, duplicate included",
            f"   Total params: {total}",
            f"   Trainable params: {trainable}",
            f"   Non-trainable params: {total - trainable}",
            f"Shared params in forward computation graph: {total - unique}",
            f"Unique parameters in model: {unique}",
            "-" * _WIDTH,
        ]
    )


def _shapes(nest: Any) -> str:
    return ", ".join(str(array.shape) for array in nests.arrays_in(nest))


def _count(parameters: Sequence[Parameter]) -> int:
    return sum(math.prod(parameter.shape) for parameter in parameters)
