"""Initializers: their distributions, and how they are chosen. Fixed values are parity cases."""

import logging
import math

import numpy as onp
import pytest
from scipy import stats

import gluonish as mx
from gluonish import gluon, initializer as init, nd, np
from gluonish.gluon import nn


def filled(initializer, *shape, **options):
    parameter = gluon.Parameter("weight", shape=shape, **options)
    parameter.initialize(initializer)
    return parameter.data().asnumpy()


def uniform(bound):
    return stats.uniform(-bound, 2 * bound)


FAN_IN, FAN_OUT = 20 * 6, 50 * 6
DISTRIBUTIONS = [
    (None, uniform(0.07)),
    (init.Uniform(2), uniform(2)),
    ("normal", stats.norm(0, 0.01)),
    (init.Normal(3), stats.norm(0, 3)),
    (init.Xavier(), uniform(math.sqrt(6 / (FAN_IN + FAN_OUT)))),
    (init.Xavier("gaussian", "in", 2), stats.norm(0, math.sqrt(2 / FAN_IN))),
    (init.Xavier(factor_type="out"), uniform(math.sqrt(3 / FAN_OUT))),
    (init.MSRAPrelu(), stats.norm(0, math.sqrt(4 / 1.0625 / (FAN_IN + FAN_OUT)))),
    (init.MSRAPrelu("in", 1), stats.norm(0, math.sqrt(1 / FAN_IN))),
]


@pytest.mark.parametrize(
    ("initializer", "distribution"),
    DISTRIBUTIONS,
    ids=lambda given: "" if hasattr(given, "cdf") else str(given),
)
def test_distribution(initializer, distribution):
    values = filled(initializer, 50, 20, 3, 2).ravel()
    assert stats.kstest(values, distribution.cdf).pvalue > 1e-3
    assert values.std() == pytest.approx(distribution.std(), rel=0.03)


@pytest.mark.parametrize("shape", [(5, 5), (3, 2, 4), (9, 4)])
@pytest.mark.parametrize("rand_type", ["uniform", "normal"])
def test_orthogonal_has_equal_singular_values(shape, rand_type):
    matrix = filled(init.Orthogonal(1.5, rand_type), *shape).reshape(shape[0], -1)
    assert onp.linalg.svd(matrix, compute_uv=False) == pytest.approx(1.5, rel=1e-5)


def test_orthogonal_favours_no_sign():
    corners = [filled("orthogonal", 3, 3)[0, 0] for _ in range(100)]
    assert 30 < sum(corner > 0 for corner in corners) < 70


def test_the_seed_decides_the_values():
    def draw(seed):
        mx.random.seed(seed)
        return [filled(name, 3, 3).tolist() for name in ("uniform", "uniform", "orthogonal")]

    assert draw(1) == draw(1) != draw(2)
    assert draw(1)[0] != draw(1)[1]


def test_double_precision_is_drawn_in_full():
    values = filled("normal", 100, dtype="float64")
    assert (values != values.astype("float32")).all()


def test_bilinear_makes_a_transposed_convolution_interpolate():
    layer = nn.Conv2DTranspose(1, 4, 2, 1, weight_initializer="bilinear")
    layer.initialize()
    y = layer(np.array([[[[0.0, 4.0, 8.0]] * 3]]))
    assert y.asnumpy()[0, 0, 2, 1:-1] == pytest.approx([1, 3, 5, 7])


@pytest.mark.parametrize(
    ("fused", "fan_out"),
    [(init.RNNFused("gru", 1, 20), 60), (init.FusedRNN(None, 20, 1, "gru"), 20)],
    ids=["whole matrices", "gate by gate"],
)
def test_flat_recurrent_weights_take_the_models_initializer_in_two_dimensions(fused, fan_out):
    parameter = gluon.Parameter("rnn_param", shape=(60 * (100 + 20 + 2),), init=fused)
    parameter.initialize(default_init=init.Xavier())
    i2h, h2h, biases = onp.split(parameter.data().asnumpy(), [6000, 7200])
    assert abs(i2h).max() == pytest.approx(math.sqrt(6 / (100 + fan_out)), rel=0.01)
    assert abs(h2h).max() == pytest.approx(math.sqrt(6 / (20 + fan_out)), rel=0.01)
    assert not biases.any()


def test_rnn_fused_keeps_its_own_initializers_when_given_another():
    fused = init.RNNFused(
        "rnn_relu", 1, 1, h2h_weight_initializer="ones", i2h_bias_initializer="ones"
    )
    fused.set_initializer(init.Constant(3))
    assert filled(fused, 4).tolist() == [3, 1, 1, 0]


@pytest.mark.parametrize(
    "initializer",
    [
        *(init.One(), init.Constant(np.array([1, 2])), init.Normal(onp.float32(2))),
        *(init.MSRAPrelu("in"), init.Orthogonal(1, "normal"), init.LSTMBias(2), init.Bilinear()),
        init.FusedRNN(init.Xavier(), 2, 1, "lstm"),
        init.RNNFused("gru", 1, 2, i2h_weight_initializer=init.Uniform(1)),
    ],
    ids=lambda initializer: type(initializer).__name__,
)
def test_dumps_reads_back_equal(initializer):
    again = init.create(initializer.dumps())
    assert (again, hash(again)) == (initializer, hash(initializer))
    assert again != init.Zero()


def test_a_users_initializer_is_registered_and_may_skip_the_base_constructor():
    @init.alias("counting")
    class Ramp(init.Initializer):
        def __init__(self, start=0):
            self.start = start

        def _init_weight(self, name, arr):
            arr[:] = np.arange(arr.size) + self.start

        def _init_bias(self, name, arr):
            arr[:] = -1

    assert filled("counting", 3).tolist() == [0, 1, 2]
    assert filled(init.create("Ramp", start=5), 2).tolist() == [5, 6]
    Ramp()(init.InitDesc("dense0_bias"), bias := nd.zeros((1,)))
    assert bias.asscalar() == -1


def test_verbosity_logs_every_parameter(caplog):
    caplog.set_level(logging.INFO, "gluonish")
    nn.Dense(2, in_units=2).initialize(init.Constant(3))
    assert not caplog.messages
    nn.Dense(2, in_units=2).initialize(init.Constant(-3), verbose=True)
    init.One().set_verbosity(True, lambda arr: arr.shape)(init.InitDesc("a_bias"), nd.ones((2,)))
    assert caplog.messages == [
        "Initialized weight as Constant(value=-3): 3",
        "Initialized bias as Zero(): 0",
        "Initialized a_bias as bias: (2,)",
    ]


def test_load_reads_a_file(tmp_path):
    nd.save(str(tmp_path / "saved.params"), {"aux:mean": nd.array([4])})
    init.Load(tmp_path / "saved.params")("mean", target := nd.zeros((1,)))
    assert target.asscalar() == 4


def test_a_sparse_array_can_be_filled():
    init.One()("weight", target := nd.sparse.zeros("row_sparse", (2, 1)))
    assert (target.stype, target.asnumpy().tolist()) == ("row_sparse", [[1], [1]])


MISTAKES = {
    "Xavier cannot initialize 'weight'.*two axes": lambda: filled("xavier", 3),
    "Orthogonal cannot.*two axes": lambda: filled("orthogonal", 3),
    "Bilinear cannot.*four axes": lambda: filled("bilinear", 3, 3),
    "LSTMBias cannot.*four gates": lambda: filled("lstmbias", 6),
    r"broadcasts to \(3,\).*shape \(2,\)": lambda: filled(init.Constant([1, 2]), 3),
    "12 numbers, and 4 more for each input": lambda: filled(init.RNNFused("lstm", 1, 1), 17),
    "'uniform', 'normal'": lambda: init.Orthogonal(rand_type="gaussian"),
    "'lstm', 'gru'": lambda: init.RNNFused("rnn", 1, 1),
    r"pass an instance: Xavier\(\)": lambda: nn.Dense(1).initialize(init.Xavier),
    "on the parts of the network": lambda: nn.Dense(1).initialize(init.Mixed([".*"], ["ones"])),
}


@pytest.mark.parametrize(("message", "mistake"), MISTAKES.items(), ids=list(MISTAKES))
def test_a_mistake_is_explained(message, mistake):
    with pytest.raises(mx.base.MXNetError, match=f"(?s){message}"):
        mistake()
