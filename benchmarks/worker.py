"""Times one workload on one implementation, a round for each line on standard input."""

import importlib
import os
import sys
import time

import numpy as np

from benchmarks.peers import mxnet_for
from benchmarks.shapes import WORKLOADS

ROUND_SECONDS = 0.6
MIN_STEPS = 2


def warm_up(implementation, step, trains):
    """Steps until compiling is over. gluonish fuses what recurs, and training soonest."""
    ours = 6 if trains else 20
    for _ in range(ours if implementation.startswith("gluonish") else 2):
        step()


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
    warm_up(implementation, step, workload not in WORKLOADS or WORKLOADS[workload].trains)
    print(0, flush=True)
    for _ in sys.stdin:
        print(timed_round(step), flush=True)
    os._exit(0)  # MXNet can hang as it shuts down


if __name__ == "__main__":
    main(*sys.argv[1:])
