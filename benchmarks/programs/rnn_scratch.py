"""A character-level RNN from scratch, with gradient clipping, in the manner of the D2L book."""

import math

import numpy as onp
from _common import count
from mxnet import autograd, gluon, np, npx

npx.set_np()
LETTERS, HIDDEN, BATCH, STEPS = 28, 512, 32, 35
rng = onp.random.RandomState(0)

words = [[*rng.randint(1, LETTERS, rng.randint(2, 8)), 0] for _ in range(60)]
corpus = onp.concatenate([words[i] for i in rng.randint(len(words), size=2000)])

shapes = [(LETTERS, HIDDEN), (HIDDEN, HIDDEN), (HIDDEN,), (HIDDEN, LETTERS), (LETTERS,)]
params = [np.array(0.01 * rng.randn(*shape), dtype="float32") for shape in shapes]
for param in params:
    param.attach_grad()


def rnn(tokens, state):
    w_xh, w_hh, b_h, w_hq, b_q = params
    outputs = []
    for x in npx.one_hot(tokens.T, LETTERS):
        state = np.tanh(np.dot(x, w_xh) + np.dot(state, w_hh) + b_h)
        outputs.append(np.dot(state, w_hq) + b_q)
    return np.concatenate(outputs, axis=0), state


def clip_gradients(limit):
    norm = math.sqrt(sum((param.grad**2).sum() for param in params))
    if norm > limit:
        for param in params:
            param.grad[:] *= limit / norm


def batches():
    text = corpus[rng.randint(STEPS) :]
    rows = np.array(text[: len(text) // BATCH * BATCH].reshape(BATCH, -1))
    for start in range(0, rows.shape[1] - STEPS, STEPS):
        yield rows[:, start : start + STEPS], rows[:, start + 1 : start + STEPS + 1]


def continued(prefix, length):
    state, text = np.zeros((1, HIDDEN)), list(prefix)
    for position in range(length):
        scores, state = rnn(np.array([[text[position]]]), state)
        if position == len(text) - 1:
            text.append(int(scores.argmax(axis=1).reshape(1)))
    return "".join(" abcdefghijklmnopqrstuvwxyz."[token] for token in text)


cross_entropy = gluon.loss.SoftmaxCrossEntropyLoss()
for epoch in range(count(12)):
    state, losses = np.zeros((BATCH, HIDDEN)), []
    for x, y in batches():
        with autograd.record():
            scores, state = rnn(x, state.detach())
            loss = cross_entropy(scores, y.T.reshape(-1)).mean()
        loss.backward()
        clip_gradients(1)
        for param in params:
            param[:] = param - param.grad
        losses.append(float(loss))
    if epoch % 5 == 0:
        print(f"perplexity {math.exp(onp.mean(losses)):.2f}:", continued(corpus[:10], 50))
print(f"batches={len(losses)} loss={onp.mean(losses):.4f}")
