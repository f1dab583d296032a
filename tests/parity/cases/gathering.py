"""Subscripts, gathering, scattering, sets and sequences, in np, npx and nd."""

import numpy as onp
from mxnet import nd, np, npx

from tests.parity.kit import BOTH, Cases, integers, normal

cases = Cases(dialects=BOTH, grad=(0,))
NEW = ("2.0",)


def floats(*values):
    return onp.array(values, "float32")


def ints(*values):
    return onp.array(values, "int32")


cases.function(
    "subscripts",
    lambda x, i: (x[i], x[:, i], x[i, :, i], x[1:, i, ::-2], x[[0, 1], 1], x[..., [[1], [0]]]),
    normal(2, 3, 3),
    ints(1, 0, 1),
)
cases.function(
    "subscripts/masks",
    lambda x: (x[x > 0], x[x[:, 0] > -9], x[:, x[0] > x[0, 1]], x[x > 9]),
    normal(3, 4),
    oracle_grad=False,
)
cases.function(
    "subscripts/nd",
    lambda x, i: (x[1, 2], x[1][-1], x[i], x[i, i], x[:, [0, 3]], x[x[0] > -9], x[[True, False]]),
    normal(3, 4),
    floats(2, 0),
    frontend="nd",
)


def writes(hybridize, x, value, i):
    results = []
    for key, given in [
        (1, 2.7),
        ((slice(None, None, -2), slice(1, 3)), value),
        ((slice(None), 0), [7, 8, 9]),
        (..., onp.arange(4)),
        (i, 5),
        ((i, i), value),
        ((slice(1, None), i), value),
        (x > 4, 0),
    ]:
        results.append(x.copy())
        results[-1][key] = given
    return results


def masked_writes(hybridize, x):
    rows, columns, elements = x.copy(), x.copy(), x.copy()
    rows[np.array([True, False], dtype=bool)] = x[1]
    columns[:, x[0] > 0] = 9
    elements[x > 0] = -x[x > 0]
    return rows, columns, elements


def views(hybridize, x):
    keys = [1, slice(1, 3), (1, slice(1, 3)), None, ..., (slice(None), 1), slice(None, None, 2)]
    keys += [slice(None, None, 3), (slice(0, 1, 2), 0), (slice(1, 2), slice(None, None, -1)), [1]]
    for key in keys:
        part = x[key]
        part += 1
    return x


WRITTEN = {"grad": False, "hybrid": False}
for frontend in ("np", "nd"):
    inputs = integers(0, 9, 3, 4, dtype="float32"), floats(-1, -2), ints(2, 0)
    cases.script(f"writes/{frontend}", writes, *inputs, frontend=frontend, **WRITTEN)
    cases.script(f"views/{frontend}", views, normal(3, 4), frontend=frontend, **WRITTEN)
cases.script("writes/masks", masked_writes, normal(2, 3), **WRITTEN)

cases.function(
    "take",
    lambda x, i, far: (
        [np.take(x, i), np.take(x, i, -1)],
        [np.take(x, far, axis, mode) for axis in (None, 1) for mode in ("clip", "wrap")],
    ),
    normal(2, 3),
    ints([2], [0]),
    ints(-1, 7, 1, 1),
)
cases.function(
    "take/nd",
    lambda x, i: (nd.take(x, i), nd.take(x, i, -1, "wrap"), nd.take(x, i, axis=1)),
    normal(3, 2),
    floats([-1, 5], [1.7, 1]),
    frontend="nd",
)
cases.function(
    "pick",
    lambda x, long, i: (
        [npx.pick(x, i), npx.pick(x, i, keepdims=True, mode="wrap"), npx.pick(x.T, i, axis=0)],
        [npx.pick(x[0], i[:1]), npx.pick(long, i * 40)],
    ),
    normal(3, 4),
    normal(3, 130),
    floats(1, -1, 5),
    grad=(0, 1),
)
cases.function(
    "pick/1.9's order",
    lambda x, i: npx.pick(x, i, 1, True, "wrap"),
    normal(2, 3),
    ints(4, -1),
    dialects=("1.9",),
)
cases.function(
    "pick/nd",
    lambda x, i: (nd.pick(x, i), nd.pick(x, i, 1, True, "wrap"), nd.choose_element_0index(x, i)),
    normal(2, 3),
    floats(1, 5),
    frontend="nd",
)
cases.function(
    "rows/nd",
    lambda x, values, i: (
        nd.batch_take(x, i),
        nd.fill_element_0index(x, values, i.astype("float32")),
    ),
    normal(2, 3),
    normal(2),
    ints(2, 0),
    frontend="nd",
    grad=False,
)
cases.function(
    "one_hot",
    lambda i: (npx.one_hot(i, 3), npx.one_hot(i[0, 0], 2), npx.one_hot(i, 2, 2.5, -1, "int32")),
    floats([1, -1], [3, 1.7]),
    grad=False,
)
cases.function(
    "one_hot/nd",
    lambda i: (nd.one_hot(i, 3, dtype="float16"), nd.onehot_encode(i, nd.zeros((2, 4)))),
    floats(2, 0),
    frontend="nd",
    grad=False,
)
cases.function(
    "gather_nd",
    lambda x, i: (npx.gather_nd(x, i), npx.gather_nd(x, i[:1])),
    normal(2, 3, 2),
    ints([[1, 0], [1, 1]], [[2, 0], [2, 1]]),
)
cases.function(
    "scatter_nd",
    lambda x, i: (nd.gather_nd(x, i - 1), nd.scatter_nd(x, i, (2, 3, 3))),
    normal(2, 3),
    floats([1, 0], [2, 1]),
    frontend="nd",
    oracle_grad=False,
)
cases.function(
    "index_add",
    lambda x, values, i: (
        [npx.index_add(x, i, values), npx.index_add(x, i[:1], values[:1])],
        [npx.index_update(x, i[:, 1:], values[1:]), npx.index_update(x, i[0, 1:], values)],
    ),
    normal(2, 3),
    normal(3),
    ints([1, 1, 0], [2, 2, 0]),
    grad=True,
    oracle_grad=False,
    dialects=NEW,
)
cases.function(
    "contrib",
    lambda x, rows, i, mask: (nd.contrib.index_copy(x, i, rows), nd.contrib.boolean_mask(x, mask)),
    normal(3, 2),
    normal(2, 2),
    ints(2, 0),
    ints(1, 0, 2),
    frontend="nd",
    grad=True,
)
cases.function(
    "flat positions/nd",
    lambda i: (
        [nd.ravel_multi_index(i, shape) for shape in ((2, 3), (-1, 4))],
        [nd.unravel_index(i[1] * 2, shape) for shape in ((2, 3), (-1, 2))],
    ),
    floats([1, 0], [2, 1]),
    frontend="nd",
    grad=False,
)
cases.function(
    "positions",
    lambda x, i: (
        [
            np.nonzero(x),
            np.nonzero(x[0, 1]),
            np.nonzero(x * 0),
            npx.nonzero(x),
            npx.nonzero(x[0, 1]),
        ],
        [
            np.argwhere(x),
            np.flatnonzero(x),
            np.unravel_index(i, (2, 3)),
            np.unravel_index(5, (2, 3)),
        ],
        [
            np.select([i > 1], [i], 1.5),
            np.ix_(i, i[:1]),
            np.trim_zeros(x[0]),
            np.trim_zeros(x[0], "b"),
        ],
    ),
    floats([0, 2, 0], [1, 0, -1]),
    onp.array([5, 1]),
    grad=False,
)
cases.function(
    "choosing",
    lambda x, y, i: (
        [np.take_along_axis(x, i, 1), np.take_along_axis(x, i[0] - 2, None)],
        [np.choose(i, [x, y]), np.choose(i - 3, [x, y, x * 2], mode="wrap")],
        [np.select([x > 1, x > 0], [x, y], 7)],
        [np.compress([0, 1], x, 0), np.extract(x > 0, x)],
        [np.piecewise(x, [x > 1, x < 0], [5, lambda a: a * a, lambda a: -a])],
        [np.apply_along_axis(lambda a: a[::-1] * a[0], 0, x)],
        [np.apply_along_axis(lambda a: a.reshape(1, 2), 0, x)],
        [np.apply_over_axes(lambda a, axis: a.sum(axis), x, [0, -1])],
    ),
    floats([0.5, 2, -1], [1.5, -0.5, 3]),
    normal(3),
    ints([1, 0, 1], [0, 0, 1]),
    grad=True,
    oracle_grad=False,
)
cases.function(
    "bits",
    lambda x: (
        [np.packbits(x), np.packbits(x, 0, bitorder="little"), np.unpackbits(x)],
        [np.unpackbits(x, 0, count=-3, bitorder="little"), np.unpackbits(x[0, :1], count=10)],
    ),
    onp.array([[0, 200, 7, 0, 1], [1, 0, 0, 255, 0]], "uint8"),
    grad=False,
)
cases.function(
    "unique",
    lambda x: (np.unique(x), np.unique(x, True, True, True), np.unique(x, True, True, True, 0)),
    floats([3, 1], [1, 2], [3, 1]),
    grad=False,
)
cases.function(
    "unique/by name",
    lambda x: (np.unique_all(x).counts, np.unique_inverse(x).inverse_indices, np.unique_values(x)),
    ints([3, 1], [1, 2]),
    grad=False,
    dialects=NEW,
)
cases.function(
    "sets",
    lambda a, b: (
        [np.union1d(a, b), np.intersect1d(a, b, return_indices=True)],
        [np.setdiff1d(a, b), np.setxor1d(a, b)],
    ),
    floats([3, 1], [0, 3]),
    onp.array([9, 3, 1, 1]),
    grad=False,
)
cases.function(
    "isin",
    lambda a, few, many: (np.isin(a, few), np.isin(a, many), np.in1d(a, many, invert=True)),
    integers(-5, 305, 3, 8),
    floats(*range(0, 300, 3)),
    integers(0, 300, 200),
    grad=False,
)
cases.function(
    "sequences/nd",
    lambda x, n: (
        [nd.SequenceMask(x, n, True, -1), nd.SequenceMask(x, n, True, axis=1)],
        [nd.SequenceLast(x, n, True), nd.SequenceLast(x, n, True, 1)],
        [nd.SequenceReverse(x, n, True)],
    ),
    normal(3, 3, 2),
    floats(2, 3, 1),
    frontend="nd",
)
cases.function(
    "sequences/no lengths",
    lambda x: (
        nd.SequenceMask(x),
        nd.SequenceLast(x),
        nd.SequenceLast(x, axis=1),
        nd.SequenceReverse(x),
    ),
    normal(3, 2, 2),
    frontend="nd",
    oracle_grad=False,
)
cases.function(
    "sequences",
    lambda x, n: (
        npx.sequence_mask(x, n, True, value=-1e3, axis=1),
        npx.sequence_mask(x, n * 3 - 3, True, axis=1),
        npx.sequence_last(x, n, True, axis=1),
        npx.sequence_reverse(np.swapaxes(x, 0, 1), n, True),
    ),
    normal(2, 4, 1),
    ints(3, 1),
    dialects=NEW,
)
for dtype in ("float16", "int32"):
    cases.function(
        f"dtypes/{dtype}",
        lambda x, i: (nd.take(x, i), nd.pick(x, i), nd.SequenceMask(x, i, True, 2.5), x[i]),
        integers(0, 9, 2, 2, dtype=dtype),
        floats(1, 0),
        frontend="nd",
        **WRITTEN,
    )


def write(x, key, value):
    x[key] = value
    return x


for name, mistake in {
    "out of range": lambda x: x[2],
    "list out of range": lambda x: x[:, [0, -4]],
    "array out of range": lambda x: x[x[0] * 0 + 2],
    "too many": lambda x: x[0, 0, 0],
    "float": lambda x: x[1.0],
    "text": lambda x: x["a"],
    "float bound": lambda x: x[1.0:],
    "zero step": lambda x: x[::0],
    "mask shape": lambda x: x[x[0] > 0],
    "write out of range": lambda x: write(x, 2, 0),
    "write shape": lambda x: write(x, 0, x[:, 0]),
    "take": lambda x: np.take(x, np.array([6], dtype="int64")),
    "take_along_axis": lambda x: np.take_along_axis(x, np.full((2, 1), 3, "int64"), 1),
    "choose": lambda x: np.choose(np.full(3, 2, "int64"), [x, x]),
    "pick": lambda x: npx.pick(x, x[0]),
    "gather_nd": lambda x: npx.gather_nd(x, np.full((1, 1), 5, "int64")),
    "lengths unused": lambda x: npx.sequence_mask(x, x[0]),
    "lengths missing": lambda x: npx.sequence_mask(x, use_sequence_length=True),
    "lengths shape": lambda x: npx.sequence_mask(x, x[0], True, axis=1),
}.items():
    cases.error(f"error/{name}", mistake, normal(2, 3), grad=False, dialects=NEW)
