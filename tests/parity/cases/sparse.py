"""Sparse arrays: their parts, the storage type of each result, and sparse gradients."""

import warnings

import numpy as onp
import scipy.sparse
from mxnet import autograd, nd

from tests.parity.kit import Cases, normal

cases = Cases(frontend="nd", dialects=("1.9",), hybrid=False)
A = onp.array(
    [[0, 1.5, 0, -2], [0, 0, 0, 0], [3, 0, 0, 0.5], [0, 0, 0, 0], [0, 4, 0, 0]], "float32"
)
B = onp.array([[0, -1.5, 1, 0], [0, 0, 2, 0], [0, 0, 0, 0], [0, 0, 0, 0], [5, 4, 0, 0]], "float32")


def parts(x):
    """An array, and what it stores if it is sparse."""
    if x.stype == "default":
        return x
    return x, x.data, x.indices, *([x.indptr] if x.stype == "csr" else [])


def table(name, stype, *functions, **options):
    """A case whose functions get two sparse arrays and a dense one."""

    def run(a, b, d):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return [parts(f(a.tostype(stype), b.tostype(stype), d)) for f in functions]

    cases.function(f"{stype}/{name}", run, A, B, normal(5, 4), **options)


for stype in ("csr", "row_sparse"):
    table(
        "arithmetic",
        stype,
        lambda a, b, d: a,
        # MXNet leaves stray entries at the end of a csr sum's storage.
        lambda a, b, d: a + b if a.stype != "csr" else (a + b).tostype("default"),
        lambda a, b, d: a - a if a.stype != "csr" else (a - b).tostype("default"),
        lambda a, b, d: a * d,
        lambda a, b, d: a * 2,
        lambda a, b, d: 2 * a,
        lambda a, b, d: a / 4,
        lambda a, b, d: -a,
        lambda a, b, d: a + 0,
        lambda a, b, d: (a * b).tostype("default"),
    )
    table(
        "dense results",
        stype,
        lambda a, b, d: d * a,
        lambda a, b, d: a + d,
        lambda a, b, d: d - a,
        lambda a, b, d: a + 1,
        lambda a, b, d: a**2,
        lambda a, b, d: nd.exp(a),
        lambda a, b, d: a.T,
        lambda a, b, d: nd.ones_like(a),
        lambda a, b, d: nd.softmax(a),
        lambda a, b, d: nd.add_n(a, d),
        lambda a, b, d: nd.concat(a, b, dim=1),
    )
    table(
        "elementwise",
        stype,
        lambda a, b, d: nd.abs(a),
        lambda a, b, d: nd.sparse.square(a),
        lambda a, b, d: a.tanh(),
        lambda a, b, d: nd.relu(a),
        lambda a, b, d: nd.clip(a, -1, 1),
        lambda a, b, d: a.astype("float64"),
        lambda a, b, d: a.copy(),
        lambda a, b, d: nd.zeros_like(a).tostype("default"),
        lambda a, b, d: a.copyto(d),
        lambda a, b, d: d.copyto(a),
    )
    table(
        "reductions",
        stype,
        lambda a, b, d: a.sum(),
        lambda a, b, d: a.sum(axis=0),
        lambda a, b, d: a.sum(axis=1, keepdims=True),
        lambda a, b, d: a.mean(),
        lambda a, b, d: a.mean(axis=1),
        lambda a, b, d: a.norm(),
    )

table(
    "rows",
    "csr",
    lambda a, b, d: a[1:4],
    lambda a, b, d: a[2],
    lambda a, b, d: a[-1],
    lambda a, b, d: nd.slice(a, (0, 1), (3, 4)),
    lambda a, b, d: nd.take(a, nd.array([4, 0, 0, 9])),
    lambda a, b, d: nd.concat(a, b, dim=0),
    lambda a, b, d: nd.broadcast_mul(a, d[:1]),
    lambda a, b, d: nd.broadcast_div(a, d[:, :1]),
    lambda a, b, d: a > 0,
    lambda a, b, d: nd.contrib.getnnz(a, axis=1),
)
table(
    "dot",
    "csr",
    lambda a, b, d: nd.dot(a, d.T),
    lambda a, b, d: nd.dot(a, d, transpose_a=True),
    lambda a, b, d: nd.dot(a, d, transpose_a=True, forward_stype="default"),
    lambda a, b, d: nd.dot(a, b.T.tostype("row_sparse")),
    lambda a, b, d: nd.dot(a, b.T.tostype("csr")),
    lambda a, b, d: nd.dot(d.T, a),
    lambda a, b, d: nd.dot(d.T, a, forward_stype="default"),
    lambda a, b, d: nd.dot(d, a, transpose_b=True),
)
table(
    "rows",
    "row_sparse",
    lambda a, b, d: nd.add_n(a, b, a),
    lambda a, b, d: nd.sparse.retain(a, nd.array([0, 1, 4])),
    lambda a, b, d: nd.sparse.retain(b, nd.array([1])),
)


def constructors():
    csr, rows = nd.sparse.csr_matrix, nd.sparse.row_sparse_array
    made = [
        csr(([1, 2, 3], [1, 0, 2], [0, 1, 2, 2, 3]), shape=(4, 3)),
        csr((onp.array([1.0, 2.0]), [0, 2], [0, 1, 2])),
        csr(([1, 2], ([0, 2], [1, 0])), shape=(3, 2), dtype="float32"),
        csr(A.tolist()),
        csr(scipy.sparse.csr_matrix(A.astype("float64"))),
        nd.array(scipy.sparse.csr_matrix(A)),
        nd.sparse.array(nd.array(A).tostype("row_sparse"), dtype="float16"),
        rows(([[1, 2], [3, 4]], [1, 4]), shape=(6, 2)),
        rows((onp.ones((1, 2, 2), "int32"), [2])),
        rows(A),
    ]
    empty = [
        csr((2, 3)),
        rows((3, 2)),
        nd.sparse.zeros("csr", (2, 2)),
        nd.zeros((2, 2), stype="row_sparse"),
    ]
    return (
        [parts(x) for x in made],
        empty,
        repr(made[0]),
        repr(made[-1]),
        made[0].asscipy().toarray(),
    )


def writes(a, b):
    x, y = a.tostype("row_sparse"), a.tostype("csr")
    x += b.tostype("row_sparse")
    x *= 2
    first = x.copy()
    x[:] = b
    y[:] = b.tostype("csr")
    return parts(first), parts(x), parts(y)


def gradients(weight_stype, grad_stype, grad_req="write"):
    def run(hybridize, a, w):
        w = w.tostype(weight_stype)
        w.attach_grad(grad_req, stype=grad_stype)
        with autograd.record():
            y = nd.tanh(nd.sparse.dot(a.tostype("csr"), w))
        y.backward()
        return y, parts(w.grad)

    return run


def through_conversion(hybridize, a, d):
    x = a.tostype("row_sparse")
    x.attach_grad()
    with autograd.record():
        y = (nd.square(x) * 3).tostype("default") * d
    y.backward()
    return y, x.grad


cases.function("constructors", constructors)
cases.function("writes", writes, A, B)
cases.script("gradient/dense", gradients("default", "default"), A, normal(4, 3))
cases.script("gradient/row_sparse", gradients("default", "row_sparse"), A, normal(4, 3))
cases.script("gradient/sparse weight", gradients("row_sparse", "row_sparse"), A, normal(4, 3))
cases.script("gradient/elementwise", through_conversion, A, normal(5, 4))
cases.error("reshape", lambda a: a.tostype("csr").reshape((4, 5)), A)
cases.error("between sparse types", lambda a: a.tostype("csr").tostype("row_sparse"), A)
cases.error("inner sizes", lambda a: nd.dot(a.tostype("csr"), a), A)
