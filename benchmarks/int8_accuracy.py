"""What int8 costs a ResNet on Fashion-MNIST: ``python -m benchmarks.int8_accuracy FOLDER``.

The folder has the dataset's four files, as Debian's ``dataset-fashion-mnist`` does.
"""

import sys

import gluonish as mx
from gluonish import autograd, gluon
from gluonish.contrib import quantization
from gluonish.gluon.data import vision as data
from gluonish.gluon.model_zoo import vision

EPOCHS, BATCH, CALIBRATION = 2, 128, 512


def loader(folder, train):
    images = data.FashionMNIST(folder, train).transform_first(data.transforms.ToTensor())
    return gluon.data.DataLoader(images, BATCH, shuffle=train)


def trained(batches):
    net = vision.ResNetV1(vision.BasicBlockV1, [1, 1, 1], [16, 16, 32, 64], 10, thumbnail=True)
    net.initialize(mx.init.MSRAPrelu())
    net.hybridize()
    schedule = mx.lr_scheduler.CosineScheduler(EPOCHS * len(batches), 0.001)
    trainer = gluon.Trainer(net.collect_params(), "adam", {"lr_scheduler": schedule})
    loss_of = gluon.loss.SoftmaxCrossEntropyLoss()
    for _ in range(EPOCHS):
        for x, y in batches:
            with autograd.record():
                loss = loss_of(net(x), y)
            loss.backward()
            trainer.step(len(x))
    return net


def accuracy(net, batches):
    metric = gluon.metric.Accuracy()
    for x, y in batches:
        metric.update(y, net(x))
    return 100 * metric.get()[1]


def main(folder):
    mx.random.seed(0)
    train, test = loader(folder, True), loader(folder, False)
    net = trained(train)
    print(f"float32: {accuracy(net, test):.2f}%")
    for mode in ("none", "naive", "entropy"):
        options = {"calib_mode": mode, "num_calib_examples": CALIBRATION}
        print(
            f"{mode}: {accuracy(quantization.quantize_net(net, calib_data=train, **options), test):.2f}%"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
