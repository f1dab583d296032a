"""NumPy rules for the random primitives."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gluonish._core.base.jax_internals import JaxprEqn, config
from gluonish._core.engine.host.interpreter import RULES, Rule, output_size, rule
from gluonish._core.engine.host.layout import IDENTITY
from gluonish._core.ir.random_bits import COUNTED_BITS, counted_bits, encrypt


def _is_one_usual_key(equation: JaxprEqn) -> bool:
    key = equation.invars[0].aval
    return (
        all(var.aval.shape == () for var in equation.invars)
        and str(key.dtype) == "key<fry>"
        and equation.params.get("num_streams", 1) == 1
        and config.jax_threefry_partitionable
    )


def _work(equation: JaxprEqn) -> float:
    return 80_000 + 30 * output_size(equation)


RULES["random_wrap"] = RULES["random_unwrap"] = IDENTITY


RULES[COUNTED_BITS.name] = Rule(functools.partial(counted_bits, xp=np), _work)


@rule("random_bits", work=_work, applies=_is_one_usual_key)
def _bits(
    key: np.ndarray,
    *,
    bit_width: int,
    shape: Sequence[int],
    num_streams: int | None = None,
    **_: Any,
) -> Any:
    bits = counted_bits(key, shape=tuple(shape), bit_width=bit_width, xp=np)
    return bits if num_streams is None else [bits]  # newer JAX gives a result for each stream


@rule("random_split", work=_work, applies=_is_one_usual_key)
def _split(key: np.ndarray, *, shape: Sequence[int], **_: Any) -> Any:
    counters = np.arange(math.prod(shape), dtype=np.uint32).reshape(shape)
    return np.stack(encrypt(key, np.zeros_like(counters), counters), axis=-1)


@rule("random_fold_in", work=_work, applies=_is_one_usual_key)
def _fold_in(key: np.ndarray, data: np.ndarray) -> Any:
    return np.stack(encrypt(key, np.zeros((), np.uint32), data.astype(np.uint32)), axis=-1)
