"""A model as a serialized ``jax.export.Exported``: StableHLO, with the weights inside."""

from __future__ import annotations

import importlib.util
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from gluonish._core import backend, tuning
from gluonish._core.array_type import ArrayType, array_type
from gluonish._core.errors import UnsupportedError, missing_extra
from gluonish._core.files import PathLike, atomic_write
from gluonish._core.graph import CONSTANT, Node
from gluonish._export.model import Model
from gluonish._ops.common import cast

if importlib.util.find_spec("flatbuffers") is None:
    raise missing_extra("Export to StableHLO", "flatbuffers", "stablehlo")

PLATFORMS = ("cpu", "cuda", "tpu")
_MAX_BYTES = 2**31 - 2**24  # a flatbuffer's limit, less room for the program


def save(model: Model, file: PathLike) -> None:
    """Write ``file``, whose function takes the inputs in order, and then any random key."""
    graph = model.graph
    size = sum(port.type.size * port.type.dtype.itemsize for port in model.weights)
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
    # Only a model that takes float64 asks its users to switch 64-bit types on.
    takes_doubles = any(given.dtype == np.float64 for given in types)
    inner = (port.type for node in graph.nodes for port in (*node.inputs, *node.outputs))
    needs_doubles = any(given.is_float and given.dtype == np.float64 for given in inner)

    def outwardly(dtype: Any) -> np.dtype:
        return np.dtype(dtype if takes_doubles or dtype.itemsize < 8 else f"{dtype.kind}4")

    def forward(*given: jax.Array) -> Any:
        given = tuple(cast(x, wanted.dtype) for x, wanted in zip(given, types, strict=True))
        results = graph.evaluate([*given[:count], *weights, *given[count:]])
        outputs = tuple(cast(y, outwardly(y.dtype)) for y in results)
        return outputs[0] if len(outputs) == 1 else outputs

    with jax.enable_x64(takes_doubles or needs_doubles):
        try:
            exported = _exported(
                forward, [array_type(x.shape, outwardly(x.dtype), x.device) for x in types]
            )
        except Exception:
            reasons = {node: why for node in graph.nodes if (why := _objection(node, model))}
            if not reasons:
                raise
            raise model.refusal("StableHLO", reasons) from None
    with atomic_write(file) as stream:
        stream.write(exported.serialize())


def _exported(function: Callable[..., Any], types: Sequence[ArrayType]) -> jax.export.Exported:
    arguments = [
        None
        if x is None
        else jax.ShapeDtypeStruct(
            x.shape, jax.dtypes.canonicalize_dtype(x.dtype), weak_type=x.weak_type
        )
        for x in (given.abstract() for given in types)
    ]
    with backend.tracing(), tuning.plain():  # whoever runs it has none of our XLA options
        return jax.export.export(jax.jit(function), platforms=PLATFORMS)(*arguments)


def _objection(node: Node, model: Model) -> str:
    """Why JAX cannot export this node, if it cannot."""
    if node.op is CONSTANT:
        return ""
    # The model's inputs come along, since JAX learns the free sizes from them.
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
