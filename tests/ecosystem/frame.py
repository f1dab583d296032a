"""Running one program under the real MXNet and under ``gluonish run``, and comparing the two."""

import dataclasses
import fnmatch
import hashlib
import os
import pickle
import resource
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
PROGRAMS = HERE / "programs"
ORACLES = ROOT / ".oracles"
TIME_LIMIT = 3600


@dataclasses.dataclass
class Row:
    """The outcome of one check. ``passed`` is None if the real MXNet cannot run it either."""

    name: str
    passed: bool | None
    detail: str


@dataclasses.dataclass
class Run:
    """What a program left. ``errors`` are those of its cases, and ``crash`` is its own."""

    values: dict
    errors: dict
    crash: str | None
    seconds: float
    cpu_seconds: float

    def failure(self, name):
        """Why there is no value called ``name``; None if there is one."""
        if name in self.values and name not in self.errors:
            return None
        return self.errors.get(name) or self.crash or "it reported nothing"


class Bench:
    """One library's working folder, in which both sides run, so that files pass between them."""

    def __init__(self, library, patterns=(), reuse=False, done=(), packages=()):
        self.folder = ORACLES / "ecosystem-work" / library
        self.folder.mkdir(parents=True, exist_ok=True)
        self._library, self._patterns, self._reuse = library, patterns, reuse
        self._done = done
        self._path = [installed_apart(library, packages)] if packages else []

    def wants(self, name):
        """Whether the command line selects the check of this name."""
        matches = not self._patterns or any(fnmatch.fnmatch(name, p) for p in self._patterns)
        return matches and name not in self._done

    def mxnet(self, program, *arguments):
        """Run ``programs/<library>/<program>`` under MXNet 1.9.1."""
        path, kept = PROGRAMS / self._library / program, self._kept(program, arguments)
        if not (self._reuse and kept.exists()):
            python = ORACLES / "ecosystem-mxnet" / "bin" / "python"
            command = [python, path, *arguments]
            done = execute(command, self.folder, f"{path.stem}.mxnet", self._path)
            kept.write_bytes(pickle.dumps(done))
        return pickle.loads(kept.read_bytes())

    def forget(self, program, *arguments):
        """Never reuse this run of MXNet's, as after deleting the files that it saved."""
        self._kept(program, arguments).unlink(missing_ok=True)

    def _kept(self, program, arguments):
        path = PROGRAMS / self._library / program
        sources = [path, *sorted(path.parent.glob("_*.py"))]
        key = repr([arguments, *(source.read_bytes() for source in sources)])
        return self.folder / f"{path.stem}-{hashlib.sha1(key.encode()).hexdigest()[:12]}.run"

    def gluonish(self, program, *arguments):
        """Run the same file under ``gluonish run``, with this checkout's source."""
        path = PROGRAMS / self._library / program
        python = ORACLES / "ecosystem-gluonish" / "bin" / "python"
        command = [python, "-m", "gluonish", "run", path, *arguments]
        return execute(command, self.folder, f"{path.stem}.gluonish", [ROOT / "src", *self._path])


def installed_apart(library, packages):
    """A folder with just these packages, for a library whose versions would clash with another's."""
    folder = ORACLES / "ecosystem-apart" / library
    stamp, wanted = folder / "installed", "\n".join(packages)
    if not stamp.exists() or stamp.read_text() != wanted:
        shutil.rmtree(folder, ignore_errors=True)
        install = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", folder]
        subprocess.run([*install, *packages], check=True)
        stamp.write_text(wanted)
    return folder


def execute(command, folder, label, python_path=()):
    """Run a program in ``folder``, where ``<label>.log`` keeps all that it prints."""
    report, log = folder / f"{label}.report", folder / f"{label}.log"
    report.write_bytes(b"")
    variables = {
        "PYTHONPATH": os.pathsep.join(map(str, [*python_path, PROGRAMS / "common"])),
        "ECOSYSTEM_REPORT": str(report),
        "GLUONISH_DIALECT": "1.9",
        "MXNET_HOME": str(folder / "home"),
        "MXNET_GLUON_REPO": (folder / "home").as_uri(),  # so that no model is downloaded
        "IPYTHONDIR": str(folder / "home"),
        "MPLBACKEND": "agg",
    }
    start, cpu_start = time.perf_counter(), _cpu_seconds()
    with log.open("wb") as output:
        status = subprocess.run(
            list(map(str, command)),
            cwd=folder,
            env=os.environ | variables,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            timeout=TIME_LIMIT,
        ).returncode
    done = Run({}, {}, None, time.perf_counter() - start, _cpu_seconds() - cpu_start)
    if status:
        lines = log.read_text(errors="replace").strip().splitlines() or [""]
        headline = next((line for line in reversed(lines) if line[:1].strip()), "")
        done.crash = f"exit status {status}: {headline}"
    with report.open("rb") as records:
        while records.peek(1):
            kind, name, value = pickle.load(records)
            getattr(done, kind)[name] = value
    return done


def _cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def difference(expected, got):
    """The worst error among nested arrays, each as a share of its largest expected magnitude."""
    if isinstance(expected, dict):
        if not isinstance(got, dict) or list(got) != list(expected):
            return np.inf
        return difference(list(expected.values()), list(got.values()))
    if isinstance(expected, list):
        if not isinstance(got, list) or len(got) != len(expected):
            return np.inf
        return max(map(difference, expected, got), default=0.0)
    if expected is None or isinstance(expected, str):
        return 0.0 if isinstance(got, type(expected)) and got == expected else np.inf
    expected, got = np.asarray(expected, np.float64), np.asarray(got, np.float64)
    finite = np.isfinite(expected)
    if got.shape != expected.shape or not np.array_equal(got[~finite], expected[~finite], True):
        return np.inf
    error = np.abs(got[finite] - expected[finite]).max(initial=0)
    scale = np.abs(expected[finite]).max(initial=0) or 1
    return float(np.nan_to_num(error / scale, nan=np.inf, posinf=np.inf))


def failed(name, theirs, ours):
    """The row of a check in which a side has no value called ``name``; None if both have."""
    if reason := theirs.failure(name):
        return Row(name, None, f"fails under MXNet: {reason}")
    if reason := ours.failure(name):
        return Row(name, False, reason)
    return None


def agreement(name, theirs, ours, tolerance=1e-3):
    """The row that says whether two runs reported the same value under ``name``."""
    if row := failed(name, theirs, ours):
        return row
    error = difference(theirs.values[name], ours.values[name])
    return Row(name, error <= tolerance, f"off by {error:.0e} of the largest" if error else "equal")
