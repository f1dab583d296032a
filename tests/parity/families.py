"""Ways to put a whole family of functions into one case."""

from functools import partial

import numpy as onp
from mxnet import np

NEW = ("2.0",)  # the dialects of what 1.9 lacks
NAN, INF = onp.nan, onp.inf


def floats(*values):
    return onp.array(values, "float32")


GAPS = floats([0.5, NAN, 2, -1], [3, 1.5, -2, 0.25])


def each(module, names):
    """A function that gives the results of all these functions of a module, by name."""
    return lambda *inputs, **keywords: {
        name: getattr(module, name)(*inputs, **keywords) for name in names.split()
    }


def in_each_dtype(function, dtypes):
    """A function that calls ``function`` with its inputs converted to each of these dtypes."""
    return lambda *inputs: {
        dtype: function(*(x.astype(dtype) for x in inputs)) for dtype in dtypes.split()
    }


def like_numpy(cases, name, function, *inputs, **options):
    """Compare ``function(np, *arrays)`` with NumPy itself, where MXNet forwards to it or is wrong."""
    reference = partial(function, onp)
    cases.function(
        name, partial(function, np), *inputs, reference=reference, dialects=NEW, **options
    )
