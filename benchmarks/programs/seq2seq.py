"""A GRU encoder and decoder with additive attention, in the manner of the D2L book.

It learns to reverse sentences, and then translates some, word by word.
"""

import numpy as onp
from _common import Seeded, count, shuffled
from mxnet import autograd, gluon, np, npx
from mxnet.gluon import nn, rnn

npx.set_np()
WORDS, WIDTH, STEPS, BATCH = 200, 32, 10, 64
PAD, BEGIN, END = range(3)
onp.random.seed(0)


class Attention(nn.Block):
    def __init__(self):
        super().__init__()
        self.query, self.key, self.score = (
            nn.Dense(units, use_bias=False, flatten=False) for units in (WIDTH, WIDTH, 1)
        )

    def forward(self, query, memory, lengths):
        features = np.tanh(np.expand_dims(self.query(query), 1) + self.key(memory))
        scores = np.squeeze(self.score(features), axis=-1)
        scores = npx.sequence_mask(scores, lengths, True, value=-1e6, axis=1)
        return npx.batch_dot(np.expand_dims(npx.softmax(scores), 1), memory)


class Translator(nn.Block):
    def __init__(self):
        super().__init__()
        self.source, self.target = nn.Embedding(WORDS, WIDTH), nn.Embedding(WORDS, WIDTH)
        self.encoder, self.decoder = rnn.GRU(WIDTH, 2), rnn.GRU(WIDTH, 2)
        self.attention, self.output = Attention(), nn.Dense(WORDS, flatten=False)

    def encode(self, words):
        state = self.encoder.begin_state(batch_size=len(words))
        memory, state = self.encoder(self.source(words).swapaxes(0, 1), state)
        return memory.swapaxes(0, 1), state

    def forward(self, words, memory, state, lengths):
        outputs = []
        for x in self.target(words).swapaxes(0, 1):
            context = self.attention(state[0][-1], memory, lengths)
            x = np.concatenate([context, np.expand_dims(x, 1)], axis=-1)
            output, state = self.decoder(x.swapaxes(0, 1), state)
            outputs.append(output)
        return self.output(np.concatenate(outputs, axis=0)).swapaxes(0, 1), state


def padded(sentences):
    return np.array([[*words, END, *[PAD] * STEPS][:STEPS] for words in sentences])


sentences = [3 + onp.random.zipf(1.5, onp.random.randint(2, STEPS)) % 197 for _ in range(600)]
sources, lengths = padded(sentences), np.array([len(words) + 1 for words in sentences])
pairs = gluon.data.ArrayDataset(sources, padded(words[::-1] for words in sentences), lengths)

net, cross_entropy = Translator(), gluon.loss.SoftmaxCrossEntropyLoss()
net.initialize(Seeded())
trainer = gluon.Trainer(net.collect_params(), "adam", {"learning_rate": 0.005})
for _ in range(count(15)):
    total = tokens = 0
    for x, y, valid in shuffled(pairs, BATCH):
        shifted = np.concatenate([np.full((len(y), 1), BEGIN, dtype="float32"), y[:, :-1]], axis=1)
        weights = npx.sequence_mask(np.ones_like(y), valid, True, axis=1)
        with autograd.record():
            scores, _ = net(shifted, *net.encode(x), valid)
            loss = cross_entropy(scores, y, np.expand_dims(weights, -1))
        loss.backward()
        gradients = [param.grad() for param in net.collect_params().values()]
        norm = float(sum((gradient**2).sum() for gradient in gradients)) ** 0.5
        if norm > 1:
            for gradient in gradients:
                gradient[:] *= 1 / norm
        trainer.step(1)
        total, tokens = total + STEPS * float(loss.sum()), tokens + int(valid.sum())

for i in range(20):
    memory, state = net.encode(sources[i : i + 1])
    word, guess = np.array([[BEGIN]]), []
    while len(guess) < STEPS and END not in guess:
        scores, state = net(word, memory, state, lengths[i : i + 1])
        word = scores.argmax(axis=2)
        guess.append(int(word.item()))
    print(sentences[i], "=>", guess)
print(f"tokens={tokens} loss={total / tokens:.4f}")
