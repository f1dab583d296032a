"""Greedy non-maximum suppression."""

from __future__ import annotations

from typing import Any

import numpy as np

from gluonish._kernels.language import (
    Float,
    Int,
    Pointer,
    Var,
    first_lanes,
    lanes,
    maximum,
    minimum,
    when,
    where,
    while_,
)
from gluonish._kernels.runtime import Out, kernel


def suppress(
    boxes: np.ndarray, classes: Any, count: Any, most_overlap: Any, enough: int | None = None
) -> tuple[np.ndarray, int]:
    """The function of this name in ``_ops.detection.common``, for NumPy's arrays of float32."""
    total = len(boxes)
    fields = np.zeros((total, 5), np.float32)
    fields[:, :4], fields[:, 4] = boxes, 0 if classes is None else classes
    results = Out(total, dtype=np.int32), Out(1, dtype=np.int64), Out(6, total + lanes())
    sizes = int(count), enough or total, total + lanes()
    kept, (found,), _ = _suppress(fields, *results, *sizes, float(most_overlap))
    kept[found:] = 0
    return kept, found


def _area(left: Float, top: Float, right: Float, bottom: Float) -> Float:
    return maximum(right - left, 0.0) * maximum(bottom - top, 0.0)


@kernel
def _suppress(
    boxes: Pointer,
    kept: Pointer,
    total: Pointer,
    survivors: Pointer,
    count: Int,
    enough: Int,
    stride: Int,
    most_overlap: Float,
) -> None:
    """Each box meets the survivors so far, a vector at a time. They have a row for each field."""
    box, found = Var(0), Var(0)
    with while_(lambda: (box.value < count) & (found.value < enough)):
        *corners, kind = (boxes.item(5 * box.value + i) for i in range(5))
        fields, met, is_hit = (*corners, kind, area := _area(*corners)), Var(0), Var(False)
        with while_(lambda: (met.value < found.value) & ~is_hit.value):
            *others, kinds, areas = (survivors[i * stride + met.value] for i in range(6))
            shared = _area(
                *map(maximum, others[:2], corners[:2]), *map(minimum, others[2:], corners[2:])
            )
            overlaps = where(shared > 0, shared / (areas + area - shared), 0.0)
            hits = (overlaps > most_overlap) & (kinds == kind)
            is_hit.value = (hits & first_lanes(found.value - met.value)).any()
            met.value += lanes()
        with when(~is_hit.value):
            for i, field in enumerate(fields):
                survivors.put(i * stride + found.value, field)
            kept.put(found.value, box.value.to("i32"))
            found.value += 1
        box.value += 1
    total.put(0, found.value)
