"""Programs in which kernels stand for operators and primitives, against the same run call by call."""

import numpy as onp
import pytest

import gluonish as mx
from gluonish import autograd, nd, npx
from gluonish._core.engine.policy import Tier
from gluonish._core.ir.graph import CONSTANT
from gluonish._core.ir.jaxprs import equations_of
from tests.passes.support import check
from tests.support import in_tier


def normal(*shape):
    return nd.array(onp.random.default_rng(shape).standard_normal(shape, "float32"))


def kernels_of(graph):
    jaxprs = (node.call.checked_jaxpr.jaxpr for node in graph.nodes if node.op is not CONSTANT)
    equations = (equation for jaxpr in jaxprs for equation in equations_of(jaxpr))
    return {x.params["code"].label for x in equations if x.primitive.name == "kernel"}


def seeded(function):
    def run(*arrays):
        mx.random.seed(0)
        results = function(*arrays)
        return [x.asnumpy() for x in (results if isinstance(results, list) else [results])]

    return run


def gradient(function):
    def run(x):
        x.attach_grad()
        with autograd.record():
            loss = function(x).sin()
        loss.backward()
        return x.grad

    return run


def regions():
    return nd.array([[0, 1, 2, 20, 30], [1, -4, 9, 11, 50], [2, 0, 0, 5, 5], [1, 7, 7, 7, 7]])


def places():
    return nd.array(onp.arange(-3, 137).reshape(2, 70) * 7 % 150 - 10)


def sparse(x):
    return nd.array(onp.maximum(x.asnumpy() - 1, 0)).tostype("csr")


def log_probability(x):
    return nd.random.multinomial(x.abs(), 3, get_prob=True)[1]


def rows(x, step):
    return nd.sparse.row_sparse_array((x[::step], onp.arange(0, len(x), step)), shape=x.shape)


MATRIX, IMAGE, STACK, BATCH = (130, 131), (2, 9, 33, 31), (5, 60, 60), (2, 4, 4099)
BINS = {"pooled_size": (3, 4), "spatial_scale": 0.9}
CASES = {
    "LRN": ("scale", IMAGE, lambda x: nd.LRN(x, nsize=5, alpha=0.5)),
    "ROIAlign": ("sum_bins", IMAGE, lambda x: nd.contrib.ROIAlign(x, regions(), **BINS)),
    "ROIPooling": ("search_bins", IMAGE, lambda x: nd.ROIPooling(x, regions(), **BINS)),
    "sparse product": ("add_rows", MATRIX, lambda x: nd.dot(sparse(x), x.T.copy())),
    "take": ("add_rows", MATRIX, gradient(lambda x: nd.take(x, places()))),
    "take columns": ("add_rows", MATRIX, gradient(lambda x: nd.take(x, places(), 1, "wrap"))),
    "columns": ("take_items", IMAGE, lambda x: nd.take(x, places(), 3)),
    "rows": ("take_rows", MATRIX, lambda x: nd.take(x, places() * 1.5)),
    "slice": ("take_rows", BATCH, lambda x: nd.slice_axis(x, axis=1, begin=1, end=3)),
    "split": ("take_rows", BATCH, lambda x: nd.split(x, 2, axis=-2)),
    "unstack": ("take_rows", BATCH, lambda x: nd.split(x, 2, axis=0, squeeze_axis=True)),
    "sparse sum": ("add_rows", (300, 131), lambda x: (rows(x, 2) + rows(-x / 3, 3)).data),
    "cumsum": ("along_lines", MATRIX, gradient(lambda x: nd.cumsum(x, axis=1))),
    "argsort": ("sort_lines", MATRIX, lambda x: nd.argsort(x.round(), axis=0, is_ascend=False)),
    "topk": ("sort_lines", (3, 600), lambda x: nd.topk(x.round(), k=200, ret_typ="both")),
    "shuffle": ("cut", (20_000,), nd.random.shuffle),
    "multinomial": ("search", (60, 300), lambda x: nd.random.multinomial(x.relu(), 3, True)),
    "its log-probability": ("search", (60, 300), gradient(log_probability)),
    "randint": ("encrypt_positions", (1,), lambda x: nd.random.randint(-5, 900, MATRIX)),
    "gamma": ("encrypt_positions", (1,), lambda x: nd.random.gamma(2, 1, (200, 200))),
    "transpose": ("transpose", IMAGE, lambda x: x.transpose((0, 3, 1, 2))),
    "trsm": (
        "substitute",
        STACK,
        gradient(lambda x: nd.linalg.trsm(nd.broadcast_add(x / 60, nd.eye(60)), x)),
    ),
    "gelqf": ("factor_rows", (5, 50, 70), nd.linalg.gelqf),
}


CASES |= {
    f"gradient of {name}": (kernel, IMAGE, gradient(CASES[name][2]))
    for name, kernel in (("ROIAlign", "spread_bins"), ("ROIPooling", "return_bins"))
}


@pytest.mark.parametrize("name", CASES)
def test_a_kernel_gives_the_plain_results(fused_as_plain, name, monkeypatch):
    kernel, shape, function = CASES[name]
    monkeypatch.setattr("gluonish._kernels.arrays.sorting.threads", lambda: 2)
    assert kernel in kernels_of(fused_as_plain(seeded(function), normal(*shape)))


@pytest.mark.parametrize(
    ("shape", "function"),
    [
        ((9, 9), lambda x: nd.cumsum(x, axis=1)),
        (MATRIX, lambda x: nd.cumsum(x.astype("float64"), axis=1)),
        (MATRIX, lambda x: x.T[3:5]),
        (MATRIX, lambda x: nd.take(x, places()) + 1),
        (IMAGE, lambda x: nd.LRN(x, nsize=4, alpha=0.5, beta=1.3)),
        (IMAGE, gradient(lambda x: nd.LRN(x, nsize=5))),
        (IMAGE, lambda x: x.transpose((1, 0, 3, 2))),
    ],
)
def test_what_no_kernel_suits_stays_plain(fused_as_plain, shape, function):
    assert not kernels_of(fused_as_plain(seeded(function), normal(*shape)))


@pytest.mark.parametrize("act_type", ["softrelu", "log_sigmoid", "mish"])
def test_a_soft_activation_keeps_its_digits_and_its_limits(act_type):
    x = onp.append(onp.linspace(-80, 80, 20_001, dtype="float32"), [onp.nan, onp.inf, -onp.inf])
    with onp.errstate(invalid="ignore"):
        softplus = onp.logaddexp(0, -x if act_type == "log_sigmoid" else x)
        forms = {"softrelu": softplus, "log_sigmoid": -softplus, "mish": x * onp.tanh(softplus)}
    with in_tier(Tier.FUSED):
        got = nd.Activation(nd.array(x), act_type=act_type).asnumpy()
    onp.testing.assert_allclose(got, forms[act_type], rtol=1e-6)
    check(lambda x: npx.activation(x, act_type), MATRIX, uses="Activation_on_cpu")


def test_the_gradient_of_a_diagonal(fused_as_plain):
    function = seeded(gradient(lambda x: nd.diag(x, k=3, axis1=2, axis2=3)))
    assert "_with_kernels" in {x.op.name for x in fused_as_plain(function, normal(*IMAGE)).nodes}


def test_an_operator_keeps_its_checks():
    singular = nd.eye(150)
    singular[7, 7] = 0
    with in_tier(Tier.FUSED), pytest.raises(mx.MXNetError, match="potri: the matrix is singular"):
        nd.linalg.potri(singular).asnumpy()
