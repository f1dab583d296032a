"""Continuous distributions of vectors."""

from __future__ import annotations

from typing import Any, ClassVar

from gluonish import numpy as np, numpy_extension as npx
from gluonish._core.base.errors import MXNetError
from gluonish._core.ir.array_type import Shape
from gluonish._ops import sampling
from gluonish.gluon.probability._math import (
    LOG_ROOT_TWO_PI,
    diagonal,
    digamma,
    gammaln,
    limits,
    matrix_vector,
    xlogy,
)
from gluonish.gluon.probability.constraint import (
    LowerCholesky,
    Positive,
    PositiveDefinite,
    Real,
    Simplex,
)
from gluonish.gluon.probability.distributions._base import (
    Distribution,
    ExponentialFamily,
    the_one_of,
)
from gluonish.gluon.probability.utils import cached_property

__all__ = ["Dirichlet", "MultivariateNormal"]


class Dirichlet(ExponentialFamily):
    """Vectors of probabilities, whose density goes as the product of ``x**(alpha - 1)``.

    Args:
        alpha: the concentrations, above 0.

    Shape:
        The parameters' last axis is the event's, and the others broadcast to the shape of a batch.
        ``log_prob`` has that shape.

    Examples:
        >>> d = probability.Dirichlet(np.array([1, 3]))
        >>> print(d.mean, d.log_prob(np.array([0.5, 0.5])))
        [0.25 0.75] -0.28768206
    """

    alpha: Any
    support = Simplex()
    arg_constraints: ClassVar = {"alpha": Positive()}

    def __init__(self, alpha: Any, validate_args: bool | None = None) -> None:
        self._set_parameters(1, alpha=alpha)
        super().__init__(1, validate_args)

    @property
    def mean(self) -> Any:
        return self.alpha / self._total()

    @property
    def variance(self) -> Any:
        return self.mean * (1 - self.mean) / (self._total() + 1)

    def entropy(self) -> Any:
        return self._log_volume() - ((self.alpha - 1) * self._mean_log()).sum(-1)

    def _total(self) -> Any:
        return self.alpha.sum(-1, keepdims=True)

    def _mean_log(self) -> Any:
        return digamma(self.alpha) - digamma(self._total())

    def _log_volume(self) -> Any:
        return gammaln(self.alpha).sum(-1) - gammaln(self.alpha.sum(-1))

    def _log_prob(self, x: Any) -> Any:
        return xlogy(self.alpha - 1, x).sum(-1) - self._log_volume()

    def _draw(self, shape: Shape) -> Any:
        # Gamma variables of small shapes underflow, so their logarithms are drawn in two parts.
        size = (*shape, self.alpha.shape[-1])
        logs = np.log(self._gamma_family(sampling.gamma, size, shape=self.alpha + 1, scale=1))
        shares = npx.softmax(logs - np.random.exponential(1 / self.alpha, size))
        return np.maximum(shares, float(limits(shares).tiny))


class MultivariateNormal(Distribution):
    """Gaussian vectors. Give one of the three matrices; the others are computed from it.

    Args:
        loc: the means, of shape ``(..., n)``.
        cov: the covariances, of shape ``(..., n, n)``.
        precision: their inverses.
        scale_tril: their lower Cholesky factors, which costs least.

    Shape:
        A sample is ``(*batch, n)``, and its ``log_prob`` has the shape of the batch.

    Examples:
        >>> d = probability.MultivariateNormal(np.zeros(2), cov=np.eye(2))
        >>> print(d.mean, d.log_prob(np.array([0, 0])))
        [0. 0.] -1.837877
    """

    loc: Any
    has_grad = True
    support = Real()
    arg_constraints: ClassVar = {
        "loc": Real(),
        "cov": PositiveDefinite(),
        "precision": PositiveDefinite(),
        "scale_tril": LowerCholesky(),
    }

    def __init__(
        self,
        loc: Any,
        cov: Any = None,
        precision: Any = None,
        scale_tril: Any = None,
        validate_args: bool | None = None,
    ) -> None:
        given = the_one_of(cov=cov, precision=precision, scale_tril=scale_tril)
        self._set_parameters(1 if np.ndim(loc) else 0, loc=loc)
        self._set_parameters(2, **given)
        rows, columns = (shape := getattr(self, *given).shape)[-2:]
        if rows != columns or np.shape(self.loc)[-1:] not in ((), (1,), (rows,)):
            raise MXNetError(
                f"loc and {next(iter(given))} do not fit.",
                expected="shapes (..., n) and (..., n, n)",
                got=f"{np.shape(self.loc)} and {shape}",
            )
        super().__init__(1, validate_args)

    @cached_property
    def scale_tril(self) -> Any:
        """The lower Cholesky factor of the covariance."""
        if "cov" in self._event_axes:
            return np.linalg.cholesky(self.cov)
        return np.tril(np.linalg.inv(self._whitener))

    @cached_property
    def cov(self) -> Any:
        """The covariance."""
        return self.scale_tril @ self.scale_tril.swapaxes(-1, -2)

    @cached_property
    def precision(self) -> Any:
        """The inverse of the covariance."""
        return self._whitener.swapaxes(-1, -2) @ self._whitener

    @property
    def mean(self) -> Any:
        return self.loc

    @property
    def variance(self) -> Any:
        return np.square(self.scale_tril).sum(-1)

    def entropy(self) -> Any:
        return self._log_volume() + self.scale_tril.shape[-1] / 2

    @cached_property
    def _whitener(self) -> Any:
        """The inverse of ``scale_tril``."""
        if "precision" not in self._event_axes:
            return np.linalg.inv(self.scale_tril)
        # Factored in reverse order, the precision gives it without an inversion.
        upper = np.flip(np.linalg.cholesky(np.flip(self.precision, (-2, -1))), (-2, -1))
        return upper.swapaxes(-1, -2)

    def _log_volume(self) -> Any:
        return (np.log(diagonal(self.scale_tril)) + LOG_ROOT_TWO_PI).sum(-1)

    def _log_prob(self, x: Any) -> Any:
        z = matrix_vector(self._whitener, x - self.loc)
        return -0.5 * np.square(z).sum(-1) - self._log_volume()

    def _draw(self, shape: Shape) -> Any:
        factor = self.scale_tril
        size = (*shape, factor.shape[-1])
        noise = np.random.normal(size=size, dtype=factor.dtype, device=factor.device)
        return self.loc + matrix_vector(factor, noise)
