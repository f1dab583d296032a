"""Metrics. ``update(labels, preds)`` adds to totals on the device, and only ``get()`` waits."""

from gluonish import ndarray as ndarray  # GluonTS imports it from here
from gluonish._core.base.docstrings import complete_arguments as _complete_arguments
from gluonish._core.base.pickling import publish as _publish
from gluonish.gluon._arguments import METRICS as _METRICS
from gluonish.gluon.metric._base import EvalMetric, alias, check_label_shapes, register
from gluonish.gluon.metric._classification import (
    F1,
    MCC,
    PCC,
    Accuracy,
    BinaryAccuracy,
    CrossEntropy,
    Fbeta,
    NegativeLogLikelihood,
    Perplexity,
    TopKAccuracy,
    one_hot,
    predict_with_threshold,
)
from gluonish.gluon.metric._factories import CompositeEvalMetric, CustomMetric, create, np
from gluonish.gluon.metric._regression import (
    MAE,
    MSE,
    RMSE,
    Caffe,
    Loss,
    MeanCosineSimilarity,
    MeanPairwiseDistance,
    PearsonCorrelation,
    Torch,
)

__all__ = [
    "F1",
    "MAE",
    "MCC",
    "MSE",
    "PCC",
    "RMSE",
    "Accuracy",
    "BinaryAccuracy",
    "Caffe",
    "CompositeEvalMetric",
    "CrossEntropy",
    "CustomMetric",
    "EvalMetric",
    "Fbeta",
    "Loss",
    "MeanCosineSimilarity",
    "MeanPairwiseDistance",
    "NegativeLogLikelihood",
    "PearsonCorrelation",
    "Perplexity",
    "TopKAccuracy",
    "Torch",
    "alias",
    "check_label_shapes",
    "create",
    "np",
    "one_hot",
    "predict_with_threshold",
    "register",
]


_publish(globals())
_complete_arguments(globals(), _METRICS)
