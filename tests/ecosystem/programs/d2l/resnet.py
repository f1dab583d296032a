"""An 18-layer residual network on Fashion-MNIST."""

from _course import Clothes, d2l, train
from mxnet import init
from mxnet.gluon import nn


class ResNet(d2l.Classifier):
    def __init__(self, widths, lr):
        super().__init__()
        self.save_hyperparameters()
        self.net = nn.Sequential()
        self.net.add(nn.Conv2D(widths[0], 7, strides=2, padding=3), nn.BatchNorm())
        self.net.add(nn.Activation("relu"), nn.MaxPool2D(3, strides=2, padding=1))
        for stage, width in enumerate(widths):
            first = d2l.Residual(width, use_1x1conv=stage > 0, strides=2 if stage else 1)
            self.net.add(first, d2l.Residual(width))
        self.net.add(nn.GlobalAvgPool2D(), nn.Dense(10))
        self.net.initialize(init.Xavier())


# The last batch has 56 pictures. After one of 16, MXNet's own loss is 0.7 to 1.8, as the seed has it.
data = Clothes(batch_size=64, size=(48, 48), num_train=2040, num_val=500)
model = ResNet([32, 64, 128, 256], lr=0.02)
model.layer_summary((1, 1, 48, 48))
train(model, data, max_epochs=2)
