"""The operators of detectors. They run their own code on NumPy's arrays, with kernels for the loops."""

from __future__ import annotations

from typing import Any

import numpy as np

from gluonish._core.base.tuning import is_tuned
from gluonish._core.engine.routine import Routine, maker
from gluonish._core.ir.call import Call
from gluonish._core.ir.derivatives import Positions
from gluonish._kernels.images import regions as kernels
from gluonish._kernels.images.suppression import suppress
from gluonish._kernels.runtime import Replay
from gluonish._ops.detection import boxes, multibox, proposals, regions
from gluonish._passes.tuned import regions as tuned
from gluonish._routines.common import are_floats, has_kernels
from gluonish._routines.images.common import Channels, directly, streaming

_CHANNELS = Channels.at(4)
# Roughly how many times as long each takes as reading its largest array does.
_PASSES = {
    multibox.prior: 20,
    multibox.target: 180,
    multibox.detection: 100,
    boxes.box_iou: 50,
    boxes.box_nms: 20,
    boxes.bipartite_matching: 50,
    proposals.proposal: 500,
    proposals.multi_proposal: 500,
}


def _without_gradient(call: Call, routine: Routine) -> Routine:
    def pullback(wrt: Positions, seeded: Positions) -> Routine:
        zeros = [np.broadcast_to(np.float32(0), call.inputs[i].shape) for i in wrt]
        return Routine(lambda *_: zeros, 1, 0, reads=())

    routine.pullback = pullback
    return routine


def _on_numpy(call: Call, **parts: Any) -> Routine:
    arrays = call.outputs if call.op is multibox.prior else (*call.inputs, *call.outputs)
    routine = directly(call, _PASSES[call.op] * max(x.size for x in arrays), **parts)
    return routine if call.op is boxes.box_nms else _without_gradient(call, routine)


@maker(multibox.prior, boxes.box_iou, boxes.bipartite_matching)
def _geometry(call: Call) -> Routine | None:
    return _on_numpy(call) if are_floats(*call.inputs) and is_tuned() else None


@maker(multibox.detection, boxes.box_nms, proposals.proposal, proposals.multi_proposal)
def _suppressing(call: Call) -> Routine | None:
    is_possible = are_floats(*call.inputs) and has_kernels()
    return _on_numpy(call, suppress=suppress) if is_possible else None


@maker(multibox.target)
def _target(call: Call) -> Routine | None:
    if (routine := _geometry(call)) is None:
        return None
    unchecked = routine.run

    def run(anchor: np.ndarray, label: np.ndarray, scores: np.ndarray) -> Any:
        if (strays := label[..., 1:5][~multibox.is_well_padded(label)]).size:
            call.finish([1, strays[0]])  # raises the error of its one check
        return unchecked(anchor, label, scores)

    routine.run = run
    return routine


def _pooling_regions(call: Call, locate: Any, forward: Any, backward: Any) -> Routine | None:
    """``forward`` gives the bins and what ``backward`` needs, from what ``locate`` tells of the regions."""
    if not (are_floats(*call.inputs) and tuned.has_kernel(call) and has_kernels()):
        return None
    attrs = {name: x for name, x in call.attrs.items() if name != "position_sensitive"}
    shape, floats = _CHANNELS.last_shape(call.inputs[0].shape), 16 * call.outputs[0].size
    pool, spread = Replay(forward), Replay(lambda dy, *saved: backward(dy, shape, *saved))

    def saving(x: np.ndarray, rois: np.ndarray) -> list[Any]:
        with np.errstate(all="ignore"):
            y, saved = pool(_CHANNELS.last(x), *locate(x, rois, **attrs))
        return [_CHANNELS.back(y), saved]

    def pullback(wrt: Positions, seeded: Positions) -> Routine:
        def run(saved: Any, x: None, rois: None, dy: np.ndarray) -> list[Any]:
            dx = _CHANNELS.back(spread(_CHANNELS.last(dy), *saved)) if 0 in wrt else None
            return [np.zeros(call.inputs[i].shape, np.float32) if i else dx for i in wrt]

        return streaming(run, floats, reads=())

    return streaming(lambda *xs: saving(*xs)[:1], floats, saving=saving, pullback=pullback)


@maker(regions.roi_align)
def _roi_align(call: Call) -> Routine | None:
    def forward(x: Any, *shares: Any) -> tuple[Any, Any]:
        return kernels.weighted_sums(x, *shares), shares

    return _pooling_regions(call, regions.align_shares, forward, kernels.weighted_sums_to_input)


@maker(regions.roi_pooling)
def _roi_pooling(call: Call) -> Routine | None:
    def forward(x: Any, images: Any, *edges: Any) -> tuple[Any, Any]:
        y, places = kernels.maxima(x, images, *edges)
        return y, (images, places)

    return _pooling_regions(call, regions.pooling_edges, forward, kernels.maxima_to_input)
