import os

import jax
import pytest


@pytest.fixture(autouse=True)
def _quick_compiles():
    """Thousands of tiny programs need no optimizing; `make parity` runs them as users would."""
    jax.config.update("jax_disable_most_optimizations", "PARITY_LIVE" not in os.environ)
    yield
    jax.config.update("jax_disable_most_optimizations", False)
