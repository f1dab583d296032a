"""The tests of ``tests/gluon/four_devices/``, which need a process that starts with four XLA devices."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    "chosen", ["quick", pytest.param("not quick", marks=pytest.mark.distributed)]
)
def test_on_four_devices(chosen):
    files = sorted(ROOT.glob("tests/gluon/four_devices/*.py"))
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "-k", chosen, *files]
    env = {**os.environ, "JAX_NUM_CPU_DEVICES": "4"}
    done = subprocess.run(command, env=env, cwd=ROOT, capture_output=True, text=True, timeout=3600)
    assert done.returncode == 0, done.stdout + done.stderr
