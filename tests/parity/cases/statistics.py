"""Statistics, histograms and functions of sampled values."""

import numpy as onp
from mxnet import nd, np

from tests.parity.families import GAPS, NAN, NEW, floats, in_each_dtype, like_numpy
from tests.parity.kit import BOTH, Cases, integers, normal, uniform

cases = Cases(dialects=BOTH)
SAMPLES = floats(1, 2, 2, 4, 2.5, 0.5, 3)
RISING = floats(0, 1, 1.5, 3.5, 4)

cases.function(
    "average",
    lambda x, w: [
        np.average(x),
        np.average(x, 1, returned=True),
        np.average(x, weights=x * x),
        np.average(x, 0, w, True),
    ],
    normal(2, 3),
    uniform(1, 2, 2),
    grad=True,
    oracle_grad=False,
)
cases.function(
    "quantile",
    lambda x, q: [
        *(
            np.quantile(x, q, axis=1, interpolation=way)
            for way in ("linear", "lower", "higher", "midpoint", "nearest")
        ),
        np.percentile(x, 30),
        np.percentile(x, q * 100, axis=(0, 1), keepdims=True),
    ],
    normal(2, 6),
    floats(0, 0.5, 1),
    grad=(0,),
    oracle_grad=False,
)
cases.function(
    "median",
    in_each_dtype(
        lambda x: [np.median(x), np.median(x, 0, keepdims=True)], "int32 float16 float32"
    ),
    integers(0, 9, 3, 2),
    dialects=NEW,
)
like_numpy(
    cases,
    "quantile's q",
    lambda xp, x, q: xp.quantile(x, q, axis=0),
    normal(4, 2),
    uniform(0.4, 0.6, 2, 1),
    grad=True,
)
like_numpy(
    cases,
    "quantiles of nan",
    lambda xp, x: [
        xp.nanmedian(x),
        xp.nanquantile(x, [0.2, 1], 1, keepdims=True),
        xp.nanpercentile(x, 40, 0),
    ],
    GAPS,
    grad=True,
)
like_numpy(cases, "median of nan", lambda xp, x: xp.median(x, 1), GAPS)
METHODS = """nearest inverted_cdf averaged_inverted_cdf interpolated_inverted_cdf hazen weibull
    median_unbiased normal_unbiased closest_observation"""
like_numpy(
    cases,
    "quantile methods",
    lambda xp, x: [
        xp.nanquantile(x, [0, 0.3, 0.5, 0.75, 1], method=way) for way in METHODS.split()
    ],
    normal(6),
    hybrid=False,
)

like_numpy(
    cases,
    "cov",
    lambda xp, x, y, often, reliable: [
        xp.cov(x),
        xp.cov(x, rowvar=False, bias=True),
        xp.cov(y),
        xp.cov(x, y, ddof=2),
        xp.cov(x, fweights=often, aweights=reliable),
        xp.corrcoef(x, y),
        xp.corrcoef(x, rowvar=False)[0, 0],
        xp.corrcoef(y),
    ],
    normal(2, 4),
    normal(4),
    integers(1, 4, 4),
    uniform(1, 2, 4),
    grad=True,
)
cases.function(
    "forwarded dtypes",
    lambda x, i: [
        np.cov(x),
        np.corrcoef(x),
        np.trapz(x),
        np.trapz(i),
        np.nanmedian(i, 0),
        np.nancumsum(i),
        np.nanvar(i, 0),
        np.histogram_bin_edges(i, 2),
        np.float_power(x, 2),
        np.heaviside(i, i),
    ],
    normal(2, 3),
    integers(0, 9, 2, 2),
    dialects=NEW,
    hybrid=False,
)

cases.function(
    "bincount",
    lambda x, w: [np.bincount(x), np.bincount(x, w), np.bincount(x, minlength=7)],
    integers(0, 4, 6),
    normal(6),
    hybrid=False,
    grad=True,
    oracle_grad=False,
)
cases.function(
    "histogram",
    lambda x, edges: [np.histogram(x, 3, (1, 4)), np.histogram(x, edges)],
    SAMPLES,
    floats(0, 2, 4),
    dialects=("1.9",),
)
cases.function(
    "nd/histogram",
    lambda x, edges: [nd.histogram(x, 3, (1, 4)), nd.histogram(x, edges), nd.histogram(x, 2)],
    SAMPLES,
    floats(0, 2, 4),
    frontend="nd",
)
like_numpy(
    cases,
    "histogram's options",
    lambda xp, x, w: [
        xp.histogram(x),
        xp.histogram(x, [0, 1, 3], density=True),
        xp.histogram(x, 3, weights=w),
        xp.histogram(x, 40, (0, 5)),
        xp.histogram(x[1:3], 2),
        xp.histogram(x[:0], 2),
    ],
    SAMPLES,
    normal(7),
)
like_numpy(
    cases,
    "histogram's weights",
    lambda xp, x, w: xp.histogram(x, 3, weights=w, density=True)[0],
    SAMPLES,
    uniform(1, 2, 7),
    grad=(1,),
)
like_numpy(
    cases,
    "estimated bins",
    lambda xp, x: [xp.histogram_bin_edges(x, way) for way in ("auto", "sqrt", "scott")],
    normal(30),
    hybrid=False,
)
like_numpy(
    cases,
    "histograms of points",
    lambda xp, p, w: [
        xp.histogramdd(p, 2),
        xp.histogramdd(
            [p[:, 0], p[:, 1]], [2, [-1, 0, 2]], [(-1, 1), None], weights=w, density=True
        ),
        xp.histogram2d(p[:, 0], p[:, 2], (2, 3)),
        xp.histogram2d(p[:, 0], p[:, 2], [-2, 0, 2]),
    ],
    normal(20, 3),
    uniform(1, 2, 20),
)

cases.function(
    "diff",
    lambda x: [np.diff(x), np.diff(x, 2, 0), np.ediff1d(x), np.ediff1d(x, 7.0, x[0])],
    normal(3, 2),
    grad=True,
)
like_numpy(
    cases,
    "diff's ends",
    lambda xp, x: [
        xp.diff(x, prepend=0, append=x[:, :1]),
        xp.diff(x, 0),
        xp.diff(x, 4),
        xp.diff(x > 0),
    ],
    normal(2, 3),
    grad=True,
)
like_numpy(
    cases,
    "gradient",
    lambda xp, f, x: [
        xp.gradient(f),
        xp.gradient(f, 2.0, x),
        xp.gradient(f, x, axis=1, edge_order=2),
    ],
    normal(2, 5),
    RISING,
    grad=True,
)
cases.function(
    "trapz",
    lambda y, x: [
        np.trapz(y),
        np.trapz(y, x),
        np.trapz(y, dx=0.5, axis=0),
        np.trapz(y, y * y, axis=0),
    ],
    normal(2, 5),
    RISING,
    grad=True,
    oracle_grad=False,
)
like_numpy(
    cases,
    "unwrap",
    lambda xp, p, i: [
        xp.unwrap(p),
        xp.unwrap(p, 5, 0),
        xp.unwrap(p, period=4),
        xp.unwrap(i, period=4),
        xp.unwrap(i, period=5),
    ],
    uniform(-9, 9, 3, 4),
    integers(-9, 9, 12),
    grad=True,
)
cases.function(
    "interp",
    lambda x, xp, fp: [
        np.interp(x, xp, fp),
        np.interp(x, xp, fp, -7.0, 7.0),
        np.interp(x, xp, fp, period=4.25),
    ],
    floats(-1.1, 0.3, 2, 5.1),
    RISING,
    normal(5),
    grad=True,
    oracle_grad=False,
)
like_numpy(
    cases,
    "interp's edges",
    lambda xp, x: [xp.interp(x, [0, 1, 1, 4], [3, 5, 6, 0]), xp.interp(x[:-1], [1], [2])],
    floats(0, 1, 4, onp.inf, -onp.inf, NAN),
)
like_numpy(
    cases,
    "correlate",
    lambda xp, a, v: [xp.correlate(a, v), xp.correlate(v, a, "same"), xp.convolve(a, v)],
    normal(5),
    normal(2),
    grad=True,
)
like_numpy(
    cases,
    "correlate integers",
    lambda xp, a, v: xp.convolve(a, v),
    integers(-9999, 9999, 4),
    integers(-9999, 9999, 3),
)

cases.error("q", lambda x: np.quantile(x, 1.5), normal(3))
cases.error("weights", lambda x, w: np.average(x, weights=w), normal(2, 3), normal(3))
cases.error("negative bin", np.bincount, onp.array([-1], "int32"))
cases.error("float bins", np.bincount, floats(1))
cases.error("cov's axes", np.cov, normal(2, 2, 2))
cases.error("mode", lambda x: np.correlate(x, x, "none"), normal(3))
