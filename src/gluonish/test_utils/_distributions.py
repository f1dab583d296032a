"""Statistical checks of samplers. A ``generator`` takes a count and returns so many samples."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as onp

__all__ = [
    "chi_square_check",
    "gen_buckets_probs_with_ppf",
    "mean_check",
    "var_check",
    "verify_generator",
]

Generator = Callable[[int], Any]


def gen_buckets_probs_with_ppf(
    ppf: Callable[[float], float], nbuckets: int
) -> tuple[list[tuple[float, float]], list[float]]:
    """Equally likely intervals of the distribution with the quantile function ``ppf``."""
    edges = [ppf(i / nbuckets) for i in range(nbuckets + 1)]
    return list(itertools.pairwise(edges)), [1 / nbuckets] * nbuckets


def mean_check(generator: Generator, mu: float, sigma: float, nsamples: int = 1000000) -> bool:
    """Whether the samples' mean is within three standard errors of ``mu``."""
    mean = onp.asarray(generator(nsamples), float).mean()
    return bool(abs(mean - mu) < 3 * sigma / nsamples**0.5)


def var_check(generator: Generator, sigma: float, nsamples: int = 1000000) -> bool:
    """Whether their variance is within three of a normal sample's standard errors of ``sigma**2``."""
    variance = onp.asarray(generator(nsamples), float).var(ddof=1)
    return bool(abs(variance - sigma**2) < 3 * sigma**2 * (2 / (nsamples - 1)) ** 0.5)


def chi_square_check(
    generator: Generator, buckets: Sequence[Any], probs: Sequence[float], nsamples: int = 1000000
) -> tuple[float, onp.ndarray, onp.ndarray]:
    """The p-value of Pearson's test, with the observed and the expected count of each bucket.

    Buckets are all ``(low, high)`` intervals, or all single values.
    """
    import scipy.stats  # slow to import

    samples = onp.sort(onp.asarray(generator(nsamples), float), axis=None)
    bounds = onp.asarray(buckets, float)
    if bounds.ndim == 2:
        observed = samples.searchsorted(bounds[:, 1]) - samples.searchsorted(bounds[:, 0])
    else:
        observed = samples.searchsorted(bounds, "right") - samples.searchsorted(bounds)
    expected = nsamples * onp.asarray(probs, float)
    statistic = ((observed - expected) ** 2 / expected).sum()
    return float(scipy.stats.chi2.sf(statistic, len(expected) - 1)), observed, expected


def verify_generator(
    generator: Generator,
    buckets: Sequence[Any],
    probs: Sequence[float],
    nsamples: int = 1000000,
    nrepeat: int = 5,
    success_rate: float = 0.2,
    alpha: float = 0.05,
) -> list[float]:
    """The p-values of ``nrepeat`` chi-square checks; an AssertionError if too few exceed ``alpha``."""
    p_values = [chi_square_check(generator, buckets, probs, nsamples)[0] for _ in range(nrepeat)]
    if sum(p > alpha for p in p_values) < nrepeat * success_rate:
        raise AssertionError(f"the samples do not follow the distribution: p-values {p_values}")
    return p_values
