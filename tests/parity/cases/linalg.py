"""``np.linalg`` and ``nd.linalg``."""

import itertools

import numpy as onp
from mxnet import nd, np
from mxnet.ndarray import linalg as classic
from mxnet.numpy import linalg

from tests.parity.kit import BOTH, Cases, Sample, integers, normal

cases = Cases(dialects=BOTH, tolerance=1e-4)
MODERN = {"dialects": ("2.0",)}
OWN_GRAD = {"grad": True, "oracle_grad": False}  # MXNet has none; finite differences check ours
BOOLS = (False, True)


def regular(*shape, dtype="float32"):
    """Matrices far from singular, whose eigenvalues and singular values are real and well apart."""

    def draw(random):
        diagonal = onp.eye(*shape[-2:]) * onp.arange(2, 2 + 2 * shape[-1], 2)
        return (diagonal + random.uniform(-0.5, 0.5, shape)).astype(dtype)

    return Sample(draw)


def symmetrized(a):
    return a + a.swapaxes(a.ndim - 1, a.ndim - 2)


def vector_norms(x):
    by_axis = [linalg.norm(x, ord, 1) for ord in (None, 1, 2, 3, 0.5, -1, "inf", "-inf")]
    return [*by_axis, linalg.norm(x), linalg.norm(x, "inf"), linalg.norm(x, axis=-1, keepdims=True)]


def matrix_norms(x):
    orders = ("fro", "nuc", 1, -1, 2, -2, "inf", "-inf")
    return [linalg.norm(x, ord, (0, 2)) for ord in orders] + [
        linalg.norm(x, 1),
        linalg.norm(x, np.inf),
        linalg.norm(x, 1, (2, 0), True),
    ]


cases.function("norm/vectors", vector_norms, normal(2, 4, 3), **OWN_GRAD)
cases.function("norm/matrices", matrix_norms, normal(2, 3, 4), **OWN_GRAD)
cases.function(
    "norm/kinks",
    lambda x: (linalg.norm(x), linalg.norm(x, 1), linalg.norm(x, "inf")),
    onp.float32([2, -2, 0, 1]),
    grad=True,
    smooth=False,
)
cases.function(
    "norm/awkward",
    lambda x, half: (
        linalg.norm(x, 0),
        linalg.norm(x * 1e30) / 1e30,
        linalg.norm(x[0]),
        linalg.norm(x[:0]),
        linalg.norm(half),
    ),
    onp.float32([2, 0, -1]),
    normal(5, dtype="float16"),
    hybrid=False,
)
cases.function(
    "array_api",
    lambda x: (
        linalg.vector_norm(x),
        linalg.vector_norm(x, 1, (0, 2)),
        linalg.matrix_norm(x),
        linalg.matrix_transpose(x),
        linalg.trace(x, 1),
        linalg.diagonal(x[0], 1),
        linalg.diagonal(x[0, 0]),
        linalg.outer(x[0], x[1, 0]),
        linalg.tensordot(x, x, 3),
    ),
    normal(2, 3, 3),
    **MODERN,
)

cases.function("cholesky", lambda a: linalg.cholesky(symmetrized(a)), regular(2, 3, 3), grad=True)
cases.function(
    "one_triangle",
    lambda a: (
        linalg.cholesky(a),
        linalg.cholesky(a, upper=True),
        linalg.eigh(a),
        linalg.eigh(a, upper=True),
        linalg.eigvalsh(a, True),
    ),
    regular(3, 3),
    hybrid=False,
    **MODERN,
)
cases.function(
    "cholesky/shared_gradient",
    linalg.cholesky,
    onp.float32([[4, 1], [1, 3]]),
    grad=True,
    smooth=False,
    hybrid=False,
)
cases.function(
    "eigh",
    lambda a: (linalg.eigh(symmetrized(a)), linalg.eigvalsh(symmetrized(a), UPLO="U")),
    normal(2, 4, 4),
    **OWN_GRAD,
)
cases.function("eig", lambda a: (linalg.eig(a), linalg.eigvals(a)), regular(2, 3, 3), **OWN_GRAD)
cases.function(
    "svd", lambda a, b: (linalg.svd(a), linalg.svd(b)), normal(3, 2, 4), regular(3, 3), grad=True
)
cases.function("svdvals", lambda a: linalg.svdvals(a), normal(2, 2, 3), **OWN_GRAD, **MODERN)
cases.function(
    "qr",
    lambda a, b: (linalg.qr(a), linalg.qr(b)),
    normal(2, 4, 2),
    normal(2, 3),
    grad=True,
    **MODERN,
)
cases.function(
    "qr/modes",
    lambda a: [linalg.qr(a, mode) for mode in ("r", "complete", "raw")],
    normal(4, 2),
    dialects=("1.9",),
    hybrid=False,
)
cases.function(
    "inv_det",
    lambda a, b: (
        linalg.inv(a),
        linalg.det(a),
        linalg.det(b),
        *linalg.slogdet(-a),
        *linalg.slogdet(b),
    ),
    regular(2, 3, 3),
    regular(4, 4),
    grad=True,
)
cases.function(
    "solve", lambda a, b: linalg.solve(a, b), regular(2, 3, 3), normal(2, 3, 4), grad=True
)
cases.function(
    "solve/vectors",
    lambda a, v: (linalg.solve(a, v), linalg.solve(a[0], v[0])),
    regular(2, 3, 3),
    normal(2, 3),
    **OWN_GRAD,
)
cases.function(
    "tensors",
    lambda a, b: (
        linalg.tensorinv(a.reshape(2, 3, 6)),
        linalg.tensorinv(a.reshape(6, 3, 2), 1),
        linalg.tensorsolve(a.reshape(2, 3, 3, 2), b),
        linalg.tensorsolve(a.reshape(6, 2, 3), b, (0,)),
    ),
    regular(6, 6),
    normal(2, 3),
    **OWN_GRAD,
)
cases.function(
    "pinv",
    lambda a: (linalg.pinv(a, 1e-6), linalg.pinv(a.swapaxes(1, 2), rcond=1e-6)),
    regular(2, 4, 3),
    **OWN_GRAD,
)
cases.function(
    "pinv/cut",
    lambda a, r: (linalg.pinv(a, 0.5), linalg.pinv(a, r)),
    regular(2, 4, 3),
    onp.float32([0.9, 0]),
    hybrid=False,
)
cases.function(
    "lstsq",
    lambda a, b: (
        linalg.lstsq(a, b),
        linalg.lstsq(a, b[:, 0], None),
        linalg.lstsq(a.T, b[:3]),
        linalg.lstsq(a, b, 0.5),
    ),
    regular(5, 3),
    normal(5, 2),
    hybrid=False,
    **OWN_GRAD,
    **MODERN,
)
cases.function(
    "matrix_rank",
    lambda a, tol: (
        linalg.matrix_rank(a),
        linalg.matrix_rank(np.ones((2, 3, 4))),
        linalg.matrix_rank(a, tol),
        linalg.matrix_rank(a[0, 0]),
        linalg.matrix_rank(a[0, 0] * 0),
    ),
    regular(2, 3, 3),
    onp.float32([3, 5]),
    **MODERN,
)
cases.function(
    "cond",
    lambda a: [linalg.cond(a, p) for p in (None, -2, 1, "fro", np.inf)],
    regular(2, 3, 3),
    **OWN_GRAD,
)
cases.function(
    "matrix_power",
    lambda a: [linalg.matrix_power(a, n) for n in (0, 1, 3, -2)],
    regular(2, 3, 3),
    **OWN_GRAD,
)
cases.function(
    "integers",
    lambda a: (
        linalg.solve(a, a),
        linalg.qr(a),
        linalg.eigvalsh(a),
        linalg.matrix_power(a, 2),
        linalg.matrix_power(a, -1),
    ),
    onp.int32([[4, 1], [-2, 3]]),
    hybrid=False,
)
cases.function(
    "float64",
    lambda a: (
        linalg.inv(a),
        linalg.svd(a),
        linalg.eigh(a),
        linalg.cholesky(a),
        linalg.norm(a),
        linalg.det(a),
    ),
    regular(3, 3, dtype="float64"),
    hybrid=False,
    tolerance=1e-10,
)
cases.function(
    "empty",
    lambda a, b: (linalg.svd(a), linalg.inv(a), linalg.cholesky(b), linalg.inv(b)),
    normal(0, 2, 2),
    normal(0, 0),
    hybrid=False,
)


def beyond_mxnet(la):
    """What NumPy does where MXNet refuses or crashes."""
    return lambda a, tall, i: (
        la.pinv(tall),
        la.pinv(tall * 0 + 1, 1e-5),
        la.pinv(a + a.T, hermitian=True),
        la.matrix_rank(a, 3),
        la.matrix_rank(a, hermitian=True),
        la.norm(tall, "nuc"),
        la.norm(tall, onp.inf, 1),
        la.norm(i),
        la.inv(i),
        la.det(a[:0, :0]),
        la.solve(a, tall.T[None]),
        abs(la.svd(tall)[2]),
    )


cases.function(
    "as_numpy",
    beyond_mxnet(linalg),
    regular(3, 3),
    normal(4, 3),
    onp.int32([[4, 1], [-2, 3]]),
    reference=beyond_mxnet(onp.linalg),
    hybrid=False,
    **MODERN,
)

for name, function in {
    "norm/axis": lambda a: linalg.norm(a, axis=2),
    "norm/order": lambda a: linalg.norm(a[0], "nuc"),
    "norm/three_axes": lambda a: linalg.norm(a[None], axis=(0, 1, 2)),
    "cholesky": linalg.cholesky,
    "inv": linalg.inv,
    "inv/vector": lambda a: linalg.inv(a[0]),
    "det": linalg.det,
    "eigh": linalg.eigh,
    "solve": lambda a: linalg.solve(a[:, :2], a[0]),
    "lstsq": lambda a: linalg.lstsq(a, a[0]),
    "tensorinv": lambda a: linalg.tensorinv(a, 1),
    "tensorsolve": lambda a: linalg.tensorsolve(a, a[:, 0]),
    "matrix_power": lambda a: linalg.matrix_power(a, 2),
    "matrix_power/exponent": lambda a: linalg.matrix_power(a[:, :2], 0.5),
    "multi_dot": lambda a: linalg.multi_dot([a]),
}.items():
    cases.error(f"error/{name}", function, normal(2, 3))

ND = {"frontend": "nd", "grad": True}
cases.function(
    "nd/gemm",
    lambda a, b, c: (
        classic.gemm(a, b, c),
        classic.gemm(b, a, c.swapaxes(1, 2), True, True, 2.0, -0.5),
        classic.gemm2(a, b),
        nd.linalg_gemm2(a, a, transpose_b=True, alpha=3),
        classic.gemm2(a, c, transpose_a=True),
        classic.syrk(a),
        classic.syrk(a, True, 0.5),
    ),
    normal(2, 3, 4),
    normal(2, 4, 2),
    normal(2, 3, 2),
    **ND,
)
cases.function(
    "nd/gemm/axis",
    lambda a, b, c: (
        classic.gemm2(a, b, axis=0),
        classic.gemm2(a, a, True, axis=-3),
        classic.gemm(a, b, c, axis=0),
    ),
    normal(2, 3, 4),
    normal(4, 3, 5),
    normal(2, 3, 5),
    **ND,
)
for name in ("trmm", "trsm"):
    cases.function(
        f"nd/{name}",
        lambda a, b, name=name: [
            getattr(classic, name)(a, b.swapaxes(1, 2) if flags[1] else b, *flags, 1.5)
            for flags in itertools.product(BOOLS, BOOLS, BOOLS)
        ],
        regular(2, 3, 3),
        normal(2, 3, 2),
        **ND,
    )
cases.function(
    "nd/potrf",
    lambda a: (
        classic.potrf(symmetrized(a)),
        classic.potrf(symmetrized(a), lower=False),
        classic.potri(classic.potrf(symmetrized(a))),
        classic.sumlogdiag(a),
    ),
    regular(2, 3, 3),
    **ND,
)
cases.function(
    "nd/one_matrix",
    lambda a: (
        classic.potri(a),
        classic.potri(a, lower=False),
        classic.potrf(a),
        classic.sumlogdiag(a),
        classic.det(a),
        classic.slogdet(a),
        classic.syevd(a),
    ),
    regular(3, 3),
    frontend="nd",
    hybrid=False,
)
cases.function(
    "nd/decompositions",
    lambda a, b: (
        classic.syevd(symmetrized(a)),
        classic.gelqf(b),
        classic.inverse(a),
        classic.det(a),
        classic.slogdet(a),
    ),
    regular(2, 3, 3),
    normal(2, 2, 4),
    **ND,
)
cases.function(
    "nd/diagonals",
    lambda a, v: [(classic.extractdiag(a, k), classic.makediag(v, k)) for k in (0, 1, -2)],
    normal(2, 3, 3),
    normal(2, 2),
    **ND,
)
cases.function(
    "nd/triangles",
    lambda a, v: [
        (classic.extracttrian(a, *where), classic.maketrian(v, *where))
        for where in [(), (0, False), (1,), (-1, False)]
    ],
    normal(2, 4, 4),
    normal(2, 6),
    **ND,
)
cases.function(
    "nd/float64",
    lambda a: (classic.gemm2(a, a), classic.trsm(a, a), classic.potrf(a), classic.makediag(a)),
    regular(2, 2, dtype="float64"),
    frontend="nd",
    hybrid=False,
    tolerance=1e-10,
)

for name, function in {
    "gemm2/sizes": lambda a, i: classic.gemm2(a, a),
    "gemm2/batches": lambda a, i: classic.gemm2(a, a[:1], True),
    "gemm2/axis": lambda a, i: classic.gemm2(a, a, True, axis=-1),
    "gemm2/integers": lambda a, i: classic.gemm2(i, i),
    "gemm/addend": lambda a, i: classic.gemm(a, a, a, True),
    "trsm": lambda a, i: classic.trsm(a, a),
    "gelqf": lambda a, i: classic.gelqf(a.swapaxes(1, 2)),
    "inverse/integers": lambda a, i: classic.inverse(i),
    "sumlogdiag": lambda a, i: classic.sumlogdiag(a),
    "extractdiag": lambda a, i: classic.extractdiag(a[:, :, :3], 3),
    "maketrian": lambda a, i: classic.maketrian(a),
}.items():
    cases.error(f"error/nd/{name}", function, normal(2, 3, 4), integers(1, 5, 2, 2), frontend="nd")
