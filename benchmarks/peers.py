"""Running a measurement in a fresh process of gluonish or of one of its peers."""

import contextlib
import importlib
import inspect
import json
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
PROGRAMS_FOLDER = ROOT / "benchmarks" / "programs"
MXNETS = ("mxnet-1.9.1", "mxnet-2.0.0b1")
CORES = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()


def python_of(implementation):
    if implementation.startswith(("gluonish", "jax", "onnxruntime")):
        return sys.executable
    folder = "torch" if implementation.startswith("torch") else implementation
    own = ROOT / ".oracles" / folder / "bin" / "python"
    return sys.executable if not own.exists() and folder == "torch" else own


def environments(implementation):
    """The settings to try, of which the fastest counts.

    By default MXNet's operators use half the cores. All of them are faster except on small arrays.
    """
    return [{}, {"OMP_NUM_THREADS": str(CORES)}] if implementation in MXNETS else [{}]


def output_of(name, command, environment=()):
    """What a command prints. If it fails, so does the benchmark."""
    result = subprocess.run(
        command, cwd=ROOT, env={**os.environ, **dict(environment)}, capture_output=True, text=True
    )
    if result.returncode:
        raise SystemExit(f"{name} failed:\n{result.stderr[-3000:]}")
    return result.stdout


def megabytes(field, process="self"):
    """A figure of a process's memory, such as its peak, "VmHWM". It needs Linux."""
    lines = Path(f"/proc/{process}/status").read_text().splitlines()
    return next(int(line.split()[1]) >> 10 for line in lines if line.startswith(field))


def mxnet_for(implementation, dialect="2.0"):
    """The `mxnet` module, which for gluonish is its alias."""
    if implementation.startswith("gluonish"):
        importlib.import_module("gluonish").install_as_mxnet(dialect)
    return importlib.import_module("mxnet")


def in_process_of(implementation, function, *arguments, environment=()):
    """What `function(implementation, *arguments)` returns there. All must be plain data."""
    module = Path(inspect.getfile(function)).stem
    task = json.dumps([module, function.__name__, implementation, *arguments])
    command = [python_of(implementation), "-m", "benchmarks.peers", task]
    return json.loads(output_of(implementation, command, environment).splitlines()[-1])


class WorkerError(SystemExit):
    """A worker's process has ended. Uncaught, it prints the end of that process's log."""


class Worker(contextlib.AbstractContextManager):
    """A process that answers lines with numbers, and says 0 when it is ready.

    It is suspended after each answer, so that its threads cannot spin while another is timed.
    """

    def __init__(self, implementation, module, *arguments, environment=()):
        self.name = " ".join([implementation, *arguments])
        self.log = tempfile.TemporaryFile("w+")  # noqa: SIM115
        self.process = subprocess.Popen(
            [python_of(implementation), "-m", f"benchmarks.{module}", implementation, *arguments],
            cwd=ROOT,
            env={**os.environ, **dict(environment)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log,
            text=True,
        )

    def __exit__(self, *_):
        with self.log, self.process:
            self.process.kill()

    def wait(self):
        return self._numbers()[0]

    def _numbers(self):
        if line := self.process.stdout.readline():
            self.process.send_signal(signal.SIGSTOP)
            return list(map(float, line.split()))
        self.log.seek(0)
        raise WorkerError(f"{self.name} failed:\n{self.log.read()[-3000:]}")

    def ask(self, line=""):
        return self.ask_for_all(line)[0]

    def ask_for_all(self, line):
        self.process.send_signal(signal.SIGCONT)
        print(line, file=self.process.stdin, flush=True)
        return self._numbers()


if __name__ == "__main__":
    module, name, *arguments = json.loads(sys.argv[1])
    function = getattr(importlib.import_module(f"benchmarks.{module}"), name)
    print(json.dumps(function(*arguments)), flush=True)
    os._exit(0)  # MXNet can hang as it shuts down
