"""The image operators that draw nothing, which run their own code on NumPy's arrays."""

from __future__ import annotations

from gluonish._core.base.tuning import is_tuned
from gluonish._core.engine.routine import Routine, maker
from gluonish._core.ir.call import Call
from gluonish._ops.image import color, geometry
from gluonish._routines.images.common import directly

# Roughly how many times as long each takes as writing its result does.
_PASSES = {
    color.to_tensor: 10,
    color.normalize: 10,
    geometry.border: 10,
    geometry.resize: 100,
    geometry.center_crop: 50,
    geometry.rotate: 300,
}


@maker(*_PASSES)
def _picture(call: Call) -> Routine | None:
    if call.inputs[0].dtype not in ("uint8", "float32") or not call.outputs[0].size:
        return None
    return directly(call, _PASSES[call.op] * call.outputs[0].size) if is_tuned() else None
