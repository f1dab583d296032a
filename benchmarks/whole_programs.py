"""Ordinary programs, timed from start to exit: ``python -m benchmarks.whole_programs [NAME...]``.

Each runs unchanged on MXNet 1.9.1, whose faster thread setting counts, and twice under ``gluonish
run``: with an empty cache, and with the cache that this left. A program ends on a line of
``name=value``. There whole numbers count work and must be MXNet's, and the others must be near.
"""

import argparse
import json
import math
import statistics
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.peers import MXNETS, ROOT, environments, output_of, python_of

FOLDER = Path(__file__).with_name("programs")
KEPT = ROOT / "build" / "whole_programs.json"

# How far a result may be from MXNet's, as a share of the larger.
SAME_START = 0.03  # the same data and weights, so that only rounding differs
OWN_NOISE = 0.15  # each side draws its own weights, noise or order
CHAOTIC = 0.5  # one action taken differently changes all later episodes

PROGRAMS = {
    "cartpole reinforce": CHAOTIC,
    "cartpole batched": CHAOTIC,
    "cartpole dqn": CHAOTIC,
    "csr_linear": SAME_START,
    "decode": SAME_START,
    "deepar": OWN_NOISE,
    "detector": SAME_START,
    "encoder train": OWN_NOISE,
    "encoder serve": OWN_NOISE,
    "factorization": OWN_NOISE,
    "fashion_mlp": SAME_START,
    "gan_gp": OWN_NOISE,
    "gnn plain": SAME_START,
    "gnn hyb": SAME_START,
    "lenet": SAME_START,
    "module": OWN_NOISE,
    "rnn_scratch": SAME_START,
    "seq2seq": OWN_NOISE,  # its loss is 6% higher on MXNet itself with a rate of 0.0050001
    "short": SAME_START,
    "tree_lstm": SAME_START,
    "vae": OWN_NOISE,
}
NEED_LIBRARIES = {"deepar"}  # they run in the environments of `make ecosystem`
MXNET_SETTINGS = {"module": {"MXNET_SUBGRAPH_BACKEND": "NONE"}}  # or its results are wrong


class Run(NamedTuple):
    seconds: float
    output: str

    @property
    def results(self):
        pairs = (word.split("=") for word in self.output.splitlines()[-1].split())
        return {name: int(value) if value.isdigit() else float(value) for name, value in pairs}


class Comparison(NamedTuple):
    program: str
    mxnet: Run
    first: Run
    again: Run

    @property
    def speeds(self):
        return [self.mxnet.seconds / run.seconds for run in (self.first, self.again)]

    @property
    def faults(self):
        ours, faults = self.first.results, []
        for name, expected in self.mxnet.results.items():
            tolerance = 0 if isinstance(expected, int) else PROGRAMS[self.program]
            if not math.isclose(got := ours.get(name, math.nan), expected, rel_tol=tolerance):
                faults.append(f"{name} is {got}, and {expected} on MXNet")
        if self.again.output != self.first.output:
            faults.append("the second run printed something else")
        return faults


def timed(program, command, environment):
    script, *arguments = program.split()
    start = time.perf_counter()
    output = output_of(program, [*command, FOLDER / f"{script}.py", *arguments], environment)
    return Run(time.perf_counter() - start, output)


def on_mxnet(program):
    python = python_of("ecosystem-mxnet" if program in NEED_LIBRARIES else MXNETS[0])
    settings = MXNET_SETTINGS.get(program, {})
    return min(timed(program, [python], settings | threads) for threads in environments(MXNETS[0]))


def on_gluonish(program):
    """A run with an empty cache, and the next."""
    python = python_of("ecosystem-gluonish" if program in NEED_LIBRARIES else "gluonish")
    with tempfile.TemporaryDirectory() as cache:
        environment = {"GLUONISH_CACHE": cache, "PYTHONPATH": str(ROOT / "src")}
        return [timed(program, [python, "-m", "gluonish", "run"], environment) for _ in range(2)]


def compare(programs, reuse):
    kept = json.loads(KEPT.read_text()) if KEPT.exists() else {}
    KEPT.parent.mkdir(exist_ok=True)
    for program in programs:
        if not (reuse and program in kept):
            kept[program] = on_mxnet(program)
            KEPT.write_text(json.dumps(kept))
        yield Comparison(program, Run(*kept[program]), *on_gluonish(program))


def report(comparisons):
    def row(*cells):
        print(
            "|", " | ".join(x if isinstance(x, str) else f"{x:.2f}" for x in cells), "|", flush=True
        )

    row("program", "MXNet, s", "empty cache, s", "again, s", "× MXNet", "× MXNet again", "results")
    row("---", *["--:"] * 5, "---")
    speeds, wrong = [], []
    for each in comparisons:
        seconds = (run.seconds for run in (each.mxnet, each.first, each.again))
        row(each.program, *seconds, *each.speeds, "; ".join(each.faults) or "agree, and repeat")
        speeds.append(each.speeds)
        wrong += [each.program] if each.faults else []
    for name, summary in ("geometric mean", statistics.geometric_mean), ("worst", min):
        row(f"**{name}**", "", "", "", *map(summary, zip(*speeds, strict=True)), "")
    if wrong:
        raise SystemExit(f"results differ in: {', '.join(wrong)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only programs that have one of these in the name")
    parser.add_argument(
        "--reuse",
        action="store_true",
        help="take MXNet's times from an earlier run, if it has them",
    )
    options = parser.parse_args()
    programs = [x for x in PROGRAMS if any(name in x for name in options.names or [""])]
    if not programs:
        parser.error(f"the programs are: {', '.join(PROGRAMS)}")
    report(compare(programs, options.reuse))


if __name__ == "__main__":
    main()
