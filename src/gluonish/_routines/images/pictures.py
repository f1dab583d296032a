"""The image operators that draw nothing, which run their own code on NumPy's arrays."""

from __future__ import annotations

from gluonish._core.base.tuning import is_tuned
from gluonish._core.engine.routine import Routine, maker
from gluonish._core.ir.call import Call
from gluonish._ops.image import color, geometry
from gluonish._routines.images.common import directly

# Roughly the passes of NumPy over a call's result.
_PASSES = {
    color.to_tensor: 4,
    color.normalize: 4,
    geometry.border: 4,
    geometry.resize: 40,
    geometry.center_crop: 20,
    geometry.rotate: 100,
}


@maker(*_PASSES)
def _picture(call: Call) -> Routine | None:
    if call.inputs[0].dtype not in ("uint8", "float32") or not call.outputs[0].size:
        return None
    return directly(call, _PASSES[call.op] * call.outputs[0].size) if is_tuned() else None
