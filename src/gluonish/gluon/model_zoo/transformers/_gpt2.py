"""GPT-2."""

from __future__ import annotations

from typing import Any, ClassVar

from gluonish.gluon import nn
from gluonish.gluon.model_zoo.transformers._config import Settings
from gluonish.gluon.model_zoo.transformers._pretrained import (
    Decoder,
    at_positions,
    looked_up,
    stack,
)


class GPT2(Decoder):
    """The language model of Radford et al. (2019), with learnt positions.

    Shape:
        Tokens ``(batch, steps)``, and optionally a mask like them, to the shape of the head; that of
        ``"features"`` is ``(batch, steps, units)``.

    Examples:
        >>> config = {"n_embd": 8, "n_layer": 1, "n_head": 2}
        >>> config |= {"model_type": "gpt2", "vocab_size": 50}
        >>> net = gluon.model_zoo.transformers.GPT2(config, "causal-lm")
        >>> net.initialize()
        >>> net(np.ones((2, 5), "int32")).shape
        (2, 5, 50)
    """

    _PREFIX, _ARCHITECTURES = "transformer", {"gpt2": "GPT2"}
    _HEADS: ClassVar = {"features": "Model", "causal-lm": "LMHeadModel"}
    _BODY: ClassVar = {"tokens": "wte", "positions": "wpe", "layers": "h.#", "norm": "ln_f"}
    _LAYER: ClassVar = {
        "attention_norm": "ln_1",
        **{f"attention.{part}_proj": "attn.c_attn" for part in ("query", "key", "value")},
        "attention.out_proj": "attn.c_proj",
        "feed_forward_norm": "ln_2",
        "feed_forward.up_proj": "mlp.c_fc",
        "feed_forward.down_proj": "mlp.c_proj",
    }

    def _build(self, settings: Settings) -> None:
        settings.choice("scale_attn_weights", True)
        settings.choice("scale_attn_by_inverse_layer_idx", False)
        units, epsilon = settings.count("n_embd", 768), settings.number("layer_norm_epsilon", 1e-5)
        self.max_length = settings.count("n_positions", 1024)
        self.tokens = nn.Embedding(settings.count("vocab_size"), units)
        self.positions = nn.Embedding(self.max_length, units)
        self.dropout = nn.Dropout(settings.number("embd_pdrop", 0.1))
        self.layers = stack(
            settings.count("n_layer", 12),
            lambda: nn.TransformerDecoderLayer(
                units,
                settings.count("n_head", 12),
                settings.count("n_inner", None),
                dropout=settings.number("resid_pdrop", 0.1),
                attention_dropout=settings.number("attn_pdrop", 0.1),
                activation=settings.activation("activation_function", "gelu_new"),
                epsilon=epsilon,
            ),
        )
        self.norm = nn.LayerNorm(epsilon=epsilon, in_channels=units)
        self._add_output(is_tied=settings.flag("tie_word_embeddings", True))

    def features(self, input_ids: Any, positions: Any, mask: Any, cache: nn.KVCache | None) -> Any:
        x = self.dropout(
            looked_up(self.tokens, input_ids) + at_positions(self.positions, positions)
        )
        for layer in self.layers:
            x = layer(x, mask=mask, cache=cache)
        return self.norm(x)

    def _is_transposed(self, name: str) -> bool:
        return ".c_" in name
