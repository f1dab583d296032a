"""The layers of transformers."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from gluonish._core.base.errors import MXNetValueError, check_choice
from gluonish._core.ir.array_type import DTypeLike
from gluonish._ops.nn.activations import ACTIVATIONS
from gluonish.gluon.block import Block, HybridBlock
from gluonish.gluon.nn._attention import KVCache, MultiHeadAttention
from gluonish.gluon.nn._common import building, check_counts
from gluonish.gluon.nn.activations import GELU, Activation, SiLU
from gluonish.gluon.nn.basic_layers import Dense, Dropout, LayerNorm, RMSNorm

_ACTIVATIONS: dict[str, Callable[[], Block]] = {
    "gelu": GELU,
    "gelu_tanh": functools.partial(GELU, approximation="tanh"),
    "silu": SiLU,
    **{name: functools.partial(Activation, name) for name in ACTIVATIONS},
}
_NORMS = {"layer": LayerNorm, "rms": RMSNorm}


def activation_named(name: str) -> Block:
    """The layer for the ``activation`` of a ``FeedForward``."""
    return _ACTIVATIONS[check_choice("activation", name, _ACTIVATIONS)]()


class FeedForward(HybridBlock):
    """``down_proj(activation(up_proj(x)))`` on the last axis.

    A gated one computes ``down_proj(activation(gate_proj(x)) * up_proj(x))``.

    Args:
        units: the features of the input and of the output.
        hidden_units: those in between.
        activation: ``"gelu"``, ``"gelu_tanh"``, ``"silu"``, or one that ``Activation`` takes.
        gated: whether it has the gate. With ``"silu"`` that is SwiGLU, and with ``"gelu"`` GEGLU.

    Shape:
        ``(..., units)``, which the result keeps.

    Examples:
        >>> layer = nn.FeedForward(8, 32, activation="silu", gated=True)
        >>> layer.initialize()
        >>> layer(np.ones((2, 5, 8))).shape
        (2, 5, 8)
    """

    def __init__(
        self,
        units: int,
        hidden_units: int,
        activation: str = "gelu",
        gated: bool = False,
        use_bias: bool = True,
        dtype: DTypeLike = "float32",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        dense = functools.partial(Dense, use_bias=use_bias, flatten=False, dtype=dtype)
        with building(self), self._own_scope(is_ours=True):
            check_counts(units=units, hidden_units=hidden_units)
            self.gate_proj = dense(hidden_units, in_units=units) if gated else None
            self.up_proj = dense(hidden_units, in_units=units)
            self.activation = activation_named(activation)
            self.down_proj = dense(units, in_units=hidden_units)

    def forward(self, x: Any) -> Any:
        if self.gate_proj is None:
            return self.down_proj(self.activation(self.up_proj(x)))
        return self.down_proj(self.activation(self.gate_proj(x)) * self.up_proj(x))


class TransformerEncoderLayer(HybridBlock):
    """Self-attention and then a ``FeedForward``, each added to its input, on ``(batch, steps, units)``.

    Args:
        units, num_heads: as for ``MultiHeadAttention``.
        hidden_units: those of the feed-forward part; by default ``4 * units``.
        dropout: the rate for each part's output.
        attention_dropout: that for the attention weights; by default ``dropout``.
        activation, gated, use_bias: as for ``FeedForward``.
        norm: ``"layer"`` for ``LayerNorm``, or ``"rms"`` for ``RMSNorm``.
        norm_first: normalize each part's input, as GPT-2 does, or else each sum, as BERT does.
        epsilon: that of the normalizations.
        **attention: ``num_kv_heads``, ``head_units``, ``rotary`` and ``window`` of the attention.

    Shape:
        ``(batch, steps, units)``, which the result keeps.

    Examples:
        >>> layer = nn.TransformerEncoderLayer(16, num_heads=4)
        >>> layer.initialize()
        >>> layer(np.ones((2, 5, 16))).shape
        (2, 5, 16)
    """

    _is_causal = False

    def __init__(
        self,
        units: int,
        num_heads: int,
        hidden_units: int | None = None,
        *,
        dropout: float = 0.0,
        attention_dropout: float | None = None,
        activation: str = "gelu",
        gated: bool = False,
        use_bias: bool = True,
        norm: str = "layer",
        norm_first: bool = True,
        epsilon: float = 1e-5,
        prefix: str | None = None,
        params: Any = None,
        **attention: Any,
    ) -> None:
        super().__init__(prefix, params)
        self._norm_first = norm_first
        rate = dropout if attention_dropout is None else attention_dropout
        with building(self), self._own_scope(is_ours=True):
            for name in attention:
                check_choice("argument", name, ("num_kv_heads", "head_units", "rotary", "window"))
            kind = _NORMS[check_choice("norm", norm, _NORMS)]
            self._new_norm = functools.partial(kind, epsilon=epsilon, in_channels=units)
            self.attention_norm = self._new_norm()
            self.attention = MultiHeadAttention(
                units, num_heads, rate, use_bias, self._is_causal, in_units=units, **attention
            )
            self.feed_forward_norm = self._new_norm()
            hidden_units = 4 * units if hidden_units is None else hidden_units
            self.feed_forward = FeedForward(units, hidden_units, activation, gated, use_bias)
            self.dropout = Dropout(dropout) if dropout else None

    def _added(self, part: Block, norm: Block, x: Any, *args: Any, **kwargs: Any) -> Any:
        y = part(norm(x) if self._norm_first else x, *args, **kwargs)
        x = x + (y if self.dropout is None else self.dropout(y))
        return x if self._norm_first else norm(x)

    def forward(self, x: Any, mask: Any = None, valid_length: Any = None, bias: Any = None) -> Any:
        """The layer's output, in the shape of ``x``. The rest is as for ``MultiHeadAttention``."""
        limits = {"mask": mask, "valid_length": valid_length, "bias": bias}
        x = self._added(self.attention, self.attention_norm, x, **limits)
        return self._added(self.feed_forward, self.feed_forward_norm, x)


class TransformerDecoderLayer(TransformerEncoderLayer):
    """A ``TransformerEncoderLayer`` whose attention is causal, and which takes a ``KVCache``.

    Args:
        *args, **kwargs: as for ``TransformerEncoderLayer``.
        cross_attention: also attend to a ``memory``, between the two other parts.

    Shape:
        ``(batch, steps, units)``, which the result keeps. A memory is
        ``(batch, its own steps, features)``.

    Examples:
        >>> layer = nn.TransformerDecoderLayer(16, num_heads=4, cross_attention=True)
        >>> layer.initialize()
        >>> layer(np.ones((2, 5, 16)), memory=np.ones((2, 7, 16))).shape
        (2, 5, 16)
    """

    _is_causal = True

    def __init__(self, *args: Any, cross_attention: bool = False, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.cross_attention = None
        if cross_attention:
            own = self.attention
            heads: Any = {name: kwargs.get(name) for name in ("num_kv_heads", "head_units")}
            settings = own._units, own._num_heads, own._dropout, own.out_proj.bias is not None
            with self._own_scope(is_ours=True):
                self.cross_attention_norm = self._new_norm()
                self.cross_attention = MultiHeadAttention(*settings, **heads)

    def forward(  # type: ignore[override]
        self,
        x: Any,
        memory: Any = None,
        mask: Any = None,
        memory_mask: Any = None,
        bias: Any = None,
        cache: KVCache | None = None,
    ) -> Any:
        """The layer's output, in the shape of ``x``.

        Args:
            memory: the encoder's output, ``(batch, its steps, its features)``.
            memory_mask: the mask of the attention to that.
            mask, bias, cache: those of the self-attention.
        """
        has_cross = self.cross_attention is not None
        if has_cross != (memory is not None) or (memory is None and memory_mask is not None):
            raise MXNetValueError(
                "a memory goes with cross_attention=True, and with nothing else.",
                got=f"cross_attention={has_cross}, and {'no' if memory is None else 'a'} memory",
            )
        x = self._added(self.attention, self.attention_norm, x, mask=mask, bias=bias, cache=cache)
        if self.cross_attention is not None:
            x = self._added(
                self.cross_attention, self.cross_attention_norm, x, memory, mask=memory_mask
            )
        return self._added(self.feed_forward, self.feed_forward_norm, x)
