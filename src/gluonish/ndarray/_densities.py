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
    """The density of the uniform distribution between ``low`` and ``high``.

    Args:
        sample: the parameters' shape, and then an axis of samples.
        low, high: arrays of the ends.
        is_log: give the logarithm.

    Returns:
        An array like ``sample``.

    Examples:
        >>> print(nd.random_pdf_uniform(nd.array([[1, 2]]), nd.array([0]), nd.array([4])).asnumpy())
        [[0.25 0.25]]
    """
    return invoke(densities.uniform, sample, low, high, is_log=is_log, out=out)


def random_pdf_normal(
    sample: NDArray,
    mu: NDArray,
    sigma: NDArray,
    is_log: bool = False,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """The density of a Gaussian with mean ``mu`` and standard deviation ``sigma``.

    Args:
        sample: the parameters' shape, and then an axis of samples.
        mu, sigma: arrays of the mean and the standard deviation.
        is_log: give the logarithm.

    Returns:
        An array like ``sample``.

    Examples:
        >>> print(nd.random_pdf_normal(nd.array([[1, 2]]), nd.array([3]), nd.array([2])).asnumpy())
        [[0.12098535 0.17603266]]
    """
    return invoke(densities.normal, sample, mu, sigma, is_log=is_log, out=out)


def random_pdf_gamma(
    sample: NDArray,
    alpha: NDArray,
    beta: NDArray,
    is_log: bool = False,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """The gamma density. Here ``beta`` is the rate, though in the samplers it is the scale.

    Args:
        sample: the parameters' shape, and then an axis of samples.
        alpha, beta: arrays of the shape and the rate.
        is_log: give the logarithm.

    Returns:
        An array like ``sample``.

    Examples:
        >>> print(nd.random_pdf_gamma(nd.array([[1, 2]]), nd.array([2]), nd.array([3])).asnumpy())
        [[0.44808364 0.04461754]]
    """
    return invoke(densities.gamma, sample, alpha, beta, is_log=is_log, out=out)


def random_pdf_exponential(
    sample: NDArray,
    lam: NDArray,
    is_log: bool = False,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """The exponential density with rate ``lam``.

    Args:
        sample: the parameters' shape, and then an axis of samples.
        lam: arrays of the rate.
        is_log: give the logarithm.

    Returns:
        An array like ``sample``.

    Examples:
        >>> print(nd.random_pdf_exponential(nd.array([[1, 2]]), nd.array([0.5])).asnumpy())
        [[0.30326533 0.18393971]]
    """
    return invoke(densities.exponential, sample, lam, is_log=is_log, out=out)


def random_pdf_poisson(
    sample: NDArray,
    lam: NDArray,
    is_log: bool = False,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """The probability of each count under a Poisson distribution with mean ``lam``.

    Args:
        sample: the parameters' shape, and then an axis of samples.
        lam: arrays of the mean.
        is_log: give the logarithm.

    Returns:
        An array like ``sample``.

    Examples:
        >>> print(nd.random_pdf_poisson(nd.array([[1, 2]]), nd.array([4])).asnumpy())
        [[0.07326256 0.14652511]]
    """
    return invoke(densities.poisson, sample, lam, is_log=is_log, out=out)


def random_pdf_negative_binomial(
    sample: NDArray,
    k: NDArray,
    p: NDArray,
    is_log: bool = False,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """The probability of so many failures before the ``k``-th success of chance ``p``.

    Args:
        sample: the parameters' shape, and then an axis of samples.
        k, p: arrays of the number of successes, and the chance of each.
        is_log: give the logarithm.

    Returns:
        An array like ``sample``.

    Examples:
        >>> sample, k, p = nd.array([[1, 2]]), nd.array([3]), nd.array([0.5])
        >>> print(nd.random_pdf_negative_binomial(sample, k, p).asnumpy())
        [[0.1875 0.1875]]
    """
    return invoke(densities.negative_binomial, sample, k, p, is_log=is_log, out=out)


def random_pdf_generalized_negative_binomial(
    sample: NDArray,
    mu: NDArray,
    alpha: NDArray,
    is_log: bool = False,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """The probability of each count, given the mean ``mu`` and the dispersion ``alpha``.

    Args:
        sample: the parameters' shape, and then an axis of samples.
        mu, alpha: arrays of the mean and the dispersion.
        is_log: give the logarithm.

    Returns:
        An array like ``sample``.

    Examples:
        >>> sample, mu, alpha = nd.array([[1, 2]]), nd.array([4]), nd.array([0.5])
        >>> print(nd.random_pdf_generalized_negative_binomial(sample, mu, alpha).asnumpy())
        [[0.14814815 0.14814815]]
    """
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
    """The Dirichlet density of the vectors along the last axis.

    Args:
        sample: ``(..., samples, k)``.
        alpha: the concentrations, ``(..., k)``.
        is_log: give the logarithm.

    Returns:
        ``(..., samples)``.

    Examples:
        >>> print(nd.random_pdf_dirichlet(nd.array([[[0.5, 0.5]]]), nd.array([[1, 3]])).asnumpy())
        [[0.75]]
    """
    return invoke(densities.dirichlet, sample, alpha, is_log=is_log, out=out)
