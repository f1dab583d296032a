"""The layers of ``gluon.nn``: results, gradients, running statistics and ``repr``."""

import inspect

import mxnet as mx
import numpy as onp
from mxnet import gluon
from mxnet.gluon import nn

from tests.parity.kit import BOTH, Cases, integers, normal

# Outside training, MXNet's max pooling forgets where the maxima were, and its gradient is wrong.
cases = Cases(dialects=BOTH, train=True, tolerance=3e-5)
MODERN = {"dialects": ("2.0",)}
LEGACY = {"dialects": ("1.9",), "frontend": "nd"}


def filled(container, *blocks):
    container.add(*blocks)
    return container


def chain(*blocks):
    return filled(nn.HybridSequential(), *blocks)


cases.block(
    "Dense",
    lambda: chain(nn.Dense(3, "tanh", flatten=False), nn.Dense(2, use_bias=False, in_units=6)),
    normal(4, 2, 5),
)
cases.block("Embedding", lambda: nn.Embedding(6, 3), integers(0, 6, 2, 4))
cases.block(
    "sequences",
    lambda: chain(
        nn.Conv1D(4, 3, 2, 1, groups=2, activation="tanh"),
        nn.MaxPool1D(3, 1, 1),
        nn.Conv1DTranspose(3, 3, 2, 1, 1),
        nn.AvgPool1D(3, 2, 1, ceil_mode=True, count_include_pad=False),
        nn.GlobalMaxPool1D(),
    ),
    normal(2, 4, 9),
)
cases.block(
    "images",
    lambda: chain(
        nn.Conv2D(4, (3, 2), (2, 1), (1, 2), (1, 2), use_bias=False),
        nn.MaxPool2D(ceil_mode=True),
        nn.Conv2DTranspose(6, (2, 3), 2, (0, 1), (1, 0), groups=2, in_channels=4),
        nn.AvgPool2D(3, 2, 1),
        nn.GlobalAvgPool2D(),
        nn.Flatten(),
    ),
    normal(2, 3, 7, 6),
)
cases.block(
    "volumes",
    lambda: chain(
        nn.Conv3D(3, (2, 3, 1), padding=(1, 0, 1)),
        nn.MaxPool3D(),
        nn.Conv3DTranspose(2, 2, (1, 2, 1)),
        nn.AvgPool3D(2, 1),
        nn.GlobalAvgPool3D(),
    ),
    normal(2, 2, 4, 6, 3),
    **MODERN,
)
cases.block(
    "global pooling",
    lambda: filled(
        nn.HybridConcatenate(1), nn.GlobalMaxPool3D(), nn.GlobalAvgPool3D(), nn.MaxPool3D((2, 3, 2))
    ),
    normal(2, 2, 2, 3, 2),
    **MODERN,
)
for mode, train in {"training": True, "predicting": False}.items():
    cases.block(
        f"BatchNorm/{mode}",
        lambda: chain(
            nn.BatchNorm(momentum=0.7, epsilon=0.01),
            nn.Activation("tanh"),
            nn.BatchNorm(axis=-1, center=False),
            nn.BatchNorm(use_global_stats=True),
        ),
        normal(4, 3, 2, 5),
        train=train,
    )
cases.block("BatchNormReLU", nn.BatchNormReLU, normal(4, 3, 2, 2), **MODERN)
cases.block("SyncBatchNorm", lambda: nn.SyncBatchNorm(), normal(4, 3, 2, 2), **MODERN)
cases.block(
    "sample normalization",
    lambda: chain(
        nn.LayerNorm(),
        nn.InstanceNorm(scale=True),
        nn.LayerNorm(1, 0.1, center=False, scale=False),
        nn.InstanceNorm(),
    ),
    normal(2, 4, 5),
    **MODERN,
)
cases.block("InstanceNorm/last axis", lambda: nn.InstanceNorm(-1), normal(2, 3, 4, 5), **LEGACY)
cases.block("GroupNorm/2.0", lambda: nn.GroupNorm(2), normal(2, 6, 3), **MODERN)
cases.block("GroupNorm/1.9", lambda: nn.GroupNorm(2), normal(2, 6, 3), **LEGACY)
cases.block(
    "activations",
    lambda: filled(
        nn.HybridConcatenate(),
        *(nn.LeakyReLU(0.2), nn.PReLU(), nn.PReLU(in_channels=3), nn.ELU(0.5)),
        *(nn.GELU(), nn.Swish(), nn.Swish(1.5), nn.SiLU(), nn.Identity(), nn.Dropout(0)),
        *(nn.HybridLambda("tanh"), nn.HybridLambda("relu"), nn.HybridLambda(lambda x: x * x)),
    ),
    normal(2, 3, 2),
    **MODERN,
)
cases.block("SELU", nn.SELU, normal(2, 3), oracle_grad=False)  # MXNet's is wrong below zero
cases.block(
    "contrib",
    lambda: filled(
        gluon.contrib.nn.Concurrent(1),
        filled(gluon.contrib.nn.HybridConcurrent(1), gluon.contrib.nn.Identity(), nn.Dense(2)),
        nn.Lambda("relu"),
        nn.HybridLambda(lambda F, x: F.tanh(x)),
    ),
    normal(2, 3),
    **LEGACY,
)
cases.block("ReflectionPad2D", lambda: nn.ReflectionPad2D(2), normal(1, 2, 3, 4), **LEGACY)
cases.block("PixelShuffle1D", lambda: nn.PixelShuffle1D(3), normal(2, 6, 2), **MODERN)
cases.block("PixelShuffle2D", lambda: nn.PixelShuffle2D((2, 3)), normal(2, 12, 2, 3), **MODERN)
cases.block(
    "PixelShuffle3D", lambda: nn.PixelShuffle3D((2, 1, 3)), normal(1, 12, 2, 3, 2), **MODERN
)
cases.block(
    "DeformableConvolution",
    lambda: nn.DeformableConvolution(4, 3, 2, 1, groups=2, activation="tanh"),
    normal(2, 4, 5, 6),
    **MODERN,
)
cases.block(
    "ModulatedDeformableConvolution",
    lambda: gluon.contrib.cnn.ModulatedDeformableConvolution(4, 2, 1, 1, num_deformable_group=2),
    normal(2, 4, 4, 3),
    oracle_grad=False,  # MXNet has it only on a GPU
    **LEGACY,
)


def rms_norm(x):
    layer = nn.RMSNorm(1, 0.1, gamma_initializer=mx.init.Constant([1, 2, 3]), in_channels=3)
    layer.initialize()
    layer.cast(x.dtype)
    return layer(x)


cases.function(
    "RMSNorm",
    rms_norm,
    normal(2, 3, 4),
    grad=True,
    reference=lambda x: x / onp.sqrt((x * x).mean(1, keepdims=True) + 0.1) * [[1], [2], [3]],
    **MODERN,
)


def attend(query, key, value):
    layer = nn.MultiHeadAttention(4, 1, weight_initializer=mx.init.Constant(onp.eye(4)), in_units=4)
    layer.initialize()
    layer.cast(query.dtype)
    return layer(query, key, value)


def attended(query, key, value):
    weights = onp.exp(query @ key.swapaxes(1, 2) / 2)
    return weights / weights.sum(-1, keepdims=True) @ value


cases.function(
    "MultiHeadAttention",
    attend,
    *(normal(2, 3, 4), normal(2, 5, 4), normal(2, 5, 4)),
    grad=True,
    reference=attended,
    **MODERN,
)


def decode(x):
    options = {"weight_initializer": mx.init.Constant(onp.eye(2)), "in_units": 2, "rotary": [0.5]}
    layer = nn.MultiHeadAttention(2, 1, causal=True, **options)
    layer.initialize()
    layer.cast(x.dtype)
    return layer(x, cache=nn.KVCache.of(layer, 2, 5))


def decoded(x):
    z = (x[..., 0] + 1j * x[..., 1]) * onp.exp(0.5j * onp.arange(3))
    weights = onp.exp((z[:, :, None] * z[:, None].conj()).real / 2**0.5) * onp.tri(3)
    return (weights / weights.sum(-1, keepdims=True) @ x).astype(x.dtype)


def looked_up(ids):
    from gluonish.gluon.model_zoo.transformers._pretrained import looked_up

    table = nn.Embedding(3, 3, weight_initializer=mx.init.Constant(onp.eye(3)))
    table.initialize()
    return looked_up(table, ids)


cases.function("KVCache", decode, normal(2, 3, 2), reference=decoded, **MODERN)
cases.function(
    "known tokens",
    looked_up,
    onp.array([2, 0]),
    reference=lambda x: onp.eye(3, dtype="f4")[x],
    **MODERN,
)
cases.function(
    "GELU/tanh",
    lambda x: nn.GELU(approximation="tanh")(x),
    normal(3, 4),
    grad=True,
    reference=lambda x: x * (1 + onp.tanh((2 / onp.pi) ** 0.5 * (x + 0.044715 * x**3))) / 2,
    **MODERN,
)


def described(layers):
    """What each layer shows and holds, before its first batch and after."""

    def describe(layer):
        shapes = {k: tuple(v.shape) for k, v in layer._collect_params_with_prefix().items()}
        return f"{layer!r} {sorted(shapes.items())} {getattr(layer, '_kwargs', '')}"

    def script(hybridize, x):
        texts = []
        for layer in layers():
            texts.append(describe(layer))
            layer.initialize()
            layer(x)
            texts.append(describe(layer))
        return texts

    return script


def common_layers():
    return [
        *(nn.Dense(3), nn.Dense(3, "relu", False), nn.Dropout(0.5, (1,)), nn.Flatten()),
        *(nn.Conv2D(2, [3, 2]), nn.Conv2D(4, 2, 2, 1, 2, 2, activation="relu", use_bias=False)),
        *(nn.Conv2DTranspose(3, 2, 2, 1, 1), nn.MaxPool2D(), nn.AvgPool2D(3, 2, 1, True)),
        *(nn.GlobalMaxPool2D(), nn.GlobalAvgPool2D(), nn.BatchNorm(scale=False), nn.LayerNorm()),
        *(nn.InstanceNorm(), nn.GroupNorm(2), nn.Embedding(5, 2), nn.Activation("relu")),
        *(nn.LeakyReLU(0.1), nn.PReLU(), nn.ELU(), nn.Swish(), nn.HybridLambda("tanh")),
        chain(nn.Dense(2), chain(nn.Dense(3, "relu"))),
    ]


def modern_layers():
    return [
        *common_layers(),
        *(nn.PixelShuffle2D(2), nn.Identity(), nn.BatchNormReLU(), nn.Lambda(lambda x: x)),
        nn.DeformableConvolution(2, 3, use_bias=False, activation="relu"),
        filled(nn.Concatenate(), nn.Dense(2), nn.Dense(1)),
    ]


IMAGES = normal(1, 4, 4, 4)
cases.script("repr/2.0", described(modern_layers), IMAGES, hybrid=False, **MODERN)
cases.script("repr/1.9", described(common_layers), IMAGES, hybrid=False, **LEGACY)


LAYERS = """Activation BatchNorm BatchNormReLU Concatenate Conv#D Conv#DTranspose AvgPool#D MaxPool#D
    GlobalAvgPool#D GlobalMaxPool#D PixelShuffle#D DeformableConvolution Dense Dropout ELU Embedding
    GroupNorm HybridConcatenate HybridLambda InstanceNorm Lambda LayerNorm LeakyReLU PReLU
    ModulatedDeformableConvolution ReflectionPad2D Swish SyncBatchNorm"""


def signatures(hybridize):
    """Each layer's module, and its positional parameters and their defaults, where those are plain data."""

    def show(parameter):
        if parameter.name == "op_name" or isinstance(parameter.default, mx.init.Initializer):
            return parameter.name
        return str(parameter.replace(annotation=parameter.empty))

    def of(name):
        layer = getattr(nn, name)
        own = inspect.signature(layer).parameters
        parameters = [own[key] for key in own if key not in ("prefix", "params")]  # 1.x's, in both
        shown = ", ".join(show(p) for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD)
        return f"{layer.__module__.partition('.')[2]}({shown})"

    names = {name.replace("#", rank) for name in LAYERS.split() for rank in "123"}
    return {name: of(name) for name in sorted(names)}


cases.script("signatures", signatures, hybrid=False, **MODERN)


def called(build):
    def call(x):
        layer = build()
        layer.initialize()
        return layer(x)

    return call


for name, build in {
    "unknown activation": lambda: nn.Dense(2, "swish"),
    "unknown layout": lambda: nn.Conv2D(2, 3, layout="CHWN"),
    "unknown pooling layout": lambda: nn.MaxPool2D(layout="NCW"),
    "kernel for other axes": lambda: nn.Conv2D(2, (3, 3, 3)),
    "groups that do not divide": lambda: nn.Conv2D(6, 3, groups=3),
    "kernel larger than the input": lambda: nn.Conv2D(2, 5),
    "negative slope": lambda: nn.LeakyReLU(-1),
    "function that is none": lambda: nn.Lambda(3),
    "padding for other axes": lambda: nn.ReflectionPad2D((1, 1)),
}.items():
    cases.error(name, called(build), IMAGES, **LEGACY)


# The layers whose cases above are for 2.0 alone, as 1.9 has them.
extra = gluon.contrib
for name, build, sample in [
    ("BatchNormReLU", nn.BatchNormReLU, normal(4, 3, 2, 2)),
    ("SyncBatchNorm", lambda: extra.nn.SyncBatchNorm(num_devices=1), normal(4, 3, 2, 2)),
    (
        "volumes",
        lambda: chain(
            nn.Conv3D(3, (2, 3, 1)), nn.MaxPool3D(), nn.AvgPool3D(1), nn.GlobalMaxPool3D()
        ),
        normal(2, 2, 4, 6, 3),
    ),
    ("sample normalization", lambda: chain(nn.LayerNorm(), nn.InstanceNorm()), normal(2, 4, 5)),
    (
        "activations",
        lambda: chain(nn.LeakyReLU(0.2), nn.PReLU(), nn.ELU(0.5), nn.GELU(), nn.Swish(1.5)),
        normal(2, 3, 2),
    ),
    ("PixelShuffle1D", lambda: extra.nn.PixelShuffle1D(3), normal(2, 6, 2)),
    ("PixelShuffle2D", lambda: extra.nn.PixelShuffle2D((2, 3)), normal(2, 12, 2, 3)),
    ("PixelShuffle3D", lambda: extra.nn.PixelShuffle3D((2, 1, 3)), normal(1, 12, 2, 3, 2)),
    ("DeformableConvolution", lambda: extra.cnn.DeformableConvolution(4, 3), normal(2, 4, 5, 6)),
]:
    cases.block(f"{name}/1.9", build, sample, hybrid=False, **LEGACY)
