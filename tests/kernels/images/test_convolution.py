"""Each algorithm's three products, against the plain operator and its derivative."""

import jax
import numpy as np
import pytest

from gluonish._kernels.common.epilogues import NO_EPILOGUE, Epilogue
from gluonish._kernels.images import winograd
from gluonish._kernels.images.convolution import Direct
from gluonish._kernels.images.windows import Slide, Window
from gluonish._ops.nn.convolution import convolution
from gluonish._ops.nn.windows import LAYOUTS
from tests.kernels.support import SEEDS, assert_close, normal, plainly, spoilt


def operands(algorithm, random):
    shapes = algorithm.image_shape, algorithm.weight_shape, algorithm.result_shape
    return [normal(random, *shape) for shape in shapes]


def expected(algorithm, x, weight, dy):
    _, _, stride, dilate, pad, _ = zip(*algorithm.window, strict=True)
    attrs = {"stride": stride, "dilate": dilate, "pad": pad, "num_group": algorithm.groups}

    def plain(x, weight):
        weight = jax.numpy.moveaxis(weight, 1, -1)
        return convolution(x, weight, None, layout=LAYOUTS[len(pad)][1], **attrs)

    def products(x, weight, dy):
        y, pull = jax.vjp(plain, x, weight)
        return y, *pull(dy)

    return plainly(products, x, weight, dy)


def products(algorithm, x, weight, dy):
    y = algorithm.forward(x, weight, NO_EPILOGUE, None)
    return y, algorithm.to_input(dy, weight), algorithm.to_weight(x, dy)


def slide(random, kernel, stride=1, dilate=1, longest=9):
    pad = int(random.integers(3))
    size = max(dilate * (kernel - 1) + 1 - 2 * pad, 1) + int(random.integers(longest))
    return Slide(size, kernel, stride, dilate, pad, pad)


def some(random, *choices):
    return int(random.choice(choices))


def test_direct(processor):
    for seed in range(4 * SEEDS):
        random = np.random.default_rng([seed, processor.lanes])
        rank, groups = (1, 2, 2, 3)[seed % 4], some(random, 1, 1, 2, 3)
        window = Window(
            slide(random, some(random, 1, 2, 3, 4), some(random, 1, 2, 3), some(random, 1, 1, 2))
            for _ in range(rank)
        )
        inputs, filters = (groups * some(random, 1, 3, 16, 21, 64) for _ in range(2))
        direct = Direct(window, some(random, 1, 2, 5), inputs, filters, groups)
        x, weight, dy = operands(direct, random)
        wanted = expected(direct, x, weight, dy)
        assert_close(products(direct, x, weight, dy), wanted)
        packed = direct.prepacked(weight)
        assert_close(direct.forward_prepacked(x, packed, NO_EPILOGUE, None), wanted[0])


@pytest.fixture
def always_winograd(monkeypatch):
    """Also at sizes where it would not pay."""
    monkeypatch.setattr(winograd, "_LEAST_GAIN", 0)


@pytest.mark.parametrize("taps", [(3, 3), (5, 5), (3,), (4, 2), (3, 1)], ids=str)
def test_winograd(processor, guards, always_winograd, taps):
    if taps != (3, 3) and processor.lanes != 8 and SEEDS < 3:
        taps = 3, 3  # each size of kernel is one more to compile
    for seed in range(SEEDS if taps == (3, 3) else SEEDS // 2):
        random = np.random.default_rng([seed, *taps])
        window = Window(slide(random, size, longest=24) for size in taps)
        inputs, filters = (some(random, 3, 21, 70, 150) for _ in range(2))
        algorithm = winograd.Winograd(window, some(random, 1, 2, 9), inputs, filters)
        x, weight, dy = operands(algorithm, random)
        wanted = expected(algorithm, x, weight, dy)
        assert_close(products(algorithm, x, weight, dy), wanted)
        packed = algorithm.prepacked(weight)
        assert_close(algorithm.forward_prepacked(x, packed, NO_EPILOGUE, None), wanted[0])
    assert {"convolve", "weight_gradient"} <= {code.label for code in guards}


SAME = Window([Slide(12, 3, before=1, after=1)] * 2)


@pytest.mark.parametrize("kind", [Direct, winograd.Winograd])
@pytest.mark.parametrize("spoilt_one", range(3), ids=["image", "weight", "gradient"])
def test_nan_and_infinity_spread_as_in_the_plain_operator(guards, kind, spoilt_one):
    random, algorithm = np.random.default_rng(0), kind(SAME, 8, 32, 32)
    arrays = operands(algorithm, random)
    arrays[spoilt_one] = spoilt(random, arrays[spoilt_one])
    wanted = expected(algorithm, *arrays)
    if (
        spoilt_one == 1
    ):  # XLA pads the gradient with zeros, and NaN times those is no term of the sum
        _, weight, dy = arrays
        padded = np.zeros((8, 14, 14, 32), "float32")
        with np.errstate(invalid="ignore"):
            for r, s in np.ndindex(3, 3):
                padded[:, r : r + 12, s : s + 12] += np.einsum(
                    "nhwk,kc->nhwc", dy, weight[..., r, s]
                )
        wanted = wanted[0], padded[:, 1:-1, 1:-1], wanted[2]
    assert sum(np.isinf(x).any() for x in wanted) == 2
    assert_close(products(algorithm, *arrays), wanted)
    assert_close(plainly(lambda *xs: products(algorithm, *xs), *arrays), wanted)
    assert ("convolve" in {code.label for code in guards}) == (kind is winograd.Winograd)


def test_winograd_gives_exact_zeros_where_a_window_holds_only_zeros(guards):
    random, algorithm = np.random.default_rng(0), winograd.Winograd(SAME, 8, 32, 32)
    x, weight, dy = operands(algorithm, random)
    x[:, :7], x[..., :24], dy[:, :, 3:10] = 0, 0, 0
    for got, wanted in zip(
        products(algorithm, x, weight, dy)[:2], expected(algorithm, x, weight, dy), strict=False
    ):
        assert 0.4 < (wanted == 0).mean() < 0.6
        np.testing.assert_array_equal(got == 0, wanted == 0)


def test_winograd_with_an_epilogue(guards):
    random, algorithm = np.random.default_rng(0), winograd.Winograd(SAME, 8, 32, 32)
    x, weight, residual = operands(algorithm, random)
    bias = normal(random, 32)
    y = algorithm.forward(x, weight, Epilogue(bias, residual), jax.nn.relu)
    assert_close(y, np.maximum(expected(algorithm, x, weight, residual)[0] + bias + residual, 0))


def test_the_widest_layer_that_winograd_takes_fits_in_scratch_memory(guards, always_winograd):
    random, algorithm = np.random.default_rng(0), winograd.Winograd(SAME, 12, 2048, 32)
    assert winograd.Winograd.covers(algorithm)
    arrays = operands(algorithm, random)
    assert_close(products(algorithm, *arrays), products(Direct(SAME, 12, 2048, 32), *arrays))
