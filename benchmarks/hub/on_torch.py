"""The programs of ``benchmarks.hub_models`` with ``transformers``: ``on_torch.py JOB.json``."""

import json
import sys
import time

import torch
import transformers

with open(sys.argv[1]) as file:
    job = json.load(file)


def padded(rows):
    ids = torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, rows)), batch_first=True)
    return ids, (ids != 0).long()


def embed():
    model = transformers.AutoModel.from_pretrained(job["model"])
    yield
    with torch.inference_mode():
        for rows in job["batches"]:
            ids, mask = padded(rows)
            states = model(ids, mask).last_hidden_state * mask[..., None]
            yield (states.sum(1) / mask.sum(1, keepdim=True)).abs().mean().item()


def fine_tune():
    torch.manual_seed(0)
    kind = transformers.AutoModelForSequenceClassification
    model = kind.from_pretrained(job["model"], num_labels=2).train()
    optimizer = torch.optim.AdamW(model.parameters(), 5e-5, fused=True)
    yield
    for rows, labels in zip(job["batches"], job["labels"], strict=True):
        loss = model(*padded(rows), labels=torch.tensor(labels)).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        yield loss.item()


def decode():
    model = transformers.AutoModelForCausalLM.from_pretrained(job["model"], dtype=torch.float32)
    yield
    tokens, cache = torch.tensor([job["prompt"]]), None
    with torch.inference_mode():  # this loop is a little faster than `generate`
        for _ in range(job["tokens"]):
            result = model(tokens, past_key_values=cache, logits_to_keep=1)
            tokens, cache = result.logits.argmax(-1), result.past_key_values
            yield tokens.item()


print(json.dumps([(time.time(), result) for result in globals()[job["program"]]()]))
