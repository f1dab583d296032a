"""Fit probabilistic models, and report what they learnt."""

import sys

import mxnet as mx
import numpy as np
import report
from mxfusion import Model, Variable
from mxfusion.common import config
from mxfusion.components.distributions import Normal
from mxfusion.components.distributions.gp.kernels import RBF, Matern52
from mxfusion.components.functions import MXFusionGluonFunction
from mxfusion.components.variables import PositiveTransformation
from mxfusion.inference import (
    MAP,
    GradBasedInference,
    ModulePredictionAlgorithm,
    StochasticVariationalInference,
    TransferInference,
    create_Gaussian_meanfield,
)
from mxfusion.modules.gp_modules import GPRegression, SparseGPRegression, SVGPRegression
from mxnet.gluon import nn

config.DEFAULT_DTYPE = "float64"
rng = np.random.default_rng(0)
inputs = rng.uniform(-3, 3, (200, 1))
X = mx.nd.array(inputs, dtype="float64")
Y = mx.nd.array(np.sin(inputs) + rng.normal(0, 0.1, inputs.shape), dtype="float64")
GRID = mx.nd.array(np.linspace(-3, 3, 12)[:, None], dtype="float64")


def regression():
    m = Model()
    m.N = Variable()
    m.X = Variable(shape=(m.N, 1))
    m.noise = Variable(shape=(1,), transformation=PositiveTransformation(), initial_value=0.1)
    return m


def gaussian_process(kind, kernel, is_sparse):
    m = regression()
    more = {"inducing_inputs": Variable(shape=GRID.shape, initial_value=GRID)} if is_sparse else {}
    m.Y = kind.define_variable(X=m.X, kernel=kernel, noise_var=m.noise, shape=(m.N, 1), **more)
    fitted = GradBasedInference(MAP(model=m, observed=[m.X, m.Y]))
    fitted.initialize(X=X.shape, Y=Y.shape)
    if kind is SVGPRegression:  # these would start at random
        posterior = m.Y.factor._extra_graphs[0]
        for variable in (posterior.qU_mean, posterior.qU_cov_W, posterior.qU_cov_diag):
            fitted.params[variable] = mx.nd.ones_like(fitted.params[variable]) / 10
    fitted.run(X=X, Y=Y, max_iter=100, learning_rate=0.05)
    prediction = ModulePredictionAlgorithm(model=m, observed=[m.X], target_variables=[m.Y])
    return [fitted.params[m.noise], TransferInference(prediction, fitted.params).run(X=GRID)[0]]


def bayesian_net():
    """The root mean square error of the net whose weights are the posterior's means."""
    net = nn.HybridSequential(prefix="net_")
    with net.name_scope():
        net.add(nn.Dense(16, "tanh", in_units=1), nn.Dense(1, in_units=16))
    net.cast("float64")
    net.initialize(mx.init.Xavier())
    m = regression()
    m.f = MXFusionGluonFunction(net, num_outputs=1, broadcastable=False)
    m.mean = m.f(m.X)
    weights = m.mean.factor.parameters
    for weight in weights.values():
        ones = mx.nd.ones(weight.shape, dtype="float64")
        weight.set_prior(Normal(mean=0 * ones, variance=ones))
    m.Y = Normal.define_variable(mean=m.mean, variance=0.01 * mx.nd.ones_like(Y), shape=(m.N, 1))
    q = create_Gaussian_meanfield(model=m, observed=[m.X, m.Y])
    fitted = GradBasedInference(StochasticVariationalInference(3, m, q, [m.X, m.Y]))
    fitted.initialize(X=X.shape, Y=Y.shape)
    start = {name: x.data().copy() for name, x in net.collect_params().items()}
    for name, weight in weights.items():
        fitted.params[q[weight].factor.mean] = start[name]
        fitted.params[q[weight].factor.variance] = mx.nd.ones_like(start[name]) * 1e-6
    fitted.run(X=X, Y=Y, max_iter=150, learning_rate=0.03)
    learnt = [fitted.params[q[weights[name]].factor.mean].asnumpy() for name in start]
    outputs = np.tanh(inputs @ learnt[0].T + learnt[1]) @ learnt[2].T + learnt[3]
    return np.sqrt(np.mean((outputs - Y.asnumpy()) ** 2))


mx.random.seed(0)
if sys.argv[1] == "Gaussian processes":
    kinds = [
        (GPRegression, RBF, False),
        (SparseGPRegression, Matern52, True),
        (SVGPRegression, RBF, True),
    ]
    result = [gaussian_process(kind, kernel(1), is_sparse) for kind, kernel, is_sparse in kinds]
else:
    result = bayesian_net()
report.value(sys.argv[1], result)
