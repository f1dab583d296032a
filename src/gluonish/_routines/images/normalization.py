"""BatchNorm, InstanceNorm, GroupNorm and LRN."""

from __future__ import annotations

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
    attrs, image = call.attrs, call.inputs[0]
    if attrs.get("output_mean_var") or not suits_kernels(call):
        return None
    channels = Channels(len(image.shape), attrs.get("axis", 1))
    shape = channels.last_shape(image.shape)
    is_by_batch, fix_gamma = call.op is batch_norm, bool(attrs.get("fix_gamma"))
    is_given = is_by_batch and not call.writes
    sets, group = 1 if is_by_batch else shape[0], shape[-1] // attrs.get("num_groups", shape[-1])
    m = kernels.Matrices.of(shape, sets, group)
    repeats = (
        shape[-1] // call.inputs[1].size
    )  # GroupNorm's gamma may have one number for each group

    @Replay
    def forward(x: Any, gamma: Any, beta: Any, *running: Any) -> tuple[Any, ...]:
        scaling, moved = kernels.Scaling(gamma, beta, float(attrs["eps"]), fix_gamma), []
        if is_given:
            tables = kernels.given(m, scaling, *running)
        else:
            tables, *moved = kernels.measured(x, m, scaling, running, attrs.get("momentum", 0))
        return kernels.normalized(x, m, tables, NO_EPILOGUE, None), *moved, tables

    def saving(x: Any, *vectors: Any) -> list[Any]:
        if repeats > 1:
            vectors = tuple(vector.repeat(repeats) for vector in vectors)
        y, *rest = forward(channels.last(x), *vectors)
        return [channels.back(y), *rest]

    @Replay
    def backward(dy: Any, x: Any, tables: Any) -> tuple[Any, ...]:
        return kernels.gradients(dy, x, m, tables, NO_EPILOGUE, None, is_given)[:3]

    def pullback(wrt: Positions, seeded: Positions) -> Routine | None:
        def run(tables: Any, x: Any, *rest: Any) -> list[Any]:
            dx, *learnt = backward(channels.last(rest[-1]), channels.last(x), tables)
            if repeats > 1:
                learnt = [vector.reshape(-1, repeats).sum(1) for vector in learnt]
            if fix_gamma:
                learnt[0].fill(0)
            found = channels.back(dx), *learnt
            return [found[i] for i in wrt]

        return streaming(run, 5 * image.size, reads=(0,)) if max(wrt) < 3 else None

    floats = (2 if is_given else 3) * image.size
    routine = streaming(lambda *xs: saving(*xs)[:-1], floats, saving=saving, pullback=pullback)
    if is_given:  # it is folded into the convolution before it
        routine.fused_cost = 0
    return routine


@maker(local_response_norm)
def _response_norm(call: Call) -> Routine | None:
    if not (suits_kernels(call) and has_a_plain_factor(call)):
        return None
    (_, channels, height, width), moves = call.inputs[0].shape, Channels(4)

    @Replay
    def forward(x: Any) -> Any:
        x = transposed(x, height * width, channels, call.inputs[0].shape)
        return [by_neighbours(x, **call.attrs)]

    return streaming(lambda x: forward(moves.last(x)), 8 * call.inputs[0].size)
