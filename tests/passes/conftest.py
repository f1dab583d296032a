import numpy as onp
import pytest

import gluonish as mx
from gluonish._core.engine import fused
from gluonish._core.engine.policy import Tier
from tests.support import in_tier


@pytest.fixture
def fused_as_plain(monkeypatch, counted):
    """Checks that a function's arrays are the same call by call and fused; gives the fused graph."""

    def check(function, *arguments, tolerance=None):
        with mx.engine.naive():
            expected = function(*arguments)
        graphs, lower = [], fused.lower
        monkeypatch.setattr(fused, "lower", lambda *xs: graphs.append(lower(*xs)) or graphs[-1])
        counted("fused_failures")
        with in_tier(Tier.FUSED):
            results = function(*arguments)
        for got, wanted in zip(results, expected, strict=True):
            onp.testing.assert_allclose(got, wanted, rtol=0, atol=1e-4 * max(1, abs(wanted).max()))
            if tolerance:  # for each element, however small beside the largest
                onp.testing.assert_allclose(got, wanted, rtol=tolerance, atol=tolerance)
        assert counted("fused_failures") == 0
        return graphs[-1]

    return check
