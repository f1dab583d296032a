"""Train a model to reverse digits: ``train.py MODEL FOLDER UPDATES``. A second run resumes."""

import random
import runpy
import sys
from pathlib import Path

import report

OPTIONS = """
    --source train.source --target train.target
    --validation-source valid.source --validation-target valid.target
    --use-cpu --seed 1 --num-layers 1 --num-embed 64
    --batch-type sentence --batch-size 32 --max-seq-len 9 --bucket-width 4
    --initial-learning-rate 0.004 --checkpoint-interval 100 --decode-and-evaluate 0
"""
LENGTHS = [2, 3, 5, 7, 8, 9]
MODELS = {
    "transformer": """--transformer-model-size 64 --transformer-attention-heads 4
        --transformer-feed-forward-num-hidden 128""",
    "rnn": "--rnn-num-hidden 64 --rnn-attention-type mlp",
    "cnn": "--cnn-num-hidden 64 --cnn-positional-embedding-type learned",
}


def write_corpus():
    """Each bucket gets equally many lines, or NumPy would refuse the state that Sockeye saves."""
    rng = random.Random(0)
    for part, size in {"train": 1920, "valid": 96, "test": 600}.items():
        lines = [rng.choices("0123456789", k=LENGTHS[i % len(LENGTHS)]) for i in range(size)]
        Path(f"{part}.source").write_text("".join(" ".join(x) + "\n" for x in lines))
        Path(f"{part}.target").write_text("".join(" ".join(x[::-1]) + "\n" for x in lines))


if __name__ == "__main__":
    model, folder, updates = sys.argv[1:]
    write_corpus()
    sys.argv[1:] = [
        *OPTIONS.split(),
        *MODELS[model].split(),
        "--encoder",
        model,
        "--decoder",
        model,
    ]
    sys.argv += ["--output", folder, "--max-updates", updates]
    runpy.run_module("sockeye.train", run_name="__main__")
    checkpoints = [line.split() for line in Path(folder, "metrics").read_text().splitlines()]
    metrics = [dict(field.split("=") for field in fields[1:]) for fields in checkpoints]
    report.value("perplexities", [float(x["perplexity-val"]) for x in metrics])
