import math
import os
from pathlib import Path
from unittest import mock

import pytest

os.environ.pop("GLUONISH_DIALECT", None)
os.environ.pop("MXNET_ENGINE_TYPE", None)
os.environ.setdefault("GLUONISH_CACHE", str(Path(__file__).parents[1] / "build" / "cache"))
os.environ["GLUONISH_CACHE_MB"] = "0"  # kernels are kept, but every program is really compiled

import gluonish
from gluonish._core.base.state import process
from gluonish._core.engine import policy
from gluonish._core.engine.policy import Tier
from gluonish._core.engine.program import Program
from tests.support import in_tier

# The parity cases are written for `import mxnet`. Processes that tests start do not inherit it.
with mock.patch.dict(os.environ):
    gluonish.install_as_mxnet("2.0", numpy_aliases=False)


@pytest.fixture(autouse=True)
def _fresh_start():
    gluonish.set_dialect("2.0")
    gluonish.random.seed(0)
    yield
    process.casts = None
    gluonish.waitall()


@pytest.fixture(autouse=True)
def _all_fuses(request):
    """The warning would not do: it comes only once, and a test may have muted it."""
    if request.node.get_closest_marker("fails_to_fuse"):
        yield
        return
    with mock.patch.object(Program, "_warn") as warn:
        yield
    warn.assert_not_called()


@pytest.fixture(params=[tier.value for tier in Tier])
def tier(request):
    """Runs a test with every program in one tier, as far as that can run it."""
    with in_tier(Tier(request.param)):
        yield request.param


@pytest.fixture
def impatient(monkeypatch):
    """Every graph is fused at its second run, whether or not that repays."""
    monkeypatch.setattr(policy, "_SHARE_OF_PRICE", -math.inf)


@pytest.fixture(params=["1.9", "2.0"])
def dialect(request):
    """Runs a test in each dialect."""
    gluonish.set_dialect(request.param)
    return request.param


@pytest.fixture
def shared():
    """The folder of reference material beside the repository."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("../shared is absent")
    return folder


@pytest.fixture
def counted():
    """Gives a function that tells how far an engine counter has moved since it was last asked."""
    last = gluonish.engine.stats()

    def since_last(counter="compiles"):
        now = gluonish.engine.stats()[counter]
        moved, last[counter] = now - last[counter], now
        return moved

    return since_last
