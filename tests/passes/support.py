"""Comparing a rewritten graph with the plain one."""

import os
import random

import jax
import numpy as onp

from gluonish import autograd, np
from gluonish._core.ir import lowering
from gluonish._core.runtime.compiler import OptLevel, compile_for
from gluonish._core.tracing.capture import Trace
from gluonish._ops.nn.windows import LAYOUTS

SEEDS = int(os.environ.get("TUNED_SEEDS", 2))  # `make tuned` takes many more


def check(function, *shapes, uses, rounded=False, tolerance=1e-4, recorded=True):
    """`uses` names an operator, or a class of algorithm, that the rewritten graph must hold."""
    generator = onp.random.default_rng(0)
    data = [generator.normal(size=shape).astype("float32") for shape in shapes]
    data = [x.round() for x in data] if rounded else data  # so that there are ties
    with autograd.record() if recorded else autograd.pause():
        trace = Trace(function, [(np.ndarray, np.array(x)._type) for x in data])
    plain = trace.captured.graph
    tuned = lowering.rewrite(plain, "cpu")
    held = {
        name for x in tuned.nodes for name in (x.op.name, type(x.attrs.get("algorithm")).__name__)
    }
    assert uses in held
    assert lowering.rewrite(plain, "gpu") is plain
    data += [x.asnumpy() for x in trace.closure]

    def results(graph):
        def energy(inputs):
            outputs = graph.evaluate(inputs)
            weights = onp.cos(onp.arange(outputs[0].size, dtype="float32"))
            return (outputs[0].ravel() * (1 + outputs[0].ravel()) * weights).sum(), outputs

        function = jax.grad(energy, has_aux=True) if recorded else graph.evaluate
        device = jax.devices("cpu")[0]
        return compile_for(device, function, [data], level=OptLevel.DRAFT)(data)

    for got, expected in zip(*map(jax.tree.leaves, map(results, (tuned, plain))), strict=True):
        scale = max(1, onp.abs(expected).max())
        onp.testing.assert_allclose(got, expected, rtol=0, atol=tolerance * scale)
    return tuned


class Geometry:
    """Seeded random sizes, strides and paddings for one to three axes, in either layout."""

    def __init__(self, seed):
        self.dice = random.Random(str(seed))
        self.rank = self.dice.choice([1, 2, 2, 2, 3])
        self.layout = LAYOUTS[self.rank][self.dice.random() < 0.2]

    def each(self, *choices):
        return tuple(self.dice.choice(choices) for _ in range(self.rank))

    def shape(self, first, channels, spatial):
        return (
            (first, *spatial, channels) if self.layout[-1] == "C" else (first, channels, *spatial)
        )
