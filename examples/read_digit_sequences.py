"""Read lines of handwritten digits, of varying length, with a bidirectional LSTM and CTC.

    python examples/read_digit_sequences.py

Each line is three to eight images of 8 x 8 pixels, side by side with random gaps. The network reads
it column by column and is told only which digits it holds, not where. Test lines are made of
images that training never saw.

The images are the "Optical Recognition of Handwritten Digits" of E. Alpaydin and C. Kaynak (UCI
Machine Learning Repository, CC BY 4.0), as bundled with scikit-learn: ``pip install scikit-learn``.
"""

import argparse

import numpy as onp
from sklearn.datasets import load_digits

import gluonish as mx
from gluonish import autograd, gluon, np, npx
from gluonish.gluon import nn, rnn

FEWEST_DIGITS, MOST_DIGITS, WIDEST_GAP = 3, 8, 2
COLUMNS = MOST_DIGITS * (8 + WIDEST_GAP)  # every batch has one shape, so one program is compiled
BATCH_SIZE = 32


def make_lines(images, digits, count, random, noise=0.0):
    """Padded lines ``(count, COLUMNS, 8)``, their widths, and their labels padded with -1."""
    lines = onp.zeros((count, COLUMNS, 8), "float32")
    widths = onp.zeros(count, "int32")
    labels = onp.full((count, MOST_DIGITS), -1, "int32")
    for i in range(count):
        chosen = random.integers(len(images), size=random.integers(FEWEST_DIGITS, MOST_DIGITS + 1))
        labels[i, : len(chosen)] = digits[chosen]
        for image in images[chosen]:
            lines[i, widths[i] : widths[i] + 8] = image.T
            widths[i] += 8 + random.integers(WIDEST_GAP + 1)
    lines += noise * random.standard_normal(lines.shape, "float32")
    return np.array(lines), np.array(widths, dtype="int32"), np.array(labels, dtype="int32")


class Reader(gluon.HybridBlock):
    """Scores, for every second column, the ten digits and the blank."""

    def __init__(self):
        super().__init__()
        self.strokes = nn.Conv1D(64, 6, strides=2, padding=2, layout="NWC", activation="relu")
        self.dropout = nn.Dropout(0.2)
        self.lstm = rnn.LSTM(64, layout="NTC", bidirectional=True, use_sequence_length=True)
        self.classes = nn.Dense(11, flatten=False)

    def forward(self, lines, widths):
        frames = (widths + 1) // 2
        features = self.lstm(self.dropout(self.strokes(lines)), None, frames)
        return self.classes(self.dropout(features)), frames


def share_right(decoded, labels):
    """The share of lines in which every digit is right, and none is missing or extra."""
    wanted = onp.full(decoded.shape, -1)
    wanted[:, :MOST_DIGITS] = labels.asnumpy()
    return (decoded.asnumpy() == wanted).all(axis=1).mean()


def main(steps, seed):
    mx.random.seed(seed)
    random = onp.random.default_rng(seed)
    data = load_digits()
    images, digits = data.images / 16, data.target
    test, train = onp.split(random.permutation(len(images)), [len(images) // 5])

    net = Reader()
    net.initialize(mx.init.Xavier())
    net.hybridize()
    ctc = gluon.loss.CTCLoss()
    schedule = mx.lr_scheduler.CosineScheduler(steps, base_lr=0.01)
    options = {"learning_rate": 0.01, "lr_scheduler": schedule}
    trainer = gluon.Trainer(net.collect_params(), "adam", options)
    mean_loss = gluon.metric.Loss()

    for step in range(1, steps + 1):
        lines, widths, labels = make_lines(images[train], digits[train], BATCH_SIZE, random, 0.15)
        with autograd.record():
            scores, frames = net(lines, widths)
            loss = ctc(scores, labels, frames)
        loss.backward()
        trainer.step(BATCH_SIZE)
        mean_loss.update(None, loss)
        if step % 250 == 0:
            print(f"step {step}: loss {mean_loss.get()[1]:.3f}")
            mean_loss.reset()

    lines, widths, labels = make_lines(images[test], digits[test], 1000, random)
    scores, frames = net(lines, widths)
    greedy, _ = npx.ctc_greedy_decode(scores, frames, blank_label="last", layout="NTC")
    beam, _, _ = npx.ctc_beam_decode(scores, frames, blank_label="last", layout="NTC", beam_size=8)
    print(f"Of 1000 lines made of {len(test)} held-out images, read exactly:")
    print(f"  greedy {share_right(greedy, labels):.1%}, beam {share_right(beam[:, 0], labels):.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--steps", type=int, default=1500)
    parser.add_argument("--seed", type=int, default=0)
    main(**vars(parser.parse_args()))
