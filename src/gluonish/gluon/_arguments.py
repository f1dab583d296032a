"""What the arguments mean that many of Gluon's classes share. ``help`` shows each class its own."""

BLOCKS = """
prefix: Gluon 1.x's start of the names of the block and its parameters.
params: Gluon 1.x's ``ParameterDict``, whose parameters the block then shares.
**kwargs: Gluon 1.x's ``prefix`` and ``params``.
"""

LAYERS = (
    BLOCKS
    + """
channels: the number of output channels, and so of filters.
kernel_size: the size of a filter: one number, or one for each spatial axis.
pool_size: the size of a window: one number, or one for each spatial axis.
strides: the distance between windows, for all axes or for each.
padding: how much is added at both ends of each spatial axis, for all or for each.
output_padding: how much is added at the far end of each axis of the output.
dilation: the distance between a filter's taps, for all axes or for each.
groups: split inputs and outputs into so many groups, each convolved on its own. As many as
    there are input channels makes it depthwise.
ceil_mode: keep a last window that overhangs the padding.
count_include_pad: whether padding counts as zeros. What overhangs it never counts.
activation: a name that ``Activation`` takes, or None for none.
use_bias: whether to add a learnt bias.
dtype: that of the parameters.
weight_initializer, bias_initializer: each an initializer or its name. None takes the one that
    ``initialize`` is given.
in_channels: the number of input channels; 0 takes it from the first batch.
axis: that of the channels.
momentum: the share of the running statistics that each training batch leaves.
epsilon: is added to the variance, to keep the division finite.
center: whether to learn the shift ``beta``.
scale: whether to learn the factor ``gamma``.
use_global_stats: use the running statistics in training too, and leave them alone.
beta_initializer, gamma_initializer: each an initializer or its name.
running_mean_initializer, running_variance_initializer: likewise.
"""
)

CELLS = (
    BLOCKS
    + """
hidden_size: the size of the output, and of each state.
input_size: the number of input features; 0 takes it from the first batch.
projection_size: the size to which each output is projected.
i2h_weight_initializer, h2h_weight_initializer, h2r_weight_initializer: for the matrix of the
    input, of the state or of the projection: an initializer or its name. None takes the one
    that ``initialize`` is given.
i2h_bias_initializer, h2h_bias_initializer: likewise, for the two biases.
base_cell: the cell that it wraps.
dtype: that of the parameters.
"""
)

LOSSES = (
    BLOCKS
    + """
weight: a number that multiplies the loss, or None.
batch_axis: the axis that counts the samples.
"""
)

METRICS = """
name: what ``get`` calls the value.
output_names, label_names: the entries that ``update_dict`` uses; all if None.
"""

DATASETS = """
root: the folder of its files. Those that are not there are downloaded.
train: the training images, or else the 10,000 test images.
flag: 1 for colour, and 0 for grey.
transform: a function of ``(image, label)`` to apply to each sample.
"""

TRANSFORMS = """
size: that of the result: ``(width, height)``, or one number for both.
interpolation: 0 for nearest, 1 linear, 2 cubic, 3 area, or 4 Lanczos.
p: the probability that it acts.
brightness, contrast, saturation: how far the random factor may lie from 1.
hue: the most turns of the colour wheel, either way.
"""

HANDLERS = """
priority: handlers run in the order of this number.
"""

DISTRIBUTIONS = (
    BLOCKS
    + """
prob: the chance; for several classes, their chances along the last axis.
logit: in place of ``prob``, its log-odds; for several classes, scores whose softmax it is.
num_events: the number of classes.
validate_args: whether parameters and values outside their domains raise ``ValueError``. None
    leaves it to ``Distribution.set_default_validate_args``.
"""
)

NETWORKS = (
    BLOCKS
    + """
classes: the number of outputs.
channels: the number of output channels.
stride: 2 halves the height and the width.
downsample: put a 1×1 convolution on the shortcut, as a change of shape needs.
in_channels: the number of input channels; 0 takes it from the first batch.
config: the contents of ``config.json``. A model that is made so has yet to be initialized.
head: what lies on its last layer, or ``"features"`` for nothing.
"""
)
