"""Our Threefry against JAX's."""

import jax
import numpy as onp
import pytest

from gluonish._core.engine import host
from gluonish._core.ir import random_bits


def draws(source):
    def draw(key_data):
        key = jax.random.wrap_key_data(key_data)
        return (
            source.bits(key, (2, 3), "uint8"),
            source.uniform(key, (5,), "float32"),
            source.uniform(key, (), "float64"),
        )

    return draw


def derived_keys(key_data):
    key = jax.random.wrap_key_data(key_data)
    return [jax.random.key_data(x) for x in (jax.random.split(key, 3), jax.random.fold_in(key, 7))]


KEYS = onp.uint32([[1, 2], [2**32 - 1, 12345]])


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [(draws(random_bits), draws(jax.random)), (derived_keys, derived_keys)],
    ids=["bits", "keys"],
)
def test_numpy_and_xla_give_what_jax_gives(ours, theirs):
    with jax.enable_x64(True):
        wanted = jax.jit(jax.vmap(theirs))(KEYS)
        on_xla = jax.jit(jax.vmap(ours))(KEYS)
        in_numpy = [host.translate(jax.make_jaxpr(f)(KEYS[1]))([KEYS[1]]) for f in (ours, theirs)]
    for expected, compiled, *interpreted in zip(wanted, on_xla, *in_numpy, strict=True):
        onp.testing.assert_array_equal(compiled, expected, strict=True)
        for result in interpreted:
            onp.testing.assert_array_equal(result, onp.asarray(expected)[1], strict=True)
