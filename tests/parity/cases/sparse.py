"""Sparse arrays: their parts, the storage type of each result, and sparse gradients."""

import warnings

import numpy as onp
import scipy.sparse
from mxnet import autograd, nd, optimizer, sym

from tests.parity.kit import BOTH, Cases, normal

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
        "comparisons",
        stype,
        lambda a, b, d: a > 0,
        lambda a, b, d: a >= 0,
        lambda a, b, d: a == 3,
        lambda a, b, d: a != 3,
        lambda a, b, d: nd.greater(0, a),
        lambda a, b, d: nd.lesser_equal(0, a),
        lambda a, b, d: a > b,
        lambda a, b, d: nd.logical_not(a),
    )
    table(
        "broadcasts and casts",
        stype,
        lambda a, b, d: nd.add(a, b),
        lambda a, b, d: nd.broadcast_mul(a, b),
        lambda a, b, d: a * d[:1],
        lambda a, b, d: a + d[:1],
        lambda a, b, d: nd.sparse.multiply(d, a),
        lambda a, b, d: nd.cast(a, "int32"),
        lambda a, b, d: nd.amp_cast(a, "float64"),
        lambda a, b, d: nd.elemwise_add(d, d, out=a),
        lambda a, b, d: d[abs(a)],
    )
    table(
        "private parts",
        stype,
        lambda a, b, d: a._data(),
        lambda a, b, d: a._aux_data(a._num_aux - 1).astype(a._aux_type(0)),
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


def detached(a):
    arrays = [a.tostype(stype) for stype in ("csr", "row_sparse")]
    twins, copies = [x.detach() for x in arrays], [x.copy() for x in arrays]
    for x in arrays:
        x *= 2
    return twins, copies


def states(*names):
    """The states that optimizers make for a row-sparse weight."""

    def run(weight):
        made = []
        for name in names:
            options = {"momentum": 0.9} if name in ("sgd", "nag", "lars", "dcasgd") else {}
            made.append(
                optimizer.create(name, **options).create_state(0, weight.tostype("row_sparse"))
            )
        return made

    return run


def complete_graph():
    """Five vertices, with the edges numbered from 1."""
    columns = [j for i in range(5) for j in range(5) if i != j]
    return nd.sparse.csr_matrix(
        (onp.arange(1, 21), columns, range(0, 21, 4)), (5, 5), dtype="int64"
    )


def ids(*vertices):
    return nd.array(vertices, dtype="int64")


def subgraphs(a):
    graph = complete_graph()
    found = nd.contrib.dgl_subgraph(graph, ids(0, 2, 3), ids(1, 4), return_mapping=True)
    edges = nd.contrib.edge_id(a.tostype("csr"), nd.array([0, 0, 2, 1]), nd.array([1, 2, 3, 0]))
    return [parts(x) for x in found], edges, nd.contrib.dgl_adjacency(graph)


def neighborhoods():
    """With room for every neighbor, nothing is left to chance. MXNet leaves the padding unset."""
    graph, odds = complete_graph(), nd.array([0.9, 0.8, 0.2, 0.4, 0.1])
    options = {"num_hops": 1, "num_neighbor": 4, "max_num_vertices": 7}
    uniform = nd.contrib.dgl_csr_neighbor_uniform_sample(graph, ids(0, 2), num_args=2, **options)
    weighted = nd.contrib.dgl_csr_neighbor_non_uniform_sample(
        graph, odds, ids(3), num_args=3, **options
    )
    compact = nd.contrib.dgl_graph_compact(
        uniform[1], uniform[0], graph_sizes=5, return_mapping=False
    )
    samples = [
        (vertices[:5], vertices[-1], edges, [x[:5] for x in others])
        for vertices, edges, *others in (uniform, weighted)
    ]
    return samples, parts(compact)


def graph_symbols():
    graph, vertices = sym.var("graph", stype="csr"), sym.var("vertices")
    subgraph = sym.contrib.dgl_subgraph(graph, vertices, return_mapping=True)
    sample = sym.contrib.dgl_csr_neighbor_uniform_sample(graph, vertices, num_args=2)
    shapes = [x.infer_shape(graph=(5, 5), vertices=(2,))[1] for x in (subgraph, sample)]
    return shapes, subgraph.eval(graph=complete_graph(), vertices=ids(0, 2))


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
cases.function("detach", detached, A)
IN_BOTH = ("sgd", "adam", "adagrad", "ftrl", "groupadagrad", "nag", "signum", "rmsprop", "lars")
cases.function("states", states(*IN_BOTH, "adadelta", "ftml", "dcasgd", "lamb"), A, dialects=BOTH)
cases.function("graphs/subgraphs", subgraphs, A)
cases.function("graphs/neighborhoods", neighborhoods)
cases.function("graphs/symbols", graph_symbols)
cases.script("gradient/dense", gradients("default", "default"), A, normal(4, 3))
cases.script("gradient/row_sparse", gradients("default", "row_sparse"), A, normal(4, 3))
cases.script("gradient/sparse weight", gradients("row_sparse", "row_sparse"), A, normal(4, 3))
cases.script("gradient/elementwise", through_conversion, A, normal(5, 4))
cases.error("reshape", lambda a: a.tostype("csr").reshape((4, 5)), A)
cases.error("between sparse types", lambda a: a.tostype("csr").tostype("row_sparse"), A)
cases.error("inner sizes", lambda a: nd.dot(a.tostype("csr"), a), A)
