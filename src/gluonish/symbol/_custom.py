"""``Custom`` as an operator of nodes: its ``CustomOpProp`` names its inputs and infers its shapes."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import Any

from gluonish import ndarray as nd
from gluonish._arrays.custom_operator import Description, describe
from gluonish._core.base.state import thread
from gluonish._core.ir.array_type import array_type
from gluonish._core.ir.registry import Attrs
from gluonish._ops.partial_shapes import is_known
from gluonish.symbol import _operators
from gluonish.symbol._inference import Inference
from gluonish.symbol._nodes import SymbolNode


def _described(attrs: Attrs) -> Description:
    return describe(attrs.get("op_type", ""), {k: v for k, v in attrs.items() if k != "op_type"})


class _Custom(_operators.Operator):
    has_several_outputs = True

    def input_names(self, attrs: Attrs) -> list[str]:
        description = _described(attrs)
        return description.arguments + description.auxiliary_states

    def state_positions(self, attrs: Attrs) -> Sequence[int]:
        return range(len(_described(attrs).arguments), len(self.input_names(attrs)))

    def index_positions(self, attrs: Attrs) -> Sequence[int]:
        # A ``CustomOpProp`` cannot declare them, so its arguments' names must tell.
        names = ("index", "indices", "condition", "sequence_length", "length")
        return [i for i, name in enumerate(self.input_names(attrs)) if name in names]

    def output_names(self, attrs: Attrs, count: int = 1) -> list[str]:
        return _described(attrs).outputs

    def ordered(self, inputs: dict[str, Any], attrs: Attrs, given: int) -> list[Any]:
        names = self.input_names(attrs)[given:]
        return [*map(inputs.get, names), *(x for name, x in inputs.items() if name not in names)]

    def call(self, inputs: Any, attrs: Attrs) -> Any:
        capture = thread.state.capture
        if capture is None or not capture.wants_only_types:
            return super().call(inputs, attrs)
        description = _described(attrs)
        arguments = inputs[: len(description.arguments)]
        shapes: Any = description.infer_shape([x.shape for x in arguments])[1]
        dtypes: Any = description.infer_type([x.dtype for x in arguments])[1]
        kind = type(inputs[0]) if inputs else nd.NDArray
        pairs = zip(shapes, dtypes, strict=True)
        return [capture.add_input(kind, array_type(*pair, capture.device)) for pair in pairs]

    def output_stypes(self, attrs: Attrs, inputs: list[str]) -> list[str]:
        """The storage types of its outputs, given those of its arguments and states."""
        description = _described(attrs)
        return description.prop.infer_storage_type(inputs[: len(description.arguments)])[1]

    def gradient_stypes(
        self, attrs: Attrs, inputs: list[str], outputs: list[str], seeds: list[str]
    ) -> list[str]:
        """Those of its arguments' gradients, given also those of its outputs and their gradients."""
        description = _described(attrs)
        count = len(description.arguments)
        groups = seeds, inputs[:count], outputs, ["undefined"] * count, inputs[count:]
        return description.prop.infer_storage_type_backward(*groups)[3]

    def infer_inputs(self, inference: Inference, node: SymbolNode) -> None:
        """Learn the shapes of its weights, labels and states."""
        description = _described(node.attrs)
        shapes = [inference.shape(port) for port in node.inputs[: len(description.arguments)]]
        known: list[Any] = [shape if is_known(shape) else None for shape in shapes]
        with contextlib.suppress(IndexError):  # its code reads a size that is not known yet
            arguments, _, states = description.infer_shape(known)
            for port, shape in zip(node.inputs, [*arguments, *states], strict=True):
                inference.learn(port, shape)


CUSTOM = _operators.SPECIAL["Custom"] = _Custom("Custom", nd.Custom)
