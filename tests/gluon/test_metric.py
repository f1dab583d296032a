"""How metrics keep their totals, and where they depart from MXNet."""

import copy
import math
import pickle

import numpy as onp
import pytest

import gluonish as mx
from gluonish import autograd, nd, np
from gluonish._core.engine.value import Value
from gluonish.gluon import metric as M

LABELS = onp.array([1, 0, 1, 1], "float32")
SCORES = onp.array([[0.2, 0.8], [0.6, 0.4], [0.7, 0.3], [0.1, 0.9]], "float32")
ON_SCORES = ["acc", "ce", "nll_loss", "perplexity", "f1", "fbeta", "mcc", "pcc", "loss"]
ON_VALUES = ["mae", "mse", "rmse", "pearsonr", "binaryaccuracy", "meanpairwisedistance"]


def batch(name):
    return LABELS, SCORES if name in ON_SCORES else SCORES[:, 1]


@pytest.mark.parametrize("name", [*ON_SCORES, *ON_VALUES, "meancosinesimilarity"])
def test_update_reads_nothing_and_records_nothing(dialect, name, monkeypatch):
    metric, plain = M.create(name), M.create(name)
    label, pred = map(np.array, batch(name))
    pred.attach_grad()
    with monkeypatch.context() as patch, autograd.record():
        patch.setattr(Value, "to_numpy", lambda self: pytest.fail("update() read a value"))
        for _ in range(3):
            metric.update(label, pred * 1)
    totals = metric._pending[0][0] if name == "pcc" else metric._pending.values()
    assert not any(x._read().is_tracked for x in totals)
    for _ in range(3):
        plain.update(*batch(name))  # NumPy's arrays will do too
    assert metric.get() == plain.get() and type(metric.get()[1]) is float
    assert (type(metric.sum_metric), type(metric.num_inst)) == (float, int)
    metric.reset()
    assert math.isnan(metric.get()[1])


@pytest.mark.parametrize("name", ["acc", "f1", "pcc", "rmse", "pearsonr"])
def test_devices_copies_and_configs(name):
    whole = M.create(name)
    split = M.create(whole.get_config())
    label, pred = batch(name)
    whole.update(label, pred)
    split.update(nd.array(label[:2]), nd.array(pred[:2], mx.cpu(1)))
    split = pickle.loads(pickle.dumps(split))
    split.update(
        [np.array(label[2:3]), label[3:]], [np.array(pred[2:3], device=mx.cpu(2)), pred[3:]]
    )
    assert copy.deepcopy(split).get() == (whole.name, pytest.approx(whole.get()[1]))


def test_an_empty_batch_changes_nothing(dialect):
    metric = M.create(["acc", "ce", "pcc", M.F1(average="micro"), M.MCC(average="micro")])
    metric.update(LABELS, SCORES)
    _, before = metric.get()
    metric.update(LABELS[:0], SCORES[:0])
    assert metric.get()[1] == pytest.approx(before)


def test_totals_keep_their_digits():
    metric = M.Loss()
    for value in (2.0**40, 1, 1, -(2.0**40)):
        metric.update(None, np.array([value]))
    assert metric.get()[1] == 0.5
    x, y = onp.random.default_rng(0).normal(size=(2, 40))
    metric = M.PearsonCorrelation()
    for part in onp.split(onp.arange(40), [3, 3, 30]):
        metric.update(1e9 + x[part], (x + y)[part])
    assert metric.get()[1] == pytest.approx(onp.corrcoef(x, x + y)[0, 1], rel=1e-6)


def test_pcc_holds_a_bounded_number_of_batches(monkeypatch):
    monkeypatch.setattr(M.PCC, "_MAX_BATCHES", 2)
    metric = M.PCC()
    for _ in range(5):
        metric.update(LABELS, SCORES)
        assert len(metric._pending) <= 2
    assert (metric.get()[1], metric.num_inst) == (pytest.approx(2 / 12**0.5), 5)


def test_subclasses_add_to_the_attributes():
    @M.alias("hits")
    class Hits(M.EvalMetric):
        def __init__(self):
            super().__init__("hits")

        def update(self, labels, preds):
            for label, pred in zip(*M.check_label_shapes(labels, preds, wrap=True), strict=True):
                self.sum_metric += (pred.argmax(axis=1) == label).sum()
                self.num_inst += len(label)

    class WithBonus(M.Accuracy):
        def reset(self):
            self.sum_metric, self.num_inst = 0, 0

        def update(self, labels, preds):
            super().update(labels, preds)
            self.sum_metric += 1

    for metric, total in ((M.create("HITS"), 6), (WithBonus(), 8)):
        for frontend in (np, nd):
            metric.update(frontend.array(LABELS), frontend.array(SCORES))
        assert isinstance(metric.sum_metric, int | float)
        assert (metric.sum_metric, metric.num_inst, metric.get()[1]) == (total, 8, total / 8)
    metric.sum_metric = [0, 0]  # as detection metrics keep one for each class
    metric.sum_metric[1] += 2
    assert metric.sum_metric == [0, 2]


def test_a_bad_label_is_reported_until_reset():
    metric = M.F1()
    metric.update(LABELS * 2, SCORES)
    for _ in range(2):
        with pytest.raises(ValueError, match=r"f1: update\(\) was given 3 label"):
            metric.get()
    metric.reset()
    metric.update(LABELS, SCORES)
    assert (metric.get()[1], metric.metrics.precision, metric.metrics.recall) == (0.8, 1, 2 / 3)


DEPARTURES = {  # worked out by hand
    "a column beside a vector": (M.MAE, [1, 2, 4], [[1], [3], [9]], 2),
    "distances are absolute": (lambda: M.MeanPairwiseDistance(p=1), [[1, 0]], [[2, 2]], 3),
    "the largest gap": (lambda: M.MeanPairwiseDistance(p=math.inf), [[1, 0]], [[2, 2]], 2),
    "ties go to lower classes": (lambda: M.TopKAccuracy(2), [0, 1, 2, 3], [[0] * 4] * 4, 0.5),
    "NaN is no hit": (lambda: M.TopKAccuracy(2), [0], [[math.nan] * 3], 0),
    "more than all classes": (lambda: M.TopKAccuracy(9), [0, 3], [[0, 1, 2]] * 2, 0.5),
    "classes on axis 0": (
        lambda: M.Perplexity(axis=0),
        [0, 1, 1],
        [[0.25] * 3, [0.5] * 3],
        16 ** (1 / 3),
    ),
}


@pytest.mark.parametrize(
    ("make", "label", "pred", "value"), DEPARTURES.values(), ids=list(DEPARTURES)
)
def test_where_mxnet_errs(make, label, pred, value):
    metric = make()
    metric.update(np.array(label), np.array(pred))
    assert metric.get()[1] == pytest.approx(value)
