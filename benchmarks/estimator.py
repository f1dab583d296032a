"""``Estimator.fit`` beside the hand-written loop, on steps so small that any overhead shows."""

import logging
import statistics
import timeit

import numpy as np

from gluonish import autograd, gluon, waitall
from gluonish.gluon import metric, nn
from gluonish.gluon.contrib.estimator import Estimator, ProgressHandler

BATCH, STEPS, ROUNDS = 64, 200, 11


def compare(features, hidden):
    random = np.random.default_rng(0)
    x = random.random((BATCH * STEPS, features), np.float32)
    y = random.integers(10, size=len(x), dtype=np.int32)
    data = gluon.data.DataLoader(gluon.data.ArrayDataset(x, y), BATCH, shuffle=True)
    net, loss_fn = nn.HybridSequential(), gluon.loss.SoftmaxCrossEntropyLoss()
    net.add(nn.Dense(hidden, activation="relu"), nn.Dense(10))
    net.initialize()
    net.hybridize()
    trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.01})
    estimator = Estimator(net, loss_fn, trainer=trainer)
    estimator.logger.setLevel(logging.WARNING)

    def by_hand():
        accuracy, mean_loss = metric.Accuracy(), metric.Loss()
        for x, y in data:
            with autograd.record():
                pred = net(x)
                loss = loss_fn(pred, y)
            loss.backward()
            trainer.step(len(x))
            accuracy.update(y, pred)
            mean_loss.update(None, loss)
        return accuracy.get(), mean_loss.get()

    def fit():
        estimator.fit(data, epochs=1, event_handlers=ProgressHandler(disable=True))

    times = []
    for _ in range(ROUNDS + 1):  # the first round warms up
        times.append(
            [timeit.timeit(lambda f=f: (f(), waitall()), number=1) for f in (fit, by_hand)]
        )
    ratio = statistics.median(ours / theirs for ours, theirs in times[1:])
    ours, theirs = np.median(times[1:], 0) / STEPS * 1e6
    print(
        f"{features}-{hidden}-10: fit {ours:.0f} µs a step, by hand {theirs:.0f} µs; "
        f"{ratio:.2f} times the hand-written loop's time"
    )


if __name__ == "__main__":
    compare(16, 16)
    compare(784, 256)
