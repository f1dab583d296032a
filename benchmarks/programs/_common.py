"""What the programs share: data that needs no download, and chance that is alike everywhere."""

import gzip
import os
import sys
import zlib

import mxnet as mx
import numpy as onp

FASHION_MNIST = os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist")


def count(default):
    """How many rounds to run: the program's argument, if it has one."""
    return int(sys.argv[1]) if len(sys.argv) > 1 else default


@mx.init.register
class Seeded(mx.init.Initializer):
    """Uniform weights of variance 1 / fan-in, which NumPy draws from the parameter's name."""

    def _init_weight(self, name, array):
        bound = (3 / onp.prod(array.shape[1:])) ** 0.5
        rng = onp.random.RandomState(zlib.crc32(name.encode()))
        array[:] = rng.uniform(-bound, bound, array.shape).astype("float32")


class Shuffled(mx.gluon.data.RandomSampler):
    """A new order in each epoch, which NumPy draws."""

    def __iter__(self):
        return iter(onp.random.permutation(len(self)).tolist())


def shuffled(dataset, batch_size):
    return mx.gluon.data.DataLoader(dataset, batch_size, sampler=Shuffled(len(dataset)))


def fashion_mnist(part, size):
    """The first pictures and labels of "train" or "t10k". Debian's files fail MXNet's checksums."""
    with gzip.open(f"{FASHION_MNIST}/{part}-images-idx3-ubyte.gz") as file:
        images = onp.frombuffer(file.read(16 + 784 * size), "uint8", offset=16)
    with gzip.open(f"{FASHION_MNIST}/{part}-labels-idx1-ubyte.gz") as file:
        labels = onp.frombuffer(file.read(8 + size), "uint8", offset=8)
    return images.reshape(-1, 28, 28, 1), labels.astype("int32")


def clothes(part, size, batch_size):
    """A loader of `np` arrays, as the book has it."""
    images, labels = fashion_mnist(part, size)
    dataset = mx.gluon.data.ArrayDataset(mx.np.array(images, dtype="uint8"), labels)
    tensors = dataset.transform_first(mx.gluon.data.vision.transforms.ToTensor())
    return (shuffled if part == "train" else mx.gluon.data.DataLoader)(tensors, batch_size)


def fit(net, train, test, trainer, epochs):
    """The book's loop, which reads the loss and accuracy of each batch. Gives the last epoch's."""

    def correct(scores, y):
        return float((scores.argmax(axis=1).astype(y.dtype) == y).astype(y.dtype).sum())

    cross_entropy = mx.gluon.loss.SoftmaxCrossEntropyLoss()
    for epoch in range(epochs):
        total = right = seen = 0
        for x, y in train:
            with mx.autograd.record():
                scores = net(x)
                loss = cross_entropy(scores, y)
            loss.backward()
            trainer.step(len(x))
            total, right, seen = (
                total + float(loss.sum()),
                right + correct(scores, y),
                seen + len(y),
            )
        tested = [(correct(net(x), y), len(y)) for x, y in test]
        accuracy = onp.divide(*onp.sum(tested, axis=0))
        print(
            f"epoch {epoch}: loss {total / seen:.4f}, train {right / seen:.3f}, test {accuracy:.3f}"
        )
    return total / seen, accuracy
