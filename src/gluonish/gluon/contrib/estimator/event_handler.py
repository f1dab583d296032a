"""The events of a training run, and the handlers that come with the ``Estimator``."""

from gluonish.gluon.contrib.estimator._checkpoints import CheckpointHandler
from gluonish.gluon.contrib.estimator._events import (
    BatchBegin,
    BatchEnd,
    EpochBegin,
    EpochEnd,
    EventHandler,
    TrainBegin,
    TrainEnd,
)
from gluonish.gluon.contrib.estimator._progress import ProgressHandler
from gluonish.gluon.contrib.estimator._reporting import LoggingHandler, TensorBoardHandler
from gluonish.gluon.contrib.estimator._steps import (
    GradientUpdateHandler,
    MetricHandler,
    ValidationHandler,
)
from gluonish.gluon.contrib.estimator._stopping import EarlyStoppingHandler, StoppingHandler

__all__ = [
    "BatchBegin",
    "BatchEnd",
    "CheckpointHandler",
    "EarlyStoppingHandler",
    "EpochBegin",
    "EpochEnd",
    "EventHandler",
    "GradientUpdateHandler",
    "LoggingHandler",
    "MetricHandler",
    "ProgressHandler",
    "StoppingHandler",
    "TensorBoardHandler",
    "TrainBegin",
    "TrainEnd",
    "ValidationHandler",
]
