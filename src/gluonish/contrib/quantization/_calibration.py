"""Finding the ranges of a network's arrays from examples."""

from __future__ import annotations

import abc
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from gluonish import ndarray as nd
from gluonish._core.base.errors import MXNetTypeError, MXNetValueError
from gluonish._core.base.pickling import versioned
from gluonish._core.base.state import scope
from gluonish._core.ir.graph import Port
from gluonish._core.runtime.device import Device
from gluonish._core.tracing.array import Array
from gluonish.io import DataBatch, DataIter
from gluonish.symbol._evaluation import evaluate_by_name
from gluonish.symbol._nodes import SymbolNode, in_order, name_of, node_of

Ranges = dict[str, tuple[float, float]]
_BINS = 8001
_BULK = 0.9999


@versioned
class CalibrationCollector(abc.ABC):
    """The base of a calibration of your own, which is passed as ``LayerOutputCollector``.

    Attributes:
        include_layers: the names of the arrays that need ranges. It is set before the first call.
        min_max_dict: the least and the largest number that each of those is to hold.
    """

    def __init__(self) -> None:
        self.include_layers: Any = None
        self.min_max_dict: Ranges = {}

    @abc.abstractmethod
    def collect(self, name: str, op_name: str, arr: Any) -> None:
        """Take note of one batch's array ``name``, which the operator ``op_name`` has made."""

    def post_collect(self) -> Ranges:
        """The ranges, once all batches have been seen."""
        return self.min_max_dict


class Extremes(CalibrationCollector):
    """Each range holds all that was seen. ``collect`` also serves as an executor's monitor."""

    def collect(self, name: Any, *rest: Any) -> None:
        name = name.decode() if isinstance(name, bytes) else name
        if name in self.include_layers and rest[-1].size:
            self._add(name, rest[-1]._host())

    def _add(self, name: str, x: np.ndarray) -> None:
        low, high = float(x.min()), float(x.max())
        if not np.isfinite(high - low):
            raise MXNetValueError(
                f"{name} is not finite for the calibration data.",
                fix="check the data and the float network, or exclude the layers around it",
            )
        before = self.min_max_dict.get(name, (low, high))
        self.min_max_dict[name] = min(low, before[0]), max(high, before[1])


class Histograms(Extremes):
    """Each range is cut to where it loses the least information."""

    def __init__(self, is_signed: bool) -> None:
        super().__init__()
        self._is_signed = is_signed
        self._histograms: dict[str, tuple[np.ndarray, np.ndarray]] = {}

    def _add(self, name: str, x: np.ndarray) -> None:
        super()._add(name, x)
        reach = max(*map(abs, self.min_max_dict[name]), 1e-30)
        edges = np.linspace(-reach, reach, _BINS + 1)
        places = (x.ravel("K") * np.float32(_BINS / 2 / reach) + _BINS / 2).astype(np.intp)
        counts = np.bincount(places.clip(0, _BINS - 1), minlength=_BINS).astype(float)
        counts[_BINS // 2] -= np.count_nonzero(x == 0)  # which every range holds exactly
        if name in self._histograms:
            before, narrower = self._histograms[name]
            counts += np.diff(np.interp(edges, narrower, np.r_[0, before.cumsum()]))
        self._histograms[name] = counts, edges

    def post_collect(self) -> Ranges:
        ranges = dict(self.min_max_dict)
        for name, (counts, edges) in self._histograms.items():
            low, high = ranges[name]
            levels = 255 if low < 0 or self._is_signed else 511
            if np.count_nonzero(counts) > levels:  # fewer values are no distribution to speak of
                hist, hist_edges = (nd.array(x, dtype="float64") for x in (counts, edges))
                end = nd.contrib.calibrate_entropy(hist, hist_edges, levels)[0].asscalar()
                end = max(float(end), _bulk(counts, edges))
                ranges[name] = max(low, -end), max(min(high, end), low)
        return ranges


def _bulk(counts: np.ndarray, edges: np.ndarray) -> float:
    """The magnitude below which nearly all lies. With few examples, the least divergence cuts far more."""
    middle = _BINS // 2
    within = np.cumsum(counts[middle:] + np.r_[0, counts[:middle][::-1]])
    return float(edges[middle + 1 + np.searchsorted(within, _BULK * within[-1])])


def batches(data: Any) -> Iterator[list[Any]]:
    """The arrays of each batch of a ``DataIter``, a ``DataLoader`` or any other iterable of batches."""
    if isinstance(data, Array | np.ndarray) or not isinstance(data, Iterable):
        raise MXNetTypeError(
            "bad calib_data.",
            expected="a DataLoader, a DataIter or a list of batches",
            got=type(data).__name__,
        )
    if isinstance(data, DataIter):
        data.reset()
    for batch in data:
        arrays = batch.data if isinstance(batch, DataBatch) else batch
        arrays = arrays if isinstance(arrays, list | tuple) else [arrays]
        yield [x if isinstance(x, Array) else nd.array(x, dtype=_dtype(x)) for x in arrays]


def _dtype(x: Any) -> Any:
    return "float32" if np.asarray(x).dtype == np.float64 else np.asarray(x).dtype


def limited(data: Iterable[Any], examples: int | None, count: int | None) -> Iterator[Any]:
    """Batches, until there have been so many examples or so many of them."""
    seen = 0
    for number, batch in enumerate(data, 1):
        yield batch
        seen += len(batch[0])
        if seen >= (examples or np.inf) or number >= (count or np.inf):
            return


def observe(
    ports: Sequence[Port],
    arrays: Mapping[str, Any],
    inputs: Sequence[str],
    data: Iterable[Sequence[Any]],
    collector: Any,
    device: Device,
) -> int:
    """Show a collector the arrays at these ports of a float graph. Gives the number of batches."""
    wanted: Container[Port] = set(ports)
    missing = {x.name for x in in_order(ports) if x.is_variable} - {*arrays, *inputs}
    if missing:
        fix = "list the inputs in data_names, and give all else in arg_params and aux_params"
        raise MXNetValueError("some variables have no arrays.", got=sorted(missing), fix=fix)

    def show(port: Port, x: Any) -> None:
        has_operator = isinstance(collector, CalibrationCollector)  # 1.9's collectors are not told
        collector.collect(name_of(port), *[node_of(port).op.name][:has_operator], x)

    def run(node: SymbolNode, given: Sequence[Any], **overrides: Any) -> list[Any]:
        results = node.run(given, **overrides)
        for port, x in zip(node.outputs, results, strict=False):
            if port in wanted:
                show(port, x)
        return results

    count, weights = 0, {name: x.as_in_context(device) for name, x in arrays.items()}
    for batch in data:
        if len(batch) < len(inputs):
            raise MXNetValueError("a batch has too few arrays.", expected=inputs, got=len(batch))
        given = weights | {n: x.as_in_context(device) for n, x in zip(inputs, batch, strict=False)}
        for port in ports:
            if node_of(port).is_variable:
                show(port, given[name_of(port)])
        with scope(recording=False, training=False):
            evaluate_by_name(ports, given, run)
        count += 1
    return count
