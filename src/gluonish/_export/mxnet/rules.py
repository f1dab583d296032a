"""The table of operators that MXNet can express directly. The others go to ``primitives``."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from gluonish._core.ir.registry import Op
from gluonish._export.mxnet.builder import Builder
from gluonish._export.mxnet.nodes import Entry
from gluonish._export.tensor import Tensor

# A rule takes the builder, the types of the results, and the operator's own inputs (tensors,
# numbers, dynamic dimensions or None) and attributes. It returns None for a call that it does not suit.
Rule = Callable[..., Any]
Types = Sequence[Any]
RULES: dict[Op, Rule] = {}


def rule(*operators: Op) -> Callable[[Rule], Rule]:
    """Register the decorated function as the rule of these operators."""

    def register(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(operators, function))
        return function

    return register


def direct(b: Builder, out: Types, op: str, inputs: Sequence[Any], /, **attrs: Any) -> list[Tensor]:
    """One operator on those of ``inputs`` that are not None, whose outputs are the results."""
    node = b.node(op, [b.entry(x) for x in inputs if x is not None], **attrs)
    entries = [Entry(node, position) for position in range(len(out))]
    return [
        b.result(
            # Whether MXNet gives () or (1,) depends on set_np.
            Entry(b.node("Reshape", [entry], shape=(1,))) if x.shape in ((), (1,)) else entry,
            x.shape,
            x.dtype,
        )
        for entry, x in zip(entries, out, strict=True)
    ]


def is_fixed_number(x: Any) -> bool:
    """Whether an input is a Python number, which can be an attribute."""
    return isinstance(x, int | float)


def same(operator: Op, *numbers: str, floats_only: bool = True) -> None:
    """Declare that MXNet has this operator under its name, but takes its last inputs as attributes."""

    @rule(operator)
    def translate(b: Builder, out: Types, *inputs: Any, rules: str = "", **attrs: Any) -> Any:
        arrays, values = inputs[: len(inputs) - len(numbers)], inputs[len(inputs) - len(numbers) :]
        if not all(isinstance(x, Tensor | None) and (x is None or x.ndim) for x in arrays):
            return None
        if not all(map(is_fixed_number, values)) or (floats_only and arrays[0].dtype.kind != "f"):
            return None
        return direct(
            b, out, operator.name, arrays, **dict(zip(numbers, values, strict=True)), **attrs
        )
