"""The RNN operator, the fused layers and the cells.

What MXNet cannot do on a CPU (lengths, clipping, training a projection) is compared with NumPy in
``tests/gluon/test_rnn.py``.
"""

import mxnet as mx
import mxnet.gluon.contrib
import numpy as onp
from mxnet import gluon, nd, npx
from mxnet.gluon import nn, rnn

from tests.parity.kit import BOTH, Cases, normal, uniform

extra = rnn if hasattr(rnn, "LSTMPCell") else mx.gluon.contrib.rnn
cases = Cases(tolerance=2e-5)
LEGACY = {"frontend": "nd", "dialects": ("1.9",)}


def block(name, build, *inputs, **options):
    """``build(base)`` makes a block on a base class that the version's ``forward`` suits."""
    cases.block(name, lambda: build(gluon.HybridBlock), *inputs, **options)
    options = {**options, **LEGACY, "hybrid": False}
    cases.block(f"{name}/nd", lambda: build(gluon.Block), *inputs, **options)


def calling(parts, function):
    """Builds a block that holds ``parts()`` and computes ``function(parts, *inputs)``."""

    def build(base):
        class Holder(base):
            def __init__(self):
                super().__init__()
                self.parts = nn.Sequential() if base is gluon.Block else nn.HybridSequential()
                self.parts.add(*parts())

            def forward(self, *inputs):
                return function([self.parts[i] for i in range(len(self.parts))], *inputs)

        return Holder()

    return build


def with_states(layers, x, *states):
    return [layer(x, list(states)) for layer in layers]


x = normal(5, 2, 3)
block("lstm", lambda _: rnn.LSTM(4, 1, "NTC", dropout=0.5), x, grad=False)
block(
    "lstm/states",
    calling(lambda: [rnn.LSTM(4, 2, bidirectional=True)], with_states),
    x,
    *[normal(4, 2, 4)] * 2,
)
block(
    "gru/states", calling(lambda: [rnn.GRU(4, bidirectional=True)], with_states), x, normal(2, 2, 4)
)
block(
    "rnn/states",
    calling(lambda: [rnn.RNN(4), rnn.RNN(4, 1, "tanh")], with_states),
    x,
    normal(1, 2, 4),
)
block(
    "lstm/projection",
    calling(lambda: [rnn.LSTM(4, 2, projection_size=2)], with_states),
    x,
    normal(2, 2, 2),
    normal(2, 2, 4),
    grad=False,
)
cases.function(
    "operator",
    lambda x, w, h, c: npx.rnn(x, w, h, c, mode="lstm", state_size=2, num_layers=1),
    x,
    uniform(-1, 1, 56),
    *[normal(1, 2, 2)] * 2,
)
cases.function(
    "operator/nd",
    lambda x, w, h: nd.RNN(x, w, h, mode="gru", state_size=2, num_layers=1, state_outputs=True),
    x,
    uniform(-1, 1, 42),
    normal(1, 2, 2),
    hybrid=False,
    **LEGACY,
)


def stack(kind, *cells):
    whole = kind()
    for cell in cells:
        whole.add(cell)
    return whole


def gru(size=3):
    return rnn.GRUCell(size, input_size=3)


def plain_cells():
    return [
        rnn.RNNCell(4, input_size=3),
        rnn.RNNCell(2, "relu", input_size=3),
        rnn.LSTMCell(4, input_size=3),
        rnn.LSTMCell(2, input_size=3, activation="softsign", recurrent_activation="tanh"),
        gru(4),
        extra.LSTMPCell(4, 2, input_size=3),
    ]


def compound_cells():
    return [
        stack(rnn.HybridSequentialRNNCell, gru(), rnn.DropoutCell(0.5), rnn.ResidualCell(gru())),
        rnn.ZoneoutCell(rnn.RNNCell(2, input_size=3), 0.3, 0.4),
        extra.VariationalDropoutCell(rnn.RNNCell(2, input_size=3), 0.1, 0.2, 0.3),
        extra.VariationalDropoutCell(rnn.RNNCell(2, input_size=3), 0.1),
    ]


def bidirectional_cells():
    both = rnn.BidirectionalCell(rnn.RNNCell(1, input_size=3), rnn.LSTMCell(2, input_size=3))
    return [
        stack(rnn.HybridSequentialRNNCell, rnn.ResidualCell(both), rnn.RNNCell(2, input_size=3))
    ]


def distinct(outputs, states):
    """The last output is also a state, and MXNet drops a seed of a head that is given twice."""
    return outputs, [state * 1 for state in states]


def unrolled(cells, x):
    return [distinct(*cell.unroll(2, x)) for cell in cells]


def with_lengths(cells, x, lengths):
    return [cell.unroll(3, x, None, "TNC", True, lengths) for cell in cells]


def forms(cells, x, lengths):
    steps = [x[0], x[1], x[2]]
    return [
        cell.unroll(3, inputs, None, "TNC", merge, valid)[0]
        for cell in cells
        for inputs in (x, steps)
        for merge, valid in ((None, None), (None, lengths), (True, None), (False, lengths))
    ]


def small_cells():
    return [rnn.ResidualCell(rnn.RNNCell(1, input_size=1))]


lengths = onp.array([1, 3, 2, 3], "int32")
block("cells", calling(plain_cells, unrolled), normal(3, 2, 3))
block("cells/compound", calling(compound_cells, unrolled), normal(3, 2, 3), hybrid=False)
block("cells/bidirectional", calling(bidirectional_cells, unrolled), normal(3, 2, 3), hybrid=False)
block(
    "cells/lengths",
    calling(lambda: compound_cells() + bidirectional_cells(), with_lengths),
    normal(3, 4, 3),
    lengths.astype("float32"),
    grad=(0,),
)
block(
    "cells/forms", calling(small_cells, forms), normal(3, 4, 1), lengths, grad=False, hybrid=False
)


def step(cells, x, h, c):
    return [distinct(*cell(x, [h, c][: len(cell.state_info())])) for cell in cells]


for rank, shape, kernel, options, state in [
    (1, (2, 7), 2, {"i2h_dilate": 2, "h2h_dilate": 2}, (5,)),
    (2, (2, 4, 5), (3, 2), {"i2h_pad": (1, 0), "activation": "softsign"}, (4, 4)),
    (3, (2, 3, 3, 3), 2, {}, (2, 2, 2)),
]:

    def conv_cells(rank=rank, shape=shape, kernel=kernel, options=options):
        names = ("RNN", "LSTM", "GRU") if rank == 2 else ("RNN",)  # MXNet crashes on the others
        kinds = [getattr(extra, f"Conv{rank}D{name}Cell") for name in names]
        return [kind(shape, 2, kernel, 3, **options) for kind in kinds]

    inputs = normal(2, *shape), *[normal(2, 2, *state)] * 2
    block(f"conv{rank}d", calling(conv_cells, step), *inputs, hybrid=rank == 1)


def described(_):
    blocks = [
        rnn.LSTM(3),
        rnn.LSTM(3, 2, "NTC", 0.5, True, 4, projection_size=2),
        rnn.GRU(3, 2, input_size=5),
        rnn.RNN(3, bidirectional=True),
        rnn.LSTMCell(2),
        rnn.RNNCell(2),
        stack(rnn.SequentialRNNCell, *bidirectional_cells()),
        *plain_cells(),
        *compound_cells(),
        extra.Conv2DLSTMCell((2, 5, 5), 3, 3, 3),
        extra.Conv1DGRUCell((5, 2), 3, 2, 3, conv_layout="NWC"),
    ]
    return [f"{x} {x.state_info(7)} {sorted(x._collect_params_with_prefix())}" for x in blocks]


def started(block):
    block.initialize()
    return block


cases.script("described", described, hybrid=False)
cases.script("described/nd", described, hybrid=False, **LEGACY)
cases.error("layout", lambda: rnn.LSTM(2, layout="NCT"), dialects=BOTH)
cases.error("state", lambda x: started(rnn.GRU(2))(x, x), x)
cases.error("length", lambda x: started(gru()).unroll(4, x), x)
cases.error("step both ways", lambda x: started(rnn.BidirectionalCell(gru(), gru()))(x, []), x)
cases.error("zoneout both ways", lambda: rnn.ZoneoutCell(rnn.BidirectionalCell(gru(), gru())))
cases.error("base cell", lambda: rnn.ZoneoutCell(gru()).base_cell.begin_state(2))
cases.error("even kernel", lambda: extra.Conv2DRNNCell((2, 5, 5), 3, 3, 2), dialects=BOTH)
