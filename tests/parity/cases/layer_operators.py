"""The neural operators without a window: dense, normalizing, activating."""

import numpy as onp
from mxnet import nd, npx

from tests.parity.kit import BOTH, Cases, integers, normal, uniform

cases = Cases(grad=True, dialects=BOTH, frontend="nd")
MODERN = {"frontend": "np", "dialects": ("2.0",)}

cases.function(
    "FullyConnected",
    lambda x, w, b: [
        nd.FullyConnected(x, w, b, 5),
        nd.FullyConnected(x, w[:, :3], num_hidden=5, no_bias=True, flatten=False),
        nd.FullyConnected(b, w[:, :1], b, 5),
    ],
    *(normal(4, 2, 3), normal(5, 6), normal(5)),
)
cases.function(
    "fully_connected",
    lambda x, w, b: npx.fully_connected(x, w, b, 5, False),
    *(normal(4, 3), normal(5, 3), normal(5)),
    frontend="np",
)
cases.function(
    "Embedding",
    lambda fractions, whole, w: [nd.Embedding(ids, w, 5, 3) for ids in (fractions, whole)],
    onp.array([[-2, 0, 1.7], [4, 1, 9]], "float32"),
    integers(0, 5, 7, dtype="int64"),
    normal(5, 3),
    grad=(2,),
)

KINKS = onp.array([-100, -20, -1, 0, 1, 20, 100], "float32")
ACTIVATIONS = ("relu", "sigmoid", "tanh", "softrelu", "softsign")
RECTIFIERS = ("leaky", "elu", "gelu")
cases.function("Activation", lambda x: [nd.Activation(x, f) for f in ACTIVATIONS], normal(3, 4))
cases.function(
    "Activation/added in 2.0",
    lambda x: [npx.activation(x, f) for f in ("log_sigmoid", "mish")],
    normal(3, 4),
    **MODERN,
)
cases.function(
    "LeakyReLU",
    lambda x: [nd.LeakyReLU(x, act_type=f, slope=0.3) for f in RECTIFIERS],
    normal(3, 4),
)
cases.function(  # MXNet's gradient is wrong below zero
    "LeakyReLU/selu", lambda x: nd.LeakyReLU(x, act_type="selu"), normal(3, 4), oracle_grad=False
)
cases.function(
    "activations/kinks and tails",
    lambda x: (
        [nd.Activation(x, f) for f in ACTIVATIONS]
        + [nd.LeakyReLU(x, act_type=f) for f in RECTIFIERS]
    ),
    KINKS,
    smooth=False,
)
cases.function(
    "LeakyReLU/prelu",
    lambda x, *slopes: [nd.LeakyReLU(x, gamma, "prelu") for gamma in slopes],
    *(normal(2, 3, 4), normal(1), normal(3)),
)
cases.function(
    "LeakyReLU/rrelu predicts with the mean slope",
    lambda x: nd.LeakyReLU(x, None, "rrelu", lower_bound=0.1, upper_bound=0.5)[0],
    normal(3, 4),
    grad=False,
)
cases.function("Dropout/predicting", lambda x: nd.Dropout(x, 0.5), normal(3, 4), grad=False)
cases.function(  # whichever elements are kept, they are scaled by 1 / (1 - p)
    "Dropout/training",
    lambda x: nd.Dropout(nd.ones_like(x), 0.2).max(axis=1),
    normal(3, 50),
    grad=False,
    train=True,
)

cases.function(
    "softmax",
    lambda x: [
        nd.softmax(x),
        nd.softmax(x, axis=0, temperature=0.5),
        nd.log_softmax(x, 1, 2.0),
        nd.softmin(x, -2, 3.0),
        nd.SoftmaxActivation(x, "channel"),
    ],
    normal(2, 3, 4),
)
cases.function(  # beyond two axes, MXNet's gradient is that of another function
    "SoftmaxActivation", nd.SoftmaxActivation, normal(2, 3, 4), oracle_grad=False
)
cases.function(
    "softmax/length",
    lambda x, length: npx.softmax(x, length, 1, 2.0, use_length=True),
    normal(2, 4, 3),
    onp.array([[0, 1, 4], [2, 3, 4]], "int32"),
    frontend="np",
)
cases.function(
    "softmax/large scores and dtypes",
    lambda x, half: [
        nd.softmax(x * 1e4),
        nd.log_softmax(x * 1e4),
        nd.softmax(x, dtype="float64"),
        nd.softmax(half),
        nd.log_softmax(half, dtype="float32"),
    ],
    normal(2, 3),
    normal(2, 3, dtype="float16"),
    grad=False,
    tolerance=1e-3,
)
cases.function(
    "log_softmax/length",
    lambda x, length: npx.log_softmax(x, length=length),
    onp.zeros((2, 3), "float32"),
    onp.array([2, 0], "int32"),
    reference=lambda x, length: [[-onp.log(2)] * 2 + [-onp.inf], [-onp.inf] * 3] * onp.ones(1),
    grad=False,
    **MODERN,
)
for dialect, arguments in {
    "2.0": [(None, 0, 2.0, False, "float64"), (0, None, 2.0, False, "float64")],
    "1.9": [(None, 0, 2.0, "float64", False), (0, 2.0, "float64", False)],
}.items():
    cases.function(
        f"softmax/order of {dialect}",
        lambda x, a=arguments: [npx.softmax(x, *a[0]), npx.log_softmax(x, *a[1])],
        normal(2, 3),
        frontend="np",
        grad=False,
        dialects=(dialect,),
    )
MASK = onp.array([[[1, 0, 1, 1], [0, 0, 0, 0], [0, 1, 0, 0]]], bool)
cases.function(
    "masked_softmax",
    lambda x, mask: [npx.masked_softmax(x, mask), npx.masked_softmax(x, mask, 1, 2.0, False)],
    normal(2, 3, 4),
    MASK,
    **MODERN,
)
cases.function(
    "masked_log_softmax",
    lambda x, mask: npx.masked_log_softmax(x, mask, temperature=0.5),
    normal(2, 3, 4),
    MASK,
    smooth=False,
    **MODERN,
)
cases.function(
    "softmax_cross_entropy",
    nd.softmax_cross_entropy,
    normal(4, 3),
    integers(0, 3, 4, dtype="float32"),
    grad=(0,),
)
cases.function(
    "softmax_cross_entropy/floor",
    nd.softmax_cross_entropy,
    onp.array([[0, 100], [1, 2]], "float32"),
    onp.zeros(2, "float32"),
    grad=(0,),
    smooth=False,
)


def batch_norm(name, function, shape=(4, 3, 2, 2), dtype="float32", **options):
    """The statistics are copied, since training moves them."""
    cases.function(
        name,
        lambda x, gamma, beta, mean, var: function(x, gamma, beta, mean.copy(), var.copy()),
        normal(*shape, dtype=dtype),
        *(normal(3), normal(3), normal(3), uniform(0.5, 2, 3)),
        **{"grad": (0, 1, 2), **options},
    )


for mode, train in {"training": True, "predicting": False}.items():
    batch_norm(f"BatchNorm/{mode}", lambda *a: nd.BatchNorm(*a, 0.1, fix_gamma=False), train=train)
    batch_norm(
        f"BatchNorm/statistics when {mode}",
        lambda *a: [
            nd.BatchNorm(*a, fix_gamma=False, output_mean_var=True),
            nd.contrib.BatchNormWithReLU(*a, fix_gamma=False),
        ],
        train=train,
        grad=False,
    )
batch_norm("BatchNorm/fixed gamma", npx.batch_norm, (5, 3), train=True, frontend="np")
batch_norm(
    "BatchNorm/global statistics on the last axis",
    lambda *a: nd.BatchNorm(*a, fix_gamma=False, use_global_stats=True, axis=-1),
    (2, 4, 3),
    train=True,
)
batch_norm(
    "BatchNorm/float16", lambda *a: nd.BatchNorm(*a, fix_gamma=False), dtype="float16", grad=False
)
batch_norm(
    "SyncBatchNorm",
    lambda *a: nd.contrib.SyncBatchNorm(*a, fix_gamma=False, output_mean_var=True, key="case"),
    train=True,
    grad=False,
)
cases.function(
    "LayerNorm",
    lambda x, gamma, beta: [nd.LayerNorm(x, gamma, beta), nd.LayerNorm(x, gamma, beta, 0, 0.1)],
    *(normal(3, 2, 3), normal(3), normal(3)),
    tolerance=1e-4,
)
cases.function(
    "LayerNorm/statistics",
    lambda *a: nd.LayerNorm(*a, axis=1, eps=0.1, output_mean_var=True),
    *(normal(2, 3, 4), normal(3), normal(3)),
    grad=False,
)
for dialect, size in {"2.0": 6, "1.9": 2}.items():
    inputs = normal(2, 6, 3, 2), normal(size), normal(size)
    cases.function(
        f"GroupNorm/{dialect}", lambda *a: nd.GroupNorm(*a, 2), *inputs, dialects=(dialect,)
    )
    cases.function(
        f"GroupNorm/statistics in {dialect}",
        lambda *a: nd.GroupNorm(*a, 2, 0.1, True),
        *inputs,
        dialects=(dialect,),
        grad=False,
    )
cases.function("InstanceNorm", nd.InstanceNorm, normal(2, 3, 4, 2), normal(3), normal(3))
cases.function(
    "normalization/default epsilons of npx",
    lambda *a: [npx.layer_norm(*a), npx.group_norm(*a), npx.instance_norm(*a)],
    *(uniform(-0.01, 0.01, 2, 3, 3), normal(3), normal(3)),
    grad=False,
    **MODERN,
)
cases.function(
    "L2Normalization",
    lambda x: [nd.L2Normalization(x, 0.1, mode) for mode in ("instance", "channel", "spatial")],
    normal(2, 3, 4, 2),
)
cases.function(
    "LRN", lambda x: [nd.LRN(x, nsize=5), nd.LRN(x, 0.5, 0.6, 1.5, 3)], normal(2, 6, 2, 3)
)

for name, function in {
    "FullyConnected/wrong features": lambda x, v: nd.FullyConnected(x, x[:, :2], None, 3, True),
    "FullyConnected/bias although refused": lambda x, v: nd.FullyConnected(x, x, v, 3, True),
    "Embedding/wrong weight": lambda x, v: nd.Embedding(v, x, 5, 4),
    "Activation/unknown": lambda x, v: nd.Activation(x, "swish"),
    "Activation/integers": lambda x, v: nd.Activation(x.astype("int32"), "relu"),
    "LeakyReLU/prelu without gamma": lambda x, v: nd.LeakyReLU(x, act_type="prelu"),
    "LeakyReLU/gamma without prelu": lambda x, v: nd.LeakyReLU(x, v),
    "Dropout/rate above one": lambda x, v: nd.Dropout(x, 1.5),
    "softmax/axis": lambda x, v: nd.softmax(x, axis=2),
    "softmax/no length although announced": lambda x, v: nd.softmax(x, use_length=True),
    "LayerNorm/wrong channels": lambda x, v: nd.LayerNorm(x, v, v),
    "InstanceNorm/no spatial axis": lambda x, v: nd.InstanceNorm(x.T, v, v),
}.items():
    cases.error(name, function, normal(3, 4), normal(3))
