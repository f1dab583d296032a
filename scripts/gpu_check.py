"""Checks and times gluonish on a GPU: ``python -m scripts.gpu_check [REPORT]``.

It needs no network, and writes its report as it goes. What does not fit into nine minutes is reported as
not run. With no GPU it runs on the CPU at small sizes.
"""

import json
import os
import shutil
import signal
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks import jax_workloads, run
from benchmarks.peers import CORES, ROOT, WorkerError, in_process_of, python_of
from benchmarks.shapes import LARGE

SECONDS = 510
CHECKS = "demo", "resuming", "mixed_precision", "attention", "out_of_memory"
TIMED = "gluonish", "jax", "torch", "torch-compile"
MOST_PROCESSES = 12  # each takes about a gigabyte of the GPU's memory


class Report:
    """Lines that reach the screen and the file at once."""

    def __init__(self, path):
        self.path, self.failures = Path(path), 0
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.write_text("", encoding="utf-8")

    def add(self, line, is_failure=False):
        self.failures += is_failure
        print(line, flush=True)
        with self.path.open("a", encoding="utf-8") as file:
            print(line, file=file)


def check(seconds, name, *arguments):
    """Whether one of ``gpu_checks`` passed, and what it said."""
    command = [sys.executable, "-m", "scripts.gpu_checks", name, *map(str, arguments)]
    try:
        done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=seconds)
    except subprocess.TimeoutExpired:
        return False, f"no answer in {seconds} s"
    if done.returncode:
        return False, f"status {done.returncode}\n\n```\n{done.stderr[-1500:]}\n```\n"
    return True, done.stdout.splitlines()[-1]


def run_checks(report, pool):
    report.add("\n## Checks\n")
    for name, (passed, words) in zip(
        CHECKS, pool.map(check, [90] * len(CHECKS), CHECKS), strict=True
    ):
        report.add(f"- {name}: {'passed' if passed else 'FAILED'}, {words}", not passed)


def run_parity(report, pool, processes, seconds):
    report.add("\n## Parity with the recorded results of MXNet\n")
    shares = [
        pool.submit(check, seconds + 40, "parity", i, processes, seconds) for i in range(processes)
    ]
    cases = passed = failed = 0
    for ended, words in (share.result() for share in shares):
        found = json.loads(words) if ended else {"cases": 0, "passed": 0, "failed": [words]}
        cases, passed, failed = (
            cases + found["cases"],
            passed + found["passed"],
            failed + len(found["failed"]),
        )
        for line in found["failed"]:
            report.add(f"- FAILED {line}", True)
    report.add(
        f"\n{passed} passed, {failed} failed, and {max(cases - passed - failed, 0)} were not run."
    )


def out_of_time(*_):
    raise TimeoutError


def run_timings(report, workloads, names, deadline):
    report.add("\n## Milliseconds a step, in float32 without TF32\n")
    columns = "workload", *names, *(f"speed over {name}" for name in names[1:])
    report.add(f"| {' | '.join(columns)} |\n|{'---|' * len(columns)}")
    signal.signal(signal.SIGALRM, out_of_time)
    gains = []
    for workload in workloads:
        try:
            if (left := int(deadline - time.monotonic())) < 10:
                raise TimeoutError
            signal.alarm(left)
            times = [x.seconds for x in map(run.measure(workload, names, 2).get, names)]
        except TimeoutError:
            report.add(f"| {workload} | not run: out of time |")
        except WorkerError as error:
            report.add(f"| {workload} | FAILED: {' '.join(str(error).split())[-600:]} |", True)
        else:
            gains.append([x / times[0] for x in times[1:]])
            cells = [f"{x * 1e3:.4g}" for x in times] + [f"{x:.2f}" for x in gains[-1]]
            report.add(f"| {' | '.join([workload, *cells])} |")
        finally:
            signal.alarm(0)
    for name, column in zip(names[1:], zip(*gains, strict=True), strict=False):
        report.add(f"\nGeometric mean over {name}: {statistics.geometric_mean(column):.2f}")


def has_torch(on_gpu):
    code = f"import torch; assert torch.cuda.is_available() == {on_gpu}"
    return not subprocess.run([python_of("torch"), "-c", code], capture_output=True).returncode


def main(path=ROOT / "build" / "gpu-check.md"):
    start, report = time.monotonic(), Report(path)
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # the processes share a GPU
    platform, device = in_process_of("jax", jax_workloads.hardware)
    on_gpu = platform == "gpu"
    report.add(f"# gluonish on {device if on_gpu else 'a CPU that stands in for a GPU'}")
    if not on_gpu and shutil.which("nvidia-smi"):
        report.add("\nThere is a driver, but this Python's JAX sees no GPU: run `gluonish doctor`.")
    processes = min(CORES, MOST_PROCESSES)
    with ThreadPoolExecutor(processes) as pool:
        run_checks(report, pool)
        run_parity(report, pool, processes, 120 if on_gpu else 10)
    names = list(TIMED if on_gpu else TIMED[:3])
    if not has_torch(on_gpu):
        report.add("\nPyTorch is not installed for this device, and is left out.")
        names = names[:2]
    run_timings(report, LARGE if on_gpu else ["mlp"], names, start + SECONDS)
    report.add(f"\n{report.failures} failures in {time.monotonic() - start:.0f} s.")
    return int(report.failures > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
