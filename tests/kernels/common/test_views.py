"""Views, against the positions that NumPy's reshapes and transposes give."""

import functools

import numpy as np

from gluonish._kernels.common.views import NeedsCopy, View, shared_axes


def offsets(axes):
    steps = (np.arange(size) * stride for size, stride in axes)
    return np.ravel(functools.reduce(np.add.outer, steps, 0))


def random_shape(random):
    cuts = np.sort(random.integers(0, 6, random.integers(4)))
    return [int(part.prod()) for part in np.split(random.permutation([2, 2, 2, 3, 3]), cuts)]


def test_a_view_finds_each_item_or_asks_for_a_copy():
    random, views, copies = np.random.default_rng(0), 0, 0
    for _ in range(1000):
        x, view = np.arange(72), View.of([72])
        try:
            for shape in (random_shape(random), random_shape(random)):
                order = random.permutation(len(shape))
                x, view = x.reshape(shape).transpose(order), view.reshaped(shape).transposed(order)
            axes = shared_axes(view.reshaped([72]).dimensions[0], View.of([72]).dimensions[0], None)
        except NeedsCopy:
            copies += 1
            continue
        views += 1
        assert view.shape == x.shape
        for i, expected in enumerate((x.ravel(), np.arange(72), np.zeros(72)), 1):
            np.testing.assert_array_equal(offsets((axis[0], axis[i]) for axis in axes), expected)
    assert min(views, copies) > 50
