"""The same workloads in eager PyTorch."""

import torch
from torch import nn

from benchmarks.shapes import WORKLOADS, batch


def dense(*widths):
    layers = []
    for inputs, outputs in zip(widths, widths[1:], strict=False):  # noqa: RUF007
        layers += nn.Linear(inputs, outputs), nn.ReLU()
    return nn.Sequential(*layers[:-1])


class Loop(nn.Module):
    def __init__(self):
        super().__init__()
        self.i2h, self.h2h, self.output = nn.Linear(28, 32), nn.Linear(32, 32), nn.Linear(32, 10)

    def forward(self, x):
        h = torch.zeros(x.shape[1], 32)
        for t in range(x.shape[0]):
            h = torch.tanh(self.i2h(x[t]) + self.h2h(h))
        return self.output(h)


class LanguageModel(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(2000, 256)
        self.lstm, self.output = nn.LSTM(256, 256, 2), nn.Linear(256, 2000)

    def forward(self, x):
        return self.output(self.lstm(self.embedding(x.long()))[0])


def unit(inputs, outputs, kernel, stride=1, groups=1, relu=True):
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), *[nn.ReLU()] * relu)


class Residual(nn.Module):
    def __init__(self, inputs, outputs, stride, bottleneck):
        super().__init__()
        narrow = outputs // 4
        if bottleneck:
            units = unit(inputs, narrow, 1, stride), unit(narrow, narrow, 3)
            self.body = nn.Sequential(*units, unit(narrow, outputs, 1, relu=False))
        else:
            units = unit(inputs, outputs, 3, stride), unit(outputs, outputs, 3, relu=False)
            self.body = nn.Sequential(*units)
        same = inputs == outputs
        self.shortcut = nn.Identity() if same else unit(inputs, outputs, 1, stride, relu=False)

    def forward(self, x):
        return torch.relu(self.body(x) + self.shortcut(x))


def classifier(layers, channels, classes):
    return nn.Sequential(
        *layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, classes)
    )


def resnet(stem, depths, bottleneck, classes):
    layers, channels = list(stem), 64
    for stage, depth in enumerate(depths):
        outputs = (256 if bottleneck else 64) << stage
        for i in range(depth):
            layers.append(Residual(channels, outputs, 2 if stage and not i else 1, bottleneck))
            channels = outputs
    return classifier(layers, channels, classes)


def mobilenet():
    layers, channels = [unit(3, 16, 3, 2)], 16
    widths = [32, 64, 64, 128, 128, *[256] * 6, 512, 512]
    for outputs, stride in zip(widths, [1, 2, 1, 2, 1, 2, 1, 1, 1, 1, 1, 2, 1], strict=True):
        layers += unit(channels, channels, 3, stride, groups=channels), unit(channels, outputs, 1)
        channels = outputs
    return classifier(layers, channels, 10)


def lenet():
    layers = [(nn.Conv2d(a, b, 5), nn.ReLU(), nn.MaxPool2d(2)) for a, b in ((1, 20), (20, 50))]
    return nn.Sequential(*layers[0], *layers[1], nn.Flatten(), dense(800, 500, 10))


def transformer():
    layers = [nn.TransformerEncoderLayer(128, 4, 512, 0, batch_first=True) for _ in range(2)]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(64 * 128, 10))


NETS = {
    "tiny": lambda: dense(20, 64, 64, 10),
    "tiny-imperative": lambda: dense(20, 64, 64, 10),
    "mlp": lambda: dense(784, 256, 128, 10),
    "loop": Loop,
    "lenet": lenet,
    "resnet18": lambda: resnet([nn.Conv2d(3, 64, 3, 1, 1, bias=False)], [2] * 4, False, 10),
    "mobilenet": mobilenet,
    "lstm": LanguageModel,
    "transformer": transformer,
    "resnet50-infer": lambda: resnet(
        [unit(3, 64, 7, 2), nn.MaxPool2d(3, 2, 1)], [3, 4, 6, 3], True, 1000
    ),
}


def build(name):
    """A function that takes one step."""
    x, y = map(torch.from_numpy, batch(name))
    net, y = NETS[name](), y.long().flatten()
    if not WORKLOADS[name].trains:
        net.eval()
        return torch.inference_mode()(lambda: net(x).numpy())
    optimizer = torch.optim.SGD(net.parameters(), 0.01, momentum=0.9)

    def step():
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(net(x).flatten(0, -2), y)
        loss.backward()
        optimizer.step()
        return loss.item()

    return step
