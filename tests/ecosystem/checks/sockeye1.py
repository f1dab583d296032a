"""Sockeye 1.18.106.

Its own commands train a Transformer, a recurrent and a convolutional model to reverse digits, each with a
`BucketingModule`; they stop, resume, and translate. The two sides draw different random numbers, so
training passes if the validation loss falls at least 90% as far as under MXNet. From MXNet's weights, beam
search must give its translations, and its scores, which Sockeye rounds to three decimals, within 1% of the
largest.
"""

import shutil

from tests.ecosystem.checks.sockeye2 import progress
from tests.ecosystem.frame import agreement
from tests.ecosystem.timing import timed

PACKAGES = ["sockeye==1.18.106", "sacrebleu==1.4.14"]
MODELS = ["transformer", "rnn", "cnn"]
UPDATES = {"training": "300", "resuming": "500"}


def check(bench):
    """Each of a model's steps needs the files of the one before, so `-k` selects whole models."""
    for model in filter(bench.wants, MODELS):
        their_folder, our_folder = f"their-{model}", f"our-{model}"
        for folder in their_folder, our_folder:
            shutil.rmtree(bench.folder / folder, ignore_errors=True)
        for step, updates in UPDATES.items():
            bench.forget("train.py", model, their_folder, updates)
            theirs = bench.mxnet("train.py", model, their_folder, updates)
            ours = bench.gluonish("train.py", model, our_folder, updates)
            yield timed(progress(f"{model}, {step}", theirs, ours), theirs, ours)
        bench.forget("translate.py", their_folder)
        theirs, ours = (run("translate.py", their_folder) for run in (bench.mxnet, bench.gluonish))
        row = agreement("translations", theirs, ours, tolerance=1e-2)
        row.name = f"{model}, translating"
        yield timed(row, theirs, ours)
