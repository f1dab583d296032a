"""Train, save, load and predict: ``forecasting.py SIDE DEPTH ESTIMATOR...``.

Files go to the folder ``SIDE``. What is to be compared is read from ``mxnet``, so MXNet runs first.
``DEPTH`` is ``full``, or ``brief`` for two training steps and no Symbol predictors.
"""

import os
import sys
from pathlib import Path

import mxnet as mx
import numpy as np
import report
from _estimators import build
from gluonts.model.predictor import Predictor
from gluonts.mx.distribution.distribution_output import ArgProj
from gluonts.mx.trainer.callback import Callback


def seed():
    np.random.seed(0)  # GluonTS cuts its windows with NumPy
    mx.random.seed(0)


def emptied(folder):
    folder.mkdir(parents=True, exist_ok=True)
    for path in folder.iterdir():
        path.unlink()
    return folder


class FromMXNetsWeights(Callback):
    """Starts training from the weights that MXNet drew, and keeps each epoch's loss."""

    def __init__(self, name):
        self.name, self.losses = name, []

    def on_network_initializing_end(self, training_network):
        training_network.save_parameters(f"{side}/{self.name}/first.params")
        training_network.load_parameters(f"mxnet/{self.name}/first.params")

    def on_train_epoch_end(self, epoch_no, epoch_loss, training_network, trainer):
        self.losses.append(float(epoch_loss))
        return True


def loss_and_gradients(estimator, dataset, weights):
    """Those of one batch without dropout, and the arguments of the predicted distributions."""
    net, arguments = estimator.create_training_network(), []
    net.load_parameters(weights)

    def watch(block):
        if isinstance(block, ArgProj):
            block.register_forward_hook(lambda _, inputs, outputs: arguments.append(outputs))

    net.apply(watch)
    seed()
    series = estimator.create_transformation().apply(dataset)
    batch = next(iter(estimator.create_training_data_loader(series)))
    with mx.autograd.record(train_mode=False):
        output = net(*batch.values())
    loss = output[0] if isinstance(output, list | tuple) else output
    loss.backward(train_mode=False)
    learnt = [p for p in net.collect_params().values() if p.grad_req != "null"]
    return [loss, arguments, np.concatenate([p.grad().asnumpy().ravel() for p in learnt])]


def forecast(predictor, dataset):
    """A row for each sample; a single one if the model predicts quantiles or points."""
    seed()
    forecasts = list(predictor.predict(dataset))
    if hasattr(forecasts[0], "samples"):
        return np.hstack([x.samples.reshape(len(x.samples), -1) for x in forecasts])
    return np.hstack([x.forecast_array.reshape(1, -1) for x in forecasts])


def save_and_load(name, kind, make_predictor, dataset):
    with report.case(f"{name}: {kind} loads back"):
        predictor, folder = make_predictor(), emptied(Path(side, name, kind))
        predictor.serialize(folder)
        loaded = Predictor.deserialize(folder)
        forecasts = [forecast(x, dataset) for x in (predictor, loaded)]
        report.value(f"{name}: {kind} loads back", forecasts)
    with report.case(f"{name}: MXNet's {kind}"):
        loaded = Predictor.deserialize(Path("mxnet", name, kind))
        report.value(f"{name}: MXNet's {kind}", forecast(loaded, dataset))


def run(name):
    Path(side, name).mkdir(parents=True, exist_ok=True)
    watcher = FromMXNetsWeights(name)
    epochs, batches = (4, 15) if depth == "full" else (1, 2)
    estimator, dataset = build(
        name, epochs=epochs, num_batches_per_epoch=batches, callbacks=[watcher]
    )
    seed()
    _, net, predictor = estimator.train_model(dataset)
    net.save_parameters(f"{side}/{name}/last.params")
    report.value(f"{name}: training", watcher.losses)
    with report.case(f"{name}: loss and gradients"):
        results = loss_and_gradients(estimator, dataset, f"mxnet/{name}/last.params")
        report.value(f"{name}: loss and gradients", results)
    save_and_load(name, "predictor", lambda: predictor, dataset)
    if depth == "full":
        convert = predictor.as_symbol_block_predictor
        save_and_load(name, "Symbol predictor", lambda: convert(dataset=dataset), dataset)


side, depth, *names = sys.argv[1:]
if names == ["WaveNet"]:  # MXNet cannot train it with these kernels, nor run an RNN without them
    os.environ["MXNET_MKLDNN_ENABLED"] = "0"
for name in names:
    with report.case(f"{name}: training"):
        run(name)
