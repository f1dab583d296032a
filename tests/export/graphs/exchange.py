"""Asking the real MXNets about graphs, comparing the answers, and recalling the recorded ones."""

import functools
import gzip
import io
import json
import os
import pickle
import subprocess
import tempfile
from pathlib import Path

import numpy as onp

from tests.parity.record import ROOT, digest, oracle_python

RECORDED = Path(__file__).with_name("recorded.json.gz")
WRITTEN_BATCH = 2


def ask(version, jobs):
    """A real MXNet's answers to jobs for ``oracle.py``."""
    environment = {**os.environ, "PYTHONPATH": str(ROOT), "PYTHONWARNINGS": "ignore"}
    with tempfile.TemporaryDirectory() as folder:
        asked, answered = Path(folder, "jobs"), Path(folder, "answers")
        asked.write_bytes(pickle.dumps(jobs))
        command = [oracle_python(version), "-m", "tests.export.graphs.oracle", asked, answered]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(f"MXNet {version} died:\n{done.stderr[-3000:]}")
        return pickle.loads(answered.read_bytes())


def portable(arrays):
    """Arrays by name as ``.npy`` bytes, since the oracles' NumPy cannot read our NumPy's pickles."""
    files = {name: io.BytesIO() for name in arrays}
    for name, file in files.items():
        onp.save(file, arrays[name])
    return {name: file.getvalue() for name, file in files.items()}


def summary(outputs):
    """For each array its dtype, its shape and a few numbers. 1.9 gives ``(1,)`` for a 0-d one."""
    return [[x.dtype.name, list(x.shape or (1,)), digest(x).tolist()] for x in outputs]


def difference(got, wanted):
    """What is wrong with a list of outputs, if anything. Either may also be a ``summary``."""
    if isinstance(got, str) or len(got) != len(wanted):
        return got if isinstance(got, str) else f"{len(got)} outputs, not {len(wanted)}"
    for x, y in zip(got, wanted, strict=True):
        x, y = (
            z if isinstance(z, list) else [z.dtype.name, list(z.shape or (1,)), z] for z in (x, y)
        )
        if x[:2] != y[:2]:
            return f"{x[:2]}, not {y[:2]}"
        x, y = onp.asarray(x[2], "float64").ravel(), onp.asarray(y[2], "float64").ravel()
        largest = onp.abs(y[onp.isfinite(y)]).max(initial=1e-3)
        if not onp.allclose(x, y, rtol=0, atol=1e-4 * largest, equal_nan=True):
            return f"{x[:4]}..., not {y[:4]}..."
    return None


@functools.cache
def recorded():
    """What ``python -m tests.export.graphs`` last recorded."""
    return json.loads(gzip.decompress(RECORDED.read_bytes()))
