"""``gluon.metric``, which is ``mx.metric`` in 1.9. Each case feeds batches of unequal sizes."""

import mxnet as mx
import numpy as onp

from tests.parity.kit import BOTH, Cases, integers, normal, uniform

M = getattr(mx.gluon, "metric", None) or mx.metric
cases = Cases(hybrid=False)
LEGACY = {"frontend": "nd", "dialects": ("1.9",)}


def fed(metric, label, pred):
    empty = metric.get()
    metric.update(label[:5], pred[:5])
    first = metric.get()
    metric.update([label[5:8], label[8:]], [pred[5:8], pred[8:]])
    return empty, first, metric.get_name_value()


def add(name, metrics, label, pred, only=None, counted=True):
    """Compare the metrics that ``metrics()`` lists in both dialects, or only in one."""

    def script(_, label, pred):
        return [
            (fed(metric, label, pred), metric.num_inst if counted else None) for metric in metrics()
        ]

    if only != "1.9":
        cases.script(name, script, label, pred)
    if only != "2.0":
        cases.script(f"{name}/nd", script, label, pred, **LEGACY)


classes, scores = integers(0, 4, 16, dtype="float32"), uniform(0, 1, 16, 4)
bits = onp.array([0, 1, 1, 0, 1, 1, 0, 0, 1, 0, 1, 1, 0, 0, 0, 1], "float32")
add(
    "classes",
    lambda: [M.Accuracy(), M.TopKAccuracy(2), M.TopKAccuracy(4), M.CrossEntropy(0.3), M.PCC()],
    classes,
    scores,
)
add("class numbers", lambda: [M.Accuracy(), M.PCC()], classes, uniform(0, 4, 16))
add("last axis", lambda: [M.Accuracy(axis=-1)], integers(0, 3, 16, 2), normal(16, 2, 3))
add("pixels", lambda: [M.Accuracy()], integers(0, 3, 16, 2, 2), normal(16, 3, 2, 2))
add(
    "likelihoods",
    lambda: [M.Perplexity(), M.Perplexity(0.2, 1), M.CrossEntropy(1e-9, 2, 1, True)],
    classes,
    scores,
    only="2.0",
    counted=False,
)
add(
    "likelihoods",
    lambda: [M.Perplexity(None), M.Perplexity(1, -1, "p"), M.NegativeLogLikelihood(0.1, "n")],
    classes,
    scores,
    only="1.9",
)
add("binary", lambda: [M.F1(), M.MCC(), M.F1(average="micro")], bits, uniform(0, 1, 16, 2))
add(
    "binary averages",
    lambda: [M.F1("f", None, None, "micro"), M.MCC(average="micro")],
    bits * 2 - 1,
    normal(16, 2),
    only="1.9",
)
add(
    "one score",
    lambda: [M.F1(threshold=0.3), M.Fbeta(beta=2), M.MCC(), M.BinaryAccuracy(threshold=0.7)],
    bits,
    uniform(0, 1, 16),
    only="2.0",
)
AVERAGES = ("micro", "macro", None)
add(
    "multiclass",
    lambda: [M.F1(class_type="multiclass", average=average) for average in AVERAGES],
    classes,
    scores,
    only="2.0",
)
add(
    "multilabel",
    lambda: [
        M.Fbeta("f", None, None, "multilabel", 0.5, mx.np.array([0.2, 0.4, 0.5, 0.7]), average)
        for average in AVERAGES
    ],
    integers(0, 2, 16, 4),
    scores,
    only="2.0",
)
add(
    "thresholds",
    lambda: [M.BinaryAccuracy(), M.BinaryAccuracy(threshold=mx.np.array([0.2, 0.4, 0.5, 0.7]))],
    integers(0, 2, 16, 4),
    scores,
    only="2.0",
)
add("errors", lambda: [M.MAE(), M.MSE(), M.RMSE(), M.Loss(), M.Torch()], *[normal(16, 2, 3)] * 2)
add("correlation", lambda: [M.PearsonCorrelation()], normal(16, 2), normal(16, 2), counted=False)
add("column", lambda: [M.MAE(), M.RMSE()], normal(16), normal(16, 1), only="1.9")
add("broadcast", lambda: [M.MSE()], normal(16, 1), normal(16, 3))
add(
    "pooled correlation",
    lambda: [M.PearsonCorrelation(average="micro")],
    normal(16),
    normal(16),
    only="1.9",
)
add(
    "vectors",
    lambda: [M.MeanPairwiseDistance(), M.MeanPairwiseDistance(p=4), M.MeanCosineSimilarity(eps=1)],
    *[normal(16, 2, 3)] * 2,
    only="2.0",
)


def gap(label, pred):
    return abs(label - pred).sum(), label.size


add(
    "made",
    lambda: [
        M.create(gap),
        M.np(lambda label, pred: float((label * pred).mean())),
        M.create(["mae", M.MSE("m"), ["rmse"]]),
        M.create('{"metric": "mae", "name": "json"}'),
        M.create(M.CompositeEvalMetric(["mse", "loss"]).get_config()),
    ],
    normal(16),
    normal(16),
    counted=False,
)


def local_and_global(_, label, pred):
    metric = M.create(["acc", "f1", "mcc", "pcc", "ce", M.F1(average="micro"), M.Perplexity(None)])
    metric.update([label[:8]], [pred[:8]])
    metric.reset_local()
    metric.update([label[8:]], [pred[8:]])
    return metric.get(), metric.get_global_name_value()


def by_name(_, label, pred):
    metric = M.CompositeEvalMetric(output_names=["a", "b"])
    metric.add(M.MAE(output_names=["b"], label_names=["y"]))
    metric.add("loss")
    metric.update_dict({"x": pred, "y": label}, {"a": label, "b": pred, "c": pred * 9})
    return metric.get(), str(M.Accuracy()), M.Accuracy(0).get_config()


cases.script("local and global", local_and_global, bits, uniform(0, 1, 16, 2), **LEGACY)
cases.script("by name", by_name, normal(4), normal(4))
cases.script("by name/nd", by_name, normal(4), normal(4), **LEGACY)


def read(metric, label, pred):
    metric.update([label], [pred])
    return metric.get()


cases.error("unknown", lambda: M.create("accuracy!"), dialects=BOTH)
cases.error("top 1", lambda: M.TopKAccuracy(1), dialects=BOTH)
cases.error("lengths", lambda x: M.MAE().update([x, x], [x]), normal(2), dialects=BOTH)
cases.error("swapped", lambda x, y: read(M.Accuracy(), x, y), normal(4, 3), normal(2, 3))
cases.error("three classes", lambda x, y: read(M.F1(), x, y), classes, normal(16, 2))
cases.error("three classes/nd", lambda x, y: read(M.MCC(), x, y), classes, normal(16, 2), **LEGACY)
cases.error(
    "no such class", lambda x, y: read(M.CrossEntropy(), x + 9, y), classes, scores, **LEGACY
)
cases.error(
    "too few classes", lambda x, y: read(M.F1(class_type="multiclass"), x + 9, y), classes, scores
)
