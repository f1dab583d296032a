"""A GRU encoder and decoder with additive attention, which learns to reverse sentences."""

import numpy as np
import torch
from _common import batches, seeded
from torch import nn, optim
from torch.nn import functional as F

WORDS, WIDTH, STEPS, BATCH = 200, 32, 10, 64
PAD, BEGIN, END = range(3)
np.random.seed(0)


class Translator(nn.Module):
    def __init__(self):
        super().__init__()
        self.source, self.target = nn.Embedding(WORDS, WIDTH), nn.Embedding(WORDS, WIDTH)
        self.encoder, self.decoder = (nn.GRU(n * WIDTH, WIDTH, 2) for n in (1, 2))
        self.query, self.key, self.score = (nn.Linear(WIDTH, n, False) for n in (WIDTH, WIDTH, 1))
        self.output = nn.Linear(WIDTH, WORDS)

    def encode(self, words):
        memory, state = self.encoder(self.source(words.T))
        return memory.transpose(0, 1), state

    def attend(self, query, memory, padding):
        scores = self.score(torch.tanh(self.query(query)[:, None] + self.key(memory)))[..., 0]
        return scores.masked_fill(padding, -1e6).softmax(-1)[:, None] @ memory

    def forward(self, words, memory, state, padding):
        outputs = []
        for x in self.target(words.T):
            context = self.attend(state[-1], memory, padding)
            output, state = self.decoder(torch.cat([context[:, 0], x], -1)[None], state)
            outputs.append(output)
        return self.output(torch.cat(outputs)).transpose(0, 1), state


def padded(sentences):
    return torch.tensor([[*words, END, *[PAD] * STEPS][:STEPS] for words in sentences])


sentences = [3 + np.random.zipf(1.5, np.random.randint(2, STEPS)) % 197 for _ in range(600)]
sources, targets = padded(sentences), padded(words[::-1] for words in sentences)

net = seeded(Translator())
optimizer = optim.Adam(net.parameters(), 0.005, fused=True)
for _ in range(15):
    total = tokens = 0
    for x, y in batches((sources, targets), BATCH):
        scores, _ = net(F.pad(y[:, :-1], (1, 0), value=BEGIN), *net.encode(x), x == PAD)
        loss = F.cross_entropy(scores.flatten(0, 1), y.flatten(), ignore_index=PAD, reduction="sum")
        optimizer.zero_grad()
        (loss / STEPS).backward()
        nn.utils.clip_grad_norm_(net.parameters(), 1)
        optimizer.step()
        total, tokens = total + loss.item(), tokens + int((y != PAD).sum())

with torch.inference_mode():
    for sentence, x in zip(sentences[:20], sources[:20, None], strict=True):
        memory, state = net.encode(x)
        word, guess = torch.tensor([[BEGIN]]), []
        while len(guess) < STEPS and END not in guess:
            scores, state = net(word, memory, state, x == PAD)
            word = scores.argmax(2)
            guess.append(word.item())
        print(sentence, "=>", guess)
print(f"tokens={tokens} loss={total / tokens:.4f}")
