"""Automatic mixed precision: products in float16 or bfloat16, and weights in float32."""

from gluonish._core.base.pickling import publish as _publish
from gluonish.amp._loss_scaler import LossScaler
from gluonish.amp.amp import (
    convert_hybrid_block,
    init,
    init_trainer,
    list_conditional_fp32_ops,
    list_fp32_ops,
    list_lp16_ops,
    scale_loss,
    unscale,
)

__all__ = [
    "LossScaler",
    "convert_hybrid_block",
    "init",
    "init_trainer",
    "list_conditional_fp32_ops",
    "list_fp32_ops",
    "list_lp16_ops",
    "scale_loss",
    "unscale",
]


_publish(globals())
