"""Batch normalization's kernels, against the plain operator and its gradients."""

import functools

import jax
import numpy as np
import pytest

from gluonish._kernels.common.epilogues import NO_EPILOGUE, Epilogue
from gluonish._kernels.images import batch_norm as kernels
from gluonish._ops.nn.normalization import batch_norm, group_norm
from tests.kernels.support import SEEDS, assert_close, normal, plainly, spoilt

EPS, MOMENTUM = 1e-3, 0.9
SLOPE = np.array(0.25, "float32")


@functools.cache
def case(seed, has_residual):
    random = np.random.default_rng([seed, has_residual])
    shape = 3, random.choice([2, 7, 64, 331]), random.choice([1, 3, 16, 20, 67, 300])
    x, residual, dy = (normal(random, *shape) for _ in range(3))
    gamma, beta, mean, spread = normal(random, 4, shape[-1])
    is_fixed, fix_gamma = seed % 2 == 1, seed % 4 > 1
    x = spoilt(random, x) if seed % 3 == 0 else x
    attrs = {"eps": EPS, "momentum": MOMENTUM, "axis": -1, "training": True}
    attrs |= {"fix_gamma": fix_gamma, "use_global_stats": is_fixed}

    def unit(x, gamma, beta, residual):
        y, *moved = jax.tree.leaves(batch_norm(x, gamma, beta, mean, spread**2, **attrs))
        return jax.nn.leaky_relu(y + residual if has_residual else y, SLOPE), moved

    def both_ways(dy, *inputs):
        y, pull_back, moved = jax.vjp(unit, *inputs, has_aux=True)
        return y, moved, pull_back(dy)

    scaling = kernels.Scaling(gamma, beta, EPS, fix_gamma)
    epilogue = Epilogue(None, residual if has_residual else None, (SLOPE,))
    expected = plainly(both_ways, dy, x, gamma, beta, residual)
    return x, dy, scaling, (mean, spread**2), epilogue, is_fixed, expected


@pytest.mark.parametrize("has_residual", [False, True])
def test_any_shape_with_an_epilogue(processor, has_residual):
    for seed in range(2 * SEEDS):
        x, dy, scaling, running, epilogue, is_fixed, expected = case(seed, has_residual)
        m = kernels.Matrices.of(x.shape)
        if is_fixed:
            table, moved = kernels.given(m, scaling, *running), []
        else:
            table, *moved = kernels.measured(x, m, scaling, running, MOMENTUM)
        y = kernels.normalized(x, m, table, epilogue, jax.nn.leaky_relu)
        assert_close((y, moved), expected[:2])
        found = kernels.gradients(dy, x, m, table, epilogue, jax.nn.leaky_relu, is_fixed)
        for i in (0, *[1] * (not scaling.fix_gamma), 2, *[3] * has_residual):
            assert_close(found[i], expected[2][i])


@pytest.mark.parametrize("kind", ["large mean", "first is far out", "drifting", "constant"])
def test_the_variance_keeps_its_digits(guards, kind):
    x = normal(np.random.default_rng(0), 60_000, 16)
    if kind == "large mean":
        x += 1e5
    elif kind == "first is far out":
        x[0] = 7e4
    elif kind == "drifting":
        x += np.linspace(1e3, 2e3, len(x), dtype="float32")[:, None]
    else:
        x[...] = 1234.567
    ones, zeros = np.ones(16, "float32"), np.zeros(16, "float32")
    m, scaling = kernels.Matrices.of(x.shape), kernels.Scaling(ones, zeros, EPS, False)
    table, mean, var = kernels.measured(x, m, scaling, (ones, ones))
    exact = x.astype(float)
    np.testing.assert_allclose(mean, exact.mean(0), rtol=1e-7, atol=1e-4 * exact.std(0).max())
    np.testing.assert_allclose(var, exact.var(0), rtol=1e-4, atol=1e-12)
    expected = (exact - mean) / np.sqrt(exact.var(0) + EPS)
    assert_close(kernels.normalized(x, m, table, NO_EPILOGUE, None), expected)


@functools.cache
def group_case(size, channels, group):
    random = np.random.default_rng(channels)
    x, dy = normal(random, 2, 3, size, channels) + normal(random, channels)
    gamma, beta = normal(random, 2, channels)
    x[1] = spoilt(random, x[1])

    def by_groups(x, gamma, beta):
        return group_norm(x.mT, gamma, beta, num_groups=channels // group, eps=EPS).mT

    def both_ways(dy, *inputs):
        y, pull_back = jax.vjp(by_groups, *inputs)
        return y, *pull_back(dy)

    return x, dy, kernels.Scaling(gamma, beta, EPS, False), plainly(both_ways, dy, x, gamma, beta)


def test_statistics_of_each_image_and_group(processor):
    for size, channels, group in [(5, 7, 1), (96, 12, 3), (1001, 70, 10)]:
        x, dy, scaling, (y, dx, *learnt) = group_case(size, channels, group)
        m = kernels.Matrices.of(x.shape, len(x), group)
        (tables,) = kernels.measured(x, m, scaling)
        assert_close(kernels.normalized(x, m, tables, NO_EPILOGUE, None), y)
        found = kernels.gradients(dy, x, m, tables, NO_EPILOGUE, None, False, other=dy)
        assert_close(found[:3], (dx + dy, *learnt))
