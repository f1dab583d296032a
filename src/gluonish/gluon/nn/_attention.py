"""Attention layers."""

from __future__ import annotations

from typing import Any

from gluonish._core.ir.array_type import DTypeLike
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops.nn.attention import attention
from gluonish._ops.nn.checks import check_groups
from gluonish._ops.nn.dropping import check_rate
from gluonish.gluon.block import HybridBlock
from gluonish.gluon.nn._common import building, check_counts
from gluonish.gluon.nn.basic_layers import Dense

__all__ = ["MultiHeadAttention"]


class MultiHeadAttention(HybridBlock):
    """Scaled dot-product attention with several heads, over ``(batch, steps, features)``.

    Its children ``query_proj``, ``key_proj``, ``value_proj`` and ``out_proj`` are ``Dense`` layers.

    Args:
        units: the number of outputs, which the heads share equally.
        dropout: the rate at which attention weights are dropped in training.
        causal: let each query see only the keys up to its own step. The last query's step is the
            last key's, so new tokens see all of a cache of earlier keys.
        in_units: the features of queries, keys and values alike; 0 takes each from the first batch.
    """

    def __init__(
        self,
        units: int,
        num_heads: int,
        dropout: float = 0.0,
        use_bias: bool = True,
        causal: bool = False,
        dtype: DTypeLike = "float32",
        weight_initializer: Any = None,
        bias_initializer: Any = "zeros",
        in_units: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)

        def projection(inputs: int) -> Dense:
            initializers = (weight_initializer, bias_initializer)
            with self._own_scope(is_ours=True):
                return Dense(units, None, use_bias, False, dtype, *initializers, inputs)

        with building(self):
            check_counts(units=units, num_heads=num_heads)
            check_groups("num_heads", int(num_heads), units, "units")
            self._units, self._num_heads = units, num_heads
            self._dropout, self._causal = check_rate(dropout), causal
            self.query_proj = projection(in_units)
            self.key_proj = projection(in_units)
            self.value_proj = projection(in_units)
            self.out_proj = projection(units)

    def forward(
        self,
        query: Any,
        key: Any = None,
        value: Any = None,
        mask: Any = None,
        valid_length: Any = None,
    ) -> Any:
        """Attend from ``query`` to ``key``, by default itself, and mix ``value``, by default the keys.

        Args:
            mask: true or positive where a query may see a key. A mask of numbers that has a
                negative one, or only zeros, is added to the scores: 0 shows a key, and -inf hides
                it. Its shape is ``(queries, keys)``, ``(batch, queries, keys)`` or
                ``(batch, heads, queries, keys)``; any size may be 1.
            valid_length: how many of the first keys are real: ``(batch,)`` or ``(batch, queries)``.
        """
        key = query if key is None else key
        mixed = invoke(
            attention,
            self.query_proj(query),
            self.key_proj(key),
            self.value_proj(key if value is None else value),
            mask,
            valid_length,
            num_heads=self._num_heads,
            causal=self._causal,
            dropout=self._dropout,
        )
        return self.out_proj(mixed)

    def __repr__(self) -> str:
        settings = f"num_heads={self._num_heads}, dropout={self._dropout}, causal={self._causal}"
        inputs = self.query_proj.weight.shape[1] or None
        return f"{type(self).__name__}({inputs} -> {self._units}, {settings})"
