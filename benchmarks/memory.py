"""Peak memory in training beside MXNet's, and how time and memory grow with ten times the work."""

import sys
import time

import numpy as np

from benchmarks.peers import MXNETS, in_process_of, megabytes, mxnet_for

RESNETS = [("resnet18_v1", 32), ("resnet50_v1", 32)]  # at 224×224
BASES = {"batch": 16, "depth": 8, "length": 50}


def train(net, shape, steps):
    """The seconds to the first step and for the best later one, and the process's peak."""
    from benchmarks.workloads import step_of

    inputs = np.random.RandomState(0).standard_normal(shape).astype("float32")
    step, times = step_of(net, inputs, np.zeros(shape[0], "float32")), []
    for _ in range(steps):
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return times[0], min(times[1:]), megabytes("VmHWM")


def resnet(implementation, name, batch):
    net = mxnet_for(implementation).gluon.model_zoo.vision.get_model(name)
    return train(net, (batch, 3, 224, 224), 3)[-1]


def grown(implementation, what, factor):
    """As `train`, but the memory is that beyond the idle process's."""
    gluon = mxnet_for(implementation).gluon
    from benchmarks.workloads import stack, unit

    size = {**BASES, what: BASES[what] * factor}
    if what == "length":
        layers, shape = [gluon.rnn.LSTM(256, layout="NTC")], (32, size["length"], 64)
    else:
        layers = [*(unit(32, 3) for _ in range(size["depth"])), gluon.nn.GlobalAvgPool2D()]
        shape = size["batch"], 3, 32, 32
    idle = megabytes("VmRSS")
    first, later, peak = train(stack(*layers, gluon.nn.Dense(10)), shape, 5)
    return first, later, peak - idle


def main(*parts):
    for name, batch in RESNETS if not parts or "peak" in parts else ():
        ours, *theirs = (in_process_of(x, resnet, name, batch) for x in ("gluonish", *MXNETS))
        print(
            f"{name}, batch {batch}: {ours} MB, {ours / min(theirs):.2f} times the less of {theirs}"
        )
    for what in BASES if not parts or "growth" in parts else ():
        small, large = (in_process_of("gluonish", grown, what, factor) for factor in (1, 10))
        first, later, memory = (b / a for a, b in zip(small, large, strict=True))
        print(
            f"10 times the {what}: first step ×{first:.1f}, later ×{later:.1f}, memory ×{memory:.1f}"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
