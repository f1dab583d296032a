"""What the samplers of ``np.random`` and ``npx.random`` draw."""

import collections
import itertools
import runpy

import numpy as onp
import pytest
from scipy import stats

import gluonish as mx
from gluonish import autograd, np, npx
from gluonish._core.engine.policy import Tier
from gluonish._core.ir.call import forget_calls
from gluonish.gluon import HybridBlock
from gluonish.numpy import random
from tests.distributions import assert_counts, assert_follows
from tests.pure import purely
from tests.support import in_tier

N = 20_000
DISTRIBUTIONS = [
    (random.uniform, (-1, 3), stats.uniform(-1, 4)),
    (random.normal, (2, 3), stats.norm(2, 3)),
    (random.lognormal, (1, 0.5), stats.lognorm(0.5, scale=onp.e)),
    (random.logistic, (2, 3), stats.logistic(2, 3)),
    (random.gumbel, (2, 3), stats.gumbel_r(2, 3)),
    (random.laplace, (2, 3), stats.laplace(2, 3)),
    (random.exponential, (3,), stats.expon(0, 3)),
    (random.rayleigh, (3,), stats.rayleigh(0, 3)),
    (random.weibull, (1.5,), stats.weibull_min(1.5)),
    (random.pareto, (2.5,), stats.lomax(2.5)),
    (random.power, (2.5,), stats.powerlaw(2.5)),
    *[(random.gamma, (a, 2), stats.gamma(a, 0, 2)) for a in (0.1, 1, 2.5, 300, 1e7)],
    *[(random.beta, shapes, stats.beta(*shapes)) for shapes in [(2, 5), (0.3, 0.6)]],
    (random.chisquare, (3,), stats.chi2(3)),
    (random.f, (4, 7), stats.f(4, 7)),
    (random.randint, (-3, 4), stats.randint(-3, 4)),
    (npx.random.bernoulli, (0.3,), stats.bernoulli(0.3)),
    (npx.random.bernoulli, (None, 1.0), stats.bernoulli(1 / (1 + onp.exp(-1)))),
]


@pytest.mark.parametrize(
    ("sampler", "parameters", "distribution"),
    DISTRIBUTIONS,
    ids=[f"{sampler.__name__}{parameters}" for sampler, parameters, _ in DISTRIBUTIONS],
)
def test_distribution(sampler, parameters, distribution):
    assert_follows(sampler(*parameters, size=N), distribution)


def test_each_element_follows_its_own_parameters():
    x = random.gamma(np.array([0.5, 4]), np.array([[1], [3]]), (N // 4, 2, 2), "float64")
    for (i, scale), (j, shape) in itertools.product(enumerate((1, 3)), enumerate((0.5, 4))):
        assert_follows(x[:, i, j], stats.gamma(shape, 0, scale))
    assert abs(onp.corrcoef(x.asnumpy().reshape(-1, 4).T) - onp.eye(4)).max() < 0.06


def test_tiny_shapes_do_not_underflow_into_nan():
    x = random.beta(1e-3, 3e-3, N).asnumpy()
    assert onp.isfinite(x).all()
    assert_counts([(x < 0.5).sum(), (x >= 0.5).sum()], [3, 1])
    assert (random.gamma(1e-3, 1, N).asnumpy() > 0).all()


@pytest.mark.parametrize(
    ("low", "high", "dtype"), [(0, 1, "float16"), (0, 1, "bfloat16"), (1e7, 1e7 + 4, "float32")]
)
def test_uniform_never_rounds_up_to_its_end(low, high, dtype):
    x = random.uniform(low, high, N, dtype).asnumpy().astype("float64")
    assert low <= x.min() < x.max() < high


@pytest.mark.parametrize(
    ("low", "high", "dtype"),
    [
        (0, 3 * 2**29, "int32"),
        (-(2**31), 2**31, "int32"),
        (-(2**31), 2**30, "int32"),
        (0, 3 * 2**61, "int64"),
        (-(2**63), 2**63, "int64"),
        (2**62, 2**64, "uint64"),
        (-128, 128, "int8"),
        (2**40, 2**40 + 4, "int64"),
    ],
)
def test_randint_is_even_over_wide_ranges(low, high, dtype):
    x = random.randint(low, high, 4000, dtype).tolist()
    assert low <= min(x) <= max(x) < high
    assert_counts(onp.bincount([(i - low) * 4 // (high - low) for i in x]), onp.ones(4))
    assert_counts(onp.bincount([i % 4 for i in x]), onp.ones(4))


def shuffled():
    x = np.arange(3)
    random.shuffle(x)
    return x


def chance_in_turn(order, p=(0.6, 0.3, 0.1)):
    return p[order[0]] * p[order[1]] / (1 - p[order[0]])


ORDERS = {
    "shuffle": (shuffled, lambda order: 1),
    "all of a range": (lambda: random.choice(3, 3, False), lambda order: 1),
    "part of an array": (lambda: random.choice(np.arange(3), 2, False), lambda order: 1),
    "weighted": (lambda: random.choice(4, 3, False, [6, 3, 1, 0]), chance_in_turn),
}


@pytest.mark.parametrize(("draw", "chance"), ORDERS.values(), ids=list(ORDERS))
def test_every_order_has_its_chance(draw, chance):
    seen = collections.Counter(tuple(draw().tolist()[:2]) for _ in range(600))
    orders = list(itertools.permutations(range(3), 2))
    assert set(seen) <= set(orders)
    assert_counts([seen[order] for order in orders], [chance(order) for order in orders])


def test_the_reported_bias_of_choice_is_absent(shared):
    runpy.run_path(str(shared / "cases" / "choice_without_replacement.py"))


def test_shuffle_moves_whole_rows_in_place():
    x = np.arange(40).reshape(20, 2)
    view, before = x[:10], x.asnumpy()
    random.shuffle(view)
    after = x.asnumpy()
    assert (after[10:] == before[10:]).all()
    assert sorted(after.tolist()) == before.tolist() != after.tolist()


@pytest.mark.parametrize("classes", [1, 4, 33, 1000])
def test_weighted_choice_never_takes_what_has_no_weight(classes):
    weights = onp.random.default_rng(0).uniform(1, 3, classes + 2)
    weights[[0, -1]] = weights[2::3] = 0
    counts = onp.bincount(
        random.choice(classes + 2, N, p=np.array(weights)).asnumpy(), None, classes + 2
    )
    if classes == 1:
        assert counts.tolist() == [0, N, 0]
    else:
        assert_counts(counts, weights)


def test_choice_reaches_both_ends_and_passes_gradients_to_the_chosen():
    items = np.arange(5)
    items.attach_grad()
    with autograd.record():
        chosen = random.choice(items, 2000)
    chosen.backward()
    assert items.grad.tolist() == onp.bincount(chosen.asnumpy().astype(int)).tolist()
    assert_counts(items.grad.asnumpy().astype(int), onp.ones(5))


@pytest.mark.parametrize("n", [7, 10**9], ids=["trial by trial", "class by class"])
def test_multinomial(n):
    counts = random.multinomial(n, [0.2, 0, 0.5, 0.1, 0], 3000)
    assert (counts.asnumpy().sum(1) == n).all()
    assert not counts.asnumpy()[:, 1].any()
    for i, chance in {0: 0.2, 2: 0.5, 3: 0.1, 4: 0.2}.items():  # the last takes what is left
        assert_follows(counts[:, i], stats.binom(n, chance))


def test_multivariate_normal():
    mean, cov = onp.array([1, -2.0]), onp.array([[2, 1.2], [1.2, 1]])
    x = random.multivariate_normal(mean, cov, N, check_valid="raise")
    for direction in ([1, 0], [0, 1], [1, -1]):
        along = stats.norm(mean @ direction, onp.sqrt(direction @ cov @ direction))
        assert_follows(np.dot(x, np.array(direction, "float64")), along)
    assert random.multivariate_normal(onp.int32([0]), onp.int32([[1]])).dtype == "float32"
    with pytest.warns(RuntimeWarning, match="positive definite"):
        samples = random.multivariate_normal(mean, -cov, check_valid="warn")
    with pytest.raises(np.linalg.LinAlgError, match="positive definite"):
        samples.asnumpy()


REPARAMETERIZED = {
    "normal": (random.normal, stats.norm),
    "lognormal": (random.lognormal, lambda mean, sigma: stats.lognorm(sigma, 0, onp.exp(mean))),
    "logistic": (random.logistic, stats.logistic),
    "gumbel": (random.gumbel, stats.gumbel_r),
    "exponential": (lambda a, b: random.exponential(a * b), lambda a, b: stats.expon(0, a * b)),
    "rayleigh": (lambda a, b: random.rayleigh(a * b), lambda a, b: stats.rayleigh(0, a * b)),
    "weibull": (lambda a, b: random.weibull(a * b), lambda a, b: stats.weibull_min(a * b)),
    "pareto": (lambda a, b: random.pareto(a * b), lambda a, b: stats.lomax(a * b)),
    "gamma": (random.gamma, lambda shape, scale: stats.gamma(shape, 0, scale)),
    "gamma's tail": (
        lambda a, b: random.gamma(a / 100, b, dtype="float64"),
        lambda a, b: stats.gamma(a / 100, 0, b),
    ),
}


@pytest.mark.parametrize(("sampler", "family"), REPARAMETERIZED.values(), ids=list(REPARAMETERIZED))
def test_a_gradient_keeps_the_samples_quantile(sampler, family):
    values = onp.array([[0.7, 1.5, 3], [1.2, 0.8, 2]])
    parameters = np.array(values)
    parameters.attach_grad()
    with autograd.record():
        x = sampler(*parameters)
    x.backward()
    quantile = family(*values).cdf(x.asnumpy())
    for step, slope in zip(1e-6 * onp.eye(2)[..., None], parameters.grad.asnumpy(), strict=True):
        rise = family(*values + step).ppf(quantile) - family(*values - step).ppf(quantile)
        onp.testing.assert_allclose(slope, rise / 2e-6, 2e-3, 1e-37)


def test_gamma_has_a_second_derivative_by_its_scale_only():
    def second_derivative(sampler):
        a = np.ones(2)
        a.attach_grad()
        with autograd.record():
            x = sampler(a)
            (slope,) = autograd.grad(x, [a], create_graph=True)
        slope.backward()
        return a.grad.asnumpy() / x.asnumpy()

    assert second_derivative(lambda a: random.gamma(2, a * a)) == pytest.approx([2, 2])
    with pytest.raises(mx.base.MXNetError, match="no second derivative by their shapes"):
        second_derivative(random.gamma)


EVERYDAY = {
    "uniform": lambda: random.uniform(-1, 1, (3, 5)),
    "float64": lambda: random.uniform(-1, 1, 7, "float64"),
    "normal": lambda: random.normal(0, 2, (3, 5)),
    "gamma": lambda: random.gamma(0.7, 2, 9),
    "poisson": lambda: mx.nd.random.poisson(mx.nd.array([2, 50]), 9),
    "randint": lambda: random.randint(-5, 10**12, 9),
    "distinct": lambda: random.choice(9, 5, False),
    "weighted": lambda: random.choice(50, 5, p=onp.arange(50.0)),
    "multinomial": lambda: random.multinomial(1000, [1 / 6] * 6),
    "bernoulli": lambda: npx.random.bernoulli(0.5, size=20),
    "shuffle": lambda: mx.nd.random.shuffle(mx.nd.array(range(9))),
    "categorical": lambda: mx.nd.random.categorical(mx.nd.array([[0.5, 0.3, 0.2]] * 9)),
}


def test_small_draws_compile_nothing_and_equal_those_of_xla(counted):
    def draws():
        forget_calls()
        random.seed(3)
        with mx.engine.naive():
            return {name: draw().asnumpy() for name, draw in EVERYDAY.items()}

    in_numpy = draws()
    assert counted("xla_ops") == counted("compiles") == 0 < counted("host_ops")
    with in_tier(Tier.XLA):
        compiled = draws()
    for name, on_xla in compiled.items():
        tolerance = 2e-5 if on_xla.dtype.kind == "f" else 0
        onp.testing.assert_allclose(in_numpy[name], on_xla, tolerance, tolerance / 10, err_msg=name)
    assert counted("host_ops") == 0 < counted("xla_ops")


class Noisy(HybridBlock):
    def forward(self, x):
        order = x.copy()
        random.shuffle(order)
        return random.normal(x), random.normal(x), random.randint(10**6, size=x.shape), order


def test_a_hybridized_block_draws_anew_and_as_it_would_imperatively():
    def calls(hybridize):
        block = Noisy()
        block.hybridize(hybridize)
        random.seed(5)
        return onp.array([[y.asnumpy() for y in block(np.arange(12))] for _ in range(3)])

    hybridized = calls(True)
    assert len({tuple(row) for row in hybridized.reshape(-1, 12)}) == 12
    onp.testing.assert_allclose(hybridized, calls(False), 1e-5, 1e-5)


@pytest.mark.parametrize("seed", [random.seed, npx.random.seed, npx.seed, mx.random.seed])
def test_a_seed_repeats_the_draws(seed):
    def after(*arguments, **options):
        seed(*arguments, **options)
        return [random.rand(4, device=mx.cpu(i)).tolist() for i in (0, 1)]

    first = after(1)
    assert first == after(1) != after(2)
    assert first[0] != first[1]
    assert after(7, mx.cpu(0))[0] == after(7, ctx=mx.cpu(1))[1]


def test_samples_go_where_the_parameters_or_out_are():
    there = np.ones(2, "float64", device=mx.cpu(1))
    assert random.normal(there).device == random.rand(ctx=mx.cpu(1)).device == mx.cpu(1)
    assert random.uniform(2, 3, out=there) is there
    assert len({x for x in there.tolist() if 2 <= x < 3}) == 2


@pytest.mark.parametrize("sampler", [random.exponential, random.weibull, npx.random.bernoulli])
def test_in_a_pure_function_an_array_outside_the_domain_gives_nan(sampler):
    assert onp.isnan(purely(sampler, [0.5, -1])).tolist() == [False, True]


REFUSED = {
    "bad range": [lambda: random.randint(3, 3), lambda: random.randint(0, 2**40, 1, "int32")],
    "must be integers": [lambda: random.randint(0, 5.5)],
    "too few items": [
        lambda: random.choice(0, 2),
        lambda: random.choice(3, 4, False),
        lambda: random.choice(3, 2, False, [1, 0, 0]),
        lambda: random.choice(2, p=[0, 0]),
    ],
    "p does not fit": [lambda: random.choice(3, p=[0.5, 0.5])],
    "bad p ": [lambda: random.choice(2, p=[2, -1])],
    "bad n ": [lambda: random.multinomial(-1, [1.0]), lambda: random.multinomial(1.5, [1.0])],
    "bad scale": [lambda: random.laplace(0, -1), lambda: random.normal(0, float("nan"))],
    "do not fit the size": [lambda: random.normal(np.ones(2), 1, (3, 1))],
    "negative dimensions": [lambda: random.normal(size=(2, -1))],
    "in place": [lambda: random.shuffle([1, 2])],
    "at least one axis": [lambda: random.shuffle(np.ones(()))],
    "positive definite": [lambda: random.multivariate_normal([0], [[-1]], check_valid="raise")],
}


@pytest.mark.parametrize("message", REFUSED)
def test_mistakes_are_refused_at_the_call(message):
    for call in REFUSED[message]:
        with pytest.raises(mx.base.MXNetError, match=message):
            call()
