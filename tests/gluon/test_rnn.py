"""Recurrent layers and cells where MXNet's CPU build is wrong or absent, against NumPy."""

import copy
import pickle
import runpy

import numpy as onp
import pytest
from scipy.signal import correlate
from scipy.special import expit

import gluonish as mx
from gluonish import autograd, gluon, nd, np, npx
from gluonish._core.ir.array_type import ABSENT
from gluonish._core.ir.call import specialize
from gluonish._core.ir.derivatives import resuming, saving
from gluonish._ops.nn import recurrent
from gluonish.gluon import nn, rnn

LENGTHS = onp.array([2, 4, 0, 1])


def normal(*shape, seed=0):
    return onp.random.default_rng([seed, *shape]).standard_normal(shape)


def double(values):
    return np.array(values, dtype="float64")


def started(block, dtype="float32"):
    block.cast(dtype)
    block.initialize(mx.init.Uniform(0.8))
    return block


def step(mode, x, h, states, w, clip=(-onp.inf, onp.inf), axis=-1):
    """One step of one sample, from the terms ``x`` and ``h`` of its input and its state."""
    if mode == "gru":
        (xr, xz, xn), (hr, hz, hn) = onp.split(x, 3, axis), onp.split(h, 3, axis)
        z = expit(xz + hz)
        return [(1 - z) * onp.tanh(xn + expit(xr + hr) * hn) + z * states[0]]
    if mode == "lstm":
        i, f, g, o = onp.split(x + h, 4, axis)
        c = onp.clip(expit(f) * states[1] + expit(i) * onp.tanh(g), *clip)
        output = expit(o) * onp.tanh(c)
        return [w["h2r_weight"] @ output if "h2r_weight" in w else output, c]
    return [onp.tanh(x + h) if mode == "tanh" else onp.maximum(x + h, 0)]


def reference(mode, layers, x, first, **options):
    """A bidirectional stack, run on each sample's real steps alone. ``layers`` holds weight dicts."""
    outputs = onp.zeros((*x.shape[:2], 2 * first[0].shape[2]))
    last = [state.copy() for state in first]
    for sample, length in enumerate(LENGTHS):
        steps = list(x[:length, sample])
        for layer in range(len(layers) // 2):
            sides = []
            for index, order in ((2 * layer, 1), (2 * layer + 1, -1)):
                w, states, seen = layers[index], [state[index, sample] for state in first], []
                for value in steps[::order]:
                    from_input = w["i2h_weight"] @ value + w["i2h_bias"]
                    from_state = w["h2h_weight"] @ states[0] + w["h2h_bias"]
                    states = step(mode, from_input, from_state, states, w, **options)
                    seen.append(states[0])
                sides.append(seen[::order])
                for whole, state in zip(last, states, strict=True):
                    whole[index, sample] = state
            steps = [onp.concatenate(pair) for pair in zip(*sides, strict=True)]
        outputs[:length, sample] = onp.reshape(steps, (length, outputs.shape[2]))
    return [outputs, *last]


def check_with_gradients(run, cells, mode, x, first, **options):
    """``run(x, states)`` must be ``reference``, and its gradients the slopes of that."""
    parameters = [parameter for cell in cells for parameter in cell.values()]
    arrays = [double(values) for values in (x, *first)]
    for array in arrays:
        array.attach_grad()
    with autograd.record():
        results = run(arrays[0], arrays[1:])
    seeds = [normal(*result.shape, seed=i) for i, result in enumerate(results)]
    autograd.backward(results, [double(seed) for seed in seeds])
    values = [x, *first, *(parameter.data().asnumpy() for parameter in parameters)]
    grads = [*(array.grad for array in arrays), *(parameter.grad() for parameter in parameters)]

    def expected(values):
        weights = iter(values[len(arrays) :])
        layers = [{name: next(weights) for name in cell} for cell in cells]
        return reference(mode, layers, values[0], values[1 : len(arrays)], **options)

    def total(i, shift):
        outputs = expected([*values[:i], values[i] + shift, *values[i + 1 :]])
        return sum((output * seed).sum() for output, seed in zip(outputs, seeds, strict=True))

    for result, wanted in zip(results, expected(values), strict=True):
        onp.testing.assert_allclose(result.asnumpy(), wanted, atol=1e-12)
    for i, grad in enumerate(grads):
        direction = normal(*grad.shape, seed=i)
        slope = (total(i, 1e-6 * direction) - total(i, -1e-6 * direction)) / 2e-6
        assert (grad.asnumpy() * direction).sum() == pytest.approx(slope, abs=1e-6), i


FUSED = {
    "relu": (rnn.RNN, {"num_layers": 2}),
    "tanh": (rnn.RNN, {"activation": "tanh"}),
    "gru": (rnn.GRU, {}),
    "lstm": (rnn.LSTM, {"projection_size": 2, "state_clip_min": -0.5, "state_clip_max": 0.3}),
}


@pytest.mark.parametrize("mode", FUSED)
def test_fused_layers_run_backward_from_each_samples_last_real_step(mode):
    mx.set_dialect("1.9")  # where each matrix is a parameter
    kind, options = FUSED[mode]
    layer = kind(3, input_size=2, bidirectional=True, use_sequence_length=True, **options)
    started(layer, "float64").hybridize(mode == "tanh")
    prefixes = [f"{side}{i}_" for i in range(options.get("num_layers", 1)) for side in "lr"]
    own = layer._reg_params
    cells = [{name[3:]: own[name] for name in own if name.startswith(p)} for p in prefixes]
    for bias in (own[name] for name in own if name.endswith("bias")):
        bias.set_data(normal(*bias.shape, seed=len(bias.name)) / 3)
    x = normal(4, 4, 2)
    x[onp.arange(4)[:, None] >= LENGTHS] = onp.nan  # the padding must not matter at all
    first = [normal(*info["shape"], seed=i) for i, info in enumerate(layer.state_info(4))]

    def run(x, states):
        output, states = layer(x, states, np.array(LENGTHS))
        return [output, *states]

    check_with_gradients(run, cells, mode, x, first, clip=(-0.5, 0.3))


CELLS = {
    "relu": ("relu", lambda: rnn.RNNCell(3, nn.Activation("relu"))),
    "gru": ("gru", lambda: rnn.GRUCell(3)),
    "lstm": ("lstm", lambda: rnn.LSTMCell(3)),
    "projected": ("lstm", lambda: rnn.LSTMPCell(3, 2)),
    "zoneout": ("tanh", lambda: rnn.ZoneoutCell(rnn.RNNCell(3))),
    "variational": ("gru", lambda: rnn.VariationalDropoutCell(rnn.GRUCell(3))),
}


@pytest.mark.parametrize(("mode", "make"), CELLS.values(), ids=list(CELLS))
def test_cells_unroll_backward_from_each_samples_last_real_step(mode, make):
    sides = [make(), make()]
    both = started(rnn.BidirectionalCell(*sides), "float64")
    first = [normal(2, *info["shape"], seed=i) for i, info in enumerate(sides[0].state_info(4))]

    def run(x, states):
        given = [state[side] for side in (0, 1) for state in states]
        output, last = both.unroll(4, x, given, "TNC", valid_length=LENGTHS.tolist())
        return [output, *(np.stack(last[i :: len(states)]) for i in range(len(states)))]

    check_with_gradients(run, [side.params for side in sides], mode, normal(4, 4, 2), first)


@pytest.mark.parametrize(
    ("mode", "kind", "layout"),
    [("lstm", rnn.Conv1DLSTMCell, "NWC"), ("gru", rnn.Conv3DGRUCell, "NCDHW")],
)
def test_convolutional_cells(mode, kind, layout):
    axis, space = layout.index("C") - 1, [4, 3, 5][: len(layout) - 2]
    shape = (*space[:axis], 2, *space[axis:])
    cell = started(kind(shape, 3, 3, 3, i2h_pad=1, conv_layout=layout))
    x = normal(1, *shape)
    first = [normal(*info["shape"], seed=i) for i, info in enumerate(cell.state_info(1))]
    _, states = cell(np.array(x), [np.array(state) for state in first])

    def convolved(x, weight):
        padded = onp.pad(x[0], [(0, 0) if i == axis else (1, 1) for i in range(len(shape))])
        maps = [correlate(padded, kernel, "valid") for kernel in weight.data().asnumpy()]
        return onp.concatenate(maps, axis)

    terms = convolved(x, cell.i2h_weight), convolved(first[0], cell.h2h_weight)
    wanted = step(mode, *terms, [state[0] for state in first], {}, axis=axis)
    onp.testing.assert_allclose([state.asnumpy()[0] for state in states], wanted, atol=2e-5)


def test_the_shared_bidirectional_case(dialect, shared):
    mx.install_as_mxnet(dialect)
    try:
        runpy.run_path(str(shared / "cases" / "bilstm_sequence_length.py"))
    finally:
        mx.install_as_mxnet("2.0")


def test_a_fused_layers_program_does_not_grow_with_its_length():
    def primitives(steps):
        attrs = {"mode": "lstm", "state_size": 2, "num_layers": 1, "training": True}
        types = [
            np.zeros((steps, 2, 3))._type,
            np.zeros(56)._type,
            ABSENT,
            ABSENT,
            np.ones(2)._type,
        ]
        forward = saving(specialize(recurrent.rnn, attrs, types), (0, 1))
        return forward.size, resuming(forward, (0,)).size

    assert primitives(5) == primitives(5000)


def test_second_derivatives_of_a_fused_layer():
    x, w = double(normal(2, 1, 1)), double([0.7, -0.4, 0.1, 0.2])
    x.attach_grad()
    with autograd.record():
        y = npx.rnn(x, w, mode="rnn_tanh", state_size=1, num_layers=1)[0]
        (slope,) = autograd.grad(y, [x], create_graph=True)
    slope.backward()
    h = onp.tanh(0.7 * x.asnumpy()[0] + 0.3)
    onp.testing.assert_allclose(x.grad.asnumpy()[0], -2 * 0.49 * h * (1 - h * h))


def test_a_nan_memory_can_be_clipped_away():
    layer = started(rnn.LSTM(1, state_clip_min=-2, state_clip_max=2, state_clip_nan=True))
    _, (_, memory) = layer(np.ones((1, 1, 1)), [np.zeros((1, 1, 1)), np.full((1, 1, 1), onp.nan)])
    assert memory.item() == -2


def test_dropout_acts_between_layers_and_only_in_training():
    layer = rnn.RNN(1, 2, dropout=0.25, input_size=1)
    layer.initialize()
    layer.rnn_param.set_data([1, 0, 1, 0, 0, 0, 0, 0])  # both layers pass their input on
    x = np.ones((20, 100, 1))
    assert (layer(x).asnumpy() == 1).all()
    with autograd.train_mode():
        first, second = layer(x).asnumpy(), layer(x).asnumpy()
    onp.testing.assert_allclose(onp.unique(first), [0, 4 / 3])
    assert (first == 0).mean() == pytest.approx(0.25, abs=0.04)
    assert (first[0] != first[1]).any() and (first != second).any()


class Echo(rnn.HybridRecurrentCell):
    """Outputs its input plus its state, which it keeps."""

    def state_info(self, batch_size=0):
        return [{"shape": (batch_size, 500)}]

    def forward(self, inputs, states):
        return inputs + states[0], [inputs]


@pytest.mark.parametrize("rates", [(0.5, 0, 0), (0, 0, 0.5), (0, 0.5, 0), (0.5, 0.5, 0.5)])
def test_variational_dropout_keeps_its_masks_for_one_sequence(rates):
    cell = rnn.VariationalDropoutCell(Echo(), *rates)
    with autograd.train_mode():
        first, second = (cell.unroll(4, np.ones((1, 4, 500)), merge_outputs=True)[0] for _ in "12")
    steps = first.asnumpy()[0, 1:]
    assert (steps == steps[0]).all() and len(onp.unique(steps)) > 1
    assert steps.mean() == pytest.approx(2, abs=0.5)
    assert (first != second).any()


@pytest.mark.parametrize("hybridize", [False, True])
def test_zoneout_keeps_previous_values(hybridize):
    cell = rnn.ResidualCell(rnn.ZoneoutCell(Echo(), 0.3, 0.6))
    cell.hybridize(hybridize)
    with autograd.train_mode():
        first, (kept,) = cell(np.ones((1, 500)), cell.begin_state(1))
        second, _ = cell(np.full((1, 500), 10.0), cell.begin_state(1))
    first, second = first.asnumpy() - 1, second.asnumpy() - 10
    assert ((second == 10) | (second == first)).all() and (second == 1).any()
    assert (second != 10).mean() == pytest.approx(0.3, abs=0.07)
    assert (kept.asnumpy() == 0).mean() == pytest.approx(0.6, abs=0.07)


def test_a_flat_parameter_is_initialized_matrix_by_matrix_and_at_once():
    layer = rnn.GRU(100, input_size=20, h2h_bias_initializer="ones")
    layer.initialize(mx.init.Xavier())
    i2h, h2h, i2h_bias, h2h_bias = onp.split(layer.rnn_param.data().asnumpy(), [6000, 36000, 36300])
    assert abs(i2h).max() == pytest.approx((6 / 320) ** 0.5, rel=0.01)
    assert abs(h2h).max() == pytest.approx((6 / 400) ** 0.5, rel=0.01)
    assert (i2h_bias == 0).all() and (h2h_bias == 1).all()


def test_a_layer_loads_what_the_other_dialect_saved(dialect, tmp_path):
    def build():
        net = nn.HybridSequential()
        net.add(rnn.LSTM(3, 2, bidirectional=True, projection_size=2))
        return net

    def output(net):
        with mx.engine.naive():  # tiers round differently
            return net(np.array(x, "float32")).asnumpy()

    x, source = normal(2, 2, 5), started(build())
    wanted = output(source)
    source.save_parameters(tmp_path / "net.params")
    mx.set_dialect("2.0" if dialect == "1.9" else "1.9")
    net = build()
    net.load_parameters(tmp_path / "net.params")
    onp.testing.assert_array_equal(output(net), wanted)
    assert repr(net[0]).startswith("LSTM(5 -> 3")


def test_states_follow_the_dialect_the_dtype_and_the_device(dialect):
    stack = rnn.SequentialRNNCell()
    stack.add(rnn.ZoneoutCell(rnn.LSTMCell(2)), rnn.DropoutCell(0.1), rnn.GRUCell(3))
    for block in (stack, rnn.LSTM(2)):
        block.cast("float16")
        for state in block.begin_state(4, ctx=mx.cpu(1)):
            assert type(state) is (nd.NDArray if dialect == "1.9" else np.ndarray)
            assert (state.dtype, state.device, state.asnumpy().any()) == (onp.float16, mx.cpu(1), 0)
        assert all(state.asnumpy().all() for state in block.begin_state(batch_size=4, func=nd.ones))


def test_cells_written_for_2_0_are_asked_for_their_shapes():
    class Scaled(Echo):
        def __init__(self):
            super().__init__()
            self.scale = gluon.Parameter(shape=(-1,), init="ones", allow_deferred_init=True)

        def infer_shape(self, i, x, is_bidirect):
            self.scale.shape = x.shape[-1:]

        def forward(self, inputs, states):
            return inputs * self.scale.data(), states

    assert started(Scaled()).unroll(2, np.ones((1, 2, 7)))[0][1].shape == (1, 7)
    stack = rnn.HybridSequentialRNNCell()
    stack.add(rnn.ResidualCell(rnn.GRUCell(7)), rnn.GRUCell(2))
    stack.infer_shape(0, np.ones((1, 2, 7)), False)
    assert stack[0].base_cell.i2h_weight.shape == (21, 7)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_traced_cell_can_be_copied(duplicate):
    net = started(
        Unroller(rnn.ZoneoutCell(rnn.VariationalDropoutCell(rnn.RNNCell(2), 0.1, 0.1), 0.1))
    )
    net.hybridize()
    x = np.array(normal(1, 2, 3))
    wanted = net(x).asnumpy()
    onp.testing.assert_array_equal(duplicate(net)(x).asnumpy(), wanted)


class Unroller(gluon.HybridBlock):
    def __init__(self, cell):
        super().__init__()
        self.cell = cell

    def forward(self, x):
        return self.cell.unroll(x.shape[1], x, merge_outputs=True)[0]


def ones(*shape):
    return np.ones(shape)


MISTAKES = {
    "GRU.*features.*expected: 3": lambda: started(rnn.GRU(2, input_size=3))(ones(2, 1, 4)),
    "GRU.*three axes": lambda: started(rnn.GRU(2))(ones(2, 4)),
    "LSTM.*a list of 2": lambda: started(rnn.LSTM(2))(ones(2, 1, 4), ones(1, 1, 2)),
    "use_sequence_length=True": lambda: started(rnn.GRU(2))(ones(2, 1, 4), None, ones(1)),
    "one for each of 1 samples": lambda: started(rnn.GRU(2, use_sequence_length=True))(
        ones(2, 1, 4), None, ones(2)
    ),
    "GRU.*astype": lambda: started(rnn.GRU(2))(ones(2, 1, 4).astype("float64")),
    "RNN.*'relu', 'tanh'": lambda: rnn.RNN(2, activation="sigmoid"),
    "LSTMCell.*'softsign'": lambda: rnn.LSTMCell(2, activation="tan"),
    "LSTM.*dropout rate": lambda: rnn.LSTM(2, dropout=1.5),
    "LSTM.*bounds": lambda: rnn.LSTM(2, state_clip_min=1, state_clip_max=-1),
    "hidden size": lambda: rnn.GRU(0),
    "LSTMCell.*begin_state": lambda: started(rnn.LSTMCell(2))(ones(3, 4), [ones(3, 2)]),
    "GRUCell.*'NTC' or 'TNC'": lambda: rnn.GRUCell(2).unroll(1, ones(1, 1, 1), layout="NCT"),
    "not a fused layer": lambda: rnn.SequentialRNNCell().add(rnn.LSTM(2)),
    "Conv2DGRUCell.*input_shape": lambda: rnn.Conv2DGRUCell((2, 2), 1, 3, 3),
    "'rnn_relu', 'rnn_tanh'": lambda: npx.rnn(ones(1, 1, 1), ones(4), state_size=1, num_layers=1),
}


@pytest.mark.parametrize(("message", "mistake"), MISTAKES.items(), ids=list(MISTAKES))
def test_mistakes_are_explained(message, mistake):
    with pytest.raises(mx.MXNetError, match=f"(?s){message}"):
        mistake()
