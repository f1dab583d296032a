"""The base of models that predict the next token, and so can generate."""

from __future__ import annotations

import numbers
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as onp

from gluonish import numpy as np
from gluonish._core.base.errors import MXNetValueError, UnsupportedError
from gluonish._core.base.state import scope, thread
from gluonish._core.tracing import nests
from gluonish._core.tracing.array import adopt
from gluonish.gluon import _generation
from gluonish.gluon.block import HybridBlock
from gluonish.gluon.nn._attention import KVCache
from gluonish.gluon.nn._common import check_counts

_GRAIN = 64  # of a cache's capacity, so that like prompts share their programs


class LanguageModel(HybridBlock):
    """The base of causal language models. A subclass defines ``features`` and ``logits``.

    Attributes:
        eos_token_id: the token that ends a text, or a list of them.
        max_length: the most tokens that it can take, if there is a limit.

    Shape:
        Tokens ``(batch, steps)`` to logits ``(batch, steps, vocabulary)``.

    Examples:
        >>> class Counter(nn.LanguageModel):
        ...     def features(self, input_ids, positions, mask, cache):
        ...         return npx.one_hot(input_ids + 1, 10)
        ...
        ...     def logits(self, features):
        ...         return features
        >>> print(Counter()(np.array([[3, 7]])).argmax(2))
        [[4 8]]
    """

    eos_token_id: int | Sequence[int] = ()
    max_length: int | None = None

    def features(self, input_ids: Any, positions: Any, mask: Any, cache: KVCache | None) -> Any:
        """The last layer's output, ``(batch, steps, units)``.

        Args:
            input_ids: the tokens, ``(batch, steps)``.
            positions: where each stands in its text; it broadcasts to that shape.
            mask, cache: to be passed on to each layer. Either may be None.
        """
        raise UnsupportedError("a LanguageModel must define features(self, input_ids, ...).")

    def logits(self, features: Any) -> Any:
        """The score of each token of the vocabulary, from ``features`` on the last axis."""
        raise UnsupportedError("a LanguageModel must define logits(self, features).")

    def forward(
        self,
        input_ids: Any,
        attention_mask: Any = None,
        *,
        cache: KVCache | None = None,
        step: Any = None,
        **context: Any,
    ) -> Any:
        """The logits of the token after each one: ``(batch, steps, vocabulary)``.

        Args:
            input_ids: the tokens, ``(batch, steps)``.
            attention_mask: in that shape, 0 for padding, which may be at either end.
            cache: holds the earlier tokens, and is given these.
            step: for each row, the one step whose logits are wanted, as ``(batch, vocabulary)``.
            **context: further arguments of ``features``, such as an encoder's output.
        """
        mask = padding_mask(input_ids, attention_mask)
        if mask is not None and cache is not None:
            fix = "pad at the end, and then call cache.truncate(lengths)"
            raise MXNetValueError("a cache takes no attention_mask.", fix=fix)
        positions = steps_of(input_ids)
        if cache is not None:
            positions = positions + cache.lengths[:, None]
        elif mask is not None:  # a text starts after any padding
            positions = np.maximum(
                positions - np.argmax(mask.astype("int32"), 2).astype("int32"), 0
            )
        appends = 0 if cache is None else cache._appends
        x = self.features(input_ids, positions, mask, cache, **context)
        # A layer that is hybridized by itself runs no Python, and so is not counted.
        is_counted = thread.state.capture or not any(layer._active for layer in cache or ())
        if cache is not None and is_counted and cache._appends - appends != len(cache):
            raise MXNetValueError(
                "each causal attention layer must get the cache once.",
                got=f"{cache._appends - appends} uses of it by {len(cache)} layers",
                fix="pass cache=cache to each layer in features",
            )
        if step is not None:
            x = x[np.arange(x.shape[0], dtype="int32", device=x.device), step]
        return self.logits(x)

    def generate(
        self,
        prompts: Any,
        max_new_tokens: int,
        *,
        attention_mask: Any = None,
        temperature: float | None = None,
        top_k: int | None = None,
        top_p: float | None = None,
        num_beams: int = 1,
        length_penalty: float = 1.0,
        eos_token_id: int | Sequence[int] | None = None,
        **context: Any,
    ) -> list[Any]:
        """Continue texts: greedily, unless it is told how to sample or given beams.

        Args:
            prompts: one list of tokens, a list of such lists of any lengths, or an array of them.
            max_new_tokens: the most that are added to each.
            attention_mask: 0 for the padding in an array of prompts.
            temperature: sample from the logits divided by this. 0 is greedy.
            top_k: sample among so many of the likeliest tokens.
            top_p: sample among the fewest of the likeliest whose probabilities add up to this.
            num_beams: search with so many beams, which does not go with sampling.
            length_penalty: a beam's score is its log-probability over its length to this power.
            eos_token_id: the tokens that end a text, in the place of the model's.
            **context: arrays with a row for each prompt, which are passed to ``features``.

        Returns:
            The new tokens, with the one that ended the text: a list for one prompt, else a list of lists.
        """
        check_counts(num_beams=num_beams)
        choice = _generation.Choice(temperature, top_k, top_p)
        text = _Texts(self, prompts, attention_mask, max_new_tokens, eos_token_id, context)
        if num_beams > 1:
            if not choice.is_greedy:
                raise MXNetValueError("beam search does not sample.", fix="pass num_beams=1")
            rows = _generation.beam_search(text, num_beams, length_penalty)
        elif length_penalty != 1:
            raise MXNetValueError("length_penalty is for beam search.", fix="pass num_beams too")
        else:
            steps = list(_generation.chosen(text, choice))
            rows = [[x[i] for x in steps if x[i] is not None] for i in range(text.rows)]
        return rows if text.is_batch else rows[0]

    def stream(
        self,
        prompts: Any,
        max_new_tokens: int,
        *,
        attention_mask: Any = None,
        temperature: float | None = None,
        top_k: int | None = None,
        top_p: float | None = None,
        eos_token_id: int | Sequence[int] | None = None,
        **context: Any,
    ) -> Iterator[Any]:
        """Like ``generate`` without beams, but each token is computed when it is asked for.

        Returns:
            An iterator of tokens for one prompt. For several, each item is a list with a token for
            each text, or None for one that has ended.
        """
        choice = _generation.Choice(temperature, top_k, top_p)
        text = _Texts(self, prompts, attention_mask, max_new_tokens, eos_token_id, context)
        steps = _generation.chosen(text, choice)
        return steps if text.is_batch else (token for (token,) in steps)

    def _check_it_generates(self) -> None:
        """Raise if what ``logits`` gives are not the scores of tokens."""


def padding_mask(input_ids: Any, attention_mask: Any) -> Any:
    """A tokenizer's mask, which may be None, as attention takes it."""
    if input_ids.ndim != 2:
        got = f"shape {input_ids.shape}"
        raise MXNetValueError("bad input_ids.", expected="shape (batch, steps)", got=got)
    if attention_mask is None:
        return None
    if attention_mask.shape != input_ids.shape:
        got = f"shape {attention_mask.shape}"
        raise MXNetValueError("bad attention_mask.", expected=f"shape {input_ids.shape}", got=got)
    return np.expand_dims(attention_mask, 1).astype(bool)


def steps_of(input_ids: Any) -> Any:
    """0, 1, 2 and so on, as int32 of shape ``(1, steps)``."""
    return np.arange(input_ids.shape[1], dtype="int32", device=input_ids.device)[None]


class _Texts:
    """The texts that a model is continuing; see ``_generation.Texts``."""

    def __init__(
        self, model: LanguageModel, prompts: Any, mask: Any, limit: int, ends: Any, context: Any
    ) -> None:
        model._check_it_generates()
        check_counts(0, max_new_tokens=limit)
        self._prompts, self.is_batch = _generation.rows_of(prompts, mask)
        self.rows, self.limit = len(self._prompts), limit
        ends = model.eos_token_id if ends is None else ends
        self.ends = {ends} if isinstance(ends, numbers.Integral) else set(map(int, ends))
        self._longest = max(map(len, self._prompts))
        if model.max_length is not None and self._longest + limit > model.max_length:
            raise MXNetValueError(
                f"{type(model).__name__} takes at most {model.max_length} tokens.",
                got=f"a prompt of {self._longest}, and max_new_tokens={limit}",
            )
        self._model, self._context = model, context
        self._cache = KVCache.of(model, self.rows, -(-(self._longest + limit) // _GRAIN) * _GRAIN)
        self._device = self._cache.lengths.device

    def begin(self) -> onp.ndarray:
        lengths = onp.array(list(map(len, self._prompts)), "int32")
        tokens = onp.zeros((self.rows, self._longest), "int32")
        for row, prompt in zip(tokens, self._prompts, strict=True):
            row[: len(prompt)] = prompt
        logits = self._logits(tokens, step=adopt(lengths - 1, self._device))
        if lengths.min() < self._longest:
            self._cache.truncate(lengths)
        return logits

    def extend(self, tokens: onp.ndarray, sources: onp.ndarray | None = None) -> onp.ndarray:
        if sources is not None:
            rows = adopt(sources, self._device)
            self._cache = self._cache.select(rows)
            self._context = nests.map_arrays(lambda x: x[rows], self._context)
        return self._logits(tokens.astype("int32")[:, None])[:, 0]

    def _logits(self, tokens: onp.ndarray, **options: Any) -> onp.ndarray:
        with scope(recording=False, training=False):
            ids = adopt(tokens, self._device)
            logits = self._model(ids, cache=self._cache, **options, **self._context)
        return logits._host().astype("float32", copy=False)
