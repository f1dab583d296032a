"""``hybrid_forward``: imperative, hybridized, and on Symbols. Expected values are NumPy's."""

import collections
import copy
import pickle

import numpy as onp
import pytest

import gluonish as mx
from gluonish import autograd, gluon, nd, npx, sym
from gluonish.gluon import nn
from gluonish.gluon.data.vision import transforms
from tests.support import python

X = onp.arange(6, dtype="float32").reshape(3, 2) - 2


@pytest.fixture(autouse=True)
def _legacy(_fresh_start):
    mx.set_dialect("1.9")


class Does(gluon.HybridBlock):
    def __init__(self, function, **shapes):
        super().__init__()
        self.function = function
        for name, shape in shapes.items():
            options = {"shape": shape, "allow_deferred_init": True, "init": "ones"}
            setattr(self, name, self.params.get(name, **options))

    def hybrid_forward(self, F, *args, **parameters):
        return self.function(F, *args, **parameters)


class Twice(autograd.Function):
    def forward(self, x):
        return 2 * x

    def backward(self, grad):
        return 2 * grad


def written(F, x):
    y = F.zeros_like(x)
    y[0] = 5
    y += x
    return y


def looped(F, x):
    sums, (total,) = F.contrib.foreach(lambda row, s: (row + s[0], [row + s[0]]), x, [F.zeros(2)])
    return sums * total


def counted_down(F, x):
    step = lambda n, y: ([], [n - 1, y * 2])  # noqa: E731
    return F.contrib.while_loop(lambda n, y: n > 0, step, [F.full(1, 2), x], 4)[1][1]


BODIES = {
    "broadcasting": (lambda F, x: x * x.sum(axis=1, keepdims=True), X * X.sum(1, keepdims=True)),
    "shape": (lambda F, x: x.reshape(x.shape[1], len(x)) / x.size, X.reshape(2, 3) / 6),
    "row": (lambda F, x: x[1] + x[-1], X[1] + X[2]),
    "slices": (lambda F, x: x[1:, ::-1], X[1:, ::-1]),
    "rows": (lambda F, x: F.add_n(*[row for row in x]), X.sum(0)),  # noqa: C416
    "index array": (lambda F, x: x[F.arange(2)], X[:2]),
    "split": (lambda F, x: F.split(x, 2)[1][0], X[0, 1:]),
    "unpacked": (lambda F, x: F.concat(*reversed(list(x.split(2)))), X[:, ::-1]),
    "transposed": (lambda F, x: F.dot(x.T, x), X.T @ X),
    "constant": (lambda F, x: x + nd.array([1, 2]) + F.array([1, 1]), X + [2, 3]),  # noqa: RUF005
    "nd function": (lambda F, x: nd.relu(x) + nd.maximum(x, 1), X.clip(0) + X.clip(1)),
    "functions of numbers": (lambda F, x: F.maximum(x, 0) * F.power(2, 3), X.clip(0) * 8),
    "named": (lambda F, x: F.relu(-x, name="a"), (-X).clip(0)),
    "written": (written, X + [[5], [0], [0]]),  # noqa: RUF005
    "function": (lambda F, x: Twice()(x), 2 * X),
    "foreach": (looped, X.cumsum(0) * X.sum(0)),
    "while_loop": (counted_down, 4 * X),
    "cond": (lambda F, x: F.contrib.cond(x.sum() > 0, lambda: x, lambda: -x), X),
    "np": (lambda F, x: F.np.sum(x.as_np_ndarray() ** 2, 0).as_nd_ndarray(), (X**2).sum(0)),
    "child": (lambda F, x: nn.Flatten()(x[None])[0], X.ravel()),
    "device": (lambda F, x: F.ones(x.shape, ctx=x.context, dtype=x.dtype), onp.ones((3, 2))),
}


def test_whatever_works_imperatively_works_hybridized():
    net = Does(lambda F, x: {name: body(F, x) for name, (body, _) in BODIES.items()})
    for active in (False, True):
        net.hybridize(active)
        for name, result in net(nd.array(X)).items():
            assert type(result) is nd.NDArray
            onp.testing.assert_allclose(result.asnumpy(), BODIES[name][1], 1e-6, err_msg=name)


def test_F_is_the_very_module_and_symbols_are_no_arrays():
    seen = []
    net = Does(
        lambda F, x: seen.append((F, isinstance(x, sym.Symbol), isinstance(x, nd.NDArray))) or x
    )
    net(nd.array(X))
    net.hybridize()
    net(nd.array(X))
    net(nd.array(X))
    assert seen == [(nd, False, True), (sym, True, False)]


def test_a_subscript_picks_an_output_only_straight_from_an_operator_with_several():
    def body(F, x):
        ones, zeros = F.ones(2), F.zeros(2)
        normalized = F.BatchNorm(x, ones, zeros, zeros, ones)
        return normalized[0], normalized[0][0], F.split(x, 1)[0], F.Group([x, x])[1], x[0]

    net = Does(body)
    net.hybridize()
    assert [y.shape for y in net(nd.array(X))] == [(3, 2), (2,), (3, 2), (3, 2), (2,)]


def test_reading_a_value_when_hybridized_says_why_it_cannot():
    net = Does(lambda F, x: x if x.sum() > 0 else -x)
    net.hybridize()
    with pytest.raises(mx.MXNetError, match="value was read"):
        net(nd.array(X))


def test_np_arrays_reach_F_np_and_F_npx():
    npx.set_np()

    def body(F, x, w):
        y = F.npx.fully_connected(x, w, no_bias=True, num_hidden=4)
        return F.np.concatenate(F.np.split(F.npx.relu(y), 2, axis=1)[::-1])[:, 0].T @ F.np.ones(6)

    for active in (False, True):
        net = Does(body, w=(4, -1))
        net.initialize()
        net.hybridize(active)
        result = net(mx.np.array(X))
        assert (type(result), result.item()) == (mx.np.ndarray, 2 * X.sum(1).clip(0).sum())


def unrolled(F, x, w):
    state = F.zeros((0, 2)) if F is sym else F.zeros((3, 2))
    return F.FullyConnected(state, w, no_bias=True, num_hidden=2) + x


DEFERRED = {
    "dense": (lambda F, x, w: F.FullyConnected(x, w, no_bias=True, num_hidden=5), (5, 0), (5, 2)),
    "no shape at all": (lambda F, x, w: x + w, None, (3, 2)),
    "through other operators": (
        lambda F, x, w: F.Convolution(
            x.reshape(1, 3, 2), F.sign(w) * 2, kernel=1, num_filter=4, no_bias=True
        ),
        (4, 0, 1),
        (4, 3, 1),
    ),
    "after a child": (lambda F, x, w: F.LayerNorm(nn.Flatten()(x[None]), w, w), (0,), (6,)),
    "state of unknown batch size": (unrolled, (2, 0), (2, 2)),
}


@pytest.mark.parametrize("active", [False, True])
@pytest.mark.parametrize(("body", "declared", "inferred"), DEFERRED.values(), ids=list(DEFERRED))
def test_deferred_shapes_are_inferred_from_the_operators(body, declared, inferred, active):
    net = Does(body, w=declared)
    net.initialize()
    net.hybridize(active)
    net(nd.array(X))
    assert net.w.data().shape == inferred


@pytest.mark.parametrize("active", [False, True])
def test_a_shape_that_no_operator_tells_is_named(active):
    net = Does(lambda F, x, w: x + w.sum(), w=(0,))
    net.initialize()
    net.hybridize(active)
    with pytest.raises(mx.MXNetError, match=r"do not tell[\s\S]*does\d+_w"):
        net(nd.array(X))


@pytest.mark.parametrize("active", [False, True])
def test_gradients_reach_the_parameters(active, dialect):
    net = Does(lambda F, x, w: F.broadcast_mul(x, w).sum(), w=(1, 2))
    net.initialize()
    net.hybridize(active)
    with autograd.record():
        y = net(nd.array(X))
    y.backward()
    onp.testing.assert_array_equal(net.w.grad().asnumpy(), X.sum(0, keepdims=True))


class Doubled(nn.Dense):
    def hybrid_forward(self, F, x, weight, bias):
        return F.FullyConnected(F.concat(x, x), weight, bias, num_hidden=self._units)


@pytest.mark.parametrize("active", [False, True])
def test_a_subclass_of_a_layer_runs_its_own_hybrid_forward(active):
    net = Doubled(1, weight_initializer="ones")
    net.initialize()
    net.hybridize(active)
    for block in (net, copy.deepcopy(net), pickle.loads(pickle.dumps(net))):
        onp.testing.assert_array_equal(block(nd.array(X)).asnumpy(), 2 * X.sum(1, keepdims=True))


def test_a_block_on_symbols_shares_its_parameters_with_a_symbol_block():
    net = Does(lambda F, x, w: F.FullyConnected(x, w, no_bias=True, num_hidden=1) * 3, w=(1, 0))
    data = sym.var("data")
    cut = gluon.SymbolBlock(net(data).get_internals()[-2], data, net.collect_params())
    outer = Does(lambda F, x: cut(x) + net(x))
    outer.cut = cut
    outer.initialize()
    outer.hybridize()
    with autograd.record():
        y = outer(nd.array(X))
    y.backward()
    onp.testing.assert_array_equal(y.asnumpy(), 4 * X.sum(1, keepdims=True))
    onp.testing.assert_array_equal(net.w.grad().asnumpy(), 4 * X.sum(0, keepdims=True))


def test_a_block_in_the_style_of_2_0_takes_symbols_too():
    mx.set_dialect("2.0")

    class Scale(gluon.HybridBlock):
        def __init__(self):
            super().__init__()
            self.factor = gluon.Parameter("factor", shape=(2,), init=mx.init.Constant(3))

        def forward(self, x):
            return mx.np.maximum(x * self.factor.data(x.device), 0)

    net, data = Scale(), sym.var("data").as_np_ndarray()
    net.initialize()
    again = gluon.SymbolBlock(net(data), data, net.collect_params())
    onp.testing.assert_array_equal(again(mx.np.array(X)).asnumpy(), (3 * X).clip(0))


def test_what_a_child_stores_in_a_list_or_dict_reaches_its_caller():
    class Child(gluon.HybridBlock):
        def hybrid_forward(self, F, x, levels, extras):
            levels[0] = levels[0] * 2
            levels.append(x + 1)
            extras["triple"] = x * 3
            return x

    class Parent(gluon.HybridBlock):
        def __init__(self):
            super().__init__()
            self.child = Child()

        def hybrid_forward(self, F, x):
            levels, extras = [x], {}
            self.child(x, levels, extras=extras)
            return *levels, extras["triple"]

    net = Parent()
    net.hybridize()
    assert [y.asscalar() for y in net(nd.array([5]))] == [10, 6, 15]


class Levels(list):
    pass


def test_symbols_pass_between_blocks_in_subclasses_of_dict_and_list():
    net = Does(lambda F, x: net.child(x, collections.OrderedDict(levels=Levels([x * 2])))["sum"])
    net.child = Does(lambda F, x, more: collections.OrderedDict(sum=x + more["levels"][0]))
    net.hybridize()
    onp.testing.assert_array_equal(net(nd.array(X)).asnumpy(), 3 * X)


def test_symbols_are_imported_only_by_a_program_that_needs_them():
    result = python(
        "import sys; from gluonish import gluon, np\n"
        "from gluonish.gluon import loss, model_zoo, rnn; from gluonish.gluon.data import vision\n"
        "cell = rnn.GRUCell(2); cell.initialize(); cell.hybridize()\n"
        "loss.L1Loss()(cell.unroll(2, np.ones((1, 2, 3)), merge_outputs=True)[0], np.ones(4))\n"
        "print('gluonish.symbol' in sys.modules)\n"
        "cell.i2h_bias.var(); print('gluonish.symbol' in sys.modules)"
    )
    assert result.stdout.split() == ["False", "True"], result.stderr


@pytest.mark.parametrize("base", [nn.HybridSequential, gluon.rnn.LSTMCell, nn.PixelShuffle2D])
def test_only_a_users_hybrid_forward_replaces_an_inherited_forward(base):
    class Plain(base):
        pass

    class Own(base):
        def hybrid_forward(self, F, x):
            return x

    assert "forward" not in vars(base)
    assert Plain.forward is base.forward is not Own.forward


@pytest.mark.parametrize(
    "transform",
    [
        transforms.CenterCrop(3),
        transforms.CropResize(0, 1, 2, 2, size=4),
        transforms.RandomBrightness(0.2),
        transforms.RandomColorJitter(0.2),
        transforms.RandomContrast(0.2),
        transforms.RandomCrop(3, pad=1),
        transforms.RandomFlipLeftRight(),
        transforms.RandomFlipTopBottom(),
        transforms.RandomGray(),
        transforms.RandomHue(0.2),
        transforms.RandomLighting(0.2),
        transforms.RandomResizedCrop(3),
        transforms.RandomRotation((-10, 10)),
        transforms.RandomSaturation(0.2),
        transforms.Normalize(),
        transforms.Rotate(10),
        transforms.ToTensor(),
    ],
    ids=lambda transform: type(transform).__name__,
)
def test_a_transform_gives_a_symbol_the_shape_that_it_gives_an_array(transform):
    image = nd.ones((3, 5, 3))
    assert transform(sym.var("x")).infer_shape(x=image.shape)[1] == [transform(image).shape]
