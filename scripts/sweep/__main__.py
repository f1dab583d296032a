"""``python -m scripts.sweep DIALECT [PATTERN]`` lists the calls that only MXNet takes, and those
that give something else here. MXNet's answers are kept in ``build/sweep``; delete it to ask again.
"""

import argparse
import collections
import os
import pickle
import re
import subprocess
import warnings

import gluonish

# Functions of the module ``variations``.
KINDS = ("variations", "ranks", "operands", "combinations")

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("dialect", choices=("1.9", "2.0"))
parser.add_argument("pattern", nargs="?", default="", help="of the functions to call")
parser.add_argument("--again", action="store_true", help="skip the calls that last agreed")
parser.add_argument("--calls", choices=KINDS, nargs="+", default=KINDS, help="which to generate")
options = parser.parse_args()
gluonish.install_as_mxnet(options.dialect)

from scripts.sweep import comparison, variations  # noqa: E402
from tests.parity import record  # noqa: E402

FOLDER = record.ROOT / "build" / "sweep"
# Errors come from the call that caused them, and without a native stack, which is slow to print.
SETTINGS = {
    "MXNET_ENGINE_TYPE": "NaiveEngine",
    "OMP_NUM_THREADS": "1",
    "DMLC_LOG_STACK_TRACE_DEPTH": "0",
    "PYTHONPATH": str(record.ROOT),
}


def ask(dialect, job, given, path):
    """Have a real MXNet do a job of ``oracle`` and write the result to ``path``."""
    command = [record.oracle_python(dialect), "-m", "scripts.sweep.oracle", job, path]
    environment, given = {**os.environ, **SETTINGS}, pickle.dumps(given)
    done = subprocess.run(command, input=given, cwd=FOLDER, env=environment, capture_output=True)
    if done.returncode:
        raise SystemExit(f"MXNet {dialect} died:\n{done.stderr[-2000:].decode(errors='replace')}")


def kept(name, make):
    """The contents of a file of the folder, which ``make(path)`` writes if it is missing."""
    if not (path := FOLDER / name).exists():
        make(path)
    return pickle.loads(path.read_bytes())


def seeds_by_function(dialect):
    """Valid calls, and MXNet's names for their arguments. 2.0's ``nd`` is left to 1.9's."""
    found = {
        key: kept(f"seeds-{key}", lambda path, key=key: ask(key, "seeds", key, path))
        for key in record.VERSIONS
    }
    signatures, forms = found[dialect][1], collections.defaultdict(dict)
    made = [seed for seeds, _ in found.values() for seed in seeds]
    for seed in sorted(made, key=lambda seed: any(x.values.size > 3000 for x in seed.arrays())):
        texts = [(key, x if isinstance(x, str) else None) for key, x in seed.kwargs.items()]
        if seed.function in signatures and (dialect == "1.9" or seed.function[:3] != "nd."):
            forms[seed.function].setdefault((len(seed.args), *texts), seed)
    return {name: (list(forms[name].values()), signatures[name]) for name in sorted(forms)}


def answered(dialect, pattern, generate):
    """The calls of the matching functions that MXNet takes, each with its answer."""
    chosen = {k: x for k, x in seeds_by_function(dialect).items() if re.search(pattern, k)}
    folder = FOLDER / f"{generate.__name__}-{dialect}"
    folder.mkdir(exist_ok=True)
    new = {k: list(generate(*x)) for k, x in chosen.items() if not (folder / k).exists()}
    if new:
        ask(dialect, "answers", new, folder)
    for function in chosen:
        yield from pickle.loads((folder / function).read_bytes())


def compare(dialect, pattern, generate, again):
    memo, counts = FOLDER / f"agreed-{generate.__name__}-{dialect}", collections.Counter()
    agreed = set(memo.read_text().splitlines()) if again and memo.exists() else set()
    with memo.open("a" if again else "w") as log:
        for call, answer in answered(dialect, pattern, generate):
            key = f"{call.change} {call.grad} {call}"
            found = None if key in agreed else comparison.difference(call, answer)
            counts[found[0] if found else "the same"] += 1
            if found:
                print(found[0], call.change, call, found[1], sep=" | ", flush=True)
            elif key not in agreed:
                print(key, file=log, flush=True)
    print(f"Of {counts.total()} {generate.__name__} that MXNet takes:", dict(counts.most_common()))


warnings.simplefilter("ignore")
FOLDER.mkdir(parents=True, exist_ok=True)
for kind in options.calls:
    compare(options.dialect, options.pattern, getattr(variations, kind), options.again)
