"""The kernels on bytes, for each kind of dot product, against NumPy's integers."""

import itertools

import numpy as np
import pytest

from gluonish._kernels.language import dots
from gluonish._kernels.language.target import Target, host, targeting
from gluonish._kernels.language.values import Unsigned, shuffle
from gluonish._kernels.runtime import jit
from gluonish._ops.quantized import products, ranges
from gluonish._passes.tuned.integers import ON_INTEGERS
from tests.kernels.support import SEEDS

X86, ARM = "x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu"
# Each processor, and the instruction that its product must be made of.
PROCESSORS = {
    "avx2": (Target(X86, "haswell", "", 8, 16), "vpmaddwd"),
    "avx-vnni": (Target(X86, "alderlake", "", 8, 16, "uint8"), "vpdpbusd"),
    "avx512": (Target(X86, "skylake-avx512", "", 16, 32), "vpmaddwd"),
    "avx512-vnni": (Target(X86, "cascadelake", "", 16, 32, "uint8"), "vpdpbusd"),
    "neon": (Target(ARM, "cortex-a72", "+neon", 4, 32), "smull"),
    "neon-dot": (Target(ARM, "neoverse-n1", "+neon,+dotprod", 4, 32, "int8"), "sdot"),
}


def emulated(total, x, weights):
    """What the manuals say of `vpdpbusd` and `sdot`, for a machine that lacks them."""
    bytes_ = x.view("i8")
    bytes_ = Unsigned.of(bytes_) if dots.target().factors == "uint8" else bytes_
    terms = bytes_.to("i32") * weights.view("i8").to("i32")
    return sum((shuffle(terms, terms, range(i, terms.width, 4)) for i in range(4)), total)


@pytest.fixture(params=PROCESSORS)
def on_each(request, guards, monkeypatch):
    other = PROCESSORS[request.param][0]
    if other[3:] != host()[3:]:
        monkeypatch.setattr(dots, "_add_dots_of_bytes", emulated)
    with targeting(
        host()._replace(lanes=other.lanes, registers=other.registers, factors=other.factors)
    ):
        yield


def on_kernels(op, *inputs, **attrs):
    return ON_INTEGERS[op].function(*inputs, **attrs)


def sums_of(x, weight, stride, dilate, pad, groups):
    """For an image (batch, *size, channels) and a weight (filter, input, *kernel)."""
    x = np.pad(x.astype(int), [(0, 0), *((p, p) for p in pad), (0, 0)])
    kernel = weight.shape[2:]
    counts = [
        (n - d * (k - 1) - 1) // s + 1
        for n, k, s, d in zip(x.shape[1:-1], kernel, stride, dilate, strict=True)
    ]
    total = 0
    for tap in itertools.product(*map(range, kernel)):
        cuts = (slice(i * d, None, s) for i, d, s in zip(tap, dilate, stride, strict=True))
        seen = x[:, *cuts][:, *map(slice, counts)]
        by_group = weight[:, :, *tap].reshape(groups, -1, weight.shape[1]).astype(int)
        total += np.einsum("...gc,gfc->...gf", seen.reshape(*seen.shape[:-1], groups, -1), by_group)
    return total.reshape(*total.shape[:-2], -1)


def problems(random):
    """Images, weights and windows: dense, grouped and depthwise, with ragged sizes."""
    for rank, groups, inputs, filters in (
        (0, 1, 70, 37),
        (2, 1, 3, 20),
        (1, 2, 5, 9),
        (2, 19, 1, 1),
        (3, 1, 8, 65),
    ):
        kernel, stride, dilate = (tuple(random.integers(1, n, rank).tolist()) for n in (4, 3, 3))
        pad = tuple(random.integers(0, 3, rank).tolist())
        size = random.integers(1, 3 if rank else 15), *random.integers(5, 8, rank), groups * inputs
        weight = random.integers(-128, 128, (groups * filters, inputs, *kernel), "int8")
        yield size, weight, {"stride": stride, "dilate": dilate, "pad": pad, "groups": groups}


def arguments_for(weight, window):
    packed = products.pack(weight, groups=window["groups"], dilate=window["dilate"])
    attrs = {"kernel": weight.shape[2:], "inputs": weight.shape[1] * window["groups"], **window}
    return list(map(np.asarray, packed)), attrs


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
def test_sums_are_exact(on_each, dtype):
    for seed in range(SEEDS):
        random = np.random.default_rng(seed)
        for size, weight, window in problems(random):
            limits = np.iinfo(dtype)
            # The extremes are what a dot product of 16 bits overflows on.
            x = random.choice([limits.min, limits.max, 3], size).astype(dtype)
            packed, attrs = arguments_for(weight, window)
            offset = random.integers(-99, 99, len(weight)).astype("float32")
            inputs = x, *packed, None, offset, None, None, None, None
            attrs |= {"activation": None, "dtype": ranges.INT32}
            expected = sums_of(x, weight, **window) + offset.astype(int)
            np.testing.assert_array_equal(on_kernels(products.product, *inputs, **attrs), expected)
            np.testing.assert_array_equal(products.product(*inputs, **attrs), expected)


@pytest.mark.parametrize(
    ("dtype", "activation", "function"),
    [
        ("uint8", ("relu",), lambda x: x.clip(0)),
        ("int8", ("clip", -40.0, 90.0), lambda x: x.clip(-40, 90)),
        ("float32", ("tanh",), np.tanh),
    ],
)
def test_results_are_finished(guards, dtype, activation, function):
    random = np.random.default_rng(0)
    for size, weight, window in problems(random):
        x = random.integers(0, 256, size, "uint8")
        packed, attrs = arguments_for(weight, window)
        sums = sums_of(x, weight, **window)
        # Powers of two, so that nothing is rounded before the end.
        multiplier = np.float32(2) ** random.integers(-12, -8, len(weight)).astype("float32")
        offset = random.integers(-99, 99, len(weight)).astype("float32")
        residual, halving = random.integers(-128, 128, sums.shape, "int8"), np.float32([0.5])
        inputs = x, *packed, None, offset, multiplier, residual, halving, 4 * halving
        attrs |= {"activation": activation, "dtype": np.dtype(dtype)}
        expected = 2 * function((sums + offset) * multiplier + residual / 2)
        if dtype != "float32":
            expected = np.rint(expected).clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
        for found in (
            on_kernels(products.product, *inputs, **attrs),
            products.product(*inputs, **attrs),
        ):
            np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("name", PROCESSORS)
def test_each_processor_gets_its_own_instruction(name, guards):
    other, instruction = PROCESSORS[name]
    size, weight, window = next(problems(np.random.default_rng(0)))
    packed, attrs = arguments_for(weight, window)
    inputs = np.ones(size, "int8"), *packed, None, np.ones(len(weight), "float32"), *[None] * 4
    on_kernels(products.product, *inputs, **attrs, activation=None, dtype=ranges.INT32)
    (code,) = (x for x in guards if "product" in x.label)
    module = jit._llvm().parse_assembly(code.source(other))
    assert instruction in jit._machine(other).emit_assembly(module)


def test_conversions_round_to_even_and_saturate(processor):
    x = np.resize(np.float32([-1e30, -128.5, -2.5, -0.5, 0.5, 1.5, 127.5, 255.5, np.inf]), 4999)
    for dtype in ranges.LEVELS:
        found = on_kernels(ranges.rescale, x / 2, np.float32([2]), dtype=dtype)
        np.testing.assert_array_equal(found, np.rint(x.astype(float)).clip(*ranges.bounds(dtype)))
        back = on_kernels(ranges.rescale, found, None, dtype=ranges.FLOAT32)
        np.testing.assert_array_equal(back, found.astype("float32"))


def test_ranges_hold_every_element(processor):
    random = np.random.default_rng(0)
    x = random.standard_normal((7, 9377), "float32")
    x[-1, -1] = -9
    assert on_kernels(ranges.range_of, x, None, is_symmetric=False) == (-9, x.max())
    assert on_kernels(ranges.range_of, x, None, is_symmetric=True) == (-9, 9)
    x[2, 5] = np.nan
    rows, steps = on_kernels(ranges.quantize_rows, x)
    np.testing.assert_allclose(steps, np.abs(x).max(1, keepdims=True) / 127, 1e-6)
    assert np.nanmax(np.abs(rows - x / steps)) <= 0.5001
    assert np.isnan(on_kernels(ranges.range_of, x, None, is_symmetric=True)).all()


@pytest.mark.parametrize("rows", [1, 3, 20])
def test_a_weight_in_int8_is_read_as_floats(processor, rows):
    random = np.random.default_rng(rows)
    x, weight = (
        random.standard_normal((rows, 70), "float32"),
        random.integers(-127, 128, (37, 70), "int8"),
    )
    steps, bias = random.random((2, 37), "float32")
    found = on_kernels(products.weight_only_dense, x, weight, steps, bias, flatten=True)
    np.testing.assert_allclose(
        found, x @ (weight * steps[:, None].astype(float)).T + bias, atol=1e-3
    )
