"""What the PyTorch twins share. Each does the work of its namesake, as a PyTorch user would write it.

They use what is fast there: fused optimizers and attention, `inference_mode`, and whole batches cut
from tensors. `torch.compile` would cost more than any of them takes.
"""

import collections
import gzip
import os
import zlib

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

FASHION_MNIST = os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist")
_PREFIXES = {nn.Linear: "dense", nn.Conv2d: "conv", nn.Embedding: "embedding", nn.GRU: "gru"}
_made = collections.Counter()


def floats(values):
    return torch.as_tensor(values, dtype=torch.float32)


def draw(weight, name):
    """The values that `Seeded` gives the parameter of this name."""
    bound = (3 / np.prod(weight.shape[1:])) ** 0.5
    rng = np.random.RandomState(zlib.crc32(name.encode()))
    weight.data.copy_(floats(rng.uniform(-bound, bound, weight.shape)))


def seeded(net):
    """Start from the weights of the Gluon program, whose layers are numbered as they are made."""
    for layer in net.modules():
        if prefix := _PREFIXES.get(type(layer)):
            for name, values in layer.named_parameters():
                kind, *place = name.split("_")  # a GRU has such as weight_ih_l0
                part = f"{place[1]}_{place[0][0]}2h_" if place else ""
                if kind == "bias":
                    nn.init.zeros_(values)
                else:
                    draw(values, f"{prefix}{_made[prefix]}_{part}weight")
            _made[prefix] += 1
    return net


def xavier(net):
    for values in net.parameters():
        (nn.init.xavier_uniform_ if values.ndim > 1 else nn.init.zeros_)(values)
    return net


def batches(tensors, size, shuffle=True):
    count = len(tensors[0])
    order = torch.as_tensor(np.random.permutation(count)) if shuffle else torch.arange(count)
    for chosen in order.split(size):
        yield [x[chosen] for x in tensors]


def fashion_mnist(part, size):
    with gzip.open(f"{FASHION_MNIST}/{part}-images-idx3-ubyte.gz") as file:
        images = np.frombuffer(file.read(16 + 784 * size), "uint8", offset=16)
    with gzip.open(f"{FASHION_MNIST}/{part}-labels-idx1-ubyte.gz") as file:
        labels = np.frombuffer(file.read(8 + size), "uint8", offset=8)
    return torch.tensor(images).reshape(-1, 1, 28, 28) / 255, torch.tensor(labels).long()


def fit(net, train, test, optimizer, epochs, size):
    """Gives the last epoch's loss, and the accuracy after it."""

    def correct(scores, y):
        return int((scores.argmax(1) == y).sum())

    for epoch in range(epochs):
        total = right = 0
        net.train()
        for x, y in batches(train, size):
            loss = F.cross_entropy(scores := net(x), y)
            descend(optimizer, loss)
            total, right = total + loss.item() * len(y), right + correct(scores, y)
        net.eval()
        with torch.inference_mode():
            tested = sum(correct(net(x), y) for x, y in batches(test, size, shuffle=False))
        loss, accuracy = total / len(train[1]), tested / len(test[1])
        print(f"epoch {epoch}: loss {loss:.4f}, {right} right, test {accuracy:.3f}")
    return loss, accuracy


def descend(optimizer, loss):
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
