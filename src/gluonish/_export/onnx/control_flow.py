"""ONNX rules for loops and branches."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from gluonish._export.onnx.builder import INT64, Builder
from gluonish._export.onnx.jaxprs import rule, translate
from gluonish._export.tensor import Tensor

_COUNTER_AND_CONDITION = [((), INT64), ((), bool)]  # the first arguments of a Loop's body


def _types(values: Sequence[Any]) -> list[Any]:
    return [(x.shape, x.dtype) for x in values]


@rule("scan")
def _scan(
    b: Builder,
    *operands: Tensor,
    jaxpr: Any,
    length: Any,
    reverse: bool,
    num_consts: int,
    num_carry: int,
) -> list[Tensor]:
    fixed, first = operands[:num_consts], operands[num_consts:][:num_carry]
    sequences = [b.flip(x, 0) if reverse else x for x in operands[num_consts + num_carry :]]
    stacks = [((length, *x.shape), x.dtype) for x in jaxpr.out_avals[num_carry:]]
    if length == 0:
        return [*first, *(b.literal(0, dtype) for _, dtype in stacks)]

    def step(count: Tensor, goes_on: Tensor, *state: Tensor) -> list[Tensor]:
        rows = [b.op("Gather", x, count, shape=x.shape[1:]) for x in sequences]
        return [goes_on, *translate(b, jaxpr, [*fixed, *state, *rows])]

    body = b.subgraph(_COUNTER_AND_CONDITION + _types(first), step)
    inputs = [b.scalar(length), b.literal(True), *first]
    results = b.node("Loop", inputs, _types(first) + stacks, body=body)
    return results[:num_carry] + [b.flip(x, 0) if reverse else x for x in results[num_carry:]]


@rule("while")
def _while(
    b: Builder,
    *operands: Tensor,
    cond_jaxpr: Any,
    body_jaxpr: Any,
    cond_nconsts: int,
    body_nconsts: int,
) -> list[Tensor]:
    for_test, for_body = operands[:cond_nconsts], operands[cond_nconsts:][:body_nconsts]
    first = operands[cond_nconsts + body_nconsts :]

    def tested(state: Sequence[Tensor]) -> list[Tensor]:
        return [*translate(b, cond_jaxpr, [*for_test, *state]), *state]

    def step(count: Tensor, goes_on: Tensor, *state: Tensor) -> list[Tensor]:
        return tested(translate(b, body_jaxpr, [*for_body, *state]))

    body = b.subgraph(_COUNTER_AND_CONDITION + _types(first), step)
    return b.node("Loop", [None, *tested(first)], _types(first), body=body)


@rule("cond")
def _branch(b: Builder, index: Tensor, *operands: Tensor, branches: Sequence[Any]) -> list[Tensor]:
    if index.literal is not None:
        return translate(b, branches[int(index.literal)], operands)

    def up_to(last: int) -> list[Tensor]:
        if last == 0:
            return translate(b, branches[0], operands)
        return b.node(
            "If",
            [b.arithmetic("Equal", index, last, dtype=bool)],
            _types(branches[last].out_avals),
            then_branch=b.subgraph([], lambda: translate(b, branches[last], operands)),
            else_branch=b.subgraph([], lambda: up_to(last - 1)),
        )

    return up_to(len(branches) - 1)


@rule("platform_index")
def _platform(b: Builder, *, platforms: Sequence[Any]) -> Tensor:
    """Of the branches that JAX has for different platforms, the general one."""
    return b.literal(platforms.index(None) if None in platforms else 0)
