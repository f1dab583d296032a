"""Ask each distribution all that it can tell: ``distributions.py NAME...``."""

import contextlib
import sys

import mxnet as mx
import numpy as np
import report
from _estimators import SAMPLES
from gluonts.mx import distribution as d
from gluonts.mx.distribution.box_cox_transform import InverseBoxCoxTransformOutput
from gluonts.mx.distribution.isqf import ISQFOutput
from mxnet import nd

FRACTIONS, COUNTS, SHARES = [0.2, 0.7], [0, 2], [[0.2, 0.3, 0.5], [0.6, 0.3, 0.1]]
DISTRIBUTIONS = {  # name: (what projects features to it, two observations)
    "Gaussian": (d.GaussianOutput(), FRACTIONS),
    "Laplace": (d.LaplaceOutput(), FRACTIONS),
    "uniform": (d.UniformOutput(), FRACTIONS),
    "gamma": (d.GammaOutput(), FRACTIONS),
    "beta": (d.BetaOutput(), FRACTIONS),
    "inflated beta": (d.ZeroAndOneInflatedBetaOutput(), [0, 0.7]),
    "logit-normal": (d.LogitNormalOutput(), FRACTIONS),
    "generalized Pareto": (d.GenParetoOutput(), FRACTIONS),
    "Poisson": (d.PoissonOutput(), COUNTS),
    "inflated negative binomial": (d.ZeroInflatedNegativeBinomialOutput(), COUNTS),
    "categorical": (d.CategoricalOutput(3), COUNTS),
    "binned": (d.BinnedOutput(nd.array([0.0, 0.5, 1.0])), FRACTIONS),
    "mixture": (d.MixtureDistributionOutput([d.GaussianOutput(), d.LaplaceOutput()]), FRACTIONS),
    "spline quantiles": (ISQFOutput(2, [0.1, 0.5, 0.9]), FRACTIONS),
    "Box-Cox": (
        d.TransformedDistributionOutput(d.GaussianOutput(), [InverseBoxCoxTransformOutput()]),
        FRACTIONS,
    ),
    "Dirichlet": (d.DirichletOutput(3), SHARES),
    "Dirichlet-multinomial": (d.DirichletMultinomialOutput(3, 4), [[1, 0, 3], [2, 1, 1]]),
    "multivariate Gaussian": (d.MultivariateGaussianOutput(3), SHARES),
}
QUESTIONS = {
    "mean": lambda distribution, observed: distribution.mean,
    "variance": lambda distribution, observed: distribution.variance,
    "cdf": lambda distribution, observed: distribution.cdf(observed),
    "quantile": lambda distribution, observed: distribution.quantile(nd.array([0.3, 0.8])),
}


def examine(name):
    output, observed = DISTRIBUTIONS[name]
    random, observed = np.random.RandomState(0), nd.array(observed)
    features, project = nd.array(random.normal(size=(2, 4))), output.get_args_proj()
    project.initialize()
    project(features)
    for parameter in project.collect_params().values():
        if parameter.grad_req != "null":
            parameter.set_data(nd.array(random.normal(0, 0.3, parameter.shape)))
    features.attach_grad()
    with mx.autograd.record():
        distribution = output.distribution(project(features))
        loss = distribution.loss(observed)
    loss.backward()
    answers = {"loss": loss, "gradient": features.grad}
    for question, ask in QUESTIONS.items():
        with contextlib.suppress(NotImplementedError):
            answers[question] = ask(distribution, observed)
    report.value(name, answers)
    mx.random.seed(0)
    report.value(f"{name}: samples", distribution.sample(SAMPLES).reshape(SAMPLES, -1))


for name in sys.argv[1:]:
    with report.case(name):
        examine(name)
