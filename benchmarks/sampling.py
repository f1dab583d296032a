"""A million samples of each distribution, as a multiple of the time that MXNet 2.0 takes."""

import json
import subprocess
import sys
import timeit
from pathlib import Path

ROOT = Path(__file__).parents[1]
SIZE = 1_000_000


def seconds(nd):
    items = nd.arange(SIZE)
    draws = {
        "uniform": lambda: nd.random.uniform(shape=SIZE),
        "normal": lambda: nd.random.normal(shape=SIZE),
        "randint": lambda: nd.random.randint(0, 1000, SIZE),
        "gamma": lambda: nd.random.gamma(2, 1, SIZE),
        "poisson": lambda: nd.random.poisson(30, SIZE),
        "binomial": lambda: nd.random.binomial(100, 0.3, SIZE),
        "shuffle": lambda: nd.random.shuffle(items),
    }
    return {
        name: min(timeit.repeat(lambda draw=draw: draw().wait_to_read(), number=1, repeat=12))
        for name, draw in draws.items()
    }


def main():
    from gluonish import nd

    script = "import json, mxnet, benchmarks.sampling as b; print(json.dumps(b.seconds(mxnet.nd)))"
    python = ROOT / ".oracles" / "mxnet-2.0.0b1" / "bin" / "python"
    if not python.exists():
        sys.exit(f"MXNet 2.0 is not installed at {python}")
    theirs = json.loads(subprocess.check_output([python, "-c", script], cwd=ROOT))
    for name, ours in seconds(nd).items():
        print(f"{name:9} {ours * 1e3:6.1f} ms, {ours / theirs[name]:.2f} times MXNet's time")


if __name__ == "__main__":
    main()
