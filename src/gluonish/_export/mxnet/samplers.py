"""Rules for samplers, in those of MXNet's that take their shape from an input."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from gluonish._core.ir.registry import Op
from gluonish._export.mxnet.builder import Builder, broadcast, known
from gluonish._export.mxnet.primitives import position
from gluonish._export.mxnet.rules import Types, rule
from gluonish._export.tensor import Tensor
from gluonish._ops import choosing, sampling

_MARGIN = 2.0**-24  # keeps uniform samples from 0 and 1, for the sake of their logarithms


class _Noise:
    """Standard samples of one shape and dtype."""

    def __init__(self, b: Builder, shape: Any, dtype: Any) -> None:
        self._b, self.shape, self.dtype = b, shape, dtype

    def draw(self, op: str, *parameters: Any) -> Tensor:
        """One sample for each element of the parameters, once they are broadcast."""
        b, shape = self._b, self.shape
        inputs = [
            broadcast(b.aligned(b.tensor(x, self.dtype), len(shape)), shape) for x in parameters
        ]
        attrs = {"dtype": np.dtype(self.dtype).name} if op.startswith("_sample") else {}
        return b.call(op, inputs, shape, self.dtype, **attrs)

    def uniform(self) -> Tensor:
        return self.draw("_random_uniform_like", known(0, self.dtype))

    def exponential(self) -> Tensor:
        inside = self._b.unary("clip", self.uniform(), a_min=_MARGIN, a_max=1 - _MARGIN)
        return self._b.unary("negative", self._b.unary("log", inside))

    def gamma(self, shape: Any) -> Tensor:
        return self._b.unary("BlockGrad", self.draw("_sample_gamma", shape, 1))


def _sampler(op: Op, *, has_gradient: bool = True) -> Callable[[Callable[..., Tensor]], Any]:
    """Register ``formula(b, noise, *parameters)`` as the rule of a sampler."""

    def register(formula: Callable[..., Tensor]) -> Any:
        @rule(op)
        def translate(
            b: Builder, out: Types, *given: Any, rules: str = "np", **shaping: Any
        ) -> Any:
            shape, dtype = out[0].shape, out[0].dtype if out[0].is_float else np.float32
            parameters = [b.tensor(x, dtype) for x in given]
            if rules == "nd":
                added = (1,) * (len(shape) - max(x.ndim for x in parameters))
                parameters = [b.reshape(x, x.shape + added) for x in parameters]
            sample = b.cast(formula(b, _Noise(b, shape, dtype), *parameters), out[0].dtype)
            return sample if has_gradient and rules != "nd" else b.unary("BlockGrad", sample)

        return formula

    return register


def _moved(b: Builder, standard: Tensor, loc: Tensor, scale: Tensor) -> Tensor:
    return b.binary("add", b.binary("mul", standard, scale), loc)


@_sampler(sampling.normal)
def _normal(b: Builder, noise: _Noise, loc: Tensor, scale: Tensor) -> Tensor:
    return _moved(b, noise.draw("_random_normal_like", known(0, noise.dtype)), loc, scale)


@_sampler(sampling.uniform, has_gradient=False)
def _uniform(b: Builder, noise: _Noise, low: Tensor, high: Tensor) -> Tensor:
    return _moved(b, noise.uniform(), low, b.binary("sub", high, low))


@_sampler(sampling.exponential)
def _exponential(b: Builder, noise: _Noise, scale: Tensor) -> Tensor:
    return b.binary("mul", noise.exponential(), scale)


@_sampler(sampling.gumbel)
def _gumbel(b: Builder, noise: _Noise, loc: Tensor, scale: Tensor) -> Tensor:
    return _moved(b, b.unary("negative", b.unary("log", noise.exponential())), loc, scale)


@_sampler(sampling.logistic)
def _logistic(b: Builder, noise: _Noise, loc: Tensor, scale: Tensor) -> Tensor:
    odds = b.binary("div", noise.exponential(), noise.exponential())
    return _moved(b, b.unary("log", odds), loc, scale)


@_sampler(sampling.laplace, has_gradient=False)
def _laplace(b: Builder, noise: _Noise, loc: Tensor, scale: Tensor) -> Tensor:
    return _moved(b, b.binary("sub", noise.exponential(), noise.exponential()), loc, scale)


@_sampler(sampling.gamma)
def _gamma(b: Builder, noise: _Noise, shape: Tensor, scale: Tensor) -> Tensor:
    return b.binary("mul", noise.gamma(shape), scale)


@_sampler(sampling.chisquare)
def _chisquare(b: Builder, noise: _Noise, df: Tensor) -> Tensor:
    return b.binary("mul", noise.gamma(b.binary("div", df, 2)), 2)


@_sampler(sampling.beta)
def _beta(b: Builder, noise: _Noise, alpha: Tensor, beta: Tensor) -> Tensor:
    part = noise.gamma(alpha)
    return b.binary("div", part, b.binary("add", part, noise.gamma(beta)))


@_sampler(sampling.bernoulli, has_gradient=False)
def _bernoulli(b: Builder, noise: _Noise, prob: Tensor) -> Tensor:
    return b.binary("lt", noise.uniform(), prob)


@_sampler(sampling.poisson, has_gradient=False)
def _poisson(b: Builder, noise: _Noise, lam: Tensor) -> Tensor:
    return noise.draw("_sample_poisson", lam)


@_sampler(sampling.negative_binomial, has_gradient=False)
def _negative_binomial(b: Builder, noise: _Noise, k: Tensor, p: Tensor) -> Tensor:
    odds = b.binary("div", b.binary("sub", 1, p), p)
    return noise.draw("_sample_poisson", b.binary("mul", noise.gamma(k), odds))


@rule(choosing.categorical)
def _categorical(
    b: Builder, out: Types, weights: Tensor, *, shape: Any, get_prob: bool, dtype: Any
) -> Tensor | None:
    """The first of the classes' exponential clocks to ring."""
    if get_prob:
        return None
    *rows, classes = weights.shape
    rates = b.reshape(b.cast(weights, np.float32), (*rows, *[1] * len(shape), classes))
    waits = _Noise(b, (*rows, *shape, classes), np.float32).exponential()
    return position("argmax", b, out[0], b.binary("div", rates, waits), axes=[waits.ndim - 1])
