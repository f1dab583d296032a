"""Asking the real MXNets, and keeping their answers: ``python -m tests.parity.record [TOPIC...]``."""

import functools
import json
import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as onp

ROOT = Path(__file__).parents[2]
RECORDED = Path(__file__).parent / "recorded"
VERSIONS = {"2.0": "2.0.0b1", "1.9": "1.9.1"}
KEPT = 24  # elements of each array; the rest count through a weighted sum


def oracle_python(dialect):
    python = ROOT / ".oracles" / f"mxnet-{VERSIONS[dialect]}" / "bin" / "python"
    if not python.exists():
        raise SystemExit(f"MXNet {VERSIONS[dialect]} is not installed: run `make oracles`")
    return python


@functools.cache
def ask(dialect, topic):
    """What the real MXNet gives for a topic's cases now, in full."""
    environment = {**os.environ, "PYTHONPATH": str(ROOT), "PYTHONWARNINGS": "ignore"}
    with tempfile.TemporaryDirectory() as folder:
        answer = Path(folder) / "results"
        command = [oracle_python(dialect), "-m", "tests.parity.oracle", dialect, topic, answer]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        if not answer.exists():
            last_words = done.stderr[max(0, done.stderr.rfind("\ncase ")) :][:3000]
            raise SystemExit(f"MXNet {dialect} died in {topic}:\n{last_words}")
        results, failed = pickle.loads(answer.read_bytes())
    if failed:
        raise SystemExit("\n  ".join([f"MXNet {dialect} cannot run these of {topic}:", *failed]))
    return results


def digest(values):
    """A few numbers that stand for an array: some of its elements, then a sum over all."""
    flat = values.astype("float64").ravel()
    if flat.size <= KEPT:
        return flat
    chosen = flat[onp.linspace(0, flat.size - 1, KEPT).astype(int)]
    weights = onp.cos(onp.arange(flat.size) * 2.4) / onp.sqrt(flat.size)
    return onp.append(chosen, onp.where(onp.isfinite(flat), flat, 0) @ weights)


def _entry(kind, value):
    if kind == "text":
        return value
    digits = 7 if value.dtype.kind == "f" and value.itemsize <= 4 else 17
    numbers = [float(f"{x:.{digits}g}") for x in digest(value)]
    numbers = [int(x) if x.is_integer() and abs(x) < 1e9 else x for x in numbers]
    return [kind, value.dtype.name, value.shape, numbers]


def record(topic):
    """Write one line for each case; where 1.9 agrees with 2.0 exactly, its line only says so."""
    rows = {}
    for dialect in VERSIONS:
        for name, results in ask(dialect, topic).items():
            entries = {path: _entry(*result) for path, result in results.items()}
            text = json.dumps(entries, separators=(",", ":"))
            rows[f"{dialect} {name}"] = '"same"' if text == rows.get(f"2.0 {name}") else text
    lines = ",\n".join(f"{json.dumps(key)}:{text}" for key, text in rows.items())
    (RECORDED / f"{topic}.json").write_text(f"{{\n{lines}\n}}\n")
    print(f"{topic}: {len(rows)} results")


@functools.cache
def _recorded(topic):
    return json.loads((RECORDED / f"{topic}.json").read_text())


def recall(dialect, topic, name):
    """A case's recorded results: for each, its text or ``[kind, dtype, shape, digest]``."""
    found = _recorded(topic).get(f"{dialect} {name}")
    assert found is not None, f"nothing is recorded: run `make record TOPICS={topic}`"
    return recall("2.0", topic, name) if found == "same" else found


if __name__ == "__main__":
    cases = Path(__file__).parent / "cases"
    for name in sys.argv[1:] or sorted(path.stem for path in cases.glob("*.py")):
        record(name)
