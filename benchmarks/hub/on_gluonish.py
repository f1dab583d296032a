"""The programs of ``benchmarks.hub_models`` with gluonish: ``on_gluonish.py JOB.json``."""

import json
import sys
import time

import gluonish as mx
from gluonish import autograd, gluon, np
from gluonish.gluon.model_zoo import from_pretrained

with open(sys.argv[1]) as file:
    job = json.load(file)


def padded(rows):
    ids = gluon.data.batchify.Pad()(rows)
    return ids, ids != 0


def embed():
    model = from_pretrained(job["model"], "mean")
    model.hybridize()
    yield
    for rows in job["batches"]:
        yield np.abs(model(*padded(rows))).mean().item()


def fine_tune():
    mx.random.seed(0)
    model = from_pretrained(job["model"], num_labels=2)
    model.hybridize()
    trainer = gluon.Trainer(model.collect_params(), "adamw", {"learning_rate": 5e-5, "wd": 0.01})
    loss_of = gluon.loss.SoftmaxCrossEntropyLoss()
    yield
    for rows, labels in zip(job["batches"], job["labels"], strict=True):
        with autograd.record():
            loss = loss_of(model(*padded(rows)), np.array(labels))
        loss.backward()
        trainer.step(len(rows))
        yield loss.mean().item()


def decode():
    model = from_pretrained(job["model"])
    model.hybridize()
    yield
    yield from model.stream(job["prompt"], job["tokens"], eos_token_id=[])


print(json.dumps([(time.time(), result) for result in globals()[job["program"]]()]))
