"""The operators of networks in integers."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from gluonish._core.engine.routine import Routine, maker
from gluonish._core.ir.call import Call
from gluonish._kernels.runtime import Replay
from gluonish._ops.quantized import products, ranges
from gluonish._passes.tuned.integers import ON_INTEGERS
from gluonish._routines.common import has_kernels, inverse, memory_order, moving_cost
from gluonish._routines.images.common import OVERHEAD
from gluonish._routines.products import duration


def _replay(call: Call) -> Replay | None:
    found = ON_INTEGERS[call.op]
    if not (found.suits(call) and has_kernels()):
        return None
    return Replay(functools.partial(found.function, **call.attrs))


@maker(ranges.rescale)
def _rescale(call: Call) -> Routine | None:
    if (replay := _replay(call)) is None:
        return None

    def run(x: np.ndarray, by: Any) -> Sequence[Any]:
        if x.flags.c_contiguous:
            return [replay(x, by)]
        stored = x.transpose(order := memory_order(x))
        return [replay(stored, by).reshape(stored.shape).transpose(inverse(order))]

    cost = moving_cost(call.inputs[0].bytes + call.outputs[0].bytes)
    return Routine(run, OVERHEAD + cost, cost)


@maker(ranges.range_of)
def _range_of(call: Call) -> Routine | None:
    if (replay := _replay(call)) is None:
        return None
    cost = moving_cost(call.inputs[0].bytes / 2)
    return Routine(
        lambda x, unit: replay(x.transpose(memory_order(x)), unit), OVERHEAD + cost, cost
    )


@maker(ranges.quantize_rows)
def _rows(call: Call) -> Routine | None:
    replay, cost = _replay(call), moving_cost(call.inputs[0].bytes)
    return None if replay is None else Routine(replay, OVERHEAD + cost, cost)


@maker(products.weight_only_dense)
def _weight_only_dense(call: Call) -> Routine | None:
    if (replay := _replay(call)) is None:
        return None
    weight = call.inputs[1]
    cost = duration(call.outputs[0].size * weight.shape[1], weight.bytes // 4)
    return Routine(lambda *inputs: [replay(*inputs)], OVERHEAD + cost, cost)


@maker(products.product)
def _product(call: Call) -> Routine | None:
    if (replay := _replay(call)) is None:
        return None
    x, packed, sums, *_ = call.inputs
    multiplications = call.outputs[0].size * packed.size // sums.size
    cost = duration(multiplications // 2, (x.bytes + packed.bytes + call.outputs[0].bytes) // 4)
    return Routine(lambda x, *rest: [replay(_in_order(x), *rest)], OVERHEAD + cost, cost)


def _in_order(x: np.ndarray) -> np.ndarray:
    """NumPy copies an image with few channels slowly, since it loops over those innermost."""
    if x.flags.c_contiguous or x.shape[-1] > 8:
        return x
    return np.stack([x[..., channel] for channel in range(x.shape[-1])], -1)
