"""Counting tokens."""

from __future__ import annotations

import collections
import re

__all__ = ["count_tokens_from_str"]


def count_tokens_from_str(
    source_str: str,
    token_delim: str = " ",
    seq_delim: str = "\n",
    to_lower: bool = False,
    counter_to_update: collections.Counter[str] | None = None,
) -> collections.Counter[str]:
    """Count the tokens of a text.

    Args:
        token_delim, seq_delim: regular expressions for what lies between tokens and between lines.
        to_lower: count the tokens in lower case.
        counter_to_update: a counter to add to, in place of a new one.

    Returns:
        That counter.
    """
    tokens = filter(None, re.split(f"{token_delim}|{seq_delim}", source_str))
    counter = collections.Counter() if counter_to_update is None else counter_to_update
    counter.update(map(str.lower, tokens) if to_lower else tokens)
    return counter
