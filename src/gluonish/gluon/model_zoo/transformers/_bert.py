"""BERT, RoBERTa and DistilBERT."""

from __future__ import annotations

from typing import Any, ClassVar, Self

from gluonish import numpy as np
from gluonish._core.base.errors import MXNetValueError
from gluonish.gluon import nn
from gluonish.gluon.model_zoo.transformers._config import Settings
from gluonish.gluon.model_zoo.transformers._packing import encoded, plan_for
from gluonish.gluon.model_zoo.transformers._pretrained import (
    Pretrained,
    at_positions,
    dense,
    looked_up,
    stack,
    tied,
)
from gluonish.gluon.nn._language_model import padding_mask, steps_of
from gluonish.gluon.nn._transformer import activation_named

_BY_TOKEN = {
    "token-classification": {"classifier": "classifier"},
    "question-answering": {"classifier": "qa_outputs"},
}


class Bert(Pretrained):
    """The encoder of Devlin et al. (2018), with any head but ``"causal-lm"``.

    Shape:
        Tokens ``(batch, steps)``, and optionally a mask like them, to the shape of the head; that of
        ``"features"`` is ``(batch, steps, units)``.

    Examples:
        >>> config = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
        >>> config |= {"model_type": "bert", "vocab_size": 50}
        >>> net = gluon.model_zoo.transformers.Bert(config, "features")
        >>> net.initialize()
        >>> net(np.ones((2, 5), "int32")).shape
        (2, 5, 8)
    """

    _PREFIX, _ARCHITECTURES = "bert", {"bert": "Bert"}
    _HEADS: ClassVar = {
        "mean": "Model",
        "features": "Model",
        "classification": "ForSequenceClassification",
        "token-classification": "ForTokenClassification",
        "question-answering": "ForQuestionAnswering",
        "masked-lm": "ForMaskedLM",
    }
    _BODY: ClassVar = {
        "tokens": "embeddings.word_embeddings",
        "positions": "embeddings.position_embeddings",
        "token_types": "embeddings.token_type_embeddings",
        "norm": "embeddings.LayerNorm",
        "layers": "encoder.layer.#",
        "pooler": "pooler.dense",
    }
    _LAYER: ClassVar = {
        "attention.query_proj": "attention.self.query",
        "attention.key_proj": "attention.self.key",
        "attention.value_proj": "attention.self.value",
        "attention.out_proj": "attention.output.dense",
        "attention_norm": "attention.output.LayerNorm",
        "feed_forward.up_proj": "intermediate.dense",
        "feed_forward.down_proj": "output.dense",
        "feed_forward_norm": "output.LayerNorm",
    }
    _TOP: ClassVar = _BY_TOKEN | {
        "classification": {"classifier": "classifier"},
        "masked-lm": {
            "transform.0": "cls.predictions.transform.dense",
            "transform.2": "cls.predictions.transform.LayerNorm",
            "token_bias": "cls.predictions.bias",
        },
    }
    _POOLING = "tanh"

    def _build(self, settings: Settings) -> None:
        settings.choice("position_embedding_type", "absolute")
        settings.choice("is_decoder", False)
        units, dropout = (
            settings.count("hidden_size", 768),
            settings.number("hidden_dropout_prob", 0.1),
        )
        epsilon, activation = (
            settings.number("layer_norm_eps", 1e-12),
            settings.activation("hidden_act", "gelu"),
        )
        self.tokens = nn.Embedding(settings.count("vocab_size"), units)
        self.positions = nn.Embedding(settings.count("max_position_embeddings", 512), units)
        types = settings.count("type_vocab_size", 2, least=0)
        self.token_types = nn.Embedding(types, units) if types else None
        self.norm = nn.LayerNorm(epsilon=epsilon, in_channels=units)
        self.dropout = nn.Dropout(dropout)
        self.layers = stack(
            settings.count("num_hidden_layers", 12),
            lambda: nn.TransformerEncoderLayer(
                units,
                settings.count("num_attention_heads", 12),
                settings.count("intermediate_size", 3072),
                dropout=dropout,
                attention_dropout=settings.number("attention_probs_dropout_prob", 0.1),
                activation=activation,
                norm_first=False,
                epsilon=epsilon,
            ),
        )
        self._reads_inputs = self.head_name in ("classification", "mean")
        if self.head_name == "masked-lm":
            settings.choice("tie_word_embeddings", True)
            self.transform = nn.HybridSequential()
            norm = nn.LayerNorm(epsilon=epsilon, in_channels=units)
            self.transform.add(dense(units, units), activation_named(activation), norm)
            shape = self.tokens.weight.shape[:1]
            self.token_bias = self._new_parameter("token_bias", shape=shape, init="zeros")
        elif not self._is_bare:
            if self.head_name == "classification":
                self.pooler = dense(units, units, self._POOLING)
            is_span = self.head_name == "question-answering"
            rate = settings.number("classifier_dropout", 0 if is_span else dropout)
            self.classifier_dropout = nn.Dropout(rate)
            self.classifier = dense(2 if is_span else settings.labels, units)

    def forward(
        self, input_ids: Any, attention_mask: Any = None, token_type_ids: Any = None
    ) -> Any:
        """The head's output for a tokenizer's arrays, each of shape ``(batch, steps)``.

        Returns:
            ``(batch, labels)`` for ``"classification"``, and ``(batch, units)`` for ``"mean"``. The
            others have ``(batch, steps, n)``, where ``n`` counts the features, the labels or the
            vocabulary, or is an answer's start and end.
        """
        mask = padding_mask(input_ids, attention_mask)
        plan = plan_for(self.layers, attention_mask) if self._reads_inputs else None
        x = looked_up(self.tokens, input_ids)
        if self.token_types is not None:
            types = np.zeros_like(input_ids[:1, :1]) if token_type_ids is None else token_type_ids
            x = x + looked_up(self.token_types, types, "token type")
        elif token_type_ids is not None:
            raise MXNetValueError("this model has no token types.", fix="leave token_type_ids out")
        x = self.dropout(self.norm(x + at_positions(self.positions, self._positions_of(input_ids))))
        x = encoded(self.layers, x, mask, plan)
        if self.head_name == "classification":
            return self.classifier(self.classifier_dropout(self._pooled(x[:, 0])))
        if mask is not None and self._reads_inputs:
            x = np.where(np.swapaxes(mask, 1, 2), x, 0)
        if self.head_name == "mean":
            count = x.shape[1] if mask is None else np.maximum(mask.astype(x.dtype).sum(2), 1)
            return x.sum(1) / count
        if self.head_name == "masked-lm":
            return tied(self.transform(x), self.tokens, self.token_bias)
        return x if self.head_name == "features" else self.classifier(self.classifier_dropout(x))

    def skip_padding(self, active: bool = True) -> Self:
        """Take zeros for the padding's features, which on the CPU are then not computed.

        The heads ``"classification"`` and ``"mean"`` never read them, and skip them by default.
        """
        self._reads_inputs = active
        self._clear_cached_op()
        return self

    def _positions_of(self, input_ids: Any) -> Any:
        return steps_of(input_ids)

    def _pooled(self, first: Any) -> Any:
        return self.pooler(first)


class Roberta(Bert):
    """RoBERTa, XLM-RoBERTa and CamemBERT: a ``Bert`` whose positions pass over the padding token.

    Shape:
        Tokens ``(batch, steps)``, and optionally a mask like them, to the shape of the head; that of
        ``"features"`` is ``(batch, steps, units)``.

    Examples:
        >>> config = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
        >>> config |= {"model_type": "roberta", "vocab_size": 50}
        >>> net = gluon.model_zoo.transformers.Roberta(config, "mean")
        >>> net.initialize()
        >>> net(np.ones((2, 5), "int32")).shape
        (2, 8)
    """

    _PREFIX = "roberta"
    _ARCHITECTURES: ClassVar = {
        "roberta": "Roberta",
        "xlm-roberta": "XLMRoberta",
        "camembert": "Camembert",
    }
    _TOP: ClassVar = _BY_TOKEN | {
        "classification": {"pooler": "classifier.dense", "classifier": "classifier.out_proj"},
        "masked-lm": {
            "transform.0": "lm_head.dense",
            "transform.2": "lm_head.layer_norm",
            "token_bias": "lm_head.bias",
        },
    }

    def _build(self, settings: Settings) -> None:
        if self.head_name == "masked-lm":  # whose own activation is fixed
            settings.choice("hidden_act", "gelu")
        self._padding = settings.count("pad_token_id", 1, least=0)
        super()._build(settings)

    def _positions_of(self, input_ids: Any) -> Any:
        is_real = (input_ids != self._padding).astype("int32")
        return np.cumsum(is_real, 1, "int32") * is_real + self._padding

    def _pooled(self, first: Any) -> Any:
        return self.pooler(self.classifier_dropout(first))


class DistilBert(Bert):
    """DistilBERT: a ``Bert`` without token types.

    Shape:
        Tokens ``(batch, steps)``, and optionally a mask like them, to the shape of the head; that of
        ``"features"`` is ``(batch, steps, units)``.

    Examples:
        >>> config = {"dim": 8, "n_layers": 1, "n_heads": 2}
        >>> config |= {"model_type": "distilbert", "vocab_size": 50}
        >>> net = gluon.model_zoo.transformers.DistilBert(config, "classification")
        >>> net.initialize()
        >>> net(np.ones((2, 5), "int32")).shape
        (2, 2)
    """

    _PREFIX, _ARCHITECTURES = "distilbert", {"distilbert": "DistilBert"}
    _BODY: ClassVar = Bert._BODY | {"layers": "transformer.layer.#"}
    _LAYER: ClassVar = {
        "attention.query_proj": "attention.q_lin",
        "attention.key_proj": "attention.k_lin",
        "attention.value_proj": "attention.v_lin",
        "attention.out_proj": "attention.out_lin",
        "attention_norm": "sa_layer_norm",
        "feed_forward.up_proj": "ffn.lin1",
        "feed_forward.down_proj": "ffn.lin2",
        "feed_forward_norm": "output_layer_norm",
    }
    _TOP: ClassVar = _BY_TOKEN | {
        "classification": {"pooler": "pre_classifier", "classifier": "classifier"},
        "masked-lm": {
            "transform.0": "vocab_transform",
            "transform.2": "vocab_layer_norm",
            "token_bias": "vocab_projector.bias",
        },
    }
    _POOLING = "relu"

    def _build(self, settings: Settings) -> None:
        dropout = settings.number("dropout", 0.1)
        rates = {
            "classification": settings.number("seq_classif_dropout", 0.2),
            "question-answering": settings.number("qa_dropout", 0.1),
        }
        settings.activation("activation", "gelu")
        as_bert = {
            "hidden_size": settings.count("dim", 768),
            "num_hidden_layers": settings.count("n_layers", 6),
            "num_attention_heads": settings.count("n_heads", 12),
            "intermediate_size": settings.count("hidden_dim", 3072),
            "hidden_act": settings.table.get("activation"),
            "hidden_dropout_prob": dropout,
            "attention_probs_dropout_prob": settings.number("attention_dropout", 0.1),
            "classifier_dropout": rates.get(self.head_name, dropout),
            "layer_norm_eps": 1e-12,
            "type_vocab_size": 0,
        }
        super()._build(Settings({**settings.table, **as_bert}))
