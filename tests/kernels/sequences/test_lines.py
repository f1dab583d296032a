"""Softmaxes and LayerNorm, against their operators."""

import functools

import jax
import numpy as np
import pytest

from gluonish._kernels.sequences import layer_norm, softmaxes
from gluonish._ops import losses
from gluonish._ops.nn import normalization
from gluonish._ops.nn.softmaxes import normalize_scores
from tests.kernels.support import SEEDS, assert_close, normal, plainly, spoilt

LENGTHS = (1, 3, 10, 16, 37, 130, 1100)


def with_gradients(function, dy, *arrays):
    def both(dy, *arrays):
        y, pull = jax.vjp(function, *arrays)
        return y, pull(dy)

    return plainly(both, dy, *arrays)


def scores(random, is_last):
    """Lines along axis 1. Some hold NaN or an infinity, and some are far from 0."""
    shape = random.integers(5, 40), random.choice(LENGTHS), 1 if is_last else random.choice([3, 37])
    x = spoilt(random, 4 * normal(random, *shape))
    x[0] += 1000
    x[1, ::2] = x[2] = -np.inf
    return x


@functools.cache
def softmax_case(seed, is_last, log):
    random = np.random.default_rng([seed, is_last, log])
    x, mask, temperature = scores(random, is_last), None, None
    if seed % 2:
        mask, temperature = random.random(x.shape) < 0.7, np.array(0.3, "float32")
        mask[3] = False
    dy = normal(random, *x.shape)
    plain = lambda x: normalize_scores(x, mask, temperature, 1, log=log)  # noqa: E731
    return x, dy, (mask, temperature, 1, log), with_gradients(plain, dy, x)


@pytest.mark.parametrize(("is_last", "log"), [(True, False), (True, True), (False, False)])
def test_softmax(processor, is_last, log):
    for seed in range(SEEDS):
        x, dy, options, (expected, (dx,)) = softmax_case(seed, is_last, log)
        y = softmaxes.softmax(x, *options)
        assert_close(y, expected)
        assert_close(softmaxes.softmax_gradient(dy, y, *options), dx)


@functools.cache
def cross_entropy_case(seed, is_last):
    random = np.random.default_rng([seed, is_last])
    x = scores(random, is_last)
    labels = random.uniform(-2, x.shape[1] + 2, x[:, :1].shape).astype(["f4", "i8", "i4"][seed % 3])
    labels.flat[-2:] = (np.nan, np.inf) if seed % 3 == 0 else np.iinfo(labels.dtype).max
    dy = normal(random, *labels.shape)
    attrs = {"batch_axis": 0, "keeps_half": False, "reduce": "none", "axis": 1}
    attrs |= {"sparse_label": True, "from_logits": False}

    def plain(x):
        return losses.softmax_cross_entropy(x, None, None, jax.numpy.asarray(labels), **attrs)

    return x, labels, dy, with_gradients(plain, dy, x)


@pytest.mark.parametrize("is_last", [True, False])
def test_cross_entropy(processor, is_last):
    for seed in range(SEEDS):
        x, labels, dy, (expected, (dx,)) = cross_entropy_case(seed, is_last)
        y, saved = softmaxes.cross_entropy(x, labels, 1)
        assert_close(y, expected)
        assert_close(softmaxes.cross_entropy_gradient(dy, x, labels, saved, 1), dx)


def test_a_long_line_keeps_its_digits(guards):
    x = np.full((1, 2_000_000), -2.3, "float32")
    x[0, 0] = 0
    powers = np.exp(x.astype(float))
    assert_close(softmaxes.softmax(x, None, None, 1, False), powers / powers.sum(), 2e-5)


@functools.cache
def norm_case(seed, is_centred):
    random = np.random.default_rng([seed, is_centred])
    shape = random.integers(3, 900), random.choice(LENGTHS[1:])
    x, dy = normal(random, *shape), normal(random, *shape)
    x = spoilt(random, x) if seed % 2 else x
    weights = [normal(random, shape[1]) for _ in range(1 + is_centred)]
    op = normalization.layer_norm if is_centred else normalization.rms_norm
    return x, weights, dy, with_gradients(functools.partial(op, axis=-1, eps=1e-3), dy, x, *weights)


@pytest.mark.parametrize("is_centred", [True, False])
def test_layer_norm(processor, is_centred):
    for seed in range(SEEDS):
        x, (gamma, *beta), dy, (expected, gradients) = norm_case(seed, is_centred)
        y, statistics = layer_norm.normalize(x, gamma, beta[0] if beta else None, 1e-3)
        assert_close(y, expected)
        assert_close(layer_norm.gradients(dy, x, gamma, statistics), gradients)


def test_a_large_mean_leaves_the_deviation_its_digits(guards):
    x = normal(np.random.default_rng(0), 4, 768) + 1000
    _, statistics = layer_norm.normalize(x, *np.ones((2, 768), "float32"), 0.0)
    assert_close(statistics.inverse, 1 / x.astype(float).std(1), 1e-6)
