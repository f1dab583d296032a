"""Running a measurement in a fresh process of gluonish or of one of its peers."""

import importlib
import inspect
import json
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
MXNETS = ("mxnet-1.9.1", "mxnet-2.0.0b1")


def python_of(implementation):
    is_ours = implementation.startswith(("gluonish", "jax"))
    return sys.executable if is_ours else ROOT / ".oracles" / implementation / "bin" / "python"


def mxnet_for(implementation):
    """The `mxnet` module, which for gluonish is its alias."""
    if implementation.startswith("gluonish"):
        importlib.import_module("gluonish").install_as_mxnet("2.0")
    return importlib.import_module("mxnet")


def in_process_of(implementation, function, *arguments, environment=()):
    """What `function(implementation, *arguments)` returns there. All must be plain data."""
    module = Path(inspect.getfile(function)).stem
    task = json.dumps([module, function.__name__, implementation, *arguments])
    result = subprocess.run(
        [python_of(implementation), "-m", "benchmarks.peers", task],
        cwd=ROOT,
        env={**os.environ, **dict(environment)},
        capture_output=True,
        text=True,
    )
    if result.returncode:
        raise SystemExit(f"{implementation} failed:\n{result.stderr[-3000:]}")
    return json.loads(result.stdout.splitlines()[-1])


if __name__ == "__main__":
    module, name, *arguments = json.loads(sys.argv[1])
    function = getattr(importlib.import_module(f"benchmarks.{module}"), name)
    print(json.dumps(function(*arguments)), flush=True)
    os._exit(0)  # MXNet can hang as it shuts down
