"""Models from the Hub beside ``transformers`` on PyTorch: ``python -m benchmarks.hub_models [NAME...]``.

Each program is a whole process, in float32, and gluonish starts with an empty cache. The models are on
disk already. The text is the reference manual that comes with Python, tokenized beforehand.
"""

import json
import math
import random
import re
import statistics
import sys
import tempfile
import time
from pathlib import Path
from pydoc_data.topics import topics

from huggingface_hub import snapshot_download

from benchmarks.peers import output_of, python_of

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
DECODERS = "distilbert/distilgpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"
FILES = ["config.json", "generation_config.json", "model.safetensors", "tokenizer.json"]
BATCH, LONGEST = 32, 128


def fetched(name):
    """The model's folder, and a function from a text to its tokens."""
    from tokenizers import Tokenizer  # of the extra `tutorials`

    folder = snapshot_download(name, allow_patterns=FILES)
    settings = json.loads(Path(folder, "tokenizer.json").read_text("utf-8"))
    settings |= {"padding": None, "truncation": None}
    tokenizer = Tokenizer.from_str(json.dumps(settings)).compile()
    return folder, lambda text: tokenizer.encode(text).ids


def sentences():
    text = " ".join(" ".join(topics.values()).split())
    found = sorted({x for x in re.split(r"(?<=\.) (?=[A-Z])", text) if 20 < len(x) < 400})
    random.Random(0).shuffle(found)
    return found


def batched(items):
    return [items[i : i + BATCH] for i in range(0, len(items), BATCH)]


def jobs():
    texts = sentences()
    folder, encode = fetched(ENCODER)
    rows = [encode(text)[:LONGEST] for text in texts]
    embed = {"program": "embed", "model": folder}
    yield "embed, as they come", embed | {"batches": batched(rows[:1600])}
    yield "embed, sorted by length", embed | {"batches": batched(sorted(rows[:1600], key=len))}
    yield "embed, one by one", embed | {"batches": [[row] for row in rows[:800]]}
    labels = batched([int('"' in text) for text in texts[:1600]])  # whether it quotes code
    batches = {"batches": batched(rows[:1600]), "labels": labels}
    yield "fine-tune", {"program": "fine_tune", "model": folder, **batches}
    for name in DECODERS:
        folder, encode = fetched(name)
        prompt = {"prompt": encode(" ".join(texts[:9]))[:32], "tokens": 256}
        yield f"decode, {name.partition('/')[2]}", {"program": "decode", "model": folder, **prompt}


class Run:
    """Seconds from the process's start until it is ready, has its first and last result, and ends."""

    def __init__(self, implementation, job):
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "job.json")).write_text(json.dumps(job))
            script = Path(__file__).with_name("hub") / f"on_{implementation}.py"
            command, start = [python_of(implementation), script, path], time.time()
            output = output_of(implementation, command, {"GLUONISH_CACHE": f"{folder}/cache"})
            self.whole = time.time() - start
        times, (_, *self.results) = zip(*json.loads(output), strict=True)
        self.ready, self.first, self.last = (times[i] - start for i in (0, 1, -1))
        self.rate = (len(self.results) - 1) / (self.last - self.first)


def agree(job, ours, theirs):
    if job["program"] == "fine_tune":  # each side draws its own head and dropout
        return all(statistics.mean(x[-10:]) < statistics.mean(x[:10]) / 2 for x in (ours, theirs))
    return all(math.isclose(*pair, rel_tol=1e-5) for pair in zip(ours, theirs, strict=True))


def main(names):
    print("| program | whole, s | × | first result, s | then a second | × | results |")
    print("| --- | --: | --: | --: | --: | --: | --- |")
    wrong = []
    for name, job in jobs():
        if any(part in name for part in names or [""]):
            theirs, ours = Run("torch", job), Run("gluonish", job)
            wrong += [] if agree(job, ours.results, theirs.results) else [name]
            print(
                f"| {name} | {ours.whole:.1f} / {theirs.whole:.1f} | {theirs.whole / ours.whole:.2f} "
                f"| {ours.first:.1f} / {theirs.first:.1f} | {ours.rate:.3g} / {theirs.rate:.3g} "
                f"| {ours.rate / theirs.rate:.2f} | {'differ' if name in wrong else 'agree'} |",
                flush=True,
            )
    if wrong:
        raise SystemExit(f"results differ in: {', '.join(wrong)}")


if __name__ == "__main__":
    main(sys.argv[1:])
