"""What the arguments mean that the optimizers share. ``help`` shows each class its own."""

OPTIMIZERS = """
learning_rate: ``lr``. It replaces a scheduler's ``base_lr``, unless it is None.
momentum: the share of the velocity ``m`` that each update leaves; 0 keeps no state.
beta1: the share of the gradient's running mean that each update leaves.
beta2, rho: the share of the running mean of its square that each update leaves.
epsilon: keeps the division finite.
lazy_update: let a row-sparse gradient change only the rows that it stores.
multi_precision: update a float32 copy of each float16 or bfloat16 weight.
use_fused_step: which of two implementations MXNet uses. Only AdamW's and LANS's differ, in
    the weight that they decay.
aggregate_num: tuned MXNet. Here all parameters are updated at once.
**kwargs: those of ``Optimizer``, such as ``wd``, ``rescale_grad``, ``clip_gradient``,
    ``lr_scheduler`` and ``multi_precision``.
"""
