"""What ``transformers`` makes of a model's folder. It runs in the environment of PyTorch.

``record`` writes the tiny random models of the tests, each with its ``expected.npz``.
``answer FOLDER INPUTS OUTPUTS`` serves ``make hub``.
"""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import torch
import transformers

FIXTURES = Path(__file__).parents[1] / "fixtures" / "hub"
WORDS = 23
_BERT = {
    "hidden_size": 8,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 12,
}
_BERT |= {"vocab_size": WORDS, "max_position_embeddings": 16}
_DISTIL = {"dim": 8, "n_layers": 1, "n_heads": 2, "hidden_dim": 12}
_DISTIL |= {"vocab_size": WORDS, "max_position_embeddings": 16}
_ENDS = {"bos_token_id": 2, "eos_token_id": 3, "vocab_size": WORDS}
_GPT2 = {"n_embd": 8, "n_layer": 2, "n_head": 2, "n_positions": 24, **_ENDS}
_LLAMA = _BERT | {"hidden_size": 16, "num_attention_heads": 4, "num_key_value_heads": 2, **_ENDS}
_LLAMA |= {"max_position_embeddings": 64}
_VIT = {key: _BERT[key] for key in list(_BERT)[:4]} | {"image_size": 8, "patch_size": 4}
_SLOWED = {"rope_type": "llama3", "rope_theta": 100.0, "factor": 4.0, "low_freq_factor": 1.0}
_SLOWED |= {"high_freq_factor": 4.0, "original_max_position_embeddings": 32}
_HEADS = "SequenceClassification", "TokenClassification", "QuestionAnswering", "MaskedLM"
MODELS = {
    "bert": ("BertModel", _BERT | {"hidden_act": "gelu_new"}),
    **{
        f"{family}-{head}".lower(): (
            f"{family}For{head}",
            settings | ({"num_labels": 3} if "Class" in head else {}),
        )
        for family, settings in {"Bert": _BERT, "Roberta": _BERT, "DistilBert": _DISTIL}.items()
        for head in _HEADS
    },
    "xlm-roberta": ("XLMRobertaModel", _BERT | {"hidden_act": "relu"}),
    "gpt2": ("GPT2LMHeadModel", _GPT2),
    "gpt2-features": ("GPT2Model", _GPT2 | {"n_inner": 12}),
    "llama": ("LlamaForCausalLM", _LLAMA | {"tie_word_embeddings": True}),
    "llama-3": (
        "LlamaForCausalLM",
        _LLAMA
        | {"head_dim": 8, "rope_parameters": _SLOWED, "attention_bias": True, "mlp_bias": True},
    ),
    "llama-linear": (
        "LlamaModel",
        _LLAMA | {"rope_parameters": {"rope_type": "linear", "rope_theta": 50.0, "factor": 2.0}},
    ),
    "mistral": ("MistralForCausalLM", _LLAMA | {"sliding_window": 3, "num_key_value_heads": 1}),
    "qwen2": ("Qwen2ForCausalLM", _LLAMA),
    "vit": ("ViTModel", _VIT),
    "vit-classification": ("ViTForImageClassification", _VIT | {"num_labels": 3}),
}
SEARCHES = {
    "greedy": {},
    "beams": {"num_beams": 3},
    "short_beams": {"num_beams": 2, "length_penalty": 0.0},
    "long_beams": {"num_beams": 4, "length_penalty": 2.0},
}


def output_of(model, inputs):
    found = model(**{name: torch.tensor(x) for name, x in inputs.items()})
    if "start_logits" in found:
        return torch.stack([found.start_logits, found.end_logits], -1)
    return found.logits if "logits" in found else found.last_hidden_state


def continued(model, inputs, count, **search):
    """Each row's new tokens by itself, filled up with -1."""
    rows = np.full((len(inputs["input_ids"]), count), -1)
    for row, ids, mask in zip(rows, inputs["input_ids"], inputs["attention_mask"], strict=True):
        prompt = torch.tensor(ids[mask != 0])[None]
        options = {"max_new_tokens": count, "do_sample": False, "pad_token_id": 0, **search}
        new = model.generate(prompt, attention_mask=torch.ones_like(prompt), **options)[
            0, prompt.shape[1] :
        ]
        row[: len(new)] = new.numpy()
    return rows


def inputs_for(model, random):
    if model.config.model_type == "vit":
        return {"pixel_values": random.standard_normal((3, 3, 8, 8), "float32")}
    mask = (np.arange(9) < np.array([[9], [2], [5], [1], [3]])).astype("int64")
    padding = getattr(model.config, "pad_token_id", None) or 0
    inputs = {"input_ids": np.where(mask, random.integers(4, WORDS, mask.shape), padding)}
    if model.config.model_type == "bert":
        inputs["token_type_ids"] = random.integers(0, 2, mask.shape)
    return inputs | {"attention_mask": mask}


def record():
    shutil.rmtree(FIXTURES, ignore_errors=True)
    for name, (architecture, settings) in MODELS.items():
        torch.manual_seed(0)
        kind = getattr(transformers, architecture)
        model = kind(kind.config_class(**settings)).eval()
        for path, parameter in model.named_parameters():
            torch.nn.init.normal_(parameter, float("norm.weight" in path.lower()), 0.4)
        model.save_pretrained(FIXTURES / name, max_shard_size="6KB" if name == "qwen2" else "1GB")
        inputs = inputs_for(model, np.random.default_rng(0))
        output = output_of(model, inputs)
        (output**2).sum().backward()
        squares = [(x.grad**2).sum().item() for x in model.parameters() if x.grad is not None]
        answers = {"output": output.detach().numpy(), "gradient_norm": np.sqrt(sum(squares))}
        for search, options in SEARCHES.items() if model.can_generate() else ():
            answers[search] = continued(model, inputs, 10, **options)
        np.savez_compressed(FIXTURES / name / "expected.npz", **inputs, **answers)


def answer(folder, inputs, outputs):
    (architecture,) = json.loads(Path(folder, "config.json").read_text())["architectures"]
    model, report = getattr(transformers, architecture).from_pretrained(
        folder, dtype=torch.float32, output_loading_info=True
    )
    assert not report["missing_keys"], report
    inputs = dict(np.load(inputs))
    answers = {"output": output_of(model.eval(), inputs).detach().numpy()}
    for search in ("greedy", "beams") if model.can_generate() else ():
        answers[search] = continued(model, inputs, 24, **SEARCHES[search])
    np.savez(outputs, **answers)


if __name__ == "__main__":
    {"record": record, "answer": answer}[sys.argv[1]](*sys.argv[2:])
