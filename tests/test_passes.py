"""Each rewritten graph against the plain one: values, and first and second derivatives."""

import random

import jax
import jax.numpy as jnp
import numpy as onp
import pytest

import gluonish as mx
from gluonish import autograd, np, npx
from gluonish._core import lowering
from gluonish._core.capture import Trace
from gluonish.gluon import nn


def check(function, *shapes, uses, order=1, rounded=False, tolerance=1e-4):
    generator = onp.random.default_rng(0)
    data = [generator.normal(size=shape).astype("float32") for shape in shapes]
    data = [x.round() for x in data] if rounded else data  # so that there are ties
    with autograd.record():
        trace = Trace(function, [(np.ndarray, np.array(x)._type) for x in data])
    plain = trace.captured.graph
    tuned = lowering.rewrite(plain, "cpu")
    assert uses in {node.op.name for node in tuned.nodes}
    assert lowering.rewrite(plain, "gpu") is plain
    data += [x.asnumpy() for x in trace.closure]

    def results(graph):
        def energy(inputs):
            return jnp.sin(graph.evaluate(inputs)[0]).sum()

        def steepness(inputs):
            return sum(jnp.sin(x / (1 + jnp.abs(x))).sum() for x in jax.grad(energy)(inputs))

        derivatives = [jax.grad(f) for f in (energy, steepness)[:order]]
        return jax.jit(lambda xs: (graph.evaluate(xs), [f(xs) for f in derivatives]))(data)

    for got, expected in zip(*map(jax.tree.leaves, map(results, (tuned, plain))), strict=True):
        scale = max(1, onp.abs(expected).max())
        onp.testing.assert_allclose(got, expected, rtol=0, atol=tolerance * scale)


@pytest.mark.parametrize("seed", range(9))
def test_convolutions(seed):
    dice = random.Random(seed)
    pair = lambda *choices: (dice.choice(choices), dice.choice(choices))  # noqa: E731
    kernel, groups = [((1, 1), 1), (pair(1, 2, 3), 4), (pair(2, 3), 2)][seed % 3]
    pad = pair(0, 1, 3) if groups > 1 else (0, 0)
    attrs = {"stride": pair(1, 2, 3), "dilate": pair(1, 2), "pad": pad, "num_group": groups}

    def function(x, weight, bias):
        return npx.convolution(x, weight, bias, kernel=kernel, num_filter=4, **attrs)

    shapes = (2, 4, *pair(5, 6, 9)), (4, 4 // groups, *kernel), (4,)
    check(function, *shapes, uses="_convolution_on_cpu", order=1 + (seed < 3), tolerance=3e-4)


@pytest.mark.parametrize("scale", [True, False])
def test_a_residual_unit_with_batch_norm_branches_and_an_outside_reader(scale):
    layers = nn.Conv2D(3, 3, padding=1), nn.BatchNorm(scale=scale), nn.AvgPool2D(2)
    convolution, norm, pool = layers
    for layer in layers:
        layer.initialize(mx.init.Normal(0.5))

    def function(x):
        y = npx.relu(norm(convolution(x)) + x) * 0.5
        with autograd.pause():
            constant = y * x
        return pool(np.concatenate([y, x * constant], axis=1)) + y.sum(axis=1).mean()

    check(function, (4, 3, 6, 6), uses="_batch_norm_on_cpu", order=2, tolerance=1e-3)


@pytest.mark.parametrize(
    ("shape", "kernel", "layout"),
    [
        ((2, 3, 7, 8), (2, 3), "NCHW"),
        ((2, 9, 3), (4,), "NWC"),
        ((1, 2, 4, 5, 4), (2, 2, 2), "NCDHW"),
    ],
)
def test_max_pooling_gives_a_tie_to_the_first(shape, kernel, layout):
    def function(x):
        return npx.pooling(x, kernel=kernel, stride=kernel, layout=layout)

    check(function, shape, uses="_max_of_tiles", rounded=True)


def test_a_gradient_attached_between_two_rewritten_layers_is_not_bypassed():
    def gradient():
        mx.random.seed(0)
        first, second = nn.Conv2D(2, 1), nn.Conv2D(2, 3)
        first.initialize(), second.initialize()
        for _ in range(4):  # until it is fused
            with autograd.record():
                hidden = first(np.ones((1, 2, 4, 4)))
                hidden.attach_grad()
                y = second(npx.relu(hidden))
            y.backward()
            found = hidden.grad.asnumpy(), first.weight.grad().asnumpy()
        return found

    with mx.engine.naive():
        expected = gradient()
    assert expected[0].any()
    for got, wanted in zip(gradient(), expected, strict=True):
        onp.testing.assert_allclose(got, wanted, atol=1e-6)
