"""``gluon.probability``. Where MXNet errs, ``tests/gluon/test_probability.py`` asks SciPy."""

import numpy as onp
from mxnet import gluon, np, npx

from tests.parity.kit import Cases, normal, uniform

mgp = getattr(gluon, "probability", None)  # 1.9 has none
cases = Cases(tolerance=2e-5, smooth=False)
POSITIVE = uniform(0.5, 2, 2, 3), uniform(2.2, 4, 2, 3), uniform(0.1, 0.9, 2, 3)
COUNTS = onp.array([[0, 1, 3], [2, 0, 2]], "float32")


def answers(distribution, names, value, level=None):
    arguments = {"log_prob": [value], "cdf": [value], "icdf": [level], "entropy": []}
    found = {name: getattr(distribution, name) for name in names.split()}
    # MXNet loses the gradient of a result that is one of the inputs, or occurs twice.
    return {k: x(*arguments[k]) if k in arguments else 1 * x for k, x in found.items()}


def on_the_line(a, b, u):
    whole = "log_prob cdf icdf entropy mean variance"
    return [
        *(answers(kind(a, b), whole, 3 * u, u) for kind in (mgp.Normal, mgp.Laplace, mgp.Gumbel)),
        answers(mgp.Cauchy(a, b), "log_prob cdf icdf entropy", 3 * u, u),
        answers(mgp.Uniform(a, b), "cdf icdf entropy", a + u / 5, u),
        answers(mgp.StudentT(b, a, u), "log_prob entropy mean variance", 3 * u),
    ]


def above_zero(a, b, u):
    moments = "log_prob entropy mean variance"
    return [
        answers(mgp.Exponential(a), f"{moments} cdf icdf", b, u),
        answers(mgp.Weibull(b, a), f"{moments} cdf icdf", u, u),
        answers(mgp.Pareto(b + 1, a), f"{moments} cdf icdf", b, u),
        answers(mgp.HalfNormal(a), "log_prob cdf icdf mean variance", b, u),
        answers(mgp.HalfCauchy(a), "log_prob cdf icdf entropy", b, u),
        answers(mgp.FisherSnedecor(a, b + 3), "log_prob mean variance", u),
        *(answers(d, moments, u) for d in (mgp.Gamma(a, b), mgp.Chi2(a), mgp.Beta(a, b))),
    ]


def trials(a, b, u, k):
    results = [answers(mgp.Poisson(a), "log_prob mean variance", k)]
    for chance in ({"prob": u}, {"logit": a - 1}):
        shown = "log_prob mean variance prob logit"
        results += [
            answers(mgp.Bernoulli(**chance), f"{shown} entropy", np.minimum(k, 1)),
            answers(mgp.Geometric(**chance), f"{shown} entropy", k),
            answers(mgp.Binomial(4, **chance), shown, k),
            answers(mgp.NegativeBinomial(b, **chance), "log_prob prob logit", k),
            answers(mgp.RelaxedBernoulli(0.7, **chance), "log_prob prob", b / 5),
        ]
    return results


def classes(a, b, u, k):
    point, index = npx.softmax(u), k[:, 0]
    results = [answers(mgp.Dirichlet(b), "log_prob entropy mean variance", point)]
    for chance in ({"prob": npx.softmax(a)}, {"logit": npx.log_softmax(a)}):
        one_hot = mgp.OneHotCategorical(3, **chance)
        results += [
            answers(mgp.Categorical(3, **chance), "log_prob prob logit", index),
            answers(one_hot, "log_prob mean variance", npx.one_hot(index, 3)),
            answers(mgp.Multinomial(3, total_count=4, **chance), "log_prob mean variance", k),
            mgp.Multinomial(3, **chance).log_prob(k),
            mgp.RelaxedOneHotCategorical(0.7, 3, **chance).log_prob(point),
        ]
    return results


def gaussian_vectors(loc, root, value):
    square = np.matmul(root, np.swapaxes(root, -1, -2)) + np.eye(3)
    forms = {"cov": square, "precision": square, "scale_tril": np.linalg.cholesky(square)}
    normals = [mgp.MultivariateNormal(loc, **{name: x}) for name, x in forms.items()]
    shown = "log_prob entropy mean variance cov precision scale_tril"
    return [answers(d, shown, value) for d in normals]


def divergences(a, b, u):
    of_two = mgp.Normal, mgp.Laplace, mgp.Cauchy, mgp.Gumbel, mgp.Gamma, mgp.Beta
    of_one = mgp.Exponential, mgp.Poisson, mgp.HalfNormal, mgp.Dirichlet
    pairs = [
        *((kind(a, u), kind(u, b)) for kind in of_two),
        *((kind(a), kind(b)) for kind in of_one),
        *((kind(u), kind(b / 5)) for kind in (mgp.Bernoulli, mgp.Geometric)),
        *(
            (kind(3, npx.softmax(a)), kind(3, npx.softmax(b)))
            for kind in (mgp.Categorical, mgp.OneHotCategorical)
        ),
        *((mgp.Uniform(a, b), kind(u, b)) for kind in (mgp.Normal, mgp.Gumbel)),
        *((mgp.Exponential(a), kind(u, b)) for kind in (mgp.Normal, mgp.Gumbel, mgp.Gamma)),
        (mgp.Binomial(5, u), mgp.Binomial(5, b / 5)),
        (mgp.Uniform(a, b), mgp.Uniform(-u, b + u)),
        (mgp.Pareto(a, b), mgp.Pareto(b, u)),
    ]
    return [mgp.kl_divergence(p, q) for p, q in pairs]


def transformed(a, b, u):
    chain = [mgp.ExpTransform(), mgp.PowerTransform(a), mgp.AffineTransform(b, -2)]
    whole = mgp.ComposeTransform([*chain, mgp.AffineTransform(0, 3, event_dim=1)])
    sets = mgp.constraint
    onto = sets.Positive(), sets.GreaterThan(a), sets.LessThan(2), sets.Interval(a, b)
    return [
        answers(mgp.TransformedDistribution(mgp.Normal(u, a), chain), "log_prob cdf icdf", u, u),
        mgp.TransformedDistribution(mgp.Normal(a, b), mgp.SigmoidTransform()).log_prob(u),
        answers(mgp.Independent(mgp.Normal(a, b), 1), "log_prob entropy mean", u),
        (whole(u), whole.inv(u), whole.log_det_jacobian(u, whole(u))),
        [mgp.biject_to(constraint)(u) for constraint in onto],
    ]


def shapes_and_dtypes(a):
    p = npx.softmax(a)
    of_two = "Normal Laplace Cauchy Gumbel Uniform Gamma Beta FisherSnedecor Weibull Pareto"
    of_one = "Exponential Chi2 HalfNormal HalfCauchy Poisson Geometric Dirichlet"
    made = [
        *(getattr(mgp, name)(p, p + 1) for name in of_two.split()),
        *(getattr(mgp, name)(p) for name in of_one.split()),
        *(kind(3, p) for kind in (mgp.Categorical, mgp.OneHotCategorical, mgp.Multinomial)),
        mgp.Binomial(3, p),
        mgp.NegativeBinomial(p + 1, p),
    ]
    results = {}
    for d in made:
        samples = d.sample(), d.sample_n(4)
        facts = [(x.shape, str(x.dtype)) for x in samples], d.has_grad, d.event_dim
        results[type(d).__name__] = str((*facts, sorted(d.arg_constraints)))
    return results, mgp.Categorical(3, p).enumerate_support()


for function in (on_the_line, above_zero, divergences, transformed):
    cases.function(function.__name__, function, *POSITIVE, grad=True)
for function in (trials, classes):
    cases.function(function.__name__, function, *POSITIVE, COUNTS, grad=(0, 1, 2))
cases.function("vectors", gaussian_vectors, normal(2, 3), normal(2, 3, 3), normal(2, 3), grad=True)
cases.function("shapes", shapes_and_dtypes, normal(3, dtype="float64"), hybrid=False)
cases.error("bad parameter", lambda x: mgp.Normal(x, -x, validate_args=True).scale, POSITIVE[0])
cases.error("bad value", lambda x: mgp.Beta(x, x, validate_args=True).log_prob(-x), POSITIVE[0])
cases.error("bad size", lambda x: mgp.Normal(x, x).sample(4), POSITIVE[0])
cases.error("prob and logit", lambda x: mgp.Bernoulli(x, x), POSITIVE[2])
cases.error("no formula", lambda x: mgp.kl_divergence(mgp.Normal(x), mgp.Gamma(x)), POSITIVE[0])
