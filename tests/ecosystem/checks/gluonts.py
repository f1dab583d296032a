"""GluonTS 0.17.0.

Small estimators learn generated series, from the first weights that MXNet drew. Dropout differs between
the sides, so DeepAR, the feed-forward and the transformer estimators pass if the loss falls at least 90%
as far in 60 steps. From MXNet's trained weights, a batch's losses, distribution arguments and gradients
agree within 1e-3 of the largest. Predictors, also as `SymbolBlock`s, forecast the same after saving and
loading, and those that MXNet saved give its forecasts: 1,000 samples of each value, at a
Kolmogorov-Smirnov distance of at most 0.11.

MQ-CNN, MQ-RNN, N-BEATS, DeepState, DeepFactor, WaveNet, TFT, the Gaussian process, the canonical RNN,
DeepVAR, GPVAR, LSTNet and deep renewal take two steps, and are checked likewise but for the falling loss
and the `SymbolBlock`s. So are the losses, gradients, moments, quantiles and samples of 18 distributions.
"""

import numpy as np

from tests.ecosystem.frame import Row, agreement, difference, failed

IN_FULL = ["DeepAR", "feed-forward", "transformer"]
IN_BRIEF = [
    *("DeepAR for counts", "feed-forward with splines", "MQ-CNN", "MQ-RNN", "N-BEATS", "DeepState"),
    *("DeepFactor", "TFT", "Gaussian process", "canonical RNN", "DeepVAR", "GPVAR"),
    *("LSTNet", "deep renewal"),
]
DISTRIBUTIONS = [
    *(
        "Gaussian",
        "Laplace",
        "uniform",
        "gamma",
        "beta",
        "inflated beta",
        "logit-normal",
        "Poisson",
    ),
    *("generalized Pareto", "inflated negative binomial", "categorical", "binned", "mixture"),
    *("spline quantiles", "Box-Cox", "Dirichlet", "Dirichlet-multinomial", "multivariate Gaussian"),
]
PROGRESS = 0.9
TOLERANCE = 1e-3
# Two sets of 1,000 samples of one distribution are further apart once in 90,000 times.
MAX_DISTANCE = 0.11


def check(bench):
    for depth, names in [("full", IN_FULL), ("brief", IN_BRIEF), ("brief", ["WaveNet"])]:
        if names := list(filter(bench.wants, names)):
            theirs = bench.mxnet("forecasting.py", "mxnet", depth, *names)
            ours = bench.gluonish("forecasting.py", "gluonish", depth, *names)
            for name in names:
                yield from (in_full if depth == "full" else in_brief)(name, theirs, ours)
    if names := [name for name in DISTRIBUTIONS if bench.wants(f"{name} distribution")]:
        theirs, ours = (run("distributions.py", *names) for run in (bench.mxnet, bench.gluonish))
        for name in names:
            rows = {
                "values": agreement(name, theirs, ours, TOLERANCE),
                "draws": forecasts_alike(f"{name}: samples", theirs, ours),
            }
            yield together(f"{name} distribution", rows)


def in_full(name, theirs, ours):
    yield learns(f"{name}: training", theirs, ours)
    yield agreement(f"{name}: loss and gradients", theirs, ours, TOLERANCE)
    for kind in ("predictor", "Symbol predictor"):
        yield loads_back(f"{name}: {kind} loads back", theirs, ours)
        yield forecasts_alike(f"{name}: MXNet's {kind}", theirs, ours)


def in_brief(name, theirs, ours):
    if row := failed(f"{name}: training", theirs, ours):
        yield Row(name, row.passed, row.detail)
        return
    rows = {
        "loss and gradients": agreement(f"{name}: loss and gradients", theirs, ours, TOLERANCE),
        "loaded back": loads_back(f"{name}: predictor loads back", theirs, ours),
        "MXNet's predictor": forecasts_alike(f"{name}: MXNet's predictor", theirs, ours),
    }
    yield together(name, rows)


def together(name, rows):
    verdicts = [row.passed for row in rows.values() if row.passed is not None]
    detail = "; ".join(f"{part}: {row.detail}" for part, row in rows.items())
    return Row(name, all(verdicts) if verdicts else None, detail)


def learns(name, theirs, ours):
    if row := failed(name, theirs, ours):
        return row
    (start, *_, goal), reached = theirs.values[name], ours.values[name][-1]
    passed = goal < start and start - reached >= PROGRESS * (start - goal)
    return Row(name, passed, f"loss {reached:.3g} against {goal:.3g}, from {start:.3g}")


def loads_back(name, theirs, ours):
    if row := failed(name, theirs, ours):
        return row
    before, after = ours.values[name]
    if before.shape != theirs.values[name][0].shape or not np.isfinite(before).all():
        return Row(name, False, "its forecasts are not finite, or not of MXNet's shape")
    error = difference(before, after)
    return Row(name, error <= TOLERANCE, f"off by {error:.0e} of the largest" if error else "equal")


def forecasts_alike(name, theirs, ours):
    if row := failed(name, theirs, ours):
        return row
    expected, got = theirs.values[name], ours.values[name]
    if expected.shape != got.shape or not np.ptp(expected, axis=0).any():  # nothing was sampled
        return agreement(name, theirs, ours, TOLERANCE)
    worst = max(map(distance, expected.T, got.T))
    return Row(name, worst <= MAX_DISTANCE, f"samples at a distance of {worst:.2f}")


def distance(a, b):
    """Kolmogorov and Smirnov's, with slack so that rounding does not part equal discrete values."""
    a, b = np.sort(a), np.sort(b)
    points = np.concatenate([a, b])
    slack = 1e-5 * np.abs(points)

    def lead(x, y):
        return np.searchsorted(x, points, "right") - np.searchsorted(y, points + slack, "right")

    return max(lead(a, b).max(), lead(b, a).max()) / len(a)
