"""Text datasets for language models."""

from __future__ import annotations

import array
import collections
import itertools
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from gluonish._core.base.errors import check_choice
from gluonish._core.base.files import PathLike, data_dir
from gluonish._core.runtime.device import CPU
from gluonish._core.tracing.array import adopt
from gluonish._formats.text import prose
from gluonish.gluon import _corpora
from gluonish.gluon._vocabulary import Vocabulary
from gluonish.gluon.data.dataset import _DownloadedDataset
from gluonish.io._base import positive

__all__ = ["WikiText2", "WikiText103"]

_END = "<eos>"
_FILES = {"train": "train", "validation": "valid", "test": "test"}


def _numbered(lines: Iterable[tuple[int, str]]) -> tuple[list[str], np.ndarray]:
    """The distinct words, and the text as their positions from 1 on, with 0 after each line."""
    positions: dict[str, int] = collections.defaultdict(itertools.count(1).__next__)
    stream = array.array("i")
    for _, line in lines:
        stream.extend(map(positions.__getitem__, line.split()))
        stream.append(0)
    return list(positions), np.frombuffer(stream, np.int32)


class _WikiText(_DownloadedDataset):
    _name: str

    def __init__(
        self,
        root: PathLike | None = None,
        segment: str = "train",
        vocab: Vocabulary | None = None,
        seq_len: int = 35,
    ) -> None:
        self._segment = check_choice("segment", segment, _FILES)
        self._vocab, self._seq_len = vocab, positive("seq_len", seq_len)
        super().__init__(data_dir() / "datasets" / self._name if root is None else root, None)

    def _get_data(self) -> None:
        folder, name = Path(self._root), f"wiki.{_FILES[self._segment]}.tokens"
        with _corpora.opened(
            folder, name, f"{self._name}-v1.zip", f"gluon/dataset/{self._name}"
        ) as file:
            words, stream = _numbered(prose(file, folder / name))
        counts = np.bincount(stream)[1:].tolist()
        self._counter = collections.Counter(dict(zip(words, counts, strict=True)))
        self._vocab = self._vocab or Vocabulary(self._counter, reserved_tokens=[_END])
        ids = np.array(self._vocab.to_indices([_END, *words]), np.int32)[stream]
        count = max(len(ids) - 1, 0) // self._seq_len * self._seq_len
        self._data, self._label = (
            adopt(ids[start : start + count].reshape(-1, self._seq_len).copy(), CPU)
            for start in (0, 1)
        )

    @property
    def vocabulary(self) -> Vocabulary | None:
        """What gave the words their numbers."""
        return self._vocab

    @property
    def frequencies(self) -> collections.Counter[str]:
        """How often each word occurs in this segment."""
        return self._counter


class WikiText2(_WikiText):
    """Wikipedia's articles as Merity, Xiong, Bradbury and Socher chose them (CC BY-SA).

    A sample is two int32 vectors: ``seq_len`` words, and the word after each. ``<eos>`` ends each line.

    Args:
        root: the folder of ``wiki.train.tokens`` and its kin, or of ``wikitext-2-v1.zip``; by
            default ``datasets/wikitext-2`` under ``MXNET_HOME``.
        segment: ``"train"``, ``"validation"`` or ``"test"``.
        vocab: the words' numbers; by default made from this segment.
    """

    _name = "wikitext-2"


class WikiText103(_WikiText):
    """Like ``WikiText2``, with 50 times as much to train on, and ``wikitext-103`` in its paths."""

    _name = "wikitext-103"
