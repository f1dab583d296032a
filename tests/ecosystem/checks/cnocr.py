"""CnOCR 1.2.3.1.

Three of its networks load random weights that MXNet saved, and must read the same characters from pages
of several sizes. A step of its `fit`, with the CTC loss, must move the weights as under MXNet, within
1% of the largest move, which is about how far either side is from float64.
"""

from tests.ecosystem.frame import agreement
from tests.ecosystem.timing import timed

# Pillow 13 refuses the NumPy integers that it crops with.
PACKAGES = ["cnocr==1.2.3.1", "pillow<13"]


def check(bench):
    if crash := bench.mxnet("save.py").crash:  # without its files, the library would download them
        raise RuntimeError(crash)
    if bench.wants("reading pages"):
        theirs, ours = bench.mxnet("read.py"), bench.gluonish("read.py")
        yield timed(agreement("reading pages", theirs, ours), theirs, ours)
    if bench.wants("training"):
        theirs, ours = bench.mxnet("train.py", "theirs"), bench.gluonish("train.py", "ours")
        yield timed(agreement("training", theirs, ours, tolerance=1e-2), theirs, ours)
