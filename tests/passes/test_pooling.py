"""Pooling on its kernels against the plain operator: values and gradients."""

import numpy as onp
import pytest

from gluonish import nd, np, npx
from tests.passes.support import SEEDS, Geometry, check


def check_pooling(shape, **attrs):
    def function(x):
        return np.maximum(npx.pooling(x, **attrs), -9)  # an empty window holds the least float

    return check(function, shape, uses="_pooling_on_cpu", rounded=attrs["pool_type"] == "max")


@pytest.mark.parametrize("seed", range(2 * SEEDS))
@pytest.mark.parametrize("kind", ["max", "avg", "lp"])
def test_any_window_and_its_ties(kind, seed):
    random_ = Geometry((kind, seed))
    kernel = random_.each(2, 3)
    attrs = {"kernel": kernel, "stride": random_.each(1, 2, 3, 4), "pad": random_.each(0, 1)}
    attrs |= {"pool_type": kind, "p_value": 2, "layout": random_.layout}
    attrs |= {"pooling_convention": ["valid", "full"][seed % 2], "count_include_pad": seed % 4 < 2}
    check_pooling(random_.shape(2, 3, random_.each(3, 5, 6, 8)), **attrs)


@pytest.mark.parametrize("kind", ["max", "avg", "sum"])
def test_a_wide_window_that_overhangs(kind):
    attrs = {"kernel": (9, 12), "stride": (2, 1), "pad": (4, 3), "pooling_convention": "full"}
    check_pooling((2, 9, 14, 15), pool_type=kind, count_include_pad=False, **attrs)


@pytest.mark.parametrize("kind", ["max", "avg", "lp"])
def test_a_whole_image(kind):
    check_pooling((2, 4, 5, 9), global_pool=True, pool_type=kind, p_value=3, layout="NHWC")


def test_an_empty_window_holds_the_least_float(fused_as_plain):
    def pooled(x):
        attrs = {"kernel": (1,), "stride": (3,), "pooling_convention": "full"}
        return [npx.pooling(np.array(x), **attrs).asnumpy()]

    x = onp.arange(10, dtype="float32").reshape(1, 2, 5)
    assert pooled(x)[0][0, 0].tolist() == [0, 3, onp.finfo("float32").min]
    graph = fused_as_plain(pooled, x, tolerance=1e-6)
    assert "_pooling_on_cpu" in {node.op.name for node in graph.nodes}


def test_nearest_upsampling_keeps_the_channels_last():
    def function(x):
        pooled = nd.Pooling(x.as_nd_ndarray(), kernel=(2, 2))
        return nd.UpSampling(pooled, scale=3, sample_type="nearest").as_np_ndarray()

    check(function, (2, 9, 4, 7), uses="_up_sampling_on_cpu")
