"""The samplers' shapes, dtypes and errors, and the densities. ``tests/numpy/test_random.py`` and
``tests/ndarray/test_random.py`` check what is drawn."""

import mxnet as mx
import numpy as onp
from mxnet import autograd, nd, np, npx
from mxnet.numpy import random

from tests.parity.kit import BOTH, Cases, integers, leaves, normal, uniform

cases = Cases(dialects=BOTH, hybrid=False)
MODERN = {"dialects": ("2.0",)}
ONE = ("exponential", "rayleigh", "weibull", "pareto", "power", "chisquare")
TWO = ("uniform", "normal", "lognormal", "logistic", "gumbel", "gamma", "beta")


def blanked(function):
    """Zeros in place of the samples, unless they are not finite."""
    return lambda *xs: {path: x * 0 for path, x in leaves(function(*xs)).items()}


def sampling(name, function, *inputs, **options):
    cases.function(name, blanked(function), *inputs, **options)


def one_parameter(a):
    samplers = [getattr(random, name) for name in ONE]
    return [(sample(2), sample(2, 3), sample(a), sample(a, (2, 3))) for sample in samplers]


def two_parameters(names):
    def forms(a, b):
        samplers = [getattr(random, name) for name in names]
        return [(sample(1, 2, 2), sample(a, b), sample(a, 3, (2, 3))) for sample in samplers]

    return forms


sampling("one_parameter", one_parameter, uniform(1, 2, 3, dtype="float64"))
sampling("two_parameters", two_parameters(TWO[:-1]), uniform(1, 2, 3), uniform(2, 3, 2, 1))
sampling(
    "beta",
    lambda a: (random.beta(a, a), random.beta(1, 2, 2), random.beta(a, 2, (2, 3), "float64")),
    uniform(1, 2, 3),
)
sampling(
    "two_parameters/2.0",
    two_parameters(("laplace", "f")),
    uniform(1, 2, 3),
    uniform(2, 3, 3),
    **MODERN,
)
sampling(
    "dtypes",
    lambda: [
        (
            random.uniform(size=2, dtype=dtype),
            random.normal(0, 1, 2, dtype),
            random.gamma(2, 1, 2, dtype),
            random.rand(2, dtype=dtype),
            random.randn(2, 1, dtype=dtype),
        )
        for dtype in ("float16", "float64")
    ],
)
sampling(
    "sizes",
    lambda: (
        random.uniform(),
        random.normal(size=()),
        random.uniform(size=(0, 2)),
        random.rand(),
        random.randn(),
        random.normal(size=[2, 1]),
    ),
)
sampling(
    "randint",
    lambda: (
        random.randint(3),
        random.randint(-2, 3, (2, 3)),
        random.randint(0, 3, 2, "int32"),
        random.randint(5, size=0),
    ),
    hybrid=True,
)
sampling(
    "choice",
    lambda a, p: (
        random.choice(5),
        random.choice(5, (2, 2), False),
        random.choice(a, 6),
        random.choice(a),
        random.choice(4, 7, p=p),
        random.choice(a, 2, False, p),
    ),
    integers(0, 9, 4),
    onp.float32([0.1, 0.2, 0.3, 0.4]),
    hybrid=True,
)
sampling(
    "multinomial",
    lambda p: (
        random.multinomial(5, [0.2, 0.8]),
        random.multinomial(5, p, 2),
        random.multinomial(0, p, (2, 1)),
    ),
    onp.float32([0.25, 0.25, 0.5]),
    hybrid=True,
)
sampling(
    "multivariate_normal",
    lambda mean, cov: (
        random.multivariate_normal(mean[0], cov),
        random.multivariate_normal(mean, cov, 4),
    ),
    normal(3, 2),
    onp.float32([[2, 1], [1, 2]]),
)
sampling(
    "npx",
    lambda p: (
        npx.random.bernoulli(0.5),
        npx.random.bernoulli(p, size=(2, 3), dtype="int32"),
        npx.random.bernoulli(logit=p),
        npx.random.normal_n(p, 1, 2),
        npx.random.uniform_n(0, p, (1, 2)),
        npx.random.uniform_n(batch_shape=(3,)),
    ),
    uniform(0, 1, 3),
    hybrid=True,
)
sampling(
    "npx/2.0",
    lambda n, p: (
        npx.random.categorical(p),
        npx.random.categorical(p[0]),
        npx.random.categorical(p, 3, True),
        npx.random.multinomial(n, p),
        npx.random.multinomial(n, p, shape=(3,)),
    ),
    onp.float32([5, 6]),
    onp.float32([[0.2, 0.8], [0.5, 0.5]]),
    **MODERN,
)
sampling(
    "npx/poisson",
    lambda lam: (npx.scalar_poisson(3, (2, 2)), npx.tensor_poisson(lam, 3, "float64")),
    uniform(1, 2, 2),
    **MODERN,
)


def zipfian(true_classes):
    sampled, expected_true, expected_sampled = nd.contrib.rand_zipfian(true_classes, 4, 1000)
    return sampled * 0, expected_true, expected_sampled * 0


cases.function("nd/zipfian", zipfian, integers(0, 1000, 3, 1), frontend="nd")


def under_float64(hybridize):
    npx.set_np(dtype=True)
    try:
        samples = [getattr(random, name)(1, size=2) for name in (*ONE, *TWO[:-1], "laplace")]
        return [str(x.dtype) for x in (*samples, random.beta(1, 1), npx.random.bernoulli(0.5))]
    finally:
        npx.set_np()


def reached_by_gradients(namespace, names):
    def script(hybridize, a, b):
        reached = {}
        for name in names:
            a.attach_grad()
            with autograd.record():
                x = getattr(namespace, name)(*(a, b)[: 2 if name in BOTH_ARRAYS else 1])
            x.backward()
            reached[name] = a.grad != 0
        return reached

    return script


BOTH_ARRAYS = ("uniform", "normal", "f")
PARAMETERS = uniform(1, 2, 2), uniform(3, 4, 2)
cases.script("default_float64", under_float64, **MODERN)
cases.script("gradients", reached_by_gradients(random, ONE + TWO[:-1]), *PARAMETERS)
cases.script("gradients/2.0", reached_by_gradients(random, ("laplace", "f")), *PARAMETERS, **MODERN)
cases.script(
    "nd/gradients",
    reached_by_gradients(nd.random, ("uniform", "normal", "exponential", "poisson")),
    *PARAMETERS,
    frontend="nd",
)

CLASSIC = {
    "uniform": 2,
    "normal": 2,
    "gamma": 2,
    "exponential": 1,
    "poisson": 1,
    "negative_binomial": 2,
    "generalized_negative_binomial": 2,
}


def classic_forms(name, count):
    def forms(*arrays):
        sampler, numbers = getattr(nd.random, name), (1, 1)[:count]
        *arrays, like = *arrays[:count], arrays[-1]
        results = [
            sampler(*numbers),
            getattr(nd, f"random_{name}")(*numbers, (2, 3), mx.cpu(), "float64"),
            sampler(*arrays, shape=(2, 3)),
            getattr(nd, f"sample_{name}")(*arrays, (2, 3)),
        ]
        return (
            results if name == "binomial" else [*results, getattr(nd.random, f"{name}_like")(like)]
        )

    return forms


INPUTS = onp.ones(2, "float32"), onp.ones(2, "float32"), normal(2, 3, dtype="float64")
for name, count in CLASSIC.items():
    sampling(f"nd/{name}", classic_forms(name, count), *INPUTS, frontend="nd")
sampling("nd/binomial", classic_forms("binomial", 2), *INPUTS, frontend="nd", **MODERN)
sampling(
    "nd/others",
    lambda x: (
        nd.uniform(shape=2),
        nd.normal(0, 1, (2, 1)),
        nd.shuffle(x),
        nd.random.shuffle(x),
        nd.random.randn(2, 3, loc=1),
        nd.random.randint(0, 5),
        nd.random_randint(0, 5, 2, dtype="int64"),
        mx.random.uniform(out=x.copy()),
        mx.random.normal(shape=2, dtype="float16"),
        nd.sample_normal(x, x * x),
    ),
    normal(3, 2, dtype="float64"),
    frontend="nd",
)
CHANCES = onp.float32([[0.2, 0.8], [0.5, 0.5], [0.9, 0.1]])
sampling(
    "nd/multinomial/1.9",
    lambda p: (
        nd.random.multinomial(p),
        nd.random.multinomial(p[0]),
        nd.random.multinomial(p, 1),
        nd.random.multinomial(p[0], 2),
        nd.sample_multinomial(p, (2, 2), True, "float32"),
    ),
    CHANCES,
    frontend="nd",
    dialects=("1.9",),
)
sampling(
    "nd/multinomial/2.0",
    lambda n, p: (
        nd.random.multinomial(n, p),
        nd.sample_multinomial(n, p),
        nd.random.categorical(p, 2, True),
        nd.sample_categorical(p),
    ),
    onp.float32([5, 6, 0]),
    CHANCES,
    frontend="nd",
    **MODERN,
)

for name, function in {
    "normal": lambda: random.normal(0, -1),
    "lognormal": lambda: random.lognormal(0, -1),
    "exponential": lambda: random.exponential(-1),
    "gumbel": lambda: random.gumbel(0, -1),
    "gamma": lambda: random.gamma(1, 0, 2),
    "beta": lambda: random.beta(-1, 2, 2),
    "chisquare": lambda: random.chisquare(0),
    "pareto": lambda: random.pareto(0),
    "power": lambda: random.power(0),
    "weibull": lambda: random.weibull(-1),
    "size": lambda: random.uniform(np.ones(2), 3, 3),
    "randint/dtype": lambda: random.randint(0, 5, 2, "float32"),
    "multinomial/sum": lambda: random.multinomial(9, [0.7, 0.7, 0.1]),
    "multinomial/matrix": lambda: random.multinomial(9, [[0.5, 0.5]]),
    "bernoulli/neither": npx.random.bernoulli,
    "bernoulli/both": lambda: npx.random.bernoulli(0.5, 0.5),
    "bernoulli/range": lambda: npx.random.bernoulli(1.5),
    "seed": lambda: mx.random.seed(1.5),
    "nd/uniform": lambda: nd.random.uniform(2, 1),
    "nd/uniform/text": lambda: nd.random.uniform("a"),
    "nd/uniform/integers": lambda: nd.random.uniform(dtype="int32"),
    "nd/uniform/out": lambda: nd.random.uniform(shape=3, out=nd.random.uniform(shape=2)),
    "nd/normal": lambda: nd.random.normal(0, 0),
    "nd/gamma": lambda: nd.random.gamma(0, 1),
    "nd/poisson": lambda: nd.random.poisson(-1),
    "nd/negative_binomial": lambda: nd.random.negative_binomial(2.5, 0.5),
}.items():
    cases.error(f"error/{name}", function)


def density(name, *inputs, **options):
    def both_forms(*arrays):
        pdf = getattr(nd, f"random_pdf_{name}")
        return pdf(*arrays), pdf(*arrays, is_log=True)

    cases.function(
        f"pdf/{name}",
        both_forms,
        *inputs,
        frontend="nd",
        **{"grad": True, "hybrid": True, "tolerance": 1e-4, **options},
    )


COUNTS, RATE = integers(0, 6, 2, 3, dtype="float32"), uniform(1, 3, 2)
density("uniform", uniform(1, 2, 2, 3), uniform(0, 1, 2), uniform(2, 3, 2))
density("normal", normal(2, 3, 2), normal(2), RATE)
density("gamma", uniform(0.5, 3, 2, 3), RATE, RATE)
density("exponential", uniform(0.5, 3, 2), RATE)
density("poisson", COUNTS, RATE, grad=(1,))
density("negative_binomial", COUNTS, RATE, uniform(0.2, 0.8, 2), grad=(1, 2))
density("generalized_negative_binomial", COUNTS, RATE, uniform(0.2, 0.8, 2), grad=(1, 2))
density("dirichlet", uniform(0.2, 0.5, 2, 4, 3), uniform(1, 3, 2, 3))
cases.error("error/pdf", nd.random_pdf_exponential, normal(3, 2), RATE, frontend="nd")
