"""Layers and losses to export: for each, how to build it and the shapes of its inputs."""

import numpy as onp

import gluonish as mx
from gluonish.gluon import HybridBlock, loss, nn, rnn


class Calling(HybridBlock):
    """``function(child, *inputs)`` as a block."""

    def __init__(self, child, function):
        super().__init__()
        self.child, self._function = child, function

    def forward(self, *inputs):
        return self._function(self.child, *inputs)


def chain(*layers):
    net = nn.HybridSequential()
    net.add(*layers)
    return net


def _unrolled(cell, **options):
    return Calling(cell, lambda cell, x: cell.unroll(3, x, merge_outputs=True, **options))


def _with_states(layer):
    return Calling(
        layer, lambda f, x, n=None: f(x, f.begin_state(x.shape[0]), *[n] * (n is not None))
    )


def _long_integers(label):
    """Remainders, which show a slip in the last bit of integers that no double can hold."""
    x = (label.astype("int64").reshape((-1, 1)) + 2**40) * label.astype("int64") * 100003 + 12345
    frontend = mx.np if mx.is_np_array() else mx.nd
    results = [
        x,
        abs(-x),
        frontend.square(x % 2**31),
        x.max(axis=1),
        x.min(axis=1),
        frontend.dot(x, x % 2),
    ]
    return [y % 1009 for y in results]


# None stands for the batch size. A number in place of a shape is one label below it for each sample.
ROWS, STEPS, IMAGES, VOLUMES = (None, 4), (None, 3, 4), (None, 4, 6, 6), (None, 8, 4, 4, 4)
LAST = (None, 6, 6, 4)
BLOCKS = {
    "dense": (
        lambda: chain(nn.Dense(6, "tanh"), nn.Dropout(0.5), nn.BatchNorm(), nn.Dense(2)),
        STEPS,
    ),
    "embedding": (lambda: chain(nn.Embedding(4, 3), nn.Dense(2, flatten=False)), 4),
    "activations": (
        lambda: chain(
            nn.PReLU(in_channels=3),
            nn.ELU(),
            nn.SELU(),
            nn.GELU(),
            nn.Swish(),
            nn.SiLU(),
            nn.LeakyReLU(0.1),
        ),
        STEPS,
    ),
    "norms": (
        lambda: chain(
            nn.LayerNorm(),
            nn.InstanceNorm(),
            nn.GroupNorm(2),
            nn.RMSNorm(),
            nn.BatchNorm(axis=-1, scale=False),
        ),
        IMAGES,
    ),
    "conv1d": (
        lambda: chain(
            nn.Conv1D(4, 2, padding=1),
            nn.Conv1DTranspose(2, 3, 2),
            nn.MaxPool1D(),
            nn.GlobalAvgPool1D(),
        ),
        STEPS,
    ),
    "conv2d": (
        lambda: chain(
            nn.ReflectionPad2D(1),
            nn.Conv2D(8, 3, groups=2, dilation=2),
            nn.PixelShuffle2D(2),
            nn.AvgPool2D(3, 2, 1, ceil_mode=True, count_include_pad=False),
        ),
        IMAGES,
    ),
    "conv2d transposed": (
        lambda: nn.Conv2DTranspose(4, 3, 2, 1, output_padding=1, groups=2),
        IMAGES,
    ),
    "conv2d dilated and transposed": (lambda: nn.Conv2DTranspose(4, 3, 2, dilation=2), IMAGES),
    "conv2d channels last": (
        lambda: chain(
            nn.Conv2D(3, 3, layout="NHWC"), nn.MaxPool2D(layout="NHWC"), nn.GlobalMaxPool2D("NHWC")
        ),
        LAST,
    ),
    "conv3d": (
        lambda: chain(
            nn.PixelShuffle3D(2), nn.Conv3D(2, 3), nn.AvgPool3D(), nn.Conv3DTranspose(1, 2)
        ),
        VOLUMES,
    ),
    "deformable": (
        lambda: chain(nn.DeformableConvolution(4, 3), nn.ModulatedDeformableConvolution(2, 3)),
        IMAGES,
    ),
    "lstm": (lambda: rnn.LSTM(6, 2, "NTC", bidirectional=True, dropout=0.5), STEPS),
    "lstm time first": (lambda: rnn.LSTM(6), (3, None, 4)),
    "lstm with states": (lambda: _with_states(rnn.LSTM(6, layout="NTC")), STEPS),
    "lstm projected": (lambda: rnn.LSTM(6, layout="NTC", projection_size=2), STEPS),
    "lstm clipped": (
        lambda: rnn.LSTM(6, layout="NTC", state_clip_min=-0.1, state_clip_max=0.1),
        STEPS,
    ),
    "lstm with lengths": (
        lambda: _with_states(rnn.LSTM(6, 1, "NTC", bidirectional=True, use_sequence_length=True)),
        STEPS,
        4,
    ),
    "gru and rnn": (lambda: chain(rnn.GRU(6, layout="NTC"), rnn.RNN(2, layout="NTC")), STEPS),
    "lstm cell": (lambda: _unrolled(rnn.LSTMCell(6)), STEPS),
    "two-way cells": (
        lambda: _unrolled(rnn.BidirectionalCell(rnn.GRUCell(2), rnn.ResidualCell(rnn.RNNCell(4)))),
        STEPS,
    ),
    "attention": (
        lambda: Calling(
            nn.MultiHeadAttention(4, 2, 0.1, causal=True),
            lambda f, x, n: [
                f(x),
                f(x, valid_length=n),
                f(x, mask=x[:, :, :3] > 0),
                f(x[:, 1:], x, mask=x[:, 1:, :3]),
                f(x, mask=(x[:, :, :3] > 0).astype("float32")),
            ],
        ),
        STEPS,
        4,
    ),
    "long integers": (lambda: nn.HybridLambda(_long_integers), 4),
    "l1": (loss.L1Loss, ROWS, ROWS),
    "l2 weighted": (loss.L2Loss, ROWS, ROWS, (None, 1)),
    "huber": (loss.HuberLoss, ROWS, ROWS),
    "hinge": (loss.SquaredHingeLoss, ROWS, ROWS),
    "logistic": (loss.LogisticLoss, ROWS, ROWS),
    "softmax cross-entropy": (loss.SoftmaxCELoss, ROWS, 4),
    "sigmoid cross-entropy": (loss.SigmoidBCELoss, ROWS, ROWS),
    "divergence": (lambda: Calling(loss.KLDivLoss(False), lambda f, x, y: f(x, y * y)), ROWS, ROWS),
    "triplet": (loss.TripletLoss, ROWS, ROWS, ROWS),
    "poisson": (lambda: loss.PoissonNLLLoss(compute_full=True), ROWS, ROWS),
    "cosine": (loss.CosineEmbeddingLoss, ROWS, ROWS, 2),
    "sdml": (loss.SDMLLoss, ROWS, ROWS),
    "ctc": (lambda: Calling(loss.CTCLoss(), lambda f, x, y: f(x, y.reshape(-1, 1))), STEPS, 3),
}


def arrays_for(name, batch):
    """A block's inputs, as the dialect's arrays."""
    random, frontend = onp.random.RandomState(batch), mx.np if mx.is_np_array() else mx.nd
    return [
        frontend.array(
            random.randint(0, shape, batch)
            if isinstance(shape, int)
            else random.standard_normal([size or batch for size in shape]),
            dtype="float32",
        )
        for shape in BLOCKS[name][1:]
    ]


def build(name):
    """A block whose parameters are all different, its statistics too."""
    block, random = BLOCKS[name][0](), onp.random.RandomState(0)
    block.initialize()
    block(*arrays_for(name, 2))
    for key, parameter in block.collect_params().items():
        values = random.uniform(-0.5, 0.5, parameter.shape) + key.endswith(("gamma", "var"))
        parameter.set_data(mx.nd.array(values))
    return block
