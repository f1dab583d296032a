"""Elementwise functions of np, npx and nd: values, dtypes, gradients and errors."""

from functools import partial

import numpy as onp
from mxnet import autograd, nd, np, npx

from tests.parity.families import INF, NAN, NEW, each, floats, in_each_dtype, like_numpy
from tests.parity.kit import BOTH, Cases, integers, normal, uniform

cases = Cases(dialects=BOTH)
FRONTENDS = {"np": np, "nd": nd}


# One operand

ANYWHERE = "abs negative square exp expm1 sin cos tan arctan sinh cosh tanh arcsinh radians"
POSITIVE = "reciprocal sqrt cbrt log log2 log10 log1p arcsin arccos arctanh"
STEPS = "sign ceil floor trunc fix rint"
HALVES = floats(-2.5, -1.5, -0.5, 0, 0.5, 1.5, 2.6)
ODD_VALUES = floats(NAN, INF, -INF, 0, -1)

for frontend, module in FRONTENDS.items():
    add = partial(cases.function, frontend=frontend)
    add(f"{frontend}/real", each(module, ANYWHERE), uniform(-1.2, 1.2, 2, 2), grad=True)
    add(f"{frontend}/positive", each(module, POSITIVE), uniform(0.2, 0.8, 3), grad=True)
    add(f"{frontend}/above one", each(module, "arccosh degrees"), uniform(1.5, 3, 3), grad=True)
    add(f"{frontend}/steps", each(module, STEPS + " logical_not"), HALVES)
    add(f"{frontend}/kinks", each(module, "abs sign floor"), HALVES, grad=True, smooth=False)
    add(f"{frontend}/not finite", each(module, "sqrt log exp sign tanh reciprocal"), ODD_VALUES)
    add(
        f"{frontend}/dtypes",
        in_each_dtype(each(module, "square sqrt exp ceil fix"), "uint8 int32 float16 float64"),
        floats(1, 3),
        hybrid=False,
    )


def slopes_at_odd_values(hybridize):
    functions = [nd.relu, nd.abs, nd.softsign, lambda x: nd.clip(x, 0, 6)]
    functions += [lambda x: nd.maximum(x, 0), lambda x: nd.LeakyReLU(x, act_type="elu")]
    functions += [partial(nd.Activation, act_type=name) for name in ("relu", "softsign")]
    slopes = []
    for function in functions:
        x = nd.array([NAN, INF, -INF, 0, -1, 2], dtype="float64")  # oneDNN has rules of its own
        x.attach_grad()
        with autograd.record():
            y = function(x)
        y.backward()
        slopes.append(x.grad)
    return slopes


cases.script("nd/slopes at odd values", slopes_at_odd_values, frontend="nd", hybrid=False)

SPECIAL = "erf erfinv gamma gammaln relu sigmoid"
cases.function(
    "nd/special",
    each(nd, SPECIAL + " rsqrt rcbrt softsign identity"),
    uniform(0.1, 0.9, 3),
    frontend="nd",
    grad=True,
)
cases.function(
    "nd/new",
    each(nd, "digamma log_sigmoid mish"),
    uniform(0.5, 3, 3),
    frontend="nd",
    dialects=NEW,
    grad=True,
    oracle_grad=False,
)
cases.function("nd/round", nd.round, HALVES, frontend="nd")
cases.function("npx/special", each(npx, SPECIAL), uniform(0.1, 0.9, 3), grad=True)
cases.function("npx/integers", each(npx, "gamma relu sigmoid"), integers(1, 6, 4), hybrid=False)
cases.function("npx/gamma", npx.gamma, floats(-2.5, -1.5, -1, 0, 0.5, 6))
cases.function(
    "npx/new",
    lambda a, b: [
        *each(npx, "digamma softsign")(a).values(),
        npx.add_n(a, b, a),
        npx.broadcast_greater(a, b),
        npx.norm(a),
    ],
    uniform(1, 2, 3),
    uniform(1, 2, 3),
    dialects=NEW,
)
cases.function(
    "npx/straight through",
    each(npx, "round_ste sign_ste stop_gradient"),
    HALVES,
    dialects=NEW,
    grad=True,
    smooth=False,
)
cases.function(
    "npx/constraint_check", lambda x: npx.constraint_check(x > -9, "low"), HALVES, hybrid=False
)
cases.function("np/predicates", each(np, "isnan isinf isposinf isneginf isfinite"), ODD_VALUES)
cases.function(
    "np/aliases",
    each(np, "absolute fabs positive acos asin asinh atan atanh deg2rad rad2deg round round_"),
    uniform(-0.9, 0.9, 2),
    dialects=NEW,
)
cases.function(
    "np/0-d and empty",
    lambda a, b: [np.exp(a), np.exp(b), a + b, np.maximum(a, 2)],
    normal(),
    normal(2, 0),
)
cases.function(
    "np/around", lambda x: [np.around(x), np.around(x * 1.01, 1), np.around(x * 21, -1)], HALVES
)
cases.function(
    "np/invert", in_each_dtype(each(np, "invert bitwise_not"), "bool int32 uint8"), floats(0, 5)
)
cases.function(
    "np/nan_to_num",
    lambda x: np.nan_to_num(x, nan=2, posinf=3, neginf=-4),
    ODD_VALUES,
    grad=True,
    smooth=False,
)
cases.function("np/nan_to_num defaults", np.nan_to_num, ODD_VALUES)
cases.function(
    "np/numbers",
    lambda: [
        np.sqrt(4),
        np.add(1, 2),
        np.power(2, 3),
        np.clip(3, 1, 2),
        np.where(True, 1, 2),
        nd.add(1, 2),
        nd.equal(1, 1),
        nd.power(2, 3),
    ],
    hybrid=False,
)
like_numpy(
    cases,
    "np/forwarded",
    lambda xp, x: [xp.i0(x), xp.modf(x), xp.frexp(x), xp.signbit(x), xp.real(x)],
    normal(4),
    grad=True,
)
like_numpy(cases, "np/spacing", lambda xp, x: xp.spacing(x) * 2**22, normal(4))

cases.function(
    "nd/with attributes",
    lambda x: [
        nd.smooth_l1(x, scalar=1),
        nd.smooth_l1(x, scalar=0.7),
        nd.hard_sigmoid(x),
        nd.hard_sigmoid(x, alpha=0.5, beta=0.25),
        nd.clip(x, -1.5, 0.5),
        nd.relu(x),
    ],
    HALVES,
    frontend="nd",
    grad=True,
    smooth=False,
)
cases.function(
    "nd/gradients that are set",
    lambda x: [
        3 * nd.make_loss(x),
        3 * nd.MakeLoss(x, grad_scale=2),
        nd.MakeLoss(x, normalization="batch"),
        nd.MakeLoss(x, grad_scale=5, normalization="valid", valid_thresh=0.1),
        nd.BlockGrad(x),
        nd.contrib.gradientmultiplier(x, scalar=-0.5),
    ],
    normal(3, 2),
    frontend="nd",
    grad=True,
    smooth=False,
)
cases.function(
    "nd/contrib",
    lambda x: [nd.contrib.quadratic(x, a=2, b=-1, c=3), nd.contrib.div_sqrt_dim(x)],
    normal(2, 3),
    frontend="nd",
    grad=True,
)
cases.function(
    "nd/contrib predicates",
    lambda x: [
        each(nd.contrib, "isnan isinf isfinite")(x),
        nd.contrib.allclose(x[3:], x[3:] + 1e-3),
        nd.contrib.allclose(x[3:], x[3:] + 1e-3, atol=0.1),
    ],
    ODD_VALUES,
    frontend="nd",
    dialects=NEW,
)
cases.function(
    "nd/casts",
    lambda x, i: [
        nd.cast(x, "int32"),
        nd.Cast(x, dtype="float64"),
        nd.amp_cast(x, dtype="float16"),
        nd.amp_cast(i, dtype="float16"),
    ],
    HALVES,
    integers(0, 9, 2),
    frontend="nd",
)
cases.function(
    "nd/amp_multicast",
    lambda a, b: [
        x.dtype == dtype
        for narrow, dtype in ((False, onp.float32), (True, onp.float16))
        for x in nd.amp_multicast(a, b, num_outputs=2, cast_narrow=narrow)
    ],
    normal(2, dtype="float16"),
    normal(3),
    frontend="nd",
    hybrid=False,
    dialects=NEW,
    reference=lambda a, b: [True] * 4,
)

# Two operands

ARITHMETIC = "add subtract multiply divide power mod maximum minimum"
COMPARISONS = "equal not_equal less less_equal greater greater_equal"
CLASSIC_COMPARISONS = COMPARISONS.replace("less", "lesser") + " logical_and logical_or logical_xor"
LEFT, RIGHT = floats(7, -7, 7, -7, 0, 2), floats(2, 2, -2, -2, 3, 2)


def prefixed(prefix, names):
    return " ".join(prefix + name for name in names.split())


def with_numbers(function, *numbers):
    return lambda x: [[function(x, number), function(number, x)] for number in numbers]


cases.function(
    "np/broadcasting",
    each(np, ARITHMETIC + " hypot arctan2 copysign ldexp"),
    uniform(0.5, 2, 2, 1),
    uniform(0.5, 2, 2),
    grad=True,
)
cases.function(
    "np/new",
    each(np, "fmax fmin logaddexp atan2 pow"),
    uniform(0.5, 2, 2, 1),
    uniform(0.5, 2, 2),
    dialects=NEW,
    grad=True,
)
cases.function(
    "np/numbers as operands",
    with_numbers(each(np, ARITHMETIC + " hypot"), 1.3),
    uniform(0.5, 2, 2),
    grad=True,
    oracle_grad=False,
)
cases.function(
    "np/fixed exponents",
    lambda x: [np.power(x, n) for n in (-2, -0.5, 0, 0.5, 1, 3, 7)],
    uniform(0.5, 2, 2),
    grad=True,
)
cases.function(
    "np/signs", in_each_dtype(each(np, "mod divide copysign"), "float32 int32"), LEFT, RIGHT
)
cases.function(
    "np/new signs",
    in_each_dtype(
        each(np, "fmod floor_divide logical_and logical_or logical_xor"), "float32 int32"
    ),
    LEFT,
    RIGHT,
    dialects=NEW,
)
cases.function(
    "np/by zero",
    lambda x: [np.mod(x, 0), np.fmod(x, 0), x / 0, np.floor_divide(x, 0)],
    floats(1, -1, 0),
    dialects=NEW,
)
cases.function("np/comparisons", each(np, COMPARISONS), floats(1, 2, 3, NAN), floats(2, 2, 2, NAN))
cases.function(
    "np/ties",
    lambda a, b: [each(np, "maximum minimum")(a, b), with_numbers(np.maximum, 2)(a)],
    floats(1, 2, 3, NAN),
    floats(2, 2, NAN, 1),
    grad=True,
    smooth=False,
)
cases.function(
    "np/passing over nan",
    each(np, "fmax fmin"),
    floats(1, NAN, NAN),
    floats(NAN, 2, NAN),
    dialects=NEW,
)
cases.function(
    "np/integer powers",
    np.power,
    onp.array([2, 1, -1, -1, -2, 3]),
    onp.array([-1, -3, -3, -2, 3, 0]),
)
cases.function(
    "np/bits",
    each(np, "bitwise_and bitwise_or bitwise_xor lcm"),
    integers(-20, 20, 2, 1),
    integers(1, 9, 2),
)
cases.function(
    "np/new bits",
    each(np, "gcd bitwise_left_shift bitwise_right_shift"),
    onp.array([12, -18, 0]),
    onp.array([8, 3, 5]),
    dialects=NEW,
)
cases.function(
    "np/bools",
    each(np, "add multiply bitwise_and bitwise_xor divide"),
    onp.array([True, False]),
    onp.array([True, True]),
)
cases.function(
    "np/promotion of arrays",
    lambda x: {
        f"{a} {b}": x.astype(a) + x.astype(b)
        for a, b in [
            ("int32", "int64"),
            ("int64", "float16"),
            ("bool", "int32"),
            ("float16", "float32"),
            ("float32", "float64"),
            ("bool", "float32"),
        ]
    },
    floats(3),
    hybrid=False,
)
cases.function(
    "np/promotion of numbers",
    in_each_dtype(
        lambda x: [x * 2, x * 2.7, 2.7 - x, x / 2.5, (x + 0) == 3.5, (x + 0) < 3.5],
        "bool uint8 int32 float16",
    ),
    floats(3),
    hybrid=False,
)
cases.function(
    "np/promotion of signs",
    np.add,
    onp.array([-3], "int8"),
    onp.array([250], "uint8"),
    dialects=NEW,
)
cases.function(
    "np/where",
    lambda c, a, b: [np.where(c, a, b), np.where(c, a, 2.5), np.where(c, 1, b)],
    onp.array([True, False]),
    normal(2, 1),
    normal(2),
    grad=True,
    dialects=NEW,
)
cases.function(
    "np/where with numbers",
    lambda c, i: [np.where(c, 1, 2), np.where(c, i, 2.5), np.where(c)],
    floats(0, 2),
    integers(0, 9, 2),
    hybrid=False,
)
cases.function(
    "np/clip",
    lambda x: [np.clip(x, -1.5, 0.5), np.clip(x, None, 0), np.clip(x, 0, None), np.clip(x, 1, -1)],
    HALVES,
    grad=True,
    smooth=False,
)
cases.function(
    "np/clip integers",
    lambda x: [np.clip(x, -5, 300), np.clip(x, 0.5, 99.5)],
    onp.array([0, 200], "uint8"),
)
like_numpy(
    cases,
    "np/clip by arrays",
    lambda xp, x, low: xp.clip(x, low - 0.5, low + 0.5),
    normal(2, 3),
    normal(3),
    grad=True,
)
like_numpy(
    cases,
    "np/forwarded pairs",
    lambda xp, a, b: [xp.divmod(a, b), xp.float_power(b, a), xp.heaviside(a, b), xp.fmod(a, b)],
    normal(4),
    uniform(0.3, 0.6, 4),
    grad=True,
)
like_numpy(
    cases,
    "np/forwarded edges",
    lambda xp, a, b: [xp.heaviside(a, 0.5), xp.isclose(a, b), xp.isclose(a, b, 0, 0.1, True)],
    ODD_VALUES,
    floats(NAN, INF, INF, 0.01, -1),
)
like_numpy(
    cases,
    "np/beyond the dtype",
    lambda xp, x: [x > -1, x == 300, xp.divmod(x, 7)],
    onp.array([44, 255], "uint8"),
)
like_numpy(
    cases,
    "np/whole arrays",
    lambda xp, a: [
        xp.allclose(a, a),
        xp.allclose(a, a, equal_nan=True),
        xp.array_equal(a, a),
        xp.array_equal(a, a, True),
        xp.array_equal(a, a[:2]),
        xp.array_equiv(a[3:4], 0),
        xp.array_equiv(a, a[:2]),
        xp.array_equal(a[3:], [0, -1]),
    ],
    ODD_VALUES,
    hybrid=False,
)

add = partial(cases.function, frontend="nd")
add(
    "nd/broadcasting",
    each(nd, prefixed("broadcast_", "add plus sub minus mul div mod power maximum minimum hypot")),
    uniform(0.5, 2, 2, 1),
    uniform(0.5, 2, 1, 2),
    grad=True,
)
add(
    "nd/one shape",
    each(nd, prefixed("elemwise_", "add sub mul div") + " add_n ElementWiseSum"),
    normal(2),
    uniform(1, 2, 2),
    grad=True,
)
add(
    "nd/comparisons",
    each(nd, prefixed("broadcast_", CLASSIC_COMPARISONS)),
    floats(0, 2, 3, 0),
    floats(2, 2, 2, 0),
)
add(
    "nd/numbers as operands",
    with_numbers(each(nd, ARITHMETIC.replace("mod", "modulo") + " " + CLASSIC_COMPARISONS), 2.7),
    integers(1, 5, 2),
)
add("nd/integers", each(nd, "divide modulo"), LEFT.astype("int32"), RIGHT.astype("int32"))
add(
    "nd/where",
    lambda c, a, b: [nd.where(c, a, b), nd.where(c[:, 0], a, b)],
    onp.array([[1, 0], [0, 2]], "int32"),
    normal(2, 2),
    normal(2, 2),
    grad=True,
)

# Mistakes

cases.error("np/shapes", np.add, normal(2), normal(3))
cases.error("np/out", lambda a, b: np.exp(a, out=b), normal(2), normal(3))
cases.error("np/float bits", np.bitwise_and, normal(2), normal(2))
cases.error("np/invert floats", np.invert, normal(2))
cases.error("np/negative bools", np.negative, onp.array([True]))
cases.error("np/keyword", lambda x: np.add(x, x, axis=0), normal(2))
cases.error("np/no bounds", lambda x: np.clip(x, None, None), normal(2))
cases.error("npx/constraint", lambda x: npx.constraint_check(x > 0, "negative"), HALVES)
refuse = partial(cases.error, frontend="nd")
refuse("nd/dtypes differ", nd.broadcast_add, normal(2), integers(0, 2, 2))
refuse("nd/elemwise shapes", nd.elemwise_mul, normal(2), normal(1))
refuse("nd/add_n shapes", nd.add_n, normal(2), normal(1))
refuse("nd/where shapes", nd.where, normal(2, 1), normal(2, 2), normal(2, 2))
refuse("nd/normalization", lambda x: nd.MakeLoss(x, normalization="mean"), normal(2))
