"""The iterator protocol, and the plan of which samples go in which batch."""

from __future__ import annotations

import collections
import operator
from collections.abc import Callable, Generator, Iterable, Sequence
from typing import Any, Self

import numpy as np

from gluonish._core.base.errors import MXNetAssertionError, MXNetValueError
from gluonish._core.base.pickling import tagged, versioned
from gluonish._core.ir.array_type import DTypeLike


def positive(name: str, value: Any) -> int:
    """``value``, which must be a positive integer."""
    if not hasattr(value, "__index__") or value < 1:
        raise MXNetValueError(f"bad {name}.", expected="a positive integer", got=repr(value))
    return operator.index(value)


def check_part(part_index: int, num_parts: int) -> None:
    """Refuse a part that does not exist."""
    if not 0 <= part_index < num_parts:
        raise MXNetAssertionError(
            "there is no such part.",
            expected="0 <= part_index < num_parts",
            got=f"part {part_index} of {num_parts}",
        )


@versioned
class DataDesc(collections.namedtuple("DataDesc", ["name", "shape"])):
    """The name and shape of an input, as a pair, with its ``dtype`` and ``layout`` beside them."""

    dtype: DTypeLike
    layout: str

    def __new__(
        cls, name: str, shape: Sequence[int], dtype: DTypeLike = np.float32, layout: str = "NCHW"
    ) -> Self:
        description = super().__new__(cls, name, shape)
        description.dtype, description.layout = dtype, layout
        return description

    def __repr__(self) -> str:
        return f"DataDesc[{self.name},{self.shape},{self.dtype},{self.layout}]"

    @staticmethod
    def get_batch_axis(layout: str | None) -> int:
        """The position of ``N`` in a layout: 0 for None, and -1 if it has none."""
        return 0 if layout is None else layout.find("N")

    @staticmethod
    def get_list(shapes: Iterable[Any], types: Iterable[Any] | None) -> list[DataDesc]:
        """Descriptions from (name, shape) pairs and, if given, (name, dtype) pairs."""
        dtypes = dict(types or ())
        return [DataDesc(name, shape, dtypes.get(name, np.float32)) for name, shape in shapes]


@versioned
class DataBatch:
    """One batch: lists of ``data`` and ``label`` arrays, whose last ``pad`` samples are filling."""

    def __init__(
        self,
        data: Any,
        label: Any = None,
        pad: int | None = None,
        index: Any = None,
        bucket_key: Any = None,
        provide_data: Any = None,
        provide_label: Any = None,
    ) -> None:
        for name, arrays in (("data", data), ("label", label)):
            if not isinstance(arrays, list | tuple | None):
                raise MXNetAssertionError(
                    f"bad {name}.", expected="a list of arrays", got=type(arrays).__name__
                )
        self.data, self.label, self.pad, self.index = data, label, pad, index
        self.bucket_key = bucket_key
        self.provide_data, self.provide_label = provide_data, provide_label

    def __str__(self) -> str:
        data, label = (
            [x.shape for x in arrays or ()] or None for arrays in (self.data, self.label)
        )
        return f"{type(self).__name__}: data shapes: {data} label shapes: {label}"


@versioned
class DataIter:
    """The base of iterators. A subclass defines ``next``, or else ``iter_next`` and the getters."""

    def __init__(self, batch_size: int = 0) -> None:
        self.batch_size = batch_size

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> DataBatch:
        return self.next()

    def reset(self) -> None:
        """Start the next epoch."""

    def next(self) -> DataBatch:
        """The next batch; ``StopIteration`` at the end of the epoch."""
        if not self.iter_next():
            raise StopIteration
        return DataBatch(self.getdata(), self.getlabel(), self.getpad(), self.getindex())

    def iter_next(self) -> bool:
        """Move to the next batch, and say whether there is one."""
        return False

    def getdata(self) -> Any:
        """The current batch's data."""

    def getlabel(self) -> Any:
        """The current batch's labels."""

    def getindex(self) -> Any:
        """The indices of the current batch's samples, if they are known."""

    def getpad(self) -> Any:
        """How many samples of the current batch are filling."""


class GeneratedIter(DataIter):
    """An iterator whose epochs are generators.

    A generator must not refer to the iterator, so that dropping the iterator ends its threads.
    """

    def __init__(self, batch_size: int) -> None:
        super().__init__(batch_size)
        self._batches: Generator[DataBatch, None, None] | None = None
        self.current_batch: Any = None

    def _epoch(self) -> Generator[DataBatch, None, None]:
        raise NotImplementedError

    def reset(self) -> None:
        """Start the next epoch."""
        if self._batches is not None:
            self._batches.close()
        self._batches = None

    def iter_next(self) -> bool:
        """Move to the next batch, and say whether there is one."""
        self._batches = self._batches or self._epoch()
        self.current_batch = next(self._batches, None)
        return self.current_batch is not None

    def getdata(self) -> Any:
        """The current batch's data."""
        return self.current_batch.data

    def getlabel(self) -> Any:
        """The current batch's labels."""
        return self.current_batch.label

    def getindex(self) -> Any:
        """The indices of the current batch's samples, if they are known."""
        return self.current_batch.index

    def getpad(self) -> Any:
        """How many samples of the current batch are filling."""
        return self.current_batch.pad


class MXDataIter(GeneratedIter):
    """The base of the built-in iterators over files, whose getters give arrays and not lists."""

    _is_ahead = False  # the current batch has been read, but not yet given out
    _skips_loading = False

    @property
    def first_batch(self) -> DataBatch | None:
        """The epoch's first batch, until the iterator has given it out."""
        if self._batches is None:
            self._is_ahead = super().iter_next()
        return self.current_batch if self._is_ahead else None

    def debug_skip_load(self) -> None:
        """Repeat one batch without end from now on, to time a network without its loading."""
        self._skips_loading = True

    def reset(self) -> None:
        """Start the next epoch."""
        super().reset()
        self._is_ahead = False

    def iter_next(self) -> bool:
        """Move to the next batch, and say whether there is one."""
        is_there = self.first_batch is not None or (self._skips_loading and self.current_batch)
        self._is_ahead = False
        return bool(is_there) or super().iter_next()

    def next(self) -> DataBatch:
        """The next batch; ``StopIteration`` at the end of the epoch."""
        if not self.iter_next():
            raise StopIteration
        return self.current_batch

    def getdata(self) -> Any:
        """The current batch's data."""
        return (self.first_batch or self.current_batch).data[0]

    def getlabel(self) -> Any:
        """The current batch's labels."""
        return (self.first_batch or self.current_batch).label[0]

    def getindex(self) -> Any:
        """The indices of the current batch's samples."""
        return (self.first_batch or self.current_batch).index

    def getpad(self) -> Any:
        """How many samples of the current batch are filling."""
        return (self.first_batch or self.current_batch).pad

    def getitems(self) -> tuple[Any, Any]:
        """The current batch's data and labels."""
        return self.getdata(), self.getlabel()

    def _describe(self, name: str, shape: Sequence[int], dtype: DTypeLike) -> list[DataDesc]:
        return [DataDesc(name, (self.batch_size, *shape), np.dtype(dtype).type)]


@tagged("gluonish.io:plan")
class Plan:
    """Which samples go in each batch, epoch after epoch.

    ``last`` says what becomes of a short last batch: ``"pad"`` fills it from the start of its epoch,
    ``"round"`` fills it with samples that the next epoch then skips, and ``"discard"`` drops it.
    """

    def __init__(
        self, samples: np.ndarray, batch_size: int, last: str, shuffle: Callable[[Any], Any] | None
    ) -> None:
        self._samples, self._batch_size = samples, positive("batch_size", batch_size)
        self._last, self._shuffle = last, shuffle
        # What is left of an order that lent its first samples.
        self._begun: np.ndarray | None = None

    def _order(self) -> np.ndarray:
        return self._samples if self._shuffle is None else self._shuffle(self._samples)

    def epoch(self) -> Generator[tuple[np.ndarray, int], None, None]:
        """Each batch's samples, and its ``pad``."""
        size = self._batch_size
        order, self._begun = self._order() if self._begun is None else self._begun, None
        whole = len(order) - len(order) % size
        for start in range(0, whole, size):
            yield order[start : start + size], 0
        rest, missing = order[whole:], -len(order) % size
        if missing and self._last != "discard":
            lender = self._order() if self._last == "round" else order
            if self._last == "round" and missing < len(lender):
                self._begun = lender[missing:]
            yield np.concatenate([rest, np.resize(lender, missing)]), missing
