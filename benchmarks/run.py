"""Step times of gluonish, both real MXNets and PyTorch: ``python -m benchmarks.run [WORKLOAD...]``.

Each implementation has a process of its own. They take turns, and each one's best round counts.
"""

import argparse
import contextlib
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.shapes import WORKLOADS

ROOT = Path(__file__).parents[1]
PYTHONS = {
    "gluonish": sys.executable,
    "mxnet-1.9.1": ROOT / ".oracles/mxnet-1.9.1/bin/python",
    "mxnet-2.0.0b1": ROOT / ".oracles/mxnet-2.0.0b1/bin/python",
    "torch": ROOT / ".oracles/torch/bin/python",
}
SETTLING_SECONDS = 0.3  # for the last process's threads to stop spinning


@contextlib.contextmanager
def worker(implementation, workload):
    """Gives the seconds to the end of the first step, and a function that times one round."""
    command = [PYTHONS[implementation], "-m", "benchmarks.worker", implementation, workload]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(command, cwd=ROOT, stderr=log, **pipes) as process,
    ):

        def answer():
            if line := process.stdout.readline():
                return float(line)
            log.seek(0)
            raise SystemExit(f"{implementation} failed on {workload}:\n{log.read()[-3000:]}")

        def timed_round():
            time.sleep(SETTLING_SECONDS)
            print(file=process.stdin, flush=True)
            return answer()

        yield answer(), timed_round


def measure(workload, count):
    """The best seconds a step of each implementation, and gluonish's seconds to its first."""
    with contextlib.ExitStack() as stack:
        workers = {name: stack.enter_context(worker(name, workload)) for name in PYTHONS}
        rounds = [{name: run() for name, (_, run) in workers.items()} for _ in range(count)]
    return {name: min(times[name] for times in rounds) for name in PYTHONS}, workers["gluonish"][0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=", ".join(WORKLOADS))
    parser.add_argument("--rounds", type=int, default=3, help="more help on a noisy machine")
    arguments = parser.parse_args()
    chosen = arguments.workloads or list(WORKLOADS)
    if unknown := set(chosen) - set(WORKLOADS):
        parser.error(f"unknown workloads {sorted(unknown)}; choose from {', '.join(WORKLOADS)}")
    columns = [
        "workload",
        *(f"{name} ms" for name in PYTHONS),
        "× MXNet",
        "× PyTorch",
        "first step s",
    ]
    print(f"| {' | '.join(columns)} |\n|{'---|' * len(columns)}", flush=True)
    gains = []
    for workload in chosen:
        times, first = measure(workload, arguments.rounds)
        gains.append(min(times["mxnet-1.9.1"], times["mxnet-2.0.0b1"]) / times["gluonish"])
        cells = [f"{seconds * 1e3:.3g}" for seconds in times.values()]
        cells += f"{gains[-1]:.2f}", f"{times['torch'] / times['gluonish']:.2f}", f"{first:.1f}"
        print(f"| {workload} | {' | '.join(cells)} |", flush=True)
    print(f"\ngeometric mean over the faster MXNet: {statistics.geometric_mean(gains):.2f}")


if __name__ == "__main__":
    main()
