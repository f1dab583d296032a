"""Values inside arrays that MXNet refuses, and some that look as bad but get an answer."""

import collections

import numpy as onp
from mxnet import autograd, nd, np, npx
from mxnet.gluon import loss

from tests.parity.kit import BOTH, Cases

cases = Cases(dialects=BOTH)
NEW, NAN, INF = ("2.0",), float("nan"), float("inf")
EYE, ONES, TURN = [[1, 0], [0, 1]], [[1, 1], [1, 1]], [[0, -1], [1, 0]]
WITH_NAN = [[1, 0], [NAN, 1]]

# ``says`` matches gluonish's message. With no dialects, MXNet corrupts memory or gives garbage.
Row = collections.namedtuple(
    "Row", "function good bad says frontend dialects", defaults=("np", BOTH)
)


def floats(values):
    return onp.array(values, "float32")


def table():
    return np.ones((2, 3))


def ints(x):
    return x.astype("int32")


def written(i):
    x = np.ones((2, 3))
    x[:, i] = 5
    return x


def padded_targets(corner):
    label = nd.concat(-nd.ones(4), corner, dim=0).reshape(1, 1, 5)
    return nd.contrib.MultiBoxTarget(nd.ones((1, 1, 4)), label, nd.ones((1, 2, 1)))[0]


def off(name, index, axis, size):
    return f"{name}: index {index} is out of bounds for axis {axis} with size {size}"


REFUSED = {
    "subscript": Row(lambda i: table()[i], [-2, 1], [0, 2], off("advanced_index", 2, 0, 2)),
    "subscript/later axis": Row(
        lambda i: ints(table())[None, ..., i], [-3, 2], [0, -4], off("advanced_index", -4, 1, 3)
    ),
    "subscript/NaN": Row(lambda i: table()[i], [0], [NAN], "index nan is out"),
    "write": Row(written, [-3, 2], [0, 3], off("index_assign", 3, 1, 3), dialects=()),
    "gather_nd": Row(
        lambda i: nd.gather_nd(nd.ones((2, 3)), i), [[1], [2]], [[1], [3]], off("nd", 3, 1, 3), "nd"
    ),
    "scatter_nd": Row(
        lambda i: nd.scatter_nd(nd.ones(1), i, (3,)), [[2]], [[3]], off("nd", 3, 0, 3), "nd", ()
    ),
    "index_add": Row(
        lambda i: npx.index_add(table(), ints(i), np.ones(3)),
        [[1]],
        [[-1]],
        "index -1",
        dialects=NEW,
    ),
    "nd.take": Row(
        lambda i: nd.take(nd.ones((2, 3)), i, mode="raise"), [1], [-1], off("take", -1, 0, 2), "nd"
    ),
    "np.take": Row(lambda i: np.take(table().astype("float16"), i), [5], [6], off("take", 6, 0, 6)),
    "take_along_axis": Row(
        lambda i: np.take_along_axis(table(), ints(i), 1), [[-3], [2]], [[0], [3]], "axis: index 3"
    ),
    "choose": Row(lambda i: np.choose(ints(i), [np.ones(1)] * 2), [1], [-1], "choose: index -1"),
    "insert": Row(lambda i: np.insert(np.ones(2), i, 5), [2], [3], "insert: index 3", dialects=()),
    "potrf": Row(nd.linalg.potrf, EYE, [[1, 2], [2, 1]], "not positive definite", "nd"),
    "cholesky/infinite": Row(np.linalg.cholesky, EYE, [[-INF, 0], [0, 1]], "not positive definite"),
    "potri": Row(nd.linalg.potri, ONES, TURN, "potri: the matrix is singular", "nd"),
    "inverse": Row(nd.linalg.inverse, [EYE, TURN], [EYE, ONES], "singular", "nd"),
    "solve": Row(lambda a: np.linalg.solve(a, np.ones(2)), EYE, ONES, "solve: .* singular"),
    "matrix_power": Row(lambda a: np.linalg.matrix_power(a, -1), EYE, ONES, "singular"),
    "eig": Row(lambda a: np.linalg.eig(a)[1], EYE, TURN, "eig: the result is complex"),
    "eigvals": Row(np.linalg.eigvals, EYE, [[INF, 0], [0, 1]], "must be finite, but holds inf"),
    "det": Row(np.linalg.det, ONES, WITH_NAN, "det: the input holds NaN", dialects=NEW),
    "eigvalsh": Row(np.linalg.eigvalsh, [[1, NAN], [0, 1]], WITH_NAN, "NaN", dialects=NEW),
    "norm": Row(lambda a: np.linalg.norm(a, "nuc"), EYE, WITH_NAN, "NaN", dialects=NEW),
    "matrix_rank": Row(np.linalg.matrix_rank, ONES, WITH_NAN, "NaN"),
    "cond": Row(np.linalg.cond, EYE, WITH_NAN, "cond: the input holds NaN"),
    "lstsq": Row(
        lambda a: np.linalg.lstsq(a, np.ones(2), None)[0],
        ONES,
        [[INF, 0], [0, 1]],
        "finite",
        dialects=NEW,
    ),
    "poly": Row(lambda a: np.poly(a), TURN, WITH_NAN, "poly: the matrix must be finite"),
    "multivariate_normal": Row(
        lambda a: np.random.multivariate_normal(np.ones(2), a), EYE, ONES, "not positive definite"
    ),
    "normal": Row(lambda x: np.random.normal(x, x), [0, NAN], [1, -2], "normal: scale .* holds -2"),
    "weibull": Row(np.random.weibull, [1], [0], "a must be a number above 0, but holds 0"),
    "bernoulli": Row(npx.random.bernoulli, [0, 1], [0, 1.5], "prob .* holds 1.5"),
    "multinomial": Row(lambda p: np.random.multinomial(4, p), [0.5, 0.5], [0.5, 1], "sum to 1.5"),
    "percentile": Row(lambda q: np.percentile(table(), q), [0, 100], [0, 101], "q .* holds 101"),
    "nanargmax": Row(lambda x: np.nanargmax(x, 1), WITH_NAN, [[1, 1], [NAN, NAN]], "but NaN"),
    "digitize": Row(lambda x: np.digitize(table(), x), [5, 3, 3], [3, 1, 5], "only rise"),
    "bins": Row(lambda x: np.histogram_bin_edges(table(), x), [1, 1, 5], [5, 3, 1], "fall to 3"),
    "histogram": Row(lambda x: nd.histogram(x, 2)[0], [1, 2], [1, INF], "hold inf", "nd"),
    "fweights": Row(lambda w: np.cov(table(), fweights=w), [1, 2, 0], [1, 2, 0.5], "holds 0.5"),
    "aweights": Row(lambda w: np.cov(table(), aweights=w), [1, 0.5, 0], [1, 2, -1], "holds -1"),
    "division": Row(lambda x: ints(x + 1) / ints(x), [1], [0], "divided by 0", "nd", NEW),
    "MultiBoxTarget": Row(padded_targets, [-1], [0], "has a corner of 0", "nd"),
    "constraint_check": Row(lambda x: npx.constraint_check(x > 0, "a {b}"), [1], [0], "a {b}"),
}
for name, row in REFUSED.items():
    if row.dialects:
        cases.error(
            name, row.function, floats(row.bad), frontend=row.frontend, dialects=row.dialects
        )

for name in ("lognormal", "logistic", "gumbel", "gamma", "beta", "f"):
    cases.error(
        name, lambda x, name=name: getattr(np.random, name)(-x, x), floats([-1]), dialects=NEW
    )
for name in ("exponential", "rayleigh", "pareto", "power", "gamma", "chisquare"):
    cases.error(f"{name}/first", getattr(np.random, name), floats([-1]))
cases.error("roots", lambda p: np.roots(p), floats([1, 0, 1]), dialects=("1.9",))
cases.error("tensorinv", lambda a: np.linalg.tensorinv(a, 1), floats(ONES))
cases.error("tensorsolve", lambda a: np.linalg.tensorsolve(a, np.ones(2)), floats(ONES))
cases.function("bins/good", REFUSED["bins"].function, floats([1, 1, 3, 5]), hybrid=False)
cases.error("histogram2d", lambda x: np.histogram2d(x, x, x), floats([3, 1, 5]))


def sparse_gradient(ids):
    weight = nd.ones((2, 3))
    weight.attach_grad(stype="row_sparse")
    with autograd.record():
        rows = nd.Embedding(ids + 0, weight, 2, 3, sparse_grad=True)
    rows.backward()
    return weight.grad.tostype("default")


def sparse_rows(ids):
    return nd.Embedding(ids, nd.array(EYE).tostype("row_sparse"), 2, 2)


cases.script(
    "sparse gradient/good",
    lambda _, i: sparse_gradient(i),
    floats([1, 1, 1]),
    frontend="nd",
    hybrid=False,
)
cases.error("sparse gradient", sparse_gradient, floats([0, 2]), frontend="nd")
cases.error("sparse weight", sparse_rows, floats([-1]), frontend="nd", dialects=("1.9",))
cases.function(
    "sparse weight/clipped", sparse_rows, floats([-1, 7]), frontend="nd", dialects=NEW, hybrid=False
)


def is_nan(*arrays):
    return [(x != x).sum() > 0 for x in arrays]


cases.function(
    "NaN in 1.9",
    lambda a: is_nan(nd.linalg.potrf(a), nd.linalg.inverse(a), nd.linalg.det(a)),
    floats(WITH_NAN),
    frontend="nd",
    dialects=("1.9",),
    hybrid=False,
)
cases.function("nearly singular", np.linalg.inv, floats([[1, 1], [1, 1 + 2**-23]]), hybrid=False)
cases.function(
    "cond/singular", lambda a: np.linalg.cond(a[None], 1) > 1e30, floats(ONES), hybrid=False
)
cases.function(
    "negative scale",
    lambda x: is_nan(nd.random.normal(x, x), nd.random.gamma(-x, x), nd.random.exponential(x)),
    floats([-1]),
    frontend="nd",
    hybrid=False,
)


def slopes(function, x):
    x.attach_grad()
    with autograd.record():
        y = function(x)
    y.backward()
    return y, x.grad


def losses_at_nan(_, x):
    losses = loss.HingeLoss(), loss.HingeLoss(2), loss.SquaredHingeLoss(), loss.L1Loss()
    triplet = slopes(lambda x: loss.TripletLoss()(x, np.ones((2, 2)), np.zeros((2, 2))), x + 0)
    return triplet, [slopes(lambda x, f=f: f(x, np.ones((2, 2))), x + 0) for f in losses]


def rnn(x):
    return nd.RNN(x, nd.ones(4), nd.ones((1, 1, 1)), state_size=1, num_layers=1, mode="rnn_relu")


cases.script("slopes at NaN/losses", losses_at_nan, floats(WITH_NAN), dialects=NEW, hybrid=False)
cases.script(
    "slopes at NaN/rnn",
    lambda _, x: slopes(rnn, x),
    floats([[[NAN]], [[1]]]),
    frontend="nd",
    hybrid=False,
)
