"""Seeded tests of what a sampler draws, against SciPy's distributions."""

import numpy as onp
from scipy import stats

SIGNIFICANCE = 1e-4


def assert_counts(counts, chances):
    """A chi-squared test, in which what has no chance must not occur at all."""
    counts, chances = onp.ravel(counts), onp.ravel(chances) / onp.sum(chances)
    assert not counts[chances == 0].any()
    counts, chances = counts[chances > 0], chances[chances > 0]
    assert stats.chisquare(counts, chances * counts.sum()).pvalue > SIGNIFICANCE, counts


def assert_follows(samples, distribution):
    """Kolmogorov and Smirnov's test; for whole numbers, counts between some twenty quantiles."""
    samples = samples.asnumpy().astype("float64").ravel()
    low, high = distribution.support()
    assert low <= samples.min() <= samples.max() <= high
    if not hasattr(distribution, "pmf"):
        assert stats.kstest(samples, distribution.cdf).pvalue > SIGNIFICANCE
        return
    assert (samples % 1 == 0).all()
    edges = onp.unique(distribution.ppf(onp.linspace(0.01, 0.99, 20)))
    counts = onp.bincount(onp.searchsorted(edges, samples), minlength=len(edges) + 1)
    assert_counts(counts, onp.diff(distribution.cdf(edges), prepend=0, append=1))
