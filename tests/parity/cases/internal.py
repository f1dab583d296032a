"""The underscore operators that saved graphs name."""

import numpy as onp
from mxnet import nd

from tests.parity.kit import Cases, integers, normal, uniform

cases = Cases(frontend="nd", dialects=("1.9", "2.0"), smooth=False)
internal = nd._internal

SMOOTH = ["plus", "minus", "mul", "div", "power", "maximum", "minimum", "hypot"]
STEPPED = ["mod", "equal", "not_equal", "greater", "greater_equal", "lesser", "lesser_equal"]
STEPPED += ["logical_and", "logical_or", "logical_xor"]


def each(names, suffix, *operands):
    return {name: getattr(internal, f"_{name}{suffix}")(*operands) for name in names}


cases.function(
    "smooth",
    lambda a, b: [
        each(SMOOTH, "", a, b),
        each([*SMOOTH, "rminus", "rdiv", "rpower"], "_scalar", a, 1.25),
    ],
    uniform(0.5, 2, 3),
    uniform(0.5, 2, 3),
    grad=True,
)
cases.function(
    "stepped",
    lambda a, b: [each(STEPPED, "", a, b), each([*STEPPED, "rmod"], "_scalar", a, 2)],
    onp.array([0, 1, 2, 5], "float32"),
    onp.array([3, 1, 0, 2], "float32"),
)
cases.function(
    "scalar beside integers",
    lambda x: [
        internal._MulScalar(x, 2.5),
        internal._mul_scalar(x, 2.5, False),
        internal._plus_scalar(x),
    ],
    integers(1, 9, 3),
    dialects=("1.9",),
)
cases.function(
    "creation",
    lambda x: [
        internal._zeros(shape=(2,), ctx="cpu(0)"),
        internal._ones((2,), dtype="int32"),
        internal._full((2,), value=3),
        internal._eye(2, 3, 1),
        internal._arange(start=1, stop=4, repeat=2),
        internal._linspace(start=1, stop=4, num=3, endpoint=False),
        internal._set_value(3, out=x.copy()),
    ],
    normal(2),
    dialects=("1.9",),
)
cases.function(
    "split and join",
    lambda x: [
        internal._split_v2(x, indices=(0, 1)),
        internal._split_v2(x, indices=(0, 1), axis=0, squeeze_axis=True),
        internal._split_v2(x, indices=(), sections=3),
        internal._rnn_param_concat(x[0], x[1], dim=0),
        internal._copy(x),
    ],
    normal(2, 3),
    grad=True,
)


def assigned(x, part, indices):
    scattered = x.copy()
    internal._scatter_set_nd(scattered, part[0], indices, shape=(2, 3), out=scattered)
    return [
        internal._slice_assign(x, part, (0, 1), (1, 3)),
        internal._slice_assign_scalar(x, 7, (None, 2), (None, None), (1, -2)),
        scattered,
        x,
    ]


cases.function("assign", assigned, normal(2, 3), normal(1, 2), onp.array([[0, 1], [1, 2]], "int32"))
cases.function(
    "reductions",
    lambda x: [
        internal._square_sum(x.tostype("row_sparse"), axis=1),
        internal._histogram(x, bin_cnt=3, range=(-3, 3)),
    ],
    normal(4, 3),
    hybrid=False,
)


def adamw(weight, grad, mean, var):
    arrays = (weight, grad, mean, var, nd.array([0.5]))
    return internal._adamw_update(*arrays, lr=0.1, wd=0.2, eta=0.7, out=weight), mean, var


cases.function("adamw", adamw, normal(3), normal(3), normal(3), uniform(1, 2, 3), hybrid=False)


def unique_classes(hybridize):
    classes, draws = internal._sample_unique_zipfian(range_max=5, shape=(3, 5))
    return onp.sort(classes.asnumpy()), draws.asnumpy() >= 5, draws.dtype.__name__


cases.script("unique zipfian", unique_classes, hybrid=False, dialects=("1.9",))
cases.function(
    "image",
    lambda x: internal._cvcopyMakeBorder(x, 1, 0, 0, 2),
    integers(0, 255, 2, 2, 3, dtype="uint8"),
)
cases.function("op", lambda x: [nd.op.relu(x), hasattr(nd.op, "array")], normal(3))
cases.error("split/first index", lambda x: internal._split_v2(x, indices=(1, 2)), normal(2, 3))
