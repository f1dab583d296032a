"""A script that ends within seconds: fit a small classifier, save it, load it and score it."""

import tempfile

import mxnet as mx
import numpy as onp
from _common import Seeded, count, shuffled
from mxnet import autograd, gluon, nd
from mxnet.gluon import nn

onp.random.seed(0)
labels = onp.random.randint(3, size=600)
features = nd.array(onp.random.randn(3, 8)[labels] + onp.random.randn(600, 8))
features, labels = (features - features.mean(axis=0)) / features.max(axis=0), nd.array(labels)
loader = shuffled(gluon.data.ArrayDataset(features[:500], labels[:500]), 32)


def classifier():
    net = nn.HybridSequential()
    net.add(nn.Dense(32, "relu"), nn.Dense(32, "tanh"), nn.Dense(3))
    return net


net, cross_entropy = classifier(), gluon.loss.SoftmaxCrossEntropyLoss()
net.initialize(Seeded())
net.hybridize()
trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.1, "momentum": 0.9})
for _ in range(count(10)):
    for x, y in loader:
        with autograd.record():
            loss = cross_entropy(net(x), y)
        loss.backward()
        trainer.step(len(x))

with tempfile.TemporaryDirectory() as folder:
    net.save_parameters(f"{folder}/net.params")
    net = classifier()
    net.load_parameters(f"{folder}/net.params")
scores, accuracy = net(features[500:]), mx.metric.Accuracy()
accuracy.update(labels[500:], scores)
loss = cross_entropy(scores, labels[500:]).mean().asscalar()
print(f"loss={loss:.4f} accuracy={accuracy.get()[1]:.3f}")
