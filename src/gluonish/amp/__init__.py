"""Automatic mixed precision: products in float16 or bfloat16, and weights in float32."""

from gluonish._core.base.lazy import submodules_on_demand as _submodules_on_demand
from gluonish._core.base.pickling import publish as _publish
from gluonish.amp._loss_scaler import LossScaler
from gluonish.amp.amp import (
    convert_hybrid_block,
    convert_model,
    convert_symbol,
    init,
    init_trainer,
    list_conditional_fp32_ops,
    list_fp32_ops,
    list_loss_output_functions,
    list_lp16_fp32_ops,
    list_lp16_ops,
    list_lp16_use_fp32_params,
    list_widest_type_cast,
    scale_loss,
    unscale,
)

__all__ = [
    "LossScaler",
    "convert_hybrid_block",
    "convert_model",
    "convert_symbol",
    "init",
    "init_trainer",
    "list_conditional_fp32_ops",
    "list_fp32_ops",
    "list_loss_output_functions",
    "list_lp16_fp32_ops",
    "list_lp16_ops",
    "list_lp16_use_fp32_params",
    "list_widest_type_cast",
    "scale_loss",
    "unscale",
]

__getattr__, __dir__ = _submodules_on_demand(__name__)  # `lists` loads every operator

_publish(globals())
