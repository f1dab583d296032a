"""Callbacks for ``Module.fit`` that keep tables with pandas and draw live charts with Bokeh."""

from __future__ import annotations

import collections
import datetime
import importlib
import math
import time
import weakref
from collections.abc import Callable, Mapping
from typing import Any

from gluonish._core.base.errors import MXNetValueError, missing_extra
from gluonish._core.base.pickling import versioned

__all__ = ["LiveBokehChart", "LiveLearningCurve", "LiveTimeSeries", "PandasLogger", "args_wrapper"]

_Callbacks = dict[str, Callable[..., None]]
_last_taken: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()


def _library(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise missing_extra("notebook.callback", name.partition(".")[0], "notebook") from None


def _taken(param: Any) -> dict[str, Any]:
    """The metric's values, after which it starts again. All callbacks of one event get the same."""
    if (metric := param.eval_metric) is None:
        return {}
    event = id(param), param.epoch, param.nbatch
    values = dict(metric.get_name_value())
    last_event, last_values = _last_taken.get(metric, (None, {}))
    if event == last_event and all(value != value for value in values.values()):  # NaN, when reset
        return dict(last_values)
    _last_taken[metric] = event, values
    metric.reset()
    return dict(values)


@versioned
class PandasLogger:
    """Keeps a row for every ``frequent`` training batches, for each validation and for each epoch.

    A batch's row has the metrics since the last one, since it resets them.

    Args:
        batch_size: the samples in a batch, for the column ``records_per_sec``.
    """

    def __init__(self, batch_size: int | None, frequent: int = 50) -> None:
        _library("pandas")  # now, and not after the training
        self.batch_size, self.frequent = batch_size, frequent
        self._rows: dict[str, list[dict[str, Any]]] = {"train": [], "eval": [], "epoch": []}
        self.last_time = time.time()
        self.start_time = self.last_epoch_time = datetime.datetime.now()

    @property
    def all_dataframes(self) -> dict[str, Any]:
        """The tables ``"train"``, ``"eval"`` and ``"epoch"``."""
        return {name: _library("pandas").DataFrame(rows) for name, rows in self._rows.items()}

    @property
    def train_df(self) -> Any:
        """The metrics, speeds, time, batch number and epoch of the training batches."""
        return self.all_dataframes["train"]

    @property
    def eval_df(self) -> Any:
        """The same for each validation."""
        return self.all_dataframes["eval"]

    @property
    def epoch_df(self) -> Any:
        """The time of each epoch, and the time since the start."""
        return self.all_dataframes["epoch"]

    def elapsed(self) -> datetime.timedelta:
        """The time since this was made."""
        return datetime.datetime.now() - self.start_time

    def append_metrics(self, metrics: Mapping[str, Any], df_name: str) -> None:
        """Add a row of values by column to the table ``df_name``."""
        self._rows[df_name].append(dict(metrics))

    def train_cb(self, param: Any) -> None:
        """The ``batch_end_callback``."""
        if param.nbatch % self.frequent == 0:
            self._process_batch(param, "train")

    def eval_cb(self, param: Any) -> None:
        """The ``eval_end_callback``."""
        self._process_batch(param, "eval")

    def _process_batch(self, param: Any, dataframe: str) -> None:
        row = _taken(param)  # first, since it waits for the work that is being timed
        before, self.last_time = self.last_time, time.time()
        speed = self.frequent / (self.last_time - before) if self.last_time > before else math.inf
        row["batches_per_sec"], row["minibatch_count"] = speed, param.nbatch
        row["records_per_sec"] = speed * (self.batch_size or math.nan)
        row["elapsed"], row["epoch"] = self.elapsed(), param.epoch
        self.append_metrics(row, dataframe)

    def epoch_cb(self, *args: Any) -> None:
        """The ``epoch_end_callback``, which needs none of its arguments."""
        before, self.last_epoch_time = self.last_epoch_time, datetime.datetime.now()
        row = {"epoch_time": self.last_epoch_time - before, "elapsed": self.elapsed()}
        self.append_metrics(row, "epoch")

    def callback_args(self) -> _Callbacks:
        """The keywords for ``fit``."""
        return {
            "batch_end_callback": self.train_cb,
            "eval_end_callback": self.eval_cb,
            "epoch_end_callback": self.epoch_cb,
        }


@versioned
class LiveBokehChart:
    """The base of charts that redraw themselves every ``display_freq`` seconds.

    A subclass defines ``setup_chart`` and ``update_chart_data``.

    Args:
        pandas_logger: the tables that it may draw from; by default a new
            ``PandasLogger(batch_size, frequent)``.
        metric_name: the metric to draw.
    """

    def __init__(
        self,
        pandas_logger: PandasLogger | None,
        metric_name: str | None,
        display_freq: float = 10,
        batch_size: int | None = None,
        frequent: int = 50,
    ) -> None:
        self.pandas_logger = pandas_logger or PandasLogger(batch_size, frequent)
        self.metric_name, self.display_freq = metric_name, display_freq
        self.last_update = time.time()
        _library("bokeh.io").output_notebook()
        self.handle = self.setup_chart()

    def setup_chart(self) -> Any:
        """Show the chart, and return the handle that ``bokeh.io.show`` gives."""
        raise NotImplementedError(f"{type(self).__name__} must define setup_chart")

    def update_chart_data(self) -> None:
        """Bring the chart's data up to date."""
        raise NotImplementedError(f"{type(self).__name__} must define update_chart_data")

    def interval_elapsed(self) -> bool:
        """Whether it is time to redraw."""
        return time.time() - self.last_update >= self.display_freq

    def _push_render(self) -> None:
        _library("bokeh.io").push_notebook(handle=self.handle)
        self.last_update = time.time()

    def _do_update(self) -> None:
        self.update_chart_data()
        self._push_render()

    def batch_cb(self, param: Any) -> None:
        """The ``batch_end_callback``."""
        if self.interval_elapsed():
            self._do_update()

    def eval_cb(self, param: Any) -> None:
        """The ``eval_end_callback``."""
        self._do_update()

    def callback_args(self) -> _Callbacks:
        """The keywords for ``fit``."""
        return {"batch_end_callback": self.batch_cb, "eval_end_callback": self.eval_cb}


def _figure(**options: Any) -> Any:
    axis = {"x_axis_type": "datetime", "x_axis_label": "Elapsed time"}
    return _library("bokeh.plotting").figure(**axis | options)


def _shown(figure: Any) -> Any:
    return _library("bokeh.io").show(figure, notebook_handle=True)


class LiveTimeSeries(LiveBokehChart):
    """A line of the values that ``update_chart_data`` is given. ``fig_params`` go to Bokeh's figure."""

    def __init__(self, **fig_params: Any) -> None:
        self.fig = _figure(**fig_params)
        super().__init__(None, None)

    def setup_chart(self) -> Any:
        self.start_time = datetime.datetime.now()
        self.x_axis_val: list[datetime.timedelta] = []
        self.y_axis_val: list[float] = []
        self._line = self.fig.line([], [])
        return _shown(self.fig)

    def elapsed(self) -> datetime.timedelta:
        """The time since the chart was shown."""
        return datetime.datetime.now() - self.start_time

    def update_chart_data(self, value: float) -> None:  # type: ignore[override]
        """Add a point for this moment, and redraw."""
        self.x_axis_val.append(self.elapsed())
        self.y_axis_val.append(value)
        self._do_update()

    def _do_update(self) -> None:
        self._line.data_source.data = {"x": list(self.x_axis_val), "y": list(self.y_axis_val)}
        self._push_render()


class LiveLearningCurve(LiveBokehChart):
    """One metric against time: after every ``frequent`` training batches, and after each validation."""

    def __init__(self, metric_name: str, display_freq: float = 10, frequent: int = 50) -> None:
        self.frequent, self.start_time = frequent, datetime.datetime.now()
        self._data: dict[str, Any] = {x: collections.defaultdict(list) for x in ("train", "eval")}
        super().__init__(None, metric_name, display_freq, frequent=frequent)

    def setup_chart(self) -> Any:
        self.fig = _figure(y_axis_label=self.metric_name)
        self._marks = {
            "train": self.fig.line([], [], legend_label="training"),
            "eval": self.fig.scatter([], [], size=8, color="green", legend_label="validation"),
        }
        return _shown(self.fig)

    def batch_cb(self, param: Any) -> None:
        if param.nbatch % self.frequent == 0:
            self._process_batch(param, "train")
        super().batch_cb(param)

    def eval_cb(self, param: Any) -> None:
        self._process_batch(param, "eval")
        super().eval_cb(param)

    def _process_batch(self, param: Any, df_name: str) -> None:
        values = _taken(param)
        if values and self.metric_name not in values:
            raise MXNetValueError(
                "unknown metric_name.", expected=list(values), got=self.metric_name
            )
        for name, value in {**values, "elapsed": datetime.datetime.now() - self.start_time}.items():
            self._data[df_name][name].append(value)

    def update_chart_data(self) -> None:
        for name, mark in self._marks.items():
            if values := self._data[name].get(self.metric_name):
                mark.data_source.data = {"x": list(self._data[name]["elapsed"]), "y": list(values)}


def args_wrapper(*args: Any) -> dict[str, list[Callable[..., None]]]:
    """The keywords for ``fit`` that call all these loggers and charts."""
    callbacks = collections.defaultdict(list)
    for each in args:
        for keyword, callback in each.callback_args().items():
            callbacks[keyword].append(callback)
    return dict(callbacks)
