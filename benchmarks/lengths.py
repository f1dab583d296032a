"""Epochs of a recurrent classifier over 50 sequence lengths, compiling included, beside MXNet."""

import random
import time

import numpy as np

from benchmarks.peers import CORES, MXNETS, in_process_of, mxnet_for

LENGTHS, BATCHES_EACH, BATCH, WORDS, EPOCHS = range(10, 60), 4, 32, 5000, 3


def epochs(implementation, hybridize):
    """The seconds that each epoch takes."""
    mx = mxnet_for(implementation)
    from benchmarks.workloads import Hybrid, arrays

    class Classifier(Hybrid):
        def __init__(self):
            super().__init__()
            self.embedding = mx.gluon.nn.Embedding(WORDS, 128)
            self.lstm = mx.gluon.rnn.LSTM(256, layout="NTC")
            self.output = mx.gluon.nn.Dense(2)

        def compute(self, F, x):
            return self.output(F.mean(self.lstm(self.embedding(x)), axis=1))

    net, loss = Classifier(), mx.gluon.loss.SoftmaxCrossEntropyLoss()
    net.initialize()
    net.hybridize(hybridize)
    trainer = mx.gluon.Trainer(net.collect_params(), "adam")
    data = np.random.RandomState(0)
    sentences = [data.randint(WORDS, size=(BATCH, n)) for n in [*LENGTHS] * BATCHES_EACH]
    seconds = []
    for epoch in range(EPOCHS):
        random.Random(epoch).shuffle(sentences)
        start = time.perf_counter()
        for words in sentences:
            x, y = (arrays.array(v, dtype="float32") for v in (words, words[:, 0] % 2))
            with mx.autograd.record():
                losses = loss(net(x), y)
            losses.backward()
            trainer.step(BATCH)
            losses.mean().asnumpy()
        mx.nd.waitall()
        seconds.append(time.perf_counter() - start)
    return seconds


def main():
    print(f"seconds for each epoch of {len(LENGTHS) * BATCHES_EACH} batches")
    runs = [("gluonish", True), ("gluonish", False), *((name, True) for name in MXNETS)]
    for name, hybridize in runs:
        seconds = in_process_of(
            name, epochs, hybridize, environment={"OMP_NUM_THREADS": str(CORES)}
        )
        label = f"{name}, {'hybridized' if hybridize else 'not hybridized'}"
        print(f"{label:30}", *(f"{x:5.1f}" for x in seconds))


if __name__ == "__main__":
    main()
