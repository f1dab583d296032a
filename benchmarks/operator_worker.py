"""Times lone operators on gluonish or on MXNet, one for each line on standard input."""

import functools
import json
import os
import statistics
import sys
import time

import numpy as np

from benchmarks.operator_cases import ARRAYS, CONSTANTS, SIZES
from benchmarks.peers import mxnet_for

SECONDS, MIN_STEPS, WARM_UP = 0.02, 3, 3


def generators(nd, seed):
    """What the recipes of the arrays may call."""
    random = np.random.default_rng(seed)

    def uniform(*shape):
        return random.random(shape)

    def definite_matrices(count, side):
        factors = random.standard_normal((count, side, side))
        return factors @ factors.transpose(0, 2, 1) / side + np.eye(side)

    return {
        "numpy": np,
        "uniform": uniform,
        "definite_matrices": definite_matrices,
        "normal": lambda *shape: random.standard_normal(shape),
        "integers": lambda limit, *shape: random.integers(limit, size=shape),
        "corners": lambda count: np.sort(uniform(count, 2, 2), 1).reshape(count, 4),
        "stored": lambda stype, values: nd.array(values, dtype="float32").tostype(stype),
    }


@functools.cache
def values_of(nd, name, size):
    values = eval((ARRAYS | CONSTANTS)[name], generators(nd, list(name.encode())) | SIZES[size])
    is_converted = isinstance(values, np.ndarray) and values.dtype != np.uint8
    return values.astype("float32") if is_converted else values


def build(mx, expression, size, backward):
    """A function that runs a case once, and returns its arrays when they have been computed."""
    nd, code = mx.nd, compile(expression, "<case>", "eval")
    values = {x: values_of(nd, x, size) for x in code.co_names if x in ARRAYS or x in CONSTANTS}
    arrays = {
        name: nd.array(x, dtype=x.dtype) if isinstance(x, np.ndarray) else x
        for name, x in values.items()
    }
    operators = {name: getattr(nd, name) for name in code.co_names if hasattr(nd, name)}
    names = {"nd": nd, **operators, **SIZES[size], **arrays}

    def outputs():
        result = eval(code, names)
        return list(result) if isinstance(result, list | tuple) else [result]

    def finished(results):
        for result in results:
            result.wait_to_read()
        return results

    if not backward:
        return lambda: finished(outputs())
    variables = [x for name, x in arrays.items() if name in ARRAYS]
    for variable in variables:
        variable.attach_grad()
    heads = [nd.array(np.ones(x.shape), dtype=x.dtype) for x in outputs()]

    def step():
        with mx.autograd.record():
            results = outputs()
        mx.autograd.backward(results, heads)
        return finished([*results, *(variable.grad for variable in variables)])

    return step


def median_seconds(step):
    times = [time.perf_counter()]
    while len(times) <= MIN_STEPS or times[-1] - times[0] < SECONDS:
        step()
        times.append(time.perf_counter())
    return statistics.median(np.diff(times))


def main(implementation):
    mx = mxnet_for(implementation, "1.9")
    print(0, flush=True)
    for line in sys.stdin:
        expression, size, backward = json.loads(line)
        step = build(mx, expression, size, backward)
        for _ in range(WARM_UP):
            step()
        print(median_seconds(step), flush=True)
    os._exit(0)  # MXNet can hang as it shuts down


if __name__ == "__main__":
    main(*sys.argv[1:])
