"""The sample for CI: ``python -m tests.ecosystem.sample``. With ``record``, MXNet runs it anew."""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np

from tests.ecosystem.frame import HERE, ORACLES, PROGRAMS, ROOT, Run, agreement, execute

RECORDED = HERE / "sample.json"


def run(*python, python_path=()):
    with tempfile.TemporaryDirectory() as folder:
        done = execute([*python, PROGRAMS / "sample.py"], Path(folder), "sample", python_path)
        if done.crash:
            sys.exit(Path(folder, "sample.log").read_text(errors="replace"))
    return done


def record():
    values = run(ORACLES / "ecosystem-mxnet" / "bin" / "python").values
    rounded = {name: np.round(np.float64(value), 6).tolist() for name, value in values.items()}
    RECORDED.write_text(json.dumps(rounded) + "\n")


def check():
    recorded = {name: np.array(value) for name, value in json.loads(RECORDED.read_text()).items()}
    path = [ROOT / "src", ORACLES / "ecosystem-sample"]
    ours = run(sys.executable, "-m", "gluonish", "run", python_path=path)
    rows = [agreement(name, Run(recorded, {}, None, 0, 0), ours) for name in recorded]
    for row in rows:
        print(f"{row.name}: {row.detail}")
    return 0 if all(row.passed for row in rows) else "the sample disagrees with MXNet"


if __name__ == "__main__":
    sys.exit(record() if sys.argv[1:] == ["record"] else check())
