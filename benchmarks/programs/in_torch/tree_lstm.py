"""A child-sum tree LSTM that follows the tree of each sentence."""

import numpy as np
import torch
from _common import seeded
from torch import nn, optim
from torch.nn import functional as F

WORDS, EMBEDDING, HIDDEN, BATCH = 200, 100, 150, 25
rng = np.random.RandomState(0)


class TreeLSTM(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding, self.output = nn.Embedding(WORDS, EMBEDDING), nn.Linear(HIDDEN, 2)
        self.from_word = nn.Linear(EMBEDDING, 4 * HIDDEN)
        self.from_sum, self.from_child = (nn.Linear(HIDDEN, n * HIDDEN, False) for n in (3, 1))

    def encode(self, node, vectors, children):
        projected = self.from_word(vectors[node : node + 1])
        gates, kept = projected[:, HIDDEN:], 0
        if children[node]:
            states = [self.encode(child, vectors, children) for child in children[node]]
            h, c = map(torch.cat, zip(*states, strict=True))
            gates = gates + self.from_sum(h.sum(0, keepdim=True))
            forget = torch.sigmoid(projected[:, :HIDDEN] + self.from_child(h))
            kept = (forget * c).sum(0, keepdim=True)
        i, o, u = gates.chunk(3, 1)
        c = i.sigmoid() * u.tanh() + kept
        return o.sigmoid() * c.tanh(), c

    def forward(self, words, children):
        return self.output(self.encode(0, self.embedding(words), children)[0])


def sample():
    length, label = rng.randint(5, 25), rng.randint(2)
    children = [[] for _ in range(length)]
    for node in range(1, length):
        children[rng.randint(node)].append(node)
    return rng.randint(150, size=length) + 50 * label, children, label


net, nodes, losses = seeded(TreeLSTM()), 0, []
# MXNet's epsilon of 1e-7 is under the root.
optimizer = optim.Adagrad(net.parameters(), 0.02, initial_accumulator_value=1e-7, fused=True)
for _ in range(12):
    for words, children, label in (sample() for _ in range(BATCH)):
        loss = F.cross_entropy(net(torch.tensor(words), children), torch.tensor([label]))
        (loss / BATCH).backward()
        losses.append(loss.item())
        nodes += len(words)
    optimizer.step()
    optimizer.zero_grad()
print(f"nodes={nodes} loss={np.mean(losses):.4f}")
