"""The routines of convolutional nets against the plain operators: values and gradients."""

import numpy as np
import pytest

from gluonish._core.base import tuning
from gluonish._kernels.runtime import replay
from gluonish._ops import shapes
from gluonish._ops.nn import normalization, resampling, resizing
from gluonish._ops.nn.convolution import convolution, deconvolution
from gluonish._ops.nn.pooling import pooling
from tests.kernels.support import SEEDS, normal
from tests.passes.support import Geometry
from tests.routines.support import call_of, check, routine_of

PLAIN = {"stride": (1, 1), "dilate": (1, 1), "pad": (1, 1), "num_group": 1, "layout": "NCHW"}


def arrays(*shapes):
    random = np.random.default_rng(0)
    return [normal(random, *shape) for shape in shapes]


def image_shape(geometry, channels):
    sides = {1: (400, 411), 2: (20, 23), 3: (8, 9)}[geometry.rank]
    return geometry.shape(2, channels, geometry.each(*sides))


@pytest.mark.parametrize("seed", range(2 * SEEDS))
@pytest.mark.parametrize("op", [convolution, deconvolution])
def test_any_convolution(op, seed):
    geometry = Geometry((op.name, seed))
    groups, inputs, filters = [(1, 3, 16), (2, 8, 5), (9, 1, 1), (1, 16, 8)][seed % 4]
    attrs = {"stride": geometry.each(1, 2), "dilate": geometry.each(1, 1, 2)}
    attrs |= {"pad": geometry.each(0, 1), "num_group": groups, "layout": geometry.layout}
    first, second = (filters, inputs) if op is convolution else (inputs, filters)
    if op is deconvolution:
        attrs["adj"] = tuple(stride - 1 for stride in attrs["stride"])
    weight = geometry.shape(groups * first, second, geometry.each(1, 2, 3))
    operands = arrays(image_shape(geometry, groups * inputs), weight, (groups * filters,))
    check(op, *operands, wrt=(0, 1, 2), **attrs)


@pytest.mark.parametrize(("side", "wrt"), [(1, (0, 1)), (3, (0,)), (3, (1,))])
def test_wide_convolutions_without_a_bias(side, wrt):
    x, weight = arrays((2, 64, 14, 17), (64, 64, side, side))
    check(convolution, x, weight, None, wrt=wrt, **PLAIN | {"pad": (side // 2,) * 2})


def test_a_pointwise_deconvolution():
    operands = arrays((2, 14, 17, 24), (24, 1, 1, 40), (40,))
    attrs = PLAIN | {"pad": (0, 0), "adj": (0, 0), "layout": "NHWC"}
    check(deconvolution, *operands, wrt=(0, 1, 2), **attrs)


def test_new_sizes_call_for_no_new_kernel(monkeypatch):
    def kernels_for(*size):
        used, record = set(), replay._Recording._record
        with monkeypatch.context() as patch:
            note = lambda *xs, code, **rest: used.add(code) or record(*xs, code=code, **rest)  # noqa: E731
            patch.setattr(replay._Recording, "_record", note)
            for side in (1, 3):
                x, weight = arrays((1, 48, *size), (48, 48, side, side))
                call = call_of(convolution, x, weight, None, **PLAIN | {"pad": (side // 2,) * 2})
                routine_of(call).run(x, weight, None)
        return used

    first = kernels_for(20, 20)
    assert first
    for size in (1, 1), (2, 2), (7, 9), (64, 50):
        assert kernels_for(*size) <= first


def test_what_kernels_do_not_suit_is_left_alone():
    x, weight = arrays((2, 8, 20, 20), (8, 8, 3, 3))
    assert routine_of(call_of(convolution, x[..., :4, :4], weight, None, **PLAIN)) is None
    assert (
        routine_of(call_of(convolution, x.astype(float), weight.astype(float), None, **PLAIN))
        is None
    )
    with tuning.plain():
        assert routine_of(call_of(convolution, x, weight, None, **PLAIN)) is None


@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.parametrize("kind", ["max", "avg"])
def test_any_pooling(kind, seed):
    geometry = Geometry((kind, seed))
    attrs = {
        "kernel": geometry.each(2, 3),
        "stride": geometry.each(1, 2),
        "pad": geometry.each(0, 1),
    }
    attrs |= {"pooling_convention": ["valid", "full"][seed % 2], "count_include_pad": seed % 4 < 2}
    (x,) = arrays(image_shape(geometry, 9))
    check(pooling, x, wrt=(0,), pool_type=kind, layout=geometry.layout, **attrs)


def test_the_maximum_of_a_whole_image():
    attrs = {"kernel": (), "stride": (), "pad": (), "layout": "NCHW", "global_pool": True}
    check(pooling, *arrays((2, 9, 12, 13)), wrt=(0,), tolerance=0, **attrs)


@pytest.mark.parametrize(
    ("shape", "axis", "training", "fix_gamma"),
    [
        ((4, 9, 8, 11), 1, True, False),
        ((4, 8, 11, 9), -1, True, True),
        ((300, 9), 1, True, False),
        ((4, 8, 9, 11), 2, False, False),
    ],
)
def test_batch_norm(shape, axis, training, fix_gamma):
    x, gamma, beta, mean, spread = arrays(shape, *[(9,)] * 4)
    attrs = {"eps": 1e-3, "momentum": 0.9, "use_global_stats": False, "axis": axis}
    attrs |= {"training": training, "fix_gamma": fix_gamma}
    check(normalization.batch_norm, x, gamma, beta, mean, spread**2, wrt=(0, 1, 2), **attrs)


@pytest.mark.parametrize(
    ("op", "size", "attrs"),
    [
        (normalization.instance_norm, 12, {}),
        (normalization.group_norm, 12, {"num_groups": 3}),
        (normalization.group_norm, 3, {"num_groups": 3}),
    ],
)
def test_norms_by_image(op, size, attrs):
    check(op, *arrays((3, 12, 9, 8), (size,), (size,)), wrt=(0, 1, 2), eps=1e-3, **attrs)


def test_response_norm():
    attrs = {"alpha": 0.5, "beta": 0.75, "knorm": 2.0, "nsize": 5}
    check(normalization.local_response_norm, *arrays((3, 12, 9, 8)), **attrs)


@pytest.mark.parametrize("kind", ["nearest", "bilinear"])
def test_upsampling(kind):
    operands = arrays((2, 9, 7, 8), (9, 1, 5, 5))[: 1 + (kind == "bilinear")]
    attrs = {"scale": 3, "sample_type": kind, "num_filter": 9, "multi_input_mode": "concat"}
    check(resampling.up_sampling, *operands, wrt=tuple(range(len(operands))), **attrs)


@pytest.mark.parametrize(
    ("op", "attrs"),
    [
        (resizing.bilinear_resize, {"height": 31, "width": 40, "align_corners": True}),
        (resizing.bilinear_resize, {"height": 5, "width": 1, "align_corners": False}),
        (resizing.bilinear_resize, {"height": 11, "width": 13, "align_corners": False}),
        (resizing.adaptive_average, {"output_size": (3, 20)}),
    ],
)
def test_resizing(op, attrs):
    check(op, *arrays((2, 9, 11, 13)), wrt=(0,), **attrs)


@pytest.mark.parametrize("mode", ["edge", "reflect"])
def test_padding(mode):
    widths = (0, 0, 0, 0, 3, 1, 0, 2)
    check(shapes.pad, *arrays((2, 9, 11, 13)), None, wrt=(0,), mode=mode, pad_width=widths)


@pytest.mark.parametrize("number", [np.nan, np.inf])
def test_a_wide_convolution_keeps_what_is_not_finite_to_its_windows(number):
    x, weight = arrays((2, 64, 24, 24), (64, 64, 3, 3))
    routine = routine_of(call_of(convolution, x, weight, None, **PLAIN))
    assert np.isfinite(routine.run(x, weight, None)[0]).all()
    x[1, 5, 9, 14] = number
    spoilt = np.zeros(x.shape, bool)
    spoilt[1, :, 8:11, 13:16] = True
    (y,), pullback = routine.run(x, weight, None), routine.pullback((0,), (0,))
    (dx,) = pullback.run(None, None, weight, None, x)
    for found in y, dx:
        np.testing.assert_array_equal(~np.isfinite(found), spoilt)
