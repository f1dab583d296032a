"""Random bits by Threefry-2x32 with 20 rounds (Salmon et al., 2011), equal to JAX's own.

JAX runs the rounds in a loop on the CPU, which XLA cannot fuse. Written out, they compile and run
several times faster. They form one primitive, so that tracing and running in NumPy stay cheap.
"""

from __future__ import annotations

import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gluonish._core.base.jax_internals import Primitive, batching, mlir
from gluonish._core.ir.array_type import DTypeLike, Shape

_ROTATIONS = ((13, 15, 26, 6), (17, 29, 16, 24))
_PARITY = 0x1BD11BDA


def as_key(data: jax.Array) -> jax.Array:
    """Key data as a key of this generator, whichever one JAX has been told to prefer."""
    return jax.random.wrap_key_data(data, impl="threefry2x32")


def encrypt(key: Any, high: Any, low: Any) -> tuple[Any, Any]:
    """The two words that ``key`` makes of two words; in NumPy or in JAX, as the arguments are."""
    words = (key[0], key[1], key[0] ^ key[1] ^ np.uint32(_PARITY))
    a, b = high + words[0], low + words[1]
    for group in range(5):
        for distance in _ROTATIONS[group % 2]:
            a = a + b
            b = ((b << distance) | (b >> (32 - distance))) ^ a
        a = a + words[(group + 1) % 3]
        b = b + words[(group + 2) % 3] + np.uint32(group + 1)
    return a, b


def counted_bits(key: Any, *, shape: Shape, bit_width: int, xp: Any = jnp) -> Any:
    """The unsigned integers that ``key`` makes of their own positions."""
    counters = xp.arange(math.prod(shape), dtype=np.uint32).reshape(shape)
    a, b = encrypt(key, xp.zeros_like(counters), counters)
    if bit_width == 64:
        return a.astype(np.uint64) << 32 | b
    return (a ^ b).astype(f"uint{bit_width}")


def _for_each_key(keys: Any, axes: Any, **parameters: Any) -> Any:
    return jax.vmap(functools.partial(counted_bits, **parameters), axes)(*keys), 0


COUNTED_BITS = Primitive("counted_bits")
COUNTED_BITS.def_impl(counted_bits)
COUNTED_BITS.def_abstract_eval(
    lambda key, *, shape, bit_width: jax.core.ShapedArray(shape, np.dtype(f"uint{bit_width}"))
)
batching.primitive_batchers[COUNTED_BITS] = _for_each_key
mlir.register_lowering(COUNTED_BITS, mlir.lower_fun(counted_bits, multiple_results=False))


def bits(key: jax.Array, shape: Shape, dtype: DTypeLike) -> jax.Array:
    """What ``jax.random.bits`` gives."""
    size = math.prod(shape)
    if not isinstance(size, int) or size > 2**32:  # too many to count in one word, or may be
        return jax.random.bits(key, shape, dtype)
    width = 8 * np.dtype(dtype).itemsize
    return COUNTED_BITS.bind(jax.random.key_data(key), shape=tuple(shape), bit_width=width)


def uniform(key: jax.Array, shape: Shape, dtype: DTypeLike = np.float32) -> jax.Array:
    """What ``jax.random.uniform`` gives, for float32 and float64."""
    return _fractions(bits(key, shape, f"uint{np.finfo(dtype).bits}"), dtype)


def uniform_at(key: Any, counters: jax.Array) -> jax.Array:
    """The float32 that ``uniform`` has at these flat positions, which are uint32."""
    a, b = encrypt(jax.random.key_data(key), jnp.zeros_like(counters), counters)
    return _fractions(a ^ b, np.float32)


def _fractions(words: jax.Array, dtype: DTypeLike) -> jax.Array:
    kind = np.finfo(dtype)
    steps = words >> (kind.bits - kind.nmant)
    return steps.astype(f"int{kind.bits}").astype(dtype) * kind.eps
