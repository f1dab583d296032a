"""Densities. The samples have the parameters' axes, then any others; ``is_log`` gives logarithms."""

from __future__ import annotations

from gluonish._core.tracing.dispatch import invoke
from gluonish._ops import densities
from gluonish.ndarray.ndarray import NDArray


def random_pdf_uniform(
    sample: NDArray,
    low: NDArray,
    high: NDArray,
    is_log: bool = False,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """The density of the uniform distribution between ``low`` and ``high``."""
    return invoke(densities.uniform, sample, low, high, is_log=is_log, out=out)


def random_pdf_normal(
    sample: NDArray,
    mu: NDArray,
    sigma: NDArray,
    is_log: bool = False,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """The density of a Gaussian with mean ``mu`` and standard deviation ``sigma``."""
    return invoke(densities.normal, sample, mu, sigma, is_log=is_log, out=out)


def random_pdf_gamma(
    sample: NDArray,
    alpha: NDArray,
    beta: NDArray,
    is_log: bool = False,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """The gamma density. Here ``beta`` is the rate, though in the samplers it is the scale."""
    return invoke(densities.gamma, sample, alpha, beta, is_log=is_log, out=out)


def random_pdf_exponential(
    sample: NDArray,
    lam: NDArray,
    is_log: bool = False,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """The exponential density with rate ``lam``."""
    return invoke(densities.exponential, sample, lam, is_log=is_log, out=out)


def random_pdf_poisson(
    sample: NDArray,
    lam: NDArray,
    is_log: bool = False,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """The probability of each count under a Poisson distribution with mean ``lam``."""
    return invoke(densities.poisson, sample, lam, is_log=is_log, out=out)


def random_pdf_negative_binomial(
    sample: NDArray,
    k: NDArray,
    p: NDArray,
    is_log: bool = False,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """The probability of so many failures before the ``k``-th success of chance ``p``."""
    return invoke(densities.negative_binomial, sample, k, p, is_log=is_log, out=out)


def random_pdf_generalized_negative_binomial(
    sample: NDArray,
    mu: NDArray,
    alpha: NDArray,
    is_log: bool = False,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """The probability of each count, given the mean ``mu`` and the dispersion ``alpha``."""
    return invoke(
        densities.generalized_negative_binomial, sample, mu, alpha, is_log=is_log, out=out
    )


def random_pdf_dirichlet(
    sample: NDArray,
    alpha: NDArray,
    is_log: bool = False,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """The Dirichlet density of the vectors along the last axis."""
    return invoke(densities.dirichlet, sample, alpha, is_log=is_log, out=out)
