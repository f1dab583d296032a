"""A model as a serialized ``jax.export.Exported``: StableHLO, with the weights inside."""

from __future__ import annotations

import importlib.util
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from gluonish._core.base import tuning
from gluonish._core.base.errors import UnsupportedError, missing_extra
from gluonish._core.base.files import PathLike, atomic_write
from gluonish._core.ir.array_type import ArrayType, array_type
from gluonish._core.ir.graph import CONSTANT, Node
from gluonish._core.ir.subnormals import flushing_error
from gluonish._core.runtime import backend
from gluonish._export.model import Model
from gluonish._export.wide_types import result_dtype
from gluonish._ops.common import available, cast

if importlib.util.find_spec("flatbuffers") is None:
    raise missing_extra("Export to StableHLO", "flatbuffers", "stablehlo")

PLATFORMS = ("cpu", "cuda", "tpu")
_MAX_BYTES = 2**31 - 2**24  # a flatbuffer's limit, less room for the program


def save(model: Model, file: PathLike) -> None:
    """Write ``file``, whose function takes the inputs in order, and then any random key."""
    graph = model.graph
    if any(node.call.holds_subnormals for node in graph.nodes):
        raise flushing_error(model.name)
    size = sum(port.type.bytes for port in model.weights)
    if size > _MAX_BYTES:
        raise UnsupportedError(
            f"{model.name} is too large for a StableHLO file.",
            expected="less than 2 GB of weights",
            got=f"{size / 2**30:.1f} GB",
            fix='use format="onnx", or export the function from functional() with jax.export',
        )
    weights = [weight.numpy() for weight in model.weights.values()]
    count = len(model.inputs)
    types = [port.type for port in (*model.inputs.values(), *filter(None, [model.key]))]
    # With 64-bit types off, JAX narrows the arguments of a call before the model sees them.
    keeps_types = available(np.int64) == np.int64 or any(x.dtype == np.float64 for x in types)
    taken = (
        types if keeps_types else [array_type(x.shape, available(x.dtype), x.device) for x in types]
    )
    returned = [port.type.dtype if keeps_types else result_dtype(port) for port in graph.outputs]

    def forward(*given: jax.Array) -> Any:
        given = tuple(cast(x, wanted.dtype) for x, wanted in zip(given, types, strict=True))
        results = graph.evaluate([*given[:count], *weights, *given[count:]])
        outputs = tuple(map(cast, results, returned))
        return outputs[0] if len(outputs) == 1 else outputs

    with jax.enable_x64(True):
        try:
            exported = _exported(forward, taken)
        except Exception:
            reasons = {node: why for node in graph.nodes if (why := _objection(node, model))}
            if not reasons:
                raise
            raise model.refusal("StableHLO", reasons) from None
    with atomic_write(file) as stream:
        stream.write(exported.serialize())


def _exported(function: Callable[..., Any], types: Sequence[ArrayType]) -> jax.export.Exported:
    arguments = [given.abstract() for given in types]
    with backend.tracing(), tuning.plain():  # whoever runs it has none of our XLA options
        return jax.export.export(jax.jit(function), platforms=PLATFORMS)(*arguments)


def _objection(node: Node, model: Model) -> str:
    """Why JAX cannot export this node, if it cannot."""
    if node.op is CONSTANT:
        return ""
    # The model's inputs come along, since JAX learns the dynamic dimensions from them.
    known = [port.type for port in model.inputs.values()]
    try:
        _exported(
            lambda *given: node.op.apply(given[len(known) :], node.attrs),
            [*known, *node.call.inputs],
        )
    except Exception as error:
        text = str(error).partition("\n")[0]
        return "it runs Python" if "callback" in text else text
    return ""
