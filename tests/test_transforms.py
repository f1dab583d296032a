"""``vmap`` against loops, and the derivatives against finite differences."""

import numpy as onp
import pytest

import gluonish as mx
from gluonish import autograd, gluon, nd, np, npx
from gluonish._core.engine import policy
from gluonish.autograd import hessian, jacobian, jvp, per_sample_grad, vmap
from gluonish.base import MXNetError
from gluonish.gluon import nn

_random = onp.random.default_rng(0)


def normal(*shape, dtype="float64"):
    return np.array(_random.standard_normal(shape), dtype)


def assert_near(got, expected, tolerance=1e-6):
    got, expected = (x.asnumpy() if hasattr(x, "asnumpy") else x for x in (got, expected))
    assert got.shape == onp.shape(expected)
    onp.testing.assert_allclose(got, expected, rtol=tolerance, atol=tolerance)


def differences(function, x):
    steps = np.array(1e-5 * onp.eye(x.size).reshape(-1, *x.shape), x.dtype)
    columns = [(function(x + step) - function(x - step)).asnumpy() / 2e-5 for step in steps]
    return onp.stack(columns, -1).reshape(*columns[0].shape, *x.shape)


def built(*layers, dtype="float64"):
    mx.random.seed(0)
    net = nn.HybridSequential()
    net.add(*layers)
    net.cast(dtype)
    net.initialize(mx.init.Xavier(magnitude=6))
    return net


class Cube(autograd.Function):
    def forward(self, x):
        self.save_for_backward(x)
        return x**3

    def backward(self, dy):
        return 3 * self.saved_tensors[0] ** 2 * dy


def changed_in_place(x):
    y = x * 2
    y[0] = np.sin(x[1])
    return y


FUNCTIONS = {
    "to fewer": lambda x: np.tanh(x @ x.T).sum(0),
    "to more": lambda x: np.outer(np.sin(x), x[0]),
    "to a scalar": lambda x: np.linalg.slogdet(x @ x.T + np.eye(2, dtype=x.dtype))[1],
    "itself": lambda x: x,
    "sorted and picked": lambda x: np.sort(x)[:, 1] * x[np.argmax(x[:, 0])][:2],
    "a loop": lambda x: npx.foreach(lambda row, s: (row * s, np.tanh(s + row)), x, x[0])[0],
    "a write": changed_in_place,
    "constant": lambda x: np.ones(2, dtype=x.dtype),
}


@pytest.mark.parametrize("function", FUNCTIONS.values(), ids=list(FUNCTIONS))
def test_functions(function):
    x, v, batch = normal(2, 3), normal(2, 3), normal(2, 4, 3)
    assert_near(
        vmap(function, 1, -1)(batch), np.stack([function(batch[:, i]) for i in range(4)], -1)
    )
    expected = differences(function, x)
    assert_near(jacobian(function)(x), expected)
    y, dy = jvp(function, x, v)
    assert_near(y, function(x))
    assert_near(dy, onp.tensordot(expected, v.asnumpy(), 2))
    assert_near(hessian(function)(x), differences(jacobian(function), x), 1e-5)


def test_a_gradient_of_its_own_serves_reverse_mode_alone():
    x = normal(3)
    assert_near(vmap(jacobian(lambda x: Cube()(x)))(x), 3 * x**2)
    assert_near(jacobian(lambda x: np.tile(Cube()(x), 2))(x), np.tile(np.diag(3 * x**2), (2, 1)))
    for refused in (lambda f: jvp(f, x, x)[1], lambda f: hessian(f)(x)):
        with pytest.raises(MXNetError, match="cannot be differentiated again"):
            refused(lambda x: Cube()(x)).asnumpy()


def test_a_call_that_comes_again_sees_what_has_changed():
    x, w = normal(3, 2), normal(2)
    for factor in (2.0, 2.0, 2.0, 3.0, 0.0, -0.0, 2.0):
        w[:] += 1
        for _ in range(3):
            found = vmap(jacobian(lambda row, k=factor: row @ w * k))(x)
            assert_near(found, np.tile(w * factor, (3, 1)))
            assert_near(jvp(lambda x, k=factor: x * w * k, x, x)[1], x * w * factor)


BLOCKS = {
    "dense": (lambda: [nn.Dense(4, "tanh"), nn.LayerNorm(), nn.Dense(2)], (3,)),
    "convolutional": (
        lambda: [
            nn.Conv2D(2, 3, padding=1),
            nn.BatchNorm(),
            nn.MaxPool2D(),
            nn.Conv2DTranspose(1, 2),
            nn.Dense(2),
        ],
        (1, 4, 4),
    ),
    "recurrent": (lambda: [gluon.rnn.LSTM(3, layout="NTC"), nn.Dense(2)], (3, 2)),
    "transformer": (lambda: [nn.TransformerDecoderLayer(4, 2, rotary=100, num_kv_heads=1)], (3, 4)),
}


@pytest.mark.parametrize(("layers", "shape"), BLOCKS.values(), ids=list(BLOCKS))
def test_blocks(layers, shape):
    net, x, batches = built(*layers()), normal(1, *shape), normal(3, 2, *shape)
    net.hybridize()
    assert_near(vmap(net)(batches), np.stack([net(batch) for batch in batches]))
    assert_near(jacobian(net)(x), differences(net, x), 1e-5)
    path, weight = next(iter(net.collect_params(".*weight").items()))
    start = weight.data().copy()
    found = jacobian(net, net)(x)
    v = {path: normal(*weight.shape)}
    pushed = jvp(net, x, v, wrt={path: weight})[1]
    expected = differences(lambda w: weight.set_data(w) or net(x), start)
    assert_near(found[path], expected, 1e-5)
    assert_near(pushed, onp.tensordot(expected, v[path].asnumpy(), start.ndim), 1e-5)


@pytest.mark.parametrize("tier", [policy.Tier.NUMPY, policy.Tier.FUSED])
@pytest.mark.parametrize(("layers", "shape"), BLOCKS.values(), ids=list(BLOCKS))
def test_per_sample_gradients(layers, shape, tier):
    net, loss_of = built(*layers(), nn.Dense(3), dtype="float32"), gluon.loss.SoftmaxCELoss()
    x, y = normal(4, *shape, dtype="float32"), np.array([0, 2, 1, 1])
    with policy.forced(tier):
        found = per_sample_grad(lambda x, y: loss_of(net(x), y), net)(x, y)
        mx.waitall()
    learnt = {path: p for path, p in net.collect_params().items() if p.grad_req != "null"}
    assert found.keys() == learnt.keys()
    for i in range(len(x)):
        with autograd.record(train_mode=False):
            loss = loss_of(net(x[i : i + 1]), y[i : i + 1])
        loss.backward()
        for path, parameter in learnt.items():
            assert_near(found[path][i], parameter.grad(), 1e-4)


def test_nests_shared_arguments_and_nesting():
    a, b, w = normal(3, 2), normal(4, 2), normal(2)
    found = vmap(lambda d, w, k: {"y": (d["a"] * w * k, w)}, (0, None, None))({"a": a}, w, 2)
    assert_near(found["y"][0], a * w * 2)
    assert_near(found["y"][1], np.tile(w, (3, 1)))
    assert_near(vmap(lambda x: vmap(lambda y: x @ y)(b))(a), a @ b.T)
    (by_a, by_w), (_, other) = jacobian(lambda a, w: (a @ w, w * w), (0, 1))(a, w)
    assert_near(by_a, onp.eye(3)[:, :, None] * w.asnumpy())
    assert_near(by_w, a)
    assert_near(other, np.diag(2 * w))
    assert_near(jacobian(lambda: a @ w, [w])()[0], a)
    classic = vmap(lambda x: nd.dot(x, x.T))(nd.ones((3, 2, 4)))
    assert type(classic) is nd.NDArray and classic.shape == (3, 2, 2)


def test_each_sample_draws_what_a_loop_would():
    dropout, x = nn.Dropout(0.5), np.ones((3, 20))
    results = []
    for run in (vmap(dropout), vmap(dropout), lambda x: np.stack([dropout(row) for row in x])):
        mx.random.seed(0)
        with autograd.train_mode():
            results.append(np.concatenate([run(x), dropout(x)]))
    assert_near(*results[:2])
    assert_near(*results[1:])
    with autograd.train_mode():
        y, dy = jvp(dropout, x, x)
    assert_near(y, dy)


def test_what_stops_a_gradient_stops_these():
    def function(x):
        with autograd.pause():
            fixed = x * 2
        return x * fixed + x.detach()

    x = normal(3)
    assert_near(jacobian(function)(x), np.diag(2 * x))
    assert_near(jvp(function, x, x)[1], 2 * x * x)


class Penalty(nn.HybridBlock):
    def __init__(self):
        super().__init__()
        self.net = built(nn.Dense(4, "tanh", flatten=False), nn.Dense(1, flatten=False))

    def forward(self, x):
        curvature = vmap(lambda x: np.trace(hessian(self.net)(x)[0]))(x)
        return (curvature**2).sum() + (jvp(self.net, x, np.ones_like(x))[1] ** 2).sum()


@pytest.mark.parametrize("is_hybrid", [False, True])
def test_they_are_recorded_and_hybridized(is_hybrid):
    block, plain = Penalty(), Penalty()
    block.hybridize(is_hybrid)
    for rows in (3, 5, 6):
        x = normal(rows, 2)
        with autograd.record():
            loss = block(x)
        loss.backward()
    plain(x)
    plain.load_dict({path: p.data() for path, p in block.collect_params().items()})
    own, weight = block.net[0].weight, plain.net[0].weight
    assert_near(own.grad(), differences(lambda w: weight.set_data(w) or plain(x), own.data()), 1e-5)


def test_running_statistics_move_once():
    ours, theirs, x = built(nn.BatchNorm()), built(nn.BatchNorm()), normal(4, 2)
    with autograd.train_mode():
        found, _ = jacobian(ours)(x), theirs(x)
        assert_near(ours[0].running_mean.data(), theirs[0].running_mean.data())
        assert_near(found, differences(theirs, x), 1e-4)
        with pytest.raises(MXNetError, match="running statistics"):
            vmap(ours)(normal(3, 4, 2))


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda x: vmap(np.add)(x, x.T), "2 in argument 0, 3 in argument 1"),
        (lambda x: vmap(np.add)(x, x.asnumpy()), "argument 1 is not one of our arrays"),
        (lambda x: vmap(np.sin, 2)(x), "no axis 2"),
        (lambda x: vmap(np.sin, (0, 0))(x), "in_axes"),
        (lambda x: vmap(lambda x: x if x[0] > 0 else -x)(x), "value was read"),
        (lambda x: vmap(lambda i: x[i])(np.array([1, 7])).asnumpy(), "7"),
        (lambda x: jacobian(np.sin)(x.astype("int32")), "floats"),
        (lambda x: jacobian(np.sin, 1)(x), "bad wrt"),
        (lambda x: jacobian(np.sin, [x * 2])(x), "reads none"),
        (
            lambda x: jacobian(lambda x: nd.SoftmaxOutput(x, x[:, 0]))(x.as_nd_ndarray()),
            "that of a loss",
        ),
        (lambda x: jvp(np.sin, x, x.T), "like its array"),
    ],
)
def test_mistakes(mistake, message):
    with pytest.raises(MXNetError, match=message):
        mistake(np.ones((2, 3)))
