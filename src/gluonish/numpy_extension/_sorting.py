"""Sorting that NumPy lacks, which is the classic operator on ``np`` arrays."""

from gluonish.ndarray._sorting import topk

__all__ = ["topk"]
