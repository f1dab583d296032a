"""Translate with the model in a folder, by beam search: ``translate.py FOLDER``."""

import runpy
import sys
from pathlib import Path

import numpy
import report

OPTIONS = """
    --use-cpu --input test.source --output test.output --output-type translation_with_score
    --beam-size 5 --batch-size 4
"""

sys.argv[1:] = [*OPTIONS.split(), "--models", sys.argv[1]]
runpy.run_module("sockeye.translate", run_name="__main__")
lines = [line.split("\t") for line in Path("test.output").read_text().splitlines()]
scores = numpy.array([float(score) for score, _ in lines])
report.value("translations", [[text for _, text in lines], scores])
