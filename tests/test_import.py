"""What importing gluonish, and a first step, leave in a new process."""

import subprocess
import sys

import pytest


def printed(code):
    return subprocess.run(
        [sys.executable, "-c", code], stdout=subprocess.PIPE, text=True, check=True
    ).stdout.split()


@pytest.mark.parametrize("setup", ["pass", "gc.disable()", "gc.freeze()"])
def test_the_garbage_collector_is_left_as_it_was(setup):
    state = "print(gc.isenabled(), gc.get_freeze_count() > 1000, *gc.get_threshold())"
    words = printed(f"import gc; {setup}; {state}; import gluonish; {state}")
    assert words[:5] == words[5:]


def test_the_collector_resumes_when_the_import_fails():
    code = """
import gc, sys
sys.modules["jax"] = None
try:
    import gluonish
except ImportError:
    print(gc.isenabled())
"""
    assert printed(code) == ["True"]


def test_a_step_imports_no_library_that_it_does_not_need():
    code = """
import sys
from gluonish import autograd, gluon, np
net = gluon.nn.Dense(2)
net.initialize()
with autograd.record():
    loss = gluon.loss.L2Loss()(net(np.ones((3, 4))), np.ones((3, 2)))
loss.backward()
gluon.Trainer(net.collect_params(), "adam").step(3)
net.weight.data().asnumpy()
print(*sys.modules)
"""
    assert not {"optax", "scipy", "requests", "PIL", "tqdm"}.intersection(printed(code))
