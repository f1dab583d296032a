"""Running kernels directly, between pages that no access may touch, and comparing their results."""

import ctypes
import math
import mmap
import os

import jax
import numpy as np

from gluonish._core.runtime import backend
from gluonish._core.runtime.compiler import OptLevel, compile_for

SEEDS = int(os.environ.get("TUNED_SEEDS", 2))  # `make tuned` takes many more
_mprotect = ctypes.CDLL(None).mprotect


def guarded(shape, dtype, at_end):
    """An array of all ones in its bits, so NaN, that ends or begins at a page that faults."""
    size, page = math.prod(shape) * np.dtype(dtype).itemsize, mmap.PAGESIZE
    room = -(-size // page) * page
    memory = np.frombuffer(mmap.mmap(-1, room + 2 * page), np.uint8)
    memory[page:-page] = 0xFF
    for start in (0, page + room):
        assert not _mprotect(ctypes.c_void_p(memory.ctypes.data + start), ctypes.c_size_t(page), 0)
    first = page + (room - size if at_end else 0)
    return memory[first : first + size].view(dtype).reshape(shape)


def normal(random, *shape):
    return random.standard_normal(shape, dtype="float32")


def spoilt(random, x):
    """A copy with a NaN and an infinity in it."""
    x = x.copy()
    x.flat[random.integers(x.size, size=2)] = np.nan, np.inf
    return x


def plainly(function, *arrays):
    """What XLA makes of a JAX function, such as an operator of `_ops` or its gradient."""
    device = backend.local_devices("cpu")[0]
    results = compile_for(device, function, arrays, level=OptLevel.DRAFT)(*arrays)
    return jax.tree.map(np.asarray, results)


def assert_close(got, expected, tolerance=1e-4):
    """Within a share of the largest finite result, with NaN and infinity in the same places."""
    for x, wanted in zip(jax.tree.leaves(got), jax.tree.leaves(expected), strict=True):
        assert x.shape == wanted.shape
        largest = np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
        np.testing.assert_allclose(x, wanted, rtol=0, atol=tolerance * largest)
