"""What a translated function works out from its sizes alone is kept, within a bound."""

import tracemalloc

import jax
import jax.numpy as jnp
import numpy as np

import gluonish as mx
from gluonish._core.engine import host
from gluonish._core.engine.host.constants import constants


def translated(function, *shapes):
    return host.translate(jax.make_jaxpr(function)(*(jnp.ones(shape) for shape in shapes)))


def test_each_size_has_its_own_mask():
    for side in (9, 20, 9, 20):
        x = np.arange(side * side, dtype="f").reshape(side, side) + 1
        assert (mx.np.tril(mx.np.array(x)).asnumpy() == np.tril(x)).all()


def test_a_result_that_needs_no_operand_is_made_anew():
    run = translated(lambda x: (jnp.arange(100.0), x + jnp.arange(100.0)), (100,))
    run([np.ones(100, "f")])[0][:] = 0
    steps, sums = run([np.ones(100, "f")])
    assert steps.tolist() == (sums - 1).tolist() == list(range(100))


def test_only_small_arrays_are_kept_and_only_so_many():
    def zeros(size):
        return [np.zeros(size, "uint8")]

    assert constants(zeros, 1000)[0] is constants(zeros, 1000)[0]
    assert not constants(zeros, 1000)[0].flags.writeable
    assert constants(zeros, 4 << 20)[0] is not constants(zeros, 4 << 20)[0]
    tracemalloc.start()
    for size in range(100):
        constants(zeros, (1 << 20) + size)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 << 20
