"""``test_utils``: each checker passes and fails where MXNet's does, and gives what it gives."""

import mxnet as mx
import numpy as onp
import scipy.sparse
from mxnet import nd, sym, test_utils as tu

from tests.parity.kit import BOTH, Cases

cases = Cases(frontend="nd", dialects=BOTH, hybrid=False, tolerance=1e-4)
X = onp.linspace(0.2, 1.3, 6).reshape(2, 3)
W = onp.cos(X * 5)
ONES = onp.ones((2, 3))


def case(function=None, *, dialects=BOTH):
    def add(function):
        def run(hybridize):
            mx.npx.reset_np()
            onp.random.seed(0)
            with mx.name.NameManager():
                return function()

        cases.script(function.__name__.replace("_", " "), run, dialects=dialects)

    return add if function is None else add(function)


def verdict(check, *args, **kwargs):
    try:
        check(*args, **kwargs)
    except AssertionError:
        return "fails"
    return "passes"


def described(x):
    return type(x).__name__, str(x.shape), onp.dtype(x.dtype).name


def product():
    return sym.var("x") * sym.var("w")


def normalized():
    return sym.BatchNorm(sym.var("x"), fix_gamma=False, name="bn")


@case
def forward():
    check, f = tu.check_symbolic_forward, product()
    states = {"bn_moving_mean": X[0], "bn_moving_var": X[1]}
    normal = (X - X[0]) / onp.sqrt(X[1] + 1e-3) * W[0] + W[1]
    return {
        "outputs": check(f, [X, W], [X * W]),
        "by name": check(f, {"w": W, "x": nd.array(X)}, {f.list_outputs()[0]: X * W}),
        "float64": check(f, [X, W], [X * W], dtype=onp.float64),
        "own dtypes": check(f, [X.astype("int32")] * 2, [X.astype("int32") ** 2], dtype="asnumpy"),
        "states": check(normalized(), [X, W[0], W[1]], [normal], 1e-3, 1e-3, states),
        "sparse": check(sym.var("x") * 2, [nd.array(X).tostype("csr")], [X * 2]),
        "wrong": verdict(check, f, [X, W], [X * W + 0.01]),
        "tolerated": verdict(check, f, [X, W], [X * W + 0.01], atol=0.02),
        "NaN": [verdict(check, f, [X, W * onp.nan], [W * onp.nan], equal_nan=x) for x in (0, 1)],
    }


@case(dialects=("1.9",))
def simple_forward():
    f = product()
    return tu.simple_forward(f, x=X, w=W), tu.simple_forward(sym.Group([f, f + 1]), x=X, w=W)


@case
def backward():
    check, f = tu.check_symbolic_backward, product()
    lookup = sym.Embedding(sym.var("i"), sym.var("w"), 2, 3, sparse_grad=True)
    rows = {"w": [[0, 0, 0], [1, 1, 1]]}
    sparse = {"grad_req": {"i": "null", "w": "write"}, "grad_stypes": {"w": "row_sparse"}}
    return {
        "gradients": sorted(check(f, [X, W], [ONES * 2], [W * 2, X * 2]).items()),
        "by name": verdict(check, f, {"x": X, "w": W}, [nd.ones((2, 3))], {"x": W, "w": X}),
        "wrong": verdict(check, f, [X, W], [ONES], [W, X + 0.01]),
        "added": verdict(check, f, [X, W], [ONES], [W, X], grad_req="add"),
        "wrongly added": verdict(check, f, [X, W], [ONES], [W, W], grad_req="add"),
        "spared": verdict(check, f, [X, W], [ONES], [W, W], grad_req=["write", "null"]),
        "no type": verdict(check, f, [X, W], [ONES], [W, X], grad_stypes={"x": None}),
        "a loss": verdict(check, sym.MakeLoss(f), [X, W], [ONES * 3], [W, X]),
        "sparse": check(
            lookup, [onp.ones(1), W], [ONES[:1]], {"w": onp.array(rows["w"])}, **sparse
        )["w"],
    }


@case
def finite_differences():
    check, x = tu.check_numeric_gradient, sym.var("x")
    half_blocked = x * sym.BlockGrad(sym.var("w"))
    states = {"bn_moving_mean": X[0], "bn_moving_var": X[1]}
    loose = {"rtol": 0.05, "atol": 0.02}
    return {
        "right": verdict(check, sym.tanh(product()), [X, W]),
        "float64": verdict(check, sym.tanh(product()), {"x": X, "w": W}, dtype=onp.float64),
        "wrong": verdict(check, half_blocked, [X, W]),
        "the right part": verdict(check, half_blocked, [X, W], grad_nodes=["x"]),
        "requests": verdict(check, half_blocked, [X, W], grad_nodes={"x": "add", "w": "null"}),
        "states": verdict(check, normalized(), [X.T, W[0, :2], W[1, :2]],
                          {name: x[:2] for name, x in states.items()}, **loose),
    }  # fmt: skip


@case(dialects=("1.9",))
def numeric_grad():
    executor = product().simple_bind(mx.cpu(), x=X.shape, w=W.shape, type_dict={"x": "float64"})
    slopes = tu.numeric_grad(executor, {"x": X.copy(), "w": W.copy()}, dtype=onp.float64)
    return sorted(slopes.items())


def setting(dtype, device=0):
    return {"ctx": mx.cpu(device), "x": (2, 3), "w": (2, 3), "type_dict": {"x": dtype, "w": dtype}}


@case
def consistency():
    check, f = tu.check_consistency, sym.elemwise_mul(sym.var("x"), sym.var("w"), name="f")
    other = sym.elemwise_add(sym.var("x"), sym.var("w"), name="f")
    settings, given = [setting(onp.float32, 1), setting(onp.float64)], {"x": X, "w": W}
    truth = check(f, settings, arg_params=dict(given))
    return {
        "truth": sorted(truth.items()),
        "inference": sorted(check(f, settings, grad_req="null", arg_params=dict(given)).items()),
        "random": verdict(check, f, [*settings, setting(onp.float16)], use_uniform=True),
        "two symbols": verdict(check, [f, other], settings),
        "only logged": verdict(check, [f, other], settings, raise_on_err=False),
        "another truth": verdict(check, other, settings, arg_params=given, ground_truth=truth),
    }


@case
def structure_and_speed():
    a, b = sym.var("a"), sym.var("b")
    same = [tu.same_symbol_structure(a + b, x) for x in (b + a, a * b)]
    return same, 0 < tu.check_speed(product(), N=1, x=(2, 3), w=(2, 3)) < 60


@case
def optimizers():
    def compare(first, second, **options):
        made = [mx.optimizer.SGD(learning_rate=0.1, **x) for x in (first, second)]
        shapes = [(3, 4), (2,)] if mx.__version__ >= "2" else (3, 4)
        return verdict(tu.compare_optimizer, *made, shapes, onp.float32, **options)

    return {
        "same": compare({"momentum": 0.9}, {"momentum": 0.9}),
        "other": compare({}, {"wd": 0.5}),
        "sparse": compare({}, {}, g_stype="row_sparse"),
    }


@case
def tolerances():
    half, single = onp.ones(1, "float16"), nd.ones(1)
    return (
        tu.get_tols(half, single, None, {onp.dtype("float16"): 0.5, onp.dtype("float32"): 0.25}),
        tu.get_tolerance(single, None, tu.default_rtols()),
        tu.get_etol(),
        sorted((key.name, eps) for key, eps in tu.default_numeric_eps().items()),
        tu.locationError(X, W, (0, 1), ("x", "w"), maxError=True),
        [verdict(tu.checkShapes, X, x) for x in (W, W.T)],
    )


@case
def references():
    return (
        tu.assign_each(X, onp.exp),
        tu.assign_each2(X, W, max),
        [
            tu.np_reduce(X, axis, keep, onp.sum)
            for axis, keep in [(0, True), ((0, 1), True), (1, False)]
        ],
        tu.collapse_sum_like(X, (1, 3)),
        tu.create_vector(3),
        tu.create_2d_tensor(2, 3, onp.float32),
    )


@case(dialects=("1.9",))
def identities():
    return tu.get_identity_mat(2), tu.get_identity_mat_batch(2)


@case(dialects=("2.0",))
def np_tensor():
    return tu.create_2d_np_tensor(2, 3)


@case
def random_matrices():
    q, symmetric = (
        tu.new_orthonormal_matrix_2d(3),
        tu.new_sym_matrix_with_real_eigvals_nd((2, 3, 3)),
    )
    general = tu.new_matrix_with_real_eigvals_nd((2, 3, 3))
    return (
        [described(x) for x in (q, symmetric, general)],
        q @ q.T,
        symmetric - symmetric.transpose(0, 2, 1),
        abs(onp.linalg.eigvals(general).imag).max(),
    )


@case
def sparse_inputs():
    def counts(x):
        return onp.diff(x.indptr.asnumpy())

    rows, parts = tu.rand_sparse_ndarray(
        (4, 2), "row_sparse", 0.5, data_init=3, rsp_indices=onp.array([1, 3])
    )
    matrix, csr_parts = tu.rand_sparse_ndarray((4, 5), "csr", 0.5, onp.float64)
    shuffled = scipy.sparse.csr_matrix(onp.ones((2, 9)))
    tu.shuffle_csr_column_indices(shuffled)
    return {
        "rows": (rows, parts[0].astype("float32"), parts[1]),
        "csr": (described(matrix), [described(x) for x in csr_parts]),
        "power law": counts(tu.rand_ndarray((5, 20), "csr", 0.25, distribution="powerlaw")),
        "given rows": tu.create_sparse_array(
            (3, 2), "row_sparse", 2, [2, 0], modifier_func=lambda x: x * x
        ),
        "full": tu.create_sparse_array((2, 2), "csr", 2, density=1),
        "empty": [tu.create_sparse_array_zd((2, 2), x, 0) for x in ("csr", "row_sparse")],
        "shuffled": (
            onp.sort(shuffled.indices[:9]),
            bool((onp.diff(shuffled.indices[:9]) < 0).any()),
        ),
    }


@case
def dummy_iterator():
    same = tu.DummyIter(mx.io.NDArrayIter(X, X[:, 0], 1))
    return same.batch_size, str(same.provide_data), [next(same).data for _ in range(3)]


@case(dialects=("1.9",))
def retry():
    def attempts(n, failures):
        made = []

        def test():
            made.append(None)
            assert len(made) > failures

        return verdict(tu.retry(n)(test)), len(made)

    return attempts(3, 0), attempts(3, 2), attempts(3, 3)
