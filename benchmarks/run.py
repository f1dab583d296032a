"""Step times of gluonish and its peers: ``python -m benchmarks.run [WORKLOAD...]``.

Each implementation has a process of its own. They take turns, and each one's best round counts.
Where JAX sees an accelerator, those that can use it do, and the others are left out. This process
never starts JAX, which would hold the chips.
"""

import argparse
import contextlib
import math
import os
import statistics
from typing import NamedTuple

from benchmarks import jax_workloads
from benchmarks.peers import MXNETS, Worker, environments, in_process_of, megabytes
from benchmarks.shapes import LARGE, MAIN, UNTUNED, WORKLOADS, network_of

PEAK_FLOPS = 2 * 2048**3
PEERS = (*MXNETS, "torch", "torch-channels-last", "torch-compile", "onnxruntime")
ONLY_ON_CPU = (*MXNETS, "onnxruntime")
ON_REQUEST = ("jax", "gluonish-imperative")  # shown, but not counted as peers
IMPLEMENTATIONS = ("gluonish", *PEERS, *ON_REQUEST)
SETS = {"main": MAIN, "untuned": UNTUNED, "large": LARGE}
RATIOS = ("× fastest", "× MXNet", "memory ÷ MXNet's", "less libraries", "of peak")


class Result(NamedTuple):
    seconds: float = math.nan
    megabytes: float = math.nan
    in_files: float = math.nan  # the part of those that is libraries' code, which processes share


def measure(workload, implementations, count):
    """Each implementation's best time for a step, and its process's peak memory."""
    with contextlib.ExitStack() as stack:
        workers = {
            stack.enter_context(Worker(name, "worker", workload, environment=environment)): name
            for name in implementations
            for environment in environments(name)
        }
        for worker in workers:
            worker.wait()
        seconds = {worker: worker.ask() for worker in workers}
        # Of an implementation's settings, the first round's winner goes on.
        best = {
            workers[worker]: worker for worker in sorted(workers, key=seconds.get, reverse=True)
        }
        for worker in [*best.values()] * (count - 1):
            seconds[worker] = min(seconds[worker], worker.ask())
        return {
            name: Result(seconds[x], *(megabytes(y, x.process.pid) for y in ("VmHWM", "RssFile")))
            for name, x in best.items()
        }


def applies(implementation, workload):
    conditions = {
        "torch-channels-last": len(WORKLOADS[workload].inputs) == 4,
        "onnxruntime": not WORKLOADS[workload].trains,
        "jax": network_of(workload) in jax_workloads.NETS,
    }
    return conditions.get(implementation, True)


def runs_on(implementation, platform):
    if platform == "tpu":
        return implementation not in PEERS
    return platform == "cpu" or implementation not in ONLY_ON_CPU


def ratios(results):
    """Our speed over the fastest peer's and the faster MXNet's, and our memory over the latter's."""
    ours = results.get("gluonish", Result())
    peer, mxnet = (
        min((results[name] for name in names if name in results), default=Result())
        for names in (PEERS, MXNETS)
    )
    memory = ours.megabytes / mxnet.megabytes
    private = (ours.megabytes - ours.in_files) / (mxnet.megabytes - mxnet.in_files)
    return peer.seconds / ours.seconds, mxnet.seconds / ours.seconds, memory, private


def row(workload, implementations, results, peak):
    def cell(value, style):
        return "" if math.isnan(value) else format(value, style)

    times = {name: results.get(name, Result()).seconds for name in ("gluonish", *implementations)}
    flops = math.nan
    if applies("jax", workload):
        flops = in_process_of(
            "jax", jax_workloads.flops, workload, environment={"JAX_PLATFORMS": "cpu"}
        )
    cells = [cell(times[name] * 1e3, ".4g") for name in implementations]
    cells += (cell(x, ".2f") for x in ratios(results))
    cells.append(cell(flops / times["gluonish"] / peak, ".0%"))
    return f"| {' | '.join([workload, *cells])} |"


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "workloads", nargs="*", metavar="WORKLOAD", help=", ".join([*SETS, *WORKLOADS])
    )
    parser.add_argument("--rounds", type=int, default=3, help="more help on a noisy machine")
    parser.add_argument(
        "--only",
        type=lambda names: names.split(","),
        default=["gluonish", *PEERS],
        help=f"implementations, out of {','.join(IMPLEMENTATIONS)}",
    )
    arguments = parser.parse_args()
    names = arguments.workloads or ["main"]
    arguments.workloads = [workload for name in names for workload in SETS.get(name, [name])]
    for chosen, known in (arguments.workloads, WORKLOADS), (arguments.only, IMPLEMENTATIONS):
        if unknown := set(chosen) - set(known):
            parser.error(f"unknown: {', '.join(sorted(unknown))}; choose from {', '.join(known)}")
    return arguments


def main():
    arguments = parse_arguments()
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # the processes share a GPU
    platform, device = in_process_of("jax", jax_workloads.hardware)
    chosen = [name for name in arguments.only if runs_on(name, platform)]
    peak = PEAK_FLOPS / measure("peak", ["jax"], arguments.rounds)["jax"].seconds
    print(f"ms a step on {device}, where XLA's matrix products peak at {peak / 1e9:.0f} GFLOP/s\n")
    columns = "workload", *chosen, *RATIOS
    print(f"| {' | '.join(columns)} |\n|{'---|' * len(columns)}", flush=True)
    gains = []
    for workload in arguments.workloads:
        names, results = [x for x in chosen if applies(x, workload)], {}
        # A TPU serves one process at a time.
        for group in [[name] for name in names] if platform == "tpu" else [names]:
            results |= measure(workload, group, arguments.rounds)
        print(row(workload, chosen, results, peak), flush=True)
        gains.append(ratios(results)[:2])
    for rival, column in zip(
        ("fastest peer", "faster MXNet"), zip(*gains, strict=True), strict=True
    ):
        if len(column) > 1 and all(map(math.isfinite, column)):
            print(f"\ngeometric mean over the {rival}: {statistics.geometric_mean(column):.2f}")


if __name__ == "__main__":
    main()
