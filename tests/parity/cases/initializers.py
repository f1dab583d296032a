"""The initializers that draw nothing, and the rules that choose by name."""

import mxnet as mx
from mxnet import init, nd

from tests.parity.kit import BOTH, Cases

cases = Cases(dialects=BOTH, frontend="nd", hybrid=False)


def filled(initializer, name, *shape, full=nd.full):
    array = full(shape, 9.0)
    initializer(name, array)
    return array


def as_weight(initializer, *shape, **options):
    return filled(initializer, init.InitDesc("weight"), *shape, **options)


cases.script(
    "fixed values",
    lambda hybridize: [
        as_weight(init.Zero(), 2),
        as_weight(init.One(), 2),
        as_weight(init.Constant([1, 2]), 3, 2),
        as_weight(init.LSTMBias(2.5), 12),
        *(as_weight(init.Bilinear(), 2, 1, *size) for size in [(4, 4), (5, 5), (2, 3)]),
    ],
)
ENDINGS = ["a_weight", "a_bias", "gamma", "beta", "a_min", "a_max", "upsampling0_weight"]
OLD_NAMES = ["a_moving_mean", "a_moving_var", "a_moving_inv_var", "a_moving_avg", "stn_loc_weight"]
cases.script(
    "names",
    lambda hybridize: [
        [filled(init.Constant(7), init.InitDesc(name), 1, 1, 2, 2) for name in ENDINGS],
        [filled(init.Constant(7), name, 1, 1, 2, 2) for name in ENDINGS + OLD_NAMES],
        filled(init.Constant(7), "stn_loc_bias", 6),
        filled(
            init.Constant(7), init.InitDesc("a_bias", {"__init__": init.Constant(2).dumps()}), 1
        ),
    ],
)


def chosen(hybridize):
    mixed = init.Mixed(["a", ".*weight"], [init.Constant(1), init.Constant(2)])
    load = init.Load({"arg:a_weight": nd.array([3]), "aux:mean": nd.array([4])}, mixed)
    return [
        filled(load, name, 1) for name in ("a_weight", "mean", "ab_weight", "ba_weight", "a_bias")
    ]


def described(hybridize):
    names = ["zeros", "One", "uniform", "normal", "xavier", "msraprelu", "orthogonal", "lstmbias"]
    names += ['["normal", {"sigma": 2}]', '{"initializer": "uniform", "scale": 1}']
    return [
        [init.create(name).dumps() for name in names],
        init.Constant(nd.array([1, 2])).dumps(),
        [
            init.Uniform() == other
            for other in (init.Uniform(), init.Uniform(1), init.One(), "uniform")
        ],
    ]


def fused_in_1_9(hybridize):
    lstm = init.FusedRNN(init.Constant(2), 1, 1, "lstm", True, 3)
    return [
        as_weight(lstm, 40),
        as_weight(init.FusedRNN(init.One(), 1, 2, "gru"), 27),
        lstm.dumps(),
    ]


def fused_in_2_0(hybridize):
    parts = [init.Constant(i) for i in range(1, 6)]
    return [
        as_weight(init.RNNFused(*settings, *parts), size, full=mx.np.full)
        for settings, size in [
            (("gru", 2, 1, False, None), 27),
            (("rnn_tanh", 2, 1, True, None), 22),
            (("lstm", 1, 2, False, 1), 34),
        ]
    ]


cases.script("Mixed and Load", chosen)
cases.script("dumps, create and equality", described)
cases.script("FusedRNN", fused_in_1_9, dialects=("1.9",))
cases.script("RNNFused", fused_in_2_0, dialects=("2.0",))

for name, mistake in {
    "unknown name": lambda: init.create("glorot"),
    "no initializer": lambda: init.create(None),
    "name without a rule": lambda: filled(init.One(), init.InitDesc("a_moving_mean"), 1),
    "name that is no string": lambda: filled(init.One(), 3, 1),
    "Xavier on a vector": lambda: as_weight(init.Xavier(), 3),
    "no pattern matches": lambda: as_weight(init.Mixed(["bias"], [init.One()]), 1),
    "patterns without initializers": lambda: init.Mixed(["bias"], []),
    "not saved": lambda: as_weight(init.Load({}), 1),
    "saved in another shape": lambda: as_weight(init.Load({"weight": nd.ones((2,))}), 1),
}.items():
    cases.error(name, mistake)
