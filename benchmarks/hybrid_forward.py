"""A ``hybrid_forward`` block beside its 2.0 twin, on steps so small that any overhead shows."""

import statistics
import timeit

import gluonish as mx
from gluonish import autograd, gluon, nd

STEPS, ROUNDS, WIDTH = 300, 15, 64


class Layer(gluon.HybridBlock):
    def __init__(self):
        super().__init__()
        self.weight = gluon.Parameter("weight", shape=(WIDTH, WIDTH))


class Old(Layer):
    def hybrid_forward(self, F, x, weight):
        return F.relu(F.dot(x, weight)) + x


class New(Layer):
    def forward(self, x):
        return nd.relu(nd.dot(x, self.weight.data(x.device))) + x


def training(layer, hybridized):
    net, x = gluon.nn.HybridSequential(), nd.ones((32, WIDTH))
    net.add(layer(), layer(), layer())
    net.initialize()
    net.hybridize(hybridized)
    trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 1e-6})

    def step():
        with autograd.record():
            loss = net(x).mean()
        loss.backward()
        trainer.step(1)
        return loss.asscalar()

    return step


if __name__ == "__main__":
    mx.set_dialect("1.9")
    for hybridized in (True, False):
        steps = [training(layer, hybridized) for layer in (Old, New)]
        times = [[timeit.timeit(step, number=STEPS) for step in steps] for _ in range(ROUNDS + 1)]
        ratio = statistics.median(old / new for old, new in times[1:])  # the first round compiles
        print(f"hybridized={hybridized}: hybrid_forward takes {ratio:.2f} times its twin's time")
