"""From a model's files to its block."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from gluonish._core.base.errors import MXNetValueError, UnsupportedError
from gluonish._core.base.files import PathLike
from gluonish._core.ir.array_type import DTypeLike, as_dtype
from gluonish._core.runtime.device import CPU
from gluonish._core.tracing.array import adopt
from gluonish.gluon.model_zoo._hub import Repository
from gluonish.gluon.model_zoo.transformers._bert import Bert, DistilBert, Roberta
from gluonish.gluon.model_zoo.transformers._config import Settings
from gluonish.gluon.model_zoo.transformers._gpt2 import GPT2
from gluonish.gluon.model_zoo.transformers._llama import Llama
from gluonish.gluon.model_zoo.transformers._pretrained import Pretrained
from gluonish.gluon.model_zoo.transformers._vit import ViT
from gluonish.gluon.nn import LanguageModel
from gluonish.gluon.parameter import Devices, Parameter

_FAMILIES: dict[str, type[Pretrained]] = {
    kind: family
    for family in (Bert, Roberta, DistilBert, GPT2, Llama, ViT)
    for kind in family._ARCHITECTURES
}
_FLOATS = "F64", "F32", "F16", "BF16"
# What older files hold beside the weights, and which follows from the settings.
_DERIVED = re.compile(r".*\.(position_ids|token_type_ids|attn\.bias|masked_bias|inv_freq)")


def from_pretrained(
    source: PathLike,
    head: str | None = None,
    *,
    num_labels: int | None = None,
    revision: str | None = None,
    dtype: DTypeLike = "float32",
    device: Devices = None,
) -> Any:
    """A model of the BERT, GPT-2, Llama or ViT family, with its weights. No code in its files is run.

    Args:
        source: a folder with ``config.json`` and safetensors, or else a name on the Hugging Face Hub.
        head: ``"features"``, ``"mean"`` (of a text's features), ``"classification"``,
            ``"token-classification"``, ``"question-answering"``, ``"masked-lm"`` or ``"causal-lm"``.
            By default it is the one in the files. Another is new, with random weights, except that
            the last two are always read from the files.
        num_labels: the classes of a classification head, which it implies. The head in the files is
            kept if it has as many.
        revision: a branch, tag or commit on the Hub.
        dtype: that of the parameters, whatever the files have.
        device: where they go; by default the current one.

    Returns:
        A ``Pretrained`` block. Those of GPT-2 and Llama are ``LanguageModel``s, and can generate.
    """
    repository = Repository(source, revision)
    if (config := repository.table("config.json")) is None:
        raise repository.lack(f"{source} has no config.json.")
    if not isinstance(kind := config.get("model_type"), str) or kind not in _FAMILIES:
        raise UnsupportedError(
            f"the architecture of {source} is not implemented.",
            expected=f"a model_type among {', '.join(_FAMILIES)}",
            got=f"{kind!r}, with the architectures {config.get('architectures')}"[:200],
        )
    family = _FAMILIES[kind]
    own = _saved_head(family, config, is_needed=head is None and num_labels is None)
    if head is None:
        head = own if num_labels is None or "classification" in own else "classification"
    is_new = head != own
    if num_labels is not None and "classification" not in head:
        raise MXNetValueError("num_labels is for classification heads.", got=f"head={head!r}")
    if num_labels is not None and (is_new or num_labels != Settings(config).labels):
        config, is_new = _with_labels(config, num_labels), True
    elif is_new and "classification" in head:
        config = _with_labels(config, 2)
    model = family(config, head)
    model.cast(dtype)
    with repository.weights() as files:
        _fill(model, files, str(source), is_new and "-lm" not in head, device)
    if isinstance(model, LanguageModel):
        model._generation_config = repository.table("generation_config.json")
        ends = {**config, **(model._generation_config or {})}.get("eos_token_id")
        model.eos_token_id = () if ends is None else ends
    return model


def _saved_head(family: type[Pretrained], config: Mapping[str, Any], is_needed: bool) -> str:
    start = family._ARCHITECTURES[config["model_type"]]
    heads = {start + ending: head for head, ending in family._HEADS.items()}
    heads[f"{start}ForPreTraining"] = "features"
    names = config.get("architectures") or [f"{start}Model"]
    if (name := str(names[0] if isinstance(names, list) else names)) not in heads and is_needed:
        raise UnsupportedError(
            f"the architecture {name[:80]} is not implemented.",
            expected=", ".join(heads),
            fix='pass head="features" for the model under its head',
        )
    return heads.get(name, "")


def _with_labels(config: Mapping[str, Any], count: int) -> dict[str, Any]:
    names = [f"LABEL_{i}" for i in range(Settings({"num_labels": count}).labels)]
    outdated = "num_labels", "_num_labels", "problem_type"
    return {key: x for key, x in config.items() if key not in outdated} | {
        "id2label": {str(i): name for i, name in enumerate(names)},
        "label2id": {name: i for i, name in enumerate(names)},
    }


def _fill(
    model: Pretrained, files: Mapping[str, Any], source: str, has_new_head: bool, device: Devices
) -> None:
    """Check the files against the model, and only then read their arrays."""
    prefix = f"{model._PREFIX}."

    def plain(name: str) -> str:
        name = re.sub(r"\.gamma$", ".weight", re.sub(r"\.beta$", ".bias", name))
        return name.removeprefix(prefix)

    stored = {plain(name): name for name in files if not _DERIVED.fullmatch(name)}
    found: dict[str, list[Parameter]] = {}
    new, problems, roots = [], [], set()
    for name, parameters in model._layout().items():
        is_in_body = model._is_bare or name.startswith(prefix)
        name = plain(name)
        if is_in_body:
            roots.add(name.partition(".")[0])
        key = stored.pop(name, None)
        if has_new_head and (not is_in_body or (key is None and name.startswith("pooler."))):
            new += parameters
        elif problem := _mismatch(model, name, parameters, key and files[key].get_slice(key)):
            problems.append(f"{name} {problem}")
        else:
            found[key] = parameters  # type: ignore[index]
    problems += [f"{name} has no place" for name in stored if name.partition(".")[0] in roots]
    if problems:
        listed = "; ".join(problems[:8]) + (f"; and {len(problems) - 8} more" * (len(problems) > 8))
        raise MXNetValueError(f"the weights of {source} do not fit its config.json.", got=listed)
    for key, parameters in found.items():
        whole = files[key].get_tensor(key)
        whole = whole.T if model._is_transposed(key) else whole
        for parameter, part in zip(parameters, np.split(whole, len(parameters)), strict=True):
            data = np.ascontiguousarray(part, as_dtype(parameter.dtype))
            parameter._load_init(adopt(data, CPU), device)
    for parameter in new:
        parameter.initialize(device=device)
        parameter._is_new = True
    if model._is_bare:  # transformers expects BERT's pooler there
        poolers = {name: key for name, key in stored.items() if name.startswith("pooler.")}
        model._carried = {name: files[key].get_tensor(key) for name, key in poolers.items()}


def _mismatch(model: Pretrained, name: str, parameters: list[Parameter], stored: Any) -> str:
    if stored is None:
        return "is missing"
    rows, *others = parameters[0].shape
    shape = [rows * len(parameters), *others][:: -1 if model._is_transposed(name) else 1]
    if stored.get_shape() != shape:
        return f"has the shape {tuple(stored.get_shape())}, not {tuple(shape)}"
    return "" if stored.get_dtype() in _FLOATS else f"has the dtype {stored.get_dtype()}"
