"""Depthwise convolution's kernels, against the plain operator and its gradients."""

import functools

import jax
import numpy as np
import pytest

from gluonish._kernels.common.epilogues import NO_EPILOGUE, Epilogue
from gluonish._kernels.images.depthwise import Depthwise
from gluonish._kernels.images.windows import Slide, Window
from gluonish._ops.nn.convolution import convolution
from gluonish._ops.nn.windows import LAYOUTS
from tests.kernels.support import SEEDS, assert_close, normal, plainly, spoilt

LAST_AXES = {  # kernel, stride, dilation
    "3 by 1": [(3, 1, 1)],
    "5 by 2": [(5, 2, 1)],
    "any other": [(3, 1, 2), (9, 2, 1), (2, 3, 1), (1, 1, 1), (3, 2, 2)],
}


def slide(random, kernel, stride, dilate, most):
    pad, reach = int(random.integers(4)), dilate * (kernel - 1) + 1
    size = max(reach - 2 * pad, 1) + int(random.integers(most))
    return Slide(size, kernel, stride, dilate, pad, pad)


def plain(layer, x, weight, dy):
    _, kernel, stride, dilate, pad, _ = zip(*layer.window, strict=True)
    attrs = {"kernel": kernel, "stride": stride, "dilate": dilate, "pad": pad}
    attrs |= {"num_filter": layer.channels, "num_group": layer.channels}
    attrs |= {"layout": LAYOUTS[len(kernel)][1]}

    def convolved(x, weight):
        return convolution(x, jax.numpy.moveaxis(weight, 1, -1), None, **attrs)

    def both_ways(x, weight, dy):
        y, pull_back = jax.vjp(convolved, x, weight)
        return y, *pull_back(dy)

    return plainly(both_ways, x, weight, dy)


def arrays(random, layer):
    window, batch, channels = layer.window, layer.batch, layer.channels
    shapes = (batch, *window.size, channels), (channels, 1, *window.kernel)
    return [normal(random, *shape) for shape in (*shapes, (batch, *window.counts, channels))]


@functools.cache
def case(name, seed):
    random = np.random.default_rng([seed, *name.encode()])
    last = slide(random, *LAST_AXES[name][seed % len(LAST_AXES[name])], most=30)
    others = [slide(random, *map(int, random.integers(1, 4, 3)), most=7) for _ in range(seed % 3)]
    channels = int(random.choice([3, 17, 35]))
    layer = Depthwise(Window([*others, last]), int(random.integers(1, 4)), channels)
    x, weight, dy = arrays(random, layer)
    x = spoilt(random, x) if seed % 2 else x
    return layer, x, weight, dy, plain(layer, x, weight, dy)


def all_three(layer, x, weight, dy):
    y = layer.forward(x, weight, NO_EPILOGUE, None)
    return y, layer.to_input(dy, weight), layer.to_weight(x, dy)


@pytest.mark.parametrize("name", LAST_AXES)
def test_any_window(processor, name):
    for seed in range((SEEDS + 1) * (2 if name == "any other" else 1)):
        *given, expected = case(name, seed)
        assert_close(all_three(*given), expected)


@pytest.mark.parametrize("size", [(9001,), (45, 50)])
def test_an_image_that_takes_several_turns(guards, size):
    layer = Depthwise(Window(Slide(n, 3, 2, 1, 1, 1) for n in size), 1, 48)
    given = arrays(np.random.default_rng(0), layer)
    assert_close(all_three(layer, *given), plain(layer, *given))


def test_the_epilogue_and_a_weight_that_spoils_the_padding_too(guards):
    random = np.random.default_rng(0)
    layer = Depthwise(Window([Slide(10, 3, 1, 1, 1, 1)] * 2), 2, 19)
    (x, weight, residual), bias = arrays(random, layer), normal(random, 19)
    weight[4, 0, 0, 0], weight[18, 0, 2, 1] = np.nan, np.inf
    packed = Depthwise(Window([Slide(3, 3)] * 2), 1, 19).prepacked(weight)
    epilogue = Epilogue(bias, residual, (np.array(0.25, "float32"),))
    y = plain(layer, x, weight, residual)[0] + bias + residual
    assert np.isnan(y[..., 4]).all()
    found = layer.forward_prepacked(x, packed, epilogue, jax.nn.leaky_relu)
    assert_close(found, np.where(y > 0, y, y / 4))
