"""Sentences as numbers, and in batches of like lengths."""

from __future__ import annotations

import bisect
import collections
import itertools
import random
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from gluonish import ndarray as nd
from gluonish._core.base.errors import MXNetAssertionError, MXNetValueError
from gluonish._core.ir.array_type import DTypeLike
from gluonish.io import DataBatch, DataDesc, DataIter

__all__ = ["BucketSentenceIter", "encode_sentences"]


def encode_sentences(
    sentences: Iterable[Iterable[Any]],
    vocab: dict[Any, int] | None = None,
    invalid_label: int = -1,
    invalid_key: Any = "\n",
    start_label: int = 0,
    unknown_token: Any = None,
) -> tuple[list[list[int]], dict[Any, int]]:
    """Each sentence as a list of labels, and the vocabulary.

    Args:
        sentences: lists of tokens.
        vocab: the label of each token. Without it, tokens are numbered as they appear.
        invalid_label, invalid_key: the label of padding, and its token in a new vocabulary.
        start_label: where new labels start.
        unknown_token: stands for the tokens that ``vocab`` lacks, and joins it if need be.
            Without it, such a token is an error.
    """
    known = {invalid_key: invalid_label} if vocab is None else vocab
    taken = {invalid_label, *known.values()}
    free = itertools.filterfalse(taken.__contains__, itertools.count(start_label))

    def label_of(token: Any) -> int:
        if vocab is not None and token not in known:
            if not unknown_token:
                problem = f"the vocabulary lacks {token!r}."
                raise MXNetAssertionError(problem, fix="pass an unknown_token")
            token = unknown_token
        if token not in known:
            known[token] = next(free)
        return known[token]

    return [[label_of(token) for token in sentence] for sentence in sentences], known


class BucketSentenceIter(DataIter):
    """Shuffled batches for a language model, in which the label of each token is the next one.

    A sentence is padded to the shortest bucket that holds it, and dropped if none does. So is what
    does not fill a bucket's last batch.

    Args:
        sentences: lists of labels, as from ``encode_sentences``.
        batch_size: the number of sentences in a batch.
        buckets: their lengths; by default, each length that can fill a batch.
        invalid_label: the padding, and the label of the last token.
        data_name, label_name: the names of the variables that the batches feed.
        dtype: that of the batches.
        layout: ``"NT"`` for a sentence in each row, or ``"TN"`` for one in each column.
    """

    def __init__(
        self,
        sentences: Sequence[Sequence[int]],
        batch_size: int,
        buckets: Sequence[int] | None = None,
        invalid_label: int = -1,
        data_name: str = "data",
        label_name: str = "softmax_label",
        dtype: DTypeLike = "float32",
        layout: str = "NT",
    ) -> None:
        super().__init__(batch_size)
        self.data_name, self.label_name, self.dtype = data_name, label_name, dtype
        self.invalid_label, self.layout, self.major_axis = invalid_label, layout, layout.find("N")
        if self.major_axis not in (0, 1):
            raise MXNetValueError("unknown layout.", expected="'NT' or 'TN'", got=repr(layout))
        if not buckets:
            counts = collections.Counter(map(len, sentences))
            buckets = [length for length, count in counts.items() if count >= batch_size]
        members = _by_bucket(sentences, sorted(buckets))
        if not members:
            raise MXNetValueError(
                "no bucket holds any sentence.", fix="pass buckets, or a smaller batch_size"
            )
        self.buckets = sorted(members)
        self.data = [self._padded(members[length], length) for length in self.buckets]
        self.default_bucket_key = self.buckets[-1]
        self.provide_data, self.provide_label = self._described(self.default_bucket_key)
        self.idx = [
            (i, start)
            for i, rows in enumerate(self.data)
            for start in range(0, len(rows) - batch_size + 1, batch_size)
        ]
        self.reset()

    def _padded(self, sentences: list[Sequence[int]], length: int) -> np.ndarray:
        rows = np.full((len(sentences), length), self.invalid_label, self.dtype)
        for row, sentence in zip(rows, sentences, strict=True):
            row[: len(sentence)] = sentence
        return rows

    def _described(self, length: int) -> tuple[list[DataDesc], list[DataDesc]]:
        shape = (length, self.batch_size) if self.major_axis else (self.batch_size, length)
        return (
            [DataDesc(self.data_name, shape, layout=self.layout)],
            [DataDesc(self.label_name, shape, layout=self.layout)],
        )

    def reset(self) -> None:
        """Start the next epoch. Python's ``random`` orders the batches, and NumPy's the sentences."""
        self.curr_idx = 0
        random.shuffle(self.idx)
        self.nddata, self.ndlabel = [], []
        for rows in self.data:
            np.random.shuffle(rows)
            labels = np.full_like(rows, self.invalid_label)
            labels[:, :-1] = rows[:, 1:]
            self.nddata.append(nd.array(rows, dtype=self.dtype))
            self.ndlabel.append(nd.array(labels, dtype=self.dtype))

    def next(self) -> DataBatch:
        """The next batch, whose ``bucket_key`` is its length."""
        if self.curr_idx == len(self.idx):
            raise StopIteration
        bucket, start = self.idx[self.curr_idx]
        self.curr_idx += 1
        parts = [x[bucket][start : start + self.batch_size] for x in (self.nddata, self.ndlabel)]
        data, label = ([x.T if self.major_axis else x] for x in parts)
        length = self.buckets[bucket]
        return DataBatch(data, label, 0, None, length, *self._described(length))


def _by_bucket(
    sentences: Sequence[Sequence[int]], buckets: list[int]
) -> dict[int, list[Sequence[int]]]:
    """The sentences of each bucket that has any."""
    members, discarded = collections.defaultdict(list), 0
    for sentence in sentences:
        if (i := bisect.bisect_left(buckets, len(sentence))) < len(buckets):
            members[buckets[i]].append(sentence)
        else:
            discarded += 1
    print(f"WARNING: discarded {discarded} sentences longer than the largest bucket.")
    return members
