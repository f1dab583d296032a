"""The vision transformer."""

from __future__ import annotations

from typing import Any, ClassVar

from gluonish import numpy as np
from gluonish._core.base.errors import MXNetValueError
from gluonish.gluon import nn
from gluonish.gluon.model_zoo.transformers._config import Settings
from gluonish.gluon.model_zoo.transformers._pretrained import Pretrained, dense, stack


class ViT(Pretrained):
    """The model of Dosovitskiy et al. (2020), with the head ``"classification"`` or ``"features"``.

    Shape:
        Pictures ``(batch, 3, size, size)`` to ``(batch, labels)``, or to features
        ``(batch, 1 + patches, units)``.

    Examples:
        >>> config = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
        >>> config |= {"model_type": "vit", "image_size": 8, "patch_size": 4}
        >>> net = gluon.model_zoo.transformers.ViT(config, "features")
        >>> net.initialize()
        >>> net(np.ones((2, 3, 8, 8))).shape
        (2, 5, 8)
    """

    _PREFIX, _ARCHITECTURES = "vit", {"vit": "ViT"}
    _HEADS: ClassVar = {"features": "Model", "classification": "ForImageClassification"}
    _BODY: ClassVar = {
        "class_token": "embeddings.cls_token",
        "positions": "embeddings.position_embeddings",
        "patches": "embeddings.patch_embeddings.projection",
        "layers": "encoder.layer.#",
        "norm": "layernorm",
    }
    _LAYER: ClassVar = {
        "attention_norm": "layernorm_before",
        **{f"attention.{x}_proj": f"attention.attention.{x}" for x in ("query", "key", "value")},
        "attention.out_proj": "attention.output.dense",
        "feed_forward_norm": "layernorm_after",
        "feed_forward.up_proj": "intermediate.dense",
        "feed_forward.down_proj": "output.dense",
    }
    _TOP: ClassVar = {"classification": {"classifier": "classifier"}}

    def _build(self, settings: Settings) -> None:
        settings.choice("qkv_bias", True)
        units, epsilon = (
            settings.count("hidden_size", 768),
            settings.number("layer_norm_eps", 1e-12),
        )
        side, patch = settings.count("image_size", 224), settings.count("patch_size", 16)
        channels, dropout = (
            settings.count("num_channels", 3),
            settings.number("hidden_dropout_prob", 0),
        )
        self._picture = channels, side, side
        self.class_token = self._new_parameter("class_token", shape=(1, 1, units))
        self.positions = self._new_parameter(
            "positions", shape=(1, 1 + (side // patch) ** 2, units)
        )
        self.patches = nn.Conv2D(units, patch, patch, in_channels=channels)
        self.dropout = nn.Dropout(dropout)
        self.layers = stack(
            settings.count("num_hidden_layers", 12),
            lambda: nn.TransformerEncoderLayer(
                units,
                settings.count("num_attention_heads", 12),
                settings.count("intermediate_size", 3072),
                dropout=dropout,
                attention_dropout=settings.number("attention_probs_dropout_prob", 0),
                activation=settings.activation("hidden_act", "gelu"),
                epsilon=epsilon,
            ),
        )
        self.norm = nn.LayerNorm(epsilon=epsilon, in_channels=units)
        self.classifier = None if self.head_name == "features" else dense(settings.labels, units)

    def forward(self, pixel_values: Any) -> Any:
        """The head's output for normalized pictures of shape ``(batch, channels, height, width)``.

        Returns:
            ``(batch, labels)``, or as features ``(batch, 1 + patches, units)``.
        """
        if pixel_values.shape[1:] != self._picture:
            expected, got = f"shape {('batch', *self._picture)}", f"shape {pixel_values.shape}"
            raise MXNetValueError("bad pictures.", expected=expected.replace("'", ""), got=got)
        x = self.patches(pixel_values)
        (batch, units, height, width), device = x.shape, x.device
        x = np.swapaxes(x.reshape(batch, units, height * width), 1, 2)
        first = np.broadcast_to(self.class_token.data(device), (batch, 1, units))
        x = self.dropout(np.concatenate([first, x], 1) + self.positions.data(device))
        x = self.norm(self.layers(x))
        return x if self.classifier is None else self.classifier(x[:, 0])
