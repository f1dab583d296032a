"""Train a small convolutional net on real images, save it and load it back."""

from __future__ import annotations

import argparse
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy
from tqdm import tqdm

import gluonish as mx
from gluonish import autograd, gluon
from gluonish._cli import digits
from gluonish._cli.options import at_least
from gluonish.gluon import nn

_EPOCHS = {"digits": 15, "fashion-mnist": 1}
_BATCH_SIZE = 100  # it divides every set here, so each compiles for one shape


class ConvNet(gluon.HybridBlock):
    """Two convolutions and two dense layers, for grey images of any size."""

    def __init__(self, classes: int = 10) -> None:
        super().__init__()
        self.features = nn.HybridSequential()
        for channels in (16, 32):
            self.features.add(
                nn.Conv2D(channels, kernel_size=3, padding=1, use_bias=False),
                nn.BatchNorm(),
                nn.MaxPool2D(2),
                nn.Activation("relu"),
            )
        self.hidden = nn.Dense(128, activation="relu")
        self.dropout = nn.Dropout(0.2)
        self.output = nn.Dense(classes)

    def forward(self, x: Any) -> Any:
        return self.output(self.dropout(self.hidden(self.features(x))))


def load_digits() -> tuple[Any, Any]:
    """1,400 of the bundled digits to train on, and 300 others to test on."""
    images, labels = digits.load()
    order = numpy.random.default_rng(0).permutation(len(labels))
    training, test = (
        gluon.data.ArrayDataset(images[i], labels[i]) for i in (order[:1400], order[-300:])
    )
    return training, test


def load_fashion_mnist() -> tuple[Any, Any]:
    """The training and test sets, from ``MXNET_HOME``, Debian's package or a download."""
    vision = gluon.data.vision
    sets = (vision.FashionMNIST(train=train) for train in (True, False))
    training, test = (part.transform_first(vision.transforms.ToTensor()) for part in sets)
    return training, test


def _batches(loader: Any) -> Iterator[list[Any]]:
    return ([x.to_device(mx.current_device()) for x in batch] for batch in loader)


def train(net: gluon.Block, dataset: Any, epochs: int) -> None:
    """An ordinary Gluon training loop."""
    loader = gluon.data.DataLoader(dataset, _BATCH_SIZE, shuffle=True)
    loss = gluon.loss.SoftmaxCrossEntropyLoss()
    trainer = gluon.Trainer(net.collect_params(), "adam", {"learning_rate": 0.003})
    with tqdm(total=epochs * len(loader), desc="training", unit="batch", mininterval=0.5) as bar:
        for _ in range(epochs):
            for images, labels in _batches(loader):
                with autograd.record():
                    losses = loss(net(images), labels)
                losses.backward()
                trainer.step(len(images))
                bar.set_postfix(loss=f"{losses.asnumpy().mean():.3f}", refresh=False)
                bar.update()


def predict(net: gluon.Block, dataset: Any) -> tuple[numpy.ndarray, float]:
    """The network's scores for every sample, and its accuracy."""
    accuracy, scores = gluon.metric.Accuracy(), []
    for images, labels in _batches(gluon.data.DataLoader(dataset, _BATCH_SIZE)):
        scores.append(net(images))
        accuracy.update(labels, scores[-1])
    return numpy.concatenate([batch.asnumpy() for batch in scores]), accuracy.get()[1]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--data",
        choices=list(_EPOCHS),
        default="digits",
        help="the bundled UCI digits (the default), or all of Fashion-MNIST",
    )
    parser.add_argument(
        "--epochs", type=at_least(1), help="default: 15 of digits, 1 of fashion-mnist"
    )
    parser.add_argument("--seed", type=int, default=0, help="the random seed (default: 0)")
    parser.add_argument(
        "--device", choices=["cpu", "gpu", "tpu"], default="cpu", help="default: cpu"
    )


def run(arguments: argparse.Namespace) -> int:
    with mx.Device(arguments.device):
        return _demonstrate(arguments)


def _demonstrate(arguments: argparse.Namespace) -> int:
    start = time.perf_counter()
    mx.random.seed(arguments.seed)
    if arguments.data == "digits":
        print("UCI handwritten digits (E. Alpaydin and C. Kaynak, CC BY 4.0)")
        training_set, test_set = load_digits()
    else:
        print("Fashion-MNIST (H. Xiao, K. Rasul and R. Vollgraf, Zalando Research)")
        training_set, test_set = load_fashion_mnist()

    net = ConvNet()
    net.initialize(mx.init.Xavier())
    net.hybridize()
    train(net, training_set, arguments.epochs or _EPOCHS[arguments.data])
    scores, accuracy = predict(net, test_set)
    print(f"test accuracy: {accuracy:.1%} on {len(test_set)} held-out images")

    reloaded = ConvNet()
    with tempfile.TemporaryDirectory() as folder:
        net.save_parameters(Path(folder) / "demo.params")
        reloaded.load_parameters(Path(folder) / "demo.params")
    reloaded.hybridize()
    if not numpy.allclose(predict(reloaded, test_set)[0], scores, atol=1e-4):
        print("saved and reloaded, but the predictions differ")
        return 1
    print("saved and reloaded: the predictions are the same")
    print(f"{time.perf_counter() - start:.1f} s, with {mx.engine.stats()['compiles']} compilations")
    return 0
