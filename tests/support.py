"""Helpers that several test files share."""

import os
import subprocess
import sys


def python(code, **environment):
    """Run code in a new Python process."""
    command = [sys.executable, "-c", code]
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), **environment}
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)
