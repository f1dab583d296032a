"""Llama, and the models that differ from it only in their settings."""

from __future__ import annotations

import math
from typing import Any, ClassVar

import numpy as np

from gluonish.gluon import nn
from gluonish.gluon.model_zoo.transformers._config import Settings
from gluonish.gluon.model_zoo.transformers._pretrained import Decoder, looked_up, stack
from gluonish.gluon.nn._attention import rotary_frequencies


class Llama(Decoder):
    """Llama 1 to 3, SmolLM, Mistral and Qwen2: rotary positions, grouped queries, RMSNorm and SwiGLU.

    Shape:
        Tokens ``(batch, steps)``, and optionally a mask like them, to the shape of the head; that of
        ``"features"`` is ``(batch, steps, units)``.

    Examples:
        >>> config = {
        ...     "hidden_size": 8,
        ...     "num_hidden_layers": 1,
        ...     "num_attention_heads": 2,
        ...     "intermediate_size": 16,
        ... }
        >>> config |= {"model_type": "llama", "vocab_size": 50}
        >>> net = gluon.model_zoo.transformers.Llama(config, "causal-lm")
        >>> net.initialize()
        >>> net(np.ones((2, 5), "int32")).shape
        (2, 5, 50)
    """

    _PREFIX = "model"
    _ARCHITECTURES: ClassVar = {"llama": "Llama", "mistral": "Mistral", "qwen2": "Qwen2"}
    _HEADS: ClassVar = {"features": "Model", "causal-lm": "ForCausalLM"}
    _BODY: ClassVar = {"tokens": "embed_tokens", "layers": "layers.#", "norm": "norm"}
    _LAYER: ClassVar = {
        "attention_norm": "input_layernorm",
        **{
            f"attention.{x}_proj": f"self_attn.{x[0]}_proj"
            for x in ("query", "key", "value", "out")
        },
        "feed_forward_norm": "post_attention_layernorm",
        **{f"feed_forward.{x}_proj": f"mlp.{x}_proj" for x in ("gate", "up", "down")},
    }

    def _build(self, settings: Settings) -> None:
        units, epsilon = settings.count("hidden_size"), settings.number("rms_norm_eps", 1e-6)
        self.tokens = nn.Embedding(settings.count("vocab_size"), units)
        self.layers = stack(
            settings.count("num_hidden_layers"), lambda: _layer(settings, units, epsilon)
        )
        self.norm = nn.RMSNorm(epsilon=epsilon, in_channels=units)
        self._add_output(is_tied=settings.flag("tie_word_embeddings", False))

    def features(self, input_ids: Any, positions: Any, mask: Any, cache: nn.KVCache | None) -> Any:
        x = looked_up(self.tokens, input_ids)
        for layer in self.layers:
            x = layer(x, mask=mask, cache=cache)
        return self.norm(x)


def _layer(settings: Settings, units: int, epsilon: float) -> nn.TransformerDecoderLayer:
    kind, heads = settings.table.get("model_type"), settings.count("num_attention_heads")
    depth, window = settings.count("head_dim", units // heads), None
    if kind == "mistral":
        window = settings.count(
            "sliding_window", None if "sliding_window" in settings.table else 4096
        )
    settings.choice("use_sliding_window", False)
    settings.choice("layer_types", ["full_attention"] * settings.count("num_hidden_layers"))
    layer = nn.TransformerDecoderLayer(
        units,
        heads,
        settings.count("intermediate_size"),
        attention_dropout=settings.number("attention_dropout", 0),
        activation=settings.activation("hidden_act", "silu"),
        gated=True,
        norm="rms",
        epsilon=epsilon,
        num_kv_heads=settings.count("num_key_value_heads", heads),
        head_units=depth,
        rotary=_frequencies(settings, depth).tolist(),
        window=window,
    )
    has_bias = {
        "attention": kind == "qwen2" or settings.flag("attention_bias", False),
        "attention.out_proj": kind != "qwen2" and settings.flag("attention_bias", False),
        "feed_forward": settings.flag("mlp_bias", False),
    }
    for path, part in list(layer._walk()):
        if isinstance(part, nn.Dense) and not has_bias.get(path, has_bias[path.partition(".")[0]]):
            del part.bias
            part.bias = None
    return layer


def _frequencies(settings: Settings, depth: int) -> np.ndarray:
    """Those of the rotary positions, which a model for long texts has slowed."""
    settings.choice("rope_interleaved", False)
    given = settings.part("rope_scaling").table or settings.part("rope_parameters").table
    rope = Settings({**settings.table, "rope_type": given.get("type"), **given})
    rope.choice("partial_rotary_factor", 1)
    plain = rotary_frequencies(rope.number("rope_theta", 10_000), depth)
    if (kind := rope.choice("rope_type", "default", "linear", "llama3")) == "default":
        return plain
    slowed = plain / np.float32(rope.number("factor"))
    if kind == "linear":
        return slowed
    turns = plain * rope.count("original_max_position_embeddings") / (2 * math.pi)
    low, high = rope.number("low_freq_factor"), rope.number("high_freq_factor")
    share = np.interp(turns, (low, high), (0, 1)).astype(np.float32)
    return (1 - share) * slowed + share * plain
