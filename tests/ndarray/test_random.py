"""What the classic samplers draw, and their densities where MXNet's are wrong."""

import numpy as onp
import pytest
from scipy import stats

import gluonish as mx
from gluonish import autograd, nd
from tests.distributions import assert_counts, assert_follows

N = 10_000
DISTRIBUTIONS = [
    ("uniform", (-1, 3), stats.uniform(-1, 4)),
    ("normal", (2, 3), stats.norm(2, 3)),
    ("gamma", (2, 3), stats.gamma(2, 0, 3)),
    ("exponential", (4,), stats.expon(0, 1 / 4)),
    *[("poisson", (lam,), stats.poisson(lam)) for lam in (0.5, 9.9, 10, 5000, 1e9)],
    ("negative_binomial", (3, 0.25), stats.nbinom(3, 0.25)),
    ("generalized_negative_binomial", (6, 0.5), stats.nbinom(2, 0.25)),
    ("generalized_negative_binomial", (6, 0), stats.poisson(6)),
    *[("binomial", given, stats.binom(*given)) for given in [(10, 0.3), (21, 0.5), (10**7, 0.9)]],
]


@pytest.mark.parametrize(
    ("name", "parameters", "distribution"),
    DISTRIBUTIONS,
    ids=[f"{name}{parameters}" for name, parameters, _ in DISTRIBUTIONS],
)
def test_every_spelling_follows_its_distribution(name, parameters, distribution):
    assert_follows(getattr(nd, f"random_{name}")(*parameters, shape=N), distribution)
    assert_follows(
        getattr(nd, f"sample_{name}")(*(nd.array([x]) for x in parameters), N), distribution
    )
    if name != "binomial":
        assert_follows(getattr(nd.random, f"{name}_like")(nd.zeros(N), *parameters), distribution)
    if name == "exponential":  # this spelling takes the scale, and the others the rate
        parameters = (1 / parameters[0],)
    assert_follows(getattr(mx.random, name)(*parameters, N), distribution)


def test_large_arrays_are_drawn_in_a_loop_from_the_same_distributions():
    # This sampler is a Poisson whose mean is a gamma, so both kinds of proposal loop.
    x = nd.random.negative_binomial(nd.array([1, 30]), nd.array([0.3, 0.2]), 5 * N)
    assert_follows(x[0], stats.nbinom(1, 0.3))
    assert_follows(x[1], stats.nbinom(30, 0.2))


def test_each_element_has_its_own_samples():
    x = nd.random.normal(nd.array([0, 50]), nd.array([1, 4]), N)
    assert_follows(x[0], stats.norm(0, 1))
    assert_follows(x[1], stats.norm(50, 4))
    assert_follows(nd.random.randn(N, loc=3, scale=2), stats.norm(3, 2))
    assert_follows(nd.random.randint(-2, 3, N), stats.randint(-2, 3))


def test_certain_outcomes():
    assert not nd.random.poisson(0, N).asnumpy().any()
    assert not nd.random.negative_binomial(3, 1, N).asnumpy().any()
    assert not nd.random.negative_binomial(0, 0.5, N).asnumpy().any()
    assert not nd.random.binomial(5, 0, N).asnumpy().any()
    assert (nd.random.binomial(5, 1, N).asnumpy() == 5).all()


CHANCES = onp.float32([[0, 0.2, 0.8, 0], [0.5, 0.25, 0, 0.25]])


def test_categorical_gives_the_log_probabilities_of_its_draws():
    p = nd.array(CHANCES)
    p.attach_grad()
    with autograd.record():
        chosen, log_p = nd.random.categorical(p, N, get_prob=True)
    log_p.backward()
    for row, chances in enumerate(CHANCES):
        counts = onp.bincount(chosen[row].asnumpy(), minlength=4)
        assert_counts(counts, chances.astype("float64"))
        onp.testing.assert_allclose(
            log_p[row].asnumpy(), onp.log(chances[chosen[row].asnumpy()]), 1e-5
        )
        onp.testing.assert_allclose(p.grad[row].asnumpy() * chances, counts, 1e-3)


def test_one_draw_for_each_of_many_rows():
    chosen = nd.random.categorical(nd.array(onp.tile(onp.arange(40), (N // 4, 1))))
    assert_counts(onp.bincount(chosen.asnumpy(), minlength=40), onp.arange(40))


@pytest.mark.parametrize("multinomial", [nd.random.multinomial, nd.sample_multinomial])
def test_multinomial_gives_indices_or_counts(multinomial, dialect):
    p = nd.array(CHANCES)
    indices = multinomial(p, N)
    assert (indices.shape, indices.dtype) == ((2, N), onp.int32)
    counts = multinomial(nd.array([5, 40]), p, shape=N)
    assert (counts.asnumpy().sum(2).T == [5, 40]).all()
    assert_follows(counts[0, :, 2], stats.binom(5, 0.8))
    assert_follows(counts[1, :, 3], stats.binom(40, 0.25))
    assert not counts[0, :, 3].asnumpy().any()


def test_zipfian_classes_come_as_often_as_they_are_expected():
    sampled, expected, expected_sampled = nd.contrib.rand_zipfian(nd.arange(6), N, 6)
    assert_counts(onp.bincount(sampled.asnumpy()), onp.diff(onp.log(onp.arange(1, 8))))
    onp.testing.assert_allclose(expected_sampled.asnumpy(), expected.asnumpy()[sampled.asnumpy()])


def test_indices_must_fit_their_dtype():
    with pytest.raises(mx.base.MXNetError, match="uint8 cannot number 300 classes"):
        nd.random.categorical(nd.ones(300), dtype="uint8")


DENSITIES = {
    "uniform": ((0, 1), stats.uniform().pdf),
    "exponential": ((2,), stats.expon(0, 0.5).pdf),
    "gamma": ((1, 2), stats.gamma(1, 0, 0.5).pdf),
    "poisson": ((0,), stats.poisson(0).pmf),
    "negative_binomial": ((2, 1), lambda x: x == 0),
    "generalized_negative_binomial": ((3, 0), stats.poisson(3).pmf),
}


@pytest.mark.parametrize("name", DENSITIES)
def test_densities_at_the_edges_of_their_domains(name):
    (parameters, density), x = DENSITIES[name], onp.array([-1, 0, 1, 2])
    ours = getattr(nd, f"random_pdf_{name}")(nd.array([x]), *(nd.array([a]) for a in parameters))
    onp.testing.assert_allclose(ours.asnumpy()[0], density(x), 1e-5)
