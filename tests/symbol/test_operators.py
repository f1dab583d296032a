"""Operators through Symbols: as MXNet names and infers them, and as they compute on arrays."""

import json

import numpy as onp
import pytest

import gluonish as mx
from gluonish import nd
from tests.symbol import calls

CALLS = {}
for _call in json.loads(calls.RECORDED.read_text()):
    CALLS.setdefault(_call["function"], []).append(_call)


def arrays_for(call):
    random = onp.random.default_rng(0)

    def make(name, shape, dtype):
        values = random.uniform(1, 2, shape)
        if call["function"] == "linalg.potrf":  # which needs a positive definite matrix
            values += 2 * shape[-1] * onp.eye(shape[-1])
        return nd.array(values.astype(dtype), dtype=dtype)

    return calls.arguments(call, make)


@pytest.mark.parametrize("name", CALLS)
def test_an_operator_is_the_same_through_a_symbol(name):
    mx.set_dialect("1.9")
    for call in CALLS[name]:
        found, expected = calls.observed(call), call["expected"]
        # Inferring more than MXNet does is no fault.
        assert {key: None if x is None else found[key] for key, x in expected.items()} == expected

        args, kwargs, _ = arrays_for(call)
        mx.random.seed(0)
        direct = calls.function(nd, name)(*args, **kwargs)
        direct = direct if isinstance(direct, list) else [direct]
        symbol = mx.sym.fromjson(calls.as_symbol(call).tojson(False))
        mx.random.seed(0)
        for a, b in zip(symbol.eval(**arrays_for(call)[2]), direct, strict=True):
            onp.testing.assert_array_equal(a.asnumpy(), b.asnumpy(), strict=True)
