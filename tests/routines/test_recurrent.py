"""The RNN operator, beside the plain one."""

import numpy as np
import pytest

from gluonish._ops.nn.recurrent import Architecture, rnn
from tests.kernels.support import normal
from tests.routines.support import check

DEEP = {"num_layers": 2, "bidirectional": True, "state_outputs": True, "p": 0.3}
CASES = {
    "plain": ("rnn_tanh", {}, (1,), None),
    "deep, padded": ("lstm", DEEP, (0, 1, 2, 3, 4), None),
    "last memory alone": ("lstm", DEEP, (0, 1, 2, 3, 4), (2,)),
    "projected": ("lstm", {"projection_size": 4}, (0, 1), None),
    "projected, deep, padded, clipped": (
        "lstm",
        DEEP | {"projection_size": 4, "lstm_state_clip_min": -0.5, "lstm_state_clip_max": 0.7},
        (0, 1, 2, 3, 4),
        None,
    ),
    "frozen": ("gru", DEEP, (0, 2), None),
    "learning": ("gru", DEEP, (1,), (0,)),
}


@pytest.mark.parametrize(("mode", "attrs", "wrt", "seeded"), CASES.values(), ids=CASES)
def test_layers(mode, attrs, wrt, seeded):
    random, attrs = (
        np.random.default_rng(0),
        {"mode": mode, "state_size": 11, "num_layers": 1} | attrs,
    )
    architecture = Architecture.of(attrs)
    x, parameters = normal(random, 6, 5, 7), normal(random, architecture.size(7)) / 3
    states = [normal(random, *shape) for shape in architecture.state_shapes(5) if 2 in wrt]
    lengths = np.array([6, 0, 3.5, 9, 1], "float32") if "p" in attrs else None
    inputs = x, parameters, *[*states, None, None][:2], lengths
    check(rnn, *inputs, wrt=wrt, seeded=seeded, training=True, **attrs)
