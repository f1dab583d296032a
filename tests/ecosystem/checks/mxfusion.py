"""MXFusion 0.3.1.

Exact, sparse and variational Gaussian processes are fitted in float64, and their noise and predictions
must agree with MXNet's within 1e-3 of the largest. A Bayesian net draws random weights as it learns, so it
passes if its error is at most half as large again as under MXNet.
"""

from tests.ecosystem.frame import Row, agreement, failed
from tests.ecosystem.timing import timed

PACKAGES = ["mxfusion==0.3.1", "networkx==2.8.8"]
LEEWAY = 1.5


def check(bench):
    for name, compare in {"Gaussian processes": agreement, "Bayesian net": fits_as_well}.items():
        if bench.wants(name):
            theirs, ours = bench.mxnet("fit.py", name), bench.gluonish("fit.py", name)
            yield timed(compare(name, theirs, ours), theirs, ours)


def fits_as_well(name, theirs, ours):
    if row := failed(name, theirs, ours):
        return row
    goal, error = theirs.values[name], ours.values[name]
    return Row(name, error <= LEEWAY * goal, f"error {error:.3f} against {goal:.3f}")
