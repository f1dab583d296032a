"""The operators on integers of 8 bits. Where MXNet's is wrong or missing on the CPU, NumPy is asked."""

import numpy as onp
from mxnet import nd

from tests.parity.kit import Cases, normal

cases = Cases(frontend="nd", dialects=("1.9",))
C, rng = nd.contrib, onp.random.RandomState(0)
SIGNED = rng.randint(-128, 128, (2, 3, 4, 5)).astype("int8")
UNSIGNED = rng.randint(0, 256, (2, 3, 4, 5)).astype("uint8")
SUMS = rng.randint(-50_000, 50_000, (4, 6)).astype("int32")
ONE_STEP = 0.02  # where a number near a tie may round the other way


def ends(*numbers):
    return [onp.array([x], "float32") for x in numbers]


def steps(x, low, high):
    """The real numbers that integers stand for."""
    levels = {"int8": 127.5, "uint8": 255.5, "int32": 2**31}[x.dtype.name]
    return (x * (max(abs(low[0]), abs(high[0])) / levels)).astype("float32")


RANGES = (None, None), (-1.0, 2.0), (0.0, 1.5)
for dtype in ("int8", "uint8", "auto"):
    cases.function(
        f"quantize_v2/{dtype}",
        lambda x, dtype=dtype: [C.quantize_v2(x, dtype, *calibrated) for calibrated in RANGES],
        normal(3, 7),
    )
    cases.function(
        f"requantize/{dtype}",
        lambda *xs, dtype=dtype: [C.requantize(*xs, dtype, *calibrated) for calibrated in RANGES],
        SUMS,
        *ends(-1e5, 1e5),
    )
cases.function("quantize_v2/integers", lambda x: C.quantize_v2(x), SIGNED)
cases.function(
    "quantize",
    lambda *xs: [C.quantize(*xs, t) for t in ("int8", "uint8")],
    normal(3, 7),
    *ends(-1, 2),
)
for name, x, own in (("int8", SIGNED, ends(-2, 1)), ("uint8", UNSIGNED, ends(0, 3))):
    cases.function(f"dequantize/{name}", C.dequantize, x, *own)
    cases.function(f"flatten/{name}", C.quantized_flatten, x, *own)
    cases.function(
        f"pooling/{name}",
        lambda *xs: [C.quantized_pooling(*xs, kernel=(2, 3), pool_type=t) for t in ("max", "avg")],
        x,
        *own,
    )
    cases.function(
        f"batch_norm/{name}",
        lambda *xs: C.dequantize(
            *C.quantized_batch_norm(*xs, fix_gamma=False, min_calib_range=-2, max_calib_range=4)
        ),
        *(x, normal(3), normal(3), normal(3), onp.array([1, 2, 3], "float32"), *own),
        tolerance=ONE_STEP,
    )
    cases.function(
        f"add/{name}",
        lambda *xs: C.dequantize(
            *C.quantized_elemwise_add(*xs, min_calib_range=0, max_calib_range=5)
        ),
        *(x, x[::-1], *own, *ends(0, 1.7)),
        tolerance=ONE_STEP,
    )
    cases.function(  # of numbers so small that oneDNN's sums are exact on any processor
        f"fully_connected/{name}",
        lambda *xs: C.quantized_fully_connected(*xs, num_hidden=2),
        *(x // 2, SIGNED.reshape(2, -1) // 2, SIGNED[:, 0, 0, 0], *own, *ends(-1, 1, -4, 4)),
        tolerance=1e-4,
    )
    cases.function(
        f"conv/{name}",
        lambda *xs: C.quantized_conv(*xs, kernel=(4, 5), num_filter=2, no_bias=True)[0],
        *(x, SIGNED, *own, *ends(-1, 1)),
        reference=lambda x, w, *_: onp.einsum("nchw,fchw->nf", x, w, dtype="int32")[
            ..., None, None
        ],
    )
cases.function("act", lambda *xs: C.quantized_act(*xs, act_type="relu"), SIGNED, *ends(-2, 1))
cases.function(
    "embedding",
    lambda *xs: C.quantized_embedding(*xs, input_dim=6, output_dim=20),
    *(onp.array([[1, 0, 5]], "float32"), SIGNED.reshape(6, 20), *ends(-1, 1)),
)
PAIR = SIGNED, UNSIGNED, *ends(-2, 1, 0, 5)
cases.function(
    "concat",
    lambda *xs: C.quantized_concat(*xs),
    *PAIR,
    reference=lambda a, b, *e: [
        onp.rint(onp.concatenate([steps(a, *e[:2]), steps(b, *e[2:])], 1) * 25.5).astype("int8"),
        *ends(-2, 5),
    ],
)
for name, function, combine in (
    ("add/int32", C.quantized_elemwise_add, onp.add),
    ("mul/int32", C.quantized_elemwise_mul, onp.multiply),
):
    cases.function(
        name,
        lambda *xs, function=function: C.dequantize(*function(*xs)),
        *PAIR,
        reference=lambda a, b, *e, combine=combine: combine(steps(a, *e[:2]), steps(b, *e[2:])),
    )
cases.function(
    "quantize_asym",
    lambda x: C.quantize_asym(x, -1.0, 4.1),
    normal(3, 7),
    reference=lambda x: [onp.rint(x * 50 + 50).clip(0, 255).astype("uint8"), *ends(50, 50)],
)
HISTOGRAM = [x.astype("float32") for x in onp.histogram(rng.randn(100_000), 8001, (-5, 5))]
cases.function(
    "calibrate_entropy", lambda *xs: C.calibrate_entropy(*xs)[0], *HISTOGRAM, tolerance=1e-3
)


def in_int8(x, weight, bias, how):
    """A dense layer after gluonish has quantized it."""
    from gluonish.ndarray import _quantization as parts

    if how == "stored":
        found = parts.Weight.of_floats(weight, bias, per_filter=True)
        return parts.integer_layer(parts.Quantized(*C.quantize_v2(x)), found, parts.FLOAT32)[0]
    arrays = x, weight.astype("int8"), nd.ones(len(weight)), bias
    if how == "dynamic":
        return parts.dense_by_rows(*arrays, flatten=False)
    return parts.invoke(parts.products.weight_only_dense, *arrays, flatten=False)


for how in ("stored", "dynamic", "weights"):
    cases.function(
        f"dense/{how}",
        lambda *xs, how=how: in_int8(*xs, how),
        *(normal(3, 20), SIGNED.reshape(6, 20).astype("float32"), normal(6)),
        reference=lambda x, weight, bias: x @ weight.T + bias,
        tolerance=1e-5 if how == "weights" else 0.02,
    )
