"""What the arguments mean that many operators of ``nd`` and ``npx`` share. ``help`` shows each its own."""

OPERATORS = """
data: the array.
lhs, rhs: the two operands.
keepdims: keep the reduced axes, with length 1.
shape: that of the result.
dtype: that of the result.
ctx, device: where the result lives; by default on the current device.
num_args, num_arrays: the number of arrays, which may be left out.
bias: one number for each output, or None.
no_bias: whether there is no bias.
kernel: the size of a filter or a window, with one number for each spatial axis.
stride: the distance between windows on each axis; by default 1.
dilate: the distance between a filter's taps on each axis; by default 1.
pad: how much is added at both ends of each spatial axis; by default 0.
num_filter: the number of output channels.
num_group: split inputs and outputs into so many groups, each convolved on its own.
layout: such as ``"NCHW"`` or ``"NHWC"``; by default channels come first.
pool_type: ``"max"``, ``"avg"``, ``"sum"`` or ``"lp"``.
global_pool: take each whole map as one window, whatever the kernel, stride and padding.
pooling_convention: ``"valid"`` keeps whole windows, ``"full"`` also a last partial one, and
    ``"same"`` as many as start inside the input.
p_value: the power of the ``"lp"`` norm: 1, 2 or 3.
count_include_pad: whether an average counts the padding, as it does by default.
output_size: 2.0 lists it for pooling, where it has no effect.
workspace, cudnn_tune, cudnn_off: tuning for MXNet's kernels, which has no effect here.
gamma, beta: a factor and a shift for each channel.
moving_mean, moving_var: the running statistics, which training updates in place.
eps: is added to the variance, to keep the division finite.
momentum: the share of the running values that each step leaves.
fix_gamma: take ``gamma`` as ones, which is the default.
use_global_stats: use the running statistics in training too, and leave them alone.
output_mean_var: also return the statistics that were used.
grad_scale: multiplies the gradient.
parameters: one vector. For each layer and direction it has the input, the recurrent and any
    projection matrix; then, in the same order, the input and the recurrent bias.
state, state_cell: the first output and, for an LSTM, memory, each
    ``(layers * directions, samples, size)``; zeros by default.
state_size: the size of a layer's output.
num_layers: how many are stacked.
bidirectional: also run from the last step to the first, and append that output.
state_outputs: return a list of the output and the last states, not the output alone.
projection_size: the size to which an LSTM projects its output.
lstm_state_clip_min, lstm_state_clip_max: bounds on an LSTM's memory at each step.
lstm_state_clip_nan: also replace a NaN in the memory by a bound.
weight, grad: a parameter, and its gradient.
weight32, weights32: the float32 copy of a half-precision weight, which is updated in place.
mom: the velocity.
mean, var: the running means of the gradient and of its square.
history: the sum of the squared gradients so far.
lr: the learning rate.
wd: the weight decay.
lrs, wds: a learning rate and a weight decay for each weight.
num_weights: the number of weights.
t: the number of this step, from 1.
beta1, beta2: the shares of the running means of the gradient and of its square that each step
    leaves.
epsilon: keeps the division finite.
bias_correction: divide the running means by ``1 - beta**t``.
rescale_grad: multiplies the gradient.
clip_gradient: limits each element of the rescaled gradient, if positive.
lower_bound, upper_bound: limits on the weight's norm, if positive.
lazy_update: let a row-sparse gradient change only the rows that it stores.
min_range, max_range, min_data, max_data: the least and the greatest float that the integers
    stand for, as arrays of one element.
min_weight, max_weight, min_bias, max_bias: those of the weight and of the bias.
min_calib_range, max_calib_range: the range of the result, if calibration has found one.
out: an array to write the result into, or a list of several.
name: a label, which only Symbols use.
**stray: unknown keywords, which are ignored with a warning.
"""
