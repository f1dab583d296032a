"""Running array code as a pure JAX function, where a bad value gives a marker and no error."""

import jax
import numpy as onp

from gluonish.gluon import nn


def purely(function, values):
    """``function`` of a float32 array, as NumPy arrays."""
    apply, params, state = nn.HybridLambda(lambda x: function(x)).functional()
    results, _ = jax.jit(apply)(params, state, onp.float32(values), key=jax.random.key(0))
    return jax.tree.map(onp.asarray, results)
