"""The policy alone decides which tier runs a graph."""

import numpy as onp

from gluonish import np

COUNTERS = {"NumPy": "host_ops", "XLA": "xla_ops", "fused": "fused_runs"}


def test_a_forced_tier_is_the_only_one_that_runs(tier, counted):
    x = np.array(onp.full(1 << 16, 3))
    for _ in range(20):  # enough for any tier to have had its turn otherwise
        assert (x * 2 - x).sum().item() == 3 * x.size
    assert [name for name, counter in COUNTERS.items() if counted(counter)] == [tier]
