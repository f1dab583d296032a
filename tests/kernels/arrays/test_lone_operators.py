"""The kernels that stand for one operator or primitive, against that or against NumPy."""

import functools

import jax
import numpy as np
import pytest
import scipy.linalg

from gluonish._core.ir import random_bits
from gluonish._kernels.arrays import (
    gathering,
    running_sums,
    scattering,
    sorting,
    threefry,
    triangular,
)
from gluonish._kernels.images import regions
from gluonish._kernels.images.response_norm import scaled_by_neighbours
from tests.kernels.support import SEEDS, assert_close, normal, spoilt

SIZES = (1, 2, 3, 7, 16, 33, 70)


@pytest.fixture(autouse=True)
def quiet():
    with np.errstate(all="ignore"):
        yield


def cases(count):
    return (np.random.default_rng(seed) for seed in range(count * SEEDS))


@pytest.mark.parametrize("bit_width", [32, 64])
def test_random_bits(processor, bit_width):
    for random in cases(2):
        key = random.integers(2**32, size=2, dtype="uint32")
        shape = int(random.choice(SIZES)), int(random.integers(64, 700))
        expected = random_bits.counted_bits(key, shape=shape, bit_width=bit_width, xp=np)
        np.testing.assert_array_equal(threefry.counted_bits(key, shape, bit_width), expected)


def test_sorting(processor):
    random, limits = np.random.default_rng(0), np.iinfo("int64")
    for shape in (1, 1), (1, 17), (40, 3), (5, 1000), (30_000,):
        anything = random.integers(limits.min, limits.max, shape, endpoint=True)
        for keys in (
            anything,
            anything % 3,
            anything >> random.integers(64, size=shape),  # of every magnitude
            np.where(anything < 0, limits.min, limits.max),
            np.zeros(shape, "int64"),
            np.sort(anything)[..., ::-1].copy(),
        ):
            np.testing.assert_array_equal(sorting.sort(keys), np.sort(keys))


def test_take(processor):
    for random in cases(3):
        x = spoilt(random, normal(random, *random.choice(SIZES, 3)))
        places = random.integers(-2, 80, (2, random.choice(SIZES)), "int32")
        places[:, 0] = -(2**31), 2**31 - 1
        for axis in range(3):
            assert_close(gathering.take(x, places, axis), x.take(places, axis, mode="clip"), 0)


def test_scatter_add(processor):
    for random in cases(6):
        stack, length, width = random.choice(SIZES, 3).tolist()
        places = random.integers(-2, length + 2, (random.choice(SIZES), 1), "int32")
        places[random.integers(len(places))] = random.choice([-(2**31), 2**31 - 1])
        total, terms = (
            normal(random, stack, length, width),
            normal(random, stack, len(places), width),
        )
        terms, expected = spoilt(random, terms), total.astype(float)
        is_inside = (places[:, 0] >= 0) & (places[:, 0] < length)
        np.add.at(expected, (slice(None), places[is_inside, 0]), terms[:, is_inside])
        assert_close(scattering.scatter_add(total, places, terms, 1), expected)


def test_sparse_product(processor):
    for random in cases(6):
        size, inner, width = random.choice(SIZES, 3).tolist()
        values, dense = normal(random, 90), spoilt(random, normal(random, inner, width))
        rows, columns = (random.integers(-1, n + 2, 90, "int32") for n in (size, inner))
        kept = (rows >= 0) & (rows < size) & (columns >= 0) & (columns < inner)
        expected = np.zeros((size, width))
        np.add.at(expected, rows[kept], values[kept, None] * dense[columns[kept]])
        assert_close(scattering.sparse_product(values, rows, columns, dense, size), expected)


@pytest.mark.parametrize("reverse", [False, True])
def test_cumsum(processor, reverse):
    order = functools.partial(np.flip, axis=None if reverse else ())
    for random in cases(2):
        for shape in random.choice(SIZES, 3), (2, 3, 2100):
            x = spoilt(random, normal(random, *shape))
            for axis in range(3):
                expected = order(np.cumsum(order(x), axis, float))
                assert_close(running_sums.cumsum(x, axis, reverse), expected)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_quantiles(processor, dtype):
    for random in cases(3):
        rows, classes, count = random.choice(SIZES, 3)
        weights = np.maximum(normal(random, rows + 1, classes), 0)
        weights[0, 0], weights[:, -1] = np.nan, 1
        shares = random.random((rows + 1, count), dtype)
        shares[:, 0] = 0
        ends = weights.cumsum(1, float).astype(dtype)
        expected = (ends[:, None, :-1] <= (shares * ends[:, -1:])[..., None]).sum(-1)
        np.testing.assert_array_equal(running_sums.quantiles(weights, shares), expected)


def last(x):
    return np.moveaxis(x, 1, -1)


def test_weighted_sums_of_regions(processor):
    for random in cases(3):
        channels, height, width = random.choice(SIZES[:-1], 3).tolist()
        x, images = normal(random, 2, channels, height, width), np.int32([1, -1, 0, 2])
        rows, columns = (np.maximum(normal(random, 4, *x), 0) for x in ((3, height), (2, width)))
        x = spoilt(random, x)
        shares = (rows[:, :, None, :, None] * columns[:, None, :, None, :])[:, None]
        terms = np.where(shares != 0, shares * x[images % 2, :, None, None], 0)
        expected = terms.sum((-2, -1), float)
        expected[[1, 3]] = 0
        assert_close(regions.weighted_sums(last(x), images, rows, columns), last(expected))
        dy = normal(random, *expected.shape)
        dx = (shares * dy[..., None, None]).sum((2, 3), float)[[2, 0]]
        found = regions.weighted_sums_to_input(last(dy), last(x).shape, images, rows, columns)
        assert_close(found, last(dx))


def test_maxima_of_regions(processor):
    for random in cases(3):
        channels, height, width = random.choice(SIZES[:-1], 3).tolist()
        x, images = (
            spoilt(random, normal(random, 2, channels, height, width)),
            np.int32([1, -1, 0, 2]),
        )
        top, bottom = random.integers(-1, height + 3, (2, 4, 3), "int32")
        left, right = random.integers(-1, width + 3, (2, 4, 2), "int32")
        expected, dx = np.zeros((4, channels, 3, 2)), np.zeros(x.shape)
        dy = spoilt(random, normal(random, *expected.shape))
        for region in 0, 2:
            for c, i, j in np.ndindex(expected.shape[1:]):
                rows = range(max(top[region, i], 0), min(bottom[region, i], height))
                columns = range(max(left[region, j], 0), min(right[region, j], width))
                pixels = [(images[region], c, row, column) for row in rows for column in columns]
                if pixels:  # Python's max too keeps a NaN only if that comes first
                    best = max(pixels, key=x.__getitem__)
                    expected[region, c, i, j] = x[best]
                    dx[best] += dy[region, c, i, j]
        y, places = regions.maxima(last(x), images, top, bottom, left, right)
        assert_close(y, last(expected), 0)
        assert_close(regions.maxima_to_input(last(dy), last(x).shape, images, places), last(dx))


def test_scaling_by_neighbours(processor):
    for random in cases(3):
        x, reach = (
            spoilt(random, normal(random, 2, *random.choice(SIZES[:-1], 3))),
            random.integers(4),
        )
        nearby = (x[:, max(c - reach, 0) : c + reach + 1] for c in range(x.shape[1]))
        squares = np.stack([np.square(near).sum(1, float) for near in nearby], 1)
        assert_close(scaled_by_neighbours(x, reach, jax.nn.sigmoid), x / (1 + np.exp(-squares)))


def test_triangular_systems(processor):
    for seed in range(16):
        random = np.random.default_rng(seed)
        left_side, lower, transposes, is_unit = (bool(seed >> bit & 1) for bit in range(4))
        side, count = random.choice(SIZES, 2)
        a = normal(random, 2, side, side) / np.float32(side) + 2 * np.eye(side, dtype="float32")
        b = normal(random, 2, side, count)
        b[1, side // 2, 0] = np.nan
        a[:, *(np.triu_indices(side, 1) if lower else np.tril_indices(side, -1))] = np.nan
        options = {"lower": lower, "unit_diagonal": is_unit}
        solve = functools.partial(scipy.linalg.solve_triangular, check_finite=False, **options)
        expected = np.stack(
            [solve(*x, int(transposes == left_side)) for x in zip(a, b, strict=True)]
        )
        b, expected = (b, expected) if left_side else (b.mT.copy(), expected.mT)
        got = triangular.solve(a, b, left_side=left_side, transpose_a=transposes, **options)
        assert_close(got, expected)


def test_qr(processor):
    for random in cases(3):
        a = normal(random, 5, *sorted(random.choice(SIZES, 2).tolist(), reverse=True))
        a[1], a[2], a[3], a[4, :, 0] = np.triu(a[1]), a[2] * 1e25, a[3] * 1e-25, 0
        for i, factors in enumerate(zip(*triangular.qr(a), strict=True)):
            assert_close(factors, tuple(np.linalg.qr(a[i].astype(float))))
