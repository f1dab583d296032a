"""Times one workload on one implementation, a round for each line on standard input."""

import importlib
import os
import sys
import time

import numpy as np

from benchmarks.peers import mxnet_for

ROUND_SECONDS = 0.6
MIN_STEPS = 2
LONGEST_WARM_UP = 15  # seconds; a step that gains little from fusing stays in the first tier


def warm_up(implementation, step):
    """Steps until compiling is over. gluonish fuses a step once its runs have paid for that."""
    stats = sys.modules["gluonish"].engine.stats if implementation.startswith("gluonish") else dict
    deadline = time.perf_counter() + LONGEST_WARM_UP
    while True:
        before = stats().get("stepwise_runs")
        for _ in range(3):
            step()
        if before == stats().get("stepwise_runs") or time.perf_counter() > deadline:
            return


def timed_round(step):
    """The mean seconds for a step."""
    start, steps = time.perf_counter(), 0
    while steps < MIN_STEPS or time.perf_counter() - start < ROUND_SECONDS:
        result = step()
        steps += 1
    if not np.isfinite(result).all():
        raise SystemExit("the workload has diverged, so its time means nothing")
    return (time.perf_counter() - start) / steps


def build(implementation, workload):
    if implementation.startswith("torch"):
        return importlib.import_module("benchmarks.torch_workloads").build(workload, implementation)
    if implementation in ("jax", "onnxruntime"):
        return importlib.import_module(f"benchmarks.{implementation}_workloads").build(workload)
    mxnet_for(implementation)
    hybridize = implementation != "gluonish-imperative"
    return importlib.import_module("benchmarks.workloads").build(workload, hybridize)


def main(implementation, workload):
    step = build(implementation, workload)
    warm_up(implementation, step)
    print(0, flush=True)
    for _ in sys.stdin:
        print(timed_round(step), flush=True)
    os._exit(0)  # MXNet can hang as it shuts down


if __name__ == "__main__":
    main(*sys.argv[1:])
