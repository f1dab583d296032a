"""Ordinary programs, timed from start to exit: ``python -m benchmarks.whole_programs [NAME...]``.

Each runs unchanged on MXNet 1.9.1, and twice under ``gluonish run``: with an empty cache, and with
the cache that this left. Most have a twin in PyTorch. A peer's faster thread setting counts.
A program ends on a line of ``name=value``. There whole numbers count work and must be MXNet's, and
the others must be near. A run of all programs draws the README's chart.
"""

import argparse
import json
import math
import statistics
import tempfile
import time
from typing import NamedTuple

from benchmarks import chart
from benchmarks.peers import MXNETS, PROGRAMS_FOLDER, ROOT, environments, output_of, python_of

TWINS = PROGRAMS_FOLDER / "in_torch"
KEPT, CHART = ROOT / "build" / "whole_programs.json", ROOT / "docs" / "whole-programs.svg"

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


ABSENT = Run(math.nan, "")


class Comparison(NamedTuple):
    program: str
    mxnet: Run
    torch: Run
    first: Run
    again: Run

    @property
    def seconds(self):
        runs = {"gluonish": self.first, "MXNet": self.mxnet, "PyTorch": self.torch}
        return {library: run.seconds for library, run in runs.items()}

    @property
    def speeds(self):
        peers = self.mxnet.seconds, self.torch.seconds
        best = min(x for x in peers if not math.isnan(x))
        return [*(x / self.first.seconds for x in (*peers, best)), best / self.again.seconds]

    @property
    def faults(self):
        faults = self.differences("gluonish", self.first, PROGRAMS[self.program])
        if self.torch.output:  # its optimizers place epsilon otherwise
            faults += self.differences(
                "PyTorch", self.torch, max(PROGRAMS[self.program], OWN_NOISE)
            )
        if self.again.output != self.first.output:
            faults.append("the second run printed something else")
        return faults

    def differences(self, library, run, share):
        return [
            f"{name} is {got} on {library}, and {expected} on MXNet"
            for name, expected in self.mxnet.results.items()
            for got in [run.results.get(name, math.nan)]
            if not math.isclose(got, expected, rel_tol=0 if isinstance(expected, int) else share)
        ]


def timed(program, command, environment, folder=PROGRAMS_FOLDER):
    script, *arguments = program.split()
    start = time.perf_counter()
    output = output_of(program, [*command, folder / f"{script}.py", *arguments], environment)
    return Run(time.perf_counter() - start, output)


def on_torch(program):
    if not (TWINS / f"{program.split()[0]}.py").exists():
        return ABSENT
    settings = {}, {"OMP_NUM_THREADS": "1"}
    return min(timed(program, [python_of("torch")], threads, TWINS) for threads in settings)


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
        for peer in on_mxnet, on_torch:
            if not (reuse and f"{program} {peer.__name__}" in kept):
                kept[f"{program} {peer.__name__}"] = peer(program)
                KEPT.write_text(json.dumps(kept))
        runs = (Run(*kept[f"{program} {peer.__name__}"]) for peer in (on_mxnet, on_torch))
        yield Comparison(program, *runs, *on_gluonish(program))


def row(*cells):
    texts = (x if isinstance(x, str) else "" if math.isnan(x) else f"{x:.2f}" for x in cells)
    print("|", " | ".join(texts), "|", flush=True)


def report(comparisons):
    times = "MXNet, s", "PyTorch, s", "gluonish, s", "again, s"
    row("program", *times, "× MXNet", "× PyTorch", "× the faster", "again", "results")
    row("---", *["--:"] * 8, "---")
    done = []
    for each in comparisons:
        seconds = (run.seconds for run in each[1:])
        row(each.program, *seconds, *each.speeds, "; ".join(each.faults) or "agree, and repeat")
        done.append(each)
    columns = zip(*(each.speeds for each in done), strict=True)
    speeds = [[x for x in column if not math.isnan(x)] or [math.nan] for column in columns]
    for name, summary in ("geometric mean", statistics.geometric_mean), ("worst", min):
        row(f"**{name}**", *[""] * len(times), *map(summary, speeds), "")
    if wrong := [each.program for each in done if each.faults]:
        raise SystemExit(f"results differ in: {', '.join(wrong)}")
    if len(done) == len(PROGRAMS):
        chart.draw(CHART, {each.program: each.seconds for each in done})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only programs that have one of these in the name")
    parser.add_argument(
        "--reuse",
        action="store_true",
        help="take the peers' times from an earlier run, if it has them",
    )
    options = parser.parse_args()
    programs = [x for x in PROGRAMS if any(name in x for name in options.names or [""])]
    if not programs:
        parser.error(f"the programs are: {', '.join(PROGRAMS)}")
    report(compare(programs, options.reuse))


if __name__ == "__main__":
    main()
