"""The operators of detectors. They run their own code on NumPy's arrays, with kernels for the loops."""

from __future__ import annotations

import functools
import math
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


class _Shared:
    """How images and bins reach the kernels, where all bins read the same channels."""

    def __init__(self, call: Call) -> None:
        self.shape = _CHANNELS.last_shape(call.inputs[0].shape)

    images = bins = staticmethod(_CHANNELS.last)
    images_back = bins_back = staticmethod(_CHANNELS.back)


class _Sensitive:
    """Where bins read their own groups of channels, each group is an image and each bin a region."""

    def __init__(self, call: Call, groups: tuple[int, int]) -> None:
        self._given, self._groups = call.inputs[0].shape, groups
        self._regions, self._outputs, *self._bins = call.outputs[0].shape
        self.shape = self._given[0] * math.prod(groups), *self._given[2:], self._outputs

    def images(self, x: np.ndarray) -> np.ndarray:
        grouped = x.reshape(len(x), self._outputs, -1, *x.shape[2:])
        return np.moveaxis(grouped, 1, -1).reshape(self.shape)

    def images_back(self, x: np.ndarray) -> np.ndarray:
        return np.moveaxis(x.reshape(self._given[0], -1, *x.shape[1:]), -1, 1).reshape(self._given)

    def bins(self, y: np.ndarray) -> np.ndarray:
        return _CHANNELS.last(y).reshape(-1, 1, 1, self._outputs)

    def bins_back(self, y: np.ndarray) -> np.ndarray:
        return _CHANNELS.back(y.reshape(self._regions, *self._bins, self._outputs))

    def shares(self, images: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> tuple[Any, ...]:
        """Those of the lone bins, from those of their regions."""
        (down, across), (high, wide) = self._bins, self._groups
        i, j = np.indices(self._bins, np.int32).reshape(2, -1)
        own = (images[:, None] * high + i * high // down) * wide + j * wide // across
        shares = (x.reshape(-1, 1, x.shape[-1]) for x in (rows[:, i], columns[:, j]))
        return np.where(images[:, None] < 0, -1, own).ravel(), *shares


def _pooling_regions(
    call: Call, layout: _Shared | _Sensitive, locate: Any, forward: Any, backward: Any
) -> Routine | None:
    """``forward`` gives the bins and what ``backward`` needs, from what ``locate`` tells of the regions."""
    if not (are_floats(*call.inputs) and tuned.fits(call) and has_kernels()):
        return None
    floats = 16 * call.outputs[0].size
    pool, spread = Replay(forward), Replay(lambda dy, *saved: backward(dy, layout.shape, *saved))

    def saving(x: np.ndarray, rois: np.ndarray) -> list[Any]:
        with np.errstate(all="ignore"):
            y, saved = pool(layout.images(x), *locate(x, rois))
        return [layout.bins_back(y), saved]

    def pullback(wrt: Positions, seeded: Positions) -> Routine:
        def run(saved: Any, x: None, rois: None, dy: np.ndarray) -> list[Any]:
            dx = layout.images_back(spread(layout.bins(dy), *saved)) if 0 in wrt else None
            return [np.zeros(call.inputs[i].shape, np.float32) if i else dx for i in wrt]

        return streaming(run, floats, reads=())

    return streaming(lambda *xs: saving(*xs)[:1], floats, saving=saving, pullback=pullback)


def _summing(call: Call, shares: Any, groups: tuple[int, int] | None) -> Routine | None:
    def forward(x: Any, *shares: Any) -> tuple[Any, Any]:
        return kernels.weighted_sums(x, *shares), shares

    passes = forward, kernels.weighted_sums_to_input
    if groups is None:
        return _pooling_regions(call, _Shared(call), shares, *passes)
    layout = _Sensitive(call, groups)
    return _pooling_regions(call, layout, lambda *xs: layout.shares(*shares(*xs)), *passes)


@maker(regions.roi_align)
def _roi_align(call: Call) -> Routine | None:
    attrs = dict(call.attrs)
    groups = attrs["pooled_size"] if attrs.pop("position_sensitive") else None
    return _summing(call, functools.partial(regions.align_shares, **attrs), groups)


@maker(regions.ps_roi_pooling)
def _ps_roi_pooling(call: Call) -> Routine | None:
    attrs = {name: call.attrs[name] for name in ("pooled_size", "spatial_scale")}
    side = call.attrs["group_size"] or attrs["pooled_size"]
    return _summing(call, functools.partial(regions.average_shares, **attrs), (side, side))


@maker(regions.roi_pooling)
def _roi_pooling(call: Call) -> Routine | None:
    def forward(x: Any, images: Any, *edges: Any) -> tuple[Any, Any]:
        y, places = kernels.maxima(x, images, *edges)
        return y, (images, places)

    edges = functools.partial(regions.pooling_edges, **call.attrs)
    return _pooling_regions(call, _Shared(call), edges, forward, kernels.maxima_to_input)
