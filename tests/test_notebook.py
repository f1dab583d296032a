"""The callbacks that keep tables, draw charts and write for TensorBoard."""

import struct
import sys
from unittest import mock

import numpy as np
import pytest
from tensorboardX.proto.event_pb2 import Event

import gluonish as mx
from gluonish.notebook import callback


def fit(**callbacks):
    """Two epochs of four batches, in which the squared error is always 4."""
    batches = mx.io.NDArrayIter(np.ones((8, 1)), np.full((8, 1), 2), 2, label_name="out_label")
    net = mx.sym.LinearRegressionOutput(
        mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=1), name="out"
    )
    options = {"initializer": mx.init.Zero(), "optimizer_params": {"learning_rate": 0}}
    module = mx.mod.Module(net, label_names=["out_label"])
    module.fit(batches, batches, "mse", num_epoch=2, **options, **callbacks)


def test_tables():
    logger = callback.PandasLogger(2, frequent=3)
    fit(**logger.callback_args())
    train = logger.train_df
    rows = train[["epoch", "minibatch_count", "mse"]].to_numpy().tolist()
    assert rows == [[0, 0, 4], [0, 3, 4], [1, 0, 4], [1, 3, 4]]
    assert (train.records_per_sec == 2 * train.batches_per_sec).all()
    assert logger.eval_df.mse.tolist() == [4, 4]
    assert logger.epoch_df.epoch_time.sum() <= logger.elapsed()


def test_charts(monkeypatch):
    for name in ("bokeh.io", "bokeh.plotting"):
        monkeypatch.setitem(sys.modules, name, mock.Mock())
    curve = callback.LiveLearningCurve("mse", display_freq=999, frequent=2)
    logger = callback.PandasLogger(2, frequent=2)
    fit(**callback.args_wrapper(logger, curve))
    assert logger.train_df.mse.tolist() == [4] * 4
    assert curve.fig.line().data_source.data["y"] == [4] * 4
    assert curve.fig.scatter().data_source.data["y"] == [4] * 2
    assert sys.modules["bokeh.io"].push_notebook.call_count == 2
    series = callback.LiveTimeSeries()
    series.update_chart_data(7)
    assert series.fig.line().data_source.data["y"] == [7]
    with pytest.raises(ValueError, match="unknown metric_name"):
        fit(**callback.LiveLearningCurve("accuracy").callback_args())
    monkeypatch.setitem(sys.modules, "bokeh.io", None)
    with pytest.raises(ImportError, match="pip install bokeh"):
        callback.LiveLearningCurve("mse")


def test_tensorboard(tmp_path):
    writer = mx.contrib.tensorboard.LogMetricsCallback(tmp_path, "val")
    fit(eval_end_callback=writer)
    writer.summary_writer.close()
    (path,), found = tmp_path.iterdir(), []
    data = path.read_bytes()
    while data:  # each record has its length and two checksums
        end = 12 + struct.unpack_from("<Q", data)[0]
        event, data = Event.FromString(data[12:end]), data[end + 4 :]
        found += [(event.step, x.tag, x.simple_value) for x in event.summary.value]
    assert found == [(0, "val-mse", 4), (1, "val-mse", 4)]
