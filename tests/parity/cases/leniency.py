"""Odd calls that MXNet takes. ``make sweep`` found most of them."""

import warnings

import mxnet as mx
import numpy as onp
from mxnet import autograd, gluon, nd, np, npx
from mxnet.gluon import nn

from tests.parity.kit import BOTH, Cases, integers, normal

cases = Cases(frontend="nd", dialects=("1.9",), hybrid=False)
NEW = {"frontend": "np", "dialects": ("2.0",)}


def case(*inputs, **options):
    """A case in which warnings are dropped, since several of these calls earn one."""

    def register(function):
        def quietly(*arrays):
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                return function(*arrays)

        cases.function(function.__name__, quietly, *inputs, **options)

    return register


@case(normal(2, 3))
def attributes_as_text(x):
    return (
        nd.sum(x, axis="1", keepdims="True"),
        nd.reshape(x, "(3, -1)"),
        x.clip("0", "0.5"),
        nd.LinearRegressionOutput(x, x, grad_scale="2"),
        *(nd.arange("1", "7", step="2.0", repeat="2"), nd.linspace("0", "1", "3")),
        *(nd.zeros("2"), nd.ones("(1, 2)"), nd.histogram(x, 3, "(-1, 1)")),
    )


@case(normal(2, 3), integers(0, 2, 1, 2))
def spare_keywords(x, i):
    return (
        nd.gather_nd(x, i, axis=1),
        nd.zeros_like(x, dtype="int32"),
        nd.ones_like(x, spare=1),
        nd.MAERegressionOutput(x, x, spare=1),
        nd.linalg.det(x[:, :2], spare=1),
        nd.sum(x, __layout__="NC"),
        x.reshape(3, 2, shape=(6,)),
    )


@case(normal(2, 3), integers(0, 2, 1, 2), **NEW)
def spare_keywords_of_np(x, i):
    return (
        npx.activation(x, "relu", spare=1),
        npx.fully_connected(x, x, num_hidden=2, spare=1),
        *(npx.index_add(x, i, x, spare=1), npx.nonzero(x > 0, spare=1)),
        *(np.einsum("ij->j", x, name="a"), np.eye(2, name="a"), np.nan_to_num(x, name="a")),
        np.round_(x, name="a"),
        npx.pooling(x[None], kernel=(2,), output_size=(1,)),
    )


@case(normal(2, 3), frontend="np")
def into_out(x):
    written = [np.zeros((3, 2)), np.zeros((2, 3)), np.zeros(2), np.zeros(6)]
    np.transpose(x, out=written[0])
    np.roll(x, 1, out=written[1])
    np.diagonal(x, out=written[2])
    npx.reshape(x, -1, out=written[3])
    return written


@case(normal(2, 3))
def none_and_minus_one(x):
    return nd.tile(x, None), nd.eye(2, -1), nd.contrib.rand_zipfian(nd.array([3]), 4, 10.0)[1]


@case(normal(2, 3), **NEW)
def none_in_np(x):
    return (
        *(np.ravel(x, order=None), npx.reshape(x, -1, order=None)),
        *(np.logspace(0, 2, 3, base=None), np.tensordot(x, x[0], -1)),
        *(npx.softmax(x, axis=None), npx.masked_softmax(x, x > -9, axis=None)),
    )


@case(normal(), normal(0, 3), dialects=("2.0",))
def scalars_and_empty_arrays(one, none):
    return (
        *(nd.softmax(one), nd.log_softmax(one), nd.slice_axis(none, 0, -3, None)),
        nd.L2Normalization(one.reshape(1)),
    )


@case(normal(), normal(0), integers(1, 4), **NEW)
def scalars_and_empty_arrays_of_np(one, none, count):
    return (
        *(np.bincount(count), np.unique(one, axis=0), np.tensordot(one, one.reshape(1), 0)),
        *(np.partition(none, 2), len(list(one))),
    )


@case(onp.array([7, 13, -1, -7], "float32"), onp.array([onp.nan, 1], "float32"))
def positions_out_of_range(i, with_nan):
    return nd.unravel_index(i, shape=(2, 3)), nd.one_hot(with_nan, 2, dtype="int32")


@case(onp.array([onp.nan, 1], "float32"), dialects=BOTH)
def one_hot_of_nan(i):
    return nd.one_hot(i, 2)


@case(normal(3, 1, 2), normal(36), normal(1, 1, 2))
def clipping_nan_without_bounds(x, weights, state):
    options = {"state_size": 2, "num_layers": 1, "lstm_state_clip_nan": True}
    return nd.RNN(x, weights, state, mode="gru", **options)


@case(normal(2, 3))
def layers_that_are_never_run(x):
    return str(nn.Activation("swish")), str(nn.Dropout(2)), nn.Dropout(-1)(x)


@case(normal(2, 1))
def methods_of_symbols(x):
    a = mx.sym.var("a")
    made = a.expand_dims(0, inplace=True), a.squeeze(1, True), a.flatten(inplace=True)
    return [y.eval(a=x) for y in made], len(mx.sym.random.multinomial(a).list_outputs())


@case(integers(0, 9, 3))
def zipfian_samples_in_a_saved_graph(classes):
    made = mx.sym.contrib.rand_zipfian(mx.sym.var("a"), 4, 10)
    drawn, of_true, of_drawn = mx.sym.load_json(mx.sym.Group(made).tojson()).eval(a=classes)
    same = nd.contrib.rand_zipfian(drawn, 4, 10)[1]
    return drawn * 0, of_true, of_drawn - same


@case()
def a_sequential_of_hybrid_blocks_warns():
    counts = []
    for last in (nn.Dense(1), nn.Lambda("tanh")):
        net = nn.Sequential()
        net.add(nn.Dense(1), last)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            net.hybridize()
        counts.append(len(caught))
    return counts


# Results whose shapes or errors depend on values, in hybridized blocks.


def hybridized(function):
    class Modern(gluon.HybridBlock):
        def forward(self, *arrays):
            return function(mx, *arrays)

    class Legacy(gluon.HybridBlock):
        def hybrid_forward(self, F, *arrays):
            return function(F, *arrays)

    block = Legacy() if mx.__version__ < "2" else Modern()
    block.hybridize()
    return block


@case(integers(0, 3, 5), normal(5), frontend="np", dialects=BOTH)
def bincount_when_hybridized(x, weights):
    block = hybridized(lambda F, x, weights: F.np.bincount(x, weights, minlength=4))
    return block(x, weights), block(x + 3, weights)


@case(normal(4, 2), normal(4), **NEW)
def lstsq_when_hybridized(a, b):
    block = hybridized(lambda F, a, b: list(F.np.linalg.lstsq(a, b, rcond=None)))
    return block(a, b), block(a + 1, b)


def checked(x):
    block = hybridized(lambda F, x: x * F.npx.constraint_check(x * x < 100).astype("float32"))
    return block(x)


cases.function("constraint_check", checked, normal(3), frontend="np", dialects=BOTH)
cases.error("constraint_check fails", lambda x: checked(x + 20), normal(3), **NEW)


# Backward passes.


@case(normal(3), dialects=BOTH)
def head_gradients_of_other_shapes(x):
    x.attach_grad()
    found = []
    for seed in (nd.arange(3).reshape(3, 1), nd.arange(5), nd.arange(6).reshape(2, 3)):
        with autograd.record():
            y = x * x
        y.backward(seed)
        found.append(x.grad.copy())
    return found


@case(normal(3), normal(3), dialects=BOTH)
def a_null_gradient_becomes_none(x, y):
    x.attach_grad()
    y.attach_grad("null")
    before = y.grad
    with autograd.record():
        z = x * y
    z.backward()
    return before, y.grad is None


@case(normal(4), normal(4, 2), normal(4, 2, 3))
def the_batch_of_make_loss(*arrays):
    for x in arrays:
        x.attach_grad()
        with autograd.record():
            loss = nd.MakeLoss(x, normalization="batch")
        loss.backward()
    return [x.grad for x in arrays]


@case(normal(3))
def noise_like_a_variable(x):
    x.attach_grad()
    x.grad[:] = 1
    with autograd.record():
        noise = nd.random.normal_like(x)
    noise.backward()
    return x.grad


@case(normal(2, 3), normal(4, 3))
def a_second_derivative_keeps_the_forward_graph(x, w):
    x.attach_grad()
    w.attach_grad()
    with autograd.record():
        y = nd.FullyConnected(x, w, num_hidden=4, no_bias=True)
        (by_x,) = autograd.grad(y, x, nd.ones_like(y), create_graph=True)
        second = autograd.grad(by_x, w, x, create_graph=False)
        return second, autograd.grad(y, w, nd.ones_like(y), create_graph=True)


@case(normal(3))
def each_output_of_a_small_block_has_its_own_graph(x):
    x.attach_grad()
    with autograd.record():
        outputs = hybridized(lambda F, x: (x * 2, F.exp(x)))(x)
    found = []
    for y in outputs:
        y.backward()
        found.append(x.grad.copy())
    return found


@case(onp.array([[1.5], [2.5]], "float32"))
def a_gradient_through_integers_in_a_loop(x):
    def step(row, states):
        return row.astype("int32").astype("float32") * 2.5, states

    x.attach_grad()
    with autograd.record():
        y = hybridized(lambda F, x: F.contrib.foreach(step, x, [])[0])(x)
    y.backward()
    return y, x.grad
