"""Sockeye 2.3.24.

Its own commands train a small Transformer to reverse digits, stop, resume, and translate. The two sides
draw different random numbers, so training passes if the validation loss falls at least 90% as far as
under MXNet. From MXNet's weights, beam search must give its translations, and its scores within 1e-3 of
the largest.
"""

import math
import shutil

from tests.ecosystem.frame import Row, agreement, failed
from tests.ecosystem.timing import timed

PACKAGES = ["sockeye==2.3.24", "sacrebleu==1.4.14"]
UPDATES = {"training": 200, "resuming": 300}
GUESSING = 11  # the perplexity of a guess among the digits and the end of a sentence
PROGRESS = 0.9


def check(bench):
    """Each step needs the files of the one before, so all of them run."""
    for side in ("theirs", "ours"):
        shutil.rmtree(bench.folder / side, ignore_errors=True)
    for name, updates in UPDATES.items():
        bench.forget("train.py", "theirs", updates)
        theirs = bench.mxnet("train.py", "theirs", updates)
        ours = bench.gluonish("train.py", "ours", updates)
        yield timed(progress(name, theirs, ours), theirs, ours)
    theirs, ours = bench.mxnet("translate.py", "theirs"), bench.gluonish("translate.py", "theirs")
    yield timed(agreement("translations", theirs, ours), theirs, ours)


def progress(name, theirs, ours):
    if row := failed("perplexities", theirs, ours):
        return Row(name, row.passed, row.detail)
    goals, reached = theirs.values["perplexities"], ours.values["perplexities"]
    learns = math.log(GUESSING / reached[-1]) >= PROGRESS * math.log(GUESSING / goals[-1]) > 0
    detail = f"perplexity {reached[-1]:.3g} against {goals[-1]:.3g} at checkpoint {len(reached)}"
    return Row(name, learns and len(reached) == len(goals), detail)
