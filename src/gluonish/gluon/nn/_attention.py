"""The attention layer, and its cache of keys and values."""

from __future__ import annotations

import numbers
from collections.abc import Sequence
from typing import Any

import numpy as onp

from gluonish import numpy as np
from gluonish._arrays.base import zeros_now
from gluonish._core.base.errors import MXNetValueError
from gluonish._core.base.pickling import versioned
from gluonish._core.ir.array_type import DTypeLike, as_dtype
from gluonish._core.tracing.array import default_kind
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops.nn import decoding
from gluonish._ops.nn.attention import attention
from gluonish._ops.nn.checks import check_groups
from gluonish._ops.nn.dropping import check_rate
from gluonish.gluon.block import Block, HybridBlock
from gluonish.gluon.nn._common import building, check_counts
from gluonish.gluon.nn.basic_layers import Dense


class MultiHeadAttention(HybridBlock):
    """Scaled dot-product attention with several heads, over ``(batch, steps, features)``.

    Its children ``query_proj``, ``key_proj``, ``value_proj`` and ``out_proj`` are ``Dense`` layers.
    Its memory is linear in the number of steps, also in training.

    Each head computes ``softmax(q @ k.T / sqrt(head_units)) @ v``, and ``out_proj`` mixes the heads.
    ``forward`` takes the masks.

    Args:
        units: the number of outputs.
        num_heads: how many heads the queries have.
        dropout: the rate at which attention weights are dropped in training.
        causal: let each query see only the keys up to its own step. The last query's step is the last
            key's.
        in_units: the features of queries, keys and values alike; 0 takes each from the first batch.
        num_kv_heads: fewer heads for keys and values, each shared by a group of the queries' heads.
        head_units: the features of a head; by default the heads share ``units`` equally.
        rotary: for rotary positions, the base of their frequencies, such as 10000, or the frequencies
            themselves. Of ``n``, number ``i`` turns a head's features ``i`` and ``i + n``.
        window: let each query see only the keys that are fewer than so many steps from its own.

    Shape:
        Queries ``(batch, queries, features)``, and keys and values ``(batch, keys, features)``, to
        ``(batch, queries, units)``.

    Examples:
        >>> layer = nn.MultiHeadAttention(16, num_heads=4)
        >>> layer.initialize()
        >>> layer(np.ones((2, 5, 8)), np.ones((2, 7, 8)), valid_length=np.array([7, 3])).shape
        (2, 5, 16)
    """

    # For older pickles.
    _frequencies: tuple[float, ...] | None = None
    _window: int | None = None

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
        *,
        num_kv_heads: int | None = None,
        head_units: int | None = None,
        rotary: float | Sequence[float] | None = None,
        window: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)

        def projection(outputs: int, inputs: int) -> Dense:
            initializers = (weight_initializer, bias_initializer)
            with self._own_scope(is_ours=True):
                return Dense(outputs, None, use_bias, False, dtype, *initializers, inputs)

        with building(self):
            optional = {"num_kv_heads": num_kv_heads, "head_units": head_units, "window": window}
            check_counts(units=units, num_heads=num_heads)
            check_counts(**{name: x for name, x in optional.items() if x is not None})
            if head_units is None:
                check_groups("num_heads", int(num_heads), units, "units")
            depth, shared = head_units or units // num_heads, num_kv_heads or num_heads
            check_groups("num_kv_heads", int(shared), num_heads, "heads")
            self._units, self._num_heads = units, num_heads
            self._dropout, self._causal, self._window = check_rate(dropout), causal, window
            self._frequencies = None if rotary is None else _checked_frequencies(rotary, depth)
            self.query_proj = projection(num_heads * depth, in_units)
            self.key_proj = projection(shared * depth, in_units)
            self.value_proj = projection(shared * depth, in_units)
            self.out_proj = projection(units, num_heads * depth)

    def forward(
        self,
        query: Any,
        key: Any = None,
        value: Any = None,
        mask: Any = None,
        valid_length: Any = None,
        *,
        bias: Any = None,
        cache: KVCache | None = None,
    ) -> Any:
        """Attend from ``query`` to ``key``, by default itself, and mix ``value``, by default the keys.

        Args:
            mask: true or positive where a query may see a key. A mask of numbers that has a
                negative one, or only zeros, is added to the scores: 0 shows a key, and -inf hides
                it. Its shape is ``(queries, keys)``, ``(batch, queries, keys)`` or
                ``(batch, heads, queries, keys)``; any size may be 1.
            valid_length: how many of the first keys are real: ``(batch,)`` or ``(batch, queries)``.
            bias: added to the scores, whatever its signs. It broadcasts to their four axes.
            cache: holds the earlier steps, and is given these. The keys are then its whole capacity.

        Returns:
            An array of shape ``(batch, queries, units)``.
        """
        key = query if key is None else key
        q, k = self.query_proj(query), self.key_proj(key)
        v, past = self.value_proj(key if value is None else value), None
        if cache is not None:
            past = cache._reserve(self, q, k)
        if self._frequencies is not None:
            q, k = self._rotated(q, k, past)
        if cache is not None:
            k, v = cache._append(self, k, v, past)
        mixed = invoke(
            attention,
            *(q, k, v, mask, valid_length, bias, past),
            num_heads=self._num_heads,
            causal=self._causal,
            window=self._window,
            dropout=self._dropout,
        )
        return self.out_proj(mixed)

    def _rotated(self, q: Any, k: Any, past: Any) -> list[Any]:
        first, depth = past, self.query_proj._units // self._num_heads
        if q.ndim == k.ndim == 3 and q.shape[1] != k.shape[1]:
            first = np.full(q.shape[:1], k.shape[1] - q.shape[1], "int32", device=q.device)
        parts = (q, first, self._num_heads), (k, past, self.key_proj._units // depth)
        return [
            invoke(decoding.rotary, x, start, num_heads=heads, frequencies=self._frequencies)
            for x, start, heads in parts
        ]

    def __repr__(self) -> str:
        settings = f"num_heads={self._num_heads}, dropout={self._dropout}, causal={self._causal}"
        inputs = (
            next(x for x in self.query_proj._reg_params.values() if len(x.shape) == 2).shape[1]
            or None
        )
        return f"{type(self).__name__}({inputs} -> {self._units}, {settings})"


def rotary_frequencies(base: float, features: int) -> onp.ndarray:
    """``base ** (-2i / features)``, rounded at each step as published models have it."""
    exponents = onp.arange(0, features - 1, 2, dtype="float32") / onp.float32(features)
    return 1 / (float(base) ** exponents.astype("float64")).astype("float32")


def _checked_frequencies(rotary: Any, depth: int) -> tuple[float, ...]:
    is_base = isinstance(rotary, numbers.Real) and float(rotary) > 1
    found = rotary_frequencies(rotary, depth) if is_base else onp.asarray(rotary)
    if found.ndim != 1 or found.dtype.kind not in "fi" or not 0 < 2 * len(found) <= depth:
        expected = f"a base such as 10000, or 1 to {depth // 2} frequencies"
        raise MXNetValueError("bad rotary.", expected=expected, got=repr(rotary))
    return tuple(map(float, found))


@versioned
class KVCache(dict[MultiHeadAttention, tuple[Any, Any, Any]]):
    """The keys and values of earlier steps, for each causal attention layer of a network.

    A layer that is called with ``cache=`` adds its steps in place, also in a hybridized block.
    Each row has a length of its own. Make one with ``KVCache.of``.

    Examples:
        >>> layer = nn.MultiHeadAttention(8, num_heads=2, causal=True)
        >>> layer.initialize()
        >>> x = np.random.normal(size=(1, 4, 8))
        >>> cache = nn.KVCache.of(layer, 1, 4)
        >>> start = layer(x[:, :3], cache=cache)
        >>> print(np.allclose(layer(x[:, 3:], cache=cache), layer(x)[:, 3:], atol=1e-6))
        True
    """

    _appends = 0

    @classmethod
    def of(cls, net: Block, batch_size: int, capacity: int) -> KVCache:
        """An empty cache.

        Args:
            net: an initialized network with causal ``MultiHeadAttention`` layers.
            batch_size: its number of rows.
            capacity: the most steps that a row will hold.

        Returns:
            The cache, on the layers' device and in their dtype.
        """
        check_counts(batch_size=batch_size, capacity=capacity)
        cache, kind = cls(), default_kind()
        for path, layer in net._walk():
            if isinstance(layer, MultiHeadAttention) and layer._causal:
                if layer in cache:
                    raise MXNetValueError(f"{path} is shared, so its uses would share one cache.")
                weight = layer.key_proj._float_parameter
                shape = batch_size, capacity, layer.key_proj._units
                device, dtype = weight.list_device()[0], as_dtype(weight.dtype)
                keys, values = (zeros_now(kind, shape, dtype, device) for _ in range(2))
                cache[layer] = keys, values, zeros_now(kind, shape[:1], onp.dtype("int32"), device)
        if not cache:
            raise MXNetValueError(f"{type(net).__name__} has no causal MultiHeadAttention.")
        return cache

    @property
    def lengths(self) -> Any:
        """How many steps each row holds: int32 of shape ``(batch,)``."""
        return next(iter(self.values()))[2].copy()

    def truncate(self, lengths: Any) -> None:
        """Forget all after so many steps of each row, such as the padding at the end of a prompt."""
        kept = np.clip(np.array(lengths, "int32", device=(own := self.lengths).device), 0, None)
        kept = np.minimum(kept, own)
        for *_, length in self.values():
            length[...] = kept

    def select(self, rows: Any) -> KVCache:
        """A new cache of the rows at these positions, which may repeat, as beams do."""
        rows = np.array(rows, "int32", device=self.lengths.device)
        return KVCache((layer, tuple([x[rows] for x in own])) for layer, own in self.items())

    def _reserve(self, layer: MultiHeadAttention, q: Any, k: Any) -> Any:
        """Count the steps of these keys in, and give the position of each row's first."""
        if layer not in self:
            fix = "make the cache with KVCache.of(net, ...), and pass it to causal layers alone"
            raise MXNetValueError("this layer is not in the cache.", fix=fix)
        keys, _, length = self[layer]
        if k.ndim != 3 or not q.shape[:2] == k.shape[:2] == (len(keys), k.shape[1]):
            raise MXNetValueError(
                "the input does not fit the cache.",
                expected=f"{len(keys)} rows, and the new steps alone as queries and as keys",
                got=f"(batch, steps) of {q.shape[:2]} and {k.shape[:2]}",
            )
        start, end = invoke(decoding.reserve, length, k.shape[1], keys.shape[1])
        length._assign(end)
        return start

    def _append(self, layer: MultiHeadAttention, k: Any, v: Any, start: Any) -> list[Any]:
        self._appends += 1
        for whole, new in zip(self[layer], (k, v), strict=False):
            whole._assign(invoke(decoding.append, whole, new, start), whole=False)
        return [x if x.dtype == k.dtype else x.astype(k.dtype) for x in self[layer][:2]]

    def __repr__(self) -> str:
        rows, capacity, _ = next(iter(self.values()))[0].shape
        return f"KVCache({len(self)} layers, batch_size={rows}, capacity={capacity})"
