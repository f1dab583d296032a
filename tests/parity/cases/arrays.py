"""The two array classes: methods, operators, views, printing, conversions and errors."""

import copy
import math
import operator
import pickle

import mxnet as mx
import numpy as onp
from mxnet import nd, np, npx

from tests.parity.kit import BOTH, Cases, integers, normal, uniform

cases = Cases(dialects=BOTH)
MODERN = ("2.0",)


def script(*inputs, **options):
    def register(function):
        cases.script(
            function.__name__, lambda _, *xs: function(*xs), *inputs, hybrid=False, **options
        )

    return register


cases.function(
    "np/shape methods",
    lambda x: (
        x.reshape(3, 4),
        x.reshape((-1, 2)),
        x.flatten(),
        x.T,
        x.transpose(1, 0, 2),
        x.transpose((2, 1, 0)),
        x.swapaxes(0, 2),
        x[:1].squeeze(),
        x[:1].squeeze(0),
        x.repeat(2, 1),
        x.copy(),
        x.astype("float32"),
    ),
    normal(2, 3, 2),
    grad=True,
    dialects=("1.9",),  # 2.0 drops some terms of this gradient
)
cases.function(
    "np/reductions",
    lambda x: (
        x.sum(),
        x.sum(1, None, None, True),
        x.mean(0),
        x.max(1),
        x.min(),
        x.cumsum(1),
        x.std(),
        x.var(1, None, None, 1),
        x.std(ddof=1),
        x.argmax(1),
        x.argmin(),
        (x > 0).any(0),
        (x > 0).all(),
        x.clip(-0.5, 0.5),
        x.clip(max=0),
        x.round(1),
        x.dot(x.T),
    ),
    normal(2, 3),
)
cases.function(
    "np/2.0 methods",
    lambda x: (
        x.mT,
        x.broadcast_to((2, 2, 3)),
        x.diagonal(1),
        x.tile(2),
        x.sort(0, True),
        x.argsort(descending=True),
        x.var(correction=1),
        x.argmax(1, keepdims=True),
        x // 0.4,
        2 // x,
        round(x),
        round(x, 1),
        math.floor(x),
        math.ceil(x),
        math.trunc(x),
        x.take(np.array([1, 7]), mode="wrap"),
        +x,
    ),
    normal(2, 3),
    dialects=MODERN,
)
cases.function(
    "np/bitwise",
    lambda a, b: (a & b, a | b, a ^ b, ~a, a << b, a >> b, 6 & a, 6 | a, 6 ^ a, 1 << b, 64 >> b),
    integers(0, 50, 4),
    integers(0, 4, 4),
    dialects=MODERN,
)


def arithmetic(a, b):
    names = ("add", "sub", "mul", "truediv", "mod", "pow", "eq", "ne", "lt", "le", "gt", "ge")
    pairs = ((a, b), (a, 2), (1.5, b), (onp.float32(2), b))
    return (
        [
            getattr(operator, name)(*pair)
            for name in names
            for pair in pairs[: 4 if name == "mul" else 3]
        ],
        -a,
        abs(a - 1),
    )


for frontend in ("np", "nd"):
    cases.function(
        f"{frontend}/operators",
        arithmetic,
        uniform(0.5, 2, 2, 1),
        uniform(0.5, 2, 2),
        frontend=frontend,
    )

UNARY = """
    abs arccos arcsin arcsinh arctan arctanh cbrt ceil cos cosh degrees exp expm1 fix floor log
    log10 log1p log2 log_softmax radians rcbrt reciprocal relu rint round rsqrt sigmoid sign sin
    sinh softmax softmin sqrt square tan tanh trunc argmax_channel ones_like zeros_like
    shape_array size_array nansum nanprod norm prod sum mean max min sort argsort transpose
    flatten diag
"""
cases.function(
    "nd/methods without arguments",
    lambda x: {name: getattr(x, name)() for name in UNARY.split()},
    uniform(0.1, 0.9, 2, 2),
    frontend="nd",
    hybrid=False,
)
cases.function(
    "nd/methods with arguments",
    lambda x, i: (
        x.reshape(4, 2),
        x.reshape(shape=(0, -1)),
        x.reshape((-1, 0), reverse=True),
        x.T,
        x.expand_dims(1),
        x[:1].squeeze(0),
        x[0].broadcast_to((3, 4)),
        x[:1].broadcast_like(x),
        x[:1].broadcast_axes(0, 2),
        x.clip(0, 1),
        x.flip(1),
        x.argmax(1),
        x.argmin(axis=0),
        x.pick(i),
        x.take(i),
        i.one_hot(3),
        x.repeat(2, 0),
        x.tile((1, 2)),
        x.slice((0, 1), (2, 3)),
        x.slice_axis(1, 1, None),
        x.slice_like(x[:, :2]),
        x.reshape_like(x.T),
        x.split(2),
        x.split_v2(2, 1),
        x.swapaxes(0, 1),
        x.topk(k=2),
        x.diag(1),
        x.reshape(1, 4, 2, 1).depth_to_space(2),
        x.reshape(1, 1, 2, 4).space_to_depth(2),
        (x.abs() + 1).arccosh(),
        x.reshape(1, 1, 2, 4).pad("edge", (0, 0, 0, 0, 1, 0, 0, 1)),
        x.astype("int32"),
        x.tostype("default"),
    ),
    normal(2, 4),
    onp.array([1, 0], "float32"),
    frontend="nd",
)
cases.function("nd/2.0 methods", lambda x: (x.mish(),), normal(3), frontend="nd", dialects=MODERN)
cases.function(
    "nd/finiteness",
    lambda x, i: (
        [
            test(a)
            for test in (nd.contrib.isnan, nd.contrib.isinf, nd.contrib.isfinite)
            for a in (x, x.astype("float16"))
        ]
        + [nd.contrib.isfinite(i)]
    ),
    onp.array([1, onp.nan, -onp.inf, onp.inf], "float32"),
    integers(1, 4, 2),
    frontend="nd",
)
cases.function(
    "mixed classes",
    lambda x: (x + x.as_nd_ndarray(), x.as_nd_ndarray() * x, x.as_nd_ndarray() < x),
    normal(2),
    dialects=MODERN,
    hybrid=False,
)


@script(normal(2, 3), frontend="nd")
def classic_views(x):
    views = [
        x.reshape(3, 2),
        x.expand_dims(0, inplace=True),
        x.flatten(inplace=True),
        x[:1].squeeze(0, inplace=True),
        x.detach(),
    ]
    views += [
        x.astype("float32", copy=False),
        x.as_in_context(mx.cpu()),
        x.as_np_ndarray().as_nd_ndarray(),
        x.reshape(6)[1:4],
    ]
    copies = [
        x.expand_dims(0),
        x.flatten(),
        x.T,
        x.copy(),
        x.astype("float32"),
        copy.copy(x),
        copy.deepcopy(x),
        x.copyto(mx.cpu()),
    ]
    x[0, 1] = 9
    views[0][2] = 7
    views[-1] += 1
    x.slice_assign_scalar(3, (1, 0), (2, 1), (1, 1))
    x.slice_assign(nd.ones((1, 1)), (0, 0), (1, 1), (None, None))
    return x, views, copies


@script(normal(2, 3))
def np_views(x):
    views = [
        x.reshape_view(3, 2),
        x.as_nd_ndarray(),
        x.detach(),
        x.astype("float32", copy=False),
        *x,
    ]
    copies = [
        x.reshape(3, 2),
        x.flatten(),
        x.T,
        x.copy(),
        x.squeeze(),
        pickle.loads(pickle.dumps(x)),
    ]
    views[0][1] = 5
    for row in x:
        row *= 2
    sharing = [
        np.shares_memory(x, x[1]),
        np.shares_memory(x[0], x[1]),
        np.may_share_memory(x, copies[3]),
    ]
    return x, views, copies, sharing


@script(uniform(1, 2, 3), integers(1, 9, 3))
def in_place(x, i):
    held = x
    x += 1
    x -= x[:1].copy() / 4
    x *= 3
    x /= 2
    x %= 2.5
    same = x is held
    x **= 2
    i *= 2
    return held, x, same, x is held, i, x.copyto(np.zeros(3, dtype="int32"))


@script(normal(3), frontend="nd")
def classic_scalars(x):
    first = x[0]
    return (
        first,
        list(x),
        first.asscalar(),
        type(first.asscalar()).__name__,
        str(x.dtype),
        bool(first),
        len(x),
        first.asscalar() in x,
        x.T is x,
        {x: 1}[x],
    )


@script()
def numbers():
    x = np.array([[1.5, 2], [3, 4]])
    return (
        float(x[0, :1]),
        int(x[0, 0]),
        x.item(1),
        x.item(1, 0),
        x.tolist(),
        bool(np.zeros(1)),
        3 in x[1],
        5 in x[1],
        f"{x[0, 0]:.2f} {x[0, 0]} {x} {np.array(3, dtype='int32'):03d}",
        str(x.dtype),
        x.size,
        x.ndim,
        str(x.ctx),
        x.stype,
        isinstance(x, nd.NDArray),
        isinstance(x.as_nd_ndarray(), np.ndarray),
        issubclass(np.ndarray, nd.NDArray),
    )


@script()
def printing():
    arrays = [
        np.arange(n, dtype=dtype)
        for n in (2, 16, 17)
        for dtype in ("float32", "float64", "int32", "int64", "float16")
    ]
    arrays += [
        np.array(1.5),
        np.ones((0, 3)),
        np.ones((0,), dtype="int32"),
        np.ones((2, 2)) > 0,
        np.arange(2000),
        np.ones(2, ctx=mx.cpu(1)),
    ]
    classic = [
        nd.ones((2, 2)),
        nd.arange(3, dtype="int32"),
        nd.ones(1, mx.cpu(1)),
        np.array(0.1).as_nd_ndarray(),
    ]
    return [f"{x!r} {x!s}" for x in arrays + classic]


@script(dialects=MODERN)
def float64_by_default():
    npx.set_np(dtype=True)
    texts = repr(np.ones(1)), repr(np.ones(1, dtype="float32"))
    npx.set_np()
    return texts


@script(uniform(1, 2, 2, 3), dialects=MODERN)
def numpys_own_functions(x):
    host = onp.ones((2, 3))
    host += x
    return (
        onp.exp(x),
        onp.sum(x),
        onp.mean(x, axis=0),
        onp.linalg.norm(x),
        onp.concatenate([x, x]),
        onp.ones(3) + x,
        x * onp.ones(3, "int32"),
        host,
        onp.allclose(x, x),
        onp.shape(x),
        onp.add(x, 1, out=x.copy()),
        onp.nextafter(x, x),
        [10, 11][np.array(1, dtype="int32")],
    )


@script(dialects=MODERN)
def dtypes():
    pairs = [
        (np.int32, np.float32),
        (np.int64, np.float16),
        (np.int8, np.uint8),
        (np.ones(1), np.float64),
        (np.bool, np.int8),
    ]
    limits = np.finfo(np.float16), np.iinfo(np.int8)
    return (
        [onp.dtype(np.result_type(*pair)).name for pair in pairs],
        [bool(np.can_cast(*pair)) for pair in pairs],
        limits[0].bits,
        limits[0].eps,
        limits[0].max,
        limits[0].smallest_normal,
        limits[1].min,
        str(np.promote_types("int32", "float32")),
        str(np.min_scalar_type(300)),
        str(np.numeric_dtypes),
        str(np.boolean_dtypes),
        np.NINF,
        str(np.NZERO),
    )


@script(dialects=MODERN)
def interchange():
    source = onp.arange(3)
    x = npx.from_numpy(source)
    return (
        x,
        source.flags.writeable,
        nd.from_numpy(onp.ones((2, 3)).T, zero_copy=False),
        np.from_dlpack(x),
        npx.from_dlpack(x.to_dlpack_for_read()),
        nd.from_dlpack(nd.to_dlpack_for_write(nd.ones(2))),
        [int(n) for n in x.__dlpack_device__()],
    )


ERRORS = {
    "np": {
        "truth of several": bool,
        "float of several": float,
        "item of several": lambda x: x.item(),
        "length of 0-d": lambda x: len(x.sum()),
        "format spec": lambda x: f"{x[0, :1]:.2f}",
        "float as index": lambda x: [1, 2][x.sum()],
        "reshape size": lambda x: x.reshape(5),
        "reshape nothing": lambda x: x.reshape(),
        "Fortran order": lambda x: x.flatten("F"),
        "unsafe cast": lambda x: x.astype("int32", casting="safe"),
        "classic method": lambda x: x.asscalar(),
        "copy to a number": lambda x: x.copyto(3),
    },
    "nd": {
        "truth of several": bool,
        "asscalar of several": lambda x: x.asscalar(),
        "float": lambda x: float(x[0, :1]),
        "format spec": lambda x: f"{x[0, :1]:.2f}",
        "reshape size": lambda x: x.reshape(5),
        "reshape nothing": lambda x: x.reshape(),
        "reshape keyword": lambda x: x.reshape(6, order="C"),
        "broadcast_to": lambda x: x.broadcast_to((4, 3)),
        "NumPy operand": lambda x: x + onp.ones(3),
        "NumPy operand first": lambda x: onp.ones(3) * x,
        "list operand": lambda x: x + [1, 2, 3],  # noqa: RUF005
        "floor division": lambda x: x // 2,
        "two dtypes": lambda x: x + x.astype("float64"),
        "growing in place": lambda x: operator.iadd(x[0].copy(), x),
        "copy to another shape": lambda x: x.copyto(nd.ones((3, 2))),
        "storage type": lambda x: x.tostype("dense"),
        "strided zero-copy": lambda x: nd.from_numpy(x.asnumpy().T),
    },
}
for frontend, mistakes in ERRORS.items():
    for name, mistake in mistakes.items():
        cases.error(f"{frontend}/{name}", mistake, normal(2, 3), frontend=frontend)
cases.error("np/float into integers", lambda x: operator.itruediv(x, 2), integers(1, 5, 2))
