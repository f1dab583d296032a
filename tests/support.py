"""Helpers that several test files share."""

import contextlib
import os
import subprocess
import sys
from unittest import mock

import gluonish
from gluonish._core.engine import policy
from gluonish._core.engine.queue import engine
from gluonish._core.runtime import backend


def python(code, **environment):
    """Run code in a new Python process."""
    command = [sys.executable, "-c", code]
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), **environment}
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)


@contextlib.contextmanager
def stand_in_gpus():
    """``gpu(i)`` exists, and takes every path of an accelerator, but XLA's CPU devices do its work."""
    real = backend.local_devices
    with mock.patch.object(backend, "local_devices", lambda x: real("cpu" if x == "gpu" else x)):
        try:
            yield
            gluonish.waitall()
        finally:
            engine.programs.clear()


@contextlib.contextmanager
def in_tier(tier):
    """Programs run in this tier, as far as it can run them, whatever ran before or runs after."""
    gluonish.waitall()
    engine.programs.clear()
    try:
        with policy.forced(tier):
            yield
    finally:
        engine.programs.clear()
