"""The operators that slide a window or resample: convolution, pooling and their kin."""

import itertools

import numpy as onp
from mxnet import nd, npx

from tests.parity.kit import BOTH, Cases, normal, uniform

# Outside training, MXNet's max pooling forgets where the maxima were, and its gradient is wrong.
cases = Cases(grad=True, train=True, dialects=BOTH, frontend="nd")
LEGACY = ("1.9",)


def last(x):
    return onp.moveaxis(x, 1, -1)


def first(x):
    return onp.moveaxis(x, -1, 1)


def windows_of(kernel, stride, dilate, counts):
    """For each tap of a kernel, its index and the slices of the input that it reads."""
    for tap in itertools.product(*map(range, kernel)):
        geometry = zip(tap, stride, dilate, counts, strict=True)
        yield tap, tuple(slice(t * d, t * d + (n - 1) * s + 1, s) for t, s, d, n in geometry)


def convolve(x, w, stride, dilate, pad, groups):
    x = onp.pad(x, [(0, 0), (0, 0), *zip(pad, pad, strict=True)])
    geometry = zip(x.shape[2:], w.shape[2:], stride, dilate, strict=True)
    counts = [(n - d * (k - 1) - 1) // s + 1 for n, k, s, d in geometry]
    parts = [
        sum(
            onp.einsum("nc...,fc->nf...", xs[(..., *window)], ws[(..., *tap)])
            for tap, window in windows_of(w.shape[2:], stride, dilate, counts)
        )
        for xs, ws in zip(onp.split(x, groups, 1), onp.split(w, groups), strict=True)
    ]
    return onp.concatenate(parts, 1)


def spread(x, w, stride, dilate, pad, groups):
    geometry = zip(x.shape[2:], w.shape[2:], stride, dilate, strict=True)
    sizes = [(n - 1) * s + d * (k - 1) + 1 for n, k, s, d in geometry]
    y = onp.zeros((len(x), w.shape[1] * groups, *sizes))
    parts = (onp.split(y, groups, 1), onp.split(x, groups, 1), onp.split(w, groups))
    for ys, xs, ws in zip(*parts, strict=True):
        for tap, window in windows_of(w.shape[2:], stride, dilate, x.shape[2:]):
            ys[(..., *window)] += onp.einsum("nc...,cf->nf...", xs, ws[(..., *tap)])
    return y[(..., *(slice(p, n - p) for p, n in zip(pad, sizes, strict=True)))]


def convolution(name, shape, kernel, operator="Convolution", filters=6, options=None, **attrs):
    whole, grouped = (shape[1], filters) if operator == "Deconvolution" else (filters, shape[1])
    attrs.update(kernel=kernel, num_filter=filters, no_bias=False)
    cases.function(
        f"{operator}/{name}",
        lambda x, w, b: getattr(nd, operator)(x, w, b, **attrs),
        normal(*shape),
        normal(whole, grouped // attrs.get("num_group", 1), *kernel),
        normal(filters),
        **options or {},
    )


UNEVEN = {"stride": (2, 1), "pad": (1, 2), "dilate": (1, 2), "num_group": 2}
convolution("1d", (2, 3, 9), (3,), stride=(2,), pad=(3,), dilate=(2,))
convolution("2d", (2, 4, 7, 6), (3, 2), **UNEVEN)
convolution("few windows", (2, 3, 2, 4), (3, 3), stride=(1, 2), pad=(1, 2), dilate=(1, 2))
convolution("depthwise", (2, 3, 5, 5), (3, 3), pad=(1, 1), num_group=3)
convolution("3d", (1, 2, 4, 5, 3), (2, 3, 1), stride=(1, 2, 2), pad=(1, 0, 1), num_group=2)
convolution("2d", (2, 4, 5, 5), (3, 3), "Convolution_v1", options={"dialects": LEGACY}, pad=(1, 1))
convolution("1d", (2, 3, 4), (3,), "Deconvolution", stride=(3,), pad=(3,), adj=(2,), dilate=(2,))
convolution("2d", (2, 4, 3, 5), (3, 2), "Deconvolution", adj=(1, 0), **UNEVEN)
convolution("3d", (1, 2, 2, 3, 2), (2, 3, 1), "Deconvolution", stride=(2, 1, 2), pad=(0, 1, 0))
cases.function(  # 2.0 crops to the target's size, but at the wrong place
    "Deconvolution/target_shape",
    lambda x, w: nd.Deconvolution(
        x, w, kernel=(3, 3), stride=(2, 2), pad=(9, 9), target_shape=(6, 5), num_filter=2
    ),
    normal(2, 3, 3, 3, dtype="float64"),
    normal(3, 2, 3, 3, dtype="float64"),
    dialects=LEGACY,
)
cases.function(
    "convolution/npx",
    lambda x, w: (
        npx.convolution(x, w, kernel=(2,), num_filter=3, no_bias=True),
        npx.deconvolution(data=x, weight=w, kernel=(2,), num_filter=3, no_bias=True),
    ),
    normal(2, 3, 5),
    normal(3, 3, 2),
    frontend="np",
    grad=False,
)


def channels_last(layout, shape, kernel, stride, dilate, pad):
    """MXNet runs these only on a GPU."""
    attrs = {"stride": stride, "dilate": dilate, "pad": pad, "num_group": 2, "layout": layout}
    cases.function(
        f"channels last/{layout}",
        lambda x, w, b: (
            nd.Convolution(x, w, b, **attrs),
            nd.Deconvolution(x, w[..., :1], **attrs),
        ),
        normal(2, *shape, 4),
        normal(4, *kernel, 2),
        normal(4),
        reference=lambda x, w, b: (
            last(convolve(first(x), first(w), stride, dilate, pad, 2)) + b,
            last(spread(first(x), first(w[..., :1]), stride, dilate, pad, 2)),
        ),
        dialects=("2.0",),
        grad=len(shape) == 2,
    )


channels_last("NWC", (7,), (3,), (2,), (2,), (1,))
channels_last("NHWC", (5, 6), (3, 2), (2, 1), (1, 2), (1, 0))
channels_last("NDHWC", (3, 4, 3), (2, 3, 1), (1, 2, 1), (2, 1, 1), (0, 1, 0))


def pooling(name, shape, settings, operator="Pooling", dtype="float32", **options):
    cases.function(
        f"{operator}/{name}",
        lambda x: [getattr(nd, operator)(x, **attrs) for attrs in settings],
        normal(*shape, dtype=dtype),
        **options,
    )


def each_type(*types, **attrs):
    named = {f"l{p}": {"pool_type": "lp", "p_value": p} for p in (1, 2, 3)}
    named["inner"] = {"pool_type": "avg", "count_include_pad": False}
    return [{**attrs, **named.get(name, {"pool_type": name})} for name in types]


WINDOW = {"kernel": (3, 2), "stride": (2, 3), "pad": (1, 1)}
FULL = {"kernel": (3, 3), "stride": (2, 3), "pad": (1, 0), "pooling_convention": "full"}
pooling("valid", (2, 2, 6, 7), each_type("max", "avg", "inner", "sum", "l2", **WINDOW))
pooling("full", (2, 2, 6, 7), each_type("max", "avg", "inner", **FULL), dtype="float64")
pooling("1d", (2, 3, 7), each_type("max", "avg", "l1", "l3", kernel=(3,)))
pooling("3d", (1, 2, 4, 5, 3), each_type("max", "avg", kernel=(2, 3, 2), stride=(2, 1, 1)))
pooling("global", (2, 3, 4, 5), each_type("max", "avg", "sum", "l2", global_pool=True, **WINDOW))
pooling(
    "channels last",
    (2, 6, 7, 3),
    each_type("max", "inner", layout="NHWC", **FULL)
    + each_type("max", "avg", layout="NHWC", global_pool=True),
)
pooling(
    "same",
    (2, 2, 7),
    [{"kernel": (4,), "stride": (2,), "pad": (0, 0, 0), "pooling_convention": "same"}],
    dtype="float64",
    grad=False,
)
pooling("float16", (1, 2, 6, 7), each_type("max", "avg", **WINDOW), dtype="float16", grad=False)
pooling(
    "2d",
    (2, 2, 6, 7),
    each_type("max", "avg", **FULL) + each_type("max", "sum", global_pool=True),
    "Pooling_v1",
    dialects=LEGACY,
)
OUTSIDE = {"kernel": (2,), "stride": (2,), "pad": (1,), "pooling_convention": "full"}
pooling("window outside", (1, 1, 5), each_type("max", "avg", **OUTSIDE), grad=False)
cases.function(
    "Pooling/ties and zeros",
    lambda x: [
        nd.Pooling(x, kernel=(2, 2)),
        nd.Pooling(x, global_pool=True),
        nd.Pooling(x, kernel=(2, 2), pool_type="lp", p_value=2),
    ],
    onp.array([[[[0, 0, 1, 1], [0, 0, 1, 1], [1, 1, 0, 1]]]], "float32"),
    smooth=False,
)
cases.function(
    "Pooling_v1/ties",
    lambda x: nd.Pooling_v1(x, kernel=(2, 2), stride=(2, 2), pad=(1, 1)),
    -onp.ones((1, 1, 3, 3), "float32"),
    smooth=False,
    dialects=LEGACY,
)
for dialect, arguments in {
    "2.0": ((2,), (2,), (1,), "avg", "full", False),
    "1.9": ((2,), "avg", False, False, "full", (2,), (1,)),
}.items():
    cases.function(
        f"pooling/order of {dialect}",
        lambda x, arguments=arguments: npx.pooling(x, *arguments),
        normal(1, 2, 6),
        frontend="np",
        grad=False,
        dialects=(dialect,),
    )

DEFORMED = {
    "kernel": (3, 2),
    "num_filter": 4,
    "num_deformable_group": 2,
    "no_bias": False,
    **UNEVEN,
}
cases.function(
    "DeformableConvolution",
    lambda *inputs: nd.contrib.DeformableConvolution(*inputs, **DEFORMED),
    *(normal(2, 4, 5, 4), normal(2, 24, 3, 6), normal(4, 2, 3, 2), normal(4)),
    dialects=LEGACY,
)
cases.function(
    "ModulatedDeformableConvolution",
    lambda *inputs: nd.contrib.ModulatedDeformableConvolution(*inputs, **DEFORMED),
    *(normal(2, 4, 5, 4), normal(2, 24, 3, 6), normal(2, 12, 3, 6), normal(4, 2, 3, 2), normal(4)),
    oracle_grad=False,  # MXNet has it only on a GPU
    dialects=LEGACY,
)

cases.function(
    "UpSampling/nearest",
    lambda a, b: [
        nd.UpSampling(a, scale=3, sample_type="nearest"),
        nd.UpSampling(a, b, scale=2, sample_type="nearest", num_args=2),
        nd.UpSampling(a, b, scale=4, sample_type="nearest", multi_input_mode="sum"),
    ],
    normal(2, 2, 2, 3),
    normal(2, 2, 4, 6),
)
cases.function(
    "UpSampling/bilinear",
    lambda x, even, odd: [
        nd.UpSampling(x, even, scale=2, sample_type="bilinear", num_filter=3),
        nd.UpSampling(x, odd, scale=3, sample_type="bilinear", num_filter=3),
    ],
    *(normal(2, 3, 2, 3), normal(3, 1, 4, 4), normal(3, 1, 5, 5)),
    grad=(0,),
)
cases.function(
    "Crop",
    lambda x, like: [nd.Crop(x, h_w=(2, 3), offset=(3, 1)), nd.Crop(x, like, center_crop=True)],
    normal(2, 2, 5, 6),
    normal(1, 1, 2, 3),
)
cases.function(
    "BilinearSampler", nd.BilinearSampler, normal(2, 3, 4, 5), uniform(-1.6, 1.6, 2, 2, 3, 6)
)
cases.function(
    "GridGenerator",
    lambda matrix, flow: [
        nd.GridGenerator(matrix, "affine", (3, 4)),
        nd.GridGenerator(flow, "warp"),
    ],
    normal(2, 6),
    normal(2, 2, 3, 5),
)
cases.function(
    "SpatialTransformer",
    lambda x, loc: nd.SpatialTransformer(x, loc, (3, 4), "affine", "bilinear"),
    normal(2, 3, 5, 4),
    uniform(-0.8, 0.8, 2, 6),
)
cases.function(
    "Correlation",
    lambda a, b: [
        nd.Correlation(a, b, 3, 3, 2, 2, 2),
        nd.Correlation(a, b, pad_size=1, is_multiply=False),
    ],
    normal(2, 3, 7, 8),
    normal(2, 3, 7, 8),
)


def sliding_attention(w, symmetric):
    def attend(query, key, value, dilation, length):
        score = npx.sldwin_atten_score(query, key, dilation, w, symmetric)
        mask = npx.sldwin_atten_mask_like(score, dilation, length, w, symmetric)
        return npx.sldwin_atten_context(score * mask, value, dilation, w, symmetric)

    cases.function(
        f"sliding attention/symmetric={symmetric}",
        attend,
        *(normal(2, 7, 3, 4), normal(2, 7, 3, 4), normal(2, 7, 3, 2)),
        *(onp.array([1, 2, 4], "int32"), onp.array([7, 4], "int32")),
        frontend="np",
        dialects=("2.0",),
        smooth=symmetric,
    )


sliding_attention(2, symmetric=True)
sliding_attention(3, symmetric=False)

IMAGES, WEIGHT = normal(1, 4, 5, 5), normal(2, 4, 3, 3)
for name, attrs in {
    "kernel larger than the input": {"dilate": (3, 3)},
    "groups that do not divide": {"num_group": 3},
    "another kernel than the weight's": {"kernel": (2, 2)},
    "another count than the weight's": {"num_filter": 3},
    "no bias although announced": {"no_bias": False},
    "stride for other axes": {"stride": (1, 1, 1)},
    "stride of zero": {"stride": (0, 1)},
    "unknown layout": {"layout": "HWCN"},
}.items():
    attrs = {"kernel": (3, 3), "num_filter": 2, "no_bias": True, **attrs}
    cases.error(
        f"Convolution/{name}", lambda x, w, a=attrs: nd.Convolution(x, w, **a), IMAGES, WEIGHT
    )
for name, function in {
    "Pooling/kernel larger than the input": lambda x: nd.Pooling(x, (6, 2)),
    "Pooling/no kernel": nd.Pooling,
    "Pooling/unknown type": lambda x: nd.Pooling(x, (2, 2), "mean"),
    "Pooling/lp without a power": lambda x: nd.Pooling(x, (2, 2), "lp"),
    "Pooling/wrong number of axes": lambda x: nd.Pooling(x, (2, 2, 2)),
    "Pooling/integers": lambda x: nd.Pooling(x.astype("int32"), (2, 2)),
    "Crop/too large": lambda x: nd.Crop(x, h_w=(6, 1)),
    "Correlation/even kernel": lambda x: nd.Correlation(x, x, 2),
    "BilinearSampler/bad grid": lambda x: nd.BilinearSampler(x, x),
}.items():
    cases.error(name, function, IMAGES)
