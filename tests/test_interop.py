"""JAX functions as operators, and blocks as JAX functions."""

import jax
import jax.numpy as jnp
import numpy as onp
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gluonish as mx
from gluonish import MXNetError, autograd, gluon, nd, np
from gluonish.gluon import nn
from gluonish.interop import as_operator
from tests.optimizer.problem import X, network


@as_operator
def scaled_sine(pair, factor, *, axis):
    wave = factor * jnp.sin(pair["x"]) + jnp.zeros(3)
    return {"sum": wave.sum(axis), "picked": pair["x"][pair["rows"]]}


@pytest.mark.parametrize("hybridize", [False, True])
def test_a_jax_function_is_a_differentiable_operator(hybridize):
    block = nn.HybridLambda(lambda x, rows: scaled_sine({"x": x, "rows": rows}, 2.0, axis=[1]))
    block.hybridize(hybridize)
    x = np.array(X)
    x.attach_grad()
    with autograd.record():
        result = block(x, np.array([1], "int64"))
    autograd.backward([result["sum"], result["picked"]])
    assert result["sum"].dtype == "float32"
    assert_allclose(result["sum"].asnumpy(), 2 * onp.sin(X).sum(1), rtol=1e-5)
    assert_allclose(x.grad.asnumpy(), 2 * onp.cos(X) + (onp.arange(8) == 1)[:, None], rtol=1e-5)


def test_an_operator_keeps_classes_dtypes_and_its_own_derivative():
    @jax.custom_vjp
    def reverse(x):
        return x

    reverse.defvjp(lambda x: (x, None), lambda _, grad: (-grad,))
    operator = as_operator(lambda x, factor: reverse(x) * factor)
    for dtype in (onp.float16, onp.float64):
        x = nd.ones(2, dtype=dtype)
        x.attach_grad()
        with autograd.record():
            y = operator(x, 1 / 3)
        y.backward()
        assert (type(y), y.dtype) == (nd.NDArray, dtype)
        assert_array_equal(x.grad.asnumpy(), onp.array(-1 / 3, dtype))


def test_an_operator_may_draw_and_know_the_mode():
    @as_operator(random=True, modal=True)
    def noisy(x, *, key, training):
        return x + jax.random.normal(key, x.shape) if training else x

    def draws():
        mx.random.seed(3)
        with autograd.train_mode():
            return [noisy(np.zeros(())).item() for _ in range(2)]

    assert draws() == draws()
    assert len({*draws(), noisy(np.zeros(())).item(), 0}) == 3


def test_values_that_must_be_static_or_traced_are_named():
    with pytest.raises(MXNetError, match="by keyword"):
        as_operator(lambda x, flag: x if flag else -x)(np.ones(2), True)
    with pytest.raises(MXNetError, match="by position"):
        as_operator(lambda x, y: x + y)(np.ones(2), y=np.ones(2))


def with_state():
    net = nn.HybridSequential()
    net.add(network(), nn.BatchNorm(in_channels=2))
    net[1].initialize()
    return net


def test_a_pure_function_gives_the_blocks_outputs_gradients_and_state():
    net = with_state()
    apply, params, state = net.functional()
    assert list(state) == ["1.running_mean", "1.running_var"]

    def loss(params):
        output, new_state = apply(params, state, X, training=True)
        return jnp.sum(output**3), new_state

    (value, new_state), grads = jax.jit(jax.value_and_grad(loss, has_aux=True))(params)
    assert_array_equal(net[1].running_mean.data().asnumpy(), 0)
    with autograd.record():
        wanted = (net(np.array(X)) ** 3).sum()
    wanted.backward()
    assert_allclose(value, wanted.item(), rtol=1e-4)
    for name, parameter in net.collect_params().items():
        ours, theirs = (new_state, parameter.data()) if name in state else (grads, parameter.grad())
        assert_allclose(ours[name], theirs.asnumpy(), rtol=1e-4, atol=1e-4, err_msg=name)


def test_a_pure_function_maps_over_samples_and_outlives_training():
    net = network()
    apply, params, state = net.functional()
    wanted = net(np.array(X)).asnumpy()
    trainer = gluon.Trainer(net.collect_params(), "sgd")
    for _ in range(4):
        with autograd.record():
            loss = net(np.array(X))
        loss.backward()
        trainer.step(1)
    each = jax.vmap(lambda x: apply(params, state, x[None])[0][0])
    assert_allclose(each(X), wanted, rtol=1e-5, atol=1e-6)


class Noisy(gluon.HybridBlock):
    def __init__(self):
        super().__init__()
        self.dropout, self.offset = nn.Dropout(0.5), np.arange(50) * 1.0

    def forward(self, x, *, twice):
        first = self.dropout(x + np.array([1.0]))
        return [first, self.dropout(x + 1) + 0 * self.offset] if twice else first


def test_a_pure_functions_draws_depend_on_the_key_alone():
    apply, params, state = Noisy().functional()

    @jax.jit
    def draw(key):
        return apply(params, state, jnp.zeros(50), key=key, training=True, twice=True)[0]

    first, second = draw(jax.random.key(0))
    assert set(first.tolist()) == {0, 2}
    assert (first != second).any()
    assert (first != draw(jax.random.key(1))[0]).any()
    assert_array_equal(first, draw(jax.random.PRNGKey(0))[0])
    assert_array_equal(apply(params, state, jnp.zeros(50), twice=False)[0], 1)
    with pytest.raises(MXNetError, match="needs a key"):
        apply(params, state, jnp.zeros(50), training=True, twice=False)


def test_a_pure_function_names_what_does_not_fit():
    apply, params, state = with_state().functional()
    with pytest.raises(MXNetError, match=r"1\.running_mean does not fit"):
        apply(params, {}, X)
    with pytest.raises(MXNetError, match=r"0\.0 \(Dense\)"):
        apply(params, state, X[:, :2])
    waiting = nn.Dense(2)
    waiting.initialize()
    with pytest.raises(MXNetError, match="one batch"):
        waiting.functional()


def test_a_pure_function_has_forward_mode_derivatives():
    net = gluon.nn.HybridSequential()
    net.add(gluon.nn.Conv1D(2, 3), gluon.nn.MaxPool1D(), gluon.nn.Dense(2, flatten=False))
    net.initialize()
    x = jax.random.normal(jax.random.key(0), (1, 2, 8))
    net(np.array(x))
    apply, params, state = net.functional()
    forward, reverse = (
        jacobian(lambda x: apply(params, state, x)[0])(x) for jacobian in (jax.jacfwd, jax.jacrev)
    )
    assert reverse.any()
    assert abs(forward - reverse).max() < 1e-6


def pure(function):
    apply = nn.HybridLambda(function).functional().apply
    return lambda x: apply({}, {}, x)[0]


def test_a_pure_function_computes_integers_of_64_bits_so():
    ids = onp.array([3, 5000, 2**31 - 1])
    function = pure(lambda x: (x.astype("int64") * 1000003, x.argmax()))
    product, best = jax.jit(function)(ids)
    assert product.tolist() == (ids * 1000003).tolist()
    assert (int(best), best.dtype) == (2, onp.int32)
    assert pure(lambda x: x % 1009)(ids << 9).tolist() == ((ids << 9) % 1009).tolist()


def test_a_pure_function_computes_float64_so():
    function = pure(lambda x: ((x.astype("float64") * 1e-10 + 1 - 1) * 1e10)[[1, 1]].sum())
    value, slopes = jax.jit(jax.value_and_grad(function))(onp.array([2, 3], "float32"))
    assert (float(value), slopes.tolist()) == (pytest.approx(6, rel=1e-5), [0, 2])


def test_a_gradient_passes_the_positions_in_a_pure_function():
    function = pure(lambda x: x[x.argsort()[-2:] * 1].sum())
    x = onp.array([2, 5, 3], "float32")
    assert jax.jit(jax.grad(function))(x).tolist() == jax.jacfwd(function)(x).tolist() == [0, 1, 1]


def test_float64_parameters_are_not_rounded_in_silence():
    net = nn.Dense(1, in_units=1, dtype="float64")
    net.initialize()
    apply, params, state = net.functional()
    with pytest.raises(MXNetError, match="jax_enable_x64"):
        apply(params, state, onp.ones((1, 1)))
    with jax.enable_x64(True):
        assert apply(params, state, onp.ones((1, 1)))[0].dtype == onp.float64


def test_an_operator_computes_with_integers_of_64_bits_in_64():
    ids = onp.array([3, 5000, 2**40])
    hashed, half = as_operator(lambda x: (x * 1000003 % 1009, x / 2))(np.array(ids, dtype="int64"))
    assert hashed.tolist() == (ids * 1000003 % 1009).tolist()
    assert (half.tolist(), half.dtype) == ((ids / 2).tolist(), onp.float32)


def test_positions_and_labels_leave_an_operator_its_32_bit_defaults():
    def uses(x, labels):
        assert jnp.zeros(1).dtype == onp.float32
        picked = jnp.take_along_axis(x, labels[:, None], 1)
        return picked + x[labels] + x.at[labels].add(1) + jax.nn.one_hot(labels, 2)

    result = as_operator(uses)(np.eye(2), np.array([0, 1], dtype="int64"))
    assert result.tolist() == [[5, 2], [2, 5]]


@pytest.mark.parametrize("is_hybrid", [False, True])
def test_a_block_takes_jax_arrays(is_hybrid):
    net = gluon.nn.Dense(2, weight_initializer="ones")
    net.initialize(device=mx.cpu(1))
    net.hybridize(is_hybrid)
    assert net(jnp.ones((1, 3))).tolist() == net(x=jnp.ones((1, 3))).tolist() == [[3, 3]]
    with pytest.raises(mx.MXNetError, match="functional"):
        jax.jit(net)(jnp.ones((1, 3)))
