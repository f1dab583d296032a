"""The distributions and their divergences, against SciPy. MXNet's answers are in ``tests/parity``."""

import copy
import importlib
import pickle

import numpy as onp
import pytest
from scipy import integrate, special, stats

from gluonish import MXNetError, autograd, gluon, np
from gluonish.gluon import nn, probability as mgp
from gluonish.gluon.probability import constraint

ONE_NUMBER = {  # name: its arguments, and SciPy's distribution for them
    "Normal": ({"loc": 1.5, "scale": 2.0}, stats.norm(1.5, 2)),
    "Laplace": ({"loc": 1.5, "scale": 2.0}, stats.laplace(1.5, 2)),
    "Cauchy": ({"loc": 1.5, "scale": 2.0}, stats.cauchy(1.5, 2)),
    "Gumbel": ({"loc": 1.5, "scale": 2.0}, stats.gumbel_r(1.5, 2)),
    "StudentT": ({"df": 4.5, "loc": 1.5, "scale": 2.0}, stats.t(4.5, 1.5, 2)),
    "Uniform": ({"low": -0.5, "high": 2.0}, stats.uniform(-0.5, 2.5)),
    "Exponential": ({"scale": 2.0}, stats.expon(0, 2)),
    "Gamma": ({"shape": 0.7, "scale": 2.0}, stats.gamma(0.7, 0, 2)),
    "Chi2": ({"df": 3.0}, stats.chi2(3)),
    "Beta": ({"alpha": 0.7, "beta": 2.0}, stats.beta(0.7, 2)),
    "FisherSnedecor": ({"df1": 3.0, "df2": 7.0}, stats.f(3, 7)),
    "HalfNormal": ({"scale": 2.0}, stats.halfnorm(0, 2)),
    "HalfCauchy": ({"scale": 2.0}, stats.halfcauchy(0, 2)),
    "Weibull": ({"concentration": 1.5, "scale": 2.0}, stats.weibull_min(1.5, 0, 2)),
    "Pareto": ({"alpha": 3.0, "scale": 2.0}, stats.pareto(3, 0, 2)),
    "Poisson": ({"rate": 3.5}, stats.poisson(3.5)),
    "Bernoulli": ({"prob": 0.3}, stats.bernoulli(0.3)),
    "Bernoulli by logit": ({"logit": 0.5}, stats.bernoulli(special.expit(0.5))),
    "Geometric": ({"prob": 0.3}, stats.geom(0.3, -1)),
    "Geometric by logit": ({"logit": -0.5}, stats.geom(special.expit(-0.5), -1)),
    "Binomial": ({"n": 9, "prob": 0.3}, stats.binom(9, 0.3)),
    "Binomial by logit": ({"n": 9, "logit": 0.5}, stats.binom(9, special.expit(0.5))),
    "NegativeBinomial": ({"n": 2.5, "prob": 0.3}, stats.nbinom(2.5, 0.3)),
    "NegativeBinomial by logit": ({"n": 4, "logit": 0.5}, stats.nbinom(4, special.expit(0.5))),
}
WITH_CDF = "Normal Laplace Cauchy Gumbel Uniform Exponential HalfNormal HalfCauchy Weibull Pareto"
WITHOUT_ENTROPY = "FisherSnedecor Poisson Binomial NegativeBinomial"
LEVELS = onp.array([0.02, 0.3, 0.5, 0.8, 0.99])
CHANCES = onp.array([[0.2, 0.3, 0.5], [0.6, 0.3, 0.1]])
COVARIANCE = onp.array([[2.0, 0.6], [0.6, 1.0]])
DRAWS = 4000


def build(name, convert=np.array, **changes):
    arguments = {key: convert(x) for key, x in ONE_NUMBER[name][0].items()}
    return getattr(mgp, name.split()[0])(**{**arguments, **changes})


def is_discrete(reference):
    return hasattr(reference.dist, "pmf")


def log_density(reference, x):
    return reference.logpmf(x) if is_discrete(reference) else reference.logpdf(x)


def assert_close(found, expected, tolerance=2e-5):
    onp.testing.assert_allclose(onp.asarray(found), expected, tolerance, tolerance)


def assert_counts_fit(counts, chances):
    assert stats.chisquare(counts, onp.sum(counts) * onp.asarray(chances)).pvalue > 1e-3


@pytest.mark.parametrize("convert", [np.array, float], ids=["arrays", "numbers"])
@pytest.mark.parametrize("name", ONE_NUMBER)
def test_formulas(name, convert):
    d, reference, kind = build(name, convert), ONE_NUMBER[name][1], name.split()[0]
    points = reference.ppf(LEVELS)
    if kind != "Bernoulli":
        points[0] = -1  # outside most supports
    assert_close(d.log_prob(np.array(points.tolist())), log_density(reference, points))
    assert_close(d.log_prob(points[1].item()), log_density(reference, points[1]))
    assert_close([float(d.mean), float(d.variance)], reference.stats())
    assert_close(d.stddev, reference.std())
    if kind in WITH_CDF.split():
        assert_close(d.cdf(np.array(points.tolist())), reference.cdf(points))
        assert_close(d.icdf(np.array(LEVELS.tolist())), reference.ppf(LEVELS))
    if kind not in WITHOUT_ENTROPY.split():
        assert_close(d.perplexity(), onp.exp(reference.entropy()))


@pytest.mark.parametrize("name", ONE_NUMBER)
def test_samples_fit(name):
    reference = ONE_NUMBER[name][1]
    d = pickle.loads(pickle.dumps(build(name))).broadcast_to((2,))
    samples = d.sample_n(DRAWS // 2).asnumpy()
    assert (samples.shape, samples.dtype) == ((DRAWS // 2, 2), "float32")
    assert abs(stats.spearmanr(samples).statistic) < 0.08
    edges = onp.unique(reference.ppf(onp.linspace(0.1, 0.9, 9)))
    edges = edges[reference.cdf(edges) < 1]
    counts = onp.bincount(onp.searchsorted(edges, samples.ravel()))
    assert_counts_fit(counts, onp.diff([0, *reference.cdf(edges), 1]))


@pytest.mark.parametrize(
    ("name", "parameter", "slope"),  # of the mean of the samples
    [
        ("Normal", "loc", 1),
        ("Gumbel", "scale", onp.euler_gamma),
        ("StudentT", "loc", 1),
        ("Exponential", "scale", 1),
        ("Gamma", "shape", 2),
        ("FisherSnedecor", "df2", -2 / 5**2),
        ("Beta", "alpha", 2 / 2.7**2),
        ("HalfNormal", "scale", (2 / onp.pi) ** 0.5),
        ("Weibull", "scale", special.gamma(1 + 1 / 1.5)),
        ("Pareto", "alpha", -0.5),
    ],
)
def test_samples_have_gradients(name, parameter, slope, dialect):
    x = np.array(ONE_NUMBER[name][0][parameter])
    x.attach_grad()
    with autograd.record():
        mean = build(name, float, **{parameter: x}).sample(DRAWS).mean()
    mean.backward()
    assert x.grad.item() == pytest.approx(slope, rel=0.12)


@pytest.mark.parametrize(
    "name", ["Gamma", "Beta", "FisherSnedecor", "Weibull", "Pareto", "Poisson", "Binomial"]
)
def test_a_value_outside_the_support_leaves_gradients_alone(name):
    parameter, value = list(ONE_NUMBER[name][0].items())[name == "Binomial"]
    x, inside, slopes = np.array(value), ONE_NUMBER[name][1].median().item(), []
    x.attach_grad()
    for values in ([inside], [inside, -4]):
        with autograd.record():
            density = build(name, float, **{parameter: x}).pdf(np.array(values))
        density.backward()
        slopes.append(x.grad.item())
    assert slopes[1] == pytest.approx(slopes[0])


def test_a_prior_outlives_the_traces_that_use_it():
    prior = mgp.MultivariateNormal(np.zeros(2), COVARIANCE.tolist())
    net = nn.HybridLambda(prior.log_prob)
    net.hybridize()
    for function, shape in (net, (3, 2)), (net, (2,)), (prior.log_prob, (2,)):
        expected = stats.multivariate_normal(cov=COVARIANCE).logpdf(onp.ones(shape))
        assert_close(function(np.ones(shape)), expected)


def test_float16_samples_stay_inside_the_support():
    point = mgp.SigmoidTransform()(np.array([-30, 30], "float16"))
    assert 0 < point[0] < point[1] < 1


@pytest.mark.parametrize("size", [30, 200, 1e6])
def test_extreme_logits(size):
    logit = np.array([-size, size])
    logit.attach_grad()
    with autograd.record():
        unlikely = mgp.Bernoulli(logit=logit).log_prob(np.array([1, 0]))
    unlikely.backward()
    assert_close(unlikely, [-size, -size])
    assert_close(logit.grad, [1, -1])
    assert_close(mgp.Bernoulli(logit=logit).entropy(), [0, 0])
    assert_close(mgp.Binomial(2, logit=logit).log_prob(np.array([2, 2])), [-2 * size, 0])
    assert_close(mgp.Geometric(logit=logit).log_prob(1), [-size, -size])
    assert_close(mgp.Categorical(2, logit=logit).log_prob(np.array([0, 1])), [-2 * size, 0])
    assert_close(mgp.RelaxedBernoulli(1, logit=logit).log_prob(0.5), [onp.log(4) - size] * 2)
    opposite = mgp.Bernoulli(logit=logit), mgp.Bernoulli(logit=-logit)
    assert_close(mgp.kl_divergence(*opposite), [size, size])


def test_certain_outcomes():
    ends = np.array([0, 1])
    assert_close(mgp.Bernoulli(ends).log_prob(ends), [0, 0])
    assert_close(mgp.Binomial(3, ends).log_prob(3 * ends), [0, 0])
    assert_close(mgp.Geometric(1).sample(3), [0, 0, 0])
    masked = mgp.OneHotCategorical(3, logit=np.array([0, -np.inf, 0]))
    assert_close(masked.log_prob(np.array([1, 0, 0])), -onp.log(2))
    assert_close(masked.entropy(), onp.log(2))
    assert_close(mgp.kl_divergence(masked, masked), 0)
    assert not masked.sample(200)[:, 1].any()


CHOICES = {  # each gives one-hot vectors or counts
    "Categorical": lambda **p: onp.eye(3)[mgp.Categorical(3, **p).sample_n(DRAWS).asnumpy()],
    "OneHot": lambda **p: mgp.OneHotCategorical(3, **p).sample((DRAWS, 2)).asnumpy(),
    "Multinomial": lambda **p: mgp.Multinomial(3, total_count=7, **p).sample_n(DRAWS).asnumpy(),
    "Relaxed": lambda **p: onp.eye(3)[
        mgp.RelaxedOneHotCategorical(0.5, 3, **p).sample_n(DRAWS).asnumpy().argmax(-1)
    ],
}


@pytest.mark.parametrize("name", CHOICES)
def test_choices_fit(name):
    chances = np.array(CHANCES.tolist())
    for given in ({"prob": chances}, {"logit": np.log(chances) + 3}):
        totals = CHOICES[name](**given).sum(0, "float64")
        for counts, expected in zip(totals, CHANCES, strict=True):
            assert_counts_fit(counts, expected)


def test_logits_need_not_be_normalized():
    logit = np.array((onp.log(CHANCES) + 3).tolist())
    d = mgp.Categorical(3, logit=logit)
    assert_close(d.log_prob(d.enumerate_support()), onp.log(CHANCES.T))
    assert_close(d.entropy(), stats.entropy(CHANCES, axis=1))
    counts = mgp.Multinomial(3, logit=logit, total_count=4).log_prob(np.array([1, 0, 3], "int32"))
    assert_close(counts, stats.multinomial.logpmf([1, 0, 3], 4, CHANCES))
    divergence = mgp.kl_divergence(d, mgp.Categorical(3, logit=logit[0] - 7))
    assert_close(divergence, stats.entropy(CHANCES, CHANCES[:1], axis=1))


def test_relaxed_samples_follow_their_densities():
    logistic = stats.logistic(0.8 / 0.6, 1 / 0.6)
    binary = mgp.RelaxedBernoulli(0.6, logit=0.8)
    pair = mgp.RelaxedOneHotCategorical(0.6, 2, logit=np.array([1.8, 1]))
    for samples in (binary.sample(DRAWS), pair.sample(DRAWS)[:, 0]):
        assert stats.kstest(special.logit(samples.asnumpy()), logistic.cdf).pvalue > 1e-3
    expected = logistic.logpdf(special.logit(0.3)) - onp.log(0.3 * 0.7)
    assert_close(binary.log_prob(0.3), expected)
    assert_close(pair.log_prob(np.array([0.3, 0.7])), expected)


def test_dirichlet():
    alpha, point = [0.5, 2, 3], [0.2, 0.3, 0.5]
    d, reference = mgp.Dirichlet(np.array(alpha)), stats.dirichlet(alpha)
    assert_close(d.log_prob(np.array(point)), reference.logpdf(point))
    assert_close(d.entropy(), reference.entropy())
    assert_close(d.variance, reference.var())
    assert stats.kstest(d.sample(DRAWS).asnumpy()[:, 0], stats.beta(0.5, 5).cdf).pvalue > 1e-3
    corners = mgp.Dirichlet(np.array([1e-3, 3e-3])).sample(DRAWS).asnumpy()
    assert (corners.max(-1) > 0.99).mean() > 0.98
    assert_counts_fit(onp.bincount(corners.argmax(-1)), [0.25, 0.75])


@pytest.mark.parametrize(
    ("form", "matrix"),
    [
        ("cov", COVARIANCE),
        ("precision", onp.linalg.inv(COVARIANCE)),
        ("scale_tril", onp.linalg.cholesky(COVARIANCE)),
    ],
)
def test_multivariate_normal(form, matrix):
    d = mgp.MultivariateNormal(np.array([1, -2]), **{form: matrix.tolist()}, validate_args=True)
    reference = stats.multivariate_normal([1, -2], COVARIANCE)
    samples = d.broadcast_to(2).sample_n(DRAWS).reshape(-1, 2)
    assert_close(d.log_prob(samples), reference.logpdf(samples.asnumpy()))
    assert_close(d.entropy(), reference.entropy())
    along = stats.norm(3, onp.sqrt(2 + 1 - 2 * 0.6))
    assert stats.kstest(samples.asnumpy() @ [1, -1], along.cdf).pvalue > 1e-3


DIVERGENCES = [  # a row of ONE_NUMBER, and the other side in both libraries
    ("Normal", mgp.Normal(0, 3), stats.norm(0, 3)),
    ("Laplace", mgp.Laplace(0, 3), stats.laplace(0, 3)),
    ("Cauchy", mgp.Cauchy(0, 3), stats.cauchy(0, 3)),
    ("Gumbel", mgp.Gumbel(0, 3), stats.gumbel_r(0, 3)),
    ("Uniform", mgp.Uniform(-1, 3), stats.uniform(-1, 4)),
    ("Uniform", mgp.Normal(1, 3), stats.norm(1, 3)),
    ("Uniform", mgp.Gumbel(1, 3), stats.gumbel_r(1, 3)),
    ("Exponential", mgp.Exponential(3), stats.expon(0, 3)),
    ("Exponential", mgp.Normal(1, 3), stats.norm(1, 3)),
    ("Exponential", mgp.Gumbel(1, 3), stats.gumbel_r(1, 3)),
    ("Exponential", mgp.Gamma(2, 3), stats.gamma(2, 0, 3)),
    ("Gamma", mgp.Gamma(2, 3), stats.gamma(2, 0, 3)),
    ("Chi2", mgp.Gamma(2, 3), stats.gamma(2, 0, 3)),
    ("Beta", mgp.Beta(2, 3), stats.beta(2, 3)),
    ("HalfNormal", mgp.HalfNormal(3), stats.halfnorm(0, 3)),
    ("Pareto", mgp.Pareto(2, 1.5), stats.pareto(2, 0, 1.5)),
    ("Poisson", mgp.Poisson(2), stats.poisson(2)),
    ("Bernoulli by logit", mgp.Bernoulli(0.2), stats.bernoulli(0.2)),
    ("Geometric", mgp.Geometric(0.6), stats.geom(0.6, -1)),
    ("Binomial", mgp.Binomial(9, 0.6), stats.binom(9, 0.6)),
    ("Binomial by logit", mgp.Binomial(12, 0.4), stats.binom(12, 0.4)),
]


@pytest.mark.parametrize(("name", "q", "other"), DIVERGENCES, ids=[row[0] for row in DIVERGENCES])
def test_divergences(name, q, other):
    reference = ONE_NUMBER[name][1]

    def gap(x):
        return log_density(reference, x) - log_density(other, x)

    if is_discrete(reference):
        expected = reference.expect(gap)
    else:
        pieces = integrate.tanhsinh(lambda u: gap(reference.ppf(u)), [0, 0.5], [0.5, 1], rtol=1e-7)
        expected = pieces.integral.sum()
    p = build(name, float if "Binomial" in name else np.array)
    assert_close(mgp.kl_divergence(p, q), expected, 1e-4)


def test_divergences_of_vectors():
    alpha = mgp.Dirichlet(np.array([0.7, 2])), mgp.Dirichlet(np.array([2, 3]))
    expected = stats.beta(0.7, 2).expect(lambda x: -stats.beta(2, 3).logpdf(x))
    assert_close(mgp.kl_divergence(*alpha), expected - stats.beta(0.7, 2).entropy())
    p = mgp.MultivariateNormal(np.array([1, -2]), COVARIANCE.tolist())
    q = mgp.MultivariateNormal(np.zeros(2), np.eye(2))
    expected = (3 + 5 - 2 - onp.log(onp.linalg.det(COVARIANCE))) / 2
    assert_close(mgp.kl_divergence(p, q), expected)
    assert mgp.empirical_kl(p, q, DRAWS).item() == pytest.approx(expected, rel=0.05)


@pytest.mark.parametrize(
    ("p", "q"),
    [
        (mgp.Uniform(0, 2), mgp.Uniform(1, 3)),
        (mgp.Pareto(2, 1), mgp.Pareto(2, 2)),
        (mgp.Binomial(3, 0.5), mgp.Binomial(2, 0.5)),
        (mgp.Bernoulli(0.5), mgp.Bernoulli(1)),
    ],
)
def test_a_smaller_support_is_infinitely_far(p, q):
    assert mgp.kl_divergence(p, q) == onp.inf


def test_a_distribution_of_ones_own():
    class Point(mgp.Distribution):
        support = constraint.Positive()
        arg_constraints = {"at": support}  # noqa: RUF012

        def __init__(self, at):
            self.at = at
            super().__init__(0)

        def sample(self, size=None):
            return np.full(size, self.at)

    mgp.register_kl(Point, mgp.Gamma)(lambda p, q: -q.log_prob(p.at))
    assert_close(mgp.kl_divergence(Point(2), mgp.Chi2(3)), -stats.chi2(3).logpdf(2))
    assert_close(mgp.TransformedDistribution(Point(2), mgp.PowerTransform(3)).sample(2), [8, 8])
    for missing in (lambda d: d.sample_n(2), lambda d: d.mean, lambda d: d.broadcast_to(2)):
        with pytest.raises(NotImplementedError, match="Point"):
            missing(Point(2))
    mgp.Distribution.set_default_validate_args(True)
    try:
        with pytest.raises(ValueError, match="> 0"):
            Point(-1)
    finally:
        mgp.Distribution.set_default_validate_args(False)


@pytest.mark.parametrize(
    ("base", "transforms", "reference"),
    [
        (mgp.Normal(0, 0.5), mgp.ExpTransform(), stats.lognorm(0.5)),
        (mgp.Gumbel(0), [mgp.AffineTransform(1, -2)], stats.gumbel_l(1, 2)),
        (mgp.Exponential(), [mgp.PowerTransform(-0.5)], stats.invweibull(2)),
        (mgp.Uniform(), mgp.SigmoidTransform().inv, stats.logistic()),
    ],
)
def test_transformed_distributions(base, transforms, reference):
    d = copy.deepcopy(mgp.TransformedDistribution(base, transforms, validate_args=True))
    points = reference.ppf(LEVELS)
    assert_close(d.log_prob(points), reference.logpdf(points))
    assert_close(d.cdf(points), LEVELS)
    assert_close(d.icdf(LEVELS), points)
    assert stats.kstest(d.sample_n(DRAWS).asnumpy(), reference.cdf).pvalue > 1e-3


def test_independent():
    d = mgp.Independent(mgp.Normal(np.zeros((2, 3)), 2), 1).broadcast_to((4, 2))
    samples = d.sample_n(5)
    assert samples.shape == (5, 4, 2, 3)
    assert_close(d.log_prob(samples), stats.norm(0, 2).logpdf(samples.asnumpy()).sum(-1))


CONSTRAINTS = [  # each with a value inside and one outside
    (constraint.Real(), [onp.inf], [onp.nan]),
    (constraint.Boolean(), [0, 1], [0.5]),
    (constraint.UnitInterval(), [0, 1], [1.5]),
    (constraint.OpenInterval(0, 1), [0.5], [0]),
    (constraint.HalfOpenInterval(0, 1), [0], [1]),
    (constraint.IntegerInterval(0, 2), [0, 2], [0.5]),
    (constraint.IntegerOpenInterval(0, 2), [1], [2]),
    (constraint.IntegerHalfOpenInterval(0, 2), [0], [2]),
    (constraint.Positive(), [0.5], [0]),
    (constraint.NonNegative(), [0], [-1]),
    (constraint.PositiveInteger(), [1], [0]),
    (constraint.NonNegativeInteger(), [0], [0.5]),
    (constraint.LessThan(1), [0.5], [1]),
    (constraint.LessThanEq(1), [1], [2]),
    (constraint.IntegerLessThan(1), [-3], [1]),
    (constraint.IntegerLessThanEq(1), [1], [0.5]),
    (constraint.Simplex(), [0, 1], [-1, 2]),
    (constraint.LowerTriangular(), [[0, 0], [1, -1]], [[1, 1], [0, 1]]),
    (constraint.LowerCholesky(), [[1, 0], [1, 1]], [[1, 0], [1, 0]]),
    (constraint.PositiveDefinite(), [[2, 1], [1, 2]], [[1, 2], [2, 1]]),
    (constraint.Cat([constraint.Real(), constraint.Positive()], 0, [2, 1]), [0, 0, 1], [1, 1, 0]),
    (constraint.Stack([constraint.Real(), constraint.Simplex()], -1), [[5, 1]], [[1, 5]]),
]


@pytest.mark.parametrize(("allowed", "inside", "outside"), CONSTRAINTS)
def test_constraints(allowed, inside, outside):
    check = pickle.loads(pickle.dumps(allowed)).check
    assert check(np.array(inside)).tolist() == inside
    with pytest.raises(ValueError, match="Constraint violated"):
        check(np.array(outside))


def test_a_hybridized_block_validates_at_each_call():
    net = nn.HybridLambda(lambda x: mgp.Normal(0, x, validate_args=True).log_prob(0))
    net.hybridize()
    assert_close(net(np.ones(1)), [stats.norm.logpdf(0)])
    with pytest.raises(ValueError, match="> 0"):
        net(-np.ones(1)).asnumpy()


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: mgp.Normal(np.zeros(3)).sample(4), r"sample_n\(4\)"),
        (lambda: mgp.Normal("0"), "a number or an array"),
        (lambda: mgp.Dirichlet(2.0), "1 or more dimensions"),
        (lambda: mgp.Binomial(2.5, 0.5), "whole number"),
        (lambda: mgp.Geometric(1.5).sample(), "from 0 to 1"),
        (lambda: mgp.MultivariateNormal(np.zeros(3), np.eye(2)), "do not fit"),
        (lambda: mgp.Categorical(2, [0.5, 0.5], validate_args=True).log_prob(2), "<= 1"),
        (lambda: mgp.biject_to(constraint.Simplex()), "register"),
        (lambda: constraint.Stack([constraint.Real()]).check(np.ones(2)), "do not cover"),
    ],
)
def test_mistakes(mistake, message):
    with pytest.raises(MXNetError, match=message):
        mistake()


def exported(function, folder, shape):
    graph, parameters = nn.HybridLambda(function).export(folder / "net", inputs=shape)
    return gluon.SymbolBlock.imports(graph, "data", parameters)


@pytest.mark.parametrize(
    "name",
    [
        "Gumbel",
        "Laplace",
        "StudentT",
        "Beta",
        "Weibull",
        "Bernoulli",
        "Binomial",
        "NegativeBinomial",
    ],
)
def test_samplers_are_exported(name, tmp_path):
    arguments, reference = ONE_NUMBER[name]
    parameter, value = list(arguments.items())[-1]
    sampler = exported(lambda x: build(name, float, **{parameter: x}).sample(), tmp_path, (3,))
    samples = sampler(np.full(DRAWS, value))
    below = int((samples <= reference.median()).sum())
    assert stats.binomtest(below, DRAWS, reference.cdf(reference.median())).pvalue > 1e-3
    assert samples.std().item() == pytest.approx(reference.std(), rel=0.1)


@pytest.mark.parametrize(
    ("choose", "total"),
    [
        (lambda x: mgp.OneHotCategorical(3, x).sample(), 1),
        (lambda x: mgp.Multinomial(3, x, total_count=5).sample(), 5),
    ],
)
def test_choices_are_exported(choose, total, tmp_path):
    samples = exported(choose, tmp_path, (2, 3))(np.array([CHANCES[0].tolist()] * DRAWS)).asnumpy()
    assert (samples.sum(1) == total).all()
    assert_counts_fit(samples.sum(0, "float64"), CHANCES[0])


def test_digamma_is_exported(tmp_path):
    entropy = exported(lambda x: mgp.Gamma(x).entropy(), tmp_path, (2,))
    assert_close(entropy(np.array([0.5, 1, 7])), stats.gamma([0.5, 1, 7]).entropy())


def test_trials_that_vary_are_not_exported(tmp_path):
    with pytest.raises(MXNetError, match="its n is an array"):
        exported(lambda x: mgp.Binomial(x, 0.5).sample(), tmp_path, (2,))


@pytest.mark.parametrize(
    "path",
    [
        "distributions.studentT:StudentT",
        "distributions.constraint:Simplex",
        "distributions.utils:sum_right_most",
        "distributions.divergence:register_kl",
        "transformation.domain_map:biject_to",
        "block.stochastic_block:StochasticBlock",
    ],
)
def test_module_paths(path):
    module, name = path.split(":")
    assert callable(getattr(importlib.import_module(f"mxnet.gluon.probability.{module}"), name))
