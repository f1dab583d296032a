"""InsightFace 0.1.5.

Its detector, its embeddings and its estimates of gender and age run small networks with random weights
that MXNet saved. On pictures of three sizes they must agree with MXNet within 1e-3 of the largest.
"""

from tests.ecosystem.frame import agreement
from tests.ecosystem.timing import timed

PACKAGES = ["insightface==0.1.5", "scikit-image==0.24.0", "lazy_loader==0.4"]


def check(bench):
    if bench.wants("faces"):
        bench.mxnet("save.py")
        theirs, ours = bench.mxnet("faces.py"), bench.gluonish("faces.py")
        yield timed(agreement("faces", theirs, ours), theirs, ours)
