"""Recurrent sweeps, forward and backward, against the plain operator's."""

import functools

import jax
import numpy as np
import pytest

from gluonish._kernels.runtime import Slice
from gluonish._ops.nn import sweeps
from gluonish._ops.nn.sweeps import GATES, Cell
from gluonish._passes.tuned import recurrent
from tests.kernels.support import SEEDS, assert_close, normal, plainly, spoilt


def check(random, cell, steps, samples, units, has_lengths=True, spoil=lambda x: x):
    rows, reverse = GATES[cell.mode] * units, bool(random.integers(2))
    x = spoil(normal(random, steps, samples, 5))
    shapes = {"i2h_weight": (5,), "h2h_weight": (units,), "i2h_bias": (), "h2h_bias": ()}
    weights = {
        k: normal(random, rows, *v) / np.float32(sum(v, 1) ** 0.5) for k, v in shapes.items()
    }
    state, d_last = (
        tuple(normal(random, samples, units) for _ in range(1 + (cell.mode == "lstm")))
        for _ in "ab"
    )
    grads = normal(random, steps, samples, units), d_last
    is_real = np.arange(steps)[:, None, None] < random.integers(steps + 1, size=(samples, 1))
    is_real = is_real if has_lengths else None

    def plain(x, weights, state, grads):
        sweep = functools.partial(sweeps.sweep, cell, reverse)
        results, pull = jax.vjp(lambda *xs: sweep(*xs, is_real), x, weights, state)
        return results, pull(grads)

    stored = {k: Slice(np.append(np.float32(np.nan), w), 1, w.shape) for k, w in weights.items()}
    matrices = {name: recurrent._Matrix(None, w) for name, w in stored.items()}
    results, saved = recurrent._forward(cell, reverse, x, matrices, state, is_real)
    *got, _ = recurrent._backward(cell, reverse, saved, grads)
    assert_close((results, got), plainly(plain, x, weights, state, grads))


@pytest.mark.parametrize("mode", ["lstm", "gru"])
def test_any_sizes(processor, mode):
    for seed in range(SEEDS):
        random = np.random.default_rng([seed, processor.lanes, len(mode)])
        samples = random.integers(1, 4) if seed % 2 else random.choice([4, 7, 11, 20, 101])
        check(
            random, Cell(mode), random.integers(1, 5), samples, random.choice([1, 9, 48, 135, 300])
        )


@pytest.mark.parametrize(
    "cell", [Cell("rnn_relu"), Cell("rnn_tanh"), Cell("lstm"), Cell("lstm", -0.4, 0.6, True)]
)
def test_nan_and_infinity_spread_as_in_the_plain_operator(guards, cell):
    random = np.random.default_rng(0)
    check(random, cell, 4, 5, 21, has_lengths=False, spoil=functools.partial(spoilt, random))
