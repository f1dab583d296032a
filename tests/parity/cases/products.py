"""Matrix and tensor products."""

import numpy as onp
from mxnet import nd, np, npx

from tests.parity.kit import BOTH, Cases, integers, normal

cases = Cases(dialects=BOTH)
MODERN = ("2.0",)
FLAGS = [(False, False), (False, True), (True, False), (True, True)]


def pairs(function, *positions):
    """``function`` on each of these pairs of a case's inputs."""
    return lambda *xs: [function(xs[i], xs[j]) for i, j in positions]


cases.function(
    "dot",
    pairs(np.dot, (0, 1), (1, 1), (1, 2), (2, 3), (0, 2), (4, 0), (1, 4)),
    normal(2, 3),
    normal(3),
    normal(2, 3, 4),
    normal(2, 4, 1),
    normal(),
    grad=True,
)
cases.function(
    "matmul",
    pairs(np.matmul, (0, 1), (1, 1), (1, 2), (0, 2)),
    normal(2, 3),
    normal(3),
    normal(2, 3, 4),
    grad=True,
)
# MXNet's gradient is wrong when both operands are broadcast, and for a repeated subscript.
cases.function(
    "own_gradients",
    lambda a, b, c: (np.matmul(a, b), np.einsum("ii", c), np.einsum("ii->i", c)),
    normal(2, 3, 4),
    normal(3, 1, 4, 2),
    normal(3, 3),
    grad=True,
    oracle_grad=False,
)
cases.function(
    "tensordot",
    lambda a, b: (
        [np.tensordot(a, b, axes) for axes in (0, 1, (1, 2), ([2, 1], [0, 2]), ([-1], [-3]))]
        + [np.tensordot(a, np.transpose(b, (2, 0, 1)))]
    ),
    normal(2, 3, 4),
    normal(4, 2, 3),
    grad=True,
)
cases.function(
    "inner_outer_vdot",
    lambda a, b, c: (np.inner(a, b), np.inner(b, b), np.outer(b, c), np.vdot(a, a), np.vdot(a, c)),
    normal(2, 3),
    normal(3),
    normal(6),
    grad=True,
)
cases.function(
    "vdot/flattens", np.vdot, normal(2, 3), normal(3, 2), reference=onp.vdot, dialects=MODERN
)
cases.function(
    "kron",
    pairs(lambda a, b: np.kron(a, b), (0, 0), (0, 1), (1, 0), (2, 0)),
    normal(2, 3),
    normal(2),
    normal(2, 1, 2),
    grad=True,
    dialects=MODERN,
)
cases.function(
    "cross",
    lambda a, b, c: (
        np.cross(a, b),
        np.cross(c, b),
        np.cross(b, c),
        np.cross(c, c[::-1]),
        np.cross(a, c, axisa=0, axisc=0),
        np.linalg.cross(a, a * a, axis=0),
    ),
    normal(3, 3),
    normal(3, 3),
    normal(3, 2),
    grad=True,
    oracle_grad=False,
    dialects=MODERN,
)
cases.function(
    "trace",
    lambda a: [np.trace(a, *arguments) for arguments in [(), (1,), (-1, 2, 0), (1, -2, -1), (9,)]],
    normal(3, 4, 2),
    grad=True,
)
cases.function(
    "einsum",
    lambda a, b, c: (
        np.einsum("ij,jk->ik", a, b),
        np.einsum("ij, jk", a, b),
        np.einsum("ji", a),
        np.einsum("...j,jk->...k", c, b),
        np.einsum("bij,jk,lk->bil", c, b, a, optimize=True),
        np.einsum("ij,ij->", a, a),
        np.einsum("i...,i...->...", c, c),
    ),
    normal(2, 3),
    normal(3, 3),
    normal(4, 2, 3),
    grad=True,
)


def beyond_mxnet(xp):
    """What NumPy does where MXNet refuses, crashes or is wrong."""
    return lambda a, b, i: (
        xp.einsum(a, [0, 1], b, [1]),
        xp.einsum(a, [..., 27], a, [..., 1], [1, 27, ...]),
        xp.einsum("i,i", i, b),
        xp.einsum("i,i", i, i, dtype="float64"),
        xp.dot(i, i),
        xp.cross(a, b),
        xp.dot(a, 2),
        xp.matmul(a, i),
        xp.inner(b[0], a),
        xp.dot(a > 0, b > 0),
        xp.dot(a[:, :0], b[:0]),
        xp.matmul(a[:0], b),
        xp.tensordot(a[:, :0], b[:0], 1),
        xp.trace(a[:0]),
        xp.outer(i, b[:0]),
    )


cases.function(
    "as_numpy",
    beyond_mxnet(np),
    normal(2, 3),
    normal(3),
    integers(-5, 5, 3),
    reference=beyond_mxnet(onp),
    dialects=MODERN,
)
cases.function(
    "vecdot",
    lambda a, b: (np.linalg.vecdot(a, b), np.linalg.vecdot(a, a, axis=0)),
    normal(2, 3),
    normal(3),
    reference=lambda a, b: (a @ b, (a * a).sum(0)),
    grad=True,
    dialects=MODERN,
)
cases.function(
    "multi_dot",
    lambda a, b, v: (
        np.linalg.multi_dot([a, b]),
        np.linalg.multi_dot([a, b, a, b]),
        np.linalg.multi_dot([v, b, a, v]),
    ),
    normal(2, 3),
    normal(3, 2),
    normal(3),
    reference=lambda a, b, v: (a @ b, a @ b @ a @ b, v @ b @ a @ v),
    grad=True,
    dialects=MODERN,
)


def in_one_dtype(xp):
    return lambda a: (xp.dot(a, a), xp.tensordot(a, a, 1), xp.einsum("ij,jk", a, a), xp.trace(a))


cases.function(
    "float64", in_one_dtype(np), normal(3, 3, dtype="float64"), hybrid=False, tolerance=1e-12
)
cases.function(
    "float16",
    in_one_dtype(np),
    normal(3, 3, dtype="float16"),
    hybrid=False,
    reference=in_one_dtype(onp),
    dialects=MODERN,
)
cases.function(
    "int8",
    lambda a: (np.einsum("ij,jk", a, a), np.trace(a), np.kron(a, a)),
    integers(-4, 4, 3, 3, dtype="int8"),
    hybrid=False,
    dialects=MODERN,
)

cases.function(
    "batch_dot",
    lambda a, b, c: (
        [npx.batch_dot(a, b, *flags) for flags in FLAGS] + [npx.batch_dot(c, c, transpose_b=True)]
    ),
    normal(2, 3, 3),
    normal(2, 3, 3),
    normal(2, 3, 1, 4),
    grad=True,
)
cases.function("batch_dot/empty", npx.batch_dot, normal(2, 3, 0), normal(2, 0, 2), hybrid=False)
cases.function(
    "nd/dot",
    lambda a, b, v: (
        [nd.dot(a, b, *flags) for flags in FLAGS]
        + [nd.dot(v, v), nd.dot(b, v), nd.dot(v, b), nd.dot(b, a, transpose_b=True)]
    ),
    normal(3, 2, 3),
    normal(3, 3),
    normal(3),
    grad=True,
    frontend="nd",
)
cases.function(
    "nd/batch_dot",
    lambda a, b: (
        nd.batch_dot(a, b),
        nd.batch_dot(b, a, True, True),
        nd.batch_dot(lhs=a, rhs=a, transpose_a=True),
    ),
    normal(2, 3, 4),
    normal(2, 4, 1),
    grad=True,
    frontend="nd",
)
cases.function(
    "nd/khatri_rao",
    lambda a, b: (nd.khatri_rao(a), nd.khatri_rao(a, b, a)),
    normal(2, 3),
    normal(4, 3),
    grad=True,
    oracle_grad=False,
    frontend="nd",
)

for name, function in {
    "dot": lambda a, b: np.dot(a, a),
    "matmul": lambda a, b: np.matmul(a, a),
    "matmul/scalar": lambda a, b: np.matmul(a, a[0, 0]),
    "matmul/batches": lambda a, b: np.matmul(b, np.ones((3, 3, 3))),
    "tensordot": lambda a, b: np.tensordot(a, a, ([1], [0])),
    "tensordot/unpaired": lambda a, b: np.tensordot(a, a, ([1, 0], [0])),
    "vdot": np.vdot,
    "trace/vector": lambda a, b: np.trace(a[0]),
    "trace/same_axis": lambda a, b: np.trace(a, 0, 1, 1),
    "einsum/sizes": lambda a, b: np.einsum("ij,jk", a, a),
    "einsum/output": lambda a, b: np.einsum("ij->k", a),
    "einsum/count": lambda a, b: np.einsum("ij,jk", a),
    "einsum/rank": lambda a, b: np.einsum("i", a),
    "batch_dot/rank": lambda a, b: npx.batch_dot(a, a, True),
    "batch_dot/batches": lambda a, b: npx.batch_dot(b, b[:1]),
}.items():
    cases.error(f"error/{name}", function, normal(2, 3), normal(2, 3, 3))
for name, function in {
    "dot": lambda a, b: nd.dot(a, a),
    "dot/dtypes": lambda a, b: nd.dot(a, b),
    "dot/stype": lambda a, b: nd.dot(b, b, forward_stype="coo"),
    "khatri_rao": lambda a, b: nd.khatri_rao(a, a.T),
}.items():
    cases.error(
        f"error/nd/{name}", function, normal(2, 3), normal(3, 3, dtype="float64"), frontend="nd"
    )
