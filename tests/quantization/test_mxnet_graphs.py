"""Graphs that MXNet 1.9 has fused or quantized, against what it computes with exact sums.

`make quantized` runs this on whole networks too.
"""

import os
from pathlib import Path

import numpy as np
import pytest

import gluonish as mx
from gluonish._core.engine import policy
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops.quantized.products import quantize_weight

RECORDED = (
    os.environ.get("QUANTIZED_GRAPHS") or Path(__file__).parents[1] / "fixtures/quantized.npz"
)
with np.load(RECORDED) as archive:
    NAMES = [x.removesuffix("-symbol.json") for x in archive if x.endswith("-symbol.json")]


@pytest.fixture
def saved(request, tmp_path):
    with np.load(RECORDED) as files:
        for ending in ("symbol.json", "0000.params", "data.npy", "outputs.npz"):
            (tmp_path / f"m-{ending}").write_bytes(files[f"{request.param}-{ending}"].tobytes())
    with np.load(tmp_path / "m-outputs.npz") as outputs:
        expected = list(outputs.values())
    tolerance = 1e-4 if request.param.endswith("float") else 0.02

    def check(found):
        for x, wanted in zip(found if type(found) is list else [found], expected, strict=True):
            error = float(np.abs(x.asnumpy() - wanted).max() / np.abs(wanted).max())
            assert error <= tolerance

    return str(tmp_path / "m"), mx.nd.array(np.load(tmp_path / "m-data.npy")), check


def imported(prefix):
    return mx.gluon.SymbolBlock.imports(f"{prefix}-symbol.json", "data", f"{prefix}-0000.params")


@pytest.mark.parametrize("saved", NAMES, indirect=True)
def test_it_gives_mxnets_outputs_and_saves_again(saved):
    prefix, x, check = saved
    net = imported(prefix)
    check(net(x))
    net.export(f"{prefix}-again")
    check(imported(f"{prefix}-again")(x))


@pytest.mark.parametrize("saved", [x for x in NAMES if x.endswith("naive")], indirect=True)
def test_it_does_so_fused_and_as_a_module(saved, request):
    if "bert" in request.node.name and "QUANTIZED_GRAPHS" in os.environ:
        reason = "a fused softmax rounds otherwise, and random layers blow one step up to 5%"
        request.applymarker(pytest.mark.xfail(reason=reason, strict=False))
    prefix, x, check = saved
    with policy.forced(policy.Tier.FUSED):
        check(imported(prefix)(x))
    module = mx.mod.Module.load(prefix, 0, label_names=None)
    module.bind([("data", x.shape)], for_training=False)
    module.forward(mx.io.DataBatch([x]))
    check(module.get_outputs())


@pytest.mark.parametrize("tier", [policy.Tier.NUMPY, policy.Tier.XLA])
def test_a_filters_largest_number_rounds_as_after_a_batch_norm_in_float64(tier):
    rng = np.random.default_rng(0)
    weight = rng.normal(size=(2000, 3)).astype("float32")
    gamma, _, _, var = norm = rng.uniform(0.5, 1, (4, 2000)).astype("float32")
    folded = weight * (gamma / np.sqrt(var.astype("float64") + 1e-5)).astype("float32")[:, None]
    scales = np.float32(127.5) / np.abs(folded).max(1, keepdims=True)
    with policy.forced(tier):
        arrays = mx.nd.array(weight), None, *map(mx.nd.array, norm)
        found = invoke(quantize_weight, *arrays, per_filter=True, eps=1e-5)[0].asnumpy()
    assert np.array_equal(found, np.clip(np.round(folded * scales), -128, 127))
