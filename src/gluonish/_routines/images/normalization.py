"""BatchNorm, InstanceNorm, GroupNorm and LRN."""

from __future__ import annotations

import functools
import math
from typing import Any

from gluonish._core.engine.routine import Routine, maker
from gluonish._core.ir.call import Call
from gluonish._core.ir.derivatives import Positions
from gluonish._kernels.common.epilogues import NO_EPILOGUE
from gluonish._kernels.common.movement import transposed
from gluonish._kernels.images import batch_norm as kernels
from gluonish._kernels.runtime import Replay
from gluonish._ops.nn.normalization import (
    batch_norm,
    group_norm,
    instance_norm,
    local_response_norm,
)
from gluonish._passes.tuned.normalization import by_neighbours, has_a_plain_factor
from gluonish._routines.images.common import Channels, streaming, suits_kernels


@maker(batch_norm, instance_norm, group_norm)
def _norm(call: Call) -> Routine | None:
    is_suited = not call.attrs.get("output_mean_var") and suits_kernels(call)
    return _Normalizing(call).routine() if is_suited else None


class _Normalizing:
    __slots__ = ("_attrs", "_channels", "_forward", "_is_given", "_m", "_repeats", "_shape")

    def __init__(self, call: Call) -> None:
        self._attrs, image = call.attrs, call.inputs[0].shape
        self._channels = Channels.at(len(image), call.attrs.get("axis", 1))
        self._shape = shape = self._channels.last_shape(image)
        is_by_batch, width = call.op is batch_norm, shape[-1]
        self._is_given = is_by_batch and not call.writes
        group = width // call.attrs.get("num_groups", width)
        self._m = kernels.Matrices.of(shape, 1 if is_by_batch else shape[0], group)
        # GroupNorm's gamma may have one number for each group.
        self._repeats = width // call.inputs[1].size
        vectors = [(width,)] * (len(call.inputs) - 1)
        self._forward = Replay(self._normalized).expecting(shape, *vectors)

    def routine(self) -> Routine:
        floats = (2 if self._is_given else 3) * math.prod(self._shape)
        routine = streaming(self._run, floats, saving=self._saving, pullback=self._pullback)
        if self._is_given:  # it is folded into the convolution before it
            routine.fused_cost = 0
        return routine

    def _normalized(self, x: Any, gamma: Any, beta: Any, *running: Any) -> tuple[Any, ...]:
        attrs, m, moved = self._attrs, self._m, list[Any]()
        scaling = kernels.Scaling(gamma, beta, float(attrs["eps"]), bool(attrs.get("fix_gamma")))
        if self._is_given:
            tables = kernels.given(m, scaling, *running)
        else:
            tables, *moved = kernels.measured(x, m, scaling, running, attrs.get("momentum", 0))
        return kernels.normalized(x, m, tables, NO_EPILOGUE, None), *moved, tables

    def _run(self, *inputs: Any) -> list[Any]:
        return self._saving(*inputs)[:-1]

    def _saving(self, x: Any, *vectors: Any) -> list[Any]:
        if self._repeats > 1:
            vectors = tuple(vector.repeat(self._repeats) for vector in vectors)
        y, *rest = self._forward(self._channels.last(x), *vectors)
        return [self._channels.back(y), *rest]

    def _gradients(self, dy: Any, x: Any, tables: Any) -> tuple[Any, ...]:
        return kernels.gradients(dy, x, self._m, tables, NO_EPILOGUE, None, self._is_given)[:3]

    def _pullback(self, wrt: Positions, seeded: Positions) -> Routine | None:
        if max(wrt) >= 3:
            return None
        shape, tables = self._shape, self._m.tables_shape
        backward = Replay(self._gradients).expecting(shape, shape, tables)
        run = functools.partial(self._pull, backward, wrt)
        return streaming(run, 5 * math.prod(shape), reads=(0,))

    def _pull(self, backward: Replay, wrt: Positions, tables: Any, x: Any, *rest: Any) -> list[Any]:
        dx, *learnt = backward(self._channels.last(rest[-1]), self._channels.last(x), tables)
        if self._repeats > 1:
            learnt = [vector.reshape(-1, self._repeats).sum(1) for vector in learnt]
        if self._attrs.get("fix_gamma"):
            learnt[0].fill(0)
        found = self._channels.back(dx), *learnt
        return [found[i] for i in wrt]


@maker(local_response_norm)
def _response_norm(call: Call) -> Routine | None:
    if not (suits_kernels(call) and has_a_plain_factor(call)):
        return None
    (_, channels, height, width), moves = call.inputs[0].shape, Channels.at(4)

    @Replay
    def forward(x: Any) -> Any:
        x = transposed(x, height * width, channels, call.inputs[0].shape)
        return [by_neighbours(x, **call.attrs)]

    return streaming(lambda x: forward(moves.last(x)), 8 * call.inputs[0].size)
