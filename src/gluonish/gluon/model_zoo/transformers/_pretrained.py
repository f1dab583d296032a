"""What the Hub's models share: their settings, and how their parameters lie in the files."""

from __future__ import annotations

import copy
import re
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from gluonish import initializer
from gluonish._core.base.errors import MXNetValueError, check_choice
from gluonish._core.base.files import PathLike
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops.nn.dense import known_ids
from gluonish.gluon import nn
from gluonish.gluon._lora import merged_weight
from gluonish.gluon.model_zoo import _hub
from gluonish.gluon.model_zoo.transformers._config import Settings
from gluonish.gluon.parameter import Parameter

_FIELDS = {"gamma": "weight", "beta": "bias"}
_OTHER_TOKENIZER = "use the tokenizer that was published with the model"


class Pretrained(nn.HybridBlock):
    """The base of the models that ``from_pretrained`` gives.

    Attributes:
        config, head_name: those two.

    Shape:
        Tokens ``(batch, steps)``, and optionally a mask like them, to the shape of the head; that of
        ``"features"`` is ``(batch, steps, units)``.

    Examples:
        >>> config = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
        >>> config |= {"model_type": "bert", "vocab_size": 50}
        >>> net = gluon.model_zoo.transformers.Bert(config, "mean")
        >>> net.initialize()
        >>> net(np.ones((2, 5), "int32")).shape
        (2, 8)
    """

    # Each head, with the ending of its architecture's name.
    _HEADS: ClassVar[Mapping[str, str]]
    # What the files call each block. In the body's names, `#` is a layer's number.
    _BODY: ClassVar[Mapping[str, str]]
    _LAYER: ClassVar[Mapping[str, str]]
    _TOP: ClassVar[Mapping[str, Mapping[str, str]]]  # for each head
    _PREFIX: ClassVar[str]  # of the body's names, where there is a head
    _ARCHITECTURES: ClassVar[Mapping[str, str]]  # how their names begin, for each model_type

    def __init__(self, config: Mapping[str, Any], head: str) -> None:
        super().__init__()
        self.config = copy.deepcopy(dict(config))
        self.head_name = check_choice("head", head, self._HEADS)
        self._generation_config: dict[str, Any] | None = None
        self._carried: dict[str, np.ndarray] = {}  # arrays of the body that are only saved again
        settings = Settings(self.config)
        for key in ("quantization_config", "auto_map"):
            settings.choice(key, None)
        settings.choice("pruned_heads", {})
        settings.choice("add_cross_attention", False)
        with self._own_scope(is_ours=True):
            self._build(settings)
        normal = initializer.Normal(settings.number("initializer_range", 0.02))
        for parameter in self._collect_params_with_prefix().values():
            parameter.init = parameter.init or normal

    def _build(self, settings: Settings) -> None:
        raise NotImplementedError

    @property
    def _is_bare(self) -> bool:
        """Whether its files hold the body alone."""
        return self._HEADS[self.head_name] == "Model"

    def _prefixed(self, name: str) -> str:
        """What the files call an array of the body."""
        return name if self._is_bare else f"{self._PREFIX}.{name}"

    def _stored_name(self, path: str) -> tuple[str, bool]:
        """A parameter's name in the files without the prefix, and whether it is in the body."""
        block, _, field = path.rpartition(".")
        field = _FIELDS.get(field, field)
        if found := re.fullmatch(r"layers\.(\d+)\.(.*)", block):
            layer = self._BODY["layers"].replace("#", found[1])
            return f"{layer}.{self._LAYER[found[2]]}.{field}", True
        top = self._TOP.get(self.head_name, {})
        names = {**self._BODY, **top}
        name = names[path] if path in names else f"{names[block]}.{field}"
        return name, top.keys().isdisjoint((path, block))

    def _layout(self) -> dict[str, list[Parameter]]:
        """The parameters that each array of the files holds, by its name as it is saved."""
        found: dict[str, list[Parameter]] = {}
        for path, parameter in self._collect_params_with_prefix().items():
            if ".lora." not in path:
                name, is_in_body = self._stored_name(path)
                found.setdefault(self._prefixed(name) if is_in_body else name, []).append(parameter)
        return found

    def _is_transposed(self, name: str) -> bool:
        """Whether the files have this matrix as (inputs, outputs)."""
        return False

    def save_pretrained(self, folder: PathLike) -> None:
        """Write the model as ``from_pretrained`` reads it, here and in ``transformers``.

        Args:
            folder: gets ``config.json`` and ``model.safetensors``, in which any adapters are merged.
        """
        if any(hasattr(x, "integers") for _, x in self._walk()):
            raise MXNetValueError("that format has no int8 weights.", fix="use save_parameters")
        adapted = {
            x.weight: x for _, x in self._walk() if isinstance(x, nn.Dense) and x._is_adapted
        }
        arrays = {self._prefixed(name): x for name, x in self._carried.items()}
        for name, parameters in self._layout().items():
            parts = [
                merged_weight(adapted[x]) if x in adapted else x._reduce()._host()
                for x in parameters
            ]
            whole = parts[0] if len(parts) == 1 else np.concatenate(parts)
            arrays[name] = whole.T if self._is_transposed(name) else whole
        kind = self.config.get("model_type") or next(iter(self._ARCHITECTURES))
        config = {key: x for key, x in self.config.items() if key != "torch_dtype"} | {
            "model_type": kind,
            "architectures": [self._ARCHITECTURES[kind] + self._HEADS[self.head_name]],
            "dtype": whole.dtype.name,
        }
        tables = {"config.json": config, "generation_config.json": self._generation_config}
        _hub.write(folder, arrays, {name: x for name, x in tables.items() if x is not None})


class Decoder(Pretrained, nn.LanguageModel):
    """The base of the Hub's language models, whose output layer may be their embedding."""

    _TOP: ClassVar = {"causal-lm": {"output": "lm_head"}}
    tokens: nn.Embedding

    def _add_output(self, is_tied: bool) -> None:
        words, units = self.tokens.weight.shape
        has_own = self.head_name == "causal-lm" and not is_tied
        self.output = nn.Dense(words, None, False, False, in_units=units) if has_own else None

    def logits(self, features: Any) -> Any:
        if self.head_name == "features":
            return features
        return tied(features, self.tokens) if self.output is None else self.output(features)

    def _check_it_generates(self) -> None:
        if self.head_name == "features":
            raise MXNetValueError("this model gives features.", fix='load it with head="causal-lm"')


def stack(count: int, make: Any) -> nn.HybridSequential:
    """So many layers, each from ``make()``."""
    layers = nn.HybridSequential()
    layers.add(*(make() for _ in range(count)))
    return layers


def dense(outputs: int, inputs: int, activation: str | None = None) -> nn.Dense:
    """A layer on the last axis."""
    return nn.Dense(outputs, activation, flatten=False, in_units=inputs)


def looked_up(
    table: nn.Embedding, ids: Any, what: str = "token", fix: str = _OTHER_TOKENIZER
) -> Any:
    """The rows of an embedding, which must have them all."""
    return table(invoke(known_ids, ids, limit=table._kwargs["input_dim"], what=what, fix=fix))


def at_positions(table: nn.Embedding, positions: Any) -> Any:
    """The rows of an embedding of positions."""
    return looked_up(table, positions, "position", "shorten the texts")


def tied(x: Any, table: nn.Embedding, bias: Parameter | None = None) -> Any:
    """The logits from an embedding's own weight."""
    return table._times_weight(x, bias and bias.data(x.device), flatten=False)
