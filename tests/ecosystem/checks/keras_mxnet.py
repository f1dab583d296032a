"""Keras-MXNet 2.2.4.3.

Three models start from the same weights, are fitted for five epochs, predict, and are saved as a checkpoint
that a `Module` serves. The losses and predictions must be MXNet's.
On both sides `collections.Iterable` is put back, and HDF5 files are left out, since Keras cannot read them
with an h5py for Python 3.11.
"""

from tests.ecosystem.frame import agreement
from tests.ecosystem.timing import timed

PACKAGES = [
    "keras-mxnet==2.2.4.3",
    "keras-applications==1.0.8",
    "keras-preprocessing==1.1.2",
    "six",
]
NAMES = ["mlp", "cnn", "lstm"]


def check(bench):
    for name in filter(bench.wants, NAMES):
        theirs, ours = bench.mxnet("fit.py", name), bench.gluonish("fit.py", name)
        yield timed(agreement(name, theirs, ours), theirs, ours)
