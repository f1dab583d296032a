"""Per-sample gradients beside a loop over the samples: ``python -m benchmarks.transforms``."""

import timeit

import gluonish as mx
from gluonish import autograd, gluon, np
from gluonish.gluon import nn


def mlp(*widths):
    return [*(nn.Dense(width, "relu") for width in widths), nn.Dense(10)]


def lenet():
    convolutions = nn.Conv2D(6, 5, activation="relu"), nn.Conv2D(16, 5, activation="relu")
    return [convolutions[0], nn.MaxPool2D(), convolutions[1], nn.MaxPool2D(), *mlp(120, 84)]


CASES = {
    "MLP 20-64-64-10, 256 samples": (lambda: mlp(64, 64), (256, 20)),
    "MLP 100-128-10, 128 samples": (lambda: mlp(128), (128, 100)),
    "MLP 784-128-10, 128 samples": (lambda: mlp(128), (128, 784)),
    "MLP 784-256-256-10, 64 samples": (lambda: mlp(256, 256), (64, 784)),
    "LeNet, 64 samples": (lenet, (64, 1, 28, 28)),
}


def compare(layers, shape):
    net, loss_of = nn.HybridSequential(), gluon.loss.SoftmaxCrossEntropyLoss()
    net.add(*layers())
    net.initialize()
    net.hybridize()
    x, y = np.random.normal(size=shape), np.random.randint(0, 10, shape[:1])

    def by_loop():
        parameters, found = net.collect_params(), []
        for i in range(len(x)):
            with autograd.record():
                loss = loss_of(net(x[i : i + 1]), y[i : i + 1])
            loss.backward()
            found.append([parameter.grad().copy() for parameter in parameters.values()])
        return dict(zip(parameters, map(np.stack, zip(*found, strict=True)), strict=True))

    def at_once():
        return autograd.per_sample_grad(lambda x, y: loss_of(net(x), y), net)(x, y)

    def seconds(run):
        return min(timeit.repeat(lambda: (run(), mx.waitall()), number=1, repeat=30))

    ours, looped = at_once(), by_loop()
    assert all(np.allclose(ours[path], looped[path], atol=1e-5) for path in looped)
    return seconds(by_loop), seconds(at_once)


if __name__ == "__main__":
    print("| per-sample gradients | loop, ms | at once, ms | × |\n| --- | --: | --: | --: |")
    for name, case in CASES.items():
        loop, once = compare(*case)
        print(f"| {name} | {loop * 1e3:.1f} | {once * 1e3:.1f} | {loop / once:.1f} |", flush=True)
