"""NumPy rules for JAX's random primitives: Threefry-2x32 with 20 rounds (Salmon et al., 2011)."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gluonish._core.host.interpreter import RULES, Rule, output_size, rule
from gluonish._core.jax_internals import JaxprEqn, config

_ROTATIONS = ((13, 15, 26, 6), (17, 29, 16, 24))
_PARITY = 0x1BD11BDA


def _encrypt(key: np.ndarray, high: np.ndarray, low: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    words = (key[0], key[1], key[0] ^ key[1] ^ np.uint32(_PARITY))
    a, b = high + words[0], low + words[1]
    for group in range(5):
        for bits in _ROTATIONS[group % 2]:
            a = a + b
            b = ((b << bits) | (b >> (32 - bits))) ^ a
        a = a + words[(group + 1) % 3]
        b = b + words[(group + 2) % 3] + np.uint32(group + 1)
    return a, b


def _encrypt_counters(key: np.ndarray, shape: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    counters = np.arange(math.prod(shape), dtype=np.uint32).reshape(shape)
    return _encrypt(key, np.zeros_like(counters), counters)


def _is_one_usual_key(equation: JaxprEqn) -> bool:
    key = equation.invars[0].aval
    return (
        all(var.aval.shape == () for var in equation.invars)
        and str(key.dtype) == "key<fry>"
        and config.jax_threefry_partitionable
    )


def _work(equation: JaxprEqn) -> float:
    return 80_000 + 30 * output_size(equation)


RULES["random_wrap"] = RULES["random_unwrap"] = Rule(lambda x: x, takes_parameters=False)


@rule("random_bits", work=_work, applies=_is_one_usual_key)
def _bits(key: np.ndarray, *, bit_width: int, shape: Sequence[int]) -> Any:
    a, b = _encrypt_counters(key, shape)
    if bit_width == 64:
        return a.astype(np.uint64) << 32 | b
    return (a ^ b).astype(f"uint{bit_width}")


@rule("random_split", work=_work, applies=_is_one_usual_key)
def _split(key: np.ndarray, *, shape: Sequence[int]) -> Any:
    return np.stack(_encrypt_counters(key, shape), axis=-1)


@rule("random_fold_in", work=_work, applies=_is_one_usual_key)
def _fold_in(key: np.ndarray, data: np.ndarray) -> Any:
    return np.stack(_encrypt(key, np.zeros((), np.uint32), data.astype(np.uint32)), axis=-1)
