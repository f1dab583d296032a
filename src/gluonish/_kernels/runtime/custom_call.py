"""XLA's side of a kernel: its custom call, and the handler that reads that call's frame.

Each call takes a baton as its last operand, and gives one as its last result. XLA would otherwise run
independent kernels at once on threads of its own, which would wait for our pool and take its cores.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from gluonish._core.base.jax_internals import mlir
from gluonish._core.runtime import compiler
from gluonish._kernels.language.control import Var, local, loop
from gluonish._kernels.language.module import defining
from gluonish._kernels.language.values import Pointer, call, when

# Positions in the structures of XLA's c_api.h, in words. They hold throughout its major version 0.
_EXTENSION, _API, _ARGUMENTS, _RESULTS, _ATTRIBUTES = 1, 2, 5, 10, 15  # of a frame
_COUNT, _ITEMS, _ATTRIBUTE_ITEMS = 2, 4, 5  # of those three lists
_BUFFER_DATA, _ARRAY_DATA = 3, 2
_EXTENSION_TYPE, _METADATA, _IS_METADATA = 1, 3, 1
_METADATA_VERSION, _API_VERSION = 3, 4

_BATON = np.zeros((), np.int8)


def lowered(
    context: Any, name: str, inputs: Sequence[Any], numbers: Sequence[int], aliases: dict[int, int]
) -> Sequence[Any]:
    """The results of a kernel's custom call, in the StableHLO that JAX is writing."""
    baton = jax.core.ShapedArray((), _BATON.dtype)
    context = context.replace(
        avals_in=[*context.avals_in, baton], avals_out=[*context.avals_out, baton]
    )
    lowering = jax.ffi.ffi_lowering(name, operand_output_aliases=aliases)
    operands = *inputs, mlir.ir_constant(_BATON)
    return list(lowering(context, *operands, numbers=np.array(numbers, np.int64)))[:-1]


def _order_calls(module: Any) -> None:
    """On a mesh they stay as they are, since XLA cannot repeat a side effect on each device."""
    if module.attributes["mhlo.num_partitions"].value == 1:
        _pass_batons(module, mlir.ir.BoolAttr.get(True, module.context))


def _pass_batons(operation: Any, true: Any) -> None:
    """Have each kernel's call wait for the one before it in its block."""
    for block in (block for region in operation.regions for block in region):
        baton = None
        for inner in (view.operation for view in block):
            if inner.name != "stablehlo.custom_call":
                _pass_batons(inner, true)
            elif inner.attributes["call_target_name"].value.startswith("gluonish_"):
                # Or XLA would try to fuse it, in time that is cubic in the arrays that it overwrites.
                inner.attributes["has_side_effect"] = true
                if baton is not None:
                    inner.operands[len(inner.operands) - 1] = baton
                baton = inner.results[len(inner.results) - 1]


compiler.EDITS["@gluonish_"] = _order_calls


def define() -> None:
    """Write ``SELF_from_xla(frame, kernel)``. The call's one attribute is the kernel's numbers."""
    with defining("SELF_from_xla", ["ptr", "ptr"]):
        frame, asks_for_version = Pointer("%0", "ptr"), Var(False)
        extension = _follow(frame, _EXTENSION)
        with when(extension.address != 0):
            asks_for_version.value = (extension + _EXTENSION_TYPE).of("i32").item() == _IS_METADATA
        with when(asks_for_version.value):
            minor = (_follow(frame, _API) + _API_VERSION).of("i32").item(1)
            version = (_follow(extension, _METADATA) + _METADATA_VERSION).of("i32")
            version.put(0, 0)
            version.put(1, minor)
        with when(~asks_for_version.value):
            _launch(frame, Pointer("%1"))


def _launch(frame: Pointer, kernel: Pointer) -> None:
    inputs, outputs = (frame.of("i64").item(part + _COUNT) - 1 for part in (_ARGUMENTS, _RESULTS))
    buffers = local(inputs + outputs, "ptr")
    for part, first, count in ((_ARGUMENTS, 0, inputs), (_RESULTS, inputs, outputs)):
        for i in loop(count):
            buffers.put(first + i, _follow(frame, part + _ITEMS, i, _BUFFER_DATA))
    numbers = _follow(frame, _ATTRIBUTES + _ATTRIBUTE_ITEMS, 0, _ARRAY_DATA).of("i64")
    call("SELF_launch", kernel, buffers, numbers)


def _follow(structure: Pointer, *fields: object) -> Pointer:
    for field in fields:
        structure = structure.item(field).of("ptr")
    return structure
