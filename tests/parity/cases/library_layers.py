"""Resizing, interleaved attention, signals, the output layers and custom operators."""

import mxnet as mx
import numpy as onp
from mxnet import nd

from tests.parity.kit import Cases, integers, normal, uniform

cases = Cases(frontend="nd", dialects=("1.9", "2.0"), grad=True, smooth=False)
contrib = nd.contrib

RESIZINGS = [
    {},
    {"height": 7, "width": 3},
    {"height": 1, "width": 23, "align_corners": False},
    {"scale_height": 1.5, "scale_width": 0.7},
    {"scale_height": 2, "scale_width": 1.5, "mode": "odd_scale"},
    *({"mode": f"to_{kind}_{way}"} for kind in ("even", "odd") for way in ("down", "up")),
]
cases.function(
    "BilinearResize2D",
    lambda x: [contrib.BilinearResize2D(x, **attrs) for attrs in RESIZINGS],
    normal(2, 1, 5, 10),
    hybrid=False,
)
cases.function(
    "BilinearResize2D/long axis",
    lambda x: contrib.BilinearResize2D(x, height=3, width=333, align_corners=False),
    normal(1, 1, 2, 270),
    tolerance=1e-4,  # a position near 270 is known to 3e-5 in float32
)
cases.function(
    "BilinearResize2D/like",
    lambda x, like: contrib.BilinearResize2D(x, like, mode="like"),
    normal(2, 2, 5, 3),
    normal(1, 1, 3, 4),
    grad=False,
)
cases.function(
    "AdaptiveAvgPooling2D",
    lambda x: [contrib.AdaptiveAvgPooling2D(x, output_size=n) for n in (1, 3, (5, 2), (7, 4))],
    normal(2, 2, 5, 10),
)


def attention(projections, queries, keys_values, heads=2):
    own = contrib.interleaved_matmul_selfatt_qk(projections, heads=heads)
    cross = contrib.interleaved_matmul_encdec_qk(queries, keys_values, heads=heads)
    return [
        own,
        cross,
        contrib.interleaved_matmul_selfatt_valatt(projections, own, heads=heads),
        contrib.interleaved_matmul_encdec_valatt(keys_values, cross, heads=heads),
    ]


cases.function("interleaved", attention, normal(3, 2, 18), normal(5, 2, 8), normal(3, 2, 16))
cases.function(
    "interleaved/one head",
    lambda *inputs: attention(*inputs, heads=1),
    *cases["interleaved"].inputs,
    grad=False,
    hybrid=False,
)

cases.function(
    "hawkesll",
    lambda *inputs: contrib.hawkesll(*inputs)[0],
    uniform(0.5, 1.5, 2, 3),
    uniform(0, 1, 3),
    uniform(1, 2, 3),
    onp.zeros((2, 3), "float32"),
    uniform(0, 1, 2, 4),
    integers(0, 3, 2, 4),
    onp.array([4, 2], "float32"),
    onp.array([5, 3], "float32"),
    grad=(0, 1, 2),
    hybrid=False,
)
cases.function(
    "hawkesll/state",
    contrib.hawkesll,
    *[uniform(0.5, 1.5, *shape) for shape in [(2, 3), (3,), (3,), (2, 3), (2, 4)]],
    *cases["hawkesll"].inputs[5:7],
    onp.array([7, 4], "float32"),
    grad=False,
    hybrid=False,
)


def sketches_in_numpy(x, h, s):
    """MXNet runs these only on GPUs."""
    spectrum = onp.fft.fft(x.astype("float64"))
    return spectrum.view("float64"), x * x.shape[-1], (x * s) @ onp.eye(3)[h[0]]


cases.function(
    "fft and count_sketch",
    lambda x, h, s: (
        contrib.fft(x),
        contrib.ifft(contrib.fft(x)),
        contrib.count_sketch(x, h, s, 3),
    ),
    normal(2, 5),
    integers(0, 3, 1, 5),
    onp.array([[1, -1, -1, 1, -1]], "float32"),
    reference=sketches_in_numpy,
    dialects=("1.9",),
    grad=(0,),
    smooth=True,
    hybrid=False,
)

LEGACY = {"dialects": ("1.9",)}


def labels(*shape):
    return integers(0, 3, *shape, dtype="float32")


def softmax_outputs(name, data, label, **attrs):
    """Each normalization has a copy of the data, so that it has a gradient of its own."""
    cases.function(
        f"SoftmaxOutput/{name}",
        lambda y, *copies: [
            nd.SoftmaxOutput(x, y, 2, ignore_label=1, normalization=normalization, **attrs)
            for x, normalization in zip(copies, ("null", "batch", "valid"), strict=True)
        ],
        label,
        *[data] * 3,
        grad=(1, 2, 3),  # MXNet leaves garbage in the label's gradient
        hybrid=not attrs,
        **LEGACY,
    )


softmax_outputs("classes", normal(5, 3), labels(5))
softmax_outputs("smoothed", normal(5, 3), labels(5), smooth_alpha=0.2, use_ignore=True)
softmax_outputs("maps", normal(2, 3, 2, 2), labels(2, 4), multi_output=True, use_ignore=True)
softmax_outputs("last axis", normal(4, 2, 3), labels(4, 2), preserve_shape=True)
softmax_outputs("flattened", normal(4, 1, 3), labels(4, 1), use_ignore=True)
cases.function(
    "SoftmaxOutput/prediction", nd.Softmax, normal(2, 3, 2), labels(2, 3), grad=False, **LEGACY
)
softmax_outputs("distributions", normal(4, 3), uniform(0, 1, 4, 3), use_ignore=True)
cases.function(
    "regression",
    lambda y, a, b, c: [
        nd.LinearRegressionOutput(a, y, grad_scale=2),
        nd.LogisticRegressionOutput(b, y),
        nd.MAERegressionOutput(c, y),
    ],
    *[normal(3, 2, 2)] * 4,
    grad=(1, 2, 3),
    **LEGACY,
)
cases.function(
    "regression/vector", nd.LinearRegressionOutput, normal(3, 1), normal(3), grad=(0,), **LEGACY
)
cases.function(
    "SVMOutput",
    lambda y, a, b: [nd.SVMOutput(a, y, 0.5, 2), nd.SVMOutput(b, y, 0.5, 2, use_linear=True)],
    labels(4),
    *[normal(4, 3)] * 2,
    grad=(1, 2),
    **LEGACY,
)


def sparseness(hybridize, x, average):
    x.attach_grad()
    with mx.autograd.record():
        y = nd.IdentityAttachKLSparseReg(x, average, penalty=0.5)
    y.backward(2 * nd.ones_like(y))
    return y, average, x.grad


def sparseness_by_formula(x, average):
    """MXNet has this only for symbols."""
    average = 0.9 * average + 0.1 * x.mean(0)
    return x, average, 2 + 0.5 * (0.9 / (1 - average) - 0.1 / average) + 0 * x


cases.script(
    "IdentityAttachKLSparseReg",
    sparseness,
    uniform(0, 1, 2, 3),
    uniform(0.2, 0.8, 3),
    reference=sparseness_by_formula,
    hybrid=False,
)


class Scaled(mx.operator.CustomOp):
    """``scale * a * b`` and ``a + b``, in NumPy and ``nd``; the state counts passes in training."""

    def __init__(self, scale):
        super().__init__()
        self.scale = scale

    def forward(self, is_train, req, in_data, out_data, aux):
        a, b = in_data
        self.kept = a.asnumpy()
        self.assign(out_data[0], req[0], self.scale * self.kept * b.asnumpy())
        self.assign(out_data[1], req[1], a)
        self.assign(out_data[1], "add", b)
        aux[0][:] += int(is_train)

    def backward(self, req, out_grad, in_data, out_data, in_grad, aux):
        self.assign(in_grad[0], req[0], self.scale * in_data[1] * out_grad[0] + out_grad[1])
        self.assign(
            in_grad[1], req[1], self.scale * nd.array(self.kept) * out_grad[0] + out_grad[1]
        )


@mx.operator.register("scaled")
class ScaledProp(mx.operator.CustomOpProp):
    def __init__(self, scale):
        super().__init__()
        self.scale = float(scale.strip())  # only text has strip

    def list_arguments(self):
        return ["a", "b"]

    def list_outputs(self):
        return ["product", "total"]

    def list_auxiliary_states(self):
        return ["passes"]

    def infer_shape(self, in_shape):
        return [in_shape[0]] * 2, [in_shape[0]] * 2, [[1]]

    def create_operator(self, ctx, in_shapes, in_dtypes):
        return Scaled(self.scale)


def scaled(a, b, passes):
    product, total = nd.Custom(2 * a, b, passes, op_type="scaled", scale=1.5)
    return product + 1, total


PASSES = onp.zeros(1, "float32")
cases.function("Custom", scaled, normal(2, 3), normal(2, 3), PASSES, grad=(0, 1), **LEGACY)


def counted(hybridize, a, passes):
    for train_mode in (True, False, True):
        with mx.autograd.record(train_mode=train_mode):
            scaled(a, a, passes)[0].wait_to_read()
    return passes


cases.script("Custom/state", counted, normal(2), PASSES, hybrid=False, **LEGACY)
cases.error("Custom/unknown", lambda x: nd.Custom(x, op_type="unheard of"), normal(2), **LEGACY)
