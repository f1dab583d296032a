"""The Estimator's events, metrics, checkpoints and stopping, and the logging callbacks."""

import logging
import os
import re
import tempfile
import types
import unittest
import warnings

import mxnet as mx
import numpy as onp
from mxnet import gluon
from mxnet.gluon.contrib import estimator as est

from tests.parity.kit import Cases

cases = Cases(hybrid=False)


def metrics():
    return getattr(gluon, "metric", None) or mx.metric


def loader(size=12):
    x = onp.random.RandomState(size).randn(size, 3).astype("float32")
    return gluon.data.DataLoader(gluon.data.ArrayDataset(x, (x[:, 0] > 0).astype("float32")), 4)


def make(loss=None, **options):
    net = gluon.nn.Dense(2, in_units=3)
    net.initialize(mx.init.Constant(0.1))
    options.setdefault("trainer", gluon.Trainer(net.collect_params(), "sgd", {"momentum": 0.5}))
    estimator = est.Estimator(net, loss or gluon.loss.SoftmaxCrossEntropyLoss(), **options)
    estimator.logger.handlers = [logging.NullHandler()]
    return estimator


def spy(log, name, priority=None):
    def listener(event):
        def listen(self, estimator, *args, **kwargs):
            counts = [x.num_inst for x in estimator.train_metrics[:1] + estimator.val_metrics[:1]]
            steps = estimator.trainer.optimizer.num_update
            log.append(f"{name} {event} {args} {sorted(kwargs)} {steps} {list(map(int, counts))}")

        return listen

    mixins = (
        est.TrainBegin,
        est.EpochBegin,
        est.BatchBegin,
        est.BatchEnd,
        est.EpochEnd,
        est.TrainEnd,
    )
    events = [re.sub("(?<=.)([A-Z])", r"_\1", mixin.__name__).lower() for mixin in mixins]
    members = {event: listener(event) for event in events}
    return type("Spy", mixins, members if priority is None else {**members, "priority": priority})()


def training(**length):
    estimator, log = make(), []
    spies = [spy(log, "plain"), spy(log, "first", -3000), spy(log, "between", -1500)]
    estimator.fit(loader(10), loader(6), event_handlers=spies, **length)
    estimator.evaluate(loader(6), event_handlers=spy(log, "evaluate"))
    values = [x.get() for x in estimator.train_metrics + estimator.val_metrics]
    return "\n".join(log), [(name, float(x)) for name, x in values], estimator.net.weight.data()


def epochs(_):
    return training(epochs=2)


def batches(_):
    return training(batches=4)


def names(_):
    given = [
        {"loss": gluon.loss.L2Loss()},
        {"train_metrics": metrics().MSE()},
        {"val_metrics": [metrics().MSE()], "val_loss": gluon.loss.L1Loss()},
        {"train_metrics": metrics().create(["acc", "f1"])},
    ]
    return [[x.name for x in e.train_metrics + e.val_metrics] for e in (make(**x) for x in given)]


def files(length, **options):
    estimator = make()
    with tempfile.TemporaryDirectory() as folder:
        handler = est.CheckpointHandler(folder, monitor=estimator.train_metrics[1], **options)
        estimator.fit(loader(), event_handlers=[handler], **length)
        return sorted(x for x in os.listdir(folder) if x.endswith((".params", ".states")))


def checkpoints(_):
    return [
        files({"epochs": 3}, max_checkpoints=2, save_best=True, mode="min", model_prefix="m"),
        files({"epochs": 3}, batch_period=2, epoch_period=2, max_checkpoints=20),
        files({"batches": 4}, batch_period=1, epoch_period=None),
    ]


def stops(values, **options):
    class Scripted(metrics().EvalMetric):
        epoch = -1

        def update(self, labels, preds):
            self.epoch += 1

        def get(self):
            return self.name, values[max(self.epoch, 0)]

    estimator = make(train_metrics=Scripted("x"))
    handler = est.EarlyStoppingHandler(estimator.train_metrics[0], **options)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        estimator.fit(loader(4), epochs=len(values), event_handlers=[handler])
    return handler.current_epoch, handler.stopped_epoch, handler.wait, float(handler.best)


def early_stopping(_):
    return [
        *(stops([5, 4, 4, 4.5, 3, 6, 7, 8, 9], mode="min", patience=n) for n in range(4)),
        stops([5, 4, 3.9, 3], mode="min", min_delta=0.5),
        stops([1, 2, 2.1, 3], mode="max", min_delta=0.5),
        stops([5, 4, 3, 2], mode="min", baseline=1, patience=2),
        stops([5, onp.nan, 6, 4, 7], mode="max"),
    ]


def periods(_):
    class EndsEpoch(est.BatchEnd):
        def batch_end(self, estimator, *args, **kwargs):
            return estimator.trainer.optimizer.num_update == 2

    estimator, log = make(), []

    def validate(**given):
        log.append((estimator.trainer.optimizer.num_update, sorted(given)))

    handler = est.ValidationHandler(loader(), validate, epoch_period=2, batch_period=3)
    estimator.fit(loader(), epochs=3, event_handlers=[handler, EndsEpoch()])
    return log


def callbacks(_):
    made = [
        mx.callback.Speedometer(4, 2),
        mx.callback.Speedometer(4, 2, auto_reset=False),
        mx.callback.ProgressBar(3, 10),
        mx.callback.log_train_metric(2, True),
        mx.callback.LogValidationMetricsCallback(),
    ]
    array = mx.np.array if mx.npx.is_np_array() else mx.nd.array
    with unittest.TestCase().assertLogs(level="INFO") as caught:
        for callback in made:
            for epoch, metric in enumerate([metrics().MSE(), None]):
                for i in range(5):
                    if metric:
                        metric.update([array([0.0])], [array([float(i)])])
                    callback(types.SimpleNamespace(epoch=epoch, nbatch=i, eval_metric=metric))
    return [re.sub(r"Speed: \S+", "Speed:", record.getMessage()) for record in caught.records]


for script in (epochs, batches, names, checkpoints, early_stopping, periods, callbacks):
    cases.script(script.__name__, script)
    cases.script(f"1.9/{script.__name__}", script, frontend="nd", dialects=("1.9",))

for name, mistake in {
    "no length": lambda: make().fit(loader()),
    "two lengths": lambda: make().fit(loader(), epochs=1, batches=1),
    "handler": lambda: make().fit(loader(), epochs=1, event_handlers=[3]),
    "arrays": lambda: make().fit([mx.nd.ones((4, 3))], epochs=1),
    "iterator": lambda: make().evaluate(mx.io.NDArrayIter(onp.ones((4, 3)), onp.ones(4))),
    "loss": lambda: make(abs),
    "metric": lambda: make(train_metrics="acc"),
    "trainer": lambda: make(trainer=3),
    "best without monitor": lambda: est.CheckpointHandler(tempfile.gettempdir(), save_best=True),
    "log_interval": lambda: est.LoggingHandler("batch"),
    "sort_by": lambda: mx.profiler.dumps(sort_by="name"),
    "profiler state": lambda: mx.profiler.set_state("go"),
}.items():
    cases.error(f"refuses/{name}", mistake)
