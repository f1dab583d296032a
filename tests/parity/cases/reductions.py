"""Reductions, cumulative functions, sorting and searching in np, npx and nd."""

from functools import partial

import numpy as onp
from mxnet import nd, np, npx

from tests.parity.families import GAPS, NAN, NEW, each, floats, in_each_dtype, like_numpy
from tests.parity.kit import BOTH, Cases, integers, normal, uniform

cases = Cases(dialects=BOTH)
classic = partial(cases.function, frontend="nd")
TIES = floats([1, 3, 3, 0], [2, 2, 2, 5])


def over(function, *settings):
    """A function that calls ``function`` with each of these sets of keywords."""
    return lambda *inputs: [function(*inputs, **keywords) for keywords in settings]


AXES = [{}, {"axis": -1}, {"axis": (0, 2), "keepdims": True}]
cases.function(
    "np/axes", over(each(np, "sum mean prod max min"), *AXES), uniform(0.5, 1.5, 2, 1, 2), grad=True
)
cases.function(
    "np/no axes", over(each(np, "sum mean prod"), {"axis": ()}, {"keepdims": True}), normal(1, 2)
)
cases.function("np/0-d", each(np, "sum mean prod max var all cumsum argmax"), normal())
cases.function(
    "np/empty",
    over(each(np, "sum prod all any cumsum"), {"axis": 0}, {"axis": 1}),
    normal(0, 2),
    dialects=NEW,
)
cases.function("np/empty mean", lambda x: [np.mean(x, 0), np.max(x, 1)], normal(0, 2), dialects=NEW)
cases.function(
    "np/dtypes",
    in_each_dtype(each(np, "sum mean prod max cumsum"), "bool uint8 int32 float16"),
    floats(1, 6, 3),
    hybrid=False,
)
cases.function(
    "np/dtype=",
    over(each(np, "sum mean cumsum"), {"dtype": "float64"}, {"dtype": "int32"}),
    floats(1.7, 2.7),
    hybrid=False,
)
# MXNet gives these no gradient.
cases.function(
    "np/spread",
    over(each(np, "var std"), *AXES, {"ddof": 2, "axis": 2}),
    normal(2, 1, 4),
    grad=True,
    oracle_grad=False,
)
cases.function("np/correction", lambda x: np.std(x, 0, correction=1), normal(3), dialects=NEW)
cases.function("np/constant std", np.std, floats(2, 2), grad=True, smooth=False)
cases.function("np/ties", over(each(np, "max min"), {"axis": 1}), TIES, grad=True, smooth=False)
cases.function("np/nan", each(np, "max min sum"), floats(1, NAN, 3))
cases.function(
    "np/positions", over(each(np, "argmax argmin all any"), {}, {"axis": 0}, {"axis": -1}), TIES
)
cases.function(
    "np/positions kept",
    over(each(np, "argmax argmin"), {"keepdims": True}, {"axis": 1, "keepdims": True}),
    TIES,
    dialects=NEW,
)
cases.function(
    "np/1.9's order",
    lambda x: [
        np.max(x, 0, True),
        np.any(x, 0, True),
        np.sum(x, 0, None, True),
        np.sort(x, 0, "stable"),
    ],
    TIES,
    dialects=("1.9",),
)
cases.function("np/cumsum", over(np.cumsum, {}, {"axis": 0}, {"axis": 1}), normal(2, 2), grad=True)
like_numpy(
    cases,
    "np/zero factors",
    lambda xp, x: [each(xp, "prod nanprod cumprod nancumprod")(x, axis) for axis in (None, 1)],
    floats([2, 0, 5], [0, 3, 0], [1.5, 2, 4]),
    grad=True,
)
like_numpy(
    cases,
    "np/spread of integers",
    lambda xp, x: each(xp, "var std average mean ptp")(x),
    integers(0, 200, 5, dtype="uint8"),
)
like_numpy(
    cases,
    "np/passing over nan",
    lambda xp, x: over(
        each(
            xp,
            "nansum nanprod nanmax nanmin nanmean nanvar nanstd nanargmax nanargmin count_nonzero",
        ),
        {},
        {"axis": 1, "keepdims": True},
    )(x),
    GAPS,
    grad=True,
)
like_numpy(
    cases,
    "np/running over nan",
    lambda xp, x: over(each(xp, "nancumsum nancumprod"), {}, {"axis": 0})(x),
    GAPS,
    grad=True,
)
like_numpy(
    cases,
    "np/initial and where",
    lambda xp, x, keep: [
        each(xp, "nansum nanprod nanmax nanmin")(x, axis=1, initial=1.25, where=keep),
        each(xp, "nanvar nanstd")(x, axis=1, ddof=1, where=keep),
        xp.sum(x[1], initial=2, where=keep),
    ],
    GAPS,
    onp.array([True, True, True, False]),
    grad=True,
)

CLASSIC = "sum mean prod nansum nanprod max min"
classic(
    "nd/axes",
    over(each(nd, CLASSIC), {}, {"axis": 2}, {"axis": 0, "exclude": True, "keepdims": True}),
    uniform(0.5, 1.5, 2, 1, 2),
    grad=True,
)
classic(
    "nd/exclude",
    over(
        nd.sum,
        {"axis": ()},
        {"exclude": True},
        {"axis": (0, 1), "exclude": True},
        {"keepdims": True},
    ),
    normal(2, 2),
)
classic("nd/aliases", over(each(nd, "sum_axis max_axis min_axis"), {"axis": 0}), normal(3))
classic("nd/nan", over(each(nd, "nansum nanprod"), {"axis": 1}), GAPS, grad=True)
classic(
    "nd/dtypes",
    in_each_dtype(each(nd, "sum mean norm argmax cumsum"), "int8 int32 float16 float64"),
    floats(1, 2, -8),
    hybrid=False,
)
classic(
    "nd/positions",
    lambda x: [
        over(each(nd, "argmax argmin"), {}, {"axis": 1, "keepdims": True})(x),
        nd.argmax_channel(x),
    ],
    TIES,
)
classic(
    "nd/norm",
    over(nd.norm, {}, {"ord": 1}, {"axis": 1, "keepdims": True}, {"axis": (0, 1), "ord": 1}),
    normal(2, 2),
    grad=True,
)
classic(
    "nd/moments",
    over(nd.moments, {"axes": (0,)}, {"axes": (0, 1), "keepdims": True}),
    normal(3, 2),
    grad=True,
)
classic(
    "nd/several arrays",
    lambda a, b: [
        nd.all_finite(a),
        nd.all_finite(b),
        nd.multi_all_finite(a, b, num_arrays=2),
        nd.multi_sum_sq(a, a * 2, num_arrays=2),
        nd.all_finite(a, init_output=False, out=nd.zeros(1)),
    ],
    normal(2, 2),
    GAPS,
)

# Sorting

cases.function("np/sort", over(each(np, "sort argsort"), {}, {"axis": 0}, {"axis": None}), TIES)
cases.function(
    "np/descending",
    in_each_dtype(over(each(np, "sort argsort"), {"descending": True}), "float32 float64"),
    TIES,
    dialects=NEW,
)
classic(
    "nd/sort",
    over(each(nd, "sort argsort"), {}, {"axis": None}, {"axis": 0, "is_ascend": False}),
    TIES,
)
classic(
    "nd/sort's gradient",
    over(nd.sort, {}, {"axis": 0, "is_ascend": False}),
    normal(2, 3),
    grad=True,
    oracle_grad=False,
)
classic(
    "nd/argsort dtype", lambda x: nd.argsort(x, is_ascend=False, dtype="int32"), integers(0, 3, 6)
)
TOPS = [
    {},
    {"k": 2, "ret_typ": "both", "is_ascend": True, "dtype": "int32"},
    {"k": 0, "axis": 0},
    {"k": 3, "axis": None, "ret_typ": "mask"},
    {"axis": 0, "ret_typ": "mask"},
    {"k": 2, "axis": None, "ret_typ": "value"},
]
classic("nd/topk", over(nd.topk, *TOPS), normal(2, 3))
cases.function("npx/topk", over(npx.topk, *TOPS[:3]), onp.array([[4, -2, 9], [3, 5, -7]], "int32"))
classic(
    "nd/topk's gradient",
    over(nd.topk, {"k": 2, "ret_typ": "value"}, {"axis": 0, "ret_typ": "value", "is_ascend": True}),
    normal(2, 3),
    grad=True,
)
like_numpy(cases, "np/nan last", lambda xp, x: [xp.sort(x), xp.argsort(x, kind="stable")], GAPS)
like_numpy(
    cases,
    "np/lexsort",
    lambda xp, a, b: [xp.lexsort((a, b)), xp.lexsort(xp.stack([b, a]), axis=0)],
    integers(0, 3, 2, 5),
    integers(0, 2, 2, 5),
)
like_numpy(
    cases,
    "np/partition",
    lambda xp, x: [xp.partition(x, 2)[:, 2], xp.argpartition(x, [0, -1], axis=None)[::9]],
    normal(2, 5),
    grad=True,
)
like_numpy(
    cases,
    "np/searchsorted",
    lambda xp, a, v: [
        *(xp.searchsorted(xp.sort(a)[-n:], v, side) for n in (3, 70) for side in ("left", "right")),
        xp.searchsorted(a, 4.5, sorter=xp.argsort(a)),
    ],
    floats(*onp.arange(69) % 11, NAN),
    floats([-1, 0, 4], [10, 11, NAN]),
)
like_numpy(
    cases,
    "np/digitize",
    lambda xp, x, bins: [
        xp.digitize(x, edges, right) for edges in (bins, bins[::-1]) for right in (False, True)
    ],
    TIES,
    floats(1, 2, 4),
)

like_numpy(
    cases,
    "np/sorting each dtype",
    lambda xp, x, i: [
        in_each_dtype(lambda x: xp.argsort(x, kind="stable"), "float16 float32 float64")(x),
        in_each_dtype(lambda i: xp.argsort(i, kind="stable"), "bool int8 uint32 int32 int64")(i),
    ],
    floats(0.0, -NAN, onp.inf, -0.0, -3, NAN, -onp.inf, -2, 0.0),
    onp.array([2**31 - 1, -1, 0, -(2**31), 5, -1]),
)
like_numpy(
    cases,
    "np/positions on a long axis",
    lambda xp, x, gap: [each(xp, "argmax argmin")(y, 1) for y in (x, x > 4, x + gap)],
    integers(0, 9, 2, 200),
    onp.where(onp.arange(200) % 70 == 60, NAN, 0).astype("float32"),
)

# Mistakes

for name in ("sum", "max", "argmax", "cumsum", "sort", "var"):
    cases.error(
        f"np/{name}'s axis", lambda x, name=name: getattr(np, name)(x, axis=2), normal(2, 2)
    )
cases.error("np/repeated axis", lambda x: np.sum(x, axis=(0, 0)), normal(2, 2))
cases.error("np/empty max", lambda x: np.max(x, axis=0), normal(0, 2))
cases.error("np/empty argmax", lambda x: np.argmax(x, axis=0), normal(0, 2))
cases.error("np/kth", lambda x: np.partition(x, 3), normal(3))
cases.error("np/side", lambda x: np.searchsorted(x, x, side="middle"), normal(3))
refuse = partial(cases.error, frontend="nd")
refuse("nd/axis", lambda x: nd.sum(x, axis=1), normal(2))
refuse("nd/ord", lambda x: nd.norm(x, ord=3), normal(2))
refuse("nd/k", lambda x: nd.topk(x, k=3), normal(2))
refuse("nd/ret_typ", lambda x: nd.topk(x, ret_typ="values"), normal(2))
refuse("nd/argmax_channel", nd.argmax_channel, normal(2))
