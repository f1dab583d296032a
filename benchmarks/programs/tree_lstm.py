"""A child-sum tree LSTM (Tai, Socher and Manning) that follows the tree of each sentence."""

import numpy as onp
from _common import Seeded, count
from mxnet import autograd, gluon, nd
from mxnet.gluon import nn

WORDS, EMBEDDING, HIDDEN, BATCH = 200, 100, 150, 25
rng = onp.random.RandomState(0)


class TreeLSTM(gluon.Block):
    def __init__(self):
        super().__init__()
        self.embedding, self.output = nn.Embedding(WORDS, EMBEDDING), nn.Dense(2)
        self.from_word = nn.Dense(4 * HIDDEN, in_units=EMBEDDING)
        self.from_sum = nn.Dense(3 * HIDDEN, in_units=HIDDEN, use_bias=False)
        self.from_child = nn.Dense(HIDDEN, in_units=HIDDEN, use_bias=False)

    def encode(self, node, vectors, children):
        projected = self.from_word(vectors[node : node + 1])
        gates, kept = projected[:, HIDDEN:], 0
        if children[node]:
            states = [self.encode(child, vectors, children) for child in children[node]]
            h, c = (nd.concat(*each, dim=0) for each in zip(*states, strict=True))
            gates = gates + self.from_sum(h.sum(axis=0, keepdims=True))
            forget = nd.sigmoid(projected[:, :HIDDEN] + self.from_child(h))
            kept = (forget * c).sum(axis=0, keepdims=True)
        i, o, u = nd.split(gates, num_outputs=3, axis=1)
        c = nd.sigmoid(i) * nd.tanh(u) + kept
        return nd.sigmoid(o) * nd.tanh(c), c

    def forward(self, words, children):
        return self.output(self.encode(0, self.embedding(words), children)[0])


def sample():
    length, label = rng.randint(5, 25), rng.randint(2)
    children = [[] for _ in range(length)]
    for node in range(1, length):
        children[rng.randint(node)].append(node)
    return rng.randint(150, size=length) + 50 * label, children, label


net, cross_entropy = TreeLSTM(), gluon.loss.SoftmaxCrossEntropyLoss()
net.initialize(Seeded())
net.collect_params().setattr("grad_req", "add")
trainer = gluon.Trainer(net.collect_params(), "adagrad", {"learning_rate": 0.02})
nodes, losses = 0, []
for _ in range(count(12)):
    for words, children, label in (sample() for _ in range(BATCH)):
        with autograd.record():
            loss = cross_entropy(net(nd.array(words), children), nd.array([label]))
        loss.backward()
        losses.append(loss.asscalar())
        nodes += len(words)
    trainer.step(BATCH)
    net.collect_params().zero_grad()
print(f"nodes={nodes} loss={onp.mean(losses):.4f}")
