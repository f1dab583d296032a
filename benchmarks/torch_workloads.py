"""The same workloads in PyTorch: eager, channels last, or compiled."""

import functools
import os

import torch
from torch import nn

from benchmarks.peers import ROOT
from benchmarks.shapes import INCEPTION, WORKLOADS, batch, network_of

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
torch.backends.cudnn.benchmark = True  # as XLA times its candidates
torch.backends.cudnn.allow_tf32 = False  # float32, as in the others
ReLU = functools.partial(nn.ReLU, inplace=True)


def dense(*widths):
    layers = []
    for inputs, outputs in zip(widths, widths[1:], strict=False):  # noqa: RUF007
        layers += nn.Linear(inputs, outputs), ReLU()
    return nn.Sequential(*layers[:-1])


class Loop(nn.Module):
    def __init__(self):
        super().__init__()
        self.i2h, self.h2h, self.output = nn.Linear(28, 32), nn.Linear(32, 32), nn.Linear(32, 10)

    def forward(self, x):
        h = x.new_zeros(x.shape[1], 32)
        for t in range(x.shape[0]):
            h = torch.tanh(self.i2h(x[t]) + self.h2h(h))
        return self.output(h)


class LanguageModel(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(2000, 256)
        self.lstm, self.output = nn.LSTM(256, 256, 2), nn.Linear(256, 2000)

    def forward(self, x):
        return self.output(self.lstm(self.embedding(x))[0]).flatten(0, 1)


def unit(inputs, outputs, kernel, stride=1, groups=1, relu=True):
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), *[ReLU()] * relu)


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
        return torch.relu_(self.body(x) + self.shortcut(x))


def classifier(layers, channels, classes):
    return nn.Sequential(
        *layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, classes)
    )


def stages(block, depths, width):
    channels = 64
    for stage, depth in enumerate(depths):
        for i in range(depth):
            yield block(channels, width << stage, 2 if stage and not i else 1)
            channels = width << stage


def imagenet_stem():
    return unit(3, 64, 7, 2), nn.MaxPool2d(3, 2, 1)


def resnet(stem, depths, bottleneck, classes):
    block, width = functools.partial(Residual, bottleneck=bottleneck), 256 if bottleneck else 64
    return classifier([*stem, *stages(block, depths, width)], 8 * width, classes)


def activated(inputs):
    return nn.BatchNorm2d(inputs), ReLU()


class PreActivated(nn.Module):
    def __init__(self, inputs, outputs, stride):
        super().__init__()
        self.activate = nn.Sequential(*activated(inputs))
        last = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False)
        self.body = nn.Sequential(unit(inputs, outputs, 3, stride), last)
        same = inputs == outputs
        self.shortcut = None if same else nn.Conv2d(inputs, outputs, 1, stride, bias=False)

    def forward(self, x):
        y = self.activate(x)
        return self.body(y) + (x if self.shortcut is None else self.shortcut(y))


def resnet34v2():
    stem = nn.BatchNorm2d(3, affine=False), *imagenet_stem()
    return classifier([*stem, *stages(PreActivated, [3, 4, 6, 3], 64), *activated(512)], 512, 10)


def unit6(*sizes, **options):
    return unit(*sizes, **options, relu=False).append(nn.ReLU6(inplace=True))


class InvertedResidual(nn.Sequential):
    def __init__(self, inputs, wide, outputs, stride):
        depthwise = unit6(wide, wide, 3, stride, groups=wide)
        super().__init__(unit6(inputs, wide, 1), depthwise, unit(wide, outputs, 1, relu=False))
        self.has_shortcut = stride == 1 and inputs == outputs

    def forward(self, x):
        y = super().forward(x)
        return y + x if self.has_shortcut else y


def mobilenetv2():
    layers, channels = [unit6(3, 32, 3, 2), InvertedResidual(32, 32, 16, 1)], 16
    plan = (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)
    for outputs, depth, stride in plan:
        for i in range(depth):
            layers.append(InvertedResidual(channels, 6 * channels, outputs, 1 if i else stride))
            channels = outputs
    head = nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(1280, 1000, bias=False)
    return nn.Sequential(*layers, unit6(channels, 1280, 1), *head)


def mobilenet():
    layers, channels = [unit(3, 16, 3, 2)], 16
    widths = [32, 64, 64, 128, 128, *[256] * 6, 512, 512]
    for outputs, stride in zip(widths, [1, 2, 1, 2, 1, 2, 1, 1, 1, 1, 1, 2, 1], strict=True):
        layers += unit(channels, channels, 3, stride, groups=channels), unit(channels, outputs, 1)
        channels = outputs
    return classifier(layers, channels, 10)


def lenet():
    layers = [(nn.Conv2d(a, b, 5), ReLU(), nn.MaxPool2d(2)) for a, b in ((1, 20), (20, 50))]
    return nn.Sequential(*layers[0], *layers[1], nn.Flatten(), dense(800, 500, 10))


def transformer():
    layers = [nn.TransformerEncoderLayer(128, 4, 512, 0, batch_first=True) for _ in range(2)]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(64 * 128, 10))


class Beside(nn.ModuleList):
    def forward(self, x):
        return torch.cat([branch(x) for branch in self], 1)


def densenet():
    def convolved(inputs, outputs, kernel):
        return *activated(inputs), nn.Conv2d(inputs, outputs, kernel, 1, kernel // 2, bias=False)

    layers, channels = [*imagenet_stem()], 64
    for stage, depth in enumerate((6, 12, 24, 16)):
        if stage:
            layers += *convolved(channels, channels // 2, 1), nn.AvgPool2d(2)
            channels //= 2
        for _ in range(depth):
            grown = nn.Sequential(*convolved(channels, 128, 1), *convolved(128, 32, 3))
            layers.append(Beside([nn.Identity(), grown]))
            channels += 32
    return classifier([*layers, *activated(channels)], channels, 10)


def inception():
    pool = nn.MaxPool2d(3, 2, 1)
    layers, channels = [unit(3, 64, 7, 2), pool, unit(64, 64, 1), unit(64, 192, 3), pool], 192
    for one, to_three, three, to_five, five, pooled in INCEPTION:
        branches = [
            unit(channels, one, 1),
            nn.Sequential(unit(channels, to_three, 1), unit(to_three, three, 3)),
            nn.Sequential(unit(channels, to_five, 1), unit(to_five, five, 5)),
            nn.Sequential(nn.MaxPool2d(3, 1, 1), unit(channels, pooled, 1)),
        ]
        layers.append(Beside(branches))
        channels = one + three + five + pooled
    layers.insert(-1, pool)
    return classifier(layers, channels, 10)


def unet():
    def twice(inputs, width):
        return nn.Sequential(unit(inputs, width, 3), unit(width, width, 3))

    def level(inputs, width, coarser):
        coarser = nn.Sequential(
            nn.MaxPool2d(2), coarser, nn.ConvTranspose2d(2 * width, width, 2, 2)
        )
        both = Beside([nn.Identity(), coarser])
        return nn.Sequential(twice(inputs, width), both, twice(2 * width, width))

    return nn.Sequential(level(3, 32, level(32, 64, twice(64, 128))), nn.Conv2d(32, 10, 1))


def conv1d():
    layers = []
    for inputs, outputs, stride in ((32, 64, 1), (64, 128, 2), (128, 128, 2)):
        layers += nn.Conv1d(inputs, outputs, 5, stride, padding=2), ReLU()
    return nn.Sequential(*layers, nn.AdaptiveAvgPool1d(1), nn.Flatten(), nn.Linear(128, 10))


def embedding():
    table = nn.Embedding(WORKLOADS["embedding"].tokens, 32, sparse=True)
    return nn.Sequential(table, nn.Flatten(), dense(20 * 32, 128, 10))


def vgg11():
    layers, channels = [], 3
    for widths in [64], [128], [256] * 2, [512] * 2, [512] * 2:
        for width in widths:
            layers += nn.Conv2d(channels, width, 3, padding=1), *activated(width)
            channels = width
        layers.append(nn.MaxPool2d(2))
    first, second = ((nn.Linear(n, 4096), ReLU(), nn.Dropout()) for n in (channels, 4096))
    return nn.Sequential(*layers, nn.Flatten(), *first, *second, nn.Linear(4096, 10))


def squeezenet():
    def convolved(inputs, outputs, kernel):
        return nn.Sequential(nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2), ReLU())

    layers, channels = [nn.Conv2d(3, 64, 3, 2), ReLU()], 64
    for widths in [16, 16], [32, 32], [48, 48, 64, 64]:
        layers.append(nn.MaxPool2d(3, 2, ceil_mode=True))
        for width in widths:
            expansions = Beside(convolved(width, 4 * width, kernel) for kernel in (1, 3))
            layers += convolved(channels, width, 1), expansions
            channels = 8 * width
    head = nn.Dropout(), convolved(channels, 10, 1), nn.AvgPool2d(13), nn.Flatten()
    return nn.Sequential(*layers, *head)


NETS = {
    "tiny": lambda: dense(20, 64, 64, 10),
    "mlp": lambda: dense(784, 256, 128, 10),
    "loop": Loop,
    "lenet": lenet,
    "resnet18": lambda: resnet([nn.Conv2d(3, 64, 3, 1, 1, bias=False)], [2] * 4, False, 10),
    "mobilenet": mobilenet,
    "lstm": LanguageModel,
    "transformer": transformer,
    "resnet50-infer": lambda: resnet(imagenet_stem(), [3, 4, 6, 3], True, 1000),
    "mobilenetv2-infer": mobilenetv2,
    "densenet": densenet,
    "inception": inception,
    "unet": unet,
    "conv1d": conv1d,
    "embedding": embedding,
    "vgg11": vgg11,
    "squeezenet": squeezenet,
    "resnet34v2": resnet34v2,
}


def compiled(net, trains):
    os.environ.setdefault(
        "TORCHINDUCTOR_CACHE_DIR", str((ROOT / ".oracles" / "inductor").resolve())
    )
    return torch.compile(net, options={"freezing": not trains})


def build(name, implementation="torch"):
    """A function that takes one step."""
    x, y = (torch.from_numpy(values).to(DEVICE) for values in batch(name))
    x, y = x.long() if WORKLOADS[name].tokens else x, y.long()
    net, y = NETS[network_of(name)]().to(DEVICE), y.flatten() if network_of(name) == "lstm" else y
    trains = WORKLOADS[name].trains
    net.train(trains)
    if implementation != "torch" and x.ndim == 4:
        net, x = (each.to(memory_format=torch.channels_last) for each in (net, x))
    if implementation == "torch-compile":
        net = compiled(net, trains)
    if not trains:
        return torch.inference_mode()(lambda: net(x).cpu().numpy())
    if name == "embedding":
        optimizer = torch.optim.Adagrad(net.parameters(), 0.01)
    else:
        optimizer = torch.optim.SGD(net.parameters(), 0.01, momentum=0.9, fused=True)

    def step():
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(net(x), y)
        loss.backward()
        optimizer.step()
        return loss.item()

    return step
