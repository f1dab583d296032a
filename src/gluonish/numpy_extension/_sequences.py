"""Functions on batches of padded sequences: the classic ones, under ``npx``'s names."""

from __future__ import annotations

from gluonish.ndarray._sequences import (
    SequenceLast as sequence_last,
    SequenceMask as sequence_mask,
    SequenceReverse as sequence_reverse,
)

__all__ = ["sequence_last", "sequence_mask", "sequence_reverse"]
