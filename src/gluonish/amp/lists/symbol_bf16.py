"""What ``amp.list_lp16_ops`` and its kin give for bfloat16."""

from gluonish.amp import amp as _amp
from gluonish.amp._edits import watched as _watched

_DTYPE = "bfloat16"

BF16_FUNCS = _watched(_DTYPE, "half", _amp.list_lp16_ops(_DTYPE))
BF16_FP32_FUNCS = _amp.list_lp16_fp32_ops(_DTYPE)
FP32_FUNCS = _watched(_DTYPE, "full", _amp.list_fp32_ops(_DTYPE))
CONDITIONAL_FP32_FUNCS = _watched(_DTYPE, "conditional", _amp.list_conditional_fp32_ops(_DTYPE))
WIDEST_TYPE_CASTS = _amp.list_widest_type_cast(_DTYPE)
LOSS_OUTPUT_FUNCTIONS = _amp.list_loss_output_functions(_DTYPE)
BF16_USE_FP32_PARAMS = _amp.list_lp16_use_fp32_params(_DTYPE)
