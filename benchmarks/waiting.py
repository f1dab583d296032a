"""Seconds to import, to the first step and to the 100th: cold, with a warm cache, and in MXNet."""

import sys
import tempfile
import time

from benchmarks.peers import CORES, MXNETS, in_process_of, mxnet_for


def waits(implementation, workload):
    start = time.perf_counter()
    mxnet_for(implementation)
    from benchmarks.workloads import build

    imported = time.perf_counter()
    step = build(workload)
    step()
    first = time.perf_counter()
    for _ in range(99):
        step()
    return imported - start, first - imported, time.perf_counter() - imported


def main(*workloads):
    print("| workload | run | import s | first step s | 100 steps s |\n|---|---|---|---|---|")
    for workload in workloads or ("mobilenet", "resnet18"):
        with tempfile.TemporaryDirectory() as cache:
            environment = {"GLUONISH_CACHE": cache, "OMP_NUM_THREADS": str(CORES)}
            for run, name in (("cold", "gluonish"), ("warm", "gluonish"), (MXNETS[0], MXNETS[0])):
                seconds = in_process_of(name, waits, workload, environment=environment)
                print(f"| {workload} | {run} |", *(f"{x:.1f} |" for x in seconds), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
