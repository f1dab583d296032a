"""``contrib.text.vocab.Vocabulary``, which lies here because Gluon's text datasets make one."""

from __future__ import annotations

import collections
import numbers
from collections.abc import Hashable, Sequence
from typing import Any

from gluonish._core.base.errors import MXNetAssertionError, MXNetValueError
from gluonish._core.base.pickling import versioned

UNKNOWN_INDEX = 0


@versioned
class Vocabulary:
    """Numbers for tokens: 0 for the unknown one, then the reserved ones, then the rest by frequency.

    Tokens of one frequency are in sorted order.

    Args:
        counter: how often each token occurs. Tokens are strings, or other things that can be sorted.
        most_freq_count: the most tokens to take from it.
        min_freq: the least frequency of a token that is taken.
        unknown_token: what stands for every token that has no number.
        reserved_tokens: those that always have one, such as padding.
    """

    __module__ = "gluonish.contrib.text.vocab"

    def __init__(
        self,
        counter: collections.Counter[Any] | None = None,
        most_freq_count: int | None = None,
        min_freq: int = 1,
        unknown_token: Hashable = "<unk>",
        reserved_tokens: Sequence[Hashable] | None = None,
    ) -> None:
        if min_freq <= 0:
            raise MXNetAssertionError("bad min_freq.", expected="1 or more", got=min_freq)
        if not isinstance(counter, collections.Counter | None):
            raise MXNetAssertionError(
                "bad counter.", expected="a collections.Counter", got=type(counter).__name__
            )
        special = [unknown_token, *(reserved_tokens or ())]
        if len(taken := set(special)) < len(special):
            raise MXNetAssertionError(
                "reserved_tokens must differ from each other and from unknown_token.", got=special
            )
        counts = counter or collections.Counter()
        frequent = sorted(x for x, count in counts.items() if count >= min_freq and x not in taken)
        frequent.sort(key=counts.__getitem__, reverse=True)
        if most_freq_count is not None and most_freq_count >= 0:
            del frequent[most_freq_count:]
        self._unknown_token = unknown_token
        self._reserved_tokens = None if reserved_tokens is None else reserved_tokens[:]
        self._idx_to_token: list[Any] = special + frequent
        self._token_to_idx = {token: i for i, token in enumerate(self._idx_to_token)}

    def __len__(self) -> int:
        return len(self._idx_to_token)

    @property
    def token_to_idx(self) -> dict[Any, int]:
        """The number of each token."""
        return self._token_to_idx

    @property
    def idx_to_token(self) -> list[Any]:
        """The tokens, in the order of their numbers."""
        return self._idx_to_token

    @property
    def unknown_token(self) -> Any:
        """The token with the number 0."""
        return self._unknown_token

    @property
    def reserved_tokens(self) -> Sequence[Any] | None:
        """The tokens that were reserved."""
        return self._reserved_tokens

    def to_indices(self, tokens: Any) -> Any:
        """The number of a token, or a list of them for a list; 0 for one that is unknown."""
        find = self._token_to_idx.get
        if isinstance(tokens, list):
            return [find(token, UNKNOWN_INDEX) for token in tokens]
        return find(tokens, UNKNOWN_INDEX)

    def to_tokens(self, indices: int | list[int]) -> Any:
        """The token with a number, or a list of them for a list."""
        if isinstance(indices, list):
            return [self._token(index) for index in indices]
        return self._token(indices)

    def _token(self, index: Any) -> Any:
        count = len(self._idx_to_token)
        if not (isinstance(index, numbers.Integral) and -count <= int(index) < count):
            raise MXNetValueError(
                "no token has this number.", expected=f"an integer below {count}", got=repr(index)
            )
        return self._idx_to_token[index]
