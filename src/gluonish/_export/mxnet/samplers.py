"""Rules for samplers, in those of MXNet's that take their shape from an input."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from gluonish._core.ir.array_type import Shape
from gluonish._core.ir.registry import Op
from gluonish._export.errors import InexpressibleError
from gluonish._export.mxnet.builder import FLOAT32, Builder, broadcast, known
from gluonish._export.mxnet.primitives import position
from gluonish._export.mxnet.rules import Types, rule
from gluonish._export.tensor import Tensor
from gluonish._ops import choosing, sampling

_MOST_TRIALS = 4096  # MXNet has no binomial sampler, so memory grows with their number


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
        margin = float(np.finfo(self.dtype).epsneg)  # so that logarithms of it stay finite
        inside = self._b.unary("clip", self.uniform(), a_min=margin, a_max=1 - margin)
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


def _trials(n: Tensor) -> int:
    """The number of trials, each of which the graph makes."""
    if n.number is None or n.number > _MOST_TRIALS:
        raise InexpressibleError(f"its n is an array, or above {_MOST_TRIALS}")
    return int(n.number)


@_sampler(sampling.binomial, has_gradient=False)
def _binomial(b: Builder, noise: _Noise, n: Tensor, p: Tensor) -> Tensor:
    each = _Noise(b, (_trials(n), *noise.shape), noise.dtype)
    return b.reduce("sum", b.cast(b.binary("lt", each.uniform(), p), noise.dtype), [0])


def _chosen(b: Builder, weights: Tensor, shape: Shape, dtype: Any) -> Tensor:
    """For each row, so many indices: of the first of the classes' exponential clocks to ring."""
    *rows, classes = weights.shape
    rates = b.reshape(b.cast(weights, FLOAT32), (*rows, *[1] * len(shape), classes))
    waits = _Noise(b, (*rows, *shape, classes), FLOAT32).exponential()
    out = Tensor(None, (*rows, *shape), np.dtype(dtype))
    return position("argmax", b, out, b.binary("div", rates, waits), axes=[waits.ndim - 1])


@rule(choosing.categorical)
def _categorical(
    b: Builder, out: Types, weights: Tensor, *, shape: Shape, get_prob: bool, dtype: Any
) -> Tensor | None:
    return None if get_prob else b.reshape(_chosen(b, weights, shape, dtype), out[0].shape)


@rule(choosing.multinomial)
def _multinomial(
    b: Builder, out: Types, n: Any, p: Tensor, *, shape: Shape, **hints: Any
) -> Tensor:
    last, classes = p.ndim - 1, p.shape[-1]
    left = b.binary("sub", 1, b.reduce("sum", p, [last], keepdims=True))
    is_last = b.cast(b.binary("eq", b.iota((classes,), 0, FLOAT32), classes - 1), p.dtype)
    p = b.binary("add", p, b.binary("mul", left, is_last))  # which takes what the others leave
    chosen = _chosen(b, p, (*shape, _trials(b.tensor(n, FLOAT32))), FLOAT32)
    hits = b.binary("eq", b.reshape(chosen, (*chosen.shape, 1)), b.iota((classes,), 0, FLOAT32))
    counts = b.reduce("sum", b.cast(hits, FLOAT32), [chosen.ndim - 1])
    return b.cast(counts, out[0].dtype)
