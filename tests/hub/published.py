"""Published models beside ``transformers``, as they are and after a round of LoRA: ``make hub``."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as onp
from huggingface_hub import snapshot_download

from benchmarks.peers import python_of
from gluonish import autograd, gluon, np
from gluonish.gluon.model_zoo import from_pretrained

MODELS = """
    sentence-transformers/all-MiniLM-L6-v2 distilbert/distilgpt2 google/vit-base-patch16-224
    HuggingFaceTB/SmolLM2-135M-Instruct distilbert/distilbert-base-uncased-finetuned-sst-2-english
    FacebookAI/roberta-base google-bert/bert-base-uncased dslim/bert-base-NER
    distilbert/distilbert-base-cased-distilled-squad cross-encoder/ms-marco-MiniLM-L6-v2
""".split()  # noqa: SIM905


def inputs_for(model):
    random = onp.random.default_rng(0)
    if model.config["model_type"] == "vit":
        return {"pixel_values": random.uniform(-1, 1, (2, 3, 224, 224)).astype("float32")}
    mask = (onp.arange(40) < onp.array([[40], [7], [18]])).astype("int64")
    ids = onp.where(
        mask, random.integers(1000, 5000, mask.shape), model.config.get("pad_token_id", 0)
    )
    return {"input_ids": ids, "attention_mask": mask}


def difference(model, folder, inputs):
    """That of the outputs as a share of the largest. Generated tokens must be equal."""
    with tempfile.TemporaryDirectory() as scratch:
        given, found = (Path(scratch, name) for name in ("inputs.npz", "outputs.npz"))
        onp.savez(given, **inputs)
        script = Path(__file__).with_name("on_transformers.py")
        ran = subprocess.run(
            [python_of("torch"), script, "answer", folder, given, found],
            capture_output=True,
            text=True,
        )
        assert not ran.returncode, ran.stderr[-2000:]
        expected = dict(onp.load(found))
    for search, beams in (("greedy", 1), ("beams", 3)) if "greedy" in expected else ():
        ours = model.generate(
            inputs["input_ids"], 24, attention_mask=inputs["attention_mask"], num_beams=beams
        )
        assert ours == [row[row >= 0].tolist() for row in expected[search]], search
    ours = model(**{name: np.array(x, x.dtype) for name, x in inputs.items()}).asnumpy()
    return abs(ours - expected["output"]).max() / abs(expected["output"]).max()


def tune(model, inputs):
    gluon.lora.add(model, "query_proj|down_proj", rank=2)
    trainer = gluon.Trainer(model.collect_params(), "adam", {"learning_rate": 1e-3})
    with autograd.record():
        loss = (model(**{name: np.array(x, x.dtype) for name, x in inputs.items()}) ** 2).mean()
    loss.backward()
    trainer.step(1)


def main(names):
    worst = 0
    for name in names or MODELS:
        model = from_pretrained(name)
        model.hybridize()
        inputs = inputs_for(model)
        published = snapshot_download(name, allow_patterns=["*config.json", "model.safetensors"])
        before = difference(model, published, inputs)
        tune(model, inputs)
        with tempfile.TemporaryDirectory() as folder:
            model.save_pretrained(folder)
            after = difference(model, folder, inputs)
        print(f"{name}: off by {before:.1e} of the largest, and {after:.1e} once tuned", flush=True)
        worst = max(worst, before, after)
    if not worst <= 1e-4:
        raise SystemExit("a model differs")


if __name__ == "__main__":
    main(sys.argv[1:])
