"""Lone operators' times over MXNet 1.9.1's, worst first: ``python -m benchmarks.operators [WORD...]``.

A time is the median of a warm call whose result is waited for. The libraries take turns case by
case. MXNet runs with its default number of threads and with one for each core, and the faster counts.
"""

import argparse
import contextlib
import json
import math
import statistics
import sys

from benchmarks.operator_cases import SIZES, cases
from benchmarks.peers import MXNETS, Worker, WorkerError, environments

LIMIT = 1.5  # the most time over MXNet's that the project aims at


def chosen(words, sizes):
    """The family and the task of each measurement whose family or expression has one of the words."""
    for family, expression, is_differentiable in cases():
        if not words or any(word.lower() in f"{family} {expression}".lower() for word in words):
            for size in sizes:
                for backward in (False, True)[: 1 + is_differentiable]:
                    yield family, (expression, size, backward)


def timer(stack, implementation, environment):
    """A function that times a task. One that ends the process gives NaN, and the sweep goes on."""
    worker = None

    def seconds(task):
        nonlocal worker
        if worker is None:
            worker = Worker(implementation, "operator_worker", environment=environment)
            stack.enter_context(worker).wait()
        try:
            return worker.ask(json.dumps(task))
        except WorkerError as error:
            print(f"{task}: {error}", file=sys.stderr)
            worker = None
            return math.nan

    return seconds


def measure(tasks):
    """Rows of our time over MXNet's, the two times, the family and the task."""
    with contextlib.ExitStack() as stack:
        timers = [
            timer(stack, name, x) for name in ("gluonish", MXNETS[0]) for x in environments(name)
        ]
        for family, task in tasks:
            ours, *others = (seconds(task) for seconds in timers)
            theirs = min(filter(math.isfinite, others), default=math.nan)
            yield ours / theirs, ours, theirs, family, task


def report(rows):
    print("| ÷ MXNet | gluonish µs | MXNet µs | size | pass | family | case |\n|" + "---|" * 7)
    rows = sorted(rows, key=lambda row: -math.inf if math.isnan(row[0]) else -row[0])
    for ratio, ours, theirs, family, (expression, size, backward) in rows:
        cells = f"{ratio:.2f}", f"{ours * 1e6:.0f}", f"{theirs * 1e6:.0f}", size
        cells += "both" if backward else "forward", family, f"`{expression}`"
        print(f"| {' | '.join(cells)} |")
    if ratios := [row[0] for row in rows if math.isfinite(row[0])]:
        print(
            f"\n{sum(ratio > LIMIT for ratio in ratios)} of {len(ratios)} take over {LIMIT} times "
            f"MXNet's time; the geometric mean is {statistics.geometric_mean(ratios):.2f}"
        )
    if failures := len(rows) - len(ratios):
        raise SystemExit(f"{failures} could not be compared")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", metavar="WORD", help="part of a family or of a case")
    parser.add_argument("--size", choices=SIZES)
    arguments = parser.parse_args()
    tasks = list(chosen(arguments.words, [arguments.size] if arguments.size else SIZES))
    if not tasks:
        parser.error("no case has any of those words")
    report(measure(tasks))


if __name__ == "__main__":
    main()
