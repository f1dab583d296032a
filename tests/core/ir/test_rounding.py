"""Each operator hands the next a rounded number, so no answer depends on what was fused."""

import functools
import operator
import random

import jax
import numpy as onp
import pytest

import gluonish as mx
from gluonish import autograd, gluon, nd, np, npx
from gluonish.gluon import nn

TINY = onp.finfo("float32").tiny
SPECIAL = [0, -0.0, 1, -1, onp.inf, -onp.inf, onp.nan, 3e38, -1e18, 1e18, 1e-18, 2e-38, 2**24]
NUMBERS = [0.1, 0.3, 3, -7, 1e8, -1e18, 1e-20, 1e30]
BINARY = [operator.add, operator.sub, operator.mul, operator.truediv]
# IEEE 754 fixes every bit of these. Each takes its library, and two arrays and a number to pick from.
EXACT = [
    *(lambda xp, a, b, c, f=f: f(a, b) for f in BINARY),
    *(lambda xp, a, b, c, f=f: f(a, c) for f in BINARY),
    *(lambda xp, a, b, c, f=f: f(c, a) for f in BINARY),
    lambda xp, a, b, c: xp.sqrt(a),
    lambda xp, a, b, c: -a,
    lambda xp, a, b, c: abs(a),
    lambda xp, a, b, c: a**2,
    lambda xp, a, b, c: xp.where(a < b, a, b),
    lambda xp, a, b, c: a.astype("float16").astype("float32"),
    lambda xp, a, b, c: a.reshape(-1, 1).sum(1),
]
ADD, SUB, MUL, DIV, ADD_NUMBER, SUB_NUMBER = range(6)
LAST = [lambda xp, a: a, lambda xp, a: xp.log(a), lambda xp, a: xp.tanh(a), lambda xp, a: 1 / a]


class Expressions:
    """Random steps on two arrays and their own results, which often cancel."""

    def __init__(self, seed, subnormal=False):
        rng, data = random.Random(seed), onp.random.default_rng(seed)
        x = data.normal(size=256) * 10.0 ** data.integers(-3, 4, 256)
        y = data.normal(size=256)
        x[:64], y[32:96] = data.choice(SPECIAL, (2, 64))
        self.inputs = [x.astype("float32"), y.astype("float32")]
        self.steps, self.results = [], []
        copy = self._step(MUL, 0, self._step(len(EXACT), 0))  # which XLA cannot know to equal x
        for _ in range(12):
            made = [0, 1]
            for _ in range(rng.randint(1, 3)):
                a, b, c = rng.choice(made), rng.choice(made), rng.choice(NUMBERS)
                made.append(self._step(rng.randrange(len(EXACT)), a, b, c))
            a = made[-1]
            match rng.randrange(4):
                case 0:
                    a = self._step(SUB, self._step(MUL, a, 0), self._step(MUL, a, copy))
                case 1:
                    a = self._step(SUB_NUMBER, self._step(ADD_NUMBER, a, 0, 1e8), 0, 1e8)
                case 2:
                    a = self._step(DIV, self._step(DIV, a, 1), 1)
            if subnormal and rng.random() < 0.5:
                a = self._step(ADD_NUMBER, a, 0, rng.choice([1e-40, 1e-45]))
            self.results.append((a, rng.choice(LAST)))

    def _step(self, *step):
        self.steps.append((*step, 0, 0)[:4])
        return len(self.steps) + 1

    def values(self, xp, x, y):
        rules = [*EXACT, lambda xp, a, b, c: xp.where(y == 12345, y, xp.ones_like(y))]
        values = [x, y]
        for rule, a, b, c in self.steps:
            values.append(rules[rule](xp, values[a], values[b], c))
        return values

    def __call__(self, x, y, xp=np):
        values = self.values(xp, x, y)
        return [last(xp, values[i]) for i, last in self.results]

    def check(self, results):
        with onp.errstate(all="ignore"):
            values, expected = self.values(onp, *self.inputs), self(*self.inputs, onp)
        # XLA on a CPU flushes what underflows in a computation, so those elements do not count.
        made = [x for x, step in zip(values[2:], self.steps, strict=True) if not 0 < step[3] < TINY]
        counts = ~functools.reduce(onp.logical_or, [(x != 0) & (abs(x) < TINY) for x in made])
        assert counts.sum() > 100
        for got, wanted in zip(results, expected, strict=True):
            got = onp.asarray(got)[counts]
            onp.testing.assert_allclose(got, wanted[counts], rtol=1e-6, atol=TINY)


def as_block(function):
    block = nn.HybridLambda(function)
    block.hybridize()
    return block


@pytest.mark.parametrize("seed", range(4))
def test_random_expressions_give_numpys_numbers_in_every_tier(seed, tier):
    expressions = Expressions(seed, subnormal=seed % 2)
    inputs = list(map(np.array, expressions.inputs))
    expressions.check(expressions(*inputs))
    expressions.check(as_block(expressions)(*inputs))


@pytest.mark.parametrize("seed", range(4, 6))
def test_random_expressions_give_numpys_numbers_outside_gluonish(seed, tmp_path):
    expressions = Expressions(seed)
    block = as_block(expressions)
    apply, params, state = block.functional()
    expressions.check(jax.jit(apply)(params, state, *expressions.inputs)[0])
    block(*map(np.array, expressions.inputs))
    block.export(tmp_path / "net", format="stablehlo")
    (file,) = tmp_path.iterdir()
    expressions.check(
        jax.export.deserialize(bytearray(file.read_bytes())).call(*expressions.inputs)
    )


X = onp.random.default_rng(0).random((256, 1)).astype("float32")


def test_the_variance_of_one_sample_is_zero(tier):
    x = np.array(X)
    assert not np.sqrt((x * x).mean(1) - x.mean(1) * x.mean(1)).asnumpy().any()


@pytest.mark.parametrize("scale", [0.3, 0.17])
def test_a_row_that_is_masked_and_then_scaled_is_uniform(tier, scale):
    scores = np.where(np.array(X[:16].T) > 2, 0, -1e18)
    for weights in (npx.softmax(scores * scale), npx.softmax(scores, temperature=scale)):
        onp.testing.assert_allclose(weights, onp.full((1, 16), 1 / 16))


def test_attention_over_huge_scores_picks_the_largest(tier):
    attention = nn.MultiHeadAttention(6, 2, use_bias=False)
    attention.initialize(mx.init.One())
    x = np.array(X[:24].reshape(1, 4, 6) * 1e6)
    largest = X[:24].reshape(4, 6).sum(1).max() * 6e6
    onp.testing.assert_allclose(attention(x), onp.full((1, 4, 6), largest), rtol=1e-5)


def test_centered_rmsprop_finds_no_spread_in_one_gradient(tier):
    updater = mx.optimizer.get_updater(mx.optimizer.RMSProp(1, rho=0, momentum=0, centered=True))
    weight = np.zeros(X.shape)
    updater(0, np.array(X * 100), weight)
    onp.testing.assert_allclose(weight, -X * 100 / 1e-8**0.5, rtol=1e-5)


@pytest.mark.parametrize(
    "constant", [lambda x: 1e8, lambda x: np.ones_like(x) * 1e8, lambda x: np.full(1, 1e8)]
)
def test_a_constant_that_is_added_and_taken_away_swallows_the_rest(tier, constant):
    def there_and_back(x):
        return (x + constant(x)).reshape(1, -1).T - constant(x)

    for function in (there_and_back, as_block(there_and_back)):
        assert not function(np.array(X)).asnumpy().any()


def test_a_quotient_by_a_filled_array_is_exact(tier):
    x = np.arange(1, 200)
    assert ((x * 41 / np.full(x.shape, 41)) == x).all()


def cancelling(w, a, b):
    return (w * a - w * b) * a


@pytest.mark.parametrize("function", [cancelling, as_block(cancelling)])
def test_gradients_that_cancel_are_zero(tier, function):
    w, a, b = map(np.array, (X, X, X))
    w.attach_grad()
    with autograd.record():
        y = function(w, a, b)
    y.backward()
    assert not w.grad.asnumpy().any()


def test_gradients_that_cancel_are_zero_under_a_callers_own_jit():
    apply, params, state = as_block(cancelling).functional()
    assert not jax.jit(jax.grad(lambda *xs: apply(params, state, *xs)[0].sum()))(X, X, X).any()


def test_a_loops_body_rounds_too(tier):
    def differences(a, b):
        return npx.foreach(
            lambda rows, state: (rows[0] * rows[0] - rows[1] * rows[1], state), [a, b], []
        )[0]

    assert not as_block(differences)(*(np.array(X.reshape(4, -1)) for _ in "ab")).asnumpy().any()


FLOORS = {
    "number": lambda p: p + 1e-40,
    "clip": lambda p: np.clip(p, 1e-40, 1),
    "maximum": lambda p: np.maximum(p, onp.float32(1e-40)),
    "array": lambda p: p + np.array([1e-40]),
    "full": lambda p: p + np.full(p.shape, 1e-40),
    "view": lambda p: (p + 1e-40)[:].copy(),
}


@pytest.mark.parametrize("hybridize", [False, True])
@pytest.mark.parametrize("floor", FLOORS.values(), ids=FLOORS)
def test_a_subnormal_constant_is_not_flushed(tier, floor, hybridize):
    def entropy(p, w):
        return np.log(floor(p)) * w

    p, w = np.array([0.0, 1.0]), np.ones(2)
    w.attach_grad()
    with autograd.record():
        y = (as_block(entropy) if hybridize else entropy)(p, w)
    y.backward()
    for result in (y, w.grad):
        onp.testing.assert_allclose(result, [onp.log(1e-40), 0], rtol=1e-6)


def test_a_gradient_can_be_divided_by_a_subnormal_constant(tier):
    p = nd.array([0.0, 1.0])
    p.attach_grad()
    with autograd.record():
        y = p * nd.log(p + 1e-40)
    y.backward()
    onp.testing.assert_allclose(p.grad, [onp.log(1e-40), 1], rtol=1e-6)


def test_subnormal_epsilons_are_not_flushed(tier):
    assert nd.L2Normalization(nd.zeros((1, 2)), eps=1e-40).tolist() == [[0, 0]]
    weight = gluon.Parameter("weight", shape=2, init="ones")
    weight.initialize()
    trainer = gluon.Trainer([weight], "adam", {"epsilon": 1e-40})
    with autograd.record():
        loss = weight.data() * np.array([0.0, 1.0])
    loss.backward()
    trainer.step(1)
    onp.testing.assert_allclose(weight.data(), [1, 0.999], rtol=1e-6)


def test_a_subnormal_constant_is_refused_where_xla_would_run_without_the_engine(tmp_path):
    block = as_block(FLOORS["number"])
    block(np.ones(2))
    apply, params, state = block.functional()
    with pytest.raises(mx.MXNetError, match="subnormal"):
        apply(params, state, X)
    with pytest.raises(mx.MXNetError, match="subnormal"):
        block.export(tmp_path / "net", format="stablehlo")


def test_a_network_around_a_subnormal_constant_is_still_compiled(counted, impatient):
    net = nn.Dense(3, in_units=2)
    net.initialize(mx.init.Zero())
    net.hybridize()
    for _ in range(3):
        assert np.log(net(np.ones((1, 2))) + 1e-40).max().item() == pytest.approx(onp.log(1e-40))
    assert counted("fused_runs") >= 2
