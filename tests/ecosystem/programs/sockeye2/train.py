"""Train a Transformer to reverse digits: ``train.py FOLDER UPDATES``. A second run resumes."""

import random
import runpy
import sys
from pathlib import Path

import report

OPTIONS = """
    --source train.source --target train.target
    --validation-source valid.source --validation-target valid.target
    --use-cpu --seed 1 --num-layers 1 --num-embed 64 --transformer-model-size 64
    --transformer-attention-heads 4 --transformer-feed-forward-num-hidden 128
    --batch-type sentence --batch-size 32 --max-seq-len 9 --bucket-width 4
    --initial-learning-rate 0.004 --checkpoint-interval 100 --decode-and-evaluate 0
"""


def write_corpus():
    rng = random.Random(0)
    for part, size in {"train": 2000, "valid": 100, "test": 40}.items():
        lines = [rng.choices("0123456789", k=rng.randint(3, 9)) for _ in range(size)]
        Path(f"{part}.source").write_text("".join(" ".join(x) + "\n" for x in lines))
        Path(f"{part}.target").write_text("".join(" ".join(x[::-1]) + "\n" for x in lines))


if __name__ == "__main__":
    folder, updates = sys.argv[1:]
    write_corpus()
    sys.argv[1:] = [*OPTIONS.split(), "--output", folder, "--max-updates", updates]
    runpy.run_module("sockeye.train", run_name="__main__")
    checkpoints = [line.split() for line in Path(folder, "metrics").read_text().splitlines()]
    metrics = [dict(field.split("=") for field in fields[1:]) for fields in checkpoints]
    report.value("perplexities", [float(x["perplexity-val"]) for x in metrics])
