"""A character-level RNN from scratch, with gradient clipping."""

import math

import numpy as np
import torch
from _common import floats
from torch.nn import functional as F

LETTERS, HIDDEN, BATCH, STEPS = 28, 512, 32, 35
rng = np.random.RandomState(0)

words = [[*rng.randint(1, LETTERS, rng.randint(2, 8)), 0] for _ in range(60)]
corpus = np.concatenate([words[i] for i in rng.randint(len(words), size=2000)])

shapes = [(LETTERS, HIDDEN), (HIDDEN, HIDDEN), (HIDDEN,), (HIDDEN, LETTERS), (LETTERS,)]
params = [floats(0.01 * rng.randn(*shape)).requires_grad_() for shape in shapes]


def rnn(tokens, state):
    w_xh, w_hh, b_h, w_hq, b_q = params
    outputs = []
    for x in F.one_hot(tokens.T, LETTERS).float():
        state = torch.tanh(x @ w_xh + state @ w_hh + b_h)
        outputs.append(state @ w_hq + b_q)
    return torch.cat(outputs), state


def batches():
    text = corpus[rng.randint(STEPS) :]
    rows = torch.tensor(text[: len(text) // BATCH * BATCH].reshape(BATCH, -1))
    for start in range(0, rows.shape[1] - STEPS, STEPS):
        yield rows[:, start : start + STEPS], rows[:, start + 1 : start + STEPS + 1]


@torch.inference_mode()
def continued(prefix, length):
    state, text = torch.zeros(1, HIDDEN), list(prefix)
    for position in range(length):
        scores, state = rnn(torch.tensor([[text[position]]]), state)
        if position == len(text) - 1:
            text.append(int(scores.argmax()))
    return "".join(" abcdefghijklmnopqrstuvwxyz."[token] for token in text)


for epoch in range(12):
    state, losses = torch.zeros(BATCH, HIDDEN), []
    for x, y in batches():
        scores, state = rnn(x, state.detach())
        loss = F.cross_entropy(scores, y.T.flatten())
        loss.backward()
        torch.nn.utils.clip_grad_norm_(params, 1)
        for param in params:
            param.data -= param.grad
            param.grad = None
        losses.append(loss.item())
    if epoch % 5 == 0:
        print(f"perplexity {math.exp(np.mean(losses)):.2f}:", continued(corpus[:10], 50))
print(f"batches={len(losses)} loss={np.mean(losses):.4f}")
