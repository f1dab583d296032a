"""Attention, rotary positions and the cache, beside the plain operators."""

import numpy as np
import pytest

from gluonish._ops.nn import decoding
from gluonish._ops.nn.attention import attention
from tests.kernels.support import normal
from tests.routines.support import check

_random = np.random.default_rng(0)
_PAST = np.array([0, 2], "int32")
CASES = {
    "plain": {},
    "causal, with dropout": {"causal": True, "dropout": 0.3},
    "lengths": {"lengths": np.array([0, 4], "float32")},
    "a mask and lengths": {
        "mask": _random.random((2, 5, 7)) < 0.6,
        "lengths": np.array([3, 7]),
        "causal": True,
    },
    "an additive mask": {
        "mask": np.where(np.eye(5, 7), -np.inf, normal(_random, 5, 7)),
        "dropout": 0.3,
    },
    "a learnt bias, in a window": {"bias": normal(_random, 4, 1, 7), "window": 2, "shared": 6},
    "one query of a cache": {"steps": 1, "past": _PAST, "causal": True, "window": 2, "shared": 3},
    "long": {
        "steps": 530,
        "sources": 600,
        "causal": True,
        "window": 200,
        "dropout": 0.3,
        "shared": 6,
    },
    "long, with a bias": {"steps": 530, "sources": 530, "bias": normal(_random, 530, 530)},
}


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_attention(case):
    random, shape = np.random.default_rng(0), (2, case.get("sources", 7), case.get("shared", 12))
    arrays = normal(random, 2, case.get("steps", 5), 12), *(normal(random, *shape) for _ in "kv")
    check(
        attention,
        *arrays,
        *map(case.get, ("mask", "lengths", "bias", "past")),
        wrt=(0, 1, 2, 5) if "bias" in case else (0, 1, 2),
        num_heads=4,
        causal=case.get("causal", False),
        window=case.get("window"),
        dropout=case.get("dropout", 0.0),
        training=True,
    )


@pytest.mark.parametrize("start", [None, _PAST])
def test_rotary(start):
    x = normal(_random, 2, 5, 12)
    check(decoding.rotary, x, start, wrt=(0,), num_heads=3, frequencies=(1.0, 0.1))


def test_the_cache():
    check(decoding.reserve, _PAST, 3, 5)
    check(decoding.append, normal(_random, 2, 5, 4), normal(_random, 2, 3, 4), _PAST)
