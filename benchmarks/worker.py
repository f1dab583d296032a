"""Times one workload on one implementation, a round for each line on standard input."""

import importlib
import sys
import time

import numpy as np

ROUND_SECONDS = 1.0
MIN_STEPS = 3


def timed_round(step):
    """The mean seconds for a step."""
    start, steps = time.perf_counter(), 0
    while steps < MIN_STEPS or time.perf_counter() - start < ROUND_SECONDS:
        result = step()
        steps += 1
    if not np.isfinite(result).all():
        raise SystemExit("the workload has diverged, so its time means nothing")
    return (time.perf_counter() - start) / steps


def main(implementation, workload):
    if implementation == "gluonish":
        importlib.import_module("gluonish").install_as_mxnet("2.0")
    source = "torch_workloads" if implementation == "torch" else "workloads"
    build = importlib.import_module(f"benchmarks.{source}").build
    start = time.perf_counter()
    step = build(workload)
    step()
    first = time.perf_counter() - start
    for _ in range(2):  # long enough for any compiling to be over
        timed_round(step)
    print(first, flush=True)
    for _ in sys.stdin:
        print(timed_round(step), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
