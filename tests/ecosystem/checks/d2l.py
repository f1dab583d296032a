"""D2L 1.0.3.

Each script trains a model with the `d2l.mxnet` module, and prints and plots as it goes. The two sides
draw different random numbers, so a script passes if its validation loss falls at least 90% as far as
under MXNet, and its whole process, importing and compiling included, takes at most twice as long.
The pictures are Debian's `dataset-fashion-mnist`.
"""

from tests.ecosystem.frame import Row, failed

SCRIPTS = {
    "linear regression": "linear_regression.py",
    "LeNet": "lenet.py",
    "ResNet": "resnet.py",
    "RNN from scratch": "rnn_from_scratch.py",
    "GRU": "gru.py",
    "sequence to sequence": "sequence_to_sequence.py",
    "Transformer": "transformer.py",
}
PROGRESS = 0.9
SLOWDOWN = 2


def check(bench):
    for name, script in SCRIPTS.items():
        if bench.wants(name):
            theirs, ours = bench.mxnet(script), bench.gluonish(script)
            print(f"  CPU time: {ours.cpu_seconds:.1f} s against {theirs.cpu_seconds:.1f} s")
            row = failed("losses", theirs, ours)
            yield Row(name, row.passed, row.detail) if row else compared(name, theirs, ours)


def compared(name, theirs, ours):
    (start, goal), (_, reached) = theirs.values["losses"], ours.values["losses"]
    learns = goal < start and start - reached >= PROGRESS * (start - goal)
    ratio = ours.seconds / theirs.seconds
    detail = (
        f"{ours.seconds:.1f} s against MXNet's {theirs.seconds:.1f} s ({ratio:.2f}×); "
        f"loss {reached:.3g} against {goal:.3g}, from {start:.3g}"
    )
    return Row(name, learns and ratio <= SLOWDOWN, detail)
