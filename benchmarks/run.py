"""Step times of gluonish and its peers: ``python -m benchmarks.run [WORKLOAD...]``.

Each implementation has a process of its own. They take turns, and each one's best round counts.
Where JAX sees a GPU, gluonish, JAX and PyTorch use it, and the MXNets are left out.
"""

import argparse
import contextlib
import math
import os
import statistics
import subprocess
import tempfile
import time

import jax

from benchmarks import jax_workloads
from benchmarks.peers import MXNETS, ROOT, python_of
from benchmarks.shapes import TARGETS, WORKLOADS

SETTLING_SECONDS = 0.2  # for the last process's threads to stop spinning
PEAK_FLOPS = 2 * 2048**3
ALSO_IMPERATIVE = ("tiny", "lenet", "resnet18", "mobilenet", "resnet50-infer", "unet", "inception")
COLUMNS = [
    *("workload", "gluonish ms", "MXNet 1.9.1 ms", "MXNet 2.0 ms", "× MXNet", "target"),
    *("× PyTorch", "× plain JAX", "not hybridized", "of peak"),
]


@contextlib.contextmanager
def worker(implementation, workload):
    """Gives a function that waits until it is warm, and one that times a round."""
    command = [python_of(implementation), "-m", "benchmarks.worker", implementation, workload]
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

        yield answer, timed_round


def measure(workload, implementations, count):
    """The best seconds for a step of each implementation."""
    with contextlib.ExitStack() as stack:
        workers = {name: stack.enter_context(worker(name, workload)) for name in implementations}
        for wait, _ in workers.values():
            wait()
        rounds = [{name: run() for name, (_, run) in workers.items()} for _ in range(count)]
    return {name: min(times[name] for times in rounds) for name in implementations}


def row(workload, mxnets, peak, count):
    """The table's cells, and the speed over the faster MXNet."""
    is_in_jax = workload in jax_workloads.NETS
    others = ["jax"] * is_in_jax + ["gluonish-imperative"] * (workload in ALSO_IMPERATIVE)
    times = measure(workload, ["gluonish", *mxnets, "torch", *others], count)
    ours = times["gluonish"]
    gain = min((times[name] for name in mxnets), default=math.nan) / ours
    cells = [f"{times.get(name, math.nan) * 1e3:.3g}" for name in ("gluonish", *MXNETS)]
    cells += f"{gain:.2f}", str(TARGETS.get(workload, 1))
    cells += (
        f"{times.get(x, math.nan) / ours:.2f}" for x in ("torch", "jax", "gluonish-imperative")
    )
    cells.append(f"{jax_workloads.flops(workload) / ours / peak:.0%}" if is_in_jax else "")
    return [workload, *(cell.replace("nan", "") for cell in cells)], gain


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=", ".join(WORKLOADS))
    parser.add_argument("--rounds", type=int, default=3, help="more help on a noisy machine")
    arguments = parser.parse_args()
    chosen = arguments.workloads or list(WORKLOADS)
    if unknown := set(chosen) - set(WORKLOADS):
        parser.error(f"unknown workloads {sorted(unknown)}; choose from {', '.join(WORKLOADS)}")
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # the processes share a GPU
    mxnets = MXNETS if jax.default_backend() == "cpu" else ()
    peak = PEAK_FLOPS / measure("peak", ["jax"], arguments.rounds)["jax"]
    print(
        f"on {jax.devices()[0].device_kind}, whose matrix products peak at {peak / 1e9:.0f} GFLOP/s\n"
    )
    print(f"| {' | '.join(COLUMNS)} |\n|{'---|' * len(COLUMNS)}", flush=True)
    gains = {}
    for workload in chosen:
        cells, gains[workload] = row(workload, mxnets, peak, arguments.rounds)
        print(f"| {' | '.join(cells)} |", flush=True)
    if mxnets and gains.keys() >= TARGETS.keys():
        mean = statistics.geometric_mean(gains[name] for name in TARGETS)
        print(f"\ngeometric mean of the first {len(TARGETS)} over the faster MXNet: {mean:.2f}")


if __name__ == "__main__":
    main()
